//! Runs the checker's analyses between ranks on simulated jobs of growing size, and counts what they cost in all.
//!
//! Each rank exchanges halos on a grid, reduces along its row, and then waits for a message from any rank of that row.

use std::time::{Duration, Instant};

use clap::Parser;
use typeart_benches::compare::{print_heading, print_row};
use typeart_mpi_protocol::files::{Analyst, MemoryFolder, Observed, Outcome, Rendezvous, StallMonitor, TICK};
use typeart_mpi_protocol::{
    Arrival, Blocked, CallLog, Context, ContextId, Descriptor, Lane, Membership, Need, Pattern, Payload, Stack, Terms,
    TypeSignature,
};

const ROW: u32 = 100;
const STEPS: u64 = 10;
const LONG_WAIT: Duration = Duration::from_secs(600);

/// Simulates the checks between ranks on large jobs.
#[derive(Parser)]
struct Arguments {
    /// Multiples of 100
    #[arg(default_values_t = [1000, 10_000, 100_000])]
    sizes: Vec<u32>,
}

struct Rank {
    log: CallLog,
    world: Context,
    row: Context,
    payload: Payload,
    /// `None` while it computes.
    need: Option<Need>,
}

impl Observed for Rank {
    fn is_stalled(&mut self) -> bool {
        self.need.is_some()
    }

    fn has_unsettled_calls(&mut self) -> bool {
        !self.log.is_settled()
    }

    fn snapshot(&mut self, _: bool) -> Option<Vec<u8>> {
        self.log.settle();
        let mut snapshot = self.log.snapshot(vec![Membership::new(self.world, 1), Membership::new(self.row, STEPS)]);
        snapshot.threads.extend(self.need.map(|need| Blocked {
            call: "MPI_Recv".into(),
            stack: Stack::default(),
            needs: vec![need],
            any: false,
        }));
        Some(snapshot.encode())
    }
}

impl Rank {
    fn new(rank: u32, size: u32) -> Self {
        let mut log = CallLog::new(rank);
        let descriptor = Descriptor::new(
            ("MPI_Sendrecv", ()),
            Stack::default(),
            Some(("MPI_DOUBLE", TypeSignature::default())),
            None,
        );
        let payload = Payload { descriptor: log.intern(descriptor).0, count: 64 };
        let row = Context::new(ContextId::WORLD.child(rank / ROW), rank % ROW, ROW);
        Self { log, world: Context::new(ContextId::WORLD, rank, size), row, payload, need: None }
    }

    fn step(&mut self, number: u64) {
        let Self { log, world, row, payload, .. } = self;
        for (tag, distance) in (0..).zip([1, ROW, world.size - 1, world.size - ROW]) {
            log.send((world.own + distance) % world.size, world, tag, payload, false);
            let source = Some((world.own + world.size - distance) % world.size);
            let receive = log.post(Pattern { context: world.id, source, tag: Some(tag) }, Some(payload.clone()));
            log.complete(receive, Arrival::default());
        }
        let [previous, next] = row.ring().unwrap_or_default();
        log.tell(world.own - row.own + next, (row, number), Lane::Ring, payload, Terms::Plain);
        log.expect(previous, (row, number), Lane::Ring, payload, Terms::Plain);
    }

    fn wait(&mut self) {
        let pattern = Pattern { context: self.row.id, source: None, tag: Some(0) };
        self.need = Some(Need::Receive(self.log.post(pattern, Some(self.payload.clone()))));
    }
}

fn meet(size: u32, folder: &MemoryFolder) {
    let mut waiting: Vec<_> = (0..size).filter_map(|rank| Rendezvous::sign_in(folder, rank, size)).collect();
    // Rank 0 comes last, so that all others look in vain once.
    waiting.iter_mut().rev().for_each(|rank| _ = rank.poll(folder));
    assert!(waiting.iter_mut().all(|rank| rank.poll(folder) == Ok(true)));
    waiting.iter().for_each(|rank| rank.tidy(folder));
}

/// Returns the bytes of the batches.
fn compute(ranks: &mut [Rank]) -> u64 {
    let mut bytes = 0;
    for rank in 0..ranks.len() {
        (1..=STEPS).for_each(|number| ranks[rank].step(number));
        ranks[rank].log.seal();
        while let Some(packet) = ranks[rank].log.next_packet() {
            bytes += packet.bytes.len() as u64;
            ranks[packet.to as usize].log.read(rank as u32, &packet.bytes);
            ranks[rank].log.confirm(packet.receipt);
        }
    }
    assert!(ranks.iter_mut().all(|rank| rank.log.settle().is_empty() && rank.log.is_settled()));
    bytes
}

/// Returns how many ranks are found to hang, and when.
fn watch(ranks: &mut [Rank], folder: &MemoryFolder) -> Option<(usize, Duration)> {
    let size = ranks.len() as u32;
    let mut monitors: Vec<_> = (0..size).map(|rank| (StallMonitor::new(rank, size), Analyst::default())).collect();
    (1..LONG_WAIT.div_duration_f64(TICK) as u32).find_map(|tick| {
        monitors.iter_mut().zip(&mut *ranks).find_map(|((monitor, analyst), rank)| {
            match monitor.tick(folder, tick == 1, rank, analyst)? {
                Outcome::Standstill(analysis) => Some((analysis.standstill?.ranks.len(), TICK * tick)),
                _ => None,
            }
        })
    })
}

/// `work` returns the bytes that have gone through MPI, and what has come of it.
fn measure(size: u32, phase: &str, work: impl FnOnce(&MemoryFolder) -> (u64, String)) {
    let (folder, start) = (MemoryFolder::default(), Instant::now());
    let (sent, outcome) = work(&folder);
    let (seconds, megabytes) = (start.elapsed().as_secs_f64(), (sent + folder.bytes.get()) as f64 / 1e6);
    print_row(&[
        size.to_string(),
        phase.into(),
        format!("{seconds:.3}"),
        format!("{megabytes:.2}"),
        folder.operations.get().to_string(),
        outcome,
    ]);
}

fn main() {
    print_heading("Totals over all ranks", &["ranks", "phase", "seconds", "MB", "file operations", "outcome"]);
    for size in Arguments::parse().sizes.into_iter().map(|size| size.next_multiple_of(ROW).max(ROW)) {
        let mut ranks: Vec<_> = (0..size).map(|rank| Rank::new(rank, size)).collect();
        let verdict = |found: Option<(usize, Duration)>| {
            found.map_or("no deadlock".to_owned(), |(ranks, time)| format!("{ranks} ranks hang, found after {time:?}"))
        };
        measure(size, "start", |folder| {
            meet(size, folder);
            (0, String::new())
        });
        measure(size, "halos and reductions", |_| (compute(&mut ranks), String::new()));
        ranks.iter_mut().filter(|rank| rank.row.own > 0).for_each(Rank::wait);
        measure(size, "ten minutes of waiting", |folder| (0, verdict(watch(&mut ranks, folder))));
        ranks.iter_mut().filter(|rank| rank.row.own == 0).for_each(Rank::wait);
        measure(size, "deadlock", |folder| (0, verdict(watch(&mut ranks, folder))));
    }
}
