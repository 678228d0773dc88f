//! Finds the changes to a lifted unit that splicing would lose, since it leaves the module's own code as it is.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashMap;
use typeart_asr::*;

/// Says what `new` has done to `old` other than inserting code.
pub fn check_only_inserted(old: &Unit, new: &Unit) -> Result<(), String> {
    if let Some((_, lost)) =
        old.symbols.iter().find(|(id, symbol)| new.symbols.get(*id).is_none_or(|now| now.name != symbol.name))
    {
        return Err(format!("removed, renamed or moved the symbol `{}`", lost.name));
    }
    if !old.functions.iter().map(|it| it.symbol).eq(new.functions.iter().map(|it| it.symbol)) {
        return Err("added or removed a function".into());
    }
    let values: FxHashMap<_, _> = new.data.iter().map(|data| (data.symbol, &data.value)).collect();
    if let Some(changed) = old.data.iter().find(|data| values.get(&data.symbol) != Some(&&data.value)) {
        return Err(format!("changed the initial value of `{}`", old.symbols[changed.symbol].name));
    }
    for (before, after) in old.functions.iter().zip(&new.functions) {
        let mut kept = FxHashMap::<_, usize>::default();
        Facts::of(after).into_iter().for_each(|(fact, _)| *kept.entry(fact).or_default() += 1);
        for (fact, location) in Facts::of(before) {
            match kept.get_mut(&fact) {
                Some(count @ 1..) => *count -= 1,
                _ => return Err(format!("removed or changed the code at {}", old.describe(location))),
            }
        }
    }
    Ok(())
}

/// What stays true of a function however much is inserted, and wherever operands are kept in temporaries.
#[derive(PartialEq, Eq, Hash)]
enum Fact {
    Value(u32),
    Integer(u32, IntegerOperator),
    Real(u32, RealOperator),
    Comparison(u32, Relation),
    Constant(Constant),
    Function(SymbolId),
    Jump(Discriminant<StmtKind>, Option<SymbolId>),
}

#[derive(Default)]
struct Facts(Vec<(Fact, Location)>);

impl Facts {
    fn of(function: &FunctionDefinition) -> Vec<(Fact, Location)> {
        let mut facts = Self::default();
        function.walk(&mut facts);
        facts.0
    }
}

impl<'a> Visitor<'a> for Facts {
    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt.kind {
            StmtKind::Goto(label) => self.0.push((Fact::Jump(discriminant(&stmt.kind), Some(label)), stmt.location)),
            StmtKind::Return { .. } => self.0.push((Fact::Jump(discriminant(&stmt.kind), None), stmt.location)),
            _ => {}
        }
        stmt.walk(self);
    }

    fn expr(&mut self, expr: &'a Expr) {
        let fact = match (&expr.kind, expr.lifted) {
            // The lifter's scaling of an index, which a behaviour turns into the type of the pointer.
            (ExprKind::IntegerOp { operator: IntegerOperator::Multiply, left, .. }, None) => return self.expr(left),
            (ExprKind::Function(function), _) => Some(Fact::Function(*function)),
            (ExprKind::Literal, _) => expr.value.map(Fact::Constant),
            (ExprKind::IntegerOp { operator, .. }, Some(number)) => Some(Fact::Integer(number, *operator)),
            (ExprKind::RealOp { operator, .. }, Some(number)) => Some(Fact::Real(number, *operator)),
            (
                ExprKind::IntegerCompare(relation, ..)
                | ExprKind::RealCompare(relation, ..)
                | ExprKind::PointerCompare(relation, ..),
                Some(number),
            ) => Some(Fact::Comparison(number, *relation)),
            // A behaviour may give a value another type, so its number stands more or less often.
            (ExprKind::Reinterpret(_), _) => None,
            (_, number) => number.map(Fact::Value),
        };
        self.0.extend(fact.map(|fact| (fact, expr.location)));
        expr.walk(self);
    }
}
