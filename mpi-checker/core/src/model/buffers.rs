//! Which of a call's buffers are significant on this rank, and how much of each the call touches.

use super::placement::{Caller, Share};
use super::{Communicator, Datatype, Event, Missing, Model, Stop};
use crate::calls::{Argument, Call, Need, PeerCount};
use crate::host::gpu;
use std::rc::Rc;
use typeart_mpi_library::Handle;
use typeart_mpi_shapes::explain::{Extent, Verb};
use typeart_mpi_shapes::{Clash, Footprint, Run};
use typeart_mpi_table::roles::Role;
use typeart_mpi_table::transfers::{Access, Amount, Datatypes, Peers, Transfer, When};
use typeart_mpi_table::{Handle as Kind, Intent, Kind as ParameterKind};
use typeart_rt_abi::{Block, Death, Proof};

/// One buffer or array argument of one call.
pub struct Buffer {
    pub argument: Argument,
    pub address: usize,
    pub verb: Verb,
    /// `None` if there is no data to move.
    pub footprint: Option<Footprint>,
    /// Its datatype with the handle, if it has only one.
    pub datatype: Option<(Handle, Rc<Datatype>)>,
    /// The allocation that its address points into, if the data lies there.
    pub home: Option<Block>,
    /// Further allocations that the datatype reaches.
    pub others: Vec<Block>,
    pub problems: Vec<Problem>,
    pub has_error: bool,
    /// Some of it lies in no allocation on record.
    pub is_untracked: bool,
    /// It lies in raw storage, under a datatype other than bytes.
    pub is_raw: bool,
    pub source: Source,
    /// The runtime's answer about its address, with a proof for that if the buffer is at home.
    pub(super) record: Option<Block>,
    pub(super) proof: Proof,
    /// If a message's count alone says how long it is: that argument, and its value when the buffer was placed.
    pub(super) count: Option<(Argument, i64)>,
    /// Whether it has one item.
    pub(super) is_single: bool,
}

/// Who has described a buffer's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Wrappers,
    DebugInfo,
    /// At most the end of a heap block is known.
    Nobody {
        has_debug_info: bool,
    },
}

pub enum Problem {
    NegativeCount(i64),
    UnknownDatatype,
    Null,
    Dead(Death),
    /// It stays in its Fortran array, but leaves the section of so many bytes that was passed.
    PastSection(usize),
    /// The run's offset counts from the start of the block.
    Clash {
        block: Block,
        clash: Clash,
        run: Run,
        datatype: Rc<Datatype>,
        extent: Extent,
    },
}

impl Buffer {
    #[inline]
    fn new(argument: Argument, address: usize, verb: Verb) -> Self {
        Self {
            argument,
            address,
            verb,
            footprint: None,
            datatype: None,
            home: None,
            others: Vec::new(),
            problems: Vec::new(),
            has_error: false,
            is_untracked: false,
            is_raw: false,
            source: Source::Wrappers,
            record: None,
            proof: Proof::default(),
            count: None,
            is_single: false,
        }
    }

    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.home.iter().chain(&self.others)
    }

    /// Whether all of it lies in the allocation that its address points into.
    #[inline]
    pub(super) fn is_at_home(&self) -> bool {
        self.home.is_some() && self.others.is_empty()
    }

    #[inline]
    fn is_positive(&mut self, count: i64) -> bool {
        if count < 0 {
            self.problems.push(Problem::NegativeCount(count));
        }
        count > 0
    }
}

impl Model {
    #[inline]
    pub(super) fn observe_buffers(&self, call: &Call, event: &mut Event) -> Result<(), Stop> {
        let mut last = None;
        for transfer in &call.signature.transfers {
            // Of several rules for one buffer, the first that applies decides.
            if last != Some(transfer.buffer) && self.is_significant(call, event, transfer)? {
                last = Some(transfer.buffer);
                match self.observe_buffer(call, event, transfer) {
                    Ok(()) | Err(Stop::Undecided) => {}
                    stop => return stop,
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn is_significant(&self, call: &Call, event: &Event, transfer: &Transfer<Argument>) -> Result<bool, Stop> {
        let constants = &self.constants;
        let in_place = |buffer| call.address(buffer) as i64 == constants.in_place;
        let is_partner = |rank| call.integer(rank) != constants.proc_null;
        Ok(!in_place(transfer.buffer)
            && match transfer.when {
                When::Partner(rank) => is_partner(rank),
                When::Always => call.address(transfer.buffer) as i64 != constants.buffer_automatic,
                When::PartnerAndOperator(rank, op) => is_partner(rank) && call.handle(op) != constants.no_op,
                When::Message(message) => call.first_handle(message).is_some_and(|it| it != constants.message_no_proc),
                When::Root => self.is_root(call, event)?,
                When::Member => {
                    call.signature.root.is_some_and(|root| is_partner(root) && call.integer(root) != constants.root)
                }
                When::InPlace(buffer) => in_place(buffer),
                When::NotInPlace(buffer) => !in_place(buffer),
                When::AfterFirstRank(buffer) => in_place(buffer) || communicator(event)?.group.rank > 0,
                When::AnyDestination => peers(call, event, Peers::Destinations)?.1.iter().any(Option::is_some),
            })
    }

    #[inline]
    fn is_root(&self, call: &Call, event: &Event) -> Result<bool, Stop> {
        let root = call.integer(call.signature.root.ok_or(Stop::Undecided)?);
        Ok(communicator(event)?.is_root(root, self.constants.root))
    }

    #[inline]
    fn observe_buffer(&self, call: &Call, event: &mut Event, transfer: &Transfer<Argument>) -> Result<(), Stop> {
        let verb = match transfer.access {
            Access::Expose => Verb::Exposes,
            Access::Write => Verb::Writes,
            Access::Broadcast if !self.is_root(call, event)? => Verb::Writes,
            Access::Broadcast | Access::Read => Verb::Reads,
        };
        let new_buffer = || Buffer::new(transfer.buffer, call.address(transfer.buffer), verb);
        let (count, extent) = match transfer.amount {
            Amount::Count(count) => (call.integer(count), Extent::Count),
            _ => match self.amount(call, event, transfer)? {
                Ok(whole) => whole,
                Err(blocks) => return self.observe_blocks(call, event, transfer, new_buffer(), blocks),
            },
        };
        let buffer = event.buffers.push_mut(new_buffer());
        if let (Amount::Count(argument), Role::Message(_)) = (transfer.amount, call.signature.semantics.role) {
            buffer.count = Some((argument, count));
        }
        buffer.is_single = count == 1;
        if !buffer.is_positive(count) {
            return Ok(());
        }
        let datatype = match transfer.datatypes {
            Datatypes::Single(argument) => {
                let handle = call.handle(argument);
                let datatype = self.observe_datatype(call, transfer.buffer, handle, Need::Usable)?;
                buffer.datatype = datatype.map(|datatype| (handle, datatype.clone()));
                datatype
            }
            _ => Some(&self.memory.entries[0]),
        };
        match datatype {
            Some(datatype) if call.by_program => {
                self.memory.place_whole(buffer, datatype, count, extent, Caller::of(call, event.site));
                self.memory.place_in_section(buffer, call);
            }
            Some(_) => {}
            None => buffer.problems.push(Problem::UnknownDatatype),
        }
        Ok(())
    }

    /// A count and how it came about, or else each peer with the count and the displacement of its block.
    #[allow(clippy::type_complexity, reason = "it is used once")]
    fn amount(
        &self,
        call: &Call,
        event: &mut Event,
        transfer: &Transfer<Argument>,
    ) -> Result<Result<(i64, Extent), (PeerCount, Vec<(usize, i64, i64)>)>, Stop> {
        let mut per_peer = |which, arrays: &[Argument]| {
            let (count, neighbours) = peers(call, event, which)?;
            let present: Vec<_> = (0..count.get()).filter(|&peer| neighbours.get(peer) != Some(&None)).collect();
            let unseen: Vec<_> =
                arrays.iter().filter(|&&array| event.buffers.iter().all(|it| it.argument != array)).collect();
            unseen
                .into_iter()
                .filter(|_| call.by_program)
                .for_each(|&array| self.observe_array(call, event, array, count.get() as i64));
            if arrays.iter().all(|&array| event.can_read(array)) { Ok((count, present)) } else { Err(Stop::Undecided) }
        };
        Ok(Ok(match transfer.amount {
            Amount::One => (1, Extent::Count),
            Amount::Count(count) => (call.integer(count), Extent::Count),
            Amount::Product(left, right) => {
                (call.integer(left).max(0).saturating_mul(call.integer(right)), Extent::Count)
            }
            Amount::PerPeer(count, which) => {
                let (count, (peers, neighbours)) = (call.integer(count), peers(call, event, which)?);
                if neighbours.contains(&None) {
                    let present = (0..peers.get()).filter(|&peer| neighbours[peer].is_some());
                    return Ok(Err((
                        peers,
                        present.map(|peer| (peer, count, count.saturating_mul(peer as i64))).collect(),
                    )));
                }
                let shares = peers.get() as i64;
                (count.saturating_mul(if count < 0 { 1 } else { shares }), Extent::Shares(shares))
            }
            Amount::Blocks(counts, displacements, which) => {
                let (peers, present) = match transfer.datatypes {
                    Datatypes::Each(datatypes) => per_peer(which, &[counts, displacements, datatypes])?,
                    _ => per_peer(which, &[counts, displacements])?,
                };
                let block = |peer| {
                    Some((peer, call.for_peer(counts, peers, peer)?, call.for_peer(displacements, peers, peer)?))
                };
                return Ok(Err((peers, present.into_iter().map_while(block).collect())));
            }
            Amount::Sum(counts) => {
                let (peers, all) = per_peer(Peers::Group, &[counts])?;
                (
                    all.into_iter().filter_map(|rank| call.for_peer(counts, peers, rank)).fold(0, i64::saturating_add),
                    Extent::Count,
                )
            }
            Amount::Own(counts) => {
                let (peers, _) = per_peer(Peers::Group, &[counts])?;
                (
                    call.for_peer(counts, peers, communicator(event)?.group.rank as usize).ok_or(Stop::Undecided)?,
                    Extent::Count,
                )
            }
        }))
    }

    fn observe_blocks(
        &self,
        call: &Call,
        event: &mut Event,
        transfer: &Transfer<Argument>,
        mut buffer: Buffer,
        (peers, blocks): (PeerCount, Vec<(usize, i64, i64)>),
    ) -> Result<(), Stop> {
        let (Datatypes::Single(datatypes) | Datatypes::Each(datatypes)) = transfer.datatypes else { return Ok(()) };
        let mut shares = Vec::new();
        for (peer, count, displacement) in blocks {
            let handle = Handle(call.for_peer(datatypes, peers, peer).ok_or(Stop::Undecided)?);
            if buffer.is_positive(count) {
                match self.observe_datatype(call, transfer.buffer, handle, Need::Usable)? {
                    Some(datatype) => shares.push(Share { datatype, count, peer, displacement }),
                    None => buffer.problems.push(Problem::UnknownDatatype),
                }
            }
        }
        if call.by_program {
            self.memory.place_shares(&mut buffer, shares, datatypes.is_array(), Caller::of(call, event.site));
            self.memory.place_in_section(&mut buffer, call);
        }
        event.buffers.push(buffer);
        Ok(())
    }

    /// An array of counts, displacements, handles or statuses.
    #[inline]
    pub(super) fn observe_array(&self, call: &Call, event: &mut Event, array: Argument, entries: i64) {
        let (fortran, [bytes, ints, addresses]) = (call.fortran_address(array), &self.memory.entries);
        let (datatype, per_entry) = match array.parameter.kind {
            ParameterKind::Integer(_) => (if array.bytes == 4 { ints } else { addresses }, 1),
            ParameterKind::Status if call.address(array) as i64 == self.constants.statuses_ignore => return,
            ParameterKind::Status if fortran == Some(self.constants.f_statuses_ignore) => return,
            ParameterKind::Handle(kind) if fortran.is_some() && kind != Kind::File => (bytes, 4),
            _ => (bytes, array.bytes),
        };
        let verb = if array.parameter.intent == Intent::In { Verb::Reads } else { Verb::Writes };
        let buffer = event.buffers.push_mut(Buffer::new(array, fortran.unwrap_or(call.address(array)), verb));
        if entries > 0 {
            let count = entries.saturating_mul(per_entry.into());
            self.memory.place_whole(buffer, datatype, count, Extent::Entries(entries), Caller::of(call, event.site));
            buffer.has_error |= buffer.home.as_ref().is_some_and(gpu::is_out_of_reach);
        }
    }
}

#[inline]
fn communicator(event: &Event) -> Result<&Communicator, Stop> {
    event.communicator.as_deref().ok_or(Stop::Undecided)
}

/// How many there are, and for neighbours which of them exist.
fn peers<'a>(call: &Call, event: &'a Event, which: Peers) -> Result<(PeerCount, &'a [Option<u32>]), Stop> {
    let communicator = communicator(event)?;
    let neighbours = match (which, communicator.topology()) {
        (Peers::Group | Peers::Remote, _) => &[][..],
        (Peers::Sources, Some(topology)) => &topology.sources,
        (Peers::Destinations, Some(topology)) => &topology.destinations,
        (_, None) => {
            return Err(Missing::Topology(call.handle(call.signature.object.ok_or(Stop::Undecided)?.argument)).into());
        }
    };
    Ok((PeerCount::of(which, communicator.group, communicator.topology()).ok_or(Stop::Undecided)?, neighbours))
}
