//! `message-race`: in the lazy replay a wildcard has the choice of messages, and another one than it took does harm.

use super::Prediction;
use super::replay::{Observer, Operation, Replay, Standing};
use super::trace::Event;
use crate::descriptor::hash;
use crate::fault::Fault;
use crate::record::{Pattern, Position, Rank};
use rustc_hash::FxHashMap;
use typeart_report::{Check, Finding, Related};

const NAME_THE_SOURCE: &str =
    "name the source, as MPI_SOURCE in an earlier status has it, or give such messages tags of their own";

/// A wildcard could have taken one message out of a class. If the run leaves that class to receives that take nothing
/// else, one of them would go without.
struct Shortage<'a> {
    wildcard: Operation<'a>,
    message: Operation<'a>,
    /// The last of those receives.
    victim: Option<Operation<'a>>,
}

#[derive(Default)]
struct Races<'a> {
    shortages: FxHashMap<(Rank, Pattern), Shortage<'a>>,
    /// For ranks with threads: each one's probe that it has not followed up, and the receive that has come between.
    probes: Vec<Vec<(i32, Operation<'a>, Option<Operation<'a>>)>>,
    thefts: FxHashMap<u64, [Operation<'a>; 2]>,
}

impl<'a> Observer<'a> for Races<'a> {
    fn begins(&mut self, thread: i32, operation: &Operation<'a>) {
        let probes = &mut self.probes[operation.rank as usize];
        let takes =
            |probe: &Operation| operation.event.kind == Event::RECEIVE && operation.pattern().accepts(probe.channel());
        let own = probes.iter().position(|&(own, ..)| own == thread).map(|position| probes.swap_remove(position));
        if let Some((_, probe, Some(thief))) = own.filter(|(_, probe, _)| takes(probe)) {
            self.thefts.entry(probe.descriptor.id).or_insert([probe, thief]);
        }
        probes.iter_mut().filter(|(_, probe, _)| takes(probe)).for_each(|(.., thief)| *thief = Some(*operation));
        probes.extend((operation.event.kind == Event::PROBE).then_some((thread, *operation, None)));
    }

    fn meets(&mut self, receive: &Operation<'a>) {
        let (own, has_shortages) = (receive.pattern(), !self.shortages.is_empty());
        for class in receive.channel().patterns().into_iter().filter(|_| has_shortages) {
            let is_within =
                (class.source.is_none() || own.source.is_some()) && (class.tag.is_none() || own.tag.is_some());
            match self.shortages.get_mut(&(receive.rank, class)) {
                Some(shortage) if is_within => shortage.victim = Some(*receive),
                Some(_) => drop(self.shortages.remove(&(receive.rank, class))),
                None => {}
            }
        }
    }
}

pub(super) fn find(mut replay: Replay, prediction: &mut Prediction) {
    let (mut races, mut start) = (Races { probes: vec![Vec::new(); replay.processes.len()], ..Races::default() }, 0);
    while !replay.is_exhausted() {
        replay.run(&mut races);
        let due = |rank| {
            let process = replay.process(rank);
            process.unhindered().find(|(_, it)| process.has_message_for(it)).map(|(position, &it)| (position, it))
        };
        if let Some((position, wildcard)) = replay.ranks_from(start).find_map(due) {
            if replay.is_exact {
                replay.work += replay.process(wildcard.rank).messages.capacity();
                races.judge(&replay, &wildcard, prediction);
            }
            replay.let_go(wildcard.rank, position, &mut races);
            start = wildcard.rank;
        } else if replay.has_cut || !guess(&mut replay, &mut races) {
            break;
        }
    }
    prediction.is_partial |= replay.is_exhausted();
    races.conclude(&replay, prediction);
}

/// Lets on the ranks that wait for more here than they did in the run. False if there is none.
fn guess<'a>(replay: &mut Replay<'a>, races: &mut Races<'a>) -> bool {
    let opaque: Vec<_> =
        replay.ranks_from(0).filter(|&rank| matches!(replay.process(rank).standing, Standing::Opaque)).collect();
    let awaited = replay.ranks_from(0).filter_map(|rank| replay.process(rank).awaited());
    let collective = { awaited }.find(|awaited| awaited.event.kind == Event::COLLECTIVE).copied();
    (replay.is_exact, replay.work) = (false, replay.work + replay.processes.len());
    opaque.iter().for_each(|&rank| replay.set_standing(rank, Standing::Running));
    !opaque.is_empty()
        || replay.ranks_from(0).any(|rank| replay.force_held(rank, races))
        || collective.inspect(|collective| replay.release(collective.rank, collective.number)).is_some()
}

fn sends(message: &Operation) -> Related {
    let Operation { rank, descriptor, .. } = message;
    Related::new(format!("rank {rank} sends {} with {}", message.payload(), descriptor.call), descriptor.stack.place())
}

fn report(
    prediction: &mut Prediction,
    (receive, other): (&Operation, &Operation),
    harm: u8,
    describe: impl FnOnce() -> Finding,
) {
    let descriptor = receive.descriptor;
    prediction.findings.entry(hash((descriptor.id, harm))).or_insert_with(|| {
        let mut ranks = vec![receive.rank.min(other.rank), receive.rank.max(other.rank)];
        ranks.dedup();
        let finding =
            Finding { ranks, place: descriptor.stack.place(), call: Some(descriptor.call.clone()), ..describe() };
        (descriptor.key(Check::MessageRace).with(harm), finding)
    });
}

impl<'a> Races<'a> {
    fn judge(&mut self, replay: &Replay<'a>, wildcard: &Operation<'a>, prediction: &mut Prediction) {
        let (process, pattern, taken) = (replay.process(wildcard.rank), wildcard.pattern(), wildcard.channel());
        // Messages from one rank do not overtake each other.
        let mut rivals = FxHashMap::<Position, &Operation>::default();
        for (channel, queue) in
            process.messages.iter().filter(|&(&it, _)| it.source != taken.source && pattern.accepts(it))
        {
            let rival = rivals.entry(channel.source).or_insert(&queue[0]);
            *rival = if queue[0].number < rival.number { &queue[0] } else { rival };
        }
        let is_claimed = |message: &Operation| {
            process
                .cancelled
                .iter()
                .any(|it| it.number < wildcard.number && it.pattern().meets(message.channel().patterns()[2]))
        };
        let harm = |message: &Operation| {
            Fault::harm(&message.payload(), &wildcard.payload()).filter(|_| wildcard.event.count < u32::MAX)
        };
        for message in rivals.into_values().filter(|message| !is_claimed(message)) {
            if let Some(harm) = harm(message).filter(|_| harm(&process.messages[&taken][0]).is_none()) {
                report(prediction, (wildcard, message), 0, || Finding {
                    related: vec![sends(message)],
                    notes: vec![format!(
                        "it has room for {}, and in this run took a message from rank {}",
                        wildcard.payload(),
                        process.messages[&taken][0].rank
                    )],
                    help: Some(NAME_THE_SOURCE.to_owned()),
                    ..Finding::new(
                        Check::MessageRace,
                        format!("{} could have taken another message, which {harm}", wildcard.descriptor.call),
                    )
                });
            }
            // With a status, the program may well choose its next receives by it.
            for class in message
                .channel()
                .patterns()
                .into_iter()
                .filter(|it| wildcard.event.has(Event::UNASKED) && !it.accepts(taken))
            {
                self.shortages
                    .insert((wildcard.rank, class), Shortage { wildcard: *wildcard, message: *message, victim: None });
            }
        }
    }

    fn conclude(self, replay: &Replay, prediction: &mut Prediction) {
        let has_ended = replay.processes.iter().all(|process| matches!(process.standing, Standing::Finalized));
        for ((rank, class), Shortage { wildcard, message, victim }) in self.shortages {
            let is_used_up = || !replay.process(rank).messages.keys().any(|&channel| class.accepts(channel));
            let Some(victim) = victim.filter(|victim| has_ended && victim.event.kind == Event::RECEIVE && is_used_up())
            else {
                continue;
            };
            let (call, place) = (&victim.descriptor.call, victim.descriptor.stack.place());
            report(prediction, (&wildcard, &message), 1, || Finding {
                related: vec![sends(&message), Related::new(format!("this {call} would then wait for ever"), place)],
                help: Some(NAME_THE_SOURCE.to_owned()),
                ..Finding::new(
                    Check::MessageRace,
                    format!("{} could have taken a message that a later receive needs", wildcard.descriptor.call),
                )
            });
        }
        for [probe, thief] in self.thefts.into_values() {
            report(prediction, (&probe, &thief), 2, || Finding {
                related: vec![Related::new(
                    format!("another thread calls {}", thief.descriptor.call),
                    thief.descriptor.stack.place(),
                )],
                help: Some("use MPI_Mprobe and MPI_Mrecv, which set the message aside".to_owned()),
                ..Finding::new(
                    Check::MessageRace,
                    format!("another thread can take the message that {} has found", probe.descriptor.call),
                )
            });
        }
    }
}
