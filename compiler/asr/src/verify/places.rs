//! The rules of places, and of the initialisers and constants that fill them.

use super::types::check_alignment;
use super::{Checked, Class, Verifier};
use crate::*;

/// What an initialiser may contain.
#[derive(Clone, Copy)]
struct Filling {
    constant: bool,
    /// For a flexible array member.
    spare_bytes: u64,
}

impl Verifier<'_> {
    pub(super) fn place(&mut self, place: &Place) -> Checked {
        let Place { kind, ty, volatile: _, location } = place;
        let named = self.named_type(kind);
        named.and_then(|named| self.same("a place", *ty, named)).map_err(|violation| violation.at(*location))
    }

    pub(super) fn addressable(&mut self, place: &Place) -> Checked {
        self.place(place)?;
        let has_address = place.bit_field(self.types).is_none() && !matches!(place.kind, PlaceKind::Lane(..));
        ensure!(has_address, "a bit-field or a lane has no address");
        Ok(())
    }

    fn named_type(&mut self, kind: &PlaceKind) -> Checked<TypeId> {
        match kind {
            PlaceKind::Variable(symbol) => {
                let ty = self.variable(*symbol)?;
                let needs_length = matches!(self.types[ty], Type::Array { length: None, .. })
                    && matches!(self.unit.symbols[*symbol].kind, SymbolKind::Local(_));
                ensure!(
                    !needs_length || self.is_declared(*symbol),
                    "`{}` is used before it has a length",
                    self.name(*symbol)
                );
                Ok(ty)
            }
            PlaceKind::Deref { pointer, align, may_alias: _ } => {
                self.operand("what is dereferenced", pointer, Class::Pointer)?;
                check_alignment(*align)?;
                Ok(self.types.pointee(pointer.ty).unwrap_or(pointer.ty))
            }
            PlaceKind::Member(record, index) => {
                self.place(record)?;
                self.field(record.ty, (*index).into()).map(|field| field.ty)
            }
            PlaceKind::Element(whole, index) | PlaceKind::Lane(whole, index) => {
                self.place(whole)?;
                self.operand("an index", index, Class::Integer)?;
                match (kind, &self.types[whole.ty]) {
                    (PlaceKind::Element(..), Type::Array { element, .. })
                    | (PlaceKind::Lane(..), Type::Vector { element, .. }) => Ok(*element),
                    _ => self.fail("only an array has elements, and only a vector has lanes"),
                }
            }
            PlaceKind::RealPart(complex) | PlaceKind::ImaginaryPart(complex) => {
                self.place(complex)?;
                self.complex_part(complex.ty)
            }
            PlaceKind::Initialised(variable, value) => {
                let ty = self.local(*variable)?;
                self.is("a compound literal", ty, Class::Sized)?;
                self.initialiser(value, ty).map(|()| ty)
            }
            PlaceKind::Temporary(value) => self.operand("a temporary", value, Class::Value).map(|()| value.ty),
        }
    }

    fn field(&self, record: TypeId, index: u64) -> Checked<&Field> {
        let field = usize::try_from(index).ok().and_then(|index| self.types.fields(record).get(index));
        field.map_or_else(|| self.fail(&format!("{} has no field {index}", self.type_name(record))), Ok)
    }

    pub(super) fn initialiser(&mut self, value: &Initialiser, ty: TypeId) -> Checked {
        self.fill(value, ty, Filling { constant: false, spare_bytes: 0 })
    }

    pub(super) fn constant_data(&mut self, value: &Initialiser, ty: TypeId, trailing_bytes: u64) -> Checked {
        let size = self.types.size_of(ty).unwrap_or(0);
        let flexible_start = self.types.fields(ty).last().map_or(size, |field| field.offset);
        self.fill(
            value,
            ty,
            Filling { constant: true, spare_bytes: (size - flexible_start).saturating_add(trailing_bytes) },
        )
    }

    fn fill(&mut self, value: &Initialiser, ty: TypeId, filling: Filling) -> Checked {
        let ty = self.types.value_type(ty);
        let room = self.types.size_of(ty).unwrap_or(filling.spare_bytes);
        match value {
            Initialiser::Zero => {}
            Initialiser::Value(data @ Expr { kind: ExprKind::Opaque(_), .. }) if filling.constant => self.expr(data)?,
            Initialiser::Value(value) => {
                self.is("an initial value", ty, Class::Value)?;
                self.typed("an initial value", value, ty)?;
                ensure!(!filling.constant || is_constant(value), "the value of a static is not constant");
            }
            Initialiser::Bytes(Bytes(bytes)) => {
                let Type::Array { element, .. } = self.types[ty] else {
                    return self.fail("bytes can only fill an array");
                };
                self.is("an element that bytes fill", element, Class::Integer)?;
                ensure!(bytes.len() as u64 <= room, "there are more bytes than the array holds");
            }
            Initialiser::Parts { base, parts } => {
                base.iter().try_for_each(|base| self.fill(base, ty, filling))?;
                ensure!(parts.windows(2).all(|pair| pair[0].index < pair[1].index), "parts are not in rising order");
                let is_union = self.types.record(ty).is_some_and(|record| record.kind == RecordKind::Union);
                ensure!(!is_union || parts.len() <= 1, "a union has two initial values");
                ensure!(
                    matches!(self.types[ty], Type::Array { .. } | Type::Record(_)),
                    "only arrays and records have parts"
                );
                parts.iter().try_for_each(|part| self.fill_part(part, ty, room, filling))?;
            }
        }
        Ok(())
    }

    fn fill_part(&mut self, Part { index, value }: &Part, whole: TypeId, room: u64, filling: Filling) -> Checked {
        let (ty, spare_bytes) = if let Type::Array { element, length } = self.types[whole] {
            let length = length.or_else(|| room.checked_div(self.types.size_of(element)?));
            ensure!(length.is_some_and(|length| *index < length), "the array has no element {index}");
            (element, 0)
        } else {
            let field = self.field(whole, *index)?;
            let is_flexible =
                self.types.size_of(field.ty).is_none() && *index + 1 == self.types.fields(whole).len() as u64;
            let is_address = matches!(value, Initialiser::Value(value) if value.integer_value().is_none());
            ensure!(!(filling.constant && field.bits.is_some() && is_address), "a static's bit-field holds no number");
            (field.ty, if is_flexible { filling.spare_bytes } else { 0 })
        };
        self.fill(value, ty, Filling { spare_bytes, ..filling })
    }

    pub(super) fn constant(&self, constant: Constant, ty: TypeId) -> Checked {
        let holds_address = Class::Pointer.holds(self.types, ty) || Class::Bits(64).holds(self.types, ty);
        let kind = |symbol: SymbolId| &self.unit.symbols[symbol].kind;
        let fits = match (constant, &self.types[ty]) {
            (Constant::Integer(value), Type::Bool) => matches!(value, 0 | 1),
            (Constant::Integer(value), Type::Integer(integer)) => integer.wrap(value) == value,
            (Constant::Integer(value), Type::Pointer(_)) => u64::try_from(value).is_ok(),
            (Constant::Real(bits), Type::Real(_)) => !f64::from_bits(bits).is_nan(),
            (Constant::RealBits(bits), Type::Real(format)) => {
                u64::from(128 - bits.leading_zeros()) <= format.bytes() * 8
            }
            (Constant::Address(symbol, _), _) => {
                holds_address
                    && matches!(
                        kind(symbol),
                        SymbolKind::Function(_) | SymbolKind::Static(Static { thread_local: None, .. })
                    )
            }
            (Constant::LabelAddress(label), _) => holds_address && *kind(label) == SymbolKind::Label,
            (Constant::LabelDistance(to, from), Type::Integer(_)) => {
                [to, from].iter().all(|&it| *kind(it) == SymbolKind::Label)
            }
            _ => false,
        };
        ensure!(fits, "the constant {constant:?} does not fit {}", self.type_name(ty));
        Ok(())
    }
}

fn is_constant(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::ComplexOf(real, imaginary) => real.value.is_some() && imaginary.value.is_some(),
        ExprKind::VectorOf(lanes) => lanes.iter().all(|lane| lane.value.is_some()),
        _ => value.value.is_some(),
    }
}
