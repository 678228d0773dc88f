//! Lowers verified ASR to LLVM IR.
//!
//! The optimiser gets the facts that Clang would give it for the same source, in much the same shape, so that both
//! arrive at the same code. `unit` walks the symbols, `function` the bodies.

mod aliasing;
mod attributes;
pub mod checks;
mod constants;
mod debug;
mod function;
mod object;
mod signature;
pub mod spelling;
mod symbols;
mod tracking;
mod types;
mod unit;

use inkwell::context::Context;
use inkwell::module::Module;
use typeart_asr::Verified;
use typeart_llvm_ir::build as ir;

pub use attributes::READS_ALL_MEMORY;
pub use object::{EmitError, write_object};
pub use typeart_runtime_calls::Layouts;

/// A unit as unoptimised LLVM IR.
pub struct Lowered<'ctx> {
    pub module: Module<'ctx>,
    /// The layouts that the module carries, for `types.yaml`.
    pub types: Vec<typeart_layout::Type>,
}

/// The one way in which lowering can fail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: not implemented: {what}")]
pub struct NotImplemented {
    /// `file:line:column`
    pub location: String,
    pub what: String,
}

/// It recurses as deeply as the unit nests: see [`typeart_asr::with_deep_stack`].
pub fn lower<'ctx>(
    context: &'ctx Context,
    unit: Verified<'_>,
    layouts: &Layouts<'_>,
) -> Result<Lowered<'ctx>, NotImplemented> {
    let module = unit::empty_module(context, &unit)?;
    let builder = context.create_builder();
    let types = unit::UnitLowering::new(ir::Ir::new(&module, &builder), &unit, layouts).run()?;
    Ok(Lowered { module, types })
}
