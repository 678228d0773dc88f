//! A report's output formats. Names from the user's program are text in all of them.

mod diagram;
mod html;
mod rules;
mod sarif;
pub(crate) mod source;
pub mod text;
pub(crate) mod words;

use crate::merge::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Html,
    Suppressions,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Text, Self::Json, Self::Sarif, Self::Html, Self::Suppressions];

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Sarif => "sarif",
            Self::Html => "html",
            Self::Suppressions => "suppressions",
        }
    }

    /// Text comes with colours, for a stream that strips them unless it is a terminal.
    pub fn render(self, report: &Report) -> String {
        match self {
            Self::Text => text::report(report, None),
            Self::Json => pretty_json(report),
            Self::Sarif => pretty_json(&sarif::log(report)),
            Self::Html => html::page(report).into_string(),
            Self::Suppressions => rules::file(report),
        }
    }
}

fn pretty_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports have only strings as keys") + "\n"
}
