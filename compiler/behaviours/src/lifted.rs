//! Recovers the source's events from the shapes that they have in a lifted unit.

use typeart_asr::*;

use crate::Builder;

/// The user's variable that this statement copies a parameter into. Its life starts there.
pub fn parameter_copy(stmt: &Stmt, parameters: &[SymbolId]) -> Option<SymbolId> {
    let StmtKind::Evaluate(Expr { kind: ExprKind::Assign { target, value }, .. }) = &stmt.kind else { return None };
    match (&target.kind, &as_written(value).kind) {
        (&PlaceKind::Variable(copy), ExprKind::Load(source)) => {
            matches!(source.kind, PlaceKind::Variable(it) if parameters.contains(&it)).then_some(copy)
        }
        _ => None,
    }
}

/// Without the reinterpretations that only make types agree.
pub fn as_written(mut expr: &Expr) -> &Expr {
    while let ExprKind::Reinterpret(operand) = &expr.kind {
        expr = operand;
    }
    expr
}

/// The size of an element, if the address is `pointer + index * size` in bytes. That is how an index is lifted where
/// the pointer has no source type.
pub fn step_in_bytes(address: &Expr) -> Option<u64> {
    let ExprKind::PointerOffset { index, .. } = &as_written(address).kind else { return None };
    let ExprKind::IntegerOp { operator: IntegerOperator::Multiply, right, .. } = &index.kind else { return None };
    u64::try_from(right.integer_value()?).ok().filter(|_| index.lifted.is_none())
}

/// Makes an address that has a [`step_in_bytes`] into `(element *)pointer + index`.
pub fn count_in_elements(builder: &mut Builder, address: &mut Expr, element: TypeId) {
    let (ty, lifted) = (builder.types.pointer_to(element), as_written(address).lifted);
    if let ExprKind::PointerOffset { pointer, index, .. } = &as_written(address).kind
        && let ExprKind::IntegerOp { left: index, .. } = &index.kind
    {
        let pointer = Box::new(Expr::new(ExprKind::Reinterpret(pointer.clone()), ty, pointer.location));
        let kind = ExprKind::PointerOffset { pointer, index: index.clone(), backwards: false };
        *address = Expr { lifted, ..Expr::new(kind, ty, address.location) };
    }
}
