//! Places, as lvalues.
//!
//! A place's pointers and indices are evaluated first, and the path from them is then written out whole. Going through
//! the address of a part would hide from the compiler that it is packed or lies in a union.

use std::vec::IntoIter;

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::order::Operand;
use crate::survey::variable_of;
use crate::value::{Effects, Value};

impl<'a> Printer<'a> {
    /// The operands of `p[i]`, where that says all about the place.
    fn as_subscript(&self, place: &'a Place) -> Option<[&'a Expr; 2]> {
        let PlaceKind::Deref { pointer, align: None, may_alias: false } = &place.kind else { return None };
        let ExprKind::PointerOffset { pointer, index, backwards: false } = &pointer.kind else { return None };
        self.types.size_of(place.ty).map(|_| [&**pointer, self.without_widening(index)])
    }

    /// Adds what must be evaluated to find the place.
    pub(crate) fn add_operands(&mut self, place: &'a Place, operands: &mut Vec<Operand>) {
        match &place.kind {
            _ if let Some(parts) = self.as_subscript(place) => operands.extend(parts.map(|part| self.operand(part))),
            PlaceKind::Variable(_) => {}
            PlaceKind::Deref { pointer, .. } => operands.push(self.operand(pointer)),
            PlaceKind::Member(whole, _) | PlaceKind::RealPart(whole) | PlaceKind::ImaginaryPart(whole) => {
                self.add_operands(whole, operands);
            }
            PlaceKind::Element(whole, index) | PlaceKind::Lane(whole, index) => {
                self.add_operands(whole, operands);
                operands.push(self.operand(self.without_widening(index)));
            }
            PlaceKind::Initialised(variable, value) => {
                let (lines, value) = self.captured(|this| this.initialise_anew(*variable, value));
                operands.push(Operand { lines, value, ty: place.ty });
            }
            PlaceKind::Temporary(value) => {
                // It must outlive the braces that are printed around a part of the statement.
                let (declaration, variable) = self.captured(|this| this.variable_for(place.ty));
                self.function.first_lines.extend(declaration);
                let (lines, ()) = self.captured(|this| {
                    let value = this.expr(value);
                    this.line_with(Role::Expression, &format!("{variable} = "), &value, ";");
                });
                operands.push(Operand { lines, value: variable, ty: place.ty });
            }
        }
    }

    fn found(&mut self, place: &'a Place, last: Effects) -> IntoIter<Value> {
        let mut operands = Vec::new();
        self.add_operands(place, &mut operands);
        self.in_order(operands, last).into_iter()
    }

    /// The place itself, to be loaded or stored, from the values of its operands.
    pub(crate) fn lvalue(&mut self, place: &'a Place, operands: &mut IntoIter<Value>) -> Value {
        self.path(place, place.volatile, operands)
    }

    fn path(&mut self, place: &'a Place, volatile: bool, operands: &mut IntoIter<Value>) -> Value {
        let mut next = || operands.next().expect("each operand of the place was evaluated");
        match &place.kind {
            PlaceKind::Variable(variable) if !volatile || self.uses.volatile.contains(variable) => {
                self.variable(*variable)
            }
            PlaceKind::Variable(variable) => {
                let address = self.variable(*variable).prefixed("&");
                self.pointer_to(place.ty, true, address).prefixed("*")
            }
            PlaceKind::Initialised(..) | PlaceKind::Temporary(_) => next(),
            PlaceKind::Deref { .. } if self.as_subscript(place).is_some() => {
                self.pointer_to(place.ty, volatile, next()).indexed(next())
            }
            PlaceKind::Deref { align, may_alias, .. } if self.needs_view(place) => {
                let view = self.view_name(place.ty, align.unwrap_or(self.types.align_of(place.ty)), *may_alias);
                next().cast(&format!("{}{view} *", if volatile { "volatile " } else { "" })).suffixed("->value")
            }
            PlaceKind::Deref { .. } => self.pointer_to(place.ty, volatile, next()).prefixed("*"),
            PlaceKind::Member(record, index) => {
                let member = self.member_name(record.ty, *index as usize);
                let is_plain_pointee = self.as_subscript(record).is_none() && !self.needs_view(record);
                match record.kind {
                    PlaceKind::Deref { .. } if is_plain_pointee => {
                        self.pointer_to(record.ty, volatile, next()).suffixed(&format!("->{member}"))
                    }
                    _ => self.path(record, volatile, operands).suffixed(&format!(".{member}")),
                }
            }
            PlaceKind::Element(whole, _) | PlaceKind::Lane(whole, _) => {
                let whole = self.path(whole, volatile, operands);
                whole.indexed(operands.next().expect("the index was evaluated"))
            }
            PlaceKind::RealPart(complex) => self.path(complex, volatile, operands).prefixed("__real__ "),
            PlaceKind::ImaginaryPart(complex) => self.path(complex, volatile, operands).prefixed("__imag__ "),
        }
    }

    fn needs_view(&self, place: &Place) -> bool {
        let is_unusual =
            matches!(place.kind, PlaceKind::Deref { align, may_alias, .. } if align.is_some() || may_alias);
        is_unusual && self.types.size_of(place.ty).is_some()
    }

    fn pointer_to(&mut self, ty: TypeId, volatile: bool, pointer: Value) -> Value {
        if volatile { pointer.cast(&self.declaration(ty, "volatile ", "*")) } else { pointer }
    }

    /// What loading the place does.
    pub(crate) fn reading(&self, place: &Place) -> Effects {
        if place.volatile || matches!(self.types[place.ty], Type::Atomic(_)) {
            return Effects { writes: Effects::MEMORY, reads: Effects::MEMORY | self.storage(place) };
        }
        Effects { reads: self.storage(place), writes: 0 }
    }

    pub(crate) fn writing(&self, place: &Place) -> Effects {
        let reading = self.reading(place);
        Effects { reads: reading.reads, writes: reading.reads }
    }

    /// Empty for a temporary that never changes.
    fn storage(&self, place: &Place) -> u64 {
        let Some(variable) = variable_of(place).filter(|variable| !self.uses.addressed.contains(variable)) else {
            return Effects::MEMORY;
        };
        match self.unit.symbols[variable].kind {
            SymbolKind::Local(Local { origin: Origin::Temporary, .. }) if !self.uses.assigned.contains(&variable) => 0,
            SymbolKind::Local(_) => Effects::storage_of(variable),
            _ => Effects::MEMORY,
        }
    }

    pub(crate) fn load(&mut self, place: &'a Place) -> Value {
        let mut operands = self.found(place, Effects::default());
        let value = self.lvalue(place, &mut operands).doing(self.reading(place));
        self.as_whole(place, value)
    }

    /// A compiler computes with a bit-field in a type of its width, and ASR in the declared one.
    pub(crate) fn as_whole(&mut self, place: &Place, value: Value) -> Value {
        match (place.bit_field(self.types), self.types.integer(place.ty)) {
            (Some(_), Some(integer)) if integer.bits > 32 || integer.bits == 32 && !integer.is_signed() => {
                value.cast(&self.type_name(place.ty))
            }
            _ => value,
        }
    }

    /// The place's address, or with `decays` its first element's, as a pointer of the type `ty`.
    pub(crate) fn address(&mut self, place: &'a Place, decays: bool, ty: TypeId) -> Value {
        let mut operands = self.found(place, Effects::default());
        let object = self.path(place, false, &mut operands);
        let address = if decays { object } else { object.prefixed("&") };
        let is_qualified = variable_of(place).is_some_and(|variable| !self.qualifiers(variable).is_empty());
        if is_qualified { address.cast(&self.type_name(ty)) } else { address }
    }
}
