//! Calls: of the program's functions, of LLVM's intrinsics, and of marks.

use typeart_asr::*;

use super::Lifter;
use crate::ir::{Class, Opcode, Value};
use crate::marks::{Mark, Role};

/// Intrinsics that only inform the optimiser.
const HINTS: [&str; 8] =
    ["lifetime.", "invariant.", "assume", "prefetch", "objectsize", "var.annotation", "is.constant", "fake.use"];

/// Intrinsics that yield an address in the object that their first argument points into.
const SAME_OBJECT: [&str; 5] =
    ["threadlocal.address", "ptrmask", "ptr.annotation", "launder.invariant.group", "strip.invariant.group"];

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn call(&mut self, call: Value<'ctx>, ty: TypeId) {
        let name = call.callee_name();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.intrinsic(call, intrinsic, ty);
        }
        if let Some(mark) = Mark::of(call) {
            return self.mark(call, mark);
        }
        if self.is_fortran() && self.fortran_allocation(call, &name, ty).is_some() {
            return;
        }
        if self.is_fortran() {
            self.describe_arguments(call, &name);
        }
        let expr = self.parallel_region(call, &name).or_else(|| self.plain_call(call, ty));
        let expr = expr.unwrap_or_else(|| self.unmodelled(call, ty));
        // `new` says what it allocates.
        match self.marked_type(call).filter(|_| ty == self.value_types.address && cookie_end(call).is_none()) {
            Some(element) => {
                let expr = Expr { lifted: self.origins.number(call), ..expr };
                // `new T[n]` makes whole elements.
                let is_array = name.starts_with("_Zna") && self.unit.types.record(element).is_some();
                let element = if is_array { self.array(element, 1) } else { element };
                let expr = self.held_as(expr, element);
                self.pass_on(call, expr);
            }
            None => self.define(call, expr),
        }
    }

    pub(super) fn plain_call(&mut self, call: Value<'ctx>, ty: TypeId) -> Option<Expr> {
        let callee = call.callee().filter(|it| it.is_constant() || it.is_instruction() || it.is_argument())?;
        let function = self.value_type(call.signature()?);
        let values = call.arguments();
        let arguments = self.operands(values.iter().copied());
        let fit = |(argument, value): (Expr, Value<'ctx>)| {
            let ty = self.value_type(value.ty());
            self.fit(argument, ty)
        };
        let arguments = arguments.into_iter().zip(values).map(fit).collect();
        let callee = self.callee(callee, function);
        Some(self.expr(ExprKind::Call(Call { callee, arguments, abi: None, keeps_line: false }), ty))
    }

    pub(super) fn callee(&mut self, callee: Value<'ctx>, function: TypeId) -> Box<Expr> {
        let (callee, pointer) = (self.operand(callee), self.unit.types.pointer_to(function));
        let is_named = matches!(callee.kind, ExprKind::Function(_));
        Box::new(if is_named { callee.converted(pointer) } else { self.fit(callee, pointer) })
    }

    fn intrinsic(&mut self, call: Value<'ctx>, name: &str, ty: TypeId) {
        let is_one_of = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
        let expr = match name.split('.').next() {
            _ if is_one_of(&HINTS) && ty == self.value_types.void => return,
            _ if is_one_of(&HINTS) => Some(self.opaque(name, Vec::new(), ty)),
            _ if is_one_of(&SAME_OBJECT) => Some(self.same_address(call)),
            Some("memcpy") => self.memory_operation(call, Intrinsic::CopyMemory),
            Some("memmove") => self.memory_operation(call, Intrinsic::MoveMemory),
            Some("memset") => self.memory_operation(call, Intrinsic::SetMemory),
            // Flang's conversion from a real.
            Some("fptosi") => self.arithmetic(call, Opcode::LLVMFPToSI, ty),
            _ => None,
        };
        let expr = expr.unwrap_or_else(|| self.unmodelled(call, ty));
        self.define(call, expr);
    }

    fn memory_operation(&mut self, call: Value<'ctx>, operation: Intrinsic) -> Option<Expr> {
        let is_byte = call.operand(1)?.ty().class() == Class::Integer(8);
        if is_byte != (operation == Intrinsic::SetMemory) {
            return None;
        }
        let bytes = self.count(call.operand(2)?);
        let (target, source) = self.pair(call);
        let source = if is_byte { source } else { self.fit(source, self.value_types.address) };
        let arguments = vec![self.fit(target, self.value_types.address), source, bytes];
        Some(self.expr(ExprKind::Intrinsic(operation, arguments), self.value_types.void))
    }

    pub(super) fn marked_type(&mut self, call: Value<'ctx>) -> Option<TypeId> {
        self.object_type(call.attachment(self.allocated_type)?)
    }

    pub(super) fn held_as(&mut self, address: Expr, element: TypeId) -> Expr {
        let pointer = self.unit.types.pointer_to(element);
        Expr { lifted: address.lifted, ..self.convert(address, pointer, true) }
    }

    /// The elements of `new T[n]` start behind the cookie that holds `n`.
    pub(super) fn behind_cookie(&mut self, step: Value<'ctx>, address: Expr) -> Expr {
        let call = step.operand(0).filter(|call| call.attachment(self.allocated_type).is_some());
        match call.filter(|call| cookie_end(*call) == Some(step)).and_then(|call| self.marked_type(call)) {
            Some(element) => self.held_as(address, element),
            None => address,
        }
    }

    fn mark(&mut self, call: Value<'ctx>, mark: Mark) {
        let Some(marked) = call.operand(0) else { return };
        let expr = match (mark, self.marked_type(call)) {
            (Mark::Integer(role), _) => return self.integer_mark(call, marked, role),
            (Mark::Held, Some(element)) => {
                let address = self.operand(marked);
                self.held_as(address, element)
            }
            (Mark::Passed { explicit }, Some(element)) => self.raw_argument(marked, element, explicit),
            (Mark::Typed, Some(stored)) => self.result_slot(marked, stored),
            (Mark::Constructed(count), Some(element)) => {
                self.constructed(marked, count, element, element);
                self.same_address(call)
            }
            (Mark::Destroyed, Some(object)) => {
                self.constructed(marked, Some(1), object, self.value_types.raw);
                self.same_address(call)
            }
            (Mark::Object | Mark::Stepped, _) | (_, None) => self.same_address(call),
        };
        self.define(call, expr);
    }

    fn integer_mark(&mut self, call: Value<'ctx>, marked: Value<'ctx>, role: Role) {
        if !marked.is_constant() {
            let expr = self.operand(marked);
            self.pass_on(call, expr);
        }
        if role.has(Role::ELEMENT_COUNT) {
            self.settle();
            self.body.element_count = Some(call);
        }
    }

    fn raw_argument(&mut self, argument: Value<'ctx>, element: TypeId, explicit: bool) -> Expr {
        let mut argument = self.operand(argument);
        if self.unit.types.integer(element).is_none_or(|integer| integer.bits != 8) {
            let pointer = self.unit.types.pointer_to(element);
            argument = self.fit(argument, pointer);
        }
        self.convert(argument, self.value_types.address, explicit)
    }

    /// `(void *)&pointer`
    fn result_slot(&mut self, slot: Value<'ctx>, stored: TypeId) -> Expr {
        if let Some(element) = self.unit.types.pointee(stored) {
            self.complete(element);
        }
        let (mut slot, pointer) = (self.operand(slot), self.unit.types.pointer_to(stored));
        let is_variable =
            matches!(&slot.kind, ExprKind::AddressOf(place) if matches!(place.kind, PlaceKind::Variable(_)));
        if slot.ty != pointer || !is_variable {
            let lifted = slot.lifted;
            slot = Expr { lifted, ..Place::deref(self.fit(slot, pointer), stored).address(&mut self.unit.types) };
        }
        self.convert(slot, self.value_types.address, true)
    }

    /// The room of `count` objects of the type `object` now holds elements of the type `element`.
    fn constructed(&mut self, address: Value<'ctx>, count: Option<u64>, object: TypeId, element: TypeId) -> Option<()> {
        let (address, size) = (self.settled(address), self.unit.types.size_of(object)?);
        let bytes = match count {
            Some(count) => self.size(count.checked_mul(size)?),
            None => {
                let count = self.body.element_count.take()?;
                let (left, right) = (Box::new(self.count(count)), Box::new(self.size(size)));
                let (operator, overflow) = (IntegerOperator::Multiply, Overflow::Wraps);
                let product = ExprKind::IntegerOp { operator, left, right, overflow, checks: None };
                Expr::new(product, self.value_types.size, Location::default())
            }
        };
        self.emit(StmtKind::Hosted(HostedStmt::Constructed { address, bytes, element }));
        Some(())
    }
}

/// The instruction that steps over an array cookie: Clang stores the count, and at once adds the cookie's size.
fn cookie_end(allocation: Value<'_>) -> Option<Value<'_>> {
    let is_byte_step = |step: &Value| step.indexed_type().is_some_and(|ty| ty.class() == Class::Integer(8));
    let stores_count = |store: Value<'_>| {
        let is_cookie = |at: Value<'_>| at == allocation || is_byte_step(&at) && at.operand(0) == Some(allocation);
        let is_size = store.operand(0).is_some_and(|count| count.ty().class() == Class::Integer(64));
        store.is(Opcode::LLVMStore) && is_size && store.operand(1).is_some_and(is_cookie)
    };
    let after_count = |step: &Value| step.preceding().find(|it| it.callee().is_none()).is_some_and(stores_count);
    allocation.users().filter(is_byte_step).find(after_count)
}
