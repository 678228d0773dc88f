//! Telling three whole structs that end in `data[1]` from one with a long tail.

use typeart_asr::*;

use crate::Layouts;
use crate::inspect::{conversion_operand, unconverted};

/// The type to track for a call's result that is converted to a pointer to `element`. That is an array of one element
/// if the call asks for a count of whole structs, whose last member could otherwise run on.
pub(crate) fn whole_elements(types: &mut TypeTable, conversion: &Expr, element: TypeId) -> TypeId {
    let array = Type::Array { element, length: Some(1) };
    let is_counted = || match &unconverted(types, conversion).kind {
        // Clang folds a constant size, so the hosted route's mark says it.
        _ if types.pointee(conversion.ty).is_some_and(|pointee| types[pointee] == array) => true,
        ExprKind::Call(call) => call.arguments.iter().any(|size| has_factor(size, types.size_of(element))),
        _ => false,
    };
    let may_run_on =
        || Layouts::new(types).get(element).is_some_and(|it| it.open_end().is_some_and(|end| !end.flexible));
    if types.record(element).is_some() && is_counted() && may_run_on() { types.intern(array) } else { element }
}

fn has_factor(size: &Expr, factor: Option<u64>) -> bool {
    match &size.kind {
        ExprKind::IntegerOp { operator: IntegerOperator::Multiply, left, right, .. } => {
            has_factor(left, factor) || has_factor(right, factor)
        }
        ExprKind::SizeOf(_) | ExprKind::Literal => size.integer_value() == factor.map(i128::from),
        // A number that had to be converted is no `sizeof`.
        _ => conversion_operand(size)
            .is_some_and(|operand| !matches!(operand.kind, ExprKind::Literal) && has_factor(operand, factor)),
    }
}
