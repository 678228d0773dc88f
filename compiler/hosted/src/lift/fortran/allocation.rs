//! Where Fortran gets memory: from `malloc` for a plain ALLOCATE or a temporary, and else inside Flang's runtime.

use typeart_asr::*;

use super::descriptor::{ATTRIBUTE, Copies, field_of, finished, is_descriptor};
use crate::ir::{Class, Opcode, Value};
use crate::lift::Lifter;

/// The runtime's functions that may allocate through the descriptor that is their first argument.
const ALLOCATING: [&str; 19] = [
    "AllocatableAllocate",
    "AllocatableAllocateSource",
    "PointerAllocate",
    "PointerAllocateSource",
    "Assign",
    "AssignExplicitLengthCharacter",
    "AssignPolymorphic",
    "AssignTemporary",
    "CopyInAssign",
    "MoveAlloc",
    "Cshift",
    "CshiftVector",
    "Pack",
    "Reshape",
    "Spread",
    "Transfer",
    "TransferSize",
    "Transpose",
    "Trim",
];

/// The attribute of a descriptor that is neither allocatable nor a pointer.
const OTHER: i64 = 0;

impl<'ctx> Lifter<'_, 'ctx> {
    /// Lifts the call if it allocates. Otherwise no operand has been taken.
    pub(in crate::lift) fn fortran_allocation(&mut self, call: Value<'ctx>, callee: &str, ty: TypeId) -> Option<()> {
        match callee.strip_prefix("_FortranA") {
            Some(function) if ALLOCATING.contains(&function) => self.runtime_allocation(call, ty),
            None if callee == "malloc" && ty == self.value_types.address => self.inline_allocation(call),
            None if callee == "__kmpc_threadprivate_cached" => self.thread_copy(call, ty),
            _ => None,
        }
    }

    fn runtime_allocation(&mut self, call: Value<'ctx>, ty: TypeId) -> Option<()> {
        let target = call.operand(0).filter(|&target| !is_view(target))?;
        let descriptor = self.settled(target);
        let expr = self.plain_call(call, ty)?;
        self.define(call, expr);
        let owner = self.owner(target, Copies::To).or_else(|| self.owner(target, Copies::From));
        let (name, declared) = owner.map_or((None, None), |owner| (Some(owner.name), owner.table));
        // ALLOCATE with a type names it in a call of its own.
        let is_setup = |it: &Value| it.callee_name().contains("Derived") && it.operand(0) == Some(target);
        let setup = call.preceding().take(NEARBY).find(is_setup);
        let element = setup.map_or(declared, |setup| setup.operand(1)).and_then(|table| self.derived_type(table));
        self.emit(StmtKind::Hosted(HostedStmt::Allocated { descriptor, element, name }));
        Some(())
    }

    fn inline_allocation(&mut self, call: Value<'ctx>) -> Option<()> {
        let size = call.operand(0).filter(|size| size.ty().class() == Class::Integer(64))?;
        self.settle();
        let bytes = self.count(size);
        self.define(call, self.opaque("malloc", Vec::new(), self.value_types.address));
        let address = self.settled(call);

        let mut users =
            call.users().flat_map(|user| if user.is(Opcode::LLVMPHI) { user.users().collect() } else { vec![user] });
        let descriptor = users.find(|user| user.inserted_field() == Some(0) && is_descriptor(user.ty())).map(finished);
        let element = match descriptor {
            Some(descriptor) => self.described_type(descriptor),
            None => call.users().find_map(|user| self.type_from_flang(user.indexed_type()?.innermost())),
        };
        let store = descriptor.and_then(|descriptor| descriptor.users().find(|user| user.is(Opcode::LLVMStore)));
        let name = store.and_then(|store| self.owner(store.operand(1)?, Copies::To)).map(|owner| owner.name);
        self.emit(StmtKind::Hosted(HostedStmt::Obtained { address, bytes, element, name }));
        Some(())
    }

    /// OpenMP's runtime keeps the other threads' copies of a `threadprivate` variable on the heap.
    fn thread_copy(&mut self, call: Value<'ctx>, ty: TypeId) -> Option<()> {
        let original = call.operand(2).filter(|original| original.is_variable())?;
        let symbol = self.global(original);
        let Symbol { name, ty: whole, .. } = self.unit.symbols[symbol].clone();
        let bytes = self.size(self.unit.types.size_of(whole)?);
        let expr = self.plain_call(call, ty)?;
        self.define(call, expr);

        let (copy, original) = (self.settled(call), self.operand(original));
        let original = self.fit(original, copy.ty);
        let differs = ExprKind::PointerCompare(Relation::NotEqual, Box::new(copy.clone()), Box::new(original));
        let element = Some(self.unit.types.flatten(whole).0);
        let kind = StmtKind::Hosted(HostedStmt::Obtained { address: copy, bytes, element, name: Some(name) });
        let then = Block::of(vec![Stmt { kind, location: self.body.location }]);
        self.emit(StmtKind::If { condition: self.expr(differs, self.value_types.bool), then, otherwise: None });
        Some(())
    }
}

/// How many instructions apart the calls of one ALLOCATE can be.
const NEARBY: usize = 200;

/// Whether a descriptor was just built for memory that exists, such as a section on the left of an assignment.
fn is_view(descriptor: Value<'_>) -> bool {
    let is_view_value = |value: Value<'_>| {
        let has_address = field_of(value, 0).is_some_and(|address| !address.is_zero());
        has_address && field_of(value, ATTRIBUTE).and_then(Value::integer) == Some(OTHER)
    };
    let writes = |user: Value<'_>| match user.opcode() {
        Some(Opcode::LLVMStore) => user.operand(0).is_some_and(is_view_value),
        _ if user.callee_name().starts_with("llvm.memcpy") && user.operand(0) == Some(descriptor) => {
            let source = user.operand(1).filter(|source| source.is(Opcode::LLVMAlloca));
            let mut stores = source.into_iter().flat_map(Value::users).filter(|it| it.is(Opcode::LLVMStore));
            stores.any(|store| store.operand(0).is_some_and(is_view_value))
        }
        _ => false,
    };
    descriptor.is(Opcode::LLVMAlloca) && descriptor.users().any(writes)
}
