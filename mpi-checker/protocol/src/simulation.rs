//! Runs random programs on a model of MPI, and holds the books' and the inquest's verdicts against what happened.

use crate::signature::tests::predefined;
use crate::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::VecDeque;
use std::sync::Arc;
use typeart_report::Check;

const RANKS: usize = 3;
const WORLD: ContextId = ContextId::WORLD;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() }
}

fn origin(is_float: bool) -> Arc<Origin> {
    let name = if is_float { "MPI_FLOAT" } else { "MPI_INT" };
    let signature = TypeSignature::of(Some(&predefined(name, 4)));
    Arc::new(Origin::new("MPI_Call", Site::default(), Some((name, signature)), None))
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Send {
        to: Rank,
        tag: i32,
        is_float: bool,
    },
    Post {
        source: Option<Rank>,
        tag: Option<i32>,
        is_float: bool,
    },
    /// Completes one of the receives that have a message.
    Complete(usize),
    /// Sends what is sealed, and reads what has come.
    Mail,
}

fn actions() -> impl Strategy<Value = Vec<(usize, Action)>> {
    let (rank, tag, is_float) = (0..RANKS as Rank, 0..2, prop::bool::weighted(0.3));
    let action = prop_oneof![
        (rank.clone(), tag.clone(), is_float).prop_map(|(to, tag, is_float)| Action::Send { to, tag, is_float }),
        (prop::option::weighted(0.7, rank), prop::option::weighted(0.7, tag), is_float)
            .prop_map(|(source, tag, is_float)| Action::Post { source, tag, is_float }),
        (0..8usize).prop_map(Action::Complete),
        Just(Action::Mail),
    ];
    prop::collection::vec((0..RANKS, action), 0..120)
}

#[derive(Clone, Copy)]
struct Message {
    from: Rank,
    tag: i32,
    is_float: bool,
}

struct Posted {
    number: u64,
    pattern: Pattern,
    is_float: bool,
    message: Option<Message>,
}

impl Posted {
    fn accepts(&self, message: &Message) -> bool {
        self.message.is_none()
            && self.pattern.source.is_none_or(|source| source == message.from)
            && self.pattern.tag.is_none_or(|tag| tag == message.tag)
    }
}

struct Process {
    books: Books,
    posted: Vec<Posted>,
    unexpected: Vec<Message>,
    letters: VecDeque<(Rank, u64, Parcel)>,
}

struct Job {
    ranks: Vec<Process>,
    mismatches: u64,
    faults: Vec<Fault>,
}

impl Job {
    fn run(actions: &[(usize, Action)]) -> Self {
        let process =
            |rank| Process { books: Books::new(rank), posted: vec![], unexpected: vec![], letters: [].into() };
        let mut job = Self { ranks: (0..RANKS as Rank).map(process).collect(), mismatches: 0, faults: Vec::new() };
        actions.iter().for_each(|&(rank, action)| job.act(rank, action));
        job
    }

    fn act(&mut self, rank: usize, action: Action) {
        let process = &mut self.ranks[rank];
        match action {
            Action::Send { to, tag, is_float } => {
                process.books.send(to, WORLD, tag, &origin(is_float), 1);
                let (message, target) = (Message { from: rank as Rank, tag, is_float }, &mut self.ranks[to as usize]);
                match target.posted.iter_mut().find(|posted| posted.accepts(&message)) {
                    Some(posted) => posted.message = Some(message),
                    None => target.unexpected.push(message),
                }
            }
            Action::Post { source, tag, is_float } => {
                let pattern = Pattern { context: WORLD, source, tag };
                let number = process.books.post(pattern, Some(Load { origin: origin(is_float), count: 1 }));
                let mut posted = Posted { number, pattern, is_float, message: None };
                let waiting = process.unexpected.iter().position(|message| posted.accepts(message));
                posted.message = waiting.map(|index| process.unexpected.remove(index));
                process.posted.push(posted);
            }
            Action::Complete(choice) => {
                let ready: Vec<_> =
                    (0..process.posted.len()).filter(|&at| process.posted[at].message.is_some()).collect();
                let Some(&index) = ready.get(choice % ready.len().max(1)) else { return };
                let Posted { number, is_float, message, .. } = process.posted.remove(index);
                let message = message.unwrap();
                self.mismatches += u64::from(message.is_float != is_float);
                process
                    .books
                    .complete(number, Arrival { envelope: Some((message.from, message.tag)), ..Arrival::default() });
            }
            Action::Mail => {
                while let Some((receipt, parcel)) = self.ranks[rank].books.hand_out() {
                    self.ranks[parcel.to as usize].letters.push_back((rank as Rank, receipt, parcel));
                }
                while let Some((from, receipt, parcel)) = self.ranks[rank].letters.pop_front() {
                    self.ranks[rank].books.read(from, &parcel.bytes);
                    self.ranks[from as usize].books.confirm(receipt);
                }
                self.faults.extend(self.ranks[rank].books.settle());
            }
        }
    }

    fn times(&self, check: Check) -> u64 {
        self.faults.iter().filter(|fault| fault.check() == check).map(|fault| fault.times).sum()
    }
}

fn snapshot(books: &Books, needs: Vec<Need>, any: bool) -> Snapshot {
    let threads = vec![Blocked { call: "MPI_Wait".into(), site: Site::default(), needs, any }];
    let contexts = [(WORLD, [(); 2].map(|()| Members::Below(RANKS as Rank)))].into_iter().collect();
    let snapshot = Snapshot { books: books.clone(), threads, contexts };
    postcard::from_bytes(&postcard::to_stdvec(&snapshot).unwrap()).unwrap()
}

fn stuck(snapshots: impl IntoIterator<Item = Snapshot>) -> Vec<Rank> {
    Inquest::hold(snapshots).standstill.map_or_else(Vec::new, |standstill| standstill.ranks)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn each_mismatched_and_each_unreceived_message_is_counted_once(actions in actions()) {
        let mut job = Job::run(&actions);
        for rank in 0..RANKS {
            (0..actions.len()).for_each(|choice| job.act(rank, Action::Complete(choice)));
            let Process { books, posted, .. } = &mut job.ranks[rank];
            posted.iter().for_each(|cancelled| books.withdraw(cancelled.number));
            books.seal();
        }
        (0..2 * RANKS).for_each(|rank| job.act(rank % RANKS, Action::Mail));
        let last: Vec<_> = job.ranks.iter_mut().flat_map(|process| process.books.close()).collect();
        job.faults.extend(last);
        prop_assert_eq!(job.times(Check::MessageType), job.mismatches);
        let unreceived: usize = job.ranks.iter().map(|process| process.unexpected.len()).sum();
        prop_assert_eq!(job.times(Check::MessageUnreceived), unreceived as u64);
    }

    #[test]
    fn only_ranks_that_no_message_can_reach_are_stuck(actions in actions(), any: [bool; RANKS]) {
        let job = Job::run(&actions);
        let needs = |process: &Process| process.posted.iter().map(|posted| Need::Receive(posted.number)).collect();
        let found = stuck(job.ranks.iter().zip(any).map(|(process, any)| snapshot(&process.books, needs(process), any)));
        let mut truly: Vec<_> = (0..RANKS as Rank).collect();
        for _ in 0..RANKS {
            let before = truly.clone();
            let is_stuck = |posted: &Posted| {
                posted.message.is_none() && posted.pattern.source.map_or(before.len() == RANKS, |rank| before.contains(&rank))
            };
            truly.retain(|&rank| match (&job.ranks[rank as usize].posted[..], any[rank as usize]) {
                ([], _) => false,
                (posted, true) => posted.iter().all(is_stuck),
                (posted, false) => posted.iter().any(is_stuck),
            });
        }
        prop_assert!(found.iter().all(|rank| truly.contains(rank)), "{found:?} against {truly:?}");
        if job.ranks.iter().flat_map(|process| &process.posted).all(|posted| posted.pattern.source.is_some()) {
            prop_assert_eq!(found, truly);
        }
    }
}

fn send(books: &mut Books, to: Rank, is_synchronous: bool) -> Need {
    Need::Send { to, context: WORLD, tag: 0, number: books.send(to, WORLD, 0, &origin(false), 1), is_synchronous }
}

fn receive(books: &mut Books, source: Option<Rank>, tag: i32) -> Need {
    let load = Load { origin: origin(false), count: 1 };
    Need::Receive(books.post(Pattern { context: WORLD, source, tag: Some(tag) }, Some(load)))
}

#[test]
fn a_send_that_may_be_buffered_is_not_blamed_while_a_running_rank_explains_the_wait() {
    for (is_synchronous, expected) in [(false, vec![]), (true, vec![0, 1])] {
        let [mut first, mut second] = [0, 1].map(Books::new);
        let needs = vec![send(&mut first, 1, is_synchronous), receive(&mut first, Some(2), 0)];
        let later = vec![receive(&mut second, Some(0), 1)];
        assert_eq!(stuck([snapshot(&first, needs, false), snapshot(&second, later, false)]), expected);
    }
}

#[test]
fn more_wildcard_receives_than_messages_are_stuck() {
    for (receives, expected) in [(2, 0), (3, RANKS)] {
        let mut books = [0, 1, 2].map(Books::new);
        let mut needs = vec![(0..receives).map(|_| receive(&mut books[0], None, 0)).collect()];
        for books in &mut books[1..] {
            send(books, 0, false);
            needs.push(vec![receive(books, Some(0), 0)]);
        }
        assert_eq!(stuck(books.iter().zip(needs).map(|(books, needs)| snapshot(books, needs, false))).len(), expected);
    }
}

#[test]
fn an_old_snapshot_that_misses_a_delivered_letter_proves_nothing() {
    let [mut first, mut second] = [0, 1].map(Books::new);
    let needs = vec![receive(&mut first, Some(1), 0)];
    let old = snapshot(&first, needs, false);
    send(&mut second, 0, false);
    let (receipt, _) = second.hand_out().unwrap();
    second.confirm(receipt);
    let needs = vec![receive(&mut second, Some(0), 0)];
    assert!(stuck([old, snapshot(&second, needs, false)]).is_empty());
}

#[test]
fn the_books_do_not_grow_with_the_run() {
    let [mut sender, mut receiver] = [0, 1].map(Books::new);
    let mut largest = [0; 2];
    for round in 0..20_000 {
        let name = format!("contiguous({round})");
        let fresh = Arc::new(Origin::new("MPI_Call", Site::default(), Some((&name, TypeSignature::default())), None));
        let context = WORLD.child(round as u64);
        sender.send(1, context, round, &fresh, 1);
        let number = receiver
            .post(Pattern { context, source: Some(0), tag: Some(round) }, Some(Load { origin: fresh, count: 1 }));
        receiver.complete(number, Arrival::default());
        while let Some((receipt, parcel)) = sender.hand_out() {
            receiver.read(0, &parcel.bytes);
            sender.confirm(receipt);
        }
        assert!(receiver.settle().is_empty());
        if round % 101 == 0 {
            let half = &mut largest[usize::from(round >= 10_000)];
            *half = postcard::to_stdvec(&[&sender, &receiver]).unwrap().len().max(*half);
        }
    }
    assert!(largest[1] < largest[0] * 3 / 2, "{largest:?}");
}
