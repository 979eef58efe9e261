//! What a report holds, and writing it out.

mod html;
mod picture;
mod plot;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

pub use picture::Picture;

use crate::table::{Stat, Table, write_csv};
use crate::{AtPath, Result, atomic};

/// An experiment's account of its results. All of its text is shown as text.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The heading.
    pub title: String,
    /// The finding in one sentence, with which the page opens.
    pub verdict: Option<String>,
    /// The few figures that belong with it.
    pub headline: Option<SummaryTable>,
    /// Paragraphs that say what was done.
    pub introduction: Vec<String>,
    /// The figures, in the page and in `figures/`.
    pub figures: Vec<Figure>,
    /// The pictures, in the page and in `figures/`.
    pub pictures: Vec<Picture>,
    /// The tables, in the page and on standard output.
    pub tables: Vec<SummaryTable>,
    /// More CSV files for the folder, each with its name.
    pub files: Vec<(&'static str, Table)>,
    /// Why the results do not pass what the user asked of them. The program then ends with this error.
    pub failure: Option<String>,
}

/// A table of text.
#[derive(Clone, Debug)]
pub struct SummaryTable {
    /// What it shows.
    pub title: String,
    /// The columns' headings.
    pub header: Vec<String>,
    /// The rows, each with a cell for every heading.
    pub rows: Vec<Vec<String>>,
}

impl SummaryTable {
    /// One column of sentences.
    pub fn of_lines(title: &str, heading: &str, lines: Vec<String>) -> Self {
        Self {
            title: title.into(),
            header: vec![heading.into()],
            rows: lines.into_iter().map(|line| vec![line]).collect(),
        }
    }

    /// Whether number `column` holds long texts, which start at the left and may wrap.
    fn is_prose(&self, column: usize) -> bool {
        self.header.len() == 1
            || self.rows.iter().filter_map(|row| row.get(column)).any(|cell| cell.chars().count() > 32)
    }

    /// A row for each group of `table` by `keys`, with its number of rows and the mean ± standard
    /// deviation of each of `metrics`: a column, its heading and its decimals.
    pub fn of_means(
        title: impl Into<String>,
        table: &Table,
        keys: &[&str],
        metrics: &[(&str, &str, usize)],
    ) -> Self {
        let headings = metrics.iter().map(|(_, heading, _)| (*heading).to_owned());
        let header =
            keys.iter().map(|key| key.replace('_', " ")).chain(["runs".to_owned()]).chain(headings).collect();
        let rows = table.group_by(keys).into_iter().map(|(key, rows)| {
            let cell = |(column, _, decimals): &(&str, &str, usize)| {
                rows.stat(column).map_or(String::new(), |stat| format!("{stat:.decimals$}"))
            };
            let keys = keys.iter().map(|column| key.text(column).unwrap_or_default().to_owned());
            keys.chain([rows.0.len().to_string()]).chain(metrics.iter().map(cell)).collect()
        });
        Self { title: title.into(), header, rows: rows.collect() }
    }
}

impl Display for SummaryTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| {
            lines().filter_map(|line| line.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.header.len()).map(width).collect();
        let is_prose = Vec::from_iter((0..self.header.len()).map(|column| self.is_prose(column)));
        writeln!(formatter, "{}", self.title)?;
        lines().try_for_each(|line| {
            let padded = |(column, (cell, width)): (usize, (&String, &usize))| {
                if is_prose[column] { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            };
            writeln!(
                formatter,
                "{}",
                Vec::from_iter(line.iter().zip(&widths).enumerate().map(padded)).join("  ").trim_end()
            )
        })
    }
}

/// A line chart of means, with bands of one standard deviation.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    /// The file's name in `figures/`, without `.svg`.
    pub name: String,
    /// What it shows.
    pub caption: String,
    /// The horizontal axis's label.
    pub x_label: String,
    /// The vertical axis's label.
    pub y_label: String,
    /// Whether the vertical axis is logarithmic where the values span more than a factor of 100.
    pub allow_log_y: bool,
    /// The lines.
    pub series: Vec<Series>,
    /// The places of two lines, between which the area is shaded.
    pub shaded: Option<[usize; 2]>,
}

/// One line of a [`Figure`].
#[derive(Clone, Debug)]
pub struct Series {
    /// Its entry in the legend.
    pub label: String,
    /// Its points, in order.
    pub points: Vec<(f64, Stat)>,
}

impl Series {
    /// A line of `y` against `x` for each group of `table` by `keys`.
    pub fn by(table: &Table, keys: &[&str], x: &str, y: &str) -> Vec<Self> {
        table
            .group_by(keys)
            .iter()
            .map(|(key, rows)| Self { label: key.to_string(), points: rows.curve(x, y) })
            .collect()
    }
}

/// How the results came about.
#[derive(Clone, Debug, Default)]
pub struct Provenance<'a> {
    /// The data, in a phrase.
    pub data: &'a str,
    /// The study, if they are one's.
    pub study: Option<StudyRecord>,
}

/// What a page says of the study that it reports.
#[derive(Clone, Debug)]
pub struct StudyRecord {
    /// The program and its version.
    pub program: String,
    /// Those that ran trials.
    pub devices: Vec<String>,
    /// The command that repeats it.
    pub command: String,
    /// The config that does.
    pub settings: String,
    /// The number of trials that are finished.
    pub finished: usize,
    /// The number of all.
    pub total: usize,
    /// The finished trials' time.
    pub seconds: f64,
    /// A line for each trial that failed.
    pub failures: Vec<String>,
}

/// Writes `figures/*.svg` and `report.html`, and returns the latter's path.
pub fn write(folder: &Path, report: &Report, provenance: &Provenance<'_>) -> Result<PathBuf> {
    let figures = folder.join("figures");
    std::fs::create_dir_all(&figures).at(&figures)?;
    let mut drawings = Vec::new();
    for figure in
        report.figures.iter().filter(|figure| figure.series.iter().any(|series| !series.points.is_empty()))
    {
        let path = figures.join(format!("{}.svg", figure.name));
        let svg = plot::svg(figure).at(&path)?;
        atomic::write(&path, &svg)?;
        drawings.push((figure, svg));
    }
    for (name, Table(rows)) in &report.files {
        let header = rows.first().cloned().unwrap_or_default();
        atomic::write_with(&folder.join(name), |file| {
            write_csv(file, &header, rows.iter().cloned().map(Ok))
        })?;
    }
    let mut pictures = Vec::new();
    for picture in &report.pictures {
        let path = figures.join(format!("{}.png", picture.name));
        let png = picture.to_png().at(&path)?;
        atomic::write(&path, &png)?;
        pictures.push(html::picture(picture, &png).at(&path)?);
    }
    let page = folder.join("report.html");
    atomic::write(&page, html::page(report, &drawings, &pictures, provenance))?;
    Ok(page)
}
