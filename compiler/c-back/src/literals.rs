//! Constants and strings.

use typeart_asr::*;

use crate::Printer;
use crate::types::integer_name;
use crate::value::{Precedence, Value};

/// A string literal of printable ASCII that holds exactly these bytes.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'\n' => text += "\\n",
            b'\t' => text += "\\t",
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            // Two question marks may start a trigraph.
            b'?' if text.ends_with('?') => text += "\\?",
            b' '..=b'~' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}

/// The same, as adjacent literals on lines of their own.
pub(crate) fn quoted_lines(bytes: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 80;
    if bytes.len() <= BYTES_PER_LINE {
        return quoted(bytes);
    }
    bytes.chunks(BYTES_PER_LINE).map(|line| format!("\n  {}", quoted(line))).collect()
}

pub(crate) fn integer(value: i128, ty: IntegerType) -> Value {
    if ty.bits > 64 {
        let half = |bits: i128| integer((bits as u64).into(), IntegerType::plain(Signedness::Unsigned, 64));
        let number = match i64::try_from(value) {
            Ok(small) => integer(small.into(), IntegerType::plain(Signedness::Signed, 64)),
            Err(_) => {
                half(value >> 64).cast("unsigned __int128").binary("<<", Value::atom("64")).binary("|", half(value))
            }
        };
        return number.cast(&integer_name(ty));
    }
    let sign = if ty.is_signed() || ty.bits < 32 { "" } else { "U" };
    let rank = match (ty.flavour, ty.bits) {
        (IntegerFlavour::LongLong, _) => "LL",
        (_, 64) => "L",
        _ => "",
    };
    match value {
        0.. => Value::atom(format!("{value}{sign}{rank}")),
        // Its magnitude has a wider type.
        _ if ty.bits >= 32 && value == -1 << (ty.bits - 1) => Value::atom(format!("({}{rank} - 1)", value + 1)),
        _ => Value::new(format!("{value}{rank}"), Precedence::Prefix),
    }
}

/// The suffixes of a format's literals and of its built-in functions.
fn suffixes(format: RealFormat) -> (&'static str, &'static str) {
    match format {
        RealFormat::Half | RealFormat::BrainFloat => ("F16", "f16"),
        RealFormat::Single => ("f", "f"),
        RealFormat::Double => ("", ""),
        RealFormat::Extended => ("L", "l"),
        RealFormat::Quad => ("Q", "f128"),
    }
}

pub(crate) fn function_suffix(format: RealFormat) -> &'static str {
    suffixes(format).1
}

pub(crate) fn real(value: f64, format: RealFormat) -> Value {
    let (suffix, magnitude) = (suffixes(format).0, value.abs());
    // In a wider format, the shortest digits of a double stand for another number.
    let is_short = (magnitude * 16.0).fract() == 0.0 && magnitude < 1e9;
    let magnitude = match format {
        RealFormat::Single if value.is_finite() => Value::atom(format!("{:?}{suffix}", magnitude as f32)),
        _ if value.is_finite() && (format == RealFormat::Double || is_short) => {
            Value::atom(format!("{magnitude:?}{suffix}"))
        }
        _ => from_bits(magnitude.to_bits().into(), RealFormat::Double, format),
    };
    if value.is_sign_negative() { magnitude.prefixed("-") } else { magnitude }
}

/// The number that has these bits in the format `source`, as a constant of the format `target`.
fn from_bits(bits: u128, source: RealFormat, target: RealFormat) -> Value {
    let (exponent_bits, fraction_bits) = match source {
        RealFormat::Half => (5, 10),
        RealFormat::BrainFloat => (8, 7),
        RealFormat::Single => (8, 23),
        RealFormat::Double => (11, 52),
        RealFormat::Extended => (15, 63),
        RealFormat::Quad => (15, 112),
    };
    let low = |bits: u128, count: u32| bits & ((1 << count) - 1);
    // The x87 stores the bit before the point.
    let head = bits >> (fraction_bits + u32::from(source == RealFormat::Extended));
    let (fraction, exponent) = (low(bits, fraction_bits), low(head, exponent_bits) as i32);
    let (literal, function) = suffixes(target);
    let magnitude = Value::atom(match (exponent + 1 == 1 << exponent_bits, fraction) {
        (true, 0) => format!("__builtin_inf{function}()"),
        (true, _) => {
            let signalling = if fraction >> (fraction_bits - 1) == 0 { "s" } else { "" };
            format!("__builtin_nan{signalling}{function}(\"{:#x}\")", low(fraction, fraction_bits - 1))
        }
        (false, _) => {
            let digits = fraction | u128::from(exponent != 0) << fraction_bits;
            let zeros = digits.trailing_zeros().min(fraction_bits);
            let power = exponent.max(1) - ((1 << (exponent_bits - 1)) - 1) - (fraction_bits - zeros) as i32;
            format!("{:#x}p{power}{literal}", digits >> zeros)
        }
    });
    if head >> exponent_bits & 1 == 1 { magnitude.prefixed("-") } else { magnitude }
}

impl Printer<'_> {
    pub(crate) fn literal(&mut self, constant: Constant, ty: TypeId) -> Value {
        let name = self.type_name(ty);
        let label = |label: SymbolId| Value::new(format!("&&{}", self.names.of(label)), Precedence::Prefix);
        match (constant, &self.types[ty]) {
            (Constant::Integer(value), &Type::Integer(ty)) => integer(value, ty),
            (Constant::Integer(value), Type::Bool) => Value::atom(value.to_string()),
            (Constant::Integer(0), _) => Value::atom("0").cast(&name),
            (Constant::Integer(address), _) => Value::atom(format!("{address:#x}UL")).cast(&name),
            (Constant::Real(bits), &Type::Real(format)) => real(f64::from_bits(bits), format),
            (Constant::RealBits(bits), &Type::Real(format)) => from_bits(bits, format, format),
            (Constant::Real(_) | Constant::RealBits(_), _) => self.refuse("a real constant of another type"),
            (Constant::Address(symbol, offset), _) => self.constant_address(symbol, offset, ty),
            (Constant::LabelAddress(target), _) => label(target).cast(&name),
            (Constant::LabelDistance(to, from), _) => label(to).binary("-", label(from)).cast(&name),
        }
    }

    fn constant_address(&mut self, symbol: SymbolId, offset: i64, ty: TypeId) -> Value {
        let (object, own) = (self.variable(symbol), self.unit.symbols[symbol].ty);
        let (address, pointee) = match self.types[own] {
            Type::Function(_) => (object, own),
            Type::Array { element, .. } => (object, element),
            _ => (object.prefixed("&"), own),
        };
        if offset == 0 && self.types.pointee(ty) == Some(pointee) && self.qualifiers(symbol).is_empty() {
            return address;
        }
        let address = match offset {
            0 => address,
            _ => address.cast("char *").binary("+", integer(offset.into(), IntegerType::plain(Signedness::Signed, 64))),
        };
        address.cast(&self.type_name(ty))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_literal() {
        assert_eq!(quoted(b"a\"b\\\n???/\x001\xff"), r#""a\"b\\\n?\?\?/\0001\377""#);
    }

    #[test]
    fn a_real_keeps_its_value_in_a_wider_format() {
        assert_eq!(real(0.1, RealFormat::Double).text, "0.1");
        assert_eq!(real(-2.5, RealFormat::Extended).text, "-2.5L");
        assert_eq!(real(0.1, RealFormat::Extended).text, "0xccccccccccccdp-55L");
        assert_eq!(real(f64::from_bits(1), RealFormat::Quad).text, "0x1p-1074Q");
    }

    #[test]
    fn a_nan_keeps_its_sign_kind_and_payload() {
        assert_eq!(from_bits(0xff80_0005, RealFormat::Single, RealFormat::Single).text, "-__builtin_nansf(\"0x5\")");
    }
}
