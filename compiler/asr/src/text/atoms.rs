//! The text of numbers, strings, labels and containers.

use std::hash::Hash;

use super::lexer::{self, Kind};
use super::{Fields, Parsed, Parser, Printer, Text};
use crate::*;

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Text for $integer {
            fn print(&self, printer: &mut Printer) {
                printer.write(self);
            }

            fn parse(parser: &mut Parser) -> Parsed<Self> {
                parser.token(Kind::Number, concat!("a number that fits ", stringify!($integer)), |text| text.parse().ok())
            }
        }
    )*};
}

integers!(u16, u32, u64, i32, i64, i128);

impl Text for String {
    fn print(&self, printer: &mut Printer) {
        printer.quoted(self.as_bytes());
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.token(Kind::Quoted, "a quoted UTF-8 string", |text| Self::from_utf8(lexer::unquote(text)?).ok())
    }
}

impl Text for Bytes {
    fn print(&self, printer: &mut Printer) {
        printer.quoted(&self.0);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.token(Kind::Quoted, r#"a quoted string, with the escapes \" \\ \n \xNN"#, lexer::unquote).map(Self)
    }
}

macro_rules! labels {
    ($($id:ty),*) => {$(
        impl Text for $id {
            fn print(&self, printer: &mut Printer) {
                printer.label(*self);
            }

            fn parse(parser: &mut Parser) -> Parsed<Self> {
                parser.label()
            }
        }
    )*};
}

labels!(TypeId, SymbolId, RecordId, EnumId, FileId, AbiId);

impl<T: Text> Text for Box<T> {
    fn print(&self, printer: &mut Printer) {
        T::print(self, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        T::parse(parser).map(Self::new)
    }
}

impl<T: Fields> Fields for Box<T> {
    fn print_fields(&self, printer: &mut Printer) {
        T::print_fields(self, printer);
    }

    fn parse_fields(parser: &mut Parser) -> Parsed<Self> {
        T::parse_fields(parser).map(Self::new)
    }
}

impl<T: Text> Text for Vec<T> {
    fn print(&self, printer: &mut Printer) {
        printer.list(self.iter(), T::ON_OWN_LINE, T::print);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let mut items = Self::new();
        parser.list(|parser| T::parse(parser).map(|item| items.push(item)))?;
        Ok(items)
    }
}

impl<I: Id, T: Text> Text for Table<I, T> {
    fn print(&self, printer: &mut Printer) {
        printer.list(self.iter(), true, |(id, entry), printer| {
            printer.label(id);
            printer.word(" := ");
            entry.print(printer);
        });
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let mut table = Self::default();
        parser.list(|parser| {
            if parser.label::<I>()?.index() != table.len() {
                return Err(parser.error(format!("expected `:=` and a new entry of the one table of `{}`", I::SIGIL)));
            }
            parser.expect(":=")?;
            table.add(T::parse(parser)?);
            Ok(())
        })?;
        Ok(table)
    }
}

impl<I: Id, T: Text + Clone + Eq + Hash> Text for Interner<I, T> {
    fn print(&self, printer: &mut Printer) {
        Table::print(self, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        Table::parse(parser).map(Self::from)
    }
}
