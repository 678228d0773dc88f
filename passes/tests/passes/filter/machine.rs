//! Runs a program. Each body is a loop, and a statement that would fault is skipped, as if an `if` guarded it.

use std::collections::{HashMap, HashSet};

use super::program::*;

const DEEPEST_CALL: usize = 3;
const PASSES: usize = 2;

/// An object's number, and a word in it.
type Address = (usize, usize);
type Pointer = Option<Address>;
type Frame = HashMap<Variable, usize>;

struct Machine<'a> {
    program: &'a Program,
    objects: Vec<(String, Vec<Pointer>)>,
    exchanged: Pointer,
    sent: HashSet<String>,
}

/// The names of the variables whose address the API gets.
pub fn variables_sent(program: &Program) -> HashSet<String> {
    let mut machine = Machine { program, objects: Vec::new(), exchanged: None, sent: HashSet::new() };
    let statics = machine.allocate(Variable::all(true), 0);
    machine.call(0, [None; 2], &statics, 0);
    machine.sent
}

impl Machine<'_> {
    fn allocate(&mut self, variables: impl Iterator<Item = Variable>, function: usize) -> Frame {
        let allocate = |variable: Variable| {
            self.objects.push((variable.name(function), vec![None; 1 + usize::from(variable.is_pair)]));
            (variable, self.objects.len() - 1)
        };
        variables.map(allocate).collect()
    }

    fn call(&mut self, function: usize, arguments: [Pointer; 2], caller: &Frame, depth: usize) -> Pointer {
        let mut frame = caller.clone();
        frame.extend(self.allocate(Variable::all(false), function));
        for (number, argument) in arguments.into_iter().enumerate() {
            self.objects[frame[&Variable::local_pointer(number)]].1[0] = argument;
        }
        let Function { statements, result, .. } = &self.program[function];
        for statement in (0..PASSES).flat_map(|_| statements) {
            self.execute(*statement, &frame, depth);
        }
        self.value(*result, &frame)?
    }

    fn word(&mut self, (object, word): Address) -> Option<&mut Pointer> {
        self.objects[object].1.get_mut(word)
    }

    fn address(&mut self, slot: Slot, frame: &Frame) -> Option<Address> {
        match slot {
            Slot::Named(variable, field) => Some((frame[&variable], field)),
            Slot::Behind(pointer) => self.address(Slot::Field(pointer, 0), frame),
            Slot::Field(pointer, field) => {
                self.word((frame[&pointer], 0))?.map(|(object, word)| (object, word + field))
            }
        }
    }

    fn value(&mut self, value: Value, frame: &Frame) -> Option<Pointer> {
        match value {
            Value::Load(slot) | Value::ThroughInteger(slot) => {
                let address = self.address(slot, frame)?;
                self.word(address).copied()
            }
            Value::Address(slot) => self.address(slot, frame).map(Some),
            Value::Next(pointer) => self.address(Slot::Field(pointer, 1), frame).map(Some),
        }
    }

    fn store(&mut self, slot: Slot, pointer: Pointer, frame: &Frame) -> Option<()> {
        let address = self.address(slot, frame)?;
        self.word(address).map(|word| *word = pointer)
    }

    fn copy(&mut self, to: Value, from: Value, words: usize, frame: &Frame) -> Option<()> {
        let (to, from) = (self.value(to, frame)??, self.value(from, frame)??);
        let copied = self.objects[from.0].1.get(from.1..from.1 + words)?.to_vec();
        self.objects[to.0].1.get_mut(to.1..to.1 + words).map(|words| words.copy_from_slice(&copied))
    }

    fn execute(&mut self, statement: Statement, frame: &Frame, depth: usize) -> Option<()> {
        match statement {
            Statement::Assign(slot, value) => {
                let pointer = self.value(value, frame)?;
                self.store(slot, pointer, frame)
            }
            Statement::CopyPair(to, from) => self.copy(to, from, 2, frame),
            Statement::CopyBytes(to, from) | Statement::CopyAsInteger(to, from) => self.copy(to, from, 1, frame),
            Statement::Call { .. } if depth == DEEPEST_CALL => None,
            Statement::Call { result, function, arguments: [first, second], is_indirect: _ } => {
                let arguments = [self.value(first, frame)?, self.value(second, frame)?];
                let pointer = self.call(function, arguments, frame, depth + 1);
                self.store(result, pointer, frame)
            }
            Statement::Lambda { capture, argument } => {
                let (captured, address) = (self.value(capture, frame)?, self.value(argument, frame)??);
                self.word(address).map(|word| *word = captured)
            }
            Statement::Send(value) => {
                let (object, _) = self.value(value, frame)??;
                self.sent.insert(self.objects[object].0.clone());
                Some(())
            }
            Statement::Exchange(slot, value) => {
                let given = self.value(value, frame)?;
                let returned = std::mem::replace(&mut self.exchanged, given);
                self.store(slot, returned, frame)
            }
        }
    }
}
