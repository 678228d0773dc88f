//! The events of statements: entering and leaving scope, and iterating.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::Iteration;
use crate::lifted::parameter_copy;
use crate::survey::{Arrivals, iterated};
use crate::walker::Walker;

pub(crate) enum Scope {
    Block { labels: FxHashSet<SymbolId>, variables: Vec<Live> },
    Loop,
    Switch,
}

/// A claimed variable that is in scope.
#[derive(Clone)]
pub(crate) struct Live {
    variable: SymbolId,
    /// If a jump can bypass the declaration: the flag that says that it did not.
    entered: Option<Place>,
}

impl Walker<'_, '_> {
    /// Rewrites a block, at whose `start` the `outer` variables enter. `result` is that of a block expression.
    pub(crate) fn scope(&mut self, block: &mut Block, outer: &[SymbolId], result: Option<&mut Expr>, start: Location) {
        let is_local = |symbol: &&SymbolId| matches!(self.site.symbols[**symbol].kind, SymbolKind::Local(_));
        let mut claimed: Vec<_> = outer.iter().chain(block.symbols.iter().filter(is_local)).copied().collect();
        claimed.retain(|variable| self.claim(*variable));
        let labels = if claimed.is_empty() { FxHashSet::default() } else { Arrivals::of(&block.statements).labels };
        self.scopes.push(Scope::Block { labels, variables: Vec::new() });

        let mut rest = std::mem::take(&mut block.statements).into_iter();
        let declares = |stmt: &Stmt| match stmt.kind {
            StmtKind::Declare { variable, .. } => Some(variable),
            _ => None,
        };
        let declared: FxHashSet<_> = rest.as_slice().iter().filter_map(declares).collect();
        for &variable in claimed.iter().filter(|variable| !declared.contains(variable)) {
            let ahead = if outer.contains(&variable) { &[] } else { rest.as_slice() };
            block.statements.extend(self.enter(variable, None, ahead, start));
        }
        while let Some(stmt) = rest.next() {
            self.statement(stmt, rest.as_slice(), &mut block.statements);
        }

        let innermost = self.scopes.len() - 1;
        if let Some(result) = result {
            self.expr(result);
            let leaving = self.leave(innermost, result.location);
            self.site.surround(result, Vec::new(), leaving);
        } else if block.statements.last().is_none_or(|last| self.scopes_left_by(&last.kind).is_none()) {
            block.statements.extend(self.leave(innermost, if block.end.line == 0 { start } else { block.end }));
        }
        self.scopes.pop();
    }

    /// `ahead` is the rest of the block.
    fn statement(&mut self, mut stmt: Stmt, ahead: &[Stmt], out: &mut Vec<Stmt>) {
        let location = stmt.location;
        let mut after = Vec::new();
        let copied = self.copied_parameter(&stmt);
        match &mut stmt.kind {
            _ if let Some(variable) = copied => after = self.enter(variable, None, &[], location),
            // A deferred expression may hold no block.
            StmtKind::Track(_) | StmtKind::Hosted(_) | StmtKind::Defer(_) => {}
            StmtKind::Declare { variable, length, value } => {
                length.walk_mut(self);
                match value {
                    Some(Initialiser::Value(address)) if self.is_lifted_access(*variable) => self.accessed(address),
                    value => value.walk_mut(self),
                }
                if self.is_claimed(Some(*variable)) && !self.uses.parameter_copies.contains(variable) {
                    self.site.location = location;
                    let length = length.as_mut().map(|length| self.site.keep(length));
                    out.extend(self.site.take_all());
                    after = self.enter(*variable, length.as_ref(), ahead, location);
                }
            }
            StmtKind::Loop(repetition) => after = self.repetition(repetition, location, out),
            StmtKind::Switch { value, body } => {
                self.expr(value);
                self.inside(Scope::Switch, body);
            }
            _ => stmt.walk_mut(self),
        }
        if let Some(outermost) = self.scopes_left_by(&stmt.kind) {
            let leaving = self.leave(outermost, location);
            if let StmtKind::Return { value: Some(value) } = &mut stmt.kind {
                self.site.surround(value, Vec::new(), leaving);
            } else {
                out.extend(leaving);
            }
        }
        out.push(stmt);
        out.extend(after);
    }

    fn copied_parameter(&self, stmt: &Stmt) -> Option<SymbolId> {
        parameter_copy(stmt, &self.uses.parameters).filter(|copy| self.uses.parameter_copies.contains(copy))
    }

    /// A lifted unit keeps the address of `a[i]` in a temporary if it is used twice, as in `a[i] += x`.
    fn is_lifted_access(&self, variable: SymbolId) -> bool {
        self.site.settings.lifted && self.uses.dereferenced.contains(&variable)
    }

    fn inside(&mut self, scope: Scope, body: &mut Block) {
        self.scopes.push(scope);
        self.block(body);
        self.scopes.pop();
    }

    /// Returns what follows the loop.
    fn repetition(&mut self, repetition: &mut Loop, location: Location, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        for (variable, counter) in iterated(self.site.types, repetition) {
            if self.live(0).any(|live| live.variable == variable) {
                self.raise(Some(variable), location, |it, site| it.iterate(site, Iteration { repetition, counter }));
            }
        }
        let (before, after) = self.site.take();
        out.extend(before);
        repetition.condition.walk_mut(self);
        self.inside(Scope::Loop, &mut repetition.body);
        repetition.step.walk_mut(self);
        after
    }

    fn enter(&mut self, variable: SymbolId, length: Option<&Expr>, ahead: &[Stmt], location: Location) -> Vec<Stmt> {
        self.raise(Some(variable), location, |handler, site| handler.enter(site, length));
        let mut statements = self.site.take_all();
        let entered = (!statements.is_empty() && Arrivals::of(ahead).any()).then(|| {
            let flag = self.site.long_type();
            self.site.zeroed_temporary("entered", flag)
        });
        statements.extend(entered.iter().map(|entered| self.site.store(entered, self.site.long(1))));
        if let Some(Scope::Block { variables, .. }) = self.scopes.last_mut() {
            variables.push(Live { variable, entered });
        }
        statements
    }

    /// The number of the outermost scope that a jump leaves.
    fn scopes_left_by(&self, jump: &StmtKind) -> Option<usize> {
        let inside =
            |is_target: &dyn Fn(&Scope) -> bool| self.scopes.iter().rposition(is_target).map_or(0, |at| at + 1);
        Some(match jump {
            StmtKind::Return { .. } | StmtKind::TailCall(_) => 0,
            StmtKind::Break => inside(&|scope| matches!(scope, Scope::Loop | Scope::Switch)),
            StmtKind::Continue => inside(&|scope| matches!(scope, Scope::Loop)),
            StmtKind::Goto(to) => inside(&|scope| matches!(scope, Scope::Block { labels, .. } if labels.contains(to))),
            _ => return None,
        })
    }

    fn live(&self, outermost: usize) -> impl DoubleEndedIterator<Item = &Live> {
        self.scopes[outermost..].iter().flat_map(|scope| match scope {
            Scope::Block { variables, .. } => variables.as_slice(),
            Scope::Loop | Scope::Switch => &[],
        })
    }

    /// The code for leaving the scopes from this number on, the latest variable first.
    fn leave(&mut self, outermost: usize, location: Location) -> Vec<Stmt> {
        let mut statements = Vec::new();
        for Live { variable, entered } in self.live(outermost).rev().cloned().collect::<Vec<_>>() {
            self.raise(Some(variable), location, |handler, site| handler.leave(site));
            let mut own = self.site.take_all();
            let site = &self.site;
            match entered.filter(|_| !own.is_empty()) {
                Some(entered) => {
                    own.push(site.store(&entered, site.long(0)));
                    let has_entered = site.compare(site.load(&entered), Relation::NotEqual, site.long(0));
                    statements.push(site.only_if(has_entered, own));
                }
                None => statements.extend(own),
            }
        }
        statements
    }
}
