//! For each buffer of each procedure: how much of it MPI touches, as what, and when.
//!
//! Rules refer to parameters by name, and one rule serves a procedure's blocking, non-blocking, persistent and
//! large-count forms.

use crate::Procedure;
use Access::{Read, Write};
use Amount::{Blocks, Count, One, PerPeer, Product, Sum};
use Datatypes::{Bytes, Each, Single};
use Peers::{Destinations, Group, Remote, Sources};
use When::{Always, Partner, Root};

/// What one call does with one buffer. `P` refers to a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer<P = &'static str> {
    pub buffer: P,
    pub access: Access,
    pub amount: Amount<P>,
    pub datatypes: Datatypes<P>,
    pub when: When<P>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Written, and perhaps read.
    Write,
    /// Written, except on the root.
    Broadcast,
    /// Handed over for later calls to use.
    Expose,
}

/// How many items of the datatype the buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount<P = &'static str> {
    One,
    Count(P),
    Product(P, P),
    /// This count for each peer, back to back.
    PerPeer(P, Peers),
    /// Arrays of counts and of displacements, with an entry for each peer. Displacements count the datatype's
    /// extents, or bytes with [`Datatypes::Each`].
    Blocks(P, P, Peers),
    /// The sum of an array with an entry for each rank of the local group.
    Sum(P),
    /// This rank's entry of such an array.
    Own(P),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peers {
    /// The local group.
    Group,
    /// The remote group of an intercommunicator, otherwise the local group.
    Remote,
    /// The neighbours that this rank receives from.
    Sources,
    /// The neighbours that this rank sends to.
    Destinations,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datatypes<P = &'static str> {
    Bytes,
    Single(P),
    /// An array with a datatype for each block.
    Each(P),
}

/// When a buffer is significant. One that is `MPI_IN_PLACE` never is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When<P = &'static str> {
    Always,
    /// This rank argument is not `MPI_PROC_NULL`.
    Partner(P),
    /// As `Partner`, and the operator is not `MPI_NO_OP`.
    PartnerAndOperator(P, P),
    /// This message is not `MPI_MESSAGE_NO_PROC`.
    Message(P),
    /// On the root.
    Root,
    /// On the ranks that the root exchanges data with: all, or on an intercommunicator the other group.
    Member,
    /// This send buffer is `MPI_IN_PLACE`.
    InPlace(P),
    NotInPlace(P),
    /// On all ranks but 0, and there too if this send buffer is `MPI_IN_PLACE`.
    AfterFirstRank(P),
    /// Some neighbour is sent to.
    AnyDestination,
}

impl<P> Transfer<P> {
    /// The same rule with other references to parameters, such as their positions.
    pub fn resolve<Q>(self, find: impl Fn(P) -> Option<Q>) -> Option<Transfer<Q>> {
        let amount = match self.amount {
            One => One,
            Count(count) => Count(find(count)?),
            Product(left, right) => Product(find(left)?, find(right)?),
            PerPeer(count, peers) => PerPeer(find(count)?, peers),
            Blocks(counts, displacements, peers) => Blocks(find(counts)?, find(displacements)?, peers),
            Sum(counts) => Sum(find(counts)?),
            Amount::Own(counts) => Amount::Own(find(counts)?),
        };
        let datatypes = match self.datatypes {
            Bytes => Bytes,
            Single(datatype) => Single(find(datatype)?),
            Each(datatypes) => Each(find(datatypes)?),
        };
        let when = match self.when {
            Always => Always,
            Partner(rank) => Partner(find(rank)?),
            When::PartnerAndOperator(rank, op) => When::PartnerAndOperator(find(rank)?, find(op)?),
            When::Message(message) => When::Message(find(message)?),
            Root => Root,
            When::Member => When::Member,
            When::InPlace(buffer) => When::InPlace(find(buffer)?),
            When::NotInPlace(buffer) => When::NotInPlace(find(buffer)?),
            When::AfterFirstRank(buffer) => When::AfterFirstRank(find(buffer)?),
            When::AnyDestination => When::AnyDestination,
        };
        Some(Transfer { buffer: find(self.buffer)?, access: self.access, amount, datatypes, when })
    }
}

impl Procedure {
    /// The name of the blocking form, in lower case and without the prefix: `bcast` for `MPI_Ibcast`.
    /// `None` for a procedure without a rule.
    pub(crate) fn family(&self) -> Option<String> {
        let name = self.name.strip_prefix("MPI_")?.to_ascii_lowercase();
        let name = name.strip_suffix("_init").unwrap_or(&name);
        let blocking = name.strip_prefix('i').unwrap_or(name).replace("file_i", "file_");
        [name.to_owned(), blocking].into_iter().find(|family| rules(family).is_some())
    }

    /// The rules for its buffers. They are empty if it takes only a buffer's address, and `None` if it has no buffer.
    pub fn transfers(&self) -> Option<Vec<Transfer>> {
        rules(&self.family()?)
    }
}

type Name = &'static str;

fn rule(access: Access, buffer: Name, amount: Amount, datatypes: Datatypes, when: When) -> Transfer {
    Transfer { buffer, access, amount, datatypes, when }
}

fn rules(family: &str) -> Option<Vec<Transfer>> {
    let groups = [point_to_point, gathering, reducing, one_sided, file, local];
    groups.iter().find_map(|group| group(family))
}

fn point_to_point(family: &str) -> Option<Vec<Transfer>> {
    let buf = |access, amount, when| rule(access, "buf", amount, Single("datatype"), when);
    Some(match family {
        "send" | "bsend" | "rsend" | "ssend" => vec![buf(Read, Count("count"), Partner("dest"))],
        "recv" => vec![buf(Write, Count("count"), Partner("source"))],
        "mrecv" => vec![buf(Write, Count("count"), When::Message("message"))],
        "psend" => vec![buf(Read, Product("partitions", "count"), Partner("dest"))],
        "precv" => vec![buf(Write, Product("partitions", "count"), Partner("source"))],
        "sendrecv" => vec![
            rule(Read, "sendbuf", Count("sendcount"), Single("sendtype"), Partner("dest")),
            rule(Write, "recvbuf", Count("recvcount"), Single("recvtype"), Partner("source")),
        ],
        "sendrecv_replace" => {
            vec![buf(Write, Count("count"), Partner("source")), buf(Read, Count("count"), Partner("dest"))]
        }
        _ => return None,
    })
}

fn gathering(family: &str) -> Option<Vec<Transfer>> {
    let (family, from, to, sending) = match family.strip_prefix("neighbor_") {
        Some(family) => (family, Sources, Destinations, When::AnyDestination),
        None => (family, Remote, Remote, Always),
    };
    let send = |amount, when| rule(Read, "sendbuf", amount, Single("sendtype"), when);
    let receive = |amount, when| rule(Write, "recvbuf", amount, Single("recvtype"), when);
    let (sent_blocks, received_blocks) = (Blocks("sendcounts", "sdispls", to), Blocks("recvcounts", "rdispls", from));
    let gathered_blocks = Blocks("recvcounts", "displs", from);
    Some(match family {
        "bcast" => vec![rule(Access::Broadcast, "buffer", Count("count"), Single("datatype"), Partner("root"))],
        "gather" => vec![send(Count("sendcount"), When::Member), receive(PerPeer("recvcount", from), Root)],
        "gatherv" => vec![send(Count("sendcount"), When::Member), receive(gathered_blocks, Root)],
        "scatter" => vec![send(PerPeer("sendcount", to), Root), receive(Count("recvcount"), When::Member)],
        "scatterv" => vec![send(Blocks("sendcounts", "displs", to), Root), receive(Count("recvcount"), When::Member)],
        "allgather" => vec![send(Count("sendcount"), sending), receive(PerPeer("recvcount", from), Always)],
        "allgatherv" => vec![send(Count("sendcount"), sending), receive(gathered_blocks, Always)],
        "alltoall" => vec![send(PerPeer("sendcount", to), Always), receive(PerPeer("recvcount", from), Always)],
        "alltoallv" => vec![send(sent_blocks, Always), receive(received_blocks, Always)],
        "alltoallw" => vec![
            rule(Read, "sendbuf", sent_blocks, Each("sendtypes"), Always),
            rule(Write, "recvbuf", received_blocks, Each("recvtypes"), Always),
        ],
        _ => return None,
    })
}

fn reducing(family: &str) -> Option<Vec<Transfer>> {
    let send = |amount, when| rule(Read, "sendbuf", amount, Single("datatype"), when);
    let receive = |amount, when| rule(Write, "recvbuf", amount, Single("datatype"), when);
    // In place, the receive buffer holds the whole input.
    let scattered = |whole, share| {
        vec![send(whole, Always), receive(share, When::NotInPlace("sendbuf")), receive(whole, When::InPlace("sendbuf"))]
    };
    Some(match family {
        "reduce" => vec![send(Count("count"), When::Member), receive(Count("count"), Root)],
        "allreduce" | "scan" => vec![send(Count("count"), Always), receive(Count("count"), Always)],
        "exscan" => vec![send(Count("count"), Always), receive(Count("count"), When::AfterFirstRank("sendbuf"))],
        "reduce_scatter" => scattered(Sum("recvcounts"), Amount::Own("recvcounts")),
        "reduce_scatter_block" => scattered(PerPeer("recvcount", Group), Count("recvcount")),
        "reduce_local" => vec![
            rule(Read, "inbuf", Count("count"), Single("datatype"), Always),
            rule(Write, "inoutbuf", Count("count"), Single("datatype"), Always),
        ],
        _ => return None,
    })
}

fn one_sided(family: &str) -> Option<Vec<Transfer>> {
    let (target, operating) = (Partner("target_rank"), When::PartnerAndOperator("target_rank", "op"));
    let origin = |access, when| rule(access, "origin_addr", Count("origin_count"), Single("origin_datatype"), when);
    let atom = |access, buffer, when| rule(access, buffer, One, Single("datatype"), when);
    Some(match family {
        "put" | "rput" | "accumulate" | "raccumulate" => vec![origin(Read, target)],
        "get" | "rget" => vec![origin(Write, target)],
        "get_accumulate" | "rget_accumulate" => vec![
            origin(Read, operating),
            rule(Write, "result_addr", Count("result_count"), Single("result_datatype"), target),
        ],
        "fetch_and_op" => vec![atom(Read, "origin_addr", operating), atom(Write, "result_addr", target)],
        "compare_and_swap" => {
            vec![
                atom(Read, "origin_addr", target),
                atom(Read, "compare_addr", target),
                atom(Write, "result_addr", target),
            ]
        }
        "win_create" | "win_attach" => vec![rule(Access::Expose, "base", Count("size"), Bytes, Always)],
        "win_detach" => Vec::new(),
        _ => return None,
    })
}

fn file(family: &str) -> Option<Vec<Transfer>> {
    let access = match family.strip_prefix("file_")?.split('_').next()? {
        "read" => Write,
        "write" => Read,
        _ => return None,
    };
    let described_by_begin = family.ends_with("_end");
    Some(if described_by_begin {
        Vec::new()
    } else {
        vec![rule(access, "buf", Count("count"), Single("datatype"), Always)]
    })
}

fn local(family: &str) -> Option<Vec<Transfer>> {
    Some(match family {
        "pack" | "pack_external" => vec![
            rule(Read, "inbuf", Count("incount"), Single("datatype"), Always),
            rule(Write, "outbuf", Count("outsize"), Bytes, Always),
        ],
        "unpack" | "unpack_external" => vec![
            rule(Read, "inbuf", Count("insize"), Bytes, Always),
            rule(Write, "outbuf", Count("outcount"), Single("datatype"), Always),
        ],
        "buffer_attach" | "comm_attach_buffer" | "session_attach_buffer" => {
            vec![rule(Write, "buffer", Count("size"), Bytes, Always)]
        }
        "get_address" | "address" | "free_mem" | "f_sync_reg" | "sizeof" => Vec::new(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use crate::{Kind, procedures};

    #[test]
    fn every_buffer_has_a_rule_that_names_its_own_parameters() {
        for procedure in procedures() {
            let buffers = || procedure.parameters.iter().filter(|parameter| parameter.kind == Kind::Buffer);
            let transfers = procedure.transfers();
            assert_eq!(transfers.is_some(), buffers().count() > 0, "{}", procedure.name);
            let transfers = transfers.unwrap_or_default();
            for transfer in &transfers {
                let position = |name| procedure.parameters.iter().position(|parameter| parameter.name == name);
                assert!(transfer.resolve(position).is_some(), "{}: {transfer:?}", procedure.name);
            }
            for buffer in buffers().filter(|_| !transfers.is_empty()) {
                assert!(transfers.iter().any(|rule| rule.buffer == buffer.name), "{}: {}", procedure.name, buffer.name);
            }
        }
    }
}
