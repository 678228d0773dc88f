//! `getelementptr`: as members and elements where the pointer's source type has the same shape, else as so many bytes.

use typeart_asr::*;

use super::Lifter;
use crate::ir::{Class, IrType, Value};

/// One index after the first, and the type that it leads to.
enum Part {
    Member(u32, TypeId),
    Element(TypeId),
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn element_address(&mut self, instruction: Value<'ctx>) -> Option<Expr> {
        let operands: Vec<_> = instruction.operands().collect();
        if instruction.ty().class() != Class::Pointer || operands.len() < 2 {
            return None;
        }
        let indices = self.operands(operands[1..].iter().copied());
        let base = self.operand(operands[0]);
        if let Some(parts) = self.parts(base.ty, instruction.indexed_type()?, &operands[2..]) {
            return Some(self.typed_address(base, indices, parts));
        }
        let ty = self.unit.types.signed(64);
        let bytes = match self.layout.constant_offset(instruction) {
            Some(bytes) => Expr::integer(bytes.into(), ty, self.body.location),
            None => self.variable_offset(indices, instruction.indexed_type()?, ty),
        };
        let address = self.moved(base, bytes);
        Some(self.behind_cookie(instruction, address))
    }

    /// In bytes, of the type `long`. One index stays visible, for the passes that check it.
    fn variable_offset(&mut self, mut indices: Vec<Expr>, indexed: IrType<'ctx>, long: TypeId) -> Expr {
        let is_single = indices.len() == 1 && self.integer_bits(indices[0].ty) == Some(64);
        let Some((size, index)) =
            self.layout.size(indexed).filter(|_| is_single).and_then(|size| Some((size, indices.pop()?)))
        else {
            return self.opaque("offset", indices, long);
        };
        let (left, right) =
            (Box::new(self.fit(index, long)), Box::new(Expr::integer(size.into(), long, self.body.location)));
        let (operator, overflow) = (IntegerOperator::Multiply, Overflow::Wraps);
        self.expr(ExprKind::IntegerOp { operator, left, right, overflow, checks: None }, long)
    }

    fn parts(&mut self, pointer: TypeId, mut indexed: IrType<'ctx>, indices: &[Value<'ctx>]) -> Option<Vec<Part>> {
        let mut ty = self.unit.types.pointee(pointer)?;
        // Reading the layouts of all the library's classes would cost more than it tells.
        if self.unit.files.get(self.body.location.file).is_some_and(|file| !file.system) {
            self.complete(ty);
        }
        // A step of bytes may be anything, such as the way to a base class or behind a cookie.
        let is_bytes = indexed.class() == Class::Integer(8);
        if is_bytes || self.unit.types.size_of(ty)? != self.layout.size(indexed)? {
            return None;
        }
        let mut parts = Vec::new();
        for index in indices {
            let number = index.integer().unwrap_or(0).cast_unsigned();
            let inner = indexed.part(number)?;
            let has_size = |ty: TypeId| self.unit.types.size_of(ty) == self.layout.size(inner);
            let part = match self.unit.types[ty] {
                Type::Array { element, .. } if indexed.class() == Class::Array && has_size(element) => {
                    Part::Element(element)
                }
                Type::Record(id) if self.unit.types.records[id].kind != RecordKind::Union => {
                    let offset = self.layout.field_offset(indexed, number)?;
                    let is_it = |field: &Field| field.offset == offset && field.bits.is_none() && has_size(field.ty);
                    let (index, field) = (0..).zip(self.unit.types.fields(ty)).find(|(_, field)| is_it(field))?;
                    Part::Member(index, field.ty)
                }
                _ => return None,
            };
            let (Part::Member(_, part_type) | Part::Element(part_type)) = part;
            (ty, indexed) = (part_type, inner);
            parts.push(part);
        }
        Some(parts)
    }

    fn typed_address(&mut self, mut pointer: Expr, indices: Vec<Expr>, parts: Vec<Part>) -> Expr {
        let mut indices = indices.into_iter();
        if let Some(index) = indices.next().filter(|first| parts.is_empty() || first.integer_value() != Some(0)) {
            let ty = pointer.ty;
            let index = Box::new(self.index(index));
            pointer = self.expr(ExprKind::PointerOffset { pointer: Box::new(pointer), index, backwards: false }, ty);
        }
        let Some(pointee) = self.unit.types.pointee(pointer.ty).filter(|_| !parts.is_empty()) else { return pointer };
        let mut place = self.place(pointer, pointee);
        for (part, index) in parts.into_iter().zip(indices) {
            let (kind, ty) = match part {
                Part::Member(field, ty) => (PlaceKind::Member(Box::new(place), field), ty),
                Part::Element(ty) => (PlaceKind::Element(Box::new(place), self.index(index)), ty),
            };
            place = Place::new(kind, ty, self.body.location);
        }
        place.address(&mut self.unit.types)
    }

    /// LLVM reads an index as signed, whatever its width.
    fn index(&mut self, index: Expr) -> Expr {
        if self.integer_bits(index.ty).is_some() {
            return self.with_sign(index, true);
        }
        let ty = self.unit.types.signed(64);
        self.fit(index, ty)
    }

    /// What is at `address`, as a value of the type `ty` or of a source type that agrees with it.
    pub(super) fn place(&mut self, address: Expr, ty: TypeId) -> Place {
        let pointee = self.unit.types.pointee(address.ty).filter(|&pointee| self.agree(pointee, ty));
        match (pointee, address.kind) {
            (Some(_), ExprKind::AddressOf(place)) => *place,
            (_, kind) => {
                let ty = pointee.unwrap_or(ty);
                let pointer = self.unit.types.pointer_to(ty);
                Place::deref(self.fit(Expr { kind, ..address }, pointer), ty)
            }
        }
    }
}
