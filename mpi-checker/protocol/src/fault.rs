//! Where two sides disagree, and how to say it. Words are made only for a fault's first time.

use crate::claim::{Channel, Claim, Lane, Load, Rank, Terms};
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
pub struct Side {
    pub rank: Rank,
    pub load: Load,
    pub terms: Terms,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    MessageType(Difference),
    /// Unless it `is_exact`, the sender's count is only the largest that it has used.
    Truncated {
        is_exact: bool,
    },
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
    Skipped {
        by: Rank,
    },
}

impl Side {
    pub(crate) fn of(rank: Rank, claim: &Claim) -> Self {
        Self { rank, load: claim.load.clone(), terms: claim.terms }
    }

    fn call(&self) -> &str {
        &self.load.origin.call
    }

    fn root(&self) -> String {
        if let Terms::Rooted(root) = self.terms { format!("root {root}") } else { "no root".to_owned() }
    }

    fn operator(&self) -> &str {
        self.load.origin.operator.as_deref().unwrap_or("no operator")
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.count == 0 { f.write_str("nothing") } else { write!(f, "{} x {}", self.count, self.origin.datatype) }
    }
}

/// Compares as much as both have.
fn difference(one: &Load, other: &Load) -> Option<Difference> {
    one.origin.signature.as_ref()?.difference(other.origin.signature.as_ref()?, one.bytes()?.min(other.bytes()?))
}

/// `None` if the two are the same data, `Some(None)` if they differ in length alone.
fn inequality(one: &Load, other: &Load) -> Option<Option<Difference>> {
    let is_as_long = one.bytes()? == other.bytes()?;
    match difference(one, other) {
        Some(difference) if is_as_long || !difference.is_harmless => Some(Some(difference)),
        _ => (!is_as_long).then_some(None),
    }
}

fn message_fault(sent: &Load, received: &Claim) -> Option<Kind> {
    let Terms::Received { bytes, has_failed } = received.terms else { return None };
    let is_too_long = sent.bytes()? > received.load.bytes()?;
    // Threads that race on one channel may be written down in another order than MPI saw them in.
    if !has_failed && (is_too_long || bytes.is_some_and(|bytes| Some(bytes) != sent.bytes())) {
        return None;
    }
    match difference(&received.load, sent) {
        Some(difference) if !(is_too_long && difference.is_harmless) => Some(Kind::MessageType(difference)),
        _ => is_too_long.then_some(Kind::Truncated { is_exact: true }),
    }
}

fn collective_fault(here: &Claim, there: &Claim) -> Option<Kind> {
    let (one, other) = (&here.load.origin, &there.load.origin);
    // Libraries let ranks mix the collective file accesses with and without an offset.
    if one.call != other.call && one.call.replace("_at_", "_") != other.call.replace("_at_", "_") {
        return Some(Kind::OtherCall);
    }
    let data = || inequality(&here.load, &there.load);
    match (here.terms, there.terms) {
        (Terms::Rooted(root), Terms::Rooted(other)) if root != other => Some(Kind::OtherRoot),
        _ if one.operator.as_ref().zip(other.operator.as_ref()).is_some_and(|(one, other)| one != other) => {
            Some(Kind::OtherOperator)
        }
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

    /// Compares the sender's claim with the receiver's.
    pub(crate) fn between(lane: Lane, [theirs, ours]: [(Rank, &Claim); 2]) -> Option<Self> {
        // Two ranks that each find the other's collective odd must name the same place, to make one finding.
        let order = |(rank, claim): (Rank, &Claim)| (claim.load.origin.site.address, rank);
        let (here, there) =
            if lane == Lane::Ring && order(theirs) < order(ours) { (theirs, ours) } else { (ours, theirs) };
        let kind = match lane {
            Lane::Tag(_) => message_fault(&there.1.load, here.1),
            Lane::Ring => collective_fault(here.1, there.1),
            Lane::Blocks if here.1.load.origin.call != there.1.load.origin.call => None,
            Lane::Blocks => inequality(&here.1.load, &there.1.load).map(Kind::OtherData),
        };
        Some(Self::new(kind?, Side::of(here.0, here.1), Some(Side::of(there.0, there.1))))
    }

    /// Compares what a rank gives itself in a collective with what it expects.
    pub fn within_collective(rank: Rank, sent: &Load, received: &Load) -> Option<Self> {
        let side = |load: &Load| Side { rank, load: load.clone(), terms: Terms::Plain };
        Some(Self::new(Kind::OtherData(inequality(received, sent)?), side(received), Some(side(sent))))
    }

    /// Compares the two descriptions in a one-sided call. As between ranks, the receiving side may be longer.
    pub fn one_sided(rank: Rank, sent: &Load, received: &Load) -> Option<Self> {
        let side = |load: &Load| Side { rank, load: load.clone(), terms: Terms::Plain };
        Some(Self::new(Kind::OneSided(inequality(received, sent)?), side(received), Some(side(sent))))
    }

    pub(crate) fn truncated_earlier(sender: Option<Side>, receiver: Side) -> Self {
        Self::new(Kind::Truncated { is_exact: false }, receiver, sender)
    }

    pub(crate) fn unreceived(channel: Channel, claim: &Claim, by: Rank) -> Self {
        let tag = if let Lane::Tag(tag) = channel.lane { tag } else { 0 };
        Self { times: claim.repeats, ..Self::new(Kind::Unreceived { by, tag }, Side::of(channel.peer, claim), None) }
    }

    pub(crate) fn skipped(caller: Side, by: Rank) -> Self {
        Self::new(Kind::Skipped { by }, caller, None)
    }

    pub(crate) fn is_out_of_step(&self) -> bool {
        self.kind == Kind::OtherCall
    }

    fn sent_is_longer(&self) -> bool {
        self.there.as_ref().is_some_and(|there| there.load.bytes() > self.here.load.bytes())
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
        matches!(self.kind, Kind::Unreceived { .. }) && self.here.call().to_lowercase().contains("bsend")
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
            Kind::Truncated { .. } => Check::MessageTruncated,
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
        Key::new(self.check(), self.here.load.origin.site.address as usize).with((
            std::mem::discriminant(&self.kind),
            self.is_error(),
            self.here.call(),
            other,
            names,
        ))
    }

    pub fn finding(&self) -> Finding {
        let (here, there) = (&self.here, self.there.as_ref().unwrap_or(&self.here));
        let (message, deed, help) = self.words(here, there);
        let mut ranks = vec![here.rank, there.rank];
        ranks.sort_unstable();
        ranks.dedup();
        let is_elsewhere = there.rank != here.rank || there.load.origin.site != here.load.origin.site;
        let related = Related::new(format!("rank {} {deed}", there.rank), there.load.origin.site.place());
        let first = |Difference { offset, names: [own, other], .. }: &Difference| {
            format!("at byte {offset} of the data, {own} meets {other}")
        };
        Finding {
            severity: if self.is_error() { Severity::Error } else { Severity::Warning },
            ranks,
            place: here.load.origin.site.place(),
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
        let (call, rank, load) = (here.call(), here.rank, &here.load);
        let (other_rank, other_load) = (there.rank, &there.load);
        let sends = format!("sends {other_load} with {}", there.call());
        let calls = format!("calls {}", there.call());
        let differs = |own: &dyn fmt::Display, other: &dyn fmt::Display| {
            format!("{call} has {own} on rank {rank}, but {other} on rank {other_rank}")
        };
        match &self.kind {
            Kind::MessageType(Difference { names: [own, other], .. }) => {
                (format!("{call} receives {other} as {own}"), sends, SAME_TYPES)
            }
            Kind::Truncated { is_exact } => {
                let help = "give the receive room for the longest message, or ask MPI_Probe for the length";
                match is_exact {
                    true => (format!("{call} has room for {load}, but the message is {other_load}"), sends, help),
                    false => {
                        let deed = format!("sends up to {other_load} with {}", there.call());
                        (format!("{call} has room for {load}, but the message is longer"), deed, help)
                    }
                }
            }
            Kind::Unreceived { by, tag } => (
                format!("the message from {call} to rank {by} with tag {tag} is never received"),
                calls,
                "receive it before MPI_Finalize; check the receive's source, tag and communicator",
            ),
            Kind::OneSided(_) => (
                format!("{call} moves {other_load} into {load}"),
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
                format!("{call} sends {other_load} to its own rank, and expects {load}"),
                calls,
                "both counts are for one rank, and must describe the same sequence of basic types",
            ),
            Kind::OtherData(_) => (
                differs(load, other_load),
                calls,
                "in a collective both sides must describe the same sequence of basic types, to the last element",
            ),
            Kind::OtherShares => (
                format!("ranks {rank} and {other_rank} give {call} different `recvcounts`"),
                calls,
                "pass the same counts on all ranks",
            ),
            Kind::Skipped { by } => (
                format!("rank {rank} calls {call}, but rank {by} never does"),
                calls,
                "call a collective on all ranks of its communicator",
            ),
        }
    }
}
