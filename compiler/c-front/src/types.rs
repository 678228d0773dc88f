//! C's types as ASR's.

use typeart_asr::*;

use crate::clang::{CType, Decl};
use crate::{Imported, Importer};

/// The types that desugarings use.
#[derive(Clone, Copy)]
pub(crate) struct Common {
    pub void: TypeId,
    pub bool: TypeId,
    pub int: TypeId,
    pub long: TypeId,
    pub size: TypeId,
}

impl Common {
    pub(crate) fn new(types: &mut TypeTable) -> Self {
        Self {
            void: types.void(),
            bool: types.bool(),
            int: types.signed(32),
            long: types.signed(64),
            size: types.unsigned(64),
        }
    }
}

impl Importer {
    /// The type of an object.
    pub(crate) fn ty(&mut self, written: CType) -> Imported<TypeId> {
        if let Some(&known) = self.types.get(&written) {
            return Ok(known);
        }
        if written.has_address_space() {
            return self.gap("an address space");
        }
        let canonical = written.canonical();
        let ty = if canonical == written { self.canonical_type(canonical)? } else { self.ty(canonical)? };
        self.types.insert(written, ty);
        Ok(ty)
    }

    /// The type of the value that an expression of this type yields: a pointer for a function, `void` if there is none.
    pub(crate) fn value_type(&mut self, written: CType) -> Imported<TypeId> {
        let ty = self.ty(written)?;
        let types = &mut self.unit.types;
        Ok(match types[ty] {
            Type::Function(_) => types.pointer_to(ty),
            Type::Atomic(value) => value,
            Type::Array { .. } => self.common.void,
            Type::Record(_) if types.size_of(ty).is_none() => self.common.void,
            _ => ty,
        })
    }

    pub(crate) fn inner(&self, ty: CType) -> Imported<CType> {
        ty.inner().map_or_else(|| self.gap(format!("the type `{}` here", ty.spelling())), Ok)
    }

    fn inner_type(&mut self, ty: CType) -> Imported<TypeId> {
        self.ty(self.inner(ty)?)
    }

    fn canonical_type(&mut self, ty: CType) -> Imported<TypeId> {
        let imported = match ty.kind() {
            "Record" => return self.record(ty),
            "Void" => Type::Void,
            "Bool" => Type::Bool,
            "Char_S" | "Char_U" => self.integer_type(ty, IntegerFlavour::Character)?,
            "SChar" | "UChar" | "Short" | "UShort" | "Int" | "UInt" | "Long" | "ULong" | "Int128" | "UInt128" => {
                self.integer_type(ty, IntegerFlavour::Plain)?
            }
            "LongLong" | "ULongLong" => self.integer_type(ty, IntegerFlavour::LongLong)?,
            "BitInt" => self.integer_type(ty, IntegerFlavour::BitPrecise)?,
            "Enum" => self.enumeration(ty)?,
            "Half" | "Float16" => Type::Real(RealFormat::Half),
            "BFloat16" => Type::Real(RealFormat::BrainFloat),
            "Float" => Type::Real(RealFormat::Single),
            "Double" => Type::Real(RealFormat::Double),
            "LongDouble" => Type::Real(RealFormat::Extended),
            "Float128" => Type::Real(RealFormat::Quad),
            "NullPtr" => Type::Pointer(self.common.void),
            "Pointer" => Type::Pointer(self.fixed_element(self.inner(ty)?)?),
            "Complex" => Type::Complex(self.inner_type(ty)?),
            "Atomic" => Type::Atomic(self.inner_type(ty)?),
            "ConstantArray" => Type::Array { element: self.inner_type(ty)?, length: Some(ty.length()) },
            "IncompleteArray" | "VariableArray" => {
                Type::Array { element: self.fixed_element(self.inner(ty)?)?, length: None }
            }
            "Vector" | "ExtVector" if self.inner(ty)?.kind() != "Bool" => match u32::try_from(ty.length()) {
                Ok(length) if length <= 1 << 16 => Type::Vector { element: self.inner_type(ty)?, length },
                _ => return self.gap("a vector this long"),
            },
            "FunctionProto" | "FunctionNoProto" => Type::Function(self.function_type(ty)?),
            _ => return self.gap(format!("the type `{}`", ty.spelling())),
        };
        let id = self.unit.types.intern(imported);
        if ty.is_complete() && self.unit.types.size_of(id).is_some_and(|size| size != ty.size()) {
            return self.gap(format!("the type `{}` with a size of {} bytes", ty.spelling(), ty.size()));
        }
        Ok(id)
    }

    fn integer_type(&self, ty: CType, flavour: IntegerFlavour) -> Imported<Type> {
        let signedness = if ty.is_signed() { Signedness::Signed } else { Signedness::Unsigned };
        match u16::try_from(ty.integer_bits()) {
            Ok(bits @ 1..=128) => Ok(Type::Integer(IntegerType { signedness, bits, flavour })),
            _ => self.gap("an integer of more than 128 bits"),
        }
    }

    fn enumeration(&mut self, ty: CType) -> Imported<Type> {
        // GNU C allows a pointer to an enumeration that is never defined.
        let (Some(tag), Some(underlying)) = (ty.tag(), ty.inner()) else {
            return Ok(Type::Integer(IntegerType::plain(Signedness::Unsigned, 32)));
        };
        let underlying = self.ty(underlying)?;
        let is_standard = |integer: &IntegerType| integer.flavour != IntegerFlavour::BitPrecise;
        let Some(integer) = self.unit.types.integer(underlying).filter(is_standard) else {
            return Ok(self.unit.types[underlying].clone());
        };
        let enumerator = |decl: Decl| Enumerator {
            name: decl.name(),
            value: integer.wrap(decl.enumerator_value().bits().cast_signed()),
        };
        let enumerators = tag.enumerators().into_iter().map(enumerator).collect();
        let (name, tagless) = tag_name(tag);
        let id = self.unit.types.enums.add(Enumeration { name, tagless, enumerators });
        Ok(Type::Integer(IntegerType { flavour: IntegerFlavour::Enum(id), ..integer }))
    }

    pub(crate) fn function_type(&mut self, ty: CType) -> Imported<FunctionType> {
        if ty.has_other_convention() {
            return self.gap("a calling convention other than C's");
        }
        let mut passed = |ty: CType| self.ty(ty).map(|ty| self.unit.types.value_type(ty));
        let parameters = ty.parameters().into_iter().map(&mut passed).collect::<Imported<_>>()?;
        let result = ty.inner().map(passed).transpose()?.unwrap_or(self.common.void);
        Ok(FunctionType { result, parameters, variadic: ty.is_variadic() || ty.kind() == "FunctionNoProto" })
    }

    /// Where a variable or pointee is not aligned as its ASR type.
    pub(crate) fn unusual_align(&self, ty: TypeId, align: u32) -> Option<u32> {
        (align != 0 && align != self.unit.types.align_of(ty)).then_some(align)
    }

    /// Keeps a `typedef` for debuggers, if the unit uses it.
    pub(crate) fn keep_alias(&mut self, typedef: Decl) {
        if self.unit.settings.debug == DebugLevel::Full
            && let Some(&ty) = self.types.get(&typedef.aliased_type().canonical())
            && typedef.is_referenced()
        {
            self.unit.types.aliases.push(TypeAlias { name: typedef.name(), ty });
        }
    }
}

/// With whether it has no tag.
pub(crate) fn tag_name(tag: Decl) -> (String, bool) {
    match tag.name() {
        name if name.is_empty() => (tag.naming_typedef().map(Decl::name).unwrap_or_default(), true),
        name => (name, false),
    }
}
