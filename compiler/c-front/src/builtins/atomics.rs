//! `__c11_atomic_*`, `__atomic_*` and `__sync_*`.

use typeart_asr::*;

use super::Use;
use crate::clang::{CType, Node};
use crate::{Imported, Importer};

/// What an atomic built-in works on.
struct Object {
    /// To the plain type, even if the object is `_Atomic`.
    pointer: Expr,
    ty: TypeId,
    written: CType,
    volatile: bool,
}

impl Importer {
    /// The built-ins that Clang has checked as expressions of their own. Their operands come in Clang's order.
    pub(crate) fn atomic_expression(&mut self, node: Node, result: TypeId) -> Imported<Expr> {
        let full_name = node.operation();
        let c11_name = full_name.strip_prefix("__c11_atomic_");
        let (children, name) = (node.children(), c11_name.or(full_name.strip_prefix("__atomic_")).unwrap_or_default());
        let &[pointer, second, ref operands @ ..] = children.as_slice() else { return self.gap(full_name) };
        let mut object = self.atomic_object(pointer)?;
        if object.written.size() != self.inner(pointer.ty())?.size() {
            return self.padded_atomic(name, object, second, operands, result);
        }
        if name == "init" {
            let value = self.value_as(second, object.ty)?;
            return Ok(Place::deref(object.pointer, object.ty).assign(value));
        }
        let mut block = Block::default();
        let ordering = self.ordering(&mut block, second)?;
        // The forms without `_n` take and give values through pointers, so that they serve any type.
        let by_pointer = c11_name.is_none() && !name.ends_with("_n");
        let operand = |this: &mut Self, node: Node, ty: TypeId| match by_pointer {
            true => this.operand_place(node, ty).map(|place| this.load(place)),
            false => this.value_as(node, ty),
        };
        let value = match (name.trim_end_matches("_n"), operands) {
            ("load", []) => self.access(AtomicOperation::Load, ordering, object, []),
            ("load", &[into]) => {
                self.operand_place(into, object.ty)?.assign(self.access(AtomicOperation::Load, ordering, object, []))
            }
            ("store", &[value]) => {
                operand(self, value, object.ty).map(|it| self.access(AtomicOperation::Store, ordering, object, [it]))?
            }
            ("exchange", &[value, ref into @ ..]) => {
                let (ty, value) = (object.ty, operand(self, value, object.ty)?);
                let previous = self.access(AtomicOperation::Exchange, ordering, object, [value]);
                match into.first() {
                    Some(&into) => self.operand_place(into, ty)?.assign(previous),
                    None => previous,
                }
            }
            (
                "compare_exchange" | "compare_exchange_strong" | "compare_exchange_weak",
                &[expected, on_failure, desired, ref weak @ ..],
            ) => {
                let expected = self.value_as(expected, object.pointer.ty)?;
                let on_failure = without_release(self.ordering(&mut block, on_failure)?);
                let desired = operand(self, desired, object.ty)?;
                // A strong exchange serves wherever a weak one is allowed.
                let allows_weak =
                    weak.first().map(|&weak| self.constant_or_effects(&mut block, weak)).transpose()?.flatten();
                let weak = name.ends_with("weak") || allows_weak.is_some_and(|weak| weak != 0);
                self.access(
                    AtomicOperation::CompareExchange { on_failure, weak },
                    ordering,
                    object,
                    [expected, desired],
                )
            }
            ("test_and_set" | "clear", []) => {
                let byte = self.unit.types.unsigned(8);
                self.retype(&mut object, byte);
                let (operation, value) =
                    if name == "clear" { (AtomicOperation::Store, 0) } else { (AtomicOperation::Exchange, 1) };
                self.access(operation, ordering, object, [self.integer(value, byte)])
            }
            (_, &[value]) => {
                let Some((operator, yields_new)) = modification(name, "fetch_", "_fetch") else {
                    return self.gap(full_name);
                };
                let mut value = self.value(value)?;
                // C11 counts a pointer's steps in objects, GNU in bytes.
                if c11_name.is_some() && self.unit.types.pointee(object.ty).is_some() {
                    let (steps, step) =
                        (self.force(value, self.common.size), self.size_of(self.inner(object.written)?)?);
                    value = self.wrapping(IntegerOperator::Multiply, steps, step);
                }
                self.modify(&mut block, operator, yields_new, ordering, object, value)
            }
            _ => return self.gap(full_name),
        };
        let value = self.force(value, result);
        Ok(self.finish(block, value))
    }

    /// A C11 operation on a record that travels inside the wider integer `object.ty`.
    fn padded_atomic(
        &mut self,
        name: &str,
        object: Object,
        second: Node,
        operands: &[Node],
        result: TypeId,
    ) -> Imported<Expr> {
        let (mut block, wide, record) = (Block::default(), object.ty, self.ty(object.written)?);
        let inside = |this: &mut Self, number: &Expr| this.viewed_as(this.temporary(number.clone()), record);
        let padded = |this: &mut Self, block: &mut Block, value: Expr| {
            let zero = this.zero(wide);
            let number = block.keep(&mut this.unit.symbols, "padded", zero);
            block.statements.push(inside(this, &number).assign(value).into_stmt());
            number
        };
        if name == "init" {
            let value = self.value_as(second, record).map(|value| padded(self, &mut block, value))?;
            let stored = self.access(AtomicOperation::Store, Ordering::Relaxed, object, [value]);
            return Ok(self.finish(block, stored));
        }
        let ordering = self.ordering(&mut block, second)?;
        let value = match *operands {
            [] => self.access(AtomicOperation::Load, ordering, object, []),
            [value] => {
                let value = self.value_as(value, record).map(|value| padded(self, &mut block, value))?;
                let operation = if name == "store" { AtomicOperation::Store } else { AtomicOperation::Exchange };
                self.access(operation, ordering, object, [value])
            }
            [expected, on_failure, desired] => {
                let expected =
                    self.value(expected).map(|pointer| Place::deref(self.keep(&mut block, pointer), record))?;
                let found = padded(self, &mut block, self.load(expected.clone()));
                let on_failure = without_release(self.ordering(&mut block, on_failure)?);
                let desired = self.value_as(desired, record).map(|value| padded(self, &mut block, value))?;
                let operands = [self.address(self.temporary(found.clone())), desired];
                let succeeds = self.access(
                    AtomicOperation::CompareExchange { on_failure, weak: false },
                    ordering,
                    object,
                    operands,
                );
                let found = inside(self, &found);
                self.or(succeeds, self.sequence(expected.assign(self.load(found)), self.zero(self.common.bool)))
            }
            _ => return self.gap("this atomic operation on a record"),
        };
        let value =
            if value.ty == wide { self.viewed_as(self.copy_of(value), record).load(&self.unit.types) } else { value };
        let value = self.force(value, result);
        Ok(self.finish(block, value))
    }

    /// Asks `libatomic`, as Clang does where the size alone does not tell.
    fn lock_freedom(&mut self, arguments: &[Node]) -> Imported<Expr> {
        let pointer = self.unit.types.pointer_to(self.common.void);
        let parameters = vec![self.common.size, pointer];
        let mut values = vec![self.zero(self.common.size), self.zero(pointer)];
        for (value, &argument) in values.iter_mut().zip(arguments) {
            *value = self.value_as(argument, value.ty)?;
        }
        let signature = FunctionType { result: self.common.bool, parameters, variadic: false };
        let callee = Box::new(self.library_function("__atomic_is_lock_free", signature));
        Ok(self
            .make(ExprKind::Call(Call { callee, arguments: values, abi: None, keeps_line: false }), self.common.bool))
    }

    pub(super) fn sync_builtin(&mut self, Use { name, arguments, result, .. }: Use) -> Imported<Option<Expr>> {
        let mut block = Block::default();
        let value = match (name, arguments) {
            ("__atomic_is_lock_free" | "__c11_atomic_is_lock_free", _) => self.lock_freedom(arguments)?,
            ("__sync_synchronize", []) => self.fence(AtomicOperation::Fence, Ordering::Sequential),
            ("__atomic_thread_fence" | "__c11_atomic_thread_fence", &[order]) => {
                self.ordering(&mut block, order).map(|ordering| self.fence(AtomicOperation::Fence, ordering))?
            }
            ("__atomic_signal_fence" | "__c11_atomic_signal_fence", &[order]) => {
                self.ordering(&mut block, order).map(|ordering| self.fence(AtomicOperation::SignalFence, ordering))?
            }
            (_, &[pointer, ref operands @ ..]) if let Some(name) = name.strip_prefix("__sync_") => {
                // Clang has added the object's size to the name.
                let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
                let object = self.atomic_object(pointer)?;
                self.sync_operation(&mut block, name, object, operands)?
            }
            _ => return Ok(None),
        };
        let value = self.force(value, result);
        Ok(Some(self.finish(block, value)))
    }

    fn sync_operation(&mut self, block: &mut Block, name: &str, object: Object, operands: &[Node]) -> Imported<Expr> {
        let ty = object.ty;
        Ok(match (name, operands) {
            ("lock_release", _) => self.access(AtomicOperation::Store, Ordering::Release, object, [self.zero(ty)]),
            ("lock_test_and_set" | "swap", &[value, ..]) => self
                .value_as(value, ty)
                .map(|it| self.access(AtomicOperation::Exchange, Ordering::Sequential, object, [it]))?,
            ("bool_compare_and_swap" | "val_compare_and_swap", &[expected, desired, ..]) => {
                let (expected, desired) = (self.value_as(expected, ty)?, self.value_as(desired, ty)?);
                // The exchange leaves here what the object held, whether or not it succeeds.
                let previous = block.keep(&mut self.unit.symbols, "previous", expected);
                let expected = self.address(self.temporary(previous.clone()));
                let operation = AtomicOperation::CompareExchange { on_failure: Ordering::Sequential, weak: false };
                let succeeds = self.access(operation, Ordering::Sequential, object, [expected, desired]);
                if name.starts_with("bool") { succeeds } else { self.sequence(succeeds, previous) }
            }
            (_, &[value, ..]) if let Some((operator, yields_new)) = modification(name, "fetch_and_", "_and_fetch") => {
                let value = self.value(value)?;
                self.modify(block, operator, yields_new, Ordering::Sequential, object, value)
            }
            _ => return self.gap(format!("the built-in `__sync_{name}`")),
        })
    }

    fn atomic_object(&mut self, pointer: Node) -> Imported<Object> {
        let pointee = self.inner(pointer.ty())?;
        let written = if pointee.kind() == "Atomic" { self.inner(pointee)? } else { pointee };
        let (value, mut ty) = (self.value(pointer)?, self.ty(written)?);
        // `_Atomic` has padded the type to a size that the machine can access at once.
        if written.size() != pointee.size() {
            ty = self.unit.types.unsigned(pointee.size() as u16 * 8);
        }
        let mut object = Object { pointer: value, ty, written, volatile: pointee.is_volatile() };
        self.retype(&mut object, ty);
        Ok(object)
    }

    fn retype(&mut self, object: &mut Object, ty: TypeId) {
        let pointer = self.unit.types.pointer_to(ty);
        object.pointer.replace_with(|address| self.force(address, pointer));
        object.ty = ty;
    }

    fn operand_place(&mut self, pointer: Node, ty: TypeId) -> Imported<Place> {
        let place = self.pointee(pointer)?;
        Ok(if place.ty == ty { place } else { self.viewed_as(place, ty) })
    }

    /// The operand's value if it is constant. If not, `block` evaluates it.
    fn constant_or_effects(&mut self, block: &mut Block, operand: Node) -> Imported<Option<i128>> {
        let value = self.value(operand)?;
        let constant = value.integer_value();
        block.statements.extend(constant.is_none().then(|| value.into_stmt()));
        Ok(constant)
    }

    /// One that is not known until run time gets the strongest, which serves for any.
    fn ordering(&mut self, block: &mut Block, operand: Node) -> Imported<Ordering> {
        Ok(match self.constant_or_effects(block, operand)? {
            Some(0) => Ordering::Relaxed,
            Some(1 | 2) => Ordering::Acquire,
            Some(3) => Ordering::Release,
            Some(4) => Ordering::AcquireRelease,
            _ => Ordering::Sequential,
        })
    }

    fn access<const N: usize>(
        &self,
        operation: AtomicOperation,
        ordering: Ordering,
        object: Object,
        operands: [Expr; N],
    ) -> Expr {
        let (ty, ordering) = match (operation, ordering) {
            (AtomicOperation::Load, _) => (object.ty, without_release(ordering)),
            (AtomicOperation::Store, Ordering::Acquire | Ordering::AcquireRelease) => {
                (self.common.void, Ordering::Sequential)
            }
            (AtomicOperation::Store, _) => (self.common.void, ordering),
            (AtomicOperation::CompareExchange { .. }, _) => (self.common.bool, ordering),
            _ => (object.ty, ordering),
        };
        let arguments = std::iter::once(object.pointer).chain(operands).collect();
        self.make(ExprKind::Atomic(Atomic { operation, ordering, arguments, volatile: object.volatile }), ty)
    }

    fn fence(&self, operation: AtomicOperation, ordering: Ordering) -> Expr {
        match ordering {
            Ordering::Relaxed => self.integer(0, self.common.int),
            _ => self.make(
                ExprKind::Atomic(Atomic { operation, ordering, arguments: Vec::new(), volatile: false }),
                self.common.void,
            ),
        }
    }

    fn modify(
        &mut self,
        block: &mut Block,
        operator: AtomicOperator,
        yields_new: bool,
        ordering: Ordering,
        mut object: Object,
        value: Expr,
    ) -> Expr {
        if matches!(self.unit.types[object.ty], Type::Pointer(_) | Type::Bool) {
            let number = self.unit.types.unsigned(if object.ty == self.common.bool { 8 } else { 64 });
            self.retype(&mut object, number);
        }
        let (ty, value) = (object.ty, self.force(value, object.ty));
        if !yields_new {
            return self.access(AtomicOperation::Modify(operator), ordering, object, [value]);
        }
        let value = self.keep(block, value);
        let previous = self.access(AtomicOperation::Modify(operator), ordering, object, [value.clone()]);
        let previous = self.keep(block, previous);
        let is_real = matches!(self.unit.types[ty], Type::Real(_));
        let real = |operator, [left, right]: [Expr; 2]| {
            self.make(ExprKind::RealOp { operator, left: left.into(), right: right.into() }, ty)
        };
        let better = |relation| {
            self.choose(self.compare(relation, previous.clone(), value.clone()), previous.clone(), value.clone())
        };
        match operator {
            AtomicOperator::Minimum => better(Relation::Less),
            AtomicOperator::Maximum => better(Relation::Greater),
            AtomicOperator::Add if is_real => real(RealOperator::Add, [previous, value]),
            AtomicOperator::Subtract if is_real => real(RealOperator::Subtract, [previous, value]),
            AtomicOperator::Add => self.wrapping(IntegerOperator::Add, previous, value),
            AtomicOperator::Subtract => self.wrapping(IntegerOperator::Subtract, previous, value),
            AtomicOperator::And => self.wrapping(IntegerOperator::And, previous, value),
            AtomicOperator::Or => self.wrapping(IntegerOperator::Or, previous, value),
            AtomicOperator::Xor => self.wrapping(IntegerOperator::Xor, previous, value),
            AtomicOperator::Nand => self.complement(self.wrapping(IntegerOperator::And, previous, value)),
        }
    }
}

/// An ordering that a load cannot have is undefined in C; the strongest does no harm.
fn without_release(ordering: Ordering) -> Ordering {
    if matches!(ordering, Ordering::Release | Ordering::AcquireRelease) { Ordering::Sequential } else { ordering }
}

/// The operator in a name like `fetch_add` or `add_fetch`, and whether the new value is wanted.
fn modification(name: &str, prefix: &str, suffix: &str) -> Option<(AtomicOperator, bool)> {
    let (stem, yields_new) =
        name.strip_prefix(prefix).map(|it| (it, false)).or(name.strip_suffix(suffix).map(|it| (it, true)))?;
    let operator = match stem {
        "add" => AtomicOperator::Add,
        "sub" => AtomicOperator::Subtract,
        "and" => AtomicOperator::And,
        "or" => AtomicOperator::Or,
        "xor" => AtomicOperator::Xor,
        "nand" => AtomicOperator::Nand,
        "min" | "umin" => AtomicOperator::Minimum,
        "max" | "umax" => AtomicOperator::Maximum,
        _ => return None,
    };
    Some((operator, yields_new))
}
