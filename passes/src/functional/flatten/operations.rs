//! Takes expressions apart into operations whose operands are *atoms*: constants, and locals that hold a result.

use typeart_asr::*;

use super::Flattener;
use crate::generate::declaration;
use crate::inspect::is_product;
use crate::usage::{flag_outputs, for_each_stmt, for_each_symbol, is_local, loaded_variable, whole_variable};

/// The name of a result that no variable of the source holds.
pub(in crate::functional) const RESULT_NAME: &str = "t";

/// Makes atoms of a node's operands, in their order.
impl Rewriter for Flattener<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn expr(&mut self, expr: &mut Expr) {
        expr.replace_with(|expr| self.atom(expr));
    }

    fn place(&mut self, place: &mut Place) {
        match &mut place.kind {
            // What is known of the inner place, such as a smaller alignment, must stay in sight.
            PlaceKind::Deref {
                pointer: Expr { kind: ExprKind::AddressOf(inner) | ExprKind::Decay(inner), .. },
                ..
            } => {
                self.place(inner);
            }
            _ => place.walk_mut(self),
        }
    }
}

impl Flattener<'_, '_> {
    pub(super) fn atom(&mut self, expr: Expr) -> Expr {
        self.value(expr).expect("the verifier allows no `void` here")
    }

    /// The atom that holds the value, unless that is `void`.
    pub(super) fn value(&mut self, expr: Expr) -> Option<Expr> {
        let operation = self.operation(expr)?;
        self.perform(operation)
    }

    pub(super) fn discard(&mut self, expr: Expr) {
        if let Some(operation) = self.operation(expr).filter(|it| !is_constant(it) && self.local_in(it).is_none()) {
            let operation = self.in_real_mode(operation);
            self.emit(operation.into_stmt());
        }
    }

    pub(super) fn assign(&mut self, variable: SymbolId, value: Expr) {
        let location = value.location;
        self.emit(declaration(variable, Some(Initialiser::Value(value)), location));
    }

    fn perform(&mut self, operation: Expr) -> Option<Expr> {
        if is_constant(&operation) {
            return Some(operation);
        }
        let operation = self.in_real_mode(operation);
        if self.editor.is_void(operation.ty) {
            self.emit(operation.into_stmt());
            return None;
        }
        let result = self.editor.temporary(RESULT_NAME, operation.ty);
        self.assign(result, operation);
        Some(self.editor.load(result))
    }

    fn in_real_mode(&self, operation: Expr) -> Expr {
        let computes = !matches!(operation.kind, ExprKind::Call(_) | ExprKind::Load(_) | ExprKind::Lambda(_));
        match computes && self.real_mode != self.body_mode {
            true => operation.after(Block { real_mode: Some(self.real_mode), ..Block::default() }),
            false => operation,
        }
    }

    fn local_in(&self, expr: &Expr) -> Option<SymbolId> {
        loaded_variable(expr).filter(|variable| is_local(&self.editor.symbols[*variable]))
    }

    fn local_at(&self, place: &Place) -> Option<SymbolId> {
        whole_variable(place).filter(|variable| is_local(&self.editor.symbols[*variable]))
    }

    /// Emits all but the expression's last step, and returns that. A `void` may have none.
    fn operation(&mut self, mut expr: Expr) -> Option<Expr> {
        let (ty, location) = (expr.ty, expr.location);
        if let Some(value) = expr.value {
            // An address keeps the form that names its variable or function.
            let mut is_plain = matches!(value, Constant::Address(..));
            for_each_symbol(&expr, |symbol| is_plain &= !is_local(&self.editor.symbols[symbol]));
            return Some(if is_plain { expr } else { Expr::literal(value, ty, location) });
        }
        let truth = |holds| Expr::integer(holds, ty, location);
        match expr.kind {
            ExprKind::Assign { target, value } => return Some(self.assignment(*target, *value, location)),
            ExprKind::Update(update) if update.target.ty == ty => return self.update(*update, location),
            // These never evaluate their operand, and may always say that they do not know.
            ExprKind::Intrinsic(Intrinsic::IsConstant | Intrinsic::ObjectSize { lower_bound: true, .. }, _) => {
                return Some(truth(0));
            }
            ExprKind::Intrinsic(Intrinsic::ObjectSize { .. }, _) => {
                let unknown = self.editor.constant_size(u64::MAX, location);
                return Some(self.atom(unknown.converted(ty)));
            }
            ExprKind::Intrinsic(Intrinsic::Assume, _) => return None,
            ExprKind::Previous => return self.update.as_ref().map(|(previous, _)| previous.clone()),
            ExprKind::Operand => return self.update.as_ref()?.1.clone(),
            ExprKind::And(left, right) => return self.choice(*left, [*right, truth(0)], ty),
            ExprKind::Or(left, right) => return self.choice(*left, [truth(1), *right], ty),
            ExprKind::Conditional { condition, then, otherwise } => {
                return self.choice(*condition, [*then, *otherwise], ty);
            }
            ExprKind::Sequence(first, second) => {
                self.discard(*first);
                return self.operation(*second);
            }
            ExprKind::Block { block, result } => return self.scope(*block, |this| this.value(*result?)),
            ExprKind::Convert(convert) if self.editor.is_void(ty) => {
                self.discard(*convert.operand);
                return None;
            }
            ExprKind::Update(ref mut update) => self.atomic_update(update),
            ExprKind::Call(ref mut call) => self.call(call),
            ExprKind::RealOp { operator: RealOperator::Add | RealOperator::Subtract, ref mut left, ref mut right } => {
                [left, right].into_iter().for_each(|operand| self.addend(operand));
            }
            _ => expr.walk_mut(self),
        }
        self.with_flags(expr)
    }

    /// A product stays inside a sum, since the two may be one fused operation.
    fn addend(&mut self, operand: &mut Expr) {
        let may_fuse = self.real_mode.contraction != Contraction::Never && is_product(operand);
        match &mut operand.kind {
            ExprKind::RealNegate(product) if may_fuse => self.addend(product),
            _ if may_fuse => operand.walk_mut(self),
            ExprKind::Operand if let Some((_, Some(given))) = &self.update => *operand = given.clone(),
            _ => self.expr(operand),
        }
    }

    fn choice(&mut self, condition: Expr, arms: [Expr; 2], ty: TypeId) -> Option<Expr> {
        let result = (!self.editor.is_void(ty)).then(|| self.editor.temporary(RESULT_NAME, ty));
        self.either(condition, arms, |this, arm| {
            if let Some((result, value)) = result.zip(this.value(arm)) {
                this.assign(result, value);
            }
        });
        result.map(|result| self.editor.load(result))
    }

    fn assignment(&mut self, mut target: Place, mut value: Expr, location: Location) -> Expr {
        if self.editor.types.record(value.ty).is_some() {
            self.place(&mut target);
            self.expr(&mut value);
        } else {
            self.expr(&mut value);
            self.place(&mut target);
        }
        self.store(target, value, location)
    }

    fn store(&mut self, target: Place, value: Expr, location: Location) -> Expr {
        let Some(variable) = self.local_at(&target) else { return Expr { location, ..target.assign(value) } };
        self.assign(variable, value.clone());
        value
    }

    fn update(&mut self, update: Update, location: Location) -> Option<Expr> {
        let Update { mut target, mut operand, result, yields_previous } = update;
        operand.iter_mut().for_each(|operand| self.addend(operand));
        self.place(&mut target);
        let previous = self.perform(Expr { location, ..target.clone().load(self.editor.types) })?;
        let outer = self.update.replace((previous.clone(), operand));
        let result = self.atom(result);
        self.update = outer;
        let store = self.store(target, result, location);
        if !yields_previous {
            return Some(store);
        }
        if matches!(store.kind, ExprKind::Assign { .. }) {
            self.emit(store.into_stmt());
        }
        Some(previous)
    }

    /// It stays one operation.
    fn atomic_update(&mut self, update: &mut Update) {
        update.operand.iter_mut().for_each(|operand| self.addend(operand));
        self.place(&mut update.target);
        for_each_stmt(&update.result, |stmt| {
            self.obstacle.get_or_insert(("a statement inside an atomic update", stmt.location));
        });
    }

    fn call(&mut self, call: &mut Call) {
        if call.direct_callee().is_none() {
            self.expr(&mut call.callee);
        }
        let mut read_last = Vec::new();
        for argument in &mut call.arguments {
            if self.editor.types.record(argument.ty).is_some()
                && let ExprKind::Load(place) = &mut argument.kind
                && !place.volatile
            {
                self.place(place);
                read_last.push(argument);
            } else {
                self.expr(argument);
            }
        }
        for argument in read_last {
            argument.replace_with(|load| self.perform(load).expect("a record is not `void`"));
        }
    }

    /// An operation stores each flag in a new local, which is declared without a value just before it.
    fn with_flags(&mut self, mut operation: Expr) -> Option<Expr> {
        let mut flags = Vec::new();
        for output in flag_outputs(&mut operation) {
            let flag = self.editor.twin(output.into);
            self.emit(declaration(flag, None, Location::NOWHERE));
            flags.push((std::mem::replace(&mut output.into, flag), flag));
        }
        if flags.is_empty() {
            return Some(operation);
        }
        let result = self.perform(operation);
        flags.into_iter().for_each(|(variable, flag)| self.assign(variable, self.editor.load(flag)));
        result
    }
}

pub(in crate::functional) fn is_constant(expr: &Expr) -> bool {
    expr.value.is_some() || matches!(expr.kind, ExprKind::Function(_))
}
