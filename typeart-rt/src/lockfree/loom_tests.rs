//! Runs the lock-free code under every interleaving, and every stale read, that loom's memory model allows.

// The second compilation uses only what these tests need.
#![allow(clippy::duplicate_mod, dead_code)]

#[path = "published.rs"]
mod published;
#[path = "seqlock.rs"]
mod seqlock;
#[path = "variables.rs"]
mod variables;

use loom::sync::atomic::AtomicUsize;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Arc, atomic};
use loom::thread;
use seqlock::SeqLock;
use variables::{Variable, VariableStack};

fn back_off(_attempt: u32) {
    thread::yield_now();
}

#[derive(Default)]
struct Pair {
    lock: SeqLock,
    halves: [AtomicUsize; 2],
}

impl Pair {
    fn increment(&self) {
        let _guard = self.lock.lock();
        self.halves.iter().for_each(|half| half.store(half.load(Relaxed) + 1, Relaxed));
    }

    fn read(&self) -> Option<[usize; 2]> {
        self.lock.try_read(|| self.halves.each_ref().map(|half| half.load(Relaxed))).map(|(halves, _)| halves)
    }
}

#[test]
fn writers_exclude_each_other() {
    loom::model(|| {
        let pair = Arc::new(Pair::default());
        let other = pair.clone();
        let writer = thread::spawn(move || other.increment());
        pair.increment();
        writer.join().unwrap();
        assert_eq!(pair.read(), Some([2, 2]));
    });
}

#[test]
fn a_read_that_succeeds_is_not_torn() {
    loom::model(|| {
        let pair = Arc::new(Pair::default());
        let other = pair.clone();
        let reader = thread::spawn(move || other.read());
        pair.increment();
        pair.increment();
        assert!(reader.join().unwrap().is_none_or(|[first, second]| first == second));
    });
}

fn variable(address: usize) -> Variable {
    Variable { address, bytes: 8, description: address as u32, ..Variable::default() }
}

/// Another thread searches for the variable at 200, which is among `present`, while the owner makes `change`.
fn search_during(present: &'static [usize], change: fn(&VariableStack)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(1);
    model.check(move || {
        let stack = Arc::new(VariableStack::default());
        present.iter().for_each(|&address| stack.writer(1).unwrap().insert(variable(address)));
        let other = stack.clone();
        let reader = thread::spawn(move || other.try_find(204));
        change(&stack);
        assert!(reader.join().unwrap().is_none_or(|found| found == Some(variable(200))));
    });
}

#[test]
fn a_variable_is_found_while_it_makes_room() {
    search_during(&[200], |stack| stack.writer(1).unwrap().insert(variable(300)));
}

#[test]
fn a_variable_is_found_while_the_list_grows() {
    search_during(&[300, 200], |stack| stack.writer(1).unwrap().insert(variable(100)));
}

#[test]
fn a_variable_is_found_while_its_neighbour_leaves() {
    search_during(&[300, 200], |stack| assert_eq!(stack.writer(1).unwrap().remove(300), Some(variable(300))));
}
