//! Programs that do nothing but move addresses around.

use proptest::collection::vec;
use proptest::prelude::*;

pub const FUNCTIONS: usize = 3;
/// Of each function, and as many statics. A function's first two are its parameters.
pub const POINTERS: usize = 4;
/// Variables of the type `struct pair { void *first, *second; }`, likewise.
pub const PAIRS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub is_static: bool,
    pub is_pair: bool,
    pub number: usize,
}

impl Variable {
    pub const fn local_pointer(number: usize) -> Self {
        Self { is_static: false, is_pair: false, number }
    }

    pub fn all(is_static: bool) -> impl Iterator<Item = Self> {
        let of_kind = move |is_pair, count| (0..count).map(move |number| Self { is_static, is_pair, number });
        of_kind(false, POINTERS).chain(of_kind(true, PAIRS))
    }

    pub fn name(self, function: usize) -> String {
        let kind = if self.is_pair { "pair" } else { "pointer" };
        if self.is_static { format!("{kind}{}", self.number) } else { format!("f{function}_{kind}{}", self.number) }
    }
}

/// A place that holds a pointer.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// `p`, or `pair.field`
    Named(Variable, usize),
    /// `*(void **)p`
    Behind(Variable),
    /// `((struct pair *)p)->field`
    Field(Variable, usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Load(Slot),
    Address(Slot),
    /// `(void **)p + 1`
    Next(Variable),
    /// `(void *)(long)slot`
    ThroughInteger(Slot),
}

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    Assign(Slot, Value),
    /// `*(struct pair *)to = *(struct pair *)from`
    CopyPair(Value, Value),
    /// `memcpy(to, from, 8)`
    CopyBytes(Value, Value),
    /// `*(long *)to = *(long *)from`
    CopyAsInteger(Value, Value),
    Call {
        result: Slot,
        function: usize,
        arguments: [Value; 2],
        is_indirect: bool,
    },
    /// A lambda captures the value, and stores it through its argument.
    Lambda {
        capture: Value,
        argument: Value,
    },
    Send(Value),
    /// `slot = exchange(value)`, which is in another unit and returns what it got the time before.
    Exchange(Slot, Value),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub is_exported: bool,
    pub statements: Vec<Statement>,
    pub result: Value,
}

/// The first function is the main one.
pub type Program = Vec<Function>;

fn variable(is_pair: bool) -> impl Strategy<Value = Variable> {
    let numbers = 0..if is_pair { PAIRS } else { POINTERS };
    (prop::bool::weighted(0.15), numbers).prop_map(move |(is_static, number)| Variable { is_static, is_pair, number })
}

/// `memory` weighs what goes through memory. With 0, addresses only travel through variables, calls and results, which
/// makes long chains of those likely.
fn slot(memory: u32) -> impl Strategy<Value = Slot> {
    prop_oneof![
        6 => variable(false).prop_map(|pointer| Slot::Named(pointer, 0)),
        2 * memory => (variable(true), 0..2usize).prop_map(|(pair, field)| Slot::Named(pair, field)),
        memory => variable(false).prop_map(Slot::Behind),
        memory => (variable(false), 0..2usize).prop_map(|(pointer, field)| Slot::Field(pointer, field)),
    ]
}

fn value(memory: u32) -> BoxedStrategy<Value> {
    prop_oneof![
        20 => slot(memory).prop_map(Value::Load),
        5 => variable(true).prop_map(|pair| Value::Address(Slot::Named(pair, 0))),
        10 * memory => slot(memory).prop_map(Value::Address),
        2 * memory => variable(false).prop_map(Value::Next),
        memory => slot(memory).prop_map(Value::ThroughInteger),
    ]
    .boxed()
}

fn statement(memory: u32) -> impl Strategy<Value = Statement> {
    let (slot, value) = (|| slot(memory), || value(memory));
    let call = (slot(), 1..FUNCTIONS, [value(), value()], prop::bool::weighted(0.1 * f64::from(memory)));
    prop_oneof![
        12 => (slot(), value()).prop_map(|(slot, value)| Statement::Assign(slot, value)),
        10 => call.prop_map(|(result, function, arguments, is_indirect)| {
            Statement::Call { result, function, arguments, is_indirect }
        }),
        4 => value().prop_map(Statement::Send),
        memory => (value(), value()).prop_map(|(to, from)| Statement::CopyPair(to, from)),
        memory => (value(), value()).prop_map(|(to, from)| Statement::CopyBytes(to, from)),
        memory => (value(), value()).prop_map(|(to, from)| Statement::CopyAsInteger(to, from)),
        memory => (value(), value()).prop_map(|(capture, argument)| Statement::Lambda { capture, argument }),
        memory => (slot(), value()).prop_map(|(slot, value)| Statement::Exchange(slot, value)),
    ]
}

fn program(memory: u32, most_statements: usize) -> impl Strategy<Value = Program> {
    let function = (prop::bool::weighted(0.3), vec(statement(memory), 1..=most_statements), value(memory));
    vec(function.prop_map(|(is_exported, statements, result)| Function { is_exported, statements, result }), FUNCTIONS)
}

pub fn programs() -> impl Strategy<Value = Program> {
    prop_oneof![program(0, 6), program(1, 11)]
}
