//! The text of the nodes that appear everywhere, which is shorter than a generated one would be.

use super::lexer::Kind;
use super::{Parsed, Parser, Printer, Text};
use crate::*;

/// `kind:%type:lifted=value@location`; a literal number is `value:%type@location`.
impl Text for Expr {
    fn print(&self, printer: &mut Printer) {
        let Self { kind, ty, value, lifted, location } = self;
        let number = value.filter(|value| {
            matches!(kind, ExprKind::Literal) && matches!(value, Constant::Integer(_) | Constant::Real(_))
        });
        match number {
            Some(number) => number.print(printer),
            None => kind.print(printer),
        }
        print_type(*ty, printer);
        if let Some(lifted) = lifted {
            printer.write(format_args!(":{lifted}"));
        }
        if let (Some(value), None) = (value, number) {
            printer.word("=");
            value.print(printer);
        }
        print_location(*location, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let _level = parser.nested()?;
        let number = (parser.peek().kind == Kind::Number).then(|| Constant::parse(parser)).transpose()?;
        let kind = if number.is_some() { ExprKind::Literal } else { ExprKind::parse(parser)? };
        let ty = parse_type(parser)?;
        let lifted = parser.take(":").then(|| u32::parse(parser)).transpose()?;
        let value = if number.is_none() && parser.take("=") { Some(Constant::parse(parser)?) } else { number };
        Ok(Self { kind, ty, value, lifted, location: parse_location(parser)? })
    }
}

/// `kind:%type:volatile@location`
impl Text for Place {
    fn print(&self, printer: &mut Printer) {
        let Self { kind, ty, volatile, location } = self;
        kind.print(printer);
        print_type(*ty, printer);
        if *volatile {
            printer.word(":volatile");
        }
        print_location(*location, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let _level = parser.nested()?;
        let (kind, ty) = (PlaceKind::parse(parser)?, parse_type(parser)?);
        let volatile = parser.take(":");
        if volatile {
            parser.expect("volatile")?;
        }
        Ok(Self { kind, ty, volatile, location: parse_location(parser)? })
    }
}

/// `kind@location`
impl Text for Stmt {
    const ON_OWN_LINE: bool = true;

    fn print(&self, printer: &mut Printer) {
        let Self { kind, location } = self;
        kind.print(printer);
        print_location(*location, printer);
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        let _level = parser.nested()?;
        Ok(Self { kind: StmtKind::parse(parser)?, location: parse_location(parser)? })
    }
}

/// `@line:column` in the main file, `@&file:line:column` in another.
impl Text for Location {
    fn print(&self, printer: &mut Printer) {
        let Self { file, line, column } = *self;
        printer.word("@");
        if file != FileId::default() {
            file.print(printer);
            printer.word(":");
        }
        printer.write(format_args!("{line}:{column}"));
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.expect("@")?;
        let mut file = FileId::default();
        if parser.peek().kind == Kind::Label {
            file = parser.label()?;
            parser.expect(":")?;
        }
        let line = u32::parse(parser)?;
        parser.expect(":")?;
        Ok(Self { file, line, column: u32::parse(parser)? })
    }
}

const CONSTANTS: &str = "a number, (address ...), (label_address ...), (label_distance ...)";

/// `-7`, `1.5`, `+inf`, a real's bits as `0x7fc00000`, or an address.
impl Text for Constant {
    fn print(&self, printer: &mut Printer) {
        match *self {
            Self::Integer(value) => printer.write(value),
            Self::Real(bits) if f64::from_bits(bits) == f64::INFINITY => printer.word("+inf"),
            Self::Real(bits) => printer.write(format_args!("{:?}", f64::from_bits(bits))),
            Self::RealBits(bits) => printer.write(format_args!("{bits:#x}")),
            Self::Address(symbol, offset) => print_address(printer, "address", symbol, Some(offset)),
            Self::LabelAddress(label) => print_address(printer, "label_address", label, None::<i64>),
            Self::LabelDistance(to, from) => print_address(printer, "label_distance", to, Some(from)),
        }
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        if parser.peek().kind == Kind::Number {
            return parser.token(Kind::Number, "a number of at most 128 bits", number);
        }
        let head = parser.head(CONSTANTS)?;
        parser.until_close(|parser| match (head.keyword, head.has_fields) {
            ("address", true) => Ok(Self::Address(parser.label()?, i64::parse(parser)?)),
            ("label_address", true) => Ok(Self::LabelAddress(parser.label()?)),
            ("label_distance", true) => Ok(Self::LabelDistance(parser.label()?, parser.label()?)),
            _ => Err(parser.unknown_head(&head, CONSTANTS)),
        })
    }
}

fn number(text: &str) -> Option<Constant> {
    if let Some(digits) = text.strip_prefix("0x") {
        u128::from_str_radix(digits, 16).ok().map(Constant::RealBits)
    } else if text.contains(['.', 'e', 'i']) {
        text.parse().ok().map(Constant::real)
    } else {
        text.parse().ok().map(Constant::Integer)
    }
}

fn print_address(printer: &mut Printer, keyword: &str, symbol: SymbolId, second: Option<impl Text>) {
    printer.open(keyword);
    printer.positional(&symbol);
    if let Some(second) = second {
        printer.positional(&second);
    }
    printer.close();
}

fn print_type(ty: TypeId, printer: &mut Printer) {
    printer.word(":");
    ty.print(printer);
}

fn parse_type(parser: &mut Parser) -> Parsed<TypeId> {
    if parser.take(":") { parser.label() } else { Err(parser.expected("`:` and a type")) }
}

fn print_location(location: Location, printer: &mut Printer) {
    if printer.shows_locations && location != Location::default() {
        location.print(printer);
    }
}

fn parse_location(parser: &mut Parser) -> Parsed<Location> {
    if parser.peek().text == "@" { Location::parse(parser) } else { Ok(Location::default()) }
}
