//! Bars and columns, as SVG. They have no `style` attribute, which the pages' security policy forbids.

use maud::{Markup, html};

use super::parts::Tone;

/// A part of a bar.
pub struct Segment {
    pub from: f64,
    pub to: f64,
    pub tone: Tone,
    /// A pale segment is one that is reserved or still to come.
    pub is_pale: bool,
    pub label: String,
}

impl Segment {
    pub fn new(from: f64, to: f64, tone: Tone, label: impl Into<String>) -> Self {
        Self { from, to, tone, is_pale: false, label: label.into() }
    }

    pub fn pale(self) -> Self {
        Self { is_pale: true, ..self }
    }
}

/// A number as a length in a chart, where its last digits cannot be seen.
#[expect(clippy::cast_precision_loss)]
pub fn length(number: impl Into<i128>) -> f64 {
    number.into() as f64
}

/// A horizontal bar that runs from 0 to `whole`.
pub fn bar(whole: f64, segments: &[Segment]) -> Markup {
    let drawn: Vec<_> = segments.iter().filter(|it| it.to > it.from).collect();
    let labels: Vec<_> = drawn.iter().map(|it| it.label.as_str()).collect();
    html! {
        svg.bar role="img" aria-label=(if labels.is_empty() { "none".into() } else { labels.join(", ") }) {
            @for Segment { from, to, tone, is_pale, label } in drawn {
                // Even the shortest segment shows.
                @let width = percent(to - from, whole).max(0.4);
                rect.(tone).pale[*is_pale] x=(format!("{:.2}%", percent(*from, whole).min(100.0 - width)))
                    width=(format!("{width:.2}%")) height="100%" {
                    title { (label) }
                }
            }
        }
    }
}

/// Parts of a whole, one after another, with a legend.
pub fn stacked(whole: f64, parts: &[(f64, Tone, String)]) -> Markup {
    let mut end = 0.0;
    let segment = |(size, tone, label): &(f64, Tone, String)| {
        end += size;
        Segment::new(end - size, end, *tone, label)
    };
    let segments: Vec<_> = parts.iter().map(segment).collect();
    html! {
        (bar(whole.max(end), &segments)) (legend(parts.iter().map(|(_, tone, label)| (*tone, false, label.as_str()))))
    }
}

/// Each entry has a tone, whether it is pale, and its meaning.
pub fn legend<'a>(entries: impl IntoIterator<Item = (Tone, bool, &'a str)>) -> Markup {
    html! { ul.legend { @for (tone, is_pale, label) in entries { li.(tone).pale[is_pale] { (label) } } } }
}

pub struct Column {
    pub height: f64,
    pub tone: Tone,
    pub label: String,
    pub link: String,
    pub is_chosen: bool,
}

/// Columns that are links. `top` says what the height of the tallest stands for.
pub fn columns(all: &[Column], top: &str) -> Markup {
    let tallest = all.iter().map(|it| it.height).fold(0.0, f64::max);
    let step = 100.0 / length(all.len().max(12) as u64);
    html! {
        p.scale { (top) }
        svg.columns {
            @for (index, column) in (0u32..).zip(all) {
                @let height = percent(column.height, tallest).max(3.0);
                a href=(column.link) aria-label=(column.label) aria-current=[column.is_chosen.then_some("true")] {
                    rect.(column.tone) rx="2" x=(format!("{:.2}%", f64::from(index) * step))
                        width=(format!("{:.2}%", step * 0.75))
                        y=(format!("{:.2}%", 100.0 - height)) height=(format!("{height:.2}%")) {
                            title { (column.label) }
                        }
                }
            }
        }
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 }
}
