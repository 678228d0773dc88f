//! Changing a module's globals.

use inkwell::llvm_sys::core::LLVMConstArray2;
use inkwell::module::{Linkage, Module};
use inkwell::types::{AsTypeRef, BasicTypeEnum};
use inkwell::values::{ArrayValue, AsValueRef, BasicValueEnum, GlobalValue, PointerValue};

use crate::Value;

/// `base + bytes`, as a constant.
pub fn constant_offset<'ctx>(base: GlobalValue<'ctx>, bytes: u64) -> PointerValue<'ctx> {
    let context = base.as_pointer_value().get_type().get_context();
    // SAFETY: one index is valid for any element type.
    unsafe { base.as_pointer_value().const_gep(context.i8_type(), &[context.i64_type().const_int(bytes, false)]) }
}

/// All `items` are constants of the type `element`.
pub fn constant_array<'ctx>(element: BasicTypeEnum<'ctx>, items: &[BasicValueEnum<'ctx>]) -> ArrayValue<'ctx> {
    let mut items: Vec<_> = items.iter().map(AsValueRef::as_value_ref).collect();
    // SAFETY: the pointer and the length are the vector's.
    unsafe { ArrayValue::new(LLVMConstArray2(element.as_type_ref(), items.as_mut_ptr(), items.len() as u64)) }
}

/// Puts `new` in the place of `old`, which is deleted.
pub fn replace_global<'ctx>(old: GlobalValue<'ctx>, new: GlobalValue<'ctx>) {
    old.as_pointer_value().replace_all_uses_with(new.as_pointer_value());
    // SAFETY: nothing uses `old` any more.
    unsafe { old.delete() }
}

/// Adds `items` to one of LLVM's special arrays, such as `llvm.global_ctors`.
pub fn append_to<'ctx>(module: &Module<'ctx>, name: &str, items: &[BasicValueEnum<'ctx>]) -> GlobalValue<'ctx> {
    let old = module.get_global(name);
    let old_items = old.and_then(GlobalValue::get_initializer).map(Value::new).into_iter().flat_map(Value::operands);
    let all: Vec<_> = old_items.map(Value::basic).chain(items.iter().copied()).collect();
    let array = constant_array(items[0].get_type(), &all);
    let new = module.add_global(array.get_type(), None, "");
    new.set_linkage(Linkage::Appending);
    new.set_initializer(&array);
    if let Some(old) = old {
        replace_global(old, new);
    }
    new.set_name(name);
    new
}
