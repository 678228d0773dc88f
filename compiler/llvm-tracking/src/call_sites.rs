//! Keeps the optimiser from taking a call's line out of the stack, by merging it with another or making it a jump.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module;
use inkwell::values::{CallSiteValue, FunctionValue, LLVMTailCallKind};

use crate::entry::attribute;
use crate::ir::{Class, Opcode, Value};

pub fn keep_call_site(call: CallSiteValue<'_>) {
    let context = call.get_called_fn_type().get_context();
    call.add_attribute(AttributeLoc::Function, attribute(context, "nomerge", 0));
    set_tail_kind(Value::new(call), LLVMTailCallKind::LLVMTailCallKindNoTail);
}

/// Before optimisation: another unit's function may be a wrapper of the target API, unless it is known not to unwind.
///
/// Its calls are not marked as [`keep_call_site`] does, since LLVM would then not simplify those of `pow` and its kin.
pub fn keep_external_calls(module: &Module<'_>) {
    for function in declarations(module).filter(|&it| !has(it, "nounwind") && !has(it, "noreturn")) {
        function.add_attribute(AttributeLoc::Function, attribute(module.get_context(), "nomerge", 0));
    }
}

/// After optimisation. A jump that passes on a result to a function of the caller's own type may be part of a recursion
/// that must take no stack.
pub(crate) fn undo_jumps(module: &Module<'_>) {
    for callee in declarations(module).filter(|&it| has(it, "nomerge")).map(Value::new) {
        let may_loop = |call: Value<'_>| {
            call.function().and_then(Value::object_type) == call.signature() && call.ty().class() != Class::Void
        };
        for call in callee.users().filter(|&user| user.callee() == Some(callee) && !may_loop(user)) {
            set_tail_kind(call, LLVMTailCallKind::LLVMTailCallKindNone);
        }
    }
}

fn declarations<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = FunctionValue<'ctx>> {
    Value::functions(module).filter(|function| !function.is_defined()).filter_map(Value::as_function)
}

fn has(function: FunctionValue<'_>, name: &str) -> bool {
    function.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name)).is_some()
}

fn set_tail_kind(call: Value<'_>, kind: LLVMTailCallKind) {
    let is_free = |site: &CallSiteValue<'_>| {
        matches!(
            site.get_tail_call_kind(),
            LLVMTailCallKind::LLVMTailCallKindNone | LLVMTailCallKind::LLVMTailCallKindTail
        )
    };
    call.call_site()
        .filter(|site| call.is(Opcode::LLVMCall) && is_free(site))
        .inspect(|it| it.set_tail_call_kind(kind));
}
