//! Making types and asking about them.

use std::ops::Index;

use crate::*;

const POINTER_BYTES: u64 = 8;
const LARGEST_PADDED_ATOMIC: u64 = 16;

impl Index<TypeId> for TypeTable {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}

impl TypeTable {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        self.types.intern(ty)
    }

    pub fn void(&mut self) -> TypeId {
        self.intern(Type::Void)
    }

    pub fn bool(&mut self) -> TypeId {
        self.intern(Type::Bool)
    }

    pub fn signed(&mut self, bits: u16) -> TypeId {
        self.intern(Type::Integer(IntegerType::plain(Signedness::Signed, bits)))
    }

    pub fn unsigned(&mut self, bits: u16) -> TypeId {
        self.intern(Type::Integer(IntegerType::plain(Signedness::Unsigned, bits)))
    }

    pub fn pointer_to(&mut self, pointee: TypeId) -> TypeId {
        self.intern(Type::Pointer(pointee))
    }

    pub fn add_record(&mut self, record: Record) -> TypeId {
        let id = self.records.add(record);
        self.intern(Type::Record(id))
    }

    pub fn integer(&self, ty: TypeId) -> Option<IntegerType> {
        if let Type::Integer(integer) = self[ty] { Some(integer) } else { None }
    }

    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        if let Type::Pointer(pointee) = self[ty] { Some(pointee) } else { None }
    }

    pub fn record(&self, ty: TypeId) -> Option<&Record> {
        if let Type::Record(id) = self[ty] { Some(&self.records[id]) } else { None }
    }

    /// Empty for all but complete records.
    pub fn fields(&self, ty: TypeId) -> &[Field] {
        self.record(ty).and_then(|record| record.layout.as_ref()).map_or(&[], |layout| &layout.fields)
    }

    pub fn function(&self, ty: TypeId) -> Option<&FunctionType> {
        if let Type::Function(function) = &self[ty] { Some(function) } else { None }
    }

    /// What a pointer to a function, or a closure, can be called as.
    pub fn signature(&self, callee: TypeId) -> Option<&FunctionType> {
        if let Type::Pointer(function) | Type::Closure(function) = self[callee] {
            self.function(function)
        } else {
            None
        }
    }

    /// The type of the values that a place of this type holds: the same, unless it is atomic.
    pub fn value_type(&self, place: TypeId) -> TypeId {
        if let Type::Atomic(value) = self[place] { value } else { place }
    }

    /// A vector's element; any other type itself.
    pub fn lane(&self, ty: TypeId) -> TypeId {
        if let Type::Vector { element, .. } = self[ty] { element } else { ty }
    }

    /// The innermost element of nested arrays and how many there are in all, if every length is known.
    /// Any other type is one of itself.
    pub fn flatten(&self, mut ty: TypeId) -> (TypeId, Option<u64>) {
        let mut count = Some(1u64);
        while let Type::Array { element, length } = self[ty] {
            count = count.zip(length).and_then(|(count, length)| count.checked_mul(length));
            ty = element;
        }
        (ty, count)
    }

    /// In bytes. `void`, functions, incomplete records and arrays without a length have none.
    pub fn size_of(&self, ty: TypeId) -> Option<u64> {
        match self[ty] {
            Type::Void | Type::Function(_) => None,
            Type::Bool => Some(1),
            Type::Integer(integer) => Some(integer.bytes()),
            Type::Real(format) => Some(format.bytes()),
            Type::Complex(part) => self.size_of(part)?.checked_mul(2),
            Type::Pointer(_) | Type::Closure(_) => Some(POINTER_BYTES),
            Type::Array { .. } => {
                let (element, count) = self.flatten(ty);
                self.size_of(element)?.checked_mul(count?)
            }
            Type::Vector { element, length } => {
                self.size_of(element)?.checked_mul(length.into())?.checked_next_power_of_two()
            }
            Type::Record(id) => self.records[id].layout.as_ref().map(|layout| layout.size),
            Type::Atomic(value) => self
                .size_of(value)
                .map(|size| if size <= LARGEST_PADDED_ATOMIC { size.next_power_of_two() } else { size }),
        }
    }

    /// In bytes; 1 for a type that no object can have.
    pub fn align_of(&self, ty: TypeId) -> u32 {
        let own_size = || self.size_of(ty).and_then(|size| u32::try_from(size).ok()).unwrap_or(1);
        match self[ty] {
            Type::Integer(IntegerType { flavour: IntegerFlavour::BitPrecise, .. }) => own_size().min(8),
            Type::Complex(part) => self.align_of(part),
            Type::Array { .. } => self.align_of(self.flatten(ty).0),
            Type::Record(id) => self.records[id].layout.as_ref().map_or(1, |layout| layout.align),
            Type::Atomic(value) if u64::from(own_size()) > LARGEST_PADDED_ATOMIC => self.align_of(value),
            _ => own_size(),
        }
    }
}

impl IntegerType {
    pub fn plain(signedness: Signedness, bits: u16) -> Self {
        Self { signedness, bits, flavour: IntegerFlavour::Plain }
    }

    pub fn is_signed(self) -> bool {
        self.signedness == Signedness::Signed
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.bits.div_ceil(8)).next_power_of_two()
    }

    /// The value of this type that has the same low bits.
    pub fn wrap(self, value: i128) -> i128 {
        let unused = 128 - u32::from(self.bits);
        let high = value << unused;
        if self.is_signed() { high >> unused } else { (high.cast_unsigned() >> unused).cast_signed() }
    }
}

impl RealFormat {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Half | Self::BrainFloat => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }
}
