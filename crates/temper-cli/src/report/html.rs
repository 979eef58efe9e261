//! The report as one page that needs no network and no script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Figure, Picture, Provenance, Report, SummaryTable};
use crate::Failure;

/// `drawings` are figures with their SVG, whose text plotters has escaped.
pub(super) fn page(
    report: &Report,
    drawings: &[(&Figure, String)],
    pictures: &[Markup],
    provenance: &Provenance<'_>,
) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (report.title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (report.title) }
                @if let Some(verdict) = &report.verdict { p.verdict { (verdict) } }
                @if let Some(headline) = &report.headline { div.headline { (table(headline)) } }
                @for paragraph in &report.introduction { p { (paragraph) } }
                p { "Data: " (provenance.data) "." }
                @if let Some(run) = provenance.study.as_ref().filter(|run| run.finished < run.total) {
                    div.warning {
                        p { "Only " (run.finished) " of " (run.total) " trials are finished. This page covers those." }
                        @if !run.failures.is_empty() {
                            details { summary { (run.failures.len()) " failed" } ul { @for failure in &run.failures { li { (failure) } } } }
                        }
                    }
                }
                @if !drawings.is_empty() {
                    h2 { "Figures" }
                    @if drawings.iter().any(|(figure, _)| has_bands(figure)) {
                        p.aside { "Lines are means over repeats, and bands reach one standard deviation." }
                    }
                    div.figures {
                        @for (figure, svg) in drawings {
                            figure { (PreEscaped(svg)) figcaption { (figure.caption) } }
                        }
                    }
                }
                @for summary in &report.tables { (table(summary)) }
                @for picture in pictures { (picture) }
                @if let Some(run) = &provenance.study {
                    h2 { "How to repeat it" }
                    p {
                        (run.program) " ran " (run.finished) " trials in " (format!("{:.0}", run.seconds)) " seconds of trial time"
                        @if !run.devices.is_empty() { ", with " (run.devices.join(" and ")) }
                        ". This command repeats the run."
                    }
                    pre.command { (run.command) }
                    details { summary { "All settings, as a config file" } pre { (run.settings) } }
                }
            }
        }
    };
    page.into_string()
}

fn has_bands(figure: &Figure) -> bool {
    figure.series.iter().flat_map(|series| &series.points).any(|(_, stat)| stat.deviation.is_some())
}

/// `grid` is the whole picture's PNG file.
pub(super) fn picture(picture: &Picture, grid: &[u8]) -> Result<Markup, Failure> {
    let source = |png: &[u8]| format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png));
    if picture.labels.is_empty() {
        return Ok(
            html! { figure.picture { img src=(source(grid)) alt=(picture.caption); figcaption { (picture.caption) } } },
        );
    }
    Ok(html! {
        h2 { "Examples" }
        p.aside { (picture.caption) }
        div.cards {
            @for (row, labels) in picture.labels.iter().enumerate() {
                div.card {
                    @for (png, label) in picture.pngs_of(row).zip(labels) {
                        figure { img src=(source(&png?)) alt=(label); figcaption { (label) } }
                    }
                }
            }
        }
    })
}

fn table(table: &SummaryTable) -> Markup {
    let is_prose = Vec::from_iter((0..table.header.len()).map(|column| table.is_prose(column)));
    html! {
        h2 { (table.title) }
        div.scroll {
            table {
                thead { tr { @for (heading, is_prose) in table.header.iter().zip(&is_prose) { th class=[is_prose.then_some("prose")] { (heading) } } } }
                tbody {
                    @for row in &table.rows {
                        tr { @for (cell, is_prose) in row.iter().zip(&is_prose) { td class=[is_prose.then_some("prose")] { (cell) } } }
                    }
                }
            }
        }
    }
}
