//! The signatures of intrinsics and atomic operations.

use super::types::check_alignment;
use super::{Checked, Class, Verifier};
use crate::*;

/// What an argument or the result must be.
#[derive(Clone, Copy)]
enum Slot {
    Of(Class),
    LikeFirst,
    Exactly(TypeId),
}

use Slot::{Exactly, LikeFirst, Of};

const VOID: Slot = Of(Class::Void);
const BOOL: Slot = Of(Class::Bool);
const INTEGER: Slot = Of(Class::Integer);
const REAL: Slot = Of(Class::Real);
const POINTER: Slot = Of(Class::Pointer);
const LONG: Slot = Of(Class::Bits(64));

const CLASS_MASK: u32 = 0x3ff;

impl Verifier<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Expr], ty: TypeId) -> Checked {
        let (parameters, result) = signature(intrinsic);
        self.signature(arguments, parameters, ty, result)?;
        let is_sound = match intrinsic {
            Intrinsic::Absolute(_) => self.types.integer(ty).is_some_and(IntegerType::is_signed),
            Intrinsic::SwapBytes => self.types.integer(ty).is_some_and(|integer| integer.bits % 16 == 0),
            Intrinsic::IsClass(mask) => mask <= CLASS_MASK,
            Intrinsic::Prefetch { locality, .. } => locality <= 3,
            Intrinsic::StackAllocate { align } => return check_alignment(Some(align)),
            Intrinsic::StartArguments => {
                self.frame.signature.and_then(|function| self.types.function(function)).is_some_and(|it| it.variadic)
            }
            _ => true,
        };
        ensure!(is_sound, "{intrinsic:?} is not possible with this type or in this function");
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        Atomic { operation, ordering, arguments, volatile: _ }: &Atomic,
        ty: TypeId,
    ) -> Checked {
        let never =
            |forbidden: Ordering, ordering: Ordering| ordering != forbidden && ordering != Ordering::AcquireRelease;
        let is_ordered = match *operation {
            AtomicOperation::Load => never(Ordering::Release, *ordering),
            AtomicOperation::Store => never(Ordering::Acquire, *ordering),
            AtomicOperation::CompareExchange { on_failure, .. } => never(Ordering::Release, on_failure),
            AtomicOperation::Fence | AtomicOperation::SignalFence => *ordering != Ordering::Relaxed,
            AtomicOperation::Exchange | AtomicOperation::Modify(_) => true,
        };
        ensure!(is_ordered, "{operation:?} cannot have the ordering {ordering:?}");

        let pointer = arguments.first().map_or(ty, |pointer| pointer.ty);
        let object = self.types.pointee(pointer).unwrap_or(pointer);
        let value = Exactly(object);
        let (parameters, result, class): (&[Slot], _, _) = match *operation {
            AtomicOperation::Fence | AtomicOperation::SignalFence => (&[], VOID, Class::Void),
            AtomicOperation::Load => (&[POINTER], value, Class::Value),
            AtomicOperation::Store => (&[POINTER, value], VOID, Class::Value),
            AtomicOperation::Exchange => (&[POINTER, value], value, Class::Value),
            AtomicOperation::CompareExchange { .. } => (&[POINTER, LikeFirst, value], BOOL, Class::Value),
            AtomicOperation::Modify(operator) => {
                use AtomicOperator::{Add, Maximum, Minimum, Subtract};
                let is_real =
                    matches!(operator, Add | Subtract | Minimum | Maximum) && Class::Real.holds(self.types, object);
                (&[POINTER, value], value, if is_real { Class::Real } else { Class::Integer })
            }
        };
        self.signature(arguments, parameters, ty, result)?;
        self.is("the object of an atomic operation", object, class)
    }

    fn signature(&mut self, arguments: &[Expr], parameters: &[Slot], ty: TypeId, result: Slot) -> Checked {
        ensure!(arguments.len() == parameters.len(), "the operation takes {} arguments", parameters.len());
        arguments.iter().try_for_each(|argument| self.expr(argument))?;
        let fills = |what: &str, found: TypeId, slot: Slot| match slot {
            Of(class) => self.is(what, found, class),
            LikeFirst => self.same(what, found, arguments[0].ty),
            Exactly(wanted) => self.same(what, found, wanted),
        };
        arguments.iter().zip(parameters).try_for_each(|(argument, slot)| fills("an argument", argument.ty, *slot))?;
        fills("the result", ty, result)
    }
}

fn signature(intrinsic: Intrinsic) -> (&'static [Slot], Slot) {
    use Intrinsic::*;
    match intrinsic {
        CountLeadingZeros | CountTrailingZeros | CountOnes | SwapBytes | ReverseBits | Absolute(_) => {
            (&[INTEGER], LikeFirst)
        }
        RotateLeft | RotateRight | Expect => (&[INTEGER, LikeFirst], LikeFirst),
        Math(function) => math_signature(function),
        IsClass(_) => (&[REAL], BOOL),
        Assume => (&[BOOL], VOID),
        IsConstant => (&[Of(Class::ScalarLanes)], BOOL),
        ObjectSize { .. } => (&[POINTER], LONG),
        Prefetch { .. } | StartArguments | EndArguments | RestoreContext => (&[POINTER], VOID),
        CopyMemory | MoveMemory => (&[POINTER, POINTER, LONG], VOID),
        SetMemory => (&[POINTER, Of(Class::Bits(8)), LONG], VOID),
        StackAllocate { .. } => (&[LONG], POINTER),
        FrameAddress(_) | ReturnAddress(_) => (&[], POINTER),
        RoundingMode => (&[], Of(Class::Bits(32))),
        SaveContext => (&[POINTER], Of(Class::Bits(32))),
        ReadCycleCounter => (&[], LONG),
        CopyArguments => (&[POINTER, POINTER], VOID),
        Trap | Breakpoint | Unreachable => (&[], VOID),
    }
}

fn math_signature(function: MathFunction) -> (&'static [Slot], Slot) {
    use MathFunction::*;
    match function {
        Atan2 | Copysign | Fmax | Fmin | Fmod | Pow => (&[REAL, LikeFirst], LikeFirst),
        Fma => (&[REAL, LikeFirst, LikeFirst], LikeFirst),
        Ldexp | Powi => (&[REAL, Of(Class::Bits(32))], LikeFirst),
        Lrint | Lround => (&[REAL], LONG),
        Acos | Asin | Atan | Ceil | Cos | Cosh | Exp | Exp2 | Exp10 | Fabs | Floor | Log | Log2 | Log10 | Nearbyint
        | Rint | Round | Roundeven | Sin | Sinh | Sqrt | Tan | Tanh | Trunc => (&[REAL], LikeFirst),
    }
}
