//! Runs the lock-free code under every interleaving, and every stale read, that loom's memory model allows.

// The second compilation uses only what these tests need.
#![allow(clippy::duplicate_mod, dead_code)]

#[path = "biased.rs"]
mod biased;
#[path = "published.rs"]
mod published;
#[path = "seqlock.rs"]
mod seqlock;
#[path = "variables.rs"]
mod variables;

use biased::BiasedLock;
use loom::sync::atomic::AtomicUsize;
use loom::sync::atomic::Ordering::Relaxed;
use loom::sync::{Arc, atomic};
use loom::thread;
use seqlock::SeqLock;
use variables::{Variable, VariableStack};

fn back_off(_attempt: u32) {
    thread::yield_now();
}

/// The kernel turns the pair of a light and a heavy barrier into this.
fn heavy_barrier() {
    atomic::fence(atomic::Ordering::SeqCst);
}
use heavy_barrier as light_barrier;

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
        self.lock.try_read(|| self.halves.each_ref().map(|half| half.load(Relaxed)))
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

#[test]
fn an_owner_and_a_newcomer_exclude_each_other() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let shared = Arc::new((BiasedLock::default(), loom::sync::Mutex::new(()), AtomicUsize::new(0)));
        let increment = |(lock, claims, count): &(BiasedLock, loom::sync::Mutex<()>, AtomicUsize), thread| {
            let _guard = loop {
                match lock.lock(thread) {
                    Some(guard) => break guard,
                    None => claims.lock().map(|_one_at_a_time| lock.claim(thread)).unwrap(),
                }
            };
            count.store(count.load(Relaxed) + 1, Relaxed);
        };
        shared.0.claim(16);
        let other = shared.clone();
        let newcomer = thread::spawn(move || increment(&other, 32));
        increment(&shared, 16);
        newcomer.join().unwrap();
        assert_eq!(shared.2.load(Relaxed), 2);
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

#[test]
fn a_slot_that_is_used_again_is_never_seen_half_written() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(1);
    model.check(|| {
        let stack = Arc::new(VariableStack::default());
        stack.writer(1).unwrap().insert(variable(200));
        let other = stack.clone();
        let reader = thread::spawn(move || other.try_find(204));
        assert!(stack.pop_lowest(200) && stack.push_lowest(210, || Some(variable(202)), 1));
        let found = reader.join().unwrap().flatten();
        assert!([None, Some(variable(200)), Some(variable(202))].contains(&found), "{found:?}");
    });
}
