//! A body's basic blocks: their order, their dominators, and the variables that enter them.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::edit::Editor;
use crate::generate::declaration;
use crate::usage::{declared_by, is_local, whole_variable};

pub(super) struct BasicBlock {
    /// For its lambda, if it becomes one.
    pub name: String,
    pub location: Location,
    pub statements: Vec<Stmt>,
    pub exit: Exit,
}

pub(super) enum Exit {
    Jump(usize),
    /// To the first block if the atom is true, and else to the second.
    Branch(Expr, [usize; 2]),
    /// A `return` or a tail call.
    Leave(Box<Stmt>),
}

impl Exit {
    pub fn leave(kind: StmtKind, location: Location) -> Self {
        Self::Leave(Box::new(Stmt { kind, location }))
    }
}

impl BasicBlock {
    pub fn new(name: &str, location: Location) -> Self {
        let exit = Exit::leave(StmtKind::Return { value: None }, location);
        Self { name: name.into(), location, statements: Vec::new(), exit }
    }

    fn successors(&self) -> &[usize] {
        match &self.exit {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch(_, targets) => targets,
            Exit::Leave(_) => &[],
        }
    }

    fn successors_mut(&mut self) -> &mut [usize] {
        match &mut self.exit {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch(_, targets) => targets,
            Exit::Leave(_) => &mut [],
        }
    }

    fn assigned(&self) -> impl Iterator<Item = SymbolId> {
        self.statements.iter().filter_map(declared_by)
    }
}

/// The blocks are in reverse postorder. An edge that leads back leads to a block that dominates its start.
pub(super) struct Graph {
    pub blocks: Vec<BasicBlock>,
    predecessors: Vec<Vec<usize>>,
    /// The immediate one.
    dominator: Vec<usize>,
}

impl Graph {
    pub fn new(editor: &mut Editor, mut blocks: Vec<BasicBlock>) -> Self {
        skip_empty_blocks(&mut blocks);
        let mut graph = Self::analyse(blocks);
        while graph.give_loops_one_entry(editor) {
            graph = Self::analyse(graph.blocks);
        }
        graph
    }

    /// Whether paths meet at the block.
    pub fn is_join(&self, block: usize) -> bool {
        self.predecessors[block].len() > 1
    }

    pub fn is_loop(&self, block: usize) -> bool {
        self.predecessors[block].iter().any(|from| *from >= block)
    }

    /// For each block, the joins that it dominates immediately, in order.
    pub fn joins(&self) -> Vec<Vec<usize>> {
        let mut joins = vec![Vec::new(); self.blocks.len()];
        (0..self.blocks.len()).filter(|it| self.is_join(*it)).for_each(|join| joins[self.dominator[join]].push(join));
        joins
    }

    /// The dominators are found as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
    fn analyse(blocks: Vec<BasicBlock>) -> Self {
        let blocks = in_reverse_postorder(blocks);
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, block) in blocks.iter().enumerate() {
            block.successors().iter().for_each(|to| predecessors[*to].push(from));
        }
        // A block's first predecessor comes before it.
        let mut dominator: Vec<_> = predecessors.iter().map(|from| from.first().copied().unwrap_or(0)).collect();
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for block in 1..blocks.len() {
                let common = predecessors[block].iter().fold(dominator[block], |mut common, &(mut other)| {
                    while common != other {
                        (common, other) = (common.min(other), dominator[common.max(other)]);
                    }
                    common
                });
                is_settled &= std::mem::replace(&mut dominator[block], common) == common;
            }
        }
        Self { blocks, predecessors, dominator }
    }

    /// The block and those that dominate it, from the inside out.
    fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(block), |block| (*block != 0).then(|| self.dominator[*block]))
    }

    fn dominates(&self, outer: usize, inner: usize) -> bool {
        self.dominators(inner).find(|block| *block <= outer) == Some(outer)
    }

    /// A `goto` into a loop makes joins that lead to each other, and a lambda can name only itself and earlier ones.
    /// Such joins get one entry, which picks among them by a number. Returns whether there were any.
    fn give_loops_one_entry(&mut self, editor: &mut Editor) -> bool {
        // By their common dominator: the first and the last of the joins.
        let mut tangles = BTreeMap::new();
        for (to, predecessors) in self.predecessors.iter().enumerate() {
            for &from in predecessors.iter().filter(|from| **from > to && !self.dominates(to, **from)) {
                let common = self.dominator[to];
                let last = self.dominators(from).find(|it| self.dominator[*it] == common).unwrap_or(from);
                let range = tangles.entry(common).or_insert((to, last));
                *range = (range.0.min(to), range.1.max(last));
            }
        }
        for (&common, &(first, last)) in &tangles {
            let joins: Vec<_> =
                (first..=last).filter(|it| self.dominator[*it] == common && self.is_join(*it)).collect();
            self.enter_through_one(editor, &joins);
        }
        !tangles.is_empty()
    }

    fn enter_through_one(&mut self, editor: &mut Editor, joins: &[usize]) {
        let (number_type, truth) = (editor.types.unsigned(64), editor.types.bool());
        let (selector, location) = (editor.temporary("entry", number_type), self.blocks[joins[0]].location);
        let assign = |variable, value| vec![declaration(variable, Some(Initialiser::Value(value)), location)];
        let mut entry = joins[0];
        for &join in &joins[1..] {
            let is_chosen = editor.temporary("chosen", truth);
            let statements = assign(is_chosen, editor.compare(editor.load(selector), Relation::Equal, join as i128));
            let exit = Exit::Branch(editor.load(is_chosen), [join, entry]);
            self.blocks.push(BasicBlock { statements, exit, ..BasicBlock::new("loop", location) });
            entry = self.blocks.len() - 1;
        }
        for &join in joins {
            for &from in &self.predecessors[join] {
                if !self.dominates(join, from) {
                    let edge = self.blocks.len();
                    let statements = assign(selector, Expr::integer(join as i128, number_type, location));
                    self.blocks.push(BasicBlock {
                        statements,
                        exit: Exit::Jump(entry),
                        ..BasicBlock::new("", location)
                    });
                    self.blocks[from].successors_mut().iter_mut().filter(|to| **to == join).for_each(|to| *to = edge);
                }
            }
        }
    }

    /// For each join, the variables that are still needed there and are assigned on a way from its dominator.
    pub fn parameters(&self, symbols: &Table<SymbolId, Symbol>) -> Vec<Vec<SymbolId>> {
        let mut live = self.live_variables(symbols);
        for (join, variables) in live.iter_mut().enumerate() {
            let (mut seen, mut assigned) = (FxHashSet::from_iter([self.dominator[join]]), FxHashSet::default());
            let mut pending = if variables.is_empty() { Vec::new() } else { self.predecessors[join].clone() };
            while let Some(block) = pending.pop() {
                if seen.insert(block) {
                    assigned.extend(self.blocks[block].assigned());
                    pending.extend(&self.predecessors[block]);
                }
            }
            variables.retain(|variable| assigned.contains(variable));
        }
        live
    }

    /// For each join, the variables that may be read from there on before they are assigned.
    fn live_variables(&self, symbols: &Table<SymbolId, Symbol>) -> Vec<Vec<SymbolId>> {
        let mut reads = Reads { symbols, block: 0, assigned: FxHashSet::default(), exposed: BTreeMap::new() };
        for (index, block) in self.blocks.iter().enumerate() {
            reads.block = index;
            for stmt in &block.statements {
                reads.stmt(stmt);
                reads.assigned.extend(declared_by(stmt).map(|variable| (variable, index)));
            }
            match &block.exit {
                Exit::Jump(_) => {}
                Exit::Branch(condition, _) => reads.expr(condition),
                Exit::Leave(stmt) => reads.stmt(stmt),
            }
        }
        let (mut live, mut latest) = (vec![Vec::new(); self.blocks.len()], vec![None; self.blocks.len()]);
        for (variable, mut pending) in reads.exposed {
            while let Some(block) = pending.pop() {
                if latest[block].replace(variable) != Some(variable) {
                    live[block].extend(self.is_join(block).then_some(variable));
                    let passes_on = |from: &&usize| !reads.assigned.contains(&(variable, **from));
                    pending.extend(self.predecessors[block].iter().filter(passes_on));
                }
            }
        }
        live
    }
}

struct Reads<'a> {
    symbols: &'a Table<SymbolId, Symbol>,
    block: usize,
    assigned: FxHashSet<(SymbolId, usize)>,
    /// For each variable, the blocks that read it before they assign it.
    exposed: BTreeMap<SymbolId, Vec<usize>>,
}

impl Visitor<'_> for Reads<'_> {
    fn body(&mut self, _: &Body) {}

    fn place(&mut self, place: &Place) {
        let local = whole_variable(place).filter(|variable| is_local(&self.symbols[*variable]));
        if let Some(variable) = local.filter(|variable| !self.assigned.contains(&(*variable, self.block))) {
            self.exposed.entry(variable).or_default().push(self.block);
        }
        place.walk(self);
    }
}

/// A jump to a block that only jumps on goes straight there.
fn skip_empty_blocks(blocks: &mut [BasicBlock]) {
    let mut next: Vec<_> = (0..blocks.len()).collect();
    let end = |next: &mut [usize], mut block: usize| {
        while next[block] != block {
            next[block] = next[next[block]];
            block = next[block];
        }
        block
    };
    for (index, block) in blocks.iter().enumerate() {
        if let (Exit::Jump(target), []) = (&block.exit, &block.statements[..]) {
            next[index] = end(&mut next, *target);
        }
    }
    blocks.iter_mut().flat_map(BasicBlock::successors_mut).for_each(|target| *target = end(&mut next, *target));
}

/// Without the blocks that nothing reaches.
fn in_reverse_postorder(blocks: Vec<BasicBlock>) -> Vec<BasicBlock> {
    let (mut is_seen, mut order) = (vec![false; blocks.len()], Vec::new());
    let mut path = vec![(0, blocks[0].successors().iter().rev())];
    while let Some((block, successors)) = path.last_mut() {
        match successors.find(|next| !std::mem::replace(&mut is_seen[**next], true)) {
            Some(&next) => path.push((next, blocks[next].successors().iter().rev())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    let mut position = vec![None; blocks.len()];
    order.iter().rev().enumerate().for_each(|(new, old)| position[*old] = Some(new));
    let mut reached: Vec<_> = position.iter().zip(blocks).filter_map(|(new, block)| Some(((*new)?, block))).collect();
    reached.sort_by_key(|(new, _)| *new);
    for target in reached.iter_mut().flat_map(|(_, block)| block.successors_mut()) {
        *target = position[*target].expect("what a reached block leads to is reached");
    }
    reached.into_iter().map(|(_, block)| block).collect()
}
