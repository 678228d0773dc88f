//! Atomic operations, as GNU built-ins: those of ISO C work only on objects that are declared atomic.

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::value::{Effects, Value};

fn order(ordering: Ordering) -> Value {
    Value::atom(match ordering {
        Ordering::Relaxed => "__ATOMIC_RELAXED",
        Ordering::Acquire => "__ATOMIC_ACQUIRE",
        Ordering::Release => "__ATOMIC_RELEASE",
        Ordering::AcquireRelease => "__ATOMIC_ACQ_REL",
        Ordering::Sequential => "__ATOMIC_SEQ_CST",
    })
}

fn builtin(name: &str, arguments: impl IntoIterator<Item = Value>) -> Value {
    Value::atom(format!("__atomic_{name}")).called_with(arguments).doing(Effects::CALL)
}

impl<'a> Printer<'a> {
    pub(crate) fn atomic(
        &mut self,
        Atomic { operation, ordering, arguments, volatile }: &'a Atomic,
        ty: TypeId,
    ) -> Value {
        let object = arguments.first().and_then(|pointer| self.types.pointee(pointer.ty)).unwrap_or(ty);
        let mut values = self.repeatable_values(arguments);
        if let Some(pointer) = values.first_mut().filter(|_| *volatile) {
            *pointer = pointer.clone().cast(&self.declaration(object, "volatile ", "*"));
        }
        // The built-ins take anything but an integer or a pointer by its address.
        let is_word = matches!(self.types[object], Type::Bool | Type::Integer(_) | Type::Pointer(_));
        let (name, takes_value, yields_value) = match *operation {
            AtomicOperation::Fence => return builtin("thread_fence", [order(*ordering)]),
            AtomicOperation::SignalFence => return builtin("signal_fence", [order(*ordering)]),
            AtomicOperation::Modify(operator) => return self.modify(operator, *ordering, values, ty),
            AtomicOperation::Load => ("load", false, true),
            AtomicOperation::Store => ("store", true, false),
            AtomicOperation::Exchange => ("exchange", true, true),
            AtomicOperation::CompareExchange { .. } => ("compare_exchange", true, false),
        };
        if let Some(value) = values.pop_if(|_| takes_value && !is_word) {
            values.push(self.kept(value, object).prefixed("&"));
        }
        let result = (yields_value && !is_word).then(|| self.variable_for(object));
        values.extend(result.clone().map(|result| result.prefixed("&")));
        match *operation {
            AtomicOperation::CompareExchange { on_failure, weak } => {
                values.extend([Value::atom(u8::from(weak).to_string()), order(*ordering), order(on_failure)]);
            }
            _ => values.push(order(*ordering)),
        }
        let call = builtin(&format!("{name}{}", if is_word { "_n" } else { "" }), values);
        let Some(result) = result else { return call };
        self.perform(call);
        result
    }

    fn modify(&mut self, operator: AtomicOperator, ordering: Ordering, mut values: Vec<Value>, ty: TypeId) -> Value {
        let (pointer, operand) = (values.remove(0), values.remove(0));
        let (name, symbol) = match operator {
            AtomicOperator::Add => ("add", "+"),
            AtomicOperator::Subtract => ("sub", "-"),
            AtomicOperator::And => ("and", ""),
            AtomicOperator::Or => ("or", ""),
            AtomicOperator::Xor => ("xor", ""),
            AtomicOperator::Nand => ("nand", ""),
            AtomicOperator::Minimum => ("", "<"),
            AtomicOperator::Maximum => ("", ">"),
        };
        let is_integer = self.types.integer(ty).is_some();
        if is_integer && !name.is_empty() {
            return builtin(&format!("fetch_{name}"), [pointer, operand, order(ordering)]);
        }
        let [previous, _] = self.replace_atomically(pointer, ty, ordering, |_, previous| {
            if !name.is_empty() {
                return previous.binary(symbol, operand);
            }
            let mut is_better = operand.clone().binary(symbol, previous.clone());
            if !is_integer {
                is_better = is_better.binary("||", previous.clone().binary("!=", previous.clone()));
            }
            is_better.choosing(operand, previous)
        });
        previous
    }

    /// Stores what `compute` makes of the object's value, until nothing has come between. Gives both values.
    pub(crate) fn replace_atomically(
        &mut self,
        pointer: Value,
        ty: TypeId,
        ordering: Ordering,
        compute: impl FnOnce(&mut Self, Value) -> Value,
    ) -> [Value; 2] {
        let [previous, new] = [(); 2].map(|()| self.variable_for(ty));
        let [expected, desired] = [&previous, &new].map(|variable| variable.clone().prefixed("&"));
        self.perform(builtin("load", [pointer.clone(), expected.clone(), order(Ordering::Relaxed)]));
        self.line(Role::Open, "do {");
        let value = compute(self, previous.clone());
        self.set(&new, value);
        let arguments = [pointer, expected, desired, Value::atom("1"), order(ordering), order(Ordering::Relaxed)];
        self.line_with(Role::Close, "} while (!", &builtin("compare_exchange", arguments), ");");
        [previous, new]
    }
}
