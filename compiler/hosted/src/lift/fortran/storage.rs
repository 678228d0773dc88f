//! Fortran's variables, where they are more than a name and a type for some bytes.

use typeart_asr::*;

use super::arithmetic::is_arithmetic;
use super::descriptor::is_descriptor;
use crate::ir::{Class, IrType, Node, Opcode, Tag, Value};
use crate::lift::Lifter;
use crate::lift::records::field;
use crate::lift::variables::Variable;

impl<'ctx> Lifter<'_, 'ctx> {
    /// None for a variable that is like any in C.
    pub(in crate::lift) fn fortran_variable(
        &mut self,
        storage: Value<'ctx>,
        stored: IrType<'ctx>,
        bytes: u64,
    ) -> Option<Variable> {
        let occupants = self.declared.at(storage).to_vec();
        let Some(first) = occupants.first().map(|occupant| occupant.variable) else {
            return self.undeclared_variable(storage, stored, bytes);
        };
        if is_descriptor(stored) || stored.class() == Class::Pointer {
            let raw = self.raw_storage(bytes);
            return Some(Variable { origin: Origin::Temporary, ..self.named_variable(first, raw) });
        }
        let block = occupants.iter().find_map(|it| it.variable.scope().filter(|scope| scope.tag() == Tag::CommonBlock));
        if block.is_some() || occupants.iter().any(|it| it.offset != 0 || it.variable.name() != first.name()) {
            return Some(self.shared_storage(storage, first, block, bytes));
        }
        let ty = self.type_from_flang(stored).filter(|_| stored.innermost().struct_name().is_some())?;
        Some(self.named_variable(first, ty))
    }

    /// The value of an expression that is passed as an argument, or storage that debug information leaves out.
    fn undeclared_variable(&mut self, storage: Value<'ctx>, stored: IrType<'ctx>, bytes: u64) -> Option<Variable> {
        let is_bytes = stored.array().is_some_and(|(element, _)| element.class() == Class::Integer(8));
        if let (Class::Integer(_), true) = (stored.class(), storage.is(Opcode::LLVMAlloca)) {
            return self.integer_argument(storage, stored, bytes);
        }
        let is_tracked = match storage.is(Opcode::LLVMAlloca) {
            true => !is_descriptor(stored) && stored.class() != Class::Pointer,
            false => storage.name().starts_with("_QQro.") || is_bytes && !storage.is_read_only(),
        };
        let ty = is_tracked.then(|| self.type_from_flang(stored).unwrap_or_else(|| self.raw_storage(bytes)))?;
        let is_data = !stored.holds_pointer() || stored.innermost().struct_name().is_some();
        is_data.then(|| Variable::unnamed(ty, Origin::Literal))
    }

    /// A buffer comes first among the arguments; a single integer elsewhere is a count, a rank or a tag.
    fn integer_argument(&mut self, storage: Value<'ctx>, stored: IrType<'ctx>, bytes: u64) -> Option<Variable> {
        storage.users().find(|user| user.callee().is_some() && user.operand(0) == Some(storage))?;
        // A LOGICAL is 0 or 1, or comes from a load, a call or a comparison.
        let is_number =
            |value: Value<'ctx>| is_arithmetic(value) || value.integer().is_some_and(|number| !matches!(number, 0 | 1));
        let mut stores = storage.users().filter(|user| user.is(Opcode::LLVMStore));
        let is_integer = bytes >= 4 && stores.any(|store| store.operand(0).is_some_and(is_number));
        let ty = if is_integer { self.value_type(stored) } else { self.raw_storage(bytes) };
        Some(Variable::unnamed(ty, Origin::Literal))
    }

    /// What LLVM's type says for certain. An integer may be a LOGICAL or a CHARACTER too.
    pub(in crate::lift) fn type_from_flang(&mut self, ty: IrType<'ctx>) -> Option<TypeId> {
        if let Some((element, length)) = ty.array() {
            return self.type_from_flang(element).map(|element| self.array(element, length));
        }
        match (ty.class(), &ty.parts()[..]) {
            _ if !self.is_fortran() => None,
            (Class::Real(format), _) => Some(self.unit.types.intern(Type::Real(format))),
            (Class::Struct, _) if ty.struct_name().is_some() => {
                let derived = self.derived_type(self.derived_types.table_of(ty)?);
                derived.filter(|&derived| self.unit.types.size_of(derived) == self.layout.size(ty))
            }
            (Class::Struct, [real, imaginary]) if real == imaginary && matches!(real.class(), Class::Real(_)) => {
                self.type_from_flang(*real).map(|part| self.unit.types.intern(Type::Complex(part)))
            }
            _ => None,
        }
    }

    /// A COMMON block with the members that any procedure of the unit gives it, or variables in EQUIVALENCE.
    fn shared_storage(
        &mut self,
        storage: Value<'ctx>,
        first: Node<'ctx>,
        block: Option<Node<'ctx>>,
        bytes: u64,
    ) -> Variable {
        let mut fields: Vec<Field> = Vec::new();
        for occupant in self.declared.at(storage).to_vec() {
            let Some(ty) = occupant.variable.base().and_then(|ty| self.object_type(ty)) else { continue };
            let member = field(occupant.variable.name(), ty, occupant.offset);
            let is_new = !fields.iter().any(|other| (other.offset, other.ty) == (member.offset, member.ty));
            if is_new && self.unit.types.size_of(ty).is_some() && self.end_of(&member) <= bytes {
                fields.push(member);
            }
        }
        self.fill_gaps(&mut fields, bytes);
        let (kind, name) =
            block.map_or((RecordKind::Union, String::new()), |it| (RecordKind::Common, it.name().into()));
        let ty = self.add_record(kind, name.clone(), bytes, fields);
        let variable = self.named_variable(first, ty);
        if block.is_some() { Variable { name, ..variable } } else { variable }
    }

    /// A gap may be a member that debug information leaves out, so it is not padding.
    fn fill_gaps(&mut self, fields: &mut Vec<Field>, bytes: u64) {
        let mut spans: Vec<_> = fields.iter().map(|field| (field.offset, self.end_of(field))).collect();
        spans.sort_unstable();
        let mut covered = 0;
        for (start, end) in spans.into_iter().chain([(bytes, bytes)]) {
            if start > covered {
                fields.push(field("", self.raw_storage(start - covered), covered));
            }
            covered = covered.max(end);
        }
    }
}
