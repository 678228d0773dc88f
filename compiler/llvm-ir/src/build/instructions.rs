//! Arithmetic, calls and control flow.

use std::cmp::Ordering;

use inkwell::basic_block::BasicBlock;
use inkwell::builder::BuilderError;
use inkwell::llvm_sys::core::{
    LLVMBuildCall2, LLVMBuildFCmp, LLVMBuildFNeg, LLVMBuildICmp, LLVMCanValueUseFastMathFlags, LLVMConstVector,
    LLVMGetIntrinsicDeclaration, LLVMGlobalGetValueType, LLVMLookupIntrinsicID, LLVMSetExact, LLVMSetFastMathFlags,
    LLVMSetNSW,
};
use inkwell::types::{AsTypeRef, FunctionType};
use inkwell::values::{
    AsValueRef, BasicValue, CallSiteValue, InstructionOpcode as Op, InstructionValue, MetadataValue, PhiValue,
};
use inkwell::{FloatPredicate, IntPredicate};

use super::{Ir, Ty, Value, raw_types, raw_values};

/// The weight that Clang gives a likely branch, against 1.
const LIKELY: u32 = (1 << 20) - 1;

pub fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("the builder has a position, and verified ASR has matching types")
}

impl<'ctx> Ir<'_, 'ctx> {
    pub fn binary(self, op: Op, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        built(self.builder.build_binop(op, left, right, ""))
    }

    /// A sum, difference or product that does not overflow as a signed number.
    pub fn binary_no_overflow(self, op: Op, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let result = self.binary(op, left, right);
        if matches!(op, Op::Add | Op::Sub | Op::Mul) && produced_by(result, op).is_some() {
            // SAFETY: these instructions have the flag.
            unsafe { LLVMSetNSW(result.as_value_ref(), 1) }
        }
        result
    }

    pub fn divide_exactly(self, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let result = self.binary(Op::SDiv, left, right);
        if produced_by(result, Op::SDiv).is_some() {
            // SAFETY: a division has the flag.
            unsafe { LLVMSetExact(result.as_value_ref(), 1) }
        }
        result
    }

    /// With a constant of the left operand's type on the right.
    pub fn binary_constant(self, op: Op, left: Value<'ctx>, right: i128) -> Value<'ctx> {
        self.binary(op, left, self.integer(left.get_type(), right))
    }

    pub fn not(self, value: Value<'ctx>) -> Value<'ctx> {
        match value {
            Value::VectorValue(vector) => built(self.builder.build_not(vector, "")).into(),
            _ => built(self.builder.build_not(value.into_int_value(), "")).into(),
        }
    }

    pub fn negate_real(self, value: Value<'ctx>) -> Value<'ctx> {
        // SAFETY: the operand is a real or a vector of reals.
        unsafe { Value::new(LLVMBuildFNeg(self.builder.as_mut_ptr(), value.as_value_ref(), c"".as_ptr())) }
    }

    /// Of integers, pointers or vectors of integers.
    pub fn compare(self, predicate: IntPredicate, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let (left, right) = (left.as_value_ref(), right.as_value_ref());
        // SAFETY: both operands have the same type.
        unsafe { Value::new(LLVMBuildICmp(self.builder.as_mut_ptr(), predicate.into(), left, right, c"".as_ptr())) }
    }

    pub fn compare_constant(self, predicate: IntPredicate, left: Value<'ctx>, right: i128) -> Value<'ctx> {
        self.compare(predicate, left, self.integer(left.get_type(), right))
    }

    pub fn compare_reals(self, predicate: FloatPredicate, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let (left, right) = (left.as_value_ref(), right.as_value_ref());
        // SAFETY: both operands have the same type.
        unsafe { Value::new(LLVMBuildFCmp(self.builder.as_mut_ptr(), predicate.into(), left, right, c"".as_ptr())) }
    }

    /// A value that already has the type stays as it is.
    pub fn cast(self, op: Op, value: Value<'ctx>, ty: Ty<'ctx>) -> Value<'ctx> {
        built(self.builder.build_cast(op, value, ty, ""))
    }

    /// Cuts or extends an integer, or each lane.
    pub fn resize(self, value: Value<'ctx>, ty: Ty<'ctx>, signed: bool) -> Value<'ctx> {
        match self.bits_of(value.get_type()).cmp(&self.bits_of(ty)) {
            Ordering::Equal => value,
            Ordering::Greater => self.cast(Op::Trunc, value, ty),
            Ordering::Less => self.cast(if signed { Op::SExt } else { Op::ZExt }, value, ty),
        }
    }

    pub fn select(self, condition: Value<'ctx>, then: Value<'ctx>, otherwise: Value<'ctx>) -> Value<'ctx> {
        built(self.builder.build_select(condition.into_int_value(), then, otherwise, ""))
    }

    /// A member of a struct value.
    pub fn member(self, value: Value<'ctx>, index: u32) -> Value<'ctx> {
        built(self.builder.build_extract_value(value.into_struct_value(), index, ""))
    }

    pub fn struct_of(self, members: &[Value<'ctx>]) -> Value<'ctx> {
        let types: Vec<_> = members.iter().map(Value::get_type).collect();
        (0..).zip(members).fold(self.poison(self.struct_type(&types)), |whole, (index, &member)| {
            built(self.builder.build_insert_value(whole.into_struct_value(), member, index, "")).as_basic_value_enum()
        })
    }

    pub fn lane(self, vector: Value<'ctx>, index: Value<'ctx>) -> Value<'ctx> {
        built(self.builder.build_extract_element(vector.into_vector_value(), index.into_int_value(), ""))
    }

    pub fn with_lane(self, vector: Value<'ctx>, index: Value<'ctx>, lane: Value<'ctx>) -> Value<'ctx> {
        built(self.builder.build_insert_element(vector.into_vector_value(), lane, index.into_int_value(), "")).into()
    }

    /// There is at least one lane, and all are constants of one type.
    pub fn constant_vector(self, lanes: &[Value<'ctx>]) -> Value<'ctx> {
        let mut lanes = raw_values(lanes);
        // SAFETY: the pointer and the length belong together.
        unsafe { Value::new(LLVMConstVector(lanes.as_mut_ptr(), lanes.len() as u32)) }
    }

    /// A negative pick is any value.
    pub fn shuffle(self, first: Value<'ctx>, second: Value<'ctx>, picks: impl Iterator<Item = i32>) -> Value<'ctx> {
        let pick = |lane| u32::try_from(lane).map_or_else(|_| self.poison(self.int_type(32)), |lane| self.i32(lane));
        let mask = self.constant_vector(&picks.map(pick).collect::<Vec<_>>());
        let [first, second, mask] = [first, second, mask].map(Value::into_vector_value);
        built(self.builder.build_shuffle_vector(first, second, mask, "")).into()
    }

    pub fn call(self, ty: FunctionType<'ctx>, callee: Value<'ctx>, arguments: &[Value<'ctx>]) -> CallSiteValue<'ctx> {
        let mut arguments = raw_values(arguments);
        let (builder, count) = (self.builder.as_mut_ptr(), arguments.len() as u32);
        // SAFETY: the pointer and the length belong together, and the result is a call.
        unsafe {
            let (ty, callee) = (ty.as_type_ref(), callee.as_value_ref());
            CallSiteValue::new(LLVMBuildCall2(builder, ty, callee, arguments.as_mut_ptr(), count, c"".as_ptr()))
        }
    }

    /// Calls the instance of one of LLVM's intrinsics for the `overloads`.
    pub fn call_intrinsic(self, name: &str, overloads: &[Ty<'ctx>], arguments: &[Value<'ctx>]) -> CallSiteValue<'ctx> {
        let mut overloads = raw_types(overloads);
        // SAFETY: the id is checked, and each caller gives as many types as its intrinsic has overloads.
        let (ty, callee) = unsafe {
            let id = LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len());
            assert_ne!(id, 0, "{name} is an intrinsic");
            let callee =
                LLVMGetIntrinsicDeclaration(self.module.as_mut_ptr(), id, overloads.as_mut_ptr(), overloads.len());
            (FunctionType::new(LLVMGlobalGetValueType(callee)), Value::new(callee))
        };
        self.call(ty, callee, arguments)
    }

    /// The result of an intrinsic that has one.
    pub fn intrinsic(self, name: &str, overloads: &[Ty<'ctx>], arguments: &[Value<'ctx>]) -> Value<'ctx> {
        self.call_intrinsic(name, overloads, arguments).try_as_basic_value().unwrap_basic()
    }

    pub fn current_block(self) -> BasicBlock<'ctx> {
        self.builder.get_insert_block().expect("the builder has a position")
    }

    pub fn jump(self, to: BasicBlock<'ctx>) -> InstructionValue<'ctx> {
        built(self.builder.build_unconditional_branch(to))
    }

    pub fn branch(
        self,
        condition: Value<'ctx>,
        then: BasicBlock<'ctx>,
        otherwise: BasicBlock<'ctx>,
    ) -> InstructionValue<'ctx> {
        built(self.builder.build_conditional_branch(condition.into_int_value(), then, otherwise))
    }

    pub fn branch_rarely(self, condition: Value<'ctx>, rare: BasicBlock<'ctx>, usual: BasicBlock<'ctx>) {
        let weights = self.node(&[self.text("branch_weights"), self.i32(1).into(), self.i32(LIKELY).into()]);
        self.annotate(self.branch(condition, rare, usual), "prof", weights);
    }

    pub fn switch(self, value: Value<'ctx>, cases: &[(i128, BasicBlock<'ctx>)], default: BasicBlock<'ctx>) {
        let label = |case| self.integer(value.get_type(), case).into_int_value();
        let cases: Vec<_> = cases.iter().map(|&(case, block)| (label(case), block)).collect();
        built(self.builder.build_switch(value.into_int_value(), default, &cases));
    }

    pub fn jump_to_address(self, address: Value<'ctx>, candidates: &[BasicBlock<'ctx>]) {
        built(self.builder.build_indirect_branch(address, candidates));
    }

    pub fn unreachable(self) {
        built(self.builder.build_unreachable());
    }

    pub fn return_value(self, value: Option<Value<'ctx>>) {
        built(self.builder.build_return(value.as_ref().map(|value| value as &dyn BasicValue)));
    }

    pub fn empty_phi(self, ty: Ty<'ctx>) -> PhiValue<'ctx> {
        built(self.builder.build_phi(ty, ""))
    }

    pub fn phi(self, ty: Ty<'ctx>, incoming: impl IntoIterator<Item = (Value<'ctx>, BasicBlock<'ctx>)>) -> Value<'ctx> {
        let phi = self.empty_phi(ty);
        for (value, block) in incoming {
            phi.add_incoming(&[(&value, block)]);
        }
        phi.as_basic_value()
    }

    pub fn annotate(self, instruction: InstructionValue<'ctx>, kind: &str, node: MetadataValue<'ctx>) {
        instruction.set_metadata(node, self.context.get_kind_id(kind)).expect("an annotation is a node");
    }

    /// Removes a block that is empty and that nothing refers to.
    pub fn discard_block(self, block: BasicBlock<'ctx>) {
        assert!(block.get_first_use().is_none() && block.get_first_instruction().is_none());
        // SAFETY: nothing in the module refers to the block, and the caller gives up its handle.
        unsafe { block.delete() }.expect("the block is in a function");
    }
}

/// The instruction that computes `value`, if it is of this kind.
pub fn produced_by(value: Value<'_>, op: Op) -> Option<InstructionValue<'_>> {
    value.as_instruction_value().filter(|instruction| instruction.get_opcode() == op)
}

pub fn is_unused(instruction: InstructionValue<'_>) -> bool {
    instruction.get_first_use().is_none()
}

/// Removes an instruction that nothing uses. The caller gives up its handle.
pub fn erase(instruction: InstructionValue<'_>) {
    assert!(is_unused(instruction));
    instruction.erase_from_basic_block();
}

/// Does nothing to a value that cannot have such flags.
pub fn set_fast_math(value: Value<'_>, flags: u32) {
    // SAFETY: the flags are only set on an instruction that can have them.
    unsafe {
        if flags != 0
            && value.as_instruction_value().is_some()
            && LLVMCanValueUseFastMathFlags(value.as_value_ref()) != 0
        {
            LLVMSetFastMathFlags(value.as_value_ref(), flags);
        }
    }
}

/// The blocks that branch to this one, whose address is not taken.
pub fn predecessors(block: BasicBlock<'_>) -> impl Iterator<Item = BasicBlock<'_>> {
    let uses = std::iter::successors(block.get_first_use(), |it| it.get_next_use());
    uses.filter_map(|it| it.get_user().into_instruction_value().get_parent())
}
