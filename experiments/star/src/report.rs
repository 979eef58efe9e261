//! The paper's table, error against d and against time, and the stars' weights.

use star_ensemble::Method;
use temper::evaluation::decimals;
use temper_lab::{Figure, Report, Row, Series, SummaryTable, Table};

use crate::{Config, Data, published};

pub(crate) fn describe(config: &Config, data: &Data, results: &Table) -> Report {
    let introduction = vec![
        "A star freezes d networks and trains one more together with convex weights for all of them, after Zinchenko and \
         Lishudi, “Star algorithm for NN ensembling” (2022). Classic methods freeze independent networks, and snap methods \
         the ends of one network’s cosine cycles."
            .to_owned(),
        "Methods share their members, but seconds are what each would take alone. Nothing is chosen on the test data.".to_owned(),
    ];
    let (error, label) =
        if results.stat("mse").is_some() { ("mse", "test MSE") } else { ("accuracy", "test accuracy") };
    let figure = |name: &str, caption: String, x_label: &str, y_label: &str, series| Figure {
        name: name.into(),
        caption,
        x_label: x_label.into(),
        y_label: y_label.into(),
        allow_log_y: false,
        shaded: None,
        series,
    };
    let against_time = |rows: &Table| {
        let point = |(_, rows): &(Row, Table)| Some((rows.stat("seconds")?.mean, rows.stat(error)?));
        rows.group_by(&["d"]).iter().filter_map(point).collect()
    };
    let d = config.largest_d();
    let members = members(&at_d(results, d));
    let figures = vec![
        figure(
            "error-by-d",
            format!("The {label} against the number of frozen members."),
            "d",
            label,
            by_method(results, |rows| rows.curve("d", error)),
        ),
        figure(
            "error-by-time",
            format!("The {label} against the time to train, with a point for each d."),
            "seconds",
            label,
            by_method(results, against_time),
        ),
        figure(
            "weights",
            format!("The stars’ weights at d = {d}. Member {} is the one trained inside the star.", d + 1),
            "member",
            "weight",
            by_method(&members, |rows| rows.curve("member", "weight")),
        ),
    ];
    let mut tables = vec![methods(config, data, results, d)];
    tables.extend(
        (d != published::D && published::results(config, data).is_some())
            .then(|| methods(config, data, results, published::D)),
    );
    tables.extend(first_star(&members, label, d));
    Report { title: "Star ensembling".into(), introduction, figures, tables, ..Report::default() }
}

fn at_d(results: &Table, d: usize) -> Table {
    Table(results.0.iter().filter(|row| row.number("d") == Some(d as f64)).cloned().collect())
}

fn by_method(rows: &Table, points: impl Fn(&Table) -> Vec<(f64, temper_lab::Stat)>) -> Vec<Series> {
    let series = |(key, rows): &(Row, Table)| Series {
        label: key.text("method").unwrap_or_default().into(),
        points: points(rows),
    };
    rows.group_by(&["method"]).iter().map(series).collect()
}

fn methods(config: &Config, data: &Data, results: &Table, d: usize) -> SummaryTable {
    let digits = |column| results.stat(column).map_or(2, |stat| decimals(stat.mean, 4));
    let metrics = if results.stat("mse").is_some() {
        let errors = [("mse", "MSE", digits("mse")), ("mae", "MAE", digits("mae")), ("r2", "R²", 3)];
        [&errors[..], &[("train_mse", "train MSE", digits("mse")), ("seconds", "seconds", 2)]].concat()
    } else {
        vec![("accuracy", "accuracy", 4), ("cross_entropy", "cross-entropy", 3), ("seconds", "seconds", 2)]
    };
    let title = format!("Test results at d = {d}, mean ± standard deviation");
    let mut table = SummaryTable::of_means(title, &at_d(results, d), &["method"], &metrics);
    if let Some(published) = published::results(config, data).filter(|_| d == published::D) {
        table.header.push(if results.stat("mse").is_some() { "published MSE" } else { "published" }.into());
        table.rows.iter_mut().for_each(|cells| cells.push(published(&cells[0]).into()));
    }
    table
}

/// A row for each member of each star.
fn members(results: &Table) -> Table {
    let rows = results.0.iter().filter_map(|row| {
        let method = row.text("method")?.parse().ok().filter(|method: &Method| method.is_star())?;
        let members = (1..).zip(row.text("weights")?.split(' ').zip(row.text("member_scores")?.split(' ')));
        Some(members.map(move |(member, (weight, score))| {
            Row::new()
                .with("method", method)
                .with("member", member)
                .with("weight", weight)
                .with("score", score)
        }))
    });
    Table(rows.flatten().collect())
}

fn first_star(members: &Table, label: &str, d: usize) -> Option<SummaryTable> {
    let (key, rows) = members.group_by(&["method"]).into_iter().next()?;
    let metrics = [("weight", "weight", 3), ("score", label, decimals(rows.stat("score")?.mean, 4))];
    Some(SummaryTable::of_means(
        format!("The members of {} at d = {d}", key.text("method")?),
        &rows,
        &["member"],
        &metrics,
    ))
}
