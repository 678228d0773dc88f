//! Blocks, and what must happen on each way out of them: deferred expressions run, and stack records end.

use std::ops::Range;

use typeart_asr::*;

use crate::Printer;
use crate::lines::{Line, Role};
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Cleanup<'a> {
    /// The positions from which leaving calls for it.
    pub range: Range<u32>,
    pub action: Action<'a>,
}

#[derive(Clone)]
pub(crate) enum Action<'a> {
    Evaluate(&'a Expr),
    /// Ends a variable's record. The first call would start it again.
    Untrack {
        start: Value,
        end: Value,
    },
    Call(Value),
}

fn ends_in_jump(block: &Block) -> bool {
    use StmtKind::*;
    block.statements.last().is_some_and(|last| matches!(last.kind, Return { .. } | Break | Continue | Goto(_)))
}

impl<'a> Printer<'a> {
    /// Prints what stands between a block's braces. `last` runs inside its scope.
    pub(crate) fn scope<T>(&mut self, block: &'a Block, last: impl FnOnce(&mut Self) -> T) -> T {
        let (depth, outer_mode) = (self.function.cleanups.len(), self.function.real_mode);
        if let Some(mode) = block.real_mode {
            self.enter_real_mode(mode);
        }
        let range = self.function.positions.of_block(block);
        for &id in &block.symbols {
            let symbol = &self.unit.symbols[id];
            self.names.open(id, symbol);
            let comes_first = !self.uses.declared.contains(&id) || self.function.positions.hoisted.contains(&id);
            if comes_first && matches!(symbol.kind, SymbolKind::Local(_)) {
                let declaration = self.local_declaration(id, None);
                self.line(Role::Declaration, declaration + ";");
            }
        }
        let (hoisted, others): (Vec<_>, Vec<_>) = block.statements.iter().partition(|stmt| {
            matches!(stmt.kind, StmtKind::Track(Track::Stack { variable, .. })
                if self.function.positions.hoisted.contains(&variable))
        });
        hoisted.into_iter().for_each(|stmt| self.stmt(stmt, range.clone()));
        for stmt in others {
            self.stmt(stmt, self.function.positions.of_statement(stmt)..range.end);
        }
        let result = last(self);
        if !ends_in_jump(block) {
            self.at(block.end, |this| this.leave_to(depth));
        }
        self.function.cleanups.truncate(depth);
        self.function.real_mode = outer_mode;
        block.symbols.iter().for_each(|&id| self.names.close(id, &self.unit.symbols[id]));
        result
    }

    /// Prints a block's statements and its closing brace.
    pub(crate) fn body(&mut self, block: &'a Block) {
        self.scope(block, |_| ());
        self.close();
    }

    /// The compiler's flags set the rules for the whole unit. ISO C lets a block change only the fusing.
    fn enter_real_mode(&mut self, mode: RealMode) {
        let freedoms =
            |it: RealMode| [it.reassociate, it.no_nans, it.no_infinities, it.no_signed_zeros, it.reciprocals];
        let outer = self.function.real_mode.replace(mode);
        if outer
            .is_some_and(|outer| freedoms(outer).into_iter().zip(freedoms(mode)).any(|(before, now)| before && !now))
        {
            self.refuse("a block with stricter floating-point rules than the code around it");
        }
        if outer.is_some_and(|outer| outer.contraction != mode.contraction) {
            self.set_contraction(mode.contraction);
        }
    }

    pub(crate) fn set_contraction(&mut self, contraction: Contraction) {
        let switch = if contraction == Contraction::Never { "OFF" } else { "ON" };
        self.line(Role::Alone, format!("#pragma STDC FP_CONTRACT {switch}"));
    }

    /// `({ block; result; })`, without that extension.
    pub(crate) fn block_expression(&mut self, block: &'a Block, result: Option<&'a Expr>, is_used: bool) -> Value {
        let value = result.filter(|result| is_used && self.types[result.ty] != Type::Void);
        let finish = |this: &mut Self| match (value, result) {
            (Some(value), _) => this.expr(value),
            (None, result) => {
                result.into_iter().for_each(|result| this.evaluate(result));
                Value::nothing()
            }
        };
        if !self.needs_braces(block) {
            let rest = self.scope(block, finish);
            return match value {
                Some(value) if rest.has_effect() => self.kept(rest, value.ty),
                _ => rest,
            };
        }
        let variable = value.map(|value| self.variable_for(value.ty));
        self.line(Role::Open, "{");
        self.scope(block, |this| {
            let rest = finish(this);
            variable.iter().for_each(|variable| this.set(variable, rest.clone()));
        });
        self.close();
        variable.unwrap_or_else(Value::nothing)
    }

    /// A block of nothing but temporaries needs none: their names are unique, and they may live longer.
    fn needs_braces(&self, block: &Block) -> bool {
        let is_users = |&id: &SymbolId| matches!(self.unit.symbols[id].kind, SymbolKind::Local(Local { origin, .. }) if origin != Origin::Temporary);
        let has_cleanup = |stmt: &Stmt| {
            use StmtKind::*;
            matches!(stmt.kind, Defer(_) | Declare { length: Some(_), .. } | Track(typeart_asr::Track::Stack { .. }))
        };
        block.real_mode.is_some() || block.symbols.iter().any(is_users) || block.statements.iter().any(has_cleanup)
    }

    /// Runs the cleanups beyond the first `depth`.
    pub(crate) fn leave_to(&mut self, depth: usize) {
        let cleanups = self.function.cleanups[depth..].to_vec();
        self.run(cleanups);
    }

    /// Runs the cleanups of the scopes that do not hold any of these positions.
    pub(crate) fn leave_for(&mut self, targets: &[u32]) {
        let is_left = |cleanup: &&Cleanup| !targets.iter().any(|target| cleanup.range.contains(target));
        let cleanups = self.function.cleanups.iter().filter(is_left).cloned().collect();
        self.run(cleanups);
    }

    fn run(&mut self, cleanups: Vec<Cleanup<'a>>) {
        for cleanup in cleanups.into_iter().rev() {
            match cleanup.action {
                Action::Evaluate(expr) => self.evaluate(expr),
                Action::Untrack { end: call, .. } | Action::Call(call) => self.perform(call),
            }
        }
    }

    /// Prints a label or case. A jump to it gets past the declarations of the cleanups that `is_bypassed` selects, so
    /// their records start here; but not for the code that arrives from above.
    pub(crate) fn entry(&mut self, label: String, is_bypassed: impl Fn(usize, &Cleanup) -> bool) {
        let bypassed = self.function.cleanups.iter().enumerate().filter(|(depth, it)| is_bypassed(*depth, it));
        let starts = bypassed.filter_map(|(_, cleanup)| match &cleanup.action {
            Action::Untrack { start, .. } => Some(start.clone()),
            Action::Evaluate(_) | Action::Call(_) => None,
        });
        let starts: Vec<_> = starts.collect();
        if starts.is_empty() {
            return self.line(Role::Label, label);
        }
        self.line(Role::Open, "if (0) {");
        self.line(Role::Label, label);
        starts.into_iter().for_each(|start| self.perform(start));
        self.close();
    }

    pub(crate) fn otherwise(&mut self) {
        self.lines.push(Line { role: Role::Reopen, text: "} else {".into(), location: Location::default() });
    }
}
