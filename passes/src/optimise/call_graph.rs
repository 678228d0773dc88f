//! Who calls whom by name.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::flow::library;
use crate::heap::allocators::standard;
use crate::manager::Context;
use crate::usage::for_each_expr;

/// How many bytes of arrays and records a pass may add to a function's frame, and to one that may recurse.
const FRAME_GROWTH: u64 = 4096;
const RECURSIVE_FRAME_GROWTH: u64 = 64;

/// Functions are known by their position in the unit.
pub(super) struct CallGraph {
    pub positions: FxHashMap<SymbolId, usize>,
    /// Each function follows those that it calls, except in a cycle.
    pub bottom_up: Vec<usize>,
    /// How often each is called or has its address taken.
    pub references: Vec<u32>,
    /// Whether all that each calls is known, and leads to no cycle.
    is_bounded: Vec<bool>,
}

impl CallGraph {
    pub fn new(unit: &Unit, context: &Context) -> Self {
        let positions: FxHashMap<_, _> = unit.functions.iter().zip(0..).map(|(it, index)| (it.symbol, index)).collect();
        let mut references = vec![0; positions.len()];
        let mut count = |expr: &Expr| match (&expr.kind, expr.value) {
            (&ExprKind::Function(id), _) | (ExprKind::Literal, Some(Constant::Address(id, _))) => {
                positions.get(&id).into_iter().for_each(|position| references[*position] += 1);
            }
            _ => {}
        };
        for_each_expr(&unit.data, &mut count);
        let is_library = |id: SymbolId| {
            let symbol = &unit.symbols[id];
            context.api.contains(id)
                || unit.files.get(symbol.location.file).is_some_and(|file| file.system)
                || is_self_contained(symbol)
        };
        // `None` stands for unknown code.
        let callees_of = |function: &FunctionDefinition| {
            let mut callees = Vec::new();
            for_each_expr(&function.body, |expr| {
                count(expr);
                let ExprKind::Call(call) = &expr.kind else { return };
                match call.direct_callee() {
                    Some(id) if positions.contains_key(&id) => callees.push(Some(positions[&id])),
                    Some(id) if is_library(id) => {}
                    _ => callees.push(None),
                }
            });
            callees
        };
        let mut callees: Vec<_> = unit.functions.iter().map(callees_of).map(Some).collect();
        let mut graph = Self { is_bounded: vec![false; positions.len()], positions, bottom_up: Vec::new(), references };
        (0..callees.len()).for_each(|function| graph.visit(function, &mut callees));
        graph
    }

    fn visit(&mut self, function: usize, unvisited: &mut [Option<Vec<Option<usize>>>]) {
        let Some(callees) = unvisited[function].take() else { return };
        callees.iter().flatten().for_each(|callee| self.visit(*callee, unvisited));
        self.is_bounded[function] = callees.iter().all(|callee| callee.is_some_and(|callee| self.is_bounded[callee]));
        self.bottom_up.push(function);
    }

    /// A deep recursion must still fit the stack.
    pub fn frame_growth(&self, function: usize, symbol: &Symbol) -> u64 {
        let runs_once = symbol.name == "main" && self.references[function] == 0;
        if runs_once || self.is_bounded[function] { FRAME_GROWTH } else { RECURSIVE_FRAME_GROWTH }
    }
}

/// Whether it is a function of the C library that is known not to call the program.
pub(super) fn is_self_contained(function: &Symbol) -> bool {
    let name = function.link_name();
    function.linking().is_some_and(|linking| linking.linkage.is_exported())
        && (library::effect(name).is_some() || standard(name).is_some() || matches!(name, "abort" | "exit"))
}
