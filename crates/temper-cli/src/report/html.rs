//! The report as one page that needs no network and no script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Figure, Picture, Provenance, Report, SummaryTable};

/// `drawings` are figures with their SVG, whose text plotters has escaped.
pub(super) fn page(
    report: &Report,
    drawings: &[(&Figure, String)],
    pictures: &[(&Picture, Vec<u8>)],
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
                    @if provenance.study.is_some() {
                        p.aside { "Lines are means over repeats. Where there are several, bands reach one standard deviation." }
                    }
                    div.figures {
                        @for (figure, svg) in drawings {
                            figure { (PreEscaped(svg)) figcaption { (figure.caption) } }
                        }
                    }
                }
                @for (picture, png) in pictures {
                    figure.picture {
                        img src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) } alt=(picture.caption);
                        figcaption { (picture.caption) }
                    }
                }
                @for summary in &report.tables { (table(summary)) }
                @if let Some(run) = &provenance.study {
                    h2 { "How to repeat it" }
                    p {
                        (run.program) " ran " (run.finished) " trials in " (format!("{:.0}", run.seconds)) " seconds of trial time"
                        @if !run.devices.is_empty() { ", with " (run.devices.join(" and ")) }
                        ". Passed to it as a file, these settings repeat the run."
                    }
                    pre { (run.settings) }
                }
            }
        }
    };
    page.into_string()
}

fn table(table: &SummaryTable) -> Markup {
    html! {
        h2 { (table.title) }
        div.scroll {
            table {
                thead { tr { @for heading in &table.header { th { (heading) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}
