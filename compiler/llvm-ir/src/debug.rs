//! Reading debug information. The C API has few getters for it, so most fields are read by their position among a
//! node's operands, as LLVM 22's `DebugInfoMetadata.h` lays them out.

use std::borrow::Cow;
use std::ffi::CStr;
use std::iter::successors;
use std::marker::PhantomData;

use inkwell::llvm_sys::LLVMDbgRecordKind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::LLVMMetadataKind::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMDbgRecordRef, LLVMMetadataRef, LLVMValueRef};
use inkwell::module::Module;

use super::{Value, text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node<'ctx> {
    raw: LLVMMetadataRef,
    context: LLVMContextRef,
    lifetime: PhantomData<&'ctx ()>,
}

/// DWARF's tags, as far as they differ here.
#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    Array,
    Class,
    Struct,
    Union,
    Enumeration,
    Member,
    Inheritance,
    Pointer,
    String,
    Basic,
    Typedef,
    Const,
    /// `volatile`, `restrict` or `_Atomic`.
    Qualifier,
    Namespace,
    CommonBlock,
    Other,
}

/// Says where a source variable lives: at `address`, after `expression` has been applied to that.
#[derive(Clone, Copy)]
pub struct Declaration<'ctx> {
    pub variable: Node<'ctx>,
    pub address: Value<'ctx>,
    pub expression: Node<'ctx>,
}

impl<'ctx> Node<'ctx> {
    fn new(raw: LLVMMetadataRef, context: LLVMContextRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self { raw, context, lifetime: PhantomData })
    }

    fn of_value(value: LLVMValueRef) -> Option<Self> {
        let value = Value::wrap(value)?;
        // SAFETY: any value can be seen as metadata.
        value.node(unsafe { LLVMValueAsMetadata(value.0) })
    }

    pub fn compile_unit(module: &Module<'ctx>) -> Option<Self> {
        use inkwell::values::AsValueRef;
        Self::of_value(module.get_global_metadata("llvm.dbg.cu").first()?.as_value_ref())
    }

    fn kind(self) -> LLVMMetadataKind {
        // SAFETY: any metadata has a kind.
        unsafe { LLVMGetMetadataKind(self.raw) }
    }

    fn as_value(self) -> LLVMValueRef {
        // SAFETY: the node belongs to the context.
        unsafe { LLVMMetadataAsValue(self.context, self.raw) }
    }

    fn is_type(self) -> bool {
        matches!(
            self.kind(),
            LLVMDIBasicTypeMetadataKind
                | LLVMDIDerivedTypeMetadataKind
                | LLVMDICompositeTypeMetadataKind
                | LLVMDIStringTypeMetadataKind
        )
    }

    fn is_variable(self) -> bool {
        matches!(self.kind(), LLVMDILocalVariableMetadataKind | LLVMDIGlobalVariableMetadataKind)
    }

    fn operand_count(self) -> u32 {
        let is_leaf = matches!(
            self.kind(),
            LLVMMDStringMetadataKind
                | LLVMConstantAsMetadataMetadataKind
                | LLVMLocalAsMetadataMetadataKind
                | LLVMDIArgListMetadataKind
        );
        // SAFETY: all other metadata are nodes.
        if is_leaf { 0 } else { unsafe { LLVMGetMDNodeNumOperands(self.as_value()) } }
    }

    /// A constant, metadata wrapped as a value, or nothing.
    fn operand(self, index: u32) -> Option<Value<'ctx>> {
        // SAFETY: the index is in range.
        (index < self.operand_count()).then(|| Value::wrap(unsafe { LLVMGetOperand(self.as_value(), index) }))?
    }

    fn child(self, index: u32) -> Option<Self> {
        Self::of_value(self.operand(index)?.0)
    }

    fn string(self, index: u32) -> Cow<'ctx, str> {
        let mut length = 0;
        // SAFETY: LLVM answers null for anything but a string, whose bytes the context owns.
        self.operand(index).map_or("".into(), |it| unsafe { text(LLVMGetMDString(it.0, &mut length), length as usize) })
    }

    fn list(self, index: u32) -> impl Iterator<Item = Self> {
        self.child(index).into_iter().flat_map(|list| (0..list.operand_count()).filter_map(move |at| list.child(at)))
    }

    /// The only way to a basic type's encoding, a unit's language and an expression's operations. It is slow.
    pub fn printed(self) -> String {
        // SAFETY: LLVM returns a C string, which is freed once.
        unsafe {
            let message = LLVMPrintValueToString(self.as_value());
            let printed = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeMessage(message);
            printed
        }
    }

    pub fn tag(self) -> Tag {
        match self.kind() {
            LLVMDINamespaceMetadataKind => return Tag::Namespace,
            LLVMDICommonBlockMetadataKind => return Tag::CommonBlock,
            _ if !self.is_type() => return Tag::Other,
            _ => {}
        }
        // SAFETY: a type has a tag.
        match unsafe { LLVMGetDINodeTag(self.raw) } {
            0x01 => Tag::Array,
            0x02 => Tag::Class,
            0x04 => Tag::Enumeration,
            0x0d => Tag::Member,
            0x0f | 0x10 | 0x42 => Tag::Pointer,
            0x12 => Tag::String,
            0x13 => Tag::Struct,
            0x16 | 0x4309 => Tag::Typedef,
            0x17 => Tag::Union,
            0x1c => Tag::Inheritance,
            0x24 => Tag::Basic,
            0x26 => Tag::Const,
            0x35 | 0x37 | 0x47 => Tag::Qualifier,
            _ => Tag::Other,
        }
    }

    /// Of a variable, type, function, namespace or COMMON block.
    pub fn name(self) -> Cow<'ctx, str> {
        self.string(if self.is_variable() { 1 } else { 2 })
    }

    /// Of a variable, type or namespace.
    pub fn scope(self) -> Option<Self> {
        self.child(if self.is_variable() { 0 } else { 1 })
    }

    /// A variable's or member's type, or the type that another is made from. None stands for `void`.
    pub fn base(self) -> Option<Self> {
        match self.kind() {
            LLVMDIDerivedTypeMetadataKind | LLVMDICompositeTypeMetadataKind => self.child(5),
            _ if self.is_variable() => self.child(3),
            _ => None,
        }
    }

    /// A record's members, bases and methods, or an array's dimensions.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.list(6)
    }

    /// Whether an array is reached through a descriptor.
    pub fn is_described(self) -> bool {
        self.tag() == Tag::Array && self.operand(11).is_some()
    }

    /// Of one of an array's dimensions, if it is fixed.
    pub fn length(self) -> Option<u64> {
        u64::try_from(self.operand(0)?.integer()?).ok()
    }

    pub fn first_template_argument(self) -> Option<Self> {
        self.list(8).next()?.child(1)
    }

    /// The texts of a record's `btf_decl_tag` attributes.
    pub fn annotations(self) -> impl Iterator<Item = Cow<'ctx, str>> {
        self.list(15).map(|annotation| annotation.string(1))
    }

    pub fn bits(self) -> u64 {
        // SAFETY: it is a type.
        if self.is_type() { unsafe { LLVMDITypeGetSizeInBits(self.raw) } } else { 0 }
    }

    pub fn bit_offset(self) -> u64 {
        // SAFETY: it is a type.
        if self.is_type() { unsafe { LLVMDITypeGetOffsetInBits(self.raw) } } else { 0 }
    }

    fn has(self, flag: LLVMDIFlags) -> bool {
        // SAFETY: it is a type.
        self.is_type() && unsafe { LLVMDITypeGetFlags(self.raw) } & flag != 0
    }

    pub fn is_incomplete(self) -> bool {
        self.has(LLVMDIFlagFwdDecl)
    }

    pub fn is_virtual(self) -> bool {
        self.has(LLVMDIFlagVirtual)
    }

    pub fn is_static(self) -> bool {
        self.has(LLVMDIFlagStaticMember)
    }

    pub fn is_bit_field(self) -> bool {
        self.has(LLVMDIFlagBitField)
    }

    pub fn is_vector(self) -> bool {
        self.has(LLVMDIFlagVector)
    }

    /// The file, line and column of a location, variable, type, function or unit.
    pub fn position(self) -> Option<(Self, u32, u32)> {
        let raw = self.raw;
        // SAFETY: each getter is given a node of its class; types, functions and units are scopes.
        let (file, line, column) = unsafe {
            match self.kind() {
                LLVMDILocationMetadataKind => (
                    LLVMDIScopeGetFile(LLVMDILocationGetScope(raw)),
                    LLVMDILocationGetLine(raw),
                    LLVMDILocationGetColumn(raw),
                ),
                LLVMDISubprogramMetadataKind => (LLVMDIScopeGetFile(raw), LLVMDISubprogramGetLine(raw), 0),
                LLVMDICompileUnitMetadataKind => (LLVMDIScopeGetFile(raw), 0, 0),
                _ if self.is_variable() => (LLVMDIVariableGetFile(raw), LLVMDIVariableGetLine(raw), 0),
                _ if self.is_type() => (LLVMDIScopeGetFile(raw), LLVMDITypeGetLine(raw), 0),
                _ => return None,
            }
        };
        Some((Self::new(file, self.context)?, line, column))
    }

    /// Of a location in inlined code: that of the call.
    pub fn inlined_at(self) -> Option<Self> {
        let is_location = matches!(self.kind(), LLVMDILocationMetadataKind);
        // SAFETY: it is a location.
        is_location.then(|| Self::new(unsafe { LLVMDILocationGetInlinedAt(self.raw) }, self.context))?
    }

    /// Gives this location to the code that `builder` makes from now on.
    pub fn become_current(self, builder: &inkwell::builder::Builder<'ctx>) {
        assert!(matches!(self.kind(), LLVMDILocationMetadataKind));
        // SAFETY: it is a location.
        unsafe { LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), self.raw) }
    }

    /// Of a file: its name, and the folder that this is relative to.
    pub fn path(self) -> (Cow<'ctx, str>, Cow<'ctx, str>) {
        (self.string(0), self.string(1))
    }
}

impl<'ctx> Value<'ctx> {
    fn node(self, raw: LLVMMetadataRef) -> Option<Node<'ctx>> {
        // SAFETY: any type knows its context.
        (!raw.is_null()).then(|| Node::new(raw, unsafe { LLVMGetTypeContext(self.ty().0) }))?
    }

    /// An instruction's location, or a function's description.
    pub fn source(self) -> Option<Node<'ctx>> {
        // SAFETY: each getter is given a value of its class.
        unsafe {
            if self.is_instruction() {
                self.node(LLVMInstructionGetDebugLoc(self.0))
            } else {
                self.is_function().then(|| self.node(LLVMGetSubprogram(self.0)))?
            }
        }
    }

    /// The integer that opens the metadata of this kind.
    pub fn tag(self, kind: u32) -> Option<u64> {
        self.attachment(kind)?.length()
    }

    /// An instruction's or a global variable's metadata of this kind.
    pub fn attachment(self, kind: u32) -> Option<Node<'ctx>> {
        if self.is_variable() {
            return self.global_metadata().into_iter().find_map(|(other, node)| (other == kind).then_some(node));
        }
        // SAFETY: it is an instruction.
        self.is_instruction().then(|| Node::of_value(unsafe { LLVMGetMetadata(self.0, kind) }))?
    }

    /// The variables that are declared just before an instruction, or that lie in a global.
    pub fn declarations(self) -> Vec<Declaration<'ctx>> {
        if self.is_variable() {
            return self.global_declarations();
        }
        let present = |record: LLVMDbgRecordRef| (!record.is_null()).then_some(record);
        // SAFETY: it is an instruction, and only the records of variables are asked for one.
        unsafe {
            let first = self.is_instruction().then(|| present(LLVMGetFirstDbgRecord(self.0))).flatten();
            let records = successors(first, |&last| present(LLVMGetNextDbgRecord(last)));
            let declarations = records
                .filter(|&record| matches!(LLVMDbgRecordGetKind(record), LLVMDbgRecordKind::LLVMDbgRecordDeclare));
            let read = |record| {
                Some(Declaration {
                    variable: self.node(LLVMDbgVariableRecordGetVariable(record))?,
                    address: Value::wrap(LLVMDbgVariableRecordGetValue(record, 0))?,
                    expression: self.node(LLVMDbgVariableRecordGetExpression(record))?,
                })
            };
            declarations.filter_map(read).collect()
        }
    }

    /// Each node with its kind.
    fn global_metadata(self) -> Vec<(u32, Node<'ctx>)> {
        let mut count = 0;
        // SAFETY: it is a global; each index is in range; the entries are freed once, after their last use.
        unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
            let entry = |at| {
                let node = self.node(LLVMValueMetadataEntriesGetMetadata(entries, at))?;
                Some((LLVMValueMetadataEntriesGetKind(entries, at), node))
            };
            let nodes = (0..count as u32).filter_map(entry).collect();
            LLVMDisposeValueMetadataEntries(entries);
            nodes
        }
    }

    fn global_declarations(self) -> Vec<Declaration<'ctx>> {
        let nodes = self.global_metadata().into_iter().map(|(_, node)| node);
        let pairs = nodes.filter(|node| matches!(node.kind(), LLVMDIGlobalVariableExpressionMetadataKind));
        pairs
            .filter_map(|pair| {
                Some(Declaration { variable: pair.child(0)?, address: self, expression: pair.child(1)? })
            })
            .collect()
    }
}
