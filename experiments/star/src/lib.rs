//! The studies of Zinchenko and Lishudi, "Star algorithm for NN ensembling" (2022), and the same
//! training on a user's table.

mod config;
mod data;
mod published;
mod report;
mod test_rows;
mod trial;

use std::path::Path;

use burn::tensor::Device;
pub use config::Config;
pub use data::Data;
use temper_lab::{
    Commands, Experiment, Failure, Findings, Invalid, Loaded, Report, Row, RunFormat, TrialContext,
};

/// The experiment. A trial is one repeat, because its methods share their members.
#[derive(Debug)]
pub struct StarStudy;

impl Experiment for StarStudy {
    const NAME: &'static str = "star";
    const ABOUT: &'static str = "Compare star ensembles with snapshots, plain ensembles and one big network";
    const CONFIGS: &'static [(&'static str, &'static str)] = &[
        ("boston", test_rows::BOSTON_CONFIG),
        ("fashion-mnist", include_str!("../configs/fashion-mnist.toml")),
        ("million-song", include_str!("../configs/million-song.toml")),
    ];
    const COMMANDS: Option<Commands> = Some(Commands::fitting::<temper::StarParams>());

    type Config = Config;
    type Trial = usize;
    type Data = Data;

    fn trials(config: &Config) -> Result<Vec<usize>, Invalid> {
        config.check()?;
        Ok((0..config.repeats).collect())
    }

    fn coordinates(repeat: &usize) -> Row {
        Row::new().with("repeat", repeat)
    }

    fn load(config: &Config, path: Option<&Path>, _: &Device) -> Result<Loaded<Data>, Failure> {
        data::load(config, path, RunFormat::Current)
    }

    fn load_format_1(
        config: &Config,
        path: Option<&Path>,
        _: &Device,
        _: &str,
    ) -> Result<Loaded<Data>, Failure> {
        data::load(config, path, RunFormat::Format1)
    }

    fn run(
        config: &Config,
        data: &Data,
        _: &usize,
        context: &mut TrialContext<'_>,
    ) -> Result<Vec<Row>, Failure> {
        match data {
            Data::Table(dataset, test_rows) => trial::on_table(config, dataset, test_rows, context),
            Data::Images(images) => trial::on_images(config, images, context),
        }
    }

    fn report(config: &Config, data: &Data, findings: Findings<'_>) -> Result<Report, Failure> {
        Ok(report::describe(config, data, findings.results))
    }
}
