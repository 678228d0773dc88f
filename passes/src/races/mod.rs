//! The pass `races`: tells the runtime of each access that can touch memory which MPI sees.
//!
//! ```text
//! sum += p[i];          =>    sum += ({ r = (t = p)[u = i]; __typeart_access(&t[u], 8, READ); r; });
//! ghost = 0;            =>    ghost = 0; __typeart_access(&ghost, 8, WRITE);
//! memcpy(to, from, n);  =>    memcpy(to, from, n); __typeart_access(to, n, WRITE); __typeart_access(from, n, READ);
//! ```
//!
//! Only accesses to constants, and to variables whose address provably never leaves for MPI, are left out. A check follows
//! its access, so that the access keeps its place among the operands around it. The optimiser later moves the checks out
//! of loops, and puts a test in front of each (`compiler/clang/bridge/races.cpp`).

mod atomics;
mod library;

use typeart_asr::*;
use typeart_behaviours::{Builder, Entry};
use typeart_rt_abi::entries::{READERS, Reader};
use typeart_rt_abi::races::{ATOMIC, WRITES};

use crate::Error;
use crate::flow::{Flow, Reach};
use crate::inspect::{is_inert, outermost, unconverted};
use crate::manager::Context;

const READS: u64 = 0;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let flow = context.take_flow(unit);
    let (code, functions) = Builder::split(unit);
    let readers = context.settings.prints_c.then(|| {
        let (ty, kind) = (code.types.unsigned(8), SymbolKind::Static(Static::default()));
        code.symbols.add(Symbol { name: READERS.into(), ty, kind, location: Location::default() })
    });
    let mut pass = Races { code, flow, readers };
    for FunctionDefinition { symbol, body } in functions {
        pass.body(body);
        if pass.code.symbols[*symbol].link_name() == "main" {
            pass.code.location = Location::default();
            body.block.statements.insert(0, pass.code.call_runtime(Entry::Races, Vec::new()).into_stmt());
        }
    }
    Ok(())
}

struct Races<'u> {
    code: Builder<'u>,
    flow: Flow,
    /// The runtime's byte of readers, where no optimiser of ours will guard the checks.
    readers: Option<SymbolId>,
}

impl Races<'_> {
    fn is_private_variable(&self, variable: SymbolId) -> bool {
        match &self.code.symbols[variable].kind {
            SymbolKind::Static(data) if data.constant => true,
            SymbolKind::Static(data) if data.linking.linkage.is_exported() || data.linking.alias_of.is_some() => false,
            _ => matches!(self.flow.reach(variable), None | Some(Reach::Nowhere)),
        }
    }

    fn is_private(&self, place: &Place) -> bool {
        match &outermost(place).kind {
            &PlaceKind::Variable(variable) => self.is_private_variable(variable),
            PlaceKind::Deref { pointer, .. } => self.points_to_private(pointer),
            _ => true,
        }
    }

    fn points_to_private(&self, pointer: &Expr) -> bool {
        match &unconverted(self.code.types, pointer).kind {
            ExprKind::PointerOffset { pointer, .. } => self.points_to_private(pointer),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => self.is_private(place),
            _ => false,
        }
    }

    fn number(&self, value: u64) -> Expr {
        Expr::integer(value.into(), self.code.size_type(), self.code.location)
    }

    /// A call of the runtime that is only needed while something is watched.
    fn check(&mut self, entry: Entry, arguments: Vec<Expr>) -> Stmt {
        let fit = |argument: Expr| match self.code.types.pointee(argument.ty) {
            Some(_) => self.code.untyped(argument),
            None => argument.converted(self.code.size_type()),
        };
        let arguments = arguments.into_iter().map(fit).collect();
        let call = self.code.call_runtime(entry, arguments).into_stmt();
        let Some(readers) = self.readers else { return call };
        let bits = self.code.load(&self.code.variable(readers)).converted(self.code.size_type());
        let bit = self.code.integer(bits, IntegerOperator::And, self.number(Reader::Accesses as u64));
        self.code.only_if(self.code.compare(bit, Relation::NotEqual, self.number(0)), vec![call])
    }

    fn access(&mut self, address: Expr, bytes: Expr, kind: u64) -> Stmt {
        self.check(Entry::Access, vec![address, bytes, self.number(kind)])
    }

    /// Evaluates an operand at the end of `block`. What is left in its place may be cloned.
    fn evaluate_first(&mut self, block: &mut Block, operand: &mut Expr) {
        if operand.value.is_none() && !matches!(operand.kind, ExprKind::Function(_)) {
            operand.replace_with(|operand| block.keep(self.code.symbols, "operand", operand));
        }
    }

    /// The operand's value, for use after it has been evaluated. In a lifted unit that happens at the end of `block`, and
    /// else where it stands.
    fn remembered(&mut self, block: &mut Block, operand: &mut Expr) -> Expr {
        if operand.value.is_some() || self.code.settings.lifted {
            self.evaluate_first(block, operand);
            return operand.clone();
        }
        let variable = self.code.symbols.add(Symbol::temporary("operand", operand.ty, operand.location));
        block.symbols.push(variable);
        operand.replace_with(|operand| self.code.variable(variable).assign(operand));
        self.code.load(&self.code.variable(variable))
    }

    /// The same place, for use after it has been found.
    fn found_again(&mut self, block: &mut Block, place: &mut Place) -> Place {
        let kind = match &mut place.kind {
            PlaceKind::Deref { pointer, .. } => Place::deref(self.remembered(block, pointer), place.ty).kind,
            PlaceKind::Member(whole, field) => PlaceKind::Member(Box::new(self.found_again(block, whole)), *field),
            PlaceKind::Element(whole, index) => {
                PlaceKind::Element(Box::new(self.found_again(block, whole)), self.remembered(block, index))
            }
            PlaceKind::Lane(whole, _) => return self.found_again(block, whole),
            PlaceKind::RealPart(whole) => PlaceKind::RealPart(Box::new(self.found_again(block, whole))),
            PlaceKind::ImaginaryPart(whole) => PlaceKind::ImaginaryPart(Box::new(self.found_again(block, whole))),
            variable => variable.clone(),
        };
        let ty = if let PlaceKind::Variable(variable) = kind { self.code.symbols[variable].ty } else { place.ty };
        Place::new(kind, ty, self.code.location)
    }

    /// Of a bit-field, the byte where it starts.
    fn address_and_size(&mut self, place: Place) -> (Expr, Expr) {
        match place.kind {
            PlaceKind::Member(record, field) if place.bit_field(self.code.types).is_some() => {
                let offset = self.number(self.code.types.fields(record.ty)[field as usize].offset);
                let start = record.address(self.code.types);
                let start = self.code.untyped(start);
                (self.code.offset(start, offset), self.number(1))
            }
            _ => {
                let bytes = self.number(self.code.types.size_of(place.ty).unwrap_or(0));
                (place.address(self.code.types), bytes)
            }
        }
    }

    /// Makes `expr` into `({ block; result = expr; after; result; })`.
    fn surround(&mut self, expr: &mut Expr, mut block: Block, after: Vec<Stmt>, is_used: bool) {
        expr.replace_with(|expr| {
            let (void, location) = (self.code.types.void(), expr.location);
            let result = (is_used && expr.ty != void).then_some(expr.ty);
            let (ty, result) = match result {
                Some(ty) => (ty, Some(Box::new(block.keep(self.code.symbols, "result", expr)))),
                None => {
                    block.statements.push(expr.into_stmt());
                    (void, None)
                }
            };
            block.statements.extend(after);
            Expr::new(ExprKind::Block { block: Box::new(block), result }, ty, location)
        });
    }

    /// A record is copied straight from its place, so its check goes into the address.
    fn check_record_load(&mut self, place: &mut Place) {
        let (mut block, volatile) = (Block::default(), place.volatile);
        let (address, bytes) = self.address_and_size(place.clone());
        let address = block.keep(self.code.symbols, "address", address);
        block.statements.push(self.access(address.clone(), bytes, READS));
        let kind = PlaceKind::Deref { pointer: address.after(block), align: Some(1), may_alias: true };
        *place = Place { kind, ty: place.ty, volatile, location: place.location };
    }

    fn check_load_or_store(&mut self, expr: &mut Expr, is_used: bool) {
        let (is_lifted, mut block) = (self.code.settings.lifted, Block::default());
        let (place, value, kind) = match &mut expr.kind {
            ExprKind::Load(place) => (&mut **place, None, READS),
            ExprKind::Assign { target, value } => (&mut **target, Some(&mut **value), WRITES),
            ExprKind::Update(update) => (&mut update.target, None, WRITES),
            _ => return,
        };
        if matches!(self.code.types[place.ty], Type::Atomic(_)) {
            return self.check_atomic_object(expr, is_used);
        }
        if self.is_private(place) {
            return;
        }
        if kind == READS && !is_lifted && self.code.types.record(place.ty).is_some() {
            return self.check_record_load(place);
        }
        value.filter(|_| is_lifted).into_iter().for_each(|value| self.evaluate_first(&mut block, value));
        let place = self.found_again(&mut block, place);
        let (address, bytes) = self.address_and_size(place);
        let check = self.access(address, bytes, kind);
        self.surround(expr, block, vec![check], is_used);
    }

    fn rewrite(&mut self, expr: &mut Expr, is_used: bool) {
        if is_inert(expr) {
            return;
        }
        match &mut expr.kind {
            ExprKind::Lambda(lambda) if self.code.settings.lifted => return lambda.captures.walk_mut(self),
            _ => expr.walk_mut(self),
        }
        // The rest of a lifted unit is what the lifter and the passes have added.
        if self.code.settings.lifted && expr.lifted.is_none() {
            return;
        }
        self.code.location = expr.location;
        match expr.kind {
            ExprKind::Call(_) | ExprKind::Intrinsic(..) => self.check_call(expr, is_used),
            ExprKind::Atomic(_) | ExprKind::Opaque(_) => self.check_atomic_operation(expr, is_used),
            _ => self.check_load_or_store(expr, is_used),
        }
    }
}

impl Rewriter for Races<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        match &mut stmt.kind {
            StmtKind::Evaluate(expr) => self.rewrite(expr, false),
            StmtKind::Hosted(_) | StmtKind::Track(_) | StmtKind::Defer(_) => {}
            _ => stmt.walk_mut(self),
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.rewrite(expr, true);
    }
}
