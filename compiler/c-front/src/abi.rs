//! Records how Clang passes arguments and results.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::clang::{self, Arrangement, CType, MachineType};
use crate::{Imported, Importer};

/// By the result's and arguments' types, and the number of fixed arguments.
pub(crate) type Cache = FxHashMap<(Vec<TypeId>, Option<u32>), AbiId>;

impl Importer {
    /// The first type is the result's. There is no ABI if one of them is incomplete.
    pub(crate) fn abi(&mut self, types: &[CType], fixed: Option<u32>) -> Imported<Option<AbiId>> {
        let key = (types.iter().map(|&ty| self.ty(ty)).collect::<Imported<Vec<_>>>()?, fixed);
        if let Some(&known) = self.abis.get(&key) {
            return Ok(Some(known));
        }
        if types.iter().any(|ty| !ty.is_complete() && ty.kind() != "Void") {
            return Ok(None);
        }
        let arranged = clang::arrange(types, fixed).into_iter().zip(&key.0);
        let mut arguments = arranged.map(|(arranged, &ty)| self.passing(arranged, ty)).collect::<Imported<Vec<_>>>()?;
        let result = match arguments.remove(0) {
            Passing::Reference { align } => Passing::Memory { align },
            result => result,
        };
        let abi = self.unit.abis.intern(Abi { result, arguments, fixed });
        self.abis.insert(key, abi);
        Ok(Some(abi))
    }

    /// How a variadic argument of this type travels while registers are free. `pointer` is any pointer type.
    pub(crate) fn variadic_passing(&mut self, ty: CType, pointer: CType) -> Imported<Passing> {
        // A pointer as the result leaves all registers to the arguments.
        match self.abi(&[pointer, ty], Some(0))? {
            Some(abi) => Ok(self.unit.abis[abi].arguments[0].clone()),
            None => self.gap("an argument of an incomplete type"),
        }
    }

    fn passing(&self, arranged: Arrangement, ty: TypeId) -> Imported<Passing> {
        let types = &self.unit.types;
        let value = types.value_type(ty);
        if value != ty && matches!(types[value], Type::Record(_) | Type::Complex(_)) {
            return self.gap("an atomic record or complex number as an argument or result");
        }
        let is_integer = matches!(types[value], Type::Bool | Type::Integer(_));
        let pieces = match arranged.kind.word() {
            "Ignore" => return Ok(Passing::Ignore),
            "SignExtend" if is_integer => return Ok(Passing::Extend(Signedness::Signed)),
            "ZeroExtend" if is_integer => return Ok(Passing::Extend(Signedness::Unsigned)),
            "Memory" => return Ok(Passing::Memory { align: arranged.align }),
            "Reference" => return Ok(Passing::Reference { align: arranged.align }),
            "Pieces" => arranged.pieces().iter().map(piece).collect::<Option<Vec<_>>>(),
            _ => None,
        };
        match pieces {
            Some(pieces) if arranged.offset == 0 && pieces == own_piece(types, value).as_slice() => Ok(Passing::Direct),
            Some(pieces) => Ok(Passing::Pieces { pieces, offset: arranged.offset }),
            None => self.gap("this way to pass an argument or result"),
        }
    }
}

fn piece(&MachineType { kind, bits, lanes }: &MachineType) -> Option<Piece> {
    let format = match (kind.word(), bits) {
        ("Integer", _) => {
            return Some(if lanes == 0 { Piece::Integer(bits) } else { Piece::IntegerVector(bits, lanes) });
        }
        ("Pointer", _) if lanes == 0 => return Some(Piece::Pointer),
        ("BFloat", _) => RealFormat::BrainFloat,
        ("Real", 16) => RealFormat::Half,
        ("Real", 32) => RealFormat::Single,
        ("Real", 64) => RealFormat::Double,
        ("Real", 80) => RealFormat::Extended,
        ("Real", 128) => RealFormat::Quad,
        _ => return None,
    };
    Some(if lanes == 0 { Piece::Real(format) } else { Piece::RealVector(format, lanes) })
}

/// The piece that a scalar or vector is by itself.
fn own_piece(types: &TypeTable, ty: TypeId) -> Option<Piece> {
    match (&types[ty], &types[types.lane(ty)]) {
        (Type::Bool, _) => Some(Piece::Integer(1)),
        (Type::Pointer(_), _) => Some(Piece::Pointer),
        (Type::Integer(integer), _) => Some(Piece::Integer(integer.bits.into())),
        (Type::Real(format), _) => Some(Piece::Real(*format)),
        (Type::Vector { length, .. }, Type::Integer(lane)) => Some(Piece::IntegerVector(lane.bits.into(), *length)),
        (Type::Vector { length, .. }, Type::Real(format)) => Some(Piece::RealVector(*format, *length)),
        _ => None,
    }
}
