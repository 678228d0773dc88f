//! Where two sides disagree, and how to say it. Words are made only for a fault's first time.

use crate::descriptor::Payload;
use crate::record::{Channel, Lane, Rank, Record, Terms};
use crate::signature::Difference;
use std::fmt;
use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Related, Severity};

#[derive(Clone, Debug)]
pub struct Fault {
    pub(crate) kind: Kind,
    /// The call at which the finding stands.
    pub(crate) here: Side,
    pub(crate) there: Option<Side>,
    pub times: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Side {
    pub rank: Rank,
    pub payload: Payload,
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    MessageType(Difference),
    Truncated,
    Unreceived {
        by: Rank,
        tag: i32,
    },
    /// Between the origin and the target of a one-sided call, which must be equally long.
    OneSided(Option<Difference>),
    OtherCall,
    OtherRoot,
    OtherOperator,
    /// `None` if only the lengths differ.
    OtherData(Option<Difference>),
    OtherShares,
    OtherSettings,
    Skipped {
        by: Rank,
    },
}

impl Side {
    fn of(record: &Record) -> Self {
        Self { rank: record.rank, payload: record.payload.clone(), terms: record.terms }
    }

    fn call(&self) -> &str {
        &self.payload.descriptor.call
    }

    fn root(&self) -> String {
        if let Terms::Rooted(root) = self.terms { format!("root {root}") } else { "no root".to_owned() }
    }

    fn operator(&self) -> &str {
        self.payload.descriptor.operator.as_deref().unwrap_or("no operator")
    }
}

/// Compares as much as both have.
fn difference(one: &Payload, other: &Payload) -> Option<Difference> {
    one.descriptor
        .signature
        .as_ref()?
        .difference(other.descriptor.signature.as_ref()?, one.bytes()?.min(other.bytes()?))
}

/// `None` if the two are the same data, `Some(None)` if they differ in length alone.
fn inequality(one: &Payload, other: &Payload) -> Option<Option<Difference>> {
    let is_as_long = one.bytes()? == other.bytes()?;
    match difference(one, other) {
        Some(difference) if is_as_long || !difference.is_harmless => Some(Some(difference)),
        _ => (!is_as_long).then_some(None),
    }
}

fn message_fault(sent: &Payload, received: &Record) -> Option<Kind> {
    let is_too_long = sent.bytes()? > received.payload.bytes()?;
    // Threads that race on one channel may be logged in another order than MPI saw them in.
    match received.terms {
        Terms::MayBeTruncated => {}
        Terms::Received(bytes) if Some(bytes) != sent.bytes() => return None,
        _ if is_too_long => return None,
        _ => {}
    }
    match difference(&received.payload, sent) {
        Some(difference) if !(is_too_long && difference.is_harmless) => Some(Kind::MessageType(difference)),
        _ => is_too_long.then_some(Kind::Truncated),
    }
}

fn collective_fault(here: &Record, there: &Record) -> Option<Kind> {
    let (one, other) = (&here.payload.descriptor, &there.payload.descriptor);
    if one.call_id != other.call_id {
        return Some(Kind::OtherCall);
    }
    let data = || inequality(&here.payload, &there.payload);
    match (here.terms, there.terms) {
        (Terms::Rooted(root), Terms::Rooted(other)) if root != other => Some(Kind::OtherRoot),
        _ if one.operator.as_ref().zip(other.operator.as_ref()).is_some_and(|(one, other)| one != other) => {
            Some(Kind::OtherOperator)
        }
        (Terms::Settings(settings), Terms::Settings(other)) if settings != other => Some(Kind::OtherSettings),
        (Terms::Shares(shares), Terms::Shares(other)) if shares != other => {
            let harm = data().filter(|data| data.as_ref().is_some_and(|difference| !difference.is_harmless));
            Some(harm.map_or(Kind::OtherShares, Kind::OtherData))
        }
        _ => data().map(Kind::OtherData),
    }
}

impl Fault {
    fn new(kind: Kind, here: Side, there: Option<Side>) -> Self {
        Self { kind, here, there, times: 1 }
    }

    /// Compares the sender's record with the receiver's.
    #[inline]
    pub(crate) fn between(lane: Lane, theirs: &Record, ours: &Record) -> Option<Self> {
        let (sent, own) = (&theirs.payload, &ours.payload);
        let is_plainly_fine = sent.descriptor.data_id == own.descriptor.data_id
            && match lane {
                Lane::Tag(_) => sent.count <= own.count,
                _ => {
                    (sent.count, sent.descriptor.call_id, theirs.terms)
                        == (own.count, own.descriptor.call_id, ours.terms)
                }
            };
        if is_plainly_fine { None } else { Self::compare(lane, theirs, ours) }
    }

    #[inline(never)]
    fn compare(lane: Lane, theirs: &Record, ours: &Record) -> Option<Self> {
        let kind = |here: &Record, there: &Record| match lane {
            Lane::Tag(_) => message_fault(&there.payload, here),
            Lane::Window => None,
            Lane::Ring => collective_fault(here, there),
            Lane::Blocks if here.payload.descriptor.call_id != there.payload.descriptor.call_id => None,
            Lane::Blocks => inequality(&here.payload, &there.payload).map(Kind::OtherData),
        };
        kind(ours, theirs)?;
        // Two ranks that each find the other's collective odd must name the same place, to make one finding.
        let order = |record: &Record| (record.payload.descriptor.stack.addresses(), record.rank);
        let (here, there) =
            if lane == Lane::Ring && order(theirs) < order(ours) { (theirs, ours) } else { (ours, theirs) };
        Some(Self::new(kind(here, there)?, Side::of(here), Some(Side::of(there))))
    }

    /// Compares what a rank gives itself in a collective with what it expects.
    pub fn within_collective(rank: Rank, sent: &Payload, received: &Payload) -> Option<Self> {
        let side = |payload: &Payload| Side { rank, payload: payload.clone(), terms: Terms::Plain };
        Some(Self::new(Kind::OtherData(inequality(received, sent)?), side(received), Some(side(sent))))
    }

    /// Compares the two descriptions in a one-sided call. As between ranks, the receiving side may be longer.
    pub fn one_sided(rank: Rank, sent: &Payload, received: &Payload) -> Option<Self> {
        let side = |payload: &Payload| Side { rank, payload: payload.clone(), terms: Terms::Plain };
        Some(Self::new(Kind::OneSided(inequality(received, sent)?), side(received), Some(side(sent))))
    }

    /// What would be wrong with a message in a receive, to follow "which".
    pub(crate) fn harm(sent: &Payload, received: &Payload) -> Option<&'static str> {
        let is_other_type = sent.descriptor.data_id != received.descriptor.data_id
            && difference(received, sent).is_some_and(|it| !it.is_harmless);
        if is_other_type {
            Some("has another type")
        } else {
            (sent.bytes()? > received.bytes()?).then_some("is too long")
        }
    }

    pub(crate) fn unreceived(channel: Channel, record: &Record, by: Rank) -> Self {
        let kind = Kind::Unreceived { by, tag: channel.tag().unwrap_or(0) };
        Self { times: record.repeats.into(), ..Self::new(kind, Side::of(record), None) }
    }

    pub(crate) fn skipped(caller: &Record, by: Rank) -> Self {
        Self::new(Kind::Skipped { by }, Side::of(caller), None)
    }

    pub fn concerns(&self, rank: Rank) -> bool {
        self.here.rank == rank || self.there.as_ref().is_some_and(|there| there.rank == rank)
    }

    /// A library that refuses one rank's settings leaves the others inside the call.
    pub(crate) fn is_out_of_step(&self) -> bool {
        matches!(self.kind, Kind::OtherCall | Kind::OtherSettings)
    }

    fn sent_is_longer(&self) -> bool {
        self.there.as_ref().is_some_and(|there| there.payload.bytes() > self.here.payload.bytes())
    }

    fn difference(&self) -> Option<&Difference> {
        match &self.kind {
            Kind::MessageType(difference) => Some(difference),
            Kind::OtherData(difference) | Kind::OneSided(difference) => difference.as_ref(),
            _ => None,
        }
    }

    /// Whether `MPI_Finalize` on the sender may wait for the message for ever.
    pub fn is_left_in_buffer(&self) -> bool {
        matches!(self.kind, Kind::Unreceived { .. }) && self.here.terms == Terms::Buffered
    }

    pub fn is_error(&self) -> bool {
        match self.kind {
            Kind::OneSided(None) => self.sent_is_longer(),
            _ => self.difference().is_none_or(|difference| !difference.is_harmless),
        }
    }

    pub fn check(&self) -> Check {
        match self.kind {
            Kind::OneSided(None) if self.sent_is_longer() => Check::MessageTruncated,
            Kind::MessageType(_) | Kind::OneSided(_) => Check::MessageType,
            Kind::Truncated => Check::MessageTruncated,
            Kind::Unreceived { .. } => Check::MessageUnreceived,
            _ => Check::CollectiveMismatch,
        }
    }

    /// The same on each rank that finds the fault.
    pub fn key(&self) -> Key {
        let mut names = self.difference().map(|difference| difference.names.each_ref());
        names.iter_mut().for_each(|names| names.sort());
        // The compiler may have copied either call, and findings merge by their own line only.
        let other = self.there.as_ref().map(Side::call);
        let key = self.here.payload.descriptor.key(self.check());
        key.with((std::mem::discriminant(&self.kind), self.is_error(), self.here.call(), other, names))
    }

    pub fn finding(&self) -> Finding {
        let (here, there) = (&self.here, self.there.as_ref().unwrap_or(&self.here));
        let (message, action, help) = self.words(here, there);
        let mut ranks = vec![here.rank, there.rank];
        ranks.sort_unstable();
        ranks.dedup();
        let is_elsewhere = there.rank != here.rank || there.payload.descriptor.stack != here.payload.descriptor.stack;
        let related = Related::new(format!("rank {} {action}", there.rank), there.payload.descriptor.stack.place());
        let first = |Difference { offset, names: [own, other], .. }: &Difference| {
            format!("at byte {offset} of the data, {own} meets {other}")
        };
        Finding {
            severity: if self.is_error() { Severity::Error } else { Severity::Warning },
            ranks,
            place: here.payload.descriptor.stack.place(),
            related: is_elsewhere.then_some(related).into_iter().collect(),
            call: Some(here.call().to_owned()),
            notes: self.difference().filter(|difference| difference.offset > 0).map(first).into_iter().collect(),
            help: Some(help.to_owned()),
            ..Finding::new(self.check(), message)
        }
    }

    /// The headline, what the other rank does, and the advice.
    fn words(&self, here: &Side, there: &Side) -> (String, String, &'static str) {
        const SAME_TYPES: &str = "use datatypes with the same sequence of basic types on both sides";
        let (call, rank, payload) = (here.call(), here.rank, &here.payload);
        let (other_rank, other_payload) = (there.rank, &there.payload);
        let sends = format!("sends {other_payload} with {}", there.call());
        let calls = format!("calls {}", there.call());
        let differs = |own: &dyn fmt::Display, other: &dyn fmt::Display| {
            format!("{call} has {own} on rank {rank}, but {other} on rank {other_rank}")
        };
        match &self.kind {
            Kind::MessageType(Difference { names: [own, other], .. }) => {
                (format!("{call} receives {other} as {own}"), sends, SAME_TYPES)
            }
            Kind::Truncated => (
                format!("{call} has room for {payload}, but the message is {other_payload}"),
                sends,
                "give the receive room for the longest message, or ask MPI_Probe for the length",
            ),
            Kind::Unreceived { by, tag } => (
                format!("the message from {call} to rank {by} with tag {tag} is never received"),
                calls,
                "receive it before MPI_Finalize; check the receive's source, tag and communicator",
            ),
            Kind::OneSided(_) => (
                format!("{call} moves {other_payload} into {payload}"),
                calls,
                "give the origin and the target the same sequence of basic types",
            ),
            Kind::OtherCall => (
                format!("rank {rank} calls {call} where rank {other_rank} calls {}", there.call()),
                calls,
                "call the same collectives in the same order on all ranks of the communicator",
            ),
            Kind::OtherRoot => (differs(&here.root(), &there.root()), calls, "name the same root on all ranks"),
            Kind::OtherOperator => {
                (differs(&here.operator(), &there.operator()), calls, "use the same operator on all ranks")
            }
            Kind::OtherData(_) if rank == other_rank => (
                format!("{call} sends {other_payload} to its own rank, and expects {payload}"),
                calls,
                "both counts are for one rank, and must describe the same sequence of basic types",
            ),
            Kind::OtherData(_) => (
                differs(payload, other_payload),
                calls,
                "in a collective both sides must describe the same sequence of basic types, to the last element",
            ),
            Kind::OtherShares => (
                format!("ranks {rank} and {other_rank} give {call} different `recvcounts`"),
                calls,
                "pass the same counts on all ranks",
            ),
            Kind::OtherSettings => (
                format!("ranks {rank} and {other_rank} give {call} different arguments where all must give the same"),
                calls,
                "agree on a file's mode, size and elementary datatype, a topology's shape, and a fence's NOPRECEDE and NOSUCCEED",
            ),
            Kind::Skipped { by } => (
                format!("rank {rank} calls {call}, but rank {by} never does"),
                calls,
                "call a collective on all ranks of its communicator",
            ),
        }
    }
}
