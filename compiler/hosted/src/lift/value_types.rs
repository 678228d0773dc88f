//! The ASR types of values that only have an LLVM type: pointers point to `void`, and integers are signed.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::Lifter;
use crate::ir::{Class, IrType};

pub(super) struct ValueTypes<'ctx> {
    pub void: TypeId,
    pub bool: TypeId,
    pub address: TypeId,
    pub size: TypeId,
    /// A byte of unknown type. It also stands for a value that ASR does not model and that holds no pointer.
    pub raw: TypeId,
    known: FxHashMap<IrType<'ctx>, TypeId>,
}

impl ValueTypes<'_> {
    pub fn new(types: &mut TypeTable) -> Self {
        let void = types.void();
        let raw = IntegerType { signedness: Signedness::Unsigned, bits: 8, flavour: IntegerFlavour::Raw };
        Self {
            void,
            bool: types.bool(),
            address: types.pointer_to(void),
            size: types.unsigned(64),
            raw: types.intern(Type::Integer(raw)),
            known: FxHashMap::default(),
        }
    }
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn value_type(&mut self, ty: IrType<'ctx>) -> TypeId {
        if let Some(&known) = self.value_types.known.get(&ty) {
            return known;
        }
        let lifted = match ty.class() {
            Class::Void => self.value_types.void,
            Class::Integer(1) => self.value_types.bool,
            Class::Integer(bits @ (8 | 16 | 32 | 64 | 128)) => self.unit.types.signed(bits as u16),
            Class::Real(format) => self.unit.types.intern(Type::Real(format)),
            Class::Function => self.function_type(ty),
            _ if ty.holds_pointer() => self.value_types.address,
            _ => self.value_types.raw,
        };
        *self.value_types.known.entry(ty).or_insert(lifted)
    }

    fn function_type(&mut self, ty: IrType<'ctx>) -> TypeId {
        let mut parameters: Vec<_> = ty.parts().into_iter().map(|part| self.value_type(part)).collect();
        let result = parameters.remove(0);
        self.unit.types.intern(Type::Function(FunctionType { result, parameters, variadic: ty.is_variadic() }))
    }

    pub(super) fn array(&mut self, element: TypeId, length: u64) -> TypeId {
        self.unit.types.intern(Type::Array { element, length: Some(length) })
    }

    pub(super) fn raw_storage(&mut self, bytes: u64) -> TypeId {
        self.array(self.value_types.raw, bytes)
    }

    pub(super) fn integer(&mut self, signed: bool, bits: u64, flavour: IntegerFlavour) -> Option<TypeId> {
        let signedness = if signed { Signedness::Signed } else { Signedness::Unsigned };
        let integer = IntegerType { signedness, bits: bits as u16, flavour };
        matches!(bits, 8 | 16 | 32 | 64 | 128).then(|| self.unit.types.intern(Type::Integer(integer)))
    }

    /// The width of an integer that ASR models.
    pub(super) fn integer_bits(&self, ty: TypeId) -> Option<u64> {
        self.unit.types.integer(ty).filter(|_| ty != self.value_types.raw).map(|integer| integer.bits.into())
    }

    /// Whether the two types stand for one LLVM type.
    pub(super) fn agree(&self, one: TypeId, other: TypeId) -> bool {
        one == other
            || match (&self.unit.types[one], &self.unit.types[other]) {
                (Type::Pointer(_), Type::Pointer(_)) => true,
                _ => self.integer_bits(one).is_some_and(|bits| self.integer_bits(other) == Some(bits)),
            }
    }
}
