//! Which symbols can be named where.

use super::{Checked, Verifier, Violation};
use crate::*;

pub(super) struct Scopes {
    states: Vec<State>,
    /// Counts the blocks and bodies opened so far, to give each a number.
    opened: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unlisted,
    Open { body: u32, scope: u32, declared: bool },
    Closed,
}

impl Scopes {
    pub(super) fn new(symbols: usize) -> Self {
        Self { states: vec![State::Unlisted; symbols], opened: 0 }
    }

    pub(super) fn next_number(&mut self) -> u32 {
        self.opened += 1;
        self.opened
    }

    pub(super) fn close(&mut self, symbols: &[SymbolId]) {
        for symbol in symbols {
            self.states[symbol.index()] = State::Closed;
        }
    }
}

impl Verifier<'_> {
    /// Enters symbols into the innermost scope.
    pub(super) fn open(&mut self, symbols: &[SymbolId], what: &str, allowed: fn(&SymbolKind) -> bool) -> Checked {
        for &symbol in symbols {
            ensure!(allowed(&self.unit.symbols[symbol].kind), "`{}` cannot be {what}", self.name(symbol));
            ensure!(self.scopes.states[symbol.index()] == State::Unlisted, "`{}` is in two scopes", self.name(symbol));
            let open = State::Open { body: self.frame.body, scope: self.frame.scope, declared: false };
            self.scopes.states[symbol.index()] = open;
        }
        Ok(())
    }

    fn in_scope(&self, symbol: SymbolId) -> Checked {
        let visible = matches!(self.scopes.states[symbol.index()], State::Open { body, .. } if body == self.frame.body);
        ensure!(visible, "`{}` is used outside its scope", self.name(symbol));
        Ok(())
    }

    /// The type of a local that is in scope.
    pub(super) fn local(&self, symbol: SymbolId) -> Checked<TypeId> {
        let Symbol { name, ty, kind, .. } = &self.unit.symbols[symbol];
        ensure!(matches!(kind, SymbolKind::Local(_)), "`{name}` is not a local");
        self.in_scope(symbol).map(|()| *ty)
    }

    /// The type of a local in scope or of a static. A static outlives its scope, so anything may refer to it.
    pub(super) fn variable(&self, symbol: SymbolId) -> Checked<TypeId> {
        match &self.unit.symbols[symbol] {
            Symbol { kind: SymbolKind::Static(_), ty, .. } => Ok(*ty),
            Symbol { kind: SymbolKind::Local(_), .. } => self.local(symbol),
            Symbol { name, .. } => Err(Violation::new(format!("`{name}` is not a variable"))),
        }
    }

    pub(super) fn label(&self, symbol: SymbolId) -> Checked {
        ensure!(self.unit.symbols[symbol].kind == SymbolKind::Label, "`{}` is not a label", self.name(symbol));
        self.in_scope(symbol)
    }

    pub(super) fn declare(&mut self, symbol: SymbolId) -> Checked<TypeId> {
        let ty = self.local(symbol)?;
        let (body, scope) = (self.frame.body, self.frame.scope);
        let is_fresh = self.scopes.states[symbol.index()] == State::Open { body, scope, declared: false };
        ensure!(is_fresh, "`{}` is declared twice, or not directly in its own block", self.name(symbol));
        self.scopes.states[symbol.index()] = State::Open { body, scope, declared: true };
        Ok(ty)
    }

    pub(super) fn is_declared(&self, symbol: SymbolId) -> bool {
        matches!(self.scopes.states[symbol.index()], State::Open { declared: true, .. })
    }

    /// Whether some body that was verified has this label.
    pub(super) fn was_listed(&self, label: SymbolId) -> bool {
        self.scopes.states[label.index()] != State::Unlisted
    }
}
