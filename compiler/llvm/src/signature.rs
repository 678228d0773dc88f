//! LLVM's view of a function or call: its type, and the attributes that the ABI needs.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::{BasicMetadataTypeEnum, BasicType, FunctionType};
use typeart_asr::{AbiId, Passing, Piece, Signedness, Type, TypeId};

use crate::ir::Ty;
use crate::unit::UnitLowering;

/// How one argument, or the result, travels.
pub(crate) struct Travel {
    pub ty: TypeId,
    pub passing: Passing,
    /// The number of its first LLVM parameter.
    pub position: u32,
}

pub(crate) struct Signature<'ctx> {
    pub llvm: FunctionType<'ctx>,
    pub result: Travel,
    pub arguments: Vec<Travel>,
    /// In bits.
    pub widest_vector: u64,
}

impl Travel {
    pub fn is_indirect(&self) -> bool {
        matches!(self.passing, Passing::Memory { .. } | Passing::Reference { .. })
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.passing, Passing::Direct | Passing::Extend(_))
    }
}

/// Where the pieces of a value lie in its memory.
pub(crate) struct PieceLayout<'ctx> {
    pub pieces: Vec<(u64, Ty<'ctx>)>,
    /// The end of the last piece.
    pub reach: u64,
}

impl<'ctx> UnitLowering<'_, 'ctx> {
    /// `fixed` counts the fixed arguments of a variadic function that has no `abi`.
    pub fn signature(
        &self,
        result: TypeId,
        arguments: impl Iterator<Item = TypeId>,
        abi: Option<AbiId>,
        fixed: Option<usize>,
    ) -> Signature<'ctx> {
        let abi = abi.map(|abi| &self.unit.abis[abi]);
        let fixed = abi.map_or(fixed, |abi| abi.fixed.map(|fixed| fixed as usize));
        let travel = |ty, passing: Option<&Passing>, position: usize| Travel {
            ty,
            passing: passing.cloned().unwrap_or_else(|| self.own_passing(ty)),
            position: position as u32,
        };

        let result = travel(result, abi.map(|abi| &abi.result), 0);
        let mut returned = self.carriers(&result);
        let mut carriers = if result.is_indirect() { std::mem::take(&mut returned) } else { Vec::new() };
        let (mut travels, mut declared) = (Vec::new(), carriers.len());
        for (index, ty) in arguments.enumerate() {
            let argument = travel(ty, abi.and_then(|abi| abi.arguments.get(index)), carriers.len());
            carriers.extend(self.carriers(&argument));
            travels.push(argument);
            if fixed.is_none_or(|fixed| index < fixed) {
                declared = carriers.len();
            }
        }

        let parameters: Vec<BasicMetadataTypeEnum> = carriers[..declared].iter().map(|&ty| ty.into()).collect();
        let llvm = match returned[..] {
            [] => self.ir.context.void_type().fn_type(&parameters, fixed.is_some()),
            [only] => only.fn_type(&parameters, fixed.is_some()),
            _ => self.ir.struct_type(&returned).fn_type(&parameters, fixed.is_some()),
        };
        let vectors = carriers.iter().chain(&returned).filter(|ty| ty.is_vector_type());
        let widest_vector = vectors.map(|&ty| self.ir.bits_of(ty)).max().unwrap_or(0);
        Signature { llvm, result, arguments: travels, widest_vector }
    }

    /// For a function without the C ABI.
    fn own_passing(&self, ty: TypeId) -> Passing {
        match self.unit.types[ty] {
            Type::Void => Passing::Ignore,
            Type::Record(_) | Type::Complex(_) => Passing::Memory { align: self.unit.types.align_of(ty).max(8) },
            _ => Passing::Direct,
        }
    }

    fn carriers(&self, travel: &Travel) -> Vec<Ty<'ctx>> {
        match &travel.passing {
            Passing::Ignore => Vec::new(),
            Passing::Direct | Passing::Extend(_) => vec![self.types.value(travel.ty)],
            Passing::Pieces { pieces, .. } => pieces.iter().map(|&piece| self.types.piece(piece)).collect(),
            Passing::Memory { .. } | Passing::Reference { .. } => vec![self.ir.pointer_type()],
        }
    }

    pub fn piece_layout(&self, pieces: &[Piece], start: u32) -> PieceLayout<'ctx> {
        let mut layout = PieceLayout { pieces: Vec::new(), reach: 0 };
        let mut next = 0u64;
        for ty in pieces.iter().map(|&piece| self.types.piece(piece)) {
            let offset = next.next_multiple_of(self.ir.align_of(ty).into());
            next = offset + self.ir.size_of(ty);
            layout.pieces.push((offset + u64::from(start), ty));
            layout.reach = offset + u64::from(start) + self.ir.bits_of(ty).div_ceil(8);
        }
        layout
    }

    /// The attributes that a function and each call of it must agree on.
    pub fn describe_signature(&self, signature: &Signature<'ctx>, mut add: impl FnMut(AttributeLoc, Attribute)) {
        let (ir, result) = (self.ir, &signature.result);
        match result.passing {
            Passing::Memory { align } | Passing::Reference { align } => {
                let hidden = AttributeLoc::Param(0);
                add(hidden, ir.type_attribute("sret", self.types.memory(result.ty)));
                add(hidden, ir.attribute("align", align.into()));
                add(hidden, ir.attribute("writable", 0));
                add(hidden, ir.attribute("dead_on_unwind", 0));
            }
            _ => self.describe_value(result, |attribute| add(AttributeLoc::Return, attribute)),
        }
        for argument in &signature.arguments {
            let first = AttributeLoc::Param(argument.position);
            self.describe_value(argument, |attribute| add(first, attribute));
            let defined = match &argument.passing {
                Passing::Ignore => 0,
                Passing::Pieces { pieces, .. } if matches!(self.unit.types[argument.ty], Type::Complex(_)) => {
                    pieces.len()
                }
                Passing::Pieces { .. } => 0,
                Passing::Memory { align } => {
                    add(first, ir.type_attribute("byval", self.types.memory(argument.ty)));
                    add(first, ir.attribute("align", (*align).into()));
                    1
                }
                Passing::Direct | Passing::Extend(_) | Passing::Reference { .. } => 1,
            };
            for position in (argument.position..).take(defined) {
                add(AttributeLoc::Param(position), self.defined_value);
            }
        }
    }

    fn describe_value(&self, travel: &Travel, mut add: impl FnMut(Attribute)) {
        let types = &self.unit.types;
        match (&travel.passing, &types[types.lane(travel.ty)]) {
            (Passing::Extend(Signedness::Signed), _) => add(self.ir.attribute("signext", 0)),
            (Passing::Extend(Signedness::Unsigned), _) => add(self.ir.attribute("zeroext", 0)),
            (Passing::Direct, Type::Real(_)) if self.excluded_reals != 0 => {
                add(self.ir.attribute("nofpclass", self.excluded_reals));
            }
            _ => {}
        }
    }
}
