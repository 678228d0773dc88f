mod examples;
mod filter;
mod manager;
mod rules;

use typeart_asr::{Unit, text};

fn parse(source: &str) -> Unit {
    text::parse(source).unwrap_or_else(|error| panic!("{error}\n{source}"))
}
