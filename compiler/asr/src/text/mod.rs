//! The text form, which parses back to an equal unit. `docs/asr.md` describes its syntax.

mod atoms;
mod labels;
mod lexer;
mod parser;
mod printer;
mod trees;

use crate::Unit;

pub use parser::ParseError;
pub(crate) use parser::{Parsed, Parser};
pub(crate) use printer::Printer;

pub(crate) trait Text: Sized {
    /// In a list, each starts a line.
    const ON_OWN_LINE: bool = false;

    fn print(&self, printer: &mut Printer);
    fn parse(parser: &mut Parser) -> Parsed<Self>;
}

/// A struct's text without its keyword and parentheses.
pub(crate) trait Fields: Sized {
    fn print_fields(&self, printer: &mut Printer);
    fn parse_fields(parser: &mut Parser) -> Parsed<Self>;
}

/// The unit need not verify.
pub fn print(unit: &Unit) -> String {
    Printer::new(unit, true).print_unit(unit)
}

/// Easier on the eye, but it parses back to a unit without source locations.
pub fn print_without_locations(unit: &Unit) -> String {
    Printer::new(unit, false).print_unit(unit)
}

/// The result is not yet verified. Deeply nested text needs [`crate::with_deep_stack`].
pub fn parse(text: &str) -> Result<Unit, ParseError> {
    Parser::new(text.strip_prefix('\u{feff}').unwrap_or(text))?.parse_unit()
}

/// The label by which the text form knows each type, for messages.
pub fn type_labels(types: &crate::TypeTable) -> Vec<String> {
    labels::of_types(types)
}
