//! From a list of instructions to trees of expressions.
//!
//! A value with one user waits, and becomes that user's operand if the order of evaluation stays the same. Any other
//! goes into a temporary.

use typeart_asr::*;

use super::Lifter;
use crate::ir::{Class, Value};
use crate::marks::Role;

/// How many instructions one tree may hold. It keeps generated code from nesting deeply.
const LARGEST_TREE: usize = 256;

/// Where a value is, and its number.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// In a temporary or a parameter.
    Value(SymbolId, Option<u32>),
    /// It is the variable's address.
    Storage(SymbolId, Option<u32>),
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn expr(&self, kind: ExprKind, ty: TypeId) -> Expr {
        Expr::new(kind, ty, self.body.location)
    }

    pub(super) fn opaque(&self, operation: &str, operands: Vec<Expr>, ty: TypeId) -> Expr {
        self.expr(ExprKind::Opaque(Opaque { operation: operation.to_owned(), operands }), ty)
    }

    pub(super) fn size(&self, bytes: u64) -> Expr {
        Expr::integer(bytes.into(), self.value_types.size, self.body.location)
    }

    /// A conversion that the source has.
    pub(super) fn convert(&self, operand: Expr, ty: TypeId, explicit: bool) -> Expr {
        self.expr(ExprKind::Convert(Convert { operand: Box::new(operand), explicit, checks: None }), ty)
    }

    /// The same value under another type.
    pub(super) fn fit(&self, expr: Expr, ty: TypeId) -> Expr {
        if expr.ty == ty {
            return expr;
        }
        if !self.agree(expr.ty, ty) {
            return self.opaque("reinterpret", vec![expr], ty);
        }
        let (lifted, location) = (expr.lifted, expr.location);
        match (expr.integer_value(), self.unit.types.integer(ty)) {
            (Some(value), integer) => Expr::integer(integer.map_or(value, |it| it.wrap(value)), ty, location),
            (None, _) => Expr { lifted, ..Expr::new(ExprKind::Reinterpret(Box::new(expr)), ty, location) },
        }
    }

    /// An integer as a signed or an unsigned one.
    pub(super) fn with_sign(&mut self, expr: Expr, signed: bool) -> Expr {
        let differs = self.unit.types.integer(expr.ty).is_some_and(|integer| integer.is_signed() != signed);
        let bits = self.integer_bits(expr.ty).filter(|_| differs);
        match bits.and_then(|bits| self.integer(signed, bits, IntegerFlavour::Plain)) {
            Some(ty) => self.fit(expr, ty),
            None => expr,
        }
    }

    pub(super) fn emit(&mut self, kind: StmtKind) {
        self.settle();
        self.body.block.statements.push(Stmt { kind, location: self.body.location });
    }

    /// Puts the waiting values into temporaries.
    pub(super) fn settle(&mut self) {
        let mut waiting = std::mem::take(&mut self.body.waiting);
        for (value, expr) in waiting.drain(..) {
            let lifted = expr.lifted;
            let variable = self.unit.symbols.add(Symbol::temporary("", expr.ty, expr.location));
            self.body.block.symbols.push(variable);
            self.body.homes.insert(value, Home::Value(variable, lifted));
            let location = expr.location;
            let kind = StmtKind::Declare { variable, length: None, value: Some(Initialiser::Value(expr)) };
            self.body.block.statements.push(Stmt { kind, location });
        }
        (self.body.waiting, self.body.unsettled) = (waiting, 0);
    }

    /// Says that `expr` is what `instruction` computes.
    pub(super) fn define(&mut self, instruction: Value<'ctx>, mut expr: Expr) {
        expr.lifted = self.origins.number(instruction);
        self.pass_on(instruction, expr);
    }

    /// Says that `instruction` yields a value that is there already.
    pub(super) fn pass_on(&mut self, instruction: Value<'ctx>, expr: Expr) {
        let uses = instruction.users().take(2).count();
        if instruction.ty().class() == Class::Void {
            return self.emit(StmtKind::Evaluate(expr));
        }
        self.body.waiting.push((instruction, expr));
        self.body.unsettled += 1;
        if uses != 1 || self.body.unsettled > LARGEST_TREE {
            self.settle();
        }
    }

    /// Operands must be taken in the reverse order of their evaluation.
    pub(super) fn operand(&mut self, value: Value<'ctx>) -> Expr {
        if value.is_constant() {
            return self.constant(value);
        }
        if let Some((_, expr)) = self.body.waiting.pop_if(|(waiting, _)| *waiting == value) {
            return expr;
        }
        if !self.body.homes.contains_key(&value) {
            // A mark hides a constant from LLVM, but need not from the passes.
            if let Some(constant) = Role::of(value).and(value.operand(0)).filter(|it| it.is_constant()) {
                return self.constant(constant);
            }
            self.settle();
        }
        let location = self.body.location;
        match self.body.homes.get(&value) {
            Some(&Home::Value(symbol, lifted)) => {
                Expr { lifted, ..Place::variable(&self.unit.symbols, symbol, location).load(&self.unit.types) }
            }
            Some(&Home::Storage(symbol, lifted)) => {
                Expr { lifted, ..Place::variable(&self.unit.symbols, symbol, location).address(&mut self.unit.types) }
            }
            None => self.unknown(value, "unknown", Vec::new()),
        }
    }

    pub(super) fn operand_at(&mut self, user: Value<'ctx>, index: u32) -> Expr {
        match user.operand(index) {
            Some(value) => self.operand(value),
            None => self.opaque("unknown", Vec::new(), self.value_types.raw),
        }
    }

    /// An instruction's first two operands.
    pub(super) fn pair(&mut self, user: Value<'ctx>) -> (Expr, Expr) {
        let second = self.operand_at(user, 1);
        (self.operand_at(user, 0), second)
    }

    pub(super) fn operands(&mut self, values: impl DoubleEndedIterator<Item = Value<'ctx>>) -> Vec<Expr> {
        let mut operands: Vec<_> = values.rev().map(|value| self.operand(value)).collect();
        operands.reverse();
        operands
    }

    /// An operand that has no effect, and can be taken again.
    pub(super) fn settled(&mut self, value: Value<'ctx>) -> Expr {
        self.settle();
        self.operand(value)
    }

    fn unknown(&mut self, value: Value<'ctx>, what: &str, operands: Vec<Expr>) -> Expr {
        let ty = self.value_type(value.ty());
        Expr { lifted: self.origins.number(value), ..self.opaque(what, operands, ty) }
    }

    fn constant(&mut self, value: Value<'ctx>) -> Expr {
        let (ty, location) = (self.value_type(value.ty()), self.body.location);
        if let Some(number) = value.integer().filter(|_| ty != self.value_types.raw) {
            return Expr::integer(
                if ty == self.value_types.bool { (number & 1).into() } else { number.into() },
                ty,
                location,
            );
        }
        let (base, offset) = self.layout.base_and_offset(value);
        if base.is_global() {
            let address = self.address_of_global(base);
            let offset = Expr::integer(offset.into(), self.unit.types.signed(64), location);
            let address = self.moved(address, offset);
            return Expr { lifted: self.origins.number(value), ..address };
        }
        let addresses = if value.operand(0).is_some() { self.addresses_in(value) } else { Vec::new() };
        let is_number = value.is_constant_expression() && value.ty().class() == Class::Pointer;
        if ty == self.value_types.address && addresses.is_empty() && !is_number {
            return Expr::integer(0, ty, location);
        }
        self.unknown(value, "constant", addresses)
    }

    fn address_of_global(&mut self, global: Value<'ctx>) -> Expr {
        let symbol = self.global(global);
        if let SymbolKind::Function(_) = self.unit.symbols[symbol].kind {
            let ty = self.unit.types.pointer_to(self.unit.symbols[symbol].ty);
            return self.expr(ExprKind::Function(symbol), ty);
        }
        Place::variable(&self.unit.symbols, symbol, self.body.location).address(&mut self.unit.types)
    }

    /// An address, so many bytes on.
    pub(super) fn moved(&self, address: Expr, bytes: Expr) -> Expr {
        if bytes.integer_value() == Some(0) && !matches!(address.kind, ExprKind::Call(_) | ExprKind::Load(_)) {
            return address;
        }
        let pointer = Box::new(self.fit(address, self.value_types.address));
        let kind = ExprKind::PointerOffset { pointer, index: Box::new(bytes), backwards: false };
        self.expr(kind, self.value_types.address)
    }
}
