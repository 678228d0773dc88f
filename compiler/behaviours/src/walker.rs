//! Goes through a unit's functions, and hands each event to the handlers that wait for it.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::scopes::Scope;
use crate::survey::Uses;
use crate::{Answer, Behaviour, Builder, CompileError, Handler, Outcome, Site, Variable};

/// Applies the behaviours, of which an earlier one gets each event first. All compile errors are collected.
pub fn apply(unit: &mut Unit, behaviours: &[&dyn Behaviour]) -> Result<(), Vec<CompileError>> {
    let (builder, functions) = Builder::split(unit);
    let mut walker = Walker {
        behaviours,
        site: Site::new(builder),
        handlers: FxHashMap::default(),
        uses: Uses::default(),
        scopes: Vec::new(),
        after_access: Vec::new(),
        errors: Vec::new(),
    };
    for FunctionDefinition { symbol, body } in functions {
        walker.function(body, walker.site.symbols[*symbol].location);
    }
    if walker.errors.is_empty() { Ok(()) } else { Err(walker.errors) }
}

pub(crate) struct Walker<'a, 'u> {
    behaviours: &'a [&'a dyn Behaviour],
    pub site: Site<'u>,
    /// For each of the user's variables so far, and under `None` for the unnamed.
    handlers: FxHashMap<Option<SymbolId>, Vec<Box<dyn Handler>>>,
    /// Of the function at hand.
    pub uses: Uses,
    /// Around the statement at hand, the outermost first.
    pub scopes: Vec<Scope>,
    /// What waits for the end of the load or store at hand.
    pub after_access: Vec<Stmt>,
    errors: Vec<CompileError>,
}

impl Walker<'_, '_> {
    fn function(&mut self, body: &mut Body, location: Location) {
        self.uses = Uses::of(body, self.site.settings.lifted);
        self.handlers.insert(None, self.behaviours.iter().filter_map(|it| it.claim_unnamed()).collect());
        let is_static = |variable: &&SymbolId| matches!(self.site.symbols[**variable].kind, SymbolKind::Static(_));
        let outer: Vec<_> = self.uses.named.iter().filter(is_static).chain(&body.parameters).copied().collect();
        self.scope(&mut body.block, &outer, None, location);
        self.site.finish(&mut body.block);
        // In a lifted unit a lambda's body only stands for what OpenMP's runtime does.
        if !self.site.settings.lifted {
            body.walk_mut(&mut Lambdas(self));
        }
    }

    /// Offers a variable to the behaviours, the first time that it is met. Returns whether any has claimed it.
    pub fn claim(&mut self, symbol: SymbolId) -> bool {
        let Symbol { name, ty, kind, .. } = &self.site.symbols[symbol];
        let is_private = match kind {
            SymbolKind::Local(Local { origin: Origin::Declared, .. }) => !self.uses.address_taken.contains(&symbol),
            SymbolKind::Static(Static { origin: Origin::Declared, .. }) => false,
            _ => return false,
        };
        let claim = || {
            let variable = Variable { symbol, name: name.clone(), ty: *ty, is_private };
            self.behaviours.iter().filter_map(|behaviour| behaviour.claim(&variable, self.site.types)).collect()
        };
        !self.handlers.entry(Some(symbol)).or_insert_with(claim).is_empty()
    }

    /// `None` for all that is not one of the user's variables.
    pub fn named(&self, variable: Option<SymbolId>) -> Option<SymbolId> {
        variable.filter(|_| self.handlers.contains_key(&variable))
    }

    pub fn is_claimed(&self, variable: Option<SymbolId>) -> bool {
        self.handlers.get(&variable).is_some_and(|handlers| !handlers.is_empty())
    }

    /// Calls the variable's handlers until one does not decline.
    pub fn raise(
        &mut self,
        variable: Option<SymbolId>,
        location: Location,
        mut event: impl FnMut(&mut dyn Handler, &mut Site) -> Outcome,
    ) {
        for handler in self.handlers.get_mut(&variable).into_iter().flatten() {
            self.site.location = location;
            match event(handler.as_mut(), &mut self.site) {
                Ok(Answer::Declined) => {}
                Ok(Answer::Handled) => return,
                Err(error) => return self.errors.push(error),
            }
        }
    }
}

/// A lambda's body is a function of its own.
struct Lambdas<'w, 'a, 'u>(&'w mut Walker<'a, 'u>);

impl Rewriter for Lambdas<'_, '_, '_> {
    fn expr(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            ExprKind::Lambda(lambda) => {
                lambda.captures.walk_mut(self);
                self.0.function(&mut lambda.body, expr.location);
            }
            _ => expr.walk_mut(self),
        }
    }
}
