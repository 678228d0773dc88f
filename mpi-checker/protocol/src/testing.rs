//! Random programs on a model of MPI, against which the log's and the analysis's verdicts are held.

use crate::signature::tests::predefined;
use crate::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::VecDeque;
use std::rc::Rc;

pub const RANKS: usize = 3;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() }
}

pub fn world(rank: Rank) -> Context {
    Context::new(ContextId::WORLD, rank, RANKS as u32)
}

/// One `float` or one `int`.
pub fn payload(log: &mut CallLog, is_float: bool) -> Payload {
    let name = if is_float { "MPI_FLOAT" } else { "MPI_INT" };
    let signature = TypeSignature::of(Some(&predefined(name, 4)));
    let descriptor: Rc<_> =
        log.intern(Descriptor::new(("MPI_Call", ()), Stack::default(), Some((name, signature)), None)).0;
    Payload { descriptor, count: 1 }
}

pub fn send(log: &mut CallLog, to: Rank, is_synchronous: bool) -> Need {
    let (payload, own) = (payload(log, false), log.rank);
    let number = log.send(to, &world(own), 0, &payload, false);
    Need::Send { to, context: ContextId::WORLD, own, tag: 0, number, is_synchronous }
}

pub fn receive(log: &mut CallLog, source: Option<Rank>, tag: i32) -> Need {
    let payload = payload(log, false);
    Need::Receive(log.post(Pattern { context: ContextId::WORLD, source, tag: Some(tag) }, Some(payload)))
}

/// That of a rank with one blocked thread, as another process reads it.
pub fn blocked(log: &mut CallLog, needs: Vec<Need>, any: bool) -> Snapshot {
    log.settle();
    let mut snapshot = log.snapshot(vec![Membership::new(world(log.rank), 0)]);
    snapshot.threads.push(Blocked { call: "MPI_Wait".into(), stack: Stack::default(), needs, any });
    Snapshot::decode(&snapshot.encode()).unwrap()
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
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
    /// Sends what is written, and reads what has come.
    Exchange,
}

pub fn actions() -> impl Strategy<Value = Vec<(usize, Action)>> {
    let (rank, tag, is_float) = (0..RANKS as Rank, 0..2, prop::bool::weighted(0.3));
    let action = prop_oneof![
        (rank.clone(), tag.clone(), is_float).prop_map(|(to, tag, is_float)| Action::Send { to, tag, is_float }),
        (prop::option::weighted(0.7, rank), prop::option::weighted(0.7, tag), is_float)
            .prop_map(|(source, tag, is_float)| Action::Post { source, tag, is_float }),
        (0..8usize).prop_map(Action::Complete),
        Just(Action::Exchange),
    ];
    prop::collection::vec((0..RANKS, action), 0..120)
}

#[derive(Clone, Copy)]
pub struct Message {
    from: Rank,
    tag: i32,
    is_float: bool,
}

pub struct Posted {
    pub number: u64,
    pub pattern: Pattern,
    is_float: bool,
    pub message: Option<Message>,
}

impl Posted {
    fn accepts(&self, message: &Message) -> bool {
        self.message.is_none()
            && self.pattern.source.is_none_or(|source| source == message.from)
            && self.pattern.tag.is_none_or(|tag| tag == message.tag)
    }
}

pub struct Process {
    pub log: CallLog,
    pub posted: Vec<Posted>,
    pub unexpected: Vec<Message>,
    packets: VecDeque<(Rank, Packet)>,
}

pub struct Job {
    pub ranks: Vec<Process>,
    pub mismatches: u64,
    pub faults: Vec<Fault>,
}

impl Job {
    pub fn run(actions: &[(usize, Action)]) -> Self {
        let process =
            |rank| Process { log: CallLog::new(rank), posted: vec![], unexpected: vec![], packets: [].into() };
        let mut job = Self { ranks: (0..RANKS as Rank).map(process).collect(), mismatches: 0, faults: Vec::new() };
        actions.iter().for_each(|&(rank, action)| job.act(rank, action));
        job
    }

    pub fn act(&mut self, rank: usize, action: Action) {
        let process = &mut self.ranks[rank];
        match action {
            Action::Send { to, tag, is_float } => {
                let payload = payload(&mut process.log, is_float);
                process.log.send(to, &world(rank as Rank), tag, &payload, false);
                let (message, target) = (Message { from: rank as Rank, tag, is_float }, &mut self.ranks[to as usize]);
                match target.posted.iter_mut().find(|posted| posted.accepts(&message)) {
                    Some(posted) => posted.message = Some(message),
                    None => target.unexpected.push(message),
                }
            }
            Action::Post { source, tag, is_float } => {
                let pattern = Pattern { context: ContextId::WORLD, source, tag };
                let payload = payload(&mut process.log, is_float);
                let number = process.log.post(pattern, Some(payload));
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
                    .log
                    .complete(number, Arrival { envelope: Some((message.from, message.tag)), ..Arrival::default() });
            }
            Action::Exchange => {
                self.ranks[rank].log.seal();
                while let Some(packet) = self.ranks[rank].log.next_packet() {
                    self.ranks[packet.to as usize].packets.push_back((rank as Rank, packet));
                }
                while let Some((from, packet)) = self.ranks[rank].packets.pop_front() {
                    self.ranks[rank].log.read(from, &packet.bytes);
                    self.ranks[from as usize].log.confirm(packet.receipt);
                }
                self.faults.extend(self.ranks[rank].log.settle());
            }
        }
    }
}
