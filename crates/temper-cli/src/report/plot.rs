//! Drawing a figure as SVG.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::Figure;
use crate::Failure;
use crate::table::Stat;

const WIDTH: u32 = 600;
const CHART_HEIGHT: u32 = 380;
const LEGEND_LINE: u32 = 22;
const LEFT_MARGIN: u32 = 76;
const FONT: (&str, u32) = ("sans-serif", 18);
/// About the mean width of a letter in that font.
const LETTER_WIDTH: u32 = 8;
/// Lines of more points than this get no markers.
const MAX_MARKERS: usize = 25;
/// From Okabe and Ito's palette, which colour-blind readers can tell apart, then three of Tol's.
const COLOURS: [RGBColor; 10] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(40, 40, 40),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(170, 170, 170),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub(super) fn svg(figure: &Figure) -> Result<String, Failure> {
    let places = legend_places(figure);
    let legend_height = places.iter().flatten().map(|(_, line)| (line + 1) * LEGEND_LINE).max().unwrap_or(0);
    let mut svg = String::new();
    {
        let area =
            SVGBackend::with_string(&mut svg, (WIDTH, legend_height + CHART_HEIGHT)).into_drawing_area();
        area.fill(&WHITE)?;
        for (index, (series, place)) in figure.series.iter().zip(places).enumerate() {
            let Some((x, line)) = place else { continue };
            let (x, y) = (x as i32, (line * LEGEND_LINE) as i32 + 12);
            area.draw(&PathElement::new([(x, y), (x + 20, y)], colour(index).stroke_width(3)))?;
            area.draw(&Text::new(series.label.as_str(), (x + 26, y - 6), FONT))?;
        }

        let points = || figure.series.iter().flat_map(|series| &series.points);
        let (chart, x) =
            (area.margin(legend_height, 0, 0, 0), padded(extent(points().map(|(x, _)| *x)), 0.02));
        let means = extent(points().map(|(_, stat)| stat.mean));
        let bands = extent(points().flat_map(|(_, stat)| band(stat)));
        if figure.allow_log_y && means.start > 0.0 && means.end > 100.0 * means.start {
            let (low, high) = (bands.start.max(means.start / 2.0) / 1.2, bands.end * 1.2);
            draw(&chart, figure, x, (low..high).log_scale(), low)?;
        } else {
            draw(&chart, figure, x, padded(bands, 0.05), f64::NEG_INFINITY)?;
        }
        area.present()?;
    }
    Ok(svg)
}

/// The left edge and line of each labelled series in a legend that wraps above the chart.
fn legend_places(figure: &Figure) -> Vec<Option<(u32, u32)>> {
    let (mut x, mut line) = (LEFT_MARGIN, 0);
    let mut place = |label: &str| {
        let width = 44 + LETTER_WIDTH * label.chars().count() as u32;
        if x > LEFT_MARGIN && x + width > WIDTH {
            (x, line) = (LEFT_MARGIN, line + 1);
        }
        x += width;
        (x - width, line)
    };
    figure.series.iter().map(|series| (!series.label.is_empty()).then(|| place(&series.label))).collect()
}

/// Draws the axes and the lines. Bands are cut off at `floor`.
fn draw<Y>(area: &Area<'_>, figure: &Figure, x: Range<f64>, y: Y, floor: f64) -> Result<(), Failure>
where
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(10).margin_right(24).x_label_area_size(48).y_label_area_size(LEFT_MARGIN);
    let mut chart = builder.build_cartesian_2d(x, y)?;
    (chart.configure_mesh())
        .x_desc(&figure.x_label)
        .y_desc(&figure.y_label)
        .x_labels(8)
        .y_labels(8)
        .x_label_formatter(&tick)
        .y_label_formatter(&tick)
        .label_style(FONT)
        .axis_desc_style(FONT)
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 231, 235))
        .axis_style(RGBColor(120, 128, 136))
        .draw()?;

    if let Some(edges) = figure.shaded {
        let [first, second] =
            edges.map(|edge| figure.series[edge].points.iter().map(|(x, stat)| (*x, stat.mean)));
        chart.draw_series([Polygon::new(Vec::from_iter(first.chain(second.rev())), BLACK.mix(0.1))])?;
    }
    let extra_widths = extra_widths(figure);
    for (index, series) in figure.series.iter().enumerate() {
        let edge = |side: usize| series.points.iter().map(move |(x, stat)| (*x, band(stat)[side].max(floor)));
        if series.points.iter().any(|(_, stat)| stat.deviation.is_some()) {
            chart.draw_series([Polygon::new(
                edge(0).chain(edge(1).rev()).collect::<Vec<_>>(),
                colour(index).mix(0.15),
            )])?;
        }
        let extra = extra_widths[index];
        let means = || series.points.iter().map(|(x, stat)| (*x, stat.mean));
        chart.draw_series([PathElement::new(
            means().collect::<Vec<_>>(),
            colour(index).stroke_width(2 + extra),
        )])?;
        if series.points.len() <= MAX_MARKERS {
            chart.draw_series(
                means().map(|point| Circle::new(point, 3 + extra / 2, colour(index).filled())),
            )?;
        }
    }
    Ok(())
}

/// How much wider each line must be, to show on both sides of the later ones that run along it.
fn extra_widths(figure: &Figure) -> Vec<u32> {
    /// Lines that are nearer than this share of the chart's height cover one another.
    const NEAR: f64 = 0.008;
    const MOST_EXTRA: u32 = 22;
    let means = extent(figure.series.iter().flat_map(|series| &series.points).map(|(_, stat)| stat.mean));
    let is_near = |(a, b): (&(f64, Stat), &(f64, Stat))| {
        a.0 == b.0 && (a.1.mean - b.1.mean).abs() <= NEAR * (means.end - means.start)
    };
    let mut depths = vec![0; figure.series.len()];
    for (index, series) in
        figure.series.iter().enumerate().rev().filter(|(_, series)| series.points.len() <= MAX_MARKERS)
    {
        let covers = |later: &usize| {
            let mut pieces = series.points.windows(2).zip(figure.series[*later].points.windows(2));
            !figure.allow_log_y && pieces.any(|(own, other)| own.iter().zip(other).all(is_near))
        };
        depths[index] =
            (index + 1..depths.len()).filter(covers).map(|later| depths[later] + 1).max().unwrap_or(0);
    }
    let step = (MOST_EXTRA / depths.iter().copied().fold(1, u32::max)).clamp(2, 4);
    depths.into_iter().map(|depth| step * depth).collect()
}

fn colour(index: usize) -> RGBAColor {
    COLOURS.get(index).map_or_else(|| Palette99::pick(index).to_rgba(), Color::to_rgba)
}

fn band(stat: &Stat) -> [f64; 2] {
    let deviation = stat.deviation.unwrap_or(0.0);
    [stat.mean - deviation, stat.mean + deviation]
}

fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    values.fold(f64::INFINITY..f64::NEG_INFINITY, |extent, value| {
        extent.start.min(value)..extent.end.max(value)
    })
}

/// `range` with a margin, and with some length even if it is a single value.
fn padded(range: Range<f64>, share: f64) -> Range<f64> {
    let margin = ((range.end - range.start) * share).max(1e-4 * range.end.abs()).max(1e-9);
    range.start - margin..range.end + margin
}

/// A tick's value without the noise of binary fractions.
fn tick(value: &f64) -> String {
    let rounded = format!("{value:.6e}")
        .parse::<f64>()
        .map_or(*value, |rounded| if rounded.abs() < 1e-15 { 0.0 } else { rounded });
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
