//! Where Fortran gets memory: from `malloc` for a plain ALLOCATE or a temporary, and else inside Flang's runtime.

use typeart_asr::*;

use super::descriptor::{Copies, built_around, field_of, stored_in, table_in};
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

/// Where a descriptor says what it belongs to, and what it says for an allocatable.
const ATTRIBUTE_OFFSET: u64 = 22;
const ATTRIBUTE_FIELD: u32 = 5;
const POINTER: i128 = 1;
const ALLOCATABLE: i128 = 2;

/// How many instructions apart the calls of one ALLOCATE can be.
const NEARBY: usize = 200;

impl<'ctx> Lifter<'_, 'ctx> {
    /// Lifts the call if it allocates. Otherwise no operand has been taken.
    pub(in crate::lift) fn fortran_allocation(&mut self, call: Value<'ctx>, callee: &str, ty: TypeId) -> Option<()> {
        match callee.strip_prefix("_FortranA") {
            Some(function) if ALLOCATING.contains(&function) => {
                self.runtime_allocation(call, function.starts_with("Assign"), ty)
            }
            None if callee == "malloc" && ty == self.value_types.address => self.inline_allocation(call),
            None if callee == "__kmpc_threadprivate_cached" => self.thread_copy(call, ty),
            _ => None,
        }
    }

    fn runtime_allocation(&mut self, call: Value<'ctx>, is_assignment: bool, ty: TypeId) -> Option<()> {
        let target = call.operand(0)?;
        let descriptor = self.settled(target);
        let expr = self.plain_call(call, ty)?;
        self.define(call, expr);
        let owner = self.owner(target, Copies::To).or_else(|| self.owner(target, Copies::From));
        let (name, declared) = owner.map_or((None, None), |owner| (Some(owner.name), owner.table));
        // For an object of a derived type that is no allocatable, Flang builds a descriptor.
        let built = stored_in(target).and_then(|built| Some((built, table_in(built)?)));
        let name = name.or_else(|| built.and_then(|(built, table)| self.name_of_object(field_of(built, 0)?, table)));
        // ALLOCATE with a type names it in a call of its own.
        let is_setup = |it: &Value| it.callee_name().contains("Derived") && it.operand(0) == Some(target);
        let setup = call.preceding().take(NEARBY).find(is_setup);
        let element = setup.map_or(declared, |setup| setup.operand(1)).and_then(|table| self.derived_type(table));
        let callee = call.callee_name();
        let of_section = callee.ends_with("CopyInAssign");
        let is_the_users = ["Allocat", "MoveAlloc"].iter().any(|part| callee.contains(part));
        let is_temporary = of_section || callee.ends_with("Temporary") || !is_the_users && !is_assignment;
        let allocated = match descriptor.clone() {
            descriptor if is_temporary => HostedStmt::TemporaryDescriptor { descriptor, element, of_section },
            descriptor => HostedStmt::Allocated { descriptor, element, name },
        };
        if !is_assignment {
            self.emit(StmtKind::Hosted(allocated));
            return Some(());
        }
        // Any other target, such as a section or what a pointer points to, keeps its memory. Its components may not.
        let byte = self.unit.types.signed(8);
        let attribute = Box::new(self.read(descriptor.clone(), ATTRIBUTE_OFFSET, byte));
        let is_derived = built.is_some() || declared.is_some() || stored_in(target).is_none();
        let (relation, code) = if is_derived { (Relation::NotEqual, POINTER) } else { (Relation::Equal, ALLOCATABLE) };
        let code = Box::new(Expr::integer(code, byte, self.body.location));
        self.emit_if(ExprKind::IntegerCompare(relation, attribute, code), allocated);
        Some(())
    }

    /// A load that the module does not have.
    pub(super) fn read(&mut self, address: Expr, offset: u64, ty: TypeId) -> Expr {
        let (address, pointer) = (self.moved(address, self.size(offset)), self.unit.types.pointer_to(ty));
        Place::deref(self.fit(address, pointer), ty).load(&self.unit.types)
    }

    fn emit_if(&mut self, condition: ExprKind, event: HostedStmt) {
        let then = Block::of(vec![Stmt { kind: StmtKind::Hosted(event), location: self.body.location }]);
        self.emit(StmtKind::If { condition: self.expr(condition, self.value_types.bool), then, otherwise: None });
    }

    fn inline_allocation(&mut self, call: Value<'ctx>) -> Option<()> {
        let size = call.operand(0).filter(|size| size.ty().class() == Class::Integer(64))?;
        self.settle();
        let bytes = self.count(size);
        self.define(call, self.opaque("malloc", Vec::new(), self.value_types.address));
        let address = self.settled(call);

        let descriptor = built_around(call);
        let element = match descriptor {
            Some(descriptor) => self.described_type(descriptor),
            None => call.users().find_map(|user| self.type_from_flang(user.indexed_type()?.innermost())),
        };
        let store = descriptor.and_then(|descriptor| descriptor.users().find(|user| user.is(Opcode::LLVMStore)));
        let name = store.and_then(|store| self.owner(store.operand(1)?, Copies::To)).map(|owner| owner.name);
        let attribute = descriptor.and_then(|descriptor| field_of(descriptor, ATTRIBUTE_FIELD)?.integer());
        self.emit(StmtKind::Hosted(match name.is_none() && attribute.is_none_or(|attribute| attribute == 0) {
            true => HostedStmt::Temporary { address, bytes, element },
            false => HostedStmt::Obtained { address, bytes, element, name },
        }));
        Some(())
    }

    /// `c_f_pointer` holds an address of C's in a pointer with a type, as a cast does.
    pub(in crate::lift) fn associated_address(&mut self, conversion: Value<'ctx>) -> Option<Expr> {
        let element = self.described_type(built_around(conversion)?)?;
        let address = self.unmodelled(conversion, self.value_types.address);
        let address = Expr { lifted: self.origins.number(conversion), ..address };
        Some(self.held_as(address, element))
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
        self.emit_if(differs, HostedStmt::Obtained { address: copy, bytes, element, name: Some(name) });
        Some(())
    }
}
