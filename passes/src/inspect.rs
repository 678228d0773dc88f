//! Questions about expressions, places and types that several passes ask.

use typeart_asr::*;

/// What a conversion or reinterpretation converts.
pub fn conversion_operand(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => Some(operand),
        _ => None,
    }
}

pub fn is_pointer(types: &TypeTable, ty: TypeId) -> bool {
    types.pointee(ty).is_some()
}

/// The same address, before all conversions between pointer types.
pub fn unconverted<'e>(types: &TypeTable, mut pointer: &'e Expr) -> &'e Expr {
    while let Some(operand) = conversion_operand(pointer).filter(|operand| is_pointer(types, operand.ty)) {
        pointer = operand;
    }
    pointer
}

/// The pointer without the reinterpretations around it, which only make a lifted unit's types agree.
pub fn as_written(mut pointer: &Expr) -> &Expr {
    while let ExprKind::Reinterpret(operand) = &pointer.kind {
        pointer = operand;
    }
    pointer
}

/// The pointer type that the source has converted this pointer from, and the one that it has converted it to.
pub fn source_conversion(types: &TypeTable, pointer: &Expr) -> (TypeId, TypeId) {
    let mut pointer = as_written(pointer);
    let to = pointer.ty;
    while let ExprKind::Convert(Convert { operand, .. }) = &pointer.kind
        && is_pointer(types, operand.ty)
    {
        pointer = operand;
    }
    (pointer.ty, to)
}

pub fn unconverted_mut<'e>(types: &TypeTable, mut pointer: &'e mut Expr) -> &'e mut Expr {
    while conversion_operand(pointer).is_some_and(|operand| is_pointer(types, operand.ty)) {
        pointer = match &mut pointer.kind {
            ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => operand,
            _ => unreachable!("only conversions have an operand to convert"),
        };
    }
    pointer
}

/// The place that this one is a member, element or other part of.
pub fn container(place: &Place) -> Option<&Place> {
    match &place.kind {
        PlaceKind::Member(whole, _)
        | PlaceKind::Element(whole, _)
        | PlaceKind::Lane(whole, _)
        | PlaceKind::RealPart(whole)
        | PlaceKind::ImaginaryPart(whole) => Some(whole),
        PlaceKind::Variable(_) | PlaceKind::Deref { .. } | PlaceKind::Initialised(..) | PlaceKind::Temporary(_) => None,
    }
}

/// The place and all that contain it, from the inside out.
pub fn containers(place: &Place) -> impl Iterator<Item = &Place> {
    std::iter::successors(Some(place), |place| container(place))
}

pub fn outermost(place: &Place) -> &Place {
    containers(place).last().unwrap_or(place)
}

/// The variable that the place is, or is a part of.
pub fn variable_of(place: &Place) -> Option<SymbolId> {
    if let PlaceKind::Variable(variable) = outermost(place).kind { Some(variable) } else { None }
}

/// Whether the record's fields may share bytes.
pub fn overlaps(types: &TypeTable, ty: TypeId) -> bool {
    types.record(ty).is_some_and(|record| matches!(record.kind, RecordKind::Union | RecordKind::Common))
}

/// Whether a pointer of this type says nothing about its memory: it points to `void` or to a kind of `char`.
pub fn is_raw_pointer(types: &TypeTable, ty: TypeId) -> bool {
    types.pointee(ty).is_some_and(|pointee| match types[types.flatten(pointee).0] {
        Type::Void => true,
        Type::Integer(IntegerType { flavour: IntegerFlavour::Logical | IntegerFlavour::Enum(_), .. }) => false,
        Type::Integer(integer) => integer.bytes() == 1 || integer.flavour == IntegerFlavour::Raw,
        _ => false,
    })
}

/// The type that memory gets by being held in a pointer of this type, if it gets one.
pub fn held_element(types: &TypeTable, pointer: TypeId) -> Option<TypeId> {
    let element = types.flatten(types.pointee(pointer)?).0;
    (!is_raw_pointer(types, pointer) && types.size_of(element)? > 0).then_some(element)
}

/// Whether the program only asks the optimiser about the operands, so that any effect in them would change the answer.
pub fn is_only_inspected(expr: &Expr) -> bool {
    use Intrinsic::{Assume, IsConstant, ObjectSize};
    matches!(expr.kind, ExprKind::Intrinsic(IsConstant | ObjectSize { .. } | Assume, _))
}

/// Whether tracking statements have no business inside this statement. A deferred expression may hold no block.
pub fn is_sealed(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Track(_) | StmtKind::Defer(_))
}

/// Whether tracking statements have no business inside this expression.
pub fn is_inert(expr: &Expr) -> bool {
    expr.value.is_some() || is_only_inspected(expr)
}

/// Whether it is a product of reals or its negation, which a sum around it may be fused with.
pub fn is_product(expr: &Expr) -> bool {
    match &expr.kind {
        _ if expr.value.is_some() => false,
        ExprKind::RealNegate(operand) => is_product(operand),
        kind => matches!(kind, ExprKind::RealOp { operator: RealOperator::Multiply, .. }),
    }
}

/// A variable keeps its declared type, however it is held.
pub fn points_into_variable(types: &TypeTable, mut pointer: &Expr) -> bool {
    loop {
        pointer = match &unconverted(types, pointer).kind {
            ExprKind::PointerOffset { pointer, .. } => pointer,
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => match &outermost(place).kind {
                PlaceKind::Deref { pointer, .. } => pointer,
                _ => return true,
            },
            _ => return pointer.value.is_some(),
        };
    }
}
