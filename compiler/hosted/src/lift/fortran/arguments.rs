//! What the actual arguments of a call are. The call itself shows only addresses.

use std::iter::successors;

use typeart_asr::*;

use super::descriptor::{Copies, copied_from, is_descriptor, stored_in};
use crate::ir::{Class, IrType, Node, Opcode, Tag, Value};
use crate::lift::Lifter;

/// What is known of the object that an address points into.
#[derive(Default)]
struct Object {
    name: Option<String>,
    element: Option<TypeId>,
    room: Option<u64>,
    is_dummy: bool,
    is_array: bool,
}

impl<'ctx> Lifter<'_, 'ctx> {
    /// Describes the arguments of a call of one of MPI's procedures, or of one that is given some of the caller's dummies.
    pub(in crate::lift) fn describe_arguments(&mut self, call: Value<'ctx>, name: &str) -> Option<()> {
        let callee = call.callee().filter(|callee| callee.as_function().is_some())?;
        let is_mpi = !callee.is_defined() && name.strip_prefix('p').unwrap_or(name).starts_with("mpi_");
        let is_runtime = ["_Fortran", "__kmpc_"].iter().any(|start| name.starts_with(start));
        (is_mpi || !is_runtime && call.arguments().into_iter().any(is_in_dummy)).then_some(())?;
        // The lengths of strings follow the arguments, by value.
        let addresses = call.arguments().into_iter().filter(|it| it.ty().class() == Class::Pointer);
        let describe = |(position, value)| {
            let Object { name, element, room, is_dummy, is_array } = self.object_at(value);
            let (address, section) = (self.settled(value), self.section_at(value, position));
            let address = self.fit(address, self.value_types.address);
            Actual { address, name, element, room, is_dummy, is_array, section }
        };
        let arguments = addresses.enumerate().map(describe).collect();
        let callee = self.global(callee);
        self.emit(StmtKind::Hosted(HostedStmt::Calling { callee, arguments }));
        Some(())
    }

    fn object_at(&mut self, address: Value<'ctx>) -> Object {
        let (storage, offset) = self.layout.base_and_offset(address);
        if let Some(object) = u64::try_from(offset).ok().and_then(|offset| self.variable_at(storage, offset)) {
            let is_component = object.element.is_none_or(|element| self.unit.types.record(element).is_some());
            if !is_component || storage == address {
                return object;
            }
        }
        match address.opcode() {
            Some(Opcode::LLVMAlloca) => {
                let stored = address.object_type().filter(|_| address.operand(0).and_then(Value::integer) == Some(1));
                stored.map_or_else(Object::default, |stored| self.object_of_type(stored))
            }
            Some(Opcode::LLVMGetElementPtr) => self.part_at(address).unwrap_or_default(),
            Some(Opcode::LLVMLoad) => self.described_data(address).unwrap_or_default(),
            _ => Object::default(),
        }
    }

    fn object_of_type(&mut self, ty: IrType<'ctx>) -> Object {
        let scalar = Some(ty.innermost()).filter(|it| matches!(it.class(), Class::Integer(16..) | Class::Real(_)));
        Object { element: scalar.map(|it| self.value_type(it)), room: self.layout.size(ty), ..Object::default() }
    }

    /// The variable that holds the byte so far into `storage`, unless several do.
    fn variable_at(&mut self, storage: Value<'ctx>, offset: u64) -> Option<Object> {
        let occupants = self.declared.at(storage).to_vec();
        let start = occupants.iter().map(|it| it.offset).filter(|&start| start <= offset).max()?;
        let variable = occupants.iter().find(|it| it.offset == start)?.variable;
        let is_common = variable.scope().is_some_and(|scope| scope.tag() == Tag::CommonBlock);
        let mut others = occupants.iter().filter(|it| it.variable.name() != variable.name());
        if others.any(|it| !is_common || it.offset == start) || has_descriptor(variable) {
            return None;
        }
        let (mut ty, mut name, mut inside) =
            (self.object_type(variable.base()?)?, variable.name().into_owned(), offset - start);
        // At its very start, a derived type cannot be told from its first component.
        while let Some(layout) =
            self.unit.types.record(ty).and_then(|record| record.layout.as_ref()).filter(|_| inside > 0)
        {
            let field = layout.fields.iter().rfind(|field| field.offset <= inside)?;
            (ty, name, inside) = (field.ty, format!("{name}%{}", field.name), inside - field.offset);
        }
        let room = self.unit.types.size_of(ty).map(|size| size.saturating_sub(inside));
        let (name, element) = (Some(name), Some(self.unit.types.flatten(ty).0));
        (room != Some(0)).then_some(Object {
            name,
            element,
            room,
            is_dummy: storage.is_argument(),
            is_array: element != Some(ty),
        })
    }

    /// A component, or an element whose subscripts are only known at run time.
    fn part_at(&mut self, address: Value<'ctx>) -> Option<Object> {
        let mut indices = address.operands().skip(2).map(|index| index.integer().unwrap_or(0).cast_unsigned());
        let mut whole = None;
        let part = indices.try_fold(address.indexed_type()?, |ty, index| whole.insert(ty).part(index))?;
        if whole.is_some_and(|whole| whole.class() == Class::Struct && whole.struct_name().is_some()) {
            let name = self.owner(address, Copies::From).map(|owner| owner.name);
            return Some(Object { name, ..self.object_of_type(part) });
        }
        let array = self.object_at(address.operand(0)?);
        let is_declared = array.element.is_some_and(|element| self.unit.types.record(element).is_none());
        Some(Object { element: if is_declared { array.element } else { self.object_of_type(part).element }, ..array })
    }

    /// The data of an allocatable, a pointer, an assumed-shape array or a section.
    fn described_data(&mut self, load: Value<'ctx>) -> Option<Object> {
        let descriptor = load.operand(0).filter(|field| field.indexed_type().is_some_and(is_descriptor))?.operand(0)?;
        // An array that is not contiguous gives way to a copy.
        let is_own = |it: &Value<'ctx>| copied_from(*it).is_some_and(|original| !self.declared.at(original).is_empty());
        let choices = descriptor.is(Opcode::LLVMPHI).then(|| descriptor.operands()).into_iter().flatten();
        let descriptor = { choices }.find(is_own).unwrap_or(descriptor);
        let name = self.owner(descriptor, Copies::From).map(|owner| owner.name);
        let original = copied_from(descriptor).unwrap_or(descriptor);
        let element = match self.declared.at(original).first() {
            Some(occupant) => {
                let declared = successors(occupant.variable.base(), |layer| layer.base()).last()?;
                self.object_type(declared).map(|ty| self.unit.types.flatten(ty).0)
            }
            None => stored_in(descriptor).and_then(|built| self.described_type(built)),
        };
        // A pointer, or a Cray pointer's pointee, may lie in an array of another type, as a dummy may.
        let is_number = element.is_some_and(|it| self.unit.types.record(it).is_none());
        let is_declared = is_number && !self.declared.at(original).is_empty();
        Some(Object { name, element, room: None, is_dummy: is_declared, is_array: is_declared })
    }
}

fn is_in_dummy(address: Value<'_>) -> bool {
    let base = |it: &Value<'_>| it.is(Opcode::LLVMGetElementPtr);
    successors(Some(address), |it| it.operand(0).filter(|_| base(it))).any(Value::is_argument)
}

fn has_descriptor(variable: Node<'_>) -> bool {
    successors(variable.base(), |layer| layer.base()).any(|layer| layer.tag() == Tag::Pointer || layer.is_described())
}
