//! LLVM's builder of debug information. inkwell's has no bit-fields, qualifiers or arrays of run-time length.

use std::ffi::c_char;
use std::marker::PhantomData;
use std::ptr::null_mut;

use inkwell::llvm_sys::core::{
    LLVMGlobalSetMetadata, LLVMMDNodeInContext2, LLVMMetadataAsValue, LLVMSetCurrentDebugLocation2, LLVMValueAsMetadata,
};
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMDIBuilderRef, LLVMMetadataRef};
use inkwell::values::{AsValueRef, FunctionValue, GlobalValue, MetadataValue};

use super::{Ir, Value};

unsafe extern "C" {
    fn typeart_llvm_compile_unit(
        builder: LLVMDIBuilderRef,
        file: LLVMMetadataRef,
        producer: *const c_char,
        optimised: bool,
        full: bool,
    ) -> LLVMMetadataRef;
    fn typeart_llvm_retain_type(builder: LLVMDIBuilderRef, ty: LLVMMetadataRef);
    fn typeart_llvm_variable_subrange(builder: LLVMDIBuilderRef, count: LLVMMetadataRef) -> LLVMMetadataRef;
}

const PRODUCER: &str = concat!("typeart-rs ", env!("CARGO_PKG_VERSION"), "\0");
const DW_TAG_STRUCTURE: u32 = 0x13;
const DW_TAG_UNION: u32 = 0x17;
const DEBUG_KIND: u32 = 0;

/// A piece of debug information, or none, which as a type is `void`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Node<'ctx>(LLVMMetadataRef, PhantomData<&'ctx ()>);

impl Node<'_> {
    pub const NONE: Self = Self(null_mut(), PhantomData);
}

/// A name, and where it is declared.
#[derive(Clone, Copy)]
pub struct Source<'n, 'ctx> {
    pub name: &'n str,
    pub scope: Node<'ctx>,
    pub file: Node<'ctx>,
    pub line: u32,
}

/// Sizes and offsets are in bits.
pub struct Member<'ctx> {
    pub ty: Node<'ctx>,
    pub offset: u64,
    pub size: u64,
    /// Of a bit-field: where its unit starts.
    pub unit: Option<u64>,
}

pub struct DebugBuilder<'a, 'ctx> {
    raw: LLVMDIBuilderRef,
    ir: Ir<'a, 'ctx>,
}

/// Calls a function of the C interface that makes a node.
macro_rules! make {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the builder and the nodes are live, and each pointer comes with its length.
        Node(unsafe { $function($($argument),*) }, PhantomData)
    };
}

fn chars(text: &str) -> *const c_char {
    text.as_ptr().cast()
}

/// LLVM only reads these lists.
fn list(nodes: &[Node<'_>]) -> *mut LLVMMetadataRef {
    nodes.as_ptr().cast_mut().cast()
}

impl<'a, 'ctx> DebugBuilder<'a, 'ctx> {
    pub fn new(ir: Ir<'a, 'ctx>) -> Self {
        // SAFETY: the module outlives `'a`.
        Self { raw: unsafe { LLVMCreateDIBuilder(ir.module.as_mut_ptr()) }, ir }
    }

    pub fn file(&self, path: &str, directory: &str) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateFile(self.raw, chars(path), path.len(), chars(directory), directory.len()))
    }

    pub fn compile_unit(&self, file: Node<'ctx>, optimised: bool, full: bool) -> Node<'ctx> {
        make!(typeart_llvm_compile_unit(self.raw, file.0, chars(PRODUCER), optimised, full))
    }

    /// Describes a definition; without a `function`, one that was inlined. `scope_line` is where its body starts.
    pub fn function(
        &self,
        function: Option<FunctionValue<'ctx>>,
        at: Source<'_, 'ctx>,
        ty: Node<'ctx>,
        scope_line: u32,
        local: bool,
        optimised: bool,
    ) -> Node<'ctx> {
        let node = make!(LLVMDIBuilderCreateFunction(
            self.raw,
            at.scope.0,
            chars(at.name),
            at.name.len(),
            chars(""),
            0,
            at.file.0,
            at.line,
            ty.0,
            local.into(),
            1,
            scope_line,
            LLVMDIFlagPrototyped,
            optimised.into(),
        ));
        if let Some(function) = function {
            // SAFETY: the node is a subprogram.
            unsafe { LLVMSetSubprogram(function.as_value_ref(), node.0) };
        }
        node
    }

    pub fn block(&self, parent: Node<'ctx>, file: Node<'ctx>, line: u32, column: u32) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateLexicalBlock(self.raw, parent.0, file.0, line, column))
    }

    /// The part of a scope that lies in another file.
    pub fn scope_in_file(&self, scope: Node<'ctx>, file: Node<'ctx>) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateLexicalBlockFile(self.raw, scope.0, file.0, 0))
    }

    pub fn location(&self, scope: Node<'ctx>, line: u32, column: u32, inlined_at: Node<'ctx>) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateDebugLocation(self.ir.context.raw(), line, column, scope.0, inlined_at.0))
    }

    /// `argument` counts parameters from 1.
    pub fn local(&self, at: Source<'_, 'ctx>, ty: Node<'ctx>, argument: Option<u32>, artificial: bool) -> Node<'ctx> {
        let (name, length) = (chars(at.name), at.name.len());
        let flags = if artificial { LLVMDIFlagArtificial } else { LLVMDIFlagZero };
        match argument {
            Some(number) => make!(LLVMDIBuilderCreateParameterVariable(
                self.raw, at.scope.0, name, length, number, at.file.0, at.line, ty.0, 1, flags
            )),
            None => make!(LLVMDIBuilderCreateAutoVariable(
                self.raw, at.scope.0, name, length, at.file.0, at.line, ty.0, 1, flags, 0
            )),
        }
    }

    /// Says, at the end of the current block, where a local lives.
    pub fn declare(&self, local: Node<'ctx>, address: Value<'ctx>, location: Node<'ctx>) {
        let (address, block) = (address.as_value_ref(), self.ir.current_block().as_mut_ptr());
        // SAFETY: the nodes are a variable, an expression and a location.
        unsafe {
            LLVMDIBuilderInsertDeclareRecordAtEnd(self.raw, address, local.0, self.itself().0, location.0, block)
        };
    }

    pub fn global(&self, variable: GlobalValue<'ctx>, at: Source<'_, 'ctx>, ty: Node<'ctx>, local: bool) {
        let node: Node<'ctx> = make!(LLVMDIBuilderCreateGlobalVariableExpression(
            self.raw,
            at.scope.0,
            chars(at.name),
            at.name.len(),
            chars(""),
            0,
            at.file.0,
            at.line,
            ty.0,
            local.into(),
            self.itself().0,
            null_mut(),
            0,
        ));
        // SAFETY: a variable is a global object.
        unsafe { LLVMGlobalSetMetadata(variable.as_value_ref(), DEBUG_KIND, node.0) }
    }

    /// The empty expression.
    fn itself(&self) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateExpression(self.raw, null_mut(), 0))
    }

    pub fn basic_type(&self, name: &str, bits: u64, encoding: u32) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateBasicType(self.raw, chars(name), name.len(), bits, encoding, LLVMDIFlagZero))
    }

    pub fn pointer_type(&self, pointee: Node<'ctx>) -> Node<'ctx> {
        make!(LLVMDIBuilderCreatePointerType(self.raw, pointee.0, 64, 0, 0, chars(""), 0))
    }

    pub fn qualified_type(&self, tag: u32, ty: Node<'ctx>) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateQualifiedType(self.raw, tag, ty.0))
    }

    /// A count of -1 is unknown.
    pub fn dimension(&self, count: i64) -> Node<'ctx> {
        make!(LLVMDIBuilderGetOrCreateSubrange(self.raw, 0, count))
    }

    pub fn variable_dimension(&self, count: Node<'ctx>) -> Node<'ctx> {
        make!(typeart_llvm_variable_subrange(self.raw, count.0))
    }

    pub fn array_type(&self, element: Node<'ctx>, bits: u64, dimensions: &[Node<'ctx>]) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateArrayType(self.raw, bits, 0, element.0, list(dimensions), dimensions.len() as u32))
    }

    pub fn vector_type(&self, lane: Node<'ctx>, bits: u64, lanes: u32) -> Node<'ctx> {
        let dimensions = [self.dimension(lanes.into())];
        make!(LLVMDIBuilderCreateVectorType(self.raw, bits, 0, lane.0, list(&dimensions), 1))
    }

    /// The result, then the parameters.
    pub fn function_type(&self, types: &[Node<'ctx>]) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateSubroutineType(self.raw, null_mut(), list(types), types.len() as u32, LLVMDIFlagZero))
    }

    pub fn enumerator(&self, name: &str, value: i64, unsigned: bool) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateEnumerator(self.raw, chars(name), name.len(), value, unsigned.into()))
    }

    pub fn enumeration(&self, at: Source<'_, 'ctx>, base: Node<'ctx>, bits: u64, values: &[Node<'ctx>]) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateEnumerationType(
            self.raw,
            at.scope.0,
            chars(at.name),
            at.name.len(),
            at.file.0,
            at.line,
            bits,
            0,
            list(values),
            values.len() as u32,
            base.0,
        ))
    }

    pub fn type_alias(&self, at: Source<'_, 'ctx>, ty: Node<'ctx>) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateTypedef(
            self.raw,
            ty.0,
            chars(at.name),
            at.name.len(),
            at.file.0,
            at.line,
            at.scope.0,
            0
        ))
    }

    /// Keeps a type although no variable has it.
    pub fn retain(&self, ty: Node<'ctx>) {
        // SAFETY: the node is a type.
        unsafe { typeart_llvm_retain_type(self.raw, ty.0) }
    }

    pub fn incomplete_record(&self, at: Source<'_, 'ctx>, union: bool) -> Node<'ctx> {
        let tag = if union { DW_TAG_UNION } else { DW_TAG_STRUCTURE };
        make!(LLVMDIBuilderCreateForwardDecl(
            self.raw,
            tag,
            chars(at.name),
            at.name.len(),
            at.scope.0,
            at.file.0,
            at.line,
            0,
            0,
            0,
            chars(""),
            0
        ))
    }

    /// Stands for a record while its members are described. [`Self::complete_record`] uses it up.
    pub fn unfinished_record(&self) -> Node<'ctx> {
        make!(LLVMDIBuilderCreateReplaceableCompositeType(
            self.raw,
            DW_TAG_STRUCTURE,
            chars(""),
            0,
            null_mut(),
            null_mut(),
            0,
            0,
            0,
            0,
            LLVMDIFlagZero,
            chars(""),
            0
        ))
    }

    pub fn member(&self, at: Source<'_, 'ctx>, Member { ty, offset, size, unit }: Member<'ctx>) -> Node<'ctx> {
        let (name, length) = (chars(at.name), at.name.len());
        match unit {
            Some(unit) => make!(LLVMDIBuilderCreateBitFieldMemberType(
                self.raw,
                at.scope.0,
                name,
                length,
                at.file.0,
                at.line,
                size,
                offset,
                unit,
                LLVMDIFlagZero,
                ty.0
            )),
            None => make!(LLVMDIBuilderCreateMemberType(
                self.raw,
                at.scope.0,
                name,
                length,
                at.file.0,
                at.line,
                size,
                0,
                offset,
                LLVMDIFlagZero,
                ty.0
            )),
        }
    }

    pub fn complete_record(
        &self,
        unfinished: Node<'ctx>,
        at: Source<'_, 'ctx>,
        union: bool,
        bits: u64,
        members: &[Node<'ctx>],
    ) -> Node<'ctx> {
        let (name, length, count) = (chars(at.name), at.name.len(), members.len() as u32);
        let record = if union {
            make!(LLVMDIBuilderCreateUnionType(
                self.raw,
                at.scope.0,
                name,
                length,
                at.file.0,
                at.line,
                bits,
                0,
                LLVMDIFlagZero,
                list(members),
                count,
                0,
                chars(""),
                0,
            ))
        } else {
            make!(LLVMDIBuilderCreateStructType(
                self.raw,
                at.scope.0,
                name,
                length,
                at.file.0,
                at.line,
                bits,
                0,
                LLVMDIFlagZero,
                null_mut(),
                list(members),
                count,
                0,
                null_mut(),
                chars(""),
                0,
            ))
        };
        // SAFETY: `unfinished` is a temporary node, which the caller gives up.
        unsafe { LLVMMetadataReplaceAllUsesWith(unfinished.0, record.0) };
        record
    }
}

impl Drop for DebugBuilder<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: the builder is not used again.
        unsafe {
            LLVMDIBuilderFinalize(self.raw);
            LLVMDisposeDIBuilder(self.raw);
        }
    }
}

impl<'ctx> Ir<'_, 'ctx> {
    /// The location that instructions get from here on.
    pub fn set_location(self, location: Node<'ctx>) {
        // SAFETY: it takes a location or null.
        unsafe { LLVMSetCurrentDebugLocation2(self.builder.as_mut_ptr(), location.0) }
    }

    /// What identifies a loop: a node that starts with itself, followed by the loop's location and properties.
    pub fn loop_identity(self, location: Node<'ctx>, property: Option<MetadataValue<'ctx>>) -> MetadataValue<'ctx> {
        let context = self.context.raw();
        // SAFETY: the temporary node is replaced, which frees it; a node that refers to itself is never merged.
        unsafe {
            let itself = LLVMTemporaryMDNode(context, null_mut(), 0);
            let property = property.map_or(null_mut(), |property| LLVMValueAsMetadata(property.as_value_ref()));
            let mut operands: Vec<_> =
                [itself, location.0, property].into_iter().filter(|node| !node.is_null()).collect();
            let node = LLVMMDNodeInContext2(context, operands.as_mut_ptr(), operands.len());
            LLVMMetadataReplaceAllUsesWith(itself, node);
            MetadataValue::new(LLVMMetadataAsValue(context, node))
        }
    }
}
