//! Which source variable a piece of storage is, and of what type.

use inkwell::module::Module;
use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::Lifter;
use super::source_types::is_const;
use crate::ir::{Class, Declaration, IrType, Node, Opcode, Value};
use crate::marks::Mark;

#[derive(Default)]
pub(super) struct Declared<'ctx> {
    /// For an `alloca`, a parameter, a global or any other address: the variables there.
    inside: FxHashMap<Value<'ctx>, Vec<Occupant<'ctx>>>,
    /// For a slot that holds the address of a variable: that variable.
    behind: FxHashMap<Value<'ctx>, Node<'ctx>>,
    steps: FxHashMap<Node<'ctx>, Option<Step>>,
}

/// The debug expressions that lead from an address to a variable.
#[derive(Clone, Copy)]
enum Step {
    Add(u64),
    Load,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Occupant<'ctx> {
    pub variable: Node<'ctx>,
    pub offset: u64,
}

pub(super) struct Variable {
    pub name: String,
    pub ty: TypeId,
    pub origin: Origin,
    pub constant: bool,
    pub location: Location,
}

impl Variable {
    pub fn unnamed(ty: TypeId, origin: Origin) -> Self {
        Self { name: String::new(), ty, origin, constant: false, location: Location::default() }
    }
}

impl<'ctx> Declared<'ctx> {
    pub fn at(&self, storage: Value<'ctx>) -> &[Occupant<'ctx>] {
        self.inside.get(&storage).map_or(&[], Vec::as_slice)
    }

    pub fn behind(&self, slot: Value<'ctx>) -> Option<Node<'ctx>> {
        self.behind.get(&slot).copied()
    }
}

fn step_of(expression: Node<'_>) -> Option<Step> {
    let printed = expression.printed();
    match printed.rsplit_once('(')?.1.strip_suffix(')')? {
        "" => Some(Step::Add(0)),
        "DW_OP_deref" => Some(Step::Load),
        operations => operations.strip_prefix("DW_OP_plus_uconst, ")?.parse().ok().map(Step::Add),
    }
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn find_declarations(&mut self, module: &Module<'ctx>) {
        let blocks = Value::functions(module).flat_map(Value::blocks);
        let carriers = Value::variables(module).chain(blocks.flat_map(|block| block.instructions()));
        for Declaration { variable, address, expression } in carriers.flat_map(Value::declarations) {
            let (storage, offset) = self.layout.base_and_offset(address);
            match *self.declared.steps.entry(expression).or_insert_with(|| step_of(expression)) {
                Some(Step::Add(added)) => {
                    let occupant = added.checked_add_signed(offset).map(|offset| Occupant { variable, offset });
                    self.declared.inside.entry(storage).or_default().extend(occupant);
                }
                Some(Step::Load) => _ = self.declared.behind.insert(address, variable),
                None => {}
            }
        }
    }

    /// The variable in `storage`, which has this many bytes.
    pub(super) fn fixed_variable(&mut self, storage: Value<'ctx>, stored: IrType<'ctx>, bytes: u64) -> Variable {
        if self.is_fortran()
            && let Some(variable) = self.fortran_variable(storage, stored, bytes)
        {
            return variable;
        }
        // An anonymous union or a structured binding declares its parts too, before the whole.
        let starting: Vec<_> = self.declared.at(storage).iter().filter(|it| it.offset == 0).copied().collect();
        let typed = starting.iter().map(|it| (it.variable, it.variable.base().and_then(|ty| self.object_type(ty))));
        let typed: Vec<_> = typed.collect();
        let fills = |ty: TypeId| self.unit.types.size_of(ty) == Some(bytes) || self.is_open_ended(ty, bytes);
        match (typed.iter().rfind(|(_, ty)| ty.is_some_and(fills)), typed.last()) {
            (Some(&(variable, Some(ty))), _) => self.named_variable(variable, ty),
            (_, Some(&(variable, _))) => {
                let raw = self.raw_storage(bytes);
                self.named_variable(variable, raw)
            }
            _ => match self.unnamed_object(storage, bytes) {
                Some(ty) => Variable::unnamed(ty, Origin::Literal),
                None => Variable::unnamed(self.temporary_type(stored, bytes), Origin::Temporary),
            },
        }
    }

    /// The type of a compound literal, or of a temporary that a callee gets a reference to.
    fn unnamed_object(&mut self, storage: Value<'ctx>, bytes: u64) -> Option<TypeId> {
        let mark = storage.users().find(|user| matches!(Mark::of(*user), Some(Mark::Object)))?;
        self.marked_type(mark).filter(|&ty| self.unit.types.size_of(ty) == Some(bytes))
    }

    /// A static whose initialiser gives elements to a flexible array member.
    fn is_open_ended(&self, ty: TypeId, bytes: u64) -> bool {
        let types = &self.unit.types;
        types.size_of(ty) < Some(bytes) && types.fields(ty).last().is_some_and(|last| types.size_of(last.ty).is_none())
    }

    fn temporary_type(&mut self, stored: IrType<'ctx>, bytes: u64) -> TypeId {
        let ty = self.value_type(stored);
        let is_scalar = matches!(stored.class(), Class::Integer(_) | Class::Real(_) | Class::Pointer);
        if is_scalar && self.unit.types.size_of(ty) == Some(bytes) { ty } else { self.raw_storage(bytes) }
    }

    /// The variable in an `alloca` whose count is only known at run time: an array of elements as large as `stored`.
    pub(super) fn growing_variable(&mut self, storage: Value<'ctx>, stored: IrType<'ctx>, bytes: u64) -> Variable {
        let variable = self.declared.at(storage).first().map(|occupant| occupant.variable);
        let declared = variable.and_then(Node::base).and_then(|ty| self.object_type(ty));
        let innermost = self.type_from_flang(stored).or(declared).map(|ty| self.unit.types.flatten(ty).0);
        let element = match innermost.and_then(|ty| Some((ty, self.unit.types.size_of(ty)?))) {
            Some((ty, size)) if size == bytes => ty,
            Some((ty, size)) if size > 0 && bytes.is_multiple_of(size) => self.array(ty, bytes / size),
            _ => self.raw_storage(bytes),
        };
        let ty = self.unit.types.intern(Type::Array { element, length: None });
        match variable {
            Some(variable) => self.named_variable(variable, ty),
            None => Variable::unnamed(ty, if self.is_fortran() { Origin::Literal } else { Origin::Temporary }),
        }
    }

    pub(super) fn named_variable(&mut self, variable: Node<'ctx>, ty: TypeId) -> Variable {
        let name = variable.name().into_owned();
        let is_record = self.unit.types.record(self.unit.types.flatten(ty).0).is_some();
        let origin = match name.as_str() {
            "" if !is_record => Origin::String,
            "this" if self.unit.settings.language == Language::Cxx => Origin::Temporary,
            name if name.starts_with('.') || name.starts_with("__vla_expr") => Origin::Temporary,
            _ => Origin::Declared,
        };
        // A C++ object is written while it is constructed, and a `mutable` member at any time.
        let may_change = is_record && self.unit.settings.language == Language::Cxx;
        let constant = !may_change && variable.base().is_some_and(is_const);
        Variable { name, ty, origin, constant, location: self.location(Some(variable)) }
    }

    /// Whether this is memory that the compiler keeps for itself, and that no callee sees.
    pub(super) fn is_hidden_slot(&self, address: Value<'ctx>) -> bool {
        let is_argument = |user: Value<'ctx>| user.callee().is_some() && !user.callee_name().starts_with("__kmpc_");
        address.is(Opcode::LLVMAlloca) && self.declared.at(address).is_empty() && !address.users().any(is_argument)
    }
}
