//! The way back from ASR to LLVM IR.

use rustc_hash::FxHashMap;
use typeart_asr::SymbolId;

use crate::ir::{BasicBlock, Value};

/// What each part of a lifted unit came from. The module must not change between lifting and splicing.
#[derive(Default)]
pub struct Origins<'ctx> {
    /// Indexed by `Expr::lifted`. Instructions are numbered in the order in which their body evaluates them.
    pub(crate) values: Vec<Value<'ctx>>,
    /// The address of each function and variable.
    pub(crate) addresses: FxHashMap<SymbolId, Value<'ctx>>,
    pub(crate) blocks: FxHashMap<SymbolId, BasicBlock<'ctx>>,
    /// How many the lifter has made. Any further symbol is a pass's.
    pub(crate) symbols: usize,
}

impl<'ctx> Origins<'ctx> {
    pub(crate) fn number(&mut self, value: Value<'ctx>) -> Option<u32> {
        self.values.push(value);
        u32::try_from(self.values.len() - 1).ok()
    }
}
