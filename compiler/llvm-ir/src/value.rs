//! Reading values and blocks.

use std::borrow::Cow;
use std::iter::successors;
use std::marker::PhantomData;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMUseRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMTailCallKind};
use inkwell::module::Module;
use typeart_asr::Linkage;

use super::{Class, IrType, Opcode, Predicate, text};

type Getter = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'ctx>(pub(super) LLVMValueRef, PhantomData<&'ctx ()>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BasicBlock<'ctx>(pub(super) LLVMBasicBlockRef, PhantomData<&'ctx ()>);

/// Declares methods that tell a value's class.
macro_rules! classes {
    ($($method:ident => $test:ident),* $(,)?) => {$(
        pub fn $method(self) -> bool {
            // SAFETY: the class tests accept any value.
            !unsafe { $test(self.0) }.is_null()
        }
    )*};
}

impl<'ctx> Value<'ctx> {
    pub(super) fn wrap(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    /// # Safety
    /// `next` must accept `first` and whatever it returns itself.
    unsafe fn list(first: LLVMValueRef, next: Getter) -> impl Iterator<Item = Self> {
        // SAFETY: the caller's promise.
        successors(Self::wrap(first), move |last| Self::wrap(unsafe { next(last.0) }))
    }

    pub fn functions(module: &Module<'ctx>) -> impl Iterator<Item = Self> + use<'ctx> {
        // SAFETY: a list of functions.
        unsafe { Self::list(LLVMGetFirstFunction(module.as_mut_ptr()), LLVMGetNextFunction) }
    }

    pub fn variables(module: &Module<'ctx>) -> impl Iterator<Item = Self> + use<'ctx> {
        // SAFETY: a list of global variables.
        unsafe { Self::list(LLVMGetFirstGlobal(module.as_mut_ptr()), LLVMGetNextGlobal) }
    }

    pub fn aliases(module: &Module<'ctx>) -> impl Iterator<Item = Self> + use<'ctx> {
        // SAFETY: a list of aliases.
        unsafe { Self::list(LLVMGetFirstGlobalAlias(module.as_mut_ptr()), LLVMGetNextGlobalAlias) }
    }

    classes! {
        is_instruction => LLVMIsAInstruction,
        is_argument => LLVMIsAArgument,
        is_constant => LLVMIsAConstant,
        is_global => LLVMIsAGlobalValue,
        is_function => LLVMIsAFunction,
        is_variable => LLVMIsAGlobalVariable,
        is_terminator => LLVMIsATerminatorInst,
        is_user => LLVMIsAUser,
        is_constant_expression => LLVMIsAConstantExpr,
        is_constant_integer => LLVMIsAConstantInt,
    }

    pub fn ty(self) -> IrType<'ctx> {
        // SAFETY: any value has a type.
        IrType::new(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> Cow<'ctx, str> {
        let mut length = 0;
        // SAFETY: LLVM returns the name's bytes, and nothing here renames values.
        unsafe { text(LLVMGetValueName2(self.0, &mut length), length) }
    }

    /// Of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        // SAFETY: each getter is given a value of its class.
        unsafe {
            if self.is_instruction() {
                Some(LLVMGetInstructionOpcode(self.0))
            } else {
                self.is_constant_expression().then(|| LLVMGetConstOpcode(self.0))
            }
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    fn operand_count(self) -> u32 {
        // SAFETY: it is a user.
        if self.is_user() { unsafe { LLVMGetNumOperands(self.0) }.cast_unsigned() } else { 0 }
    }

    pub fn operand(self, index: u32) -> Option<Self> {
        // SAFETY: the index is in range.
        (index < self.operand_count()).then(|| Self::wrap(unsafe { LLVMGetOperand(self.0, index) }))?
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Self> {
        // SAFETY: each index is in range.
        (0..self.operand_count()).filter_map(move |index| Self::wrap(unsafe { LLVMGetOperand(self.0, index) }))
    }

    /// A user appears once for each of its uses.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let present = |usage: LLVMUseRef| (!usage.is_null()).then_some(usage);
        // SAFETY: callers ask about instructions, arguments and globals, which have use lists, and change none meanwhile.
        unsafe {
            successors(present(LLVMGetFirstUse(self.0)), move |&last| present(LLVMGetNextUse(last)))
                .filter_map(|usage| Self::wrap(LLVMGetUser(usage)))
        }
    }

    pub fn only_user(self) -> Option<Self> {
        let mut users = self.users();
        users.next().filter(|_| users.next().is_none())
    }

    /// Of a constant of at most 64 bits, with its sign.
    pub fn integer(self) -> Option<i64> {
        let fits = self.is_constant_integer() && matches!(self.ty().class(), Class::Integer(..=64));
        // SAFETY: it is such a constant.
        fits.then(|| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    pub fn is_zero(self) -> bool {
        // SAFETY: it accepts any value.
        unsafe { LLVMIsNull(self.0) != 0 }
    }

    /// The part of a constant struct or array at this path of indices.
    pub fn element(self, path: &[u32]) -> Option<Self> {
        path.iter().try_fold(self, |whole, &index| {
            let is_aggregate = whole.is_constant() && matches!(whole.ty().class(), Class::Struct | Class::Array);
            // SAFETY: it is a constant aggregate; LLVM answers null for an index out of range.
            is_aggregate.then(|| Self::wrap(unsafe { LLVMGetAggregateElement(whole.0, index) }))?
        })
    }

    /// The characters in a global variable, without a final zero.
    pub fn string(self) -> Option<String> {
        let data = self.initialiser()?;
        let bytes = (0..).map_while(|index| data.element(&[index])?.integer()).map(|byte| byte as u8);
        String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()
    }
}

/// Globals.
impl<'ctx> Value<'ctx> {
    pub fn is_defined(self) -> bool {
        // SAFETY: it is a global.
        self.is_global() && unsafe { LLVMIsDeclaration(self.0) } == 0
    }

    pub fn linkage(self) -> Linkage {
        use LLVMLinkage::*;
        // SAFETY: it is a global.
        match self.is_global().then(|| unsafe { LLVMGetLinkage(self.0) }) {
            Some(LLVMInternalLinkage) => Linkage::Internal,
            Some(LLVMPrivateLinkage) => Linkage::Private,
            Some(LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage) => Linkage::Merged,
            Some(LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage | LLVMExternalWeakLinkage) => Linkage::Weak,
            Some(LLVMAvailableExternallyLinkage) => Linkage::InlineOnly,
            Some(LLVMCommonLinkage) => Linkage::Common,
            _ => Linkage::External,
        }
    }

    pub fn initialiser(self) -> Option<Self> {
        // SAFETY: it is a global variable.
        self.is_variable().then(|| Self::wrap(unsafe { LLVMGetInitializer(self.0) }))?
    }

    pub fn is_read_only(self) -> bool {
        // SAFETY: it is a global variable.
        self.is_variable() && unsafe { LLVMIsGlobalConstant(self.0) } != 0
    }

    pub fn is_thread_local(self) -> bool {
        // SAFETY: it is a global variable.
        self.is_variable() && unsafe { LLVMIsThreadLocal(self.0) } != 0
    }

    /// The type of what a global, an `alloca` or a `byval` parameter is the address of.
    pub fn object_type(self) -> Option<IrType<'ctx>> {
        // SAFETY: each getter is given a value of its class, and `byval` always has a type.
        unsafe {
            if self.is_global() {
                Some(IrType::new(LLVMGlobalGetValueType(self.0)))
            } else if self.is(Opcode::LLVMAlloca) {
                Some(IrType::new(LLVMGetAllocatedType(self.0)))
            } else if self.is_argument() {
                let function = Self::wrap(LLVMGetParamParent(self.0))?;
                let index = function.parameters().position(|parameter| parameter == self)? as u32;
                let kind = LLVMGetEnumAttributeKindForName(c"byval".as_ptr(), c"byval".count_bytes());
                let attribute = LLVMGetEnumAttributeAtIndex(function.0, index + 1, kind);
                (!attribute.is_null()).then(|| IrType::new(LLVMGetTypeAttributeValue(attribute)))
            } else {
                None
            }
        }
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        // SAFETY: a function's list of parameters.
        unsafe {
            let first = if self.is_function() { LLVMGetFirstParam(self.0) } else { std::ptr::null_mut() };
            Self::list(first, LLVMGetNextParam)
        }
    }

    pub fn entry(self) -> Option<BasicBlock<'ctx>> {
        // SAFETY: it is a function.
        self.is_function().then(|| BasicBlock::wrap(unsafe { LLVMGetFirstBasicBlock(self.0) }))?
    }

    /// The blocks of a function that can be reached from themselves.
    pub fn blocks_in_loops(self) -> Vec<BasicBlock<'ctx>> {
        unsafe extern "C" {
            fn typeart_llvm_blocks_in_loops(function: LLVMValueRef, blocks: *mut LLVMBasicBlockRef) -> usize;
        }
        let mut blocks = vec![std::ptr::null_mut(); self.blocks().count()];
        if blocks.is_empty() {
            return Vec::new();
        }
        // SAFETY: a value with blocks is a function, and the vector has room for them all.
        let count = unsafe { typeart_llvm_blocks_in_loops(self.0, blocks.as_mut_ptr()) };
        blocks[..count].iter().copied().filter_map(BasicBlock::wrap).collect()
    }

    pub fn blocks(self) -> impl Iterator<Item = BasicBlock<'ctx>> {
        // SAFETY: a list of blocks.
        successors(self.entry(), |last| BasicBlock::wrap(unsafe { LLVMGetNextBasicBlock(last.0) }))
    }
}

/// Instructions.
impl<'ctx> Value<'ctx> {
    pub fn next(self) -> Option<Self> {
        // SAFETY: it is an instruction.
        self.is_instruction().then(|| Self::wrap(unsafe { LLVMGetNextInstruction(self.0) }))?
    }

    /// The instructions before this one in its block, the nearest first.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        // SAFETY: a list of instructions.
        unsafe {
            Self::list(if self.is_instruction() { self.0 } else { std::ptr::null_mut() }, LLVMGetPreviousInstruction)
        }
        .skip(1)
    }

    pub fn block(self) -> Option<BasicBlock<'ctx>> {
        // SAFETY: it is an instruction.
        self.is_instruction().then(|| BasicBlock::wrap(unsafe { LLVMGetInstructionParent(self.0) }))?
    }

    fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
    }

    pub fn callee(self) -> Option<Self> {
        // SAFETY: it is a call.
        self.is_call().then(|| Self::wrap(unsafe { LLVMGetCalledValue(self.0) }))?
    }

    /// Empty for all but calls by name.
    pub fn callee_name(self) -> Cow<'ctx, str> {
        self.callee().filter(|callee| callee.is_function()).map_or("".into(), Self::name)
    }

    /// Whether this calls a function whose name starts with `prefix`.
    pub fn calls(self, prefix: &str) -> bool {
        self.callee_name().starts_with(prefix)
    }

    /// Whether this is a call that has the attribute, or whose callee has it.
    pub fn calls_with_attribute(self, kind: u32) -> bool {
        // SAFETY: a value with a callee is a call site, and the callee is checked to be a function.
        self.callee().is_some_and(|callee| unsafe {
            !LLVMGetCallSiteEnumAttribute(self.0, LLVMAttributeFunctionIndex, kind).is_null()
                || callee.is_function()
                    && !LLVMGetEnumAttributeAtIndex(callee.0, LLVMAttributeFunctionIndex, kind).is_null()
        })
    }

    /// The function that an instruction is in.
    pub fn function(self) -> Option<Self> {
        // SAFETY: it accepts any block.
        Self::wrap(unsafe { LLVMGetBasicBlockParent(self.block()?.0) })
    }

    pub fn signature(self) -> Option<IrType<'ctx>> {
        // SAFETY: it is a call.
        self.is_call().then(|| IrType::new(unsafe { LLVMGetCalledFunctionType(self.0) }))
    }

    pub fn arguments(self) -> Vec<Self> {
        // SAFETY: it is a call.
        let count = if self.is_call() { unsafe { LLVMGetNumArgOperands(self.0) } } else { 0 };
        self.operands().take(count as usize).collect()
    }

    /// Nothing may come between such a call and its return.
    pub fn must_be_last(self) -> bool {
        // SAFETY: it is a call instruction.
        self.is(Opcode::LLVMCall)
            && unsafe { LLVMGetTailCallKind(self.0) } == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// For an atomic instruction: whether it is more than relaxed.
    pub fn atomic_order(self) -> Option<bool> {
        use Opcode::{LLVMAtomicCmpXchg, LLVMAtomicRMW, LLVMFence, LLVMLoad, LLVMStore};
        use inkwell::llvm_sys::LLVMAtomicOrdering::*;
        // SAFETY: each getter is given an instruction of its class.
        let ordering = unsafe {
            match self.opcode()? {
                LLVMLoad | LLVMStore | LLVMFence | LLVMAtomicRMW => LLVMGetOrdering(self.0),
                LLVMAtomicCmpXchg => LLVMGetCmpXchgSuccessOrdering(self.0),
                _ => return None,
            }
        };
        (ordering != LLVMAtomicOrderingNotAtomic)
            .then_some(!matches!(ordering, LLVMAtomicOrderingUnordered | LLVMAtomicOrderingMonotonic))
    }

    pub fn has_no_signed_wrap(self) -> bool {
        let can_wrap = matches!(self.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMMul));
        // SAFETY: it is an instruction that can have the flag.
        can_wrap && self.is_instruction() && unsafe { LLVMGetNSW(self.0) } != 0
    }

    pub fn predicate(self) -> Option<Predicate> {
        // SAFETY: it is a comparison of integers or pointers.
        self.is(Opcode::LLVMICmp).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// The type that a `getelementptr` steps through.
    pub fn indexed_type(self) -> Option<IrType<'ctx>> {
        // SAFETY: it is one.
        self.is(Opcode::LLVMGetElementPtr).then(|| IrType::new(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// The field that an `insertvalue` sets, or sets a part of.
    pub fn inserted_field(self) -> Option<u32> {
        // SAFETY: it is one, and each has an index.
        self.is(Opcode::LLVMInsertValue).then(|| unsafe { *LLVMGetIndices(self.0) })
    }

    /// What a phi yields when it is reached from `block`.
    pub fn incoming(self, block: BasicBlock<'ctx>) -> Option<Self> {
        // SAFETY: it is a phi, and each index is in range.
        unsafe {
            let count = if self.is(Opcode::LLVMPHI) { LLVMCountIncoming(self.0) } else { 0 };
            self.operand((0..count).find(|&index| LLVMGetIncomingBlock(self.0, index) == block.0)?)
        }
    }

    /// Where a terminator can go: first a branch's "then", a switch's default, or an invoke's normal destination.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = BasicBlock<'ctx>> {
        // SAFETY: it is a terminator, and each index is in range.
        unsafe {
            let count = if self.is_terminator() { LLVMGetNumSuccessors(self.0) } else { 0 };
            (0..count).filter_map(move |index| BasicBlock::wrap(LLVMGetSuccessor(self.0, index)))
        }
    }

    /// The block that only this `invoke` leads to, when its callee returns.
    pub fn continuation(self) -> Option<BasicBlock<'ctx>> {
        let block = self.successors().next().filter(|_| self.is(Opcode::LLVMInvoke))?;
        block.as_value().only_user().map(|_| block)
    }
}

impl<'ctx> BasicBlock<'ctx> {
    pub(super) fn wrap(raw: LLVMBasicBlockRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub(super) fn as_value(self) -> Value<'ctx> {
        // SAFETY: a block is a value.
        Value(unsafe { LLVMBasicBlockAsValue(self.0) }, PhantomData)
    }

    pub fn instructions(self) -> impl Iterator<Item = Value<'ctx>> {
        // SAFETY: a list of instructions.
        unsafe { Value::list(LLVMGetFirstInstruction(self.0), LLVMGetNextInstruction) }
    }

    pub fn is_entry(self) -> bool {
        // SAFETY: it accepts any block of a function.
        unsafe { LLVMGetPreviousBasicBlock(self.0) }.is_null()
    }

    pub fn terminator(self) -> Option<Value<'ctx>> {
        // SAFETY: it accepts any block.
        Value::wrap(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }
}
