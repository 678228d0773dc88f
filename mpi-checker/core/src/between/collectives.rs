//! Collectives on communicators, windows and files, including those that make new ones.

use super::contexts::{Context, Object};
use super::exchange::{Needs, one};
use super::flows::{Flow, Role};
use super::origins::Items;
use super::requests::Underway;
use super::routine::Deed;
use super::{Part, Scene};
use crate::call::{Argument, Signature};
use crate::checker::Notes;
use typeart_mpi_protocol::{Books, ContextId, Fault, Lane, Load, Need, Rank, Terms};
use typeart_mpi_table::{Handle as Kind, Intent};
use typeart_report::{Check, sink};

/// In a larger all-to-all, letters between all pairs would cost more than a sparse exchange itself.
const MOST_PARTNERS: usize = 256;

/// Those without data that ranks must agree on. `MPI_Comm_free` is left out, since no library makes it wait.
const WITHOUT_DATA: &str = "Barrier Ibarrier Barrier_init Win_fence Win_free File_close File_preallocate \
    File_seek_shared File_set_atomicity File_set_size File_set_view File_sync";
/// Those that also wait for another group, which we do not model.
const REACHING_OUT: &str = "Comm_accept Comm_connect Comm_spawn Comm_spawn_multiple Intercomm_create";

/// Those that make a context with the members of the old one, and those that choose.
const COPYING: &str = "Comm_dup Comm_dup_with_info Comm_idup Comm_idup_with_info File_open Win_allocate Win_allocate_shared \
    Win_create Win_create_dynamic";
const CHOOSING: &str = "Cart_create Cart_sub Comm_create Comm_split Comm_split_type Dist_graph_create \
    Dist_graph_create_adjacent Graph_create Intercomm_merge";

pub(super) struct Collective {
    over: Object,
    flow: Option<Flow>,
    root: Option<Argument>,
    op: Option<Argument>,
    request: Option<Argument>,
    timing: Timing,
    /// What it makes, and whether that has the same members.
    made: Option<(Object, bool)>,
    /// Whether no rank can leave it before all have entered, given that there is data.
    is_synchronous: bool,
    reaches_out: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Timing {
    Blocking,
    NonBlocking,
    /// Persistent ones are compared when they are made. Ranks may start them in different orders.
    Persistent,
}

/// What a rank writes down when it enters a collective.
pub(super) struct Entrance {
    context: ContextId,
    neighbours: Option<[Rank; 2]>,
    load: Load,
    terms: Terms,
    is_synchronous: bool,
}

impl Entrance {
    #[inline]
    pub fn enter(&self, books: &mut Books) -> Need {
        let Self { context, neighbours, ref load, terms, is_synchronous } = *self;
        let number = books.enter(context);
        if let Some([previous, next]) = neighbours {
            books.tell(next, (context, number), Lane::Ring, load, terms);
            books.expect(previous, (context, number), Lane::Ring, load, terms);
        }
        Need::Collective { context, number, is_synchronous }
    }
}

impl Collective {
    pub fn new(signature: &Signature) -> Option<Self> {
        let (name, flow) = (signature.short_name(), Flow::new(signature));
        let is_in = |list: &str| list.split_whitespace().any(|listed| listed == name);
        let family = signature.procedure.family().unwrap_or_default();
        let is_file_access = family.starts_with("file_") && (family.contains("_all") || family.contains("_ordered"));
        let has_unchecked_data = family.starts_with("neighbor_") || (is_file_access && !family.ends_with("_end"));
        let made = Object::find(signature, &[Intent::Out]).filter(|_| is_in(COPYING) || is_in(CHOOSING));
        (flow.is_some() || has_unchecked_data || made.is_some() || is_in(WITHOUT_DATA) || is_in(REACHING_OUT))
            .then_some(())?;
        let request = signature.argument("request");
        Some(Self {
            over: Object::find(signature, &[Intent::In, Intent::InOut])?,
            flow,
            root: signature.argument("root"),
            op: signature.argument("op"),
            request,
            timing: match request {
                None => Timing::Blocking,
                Some(_) if name.ends_with("_init") => Timing::Persistent,
                Some(_) => Timing::NonBlocking,
            },
            reaches_out: is_in(REACHING_OUT),
            made: made.map(|made| (made, is_in(COPYING))),
            is_synchronous: matches!(name, "Barrier" | "Ibarrier")
                || matches!(&*family, "allreduce" | "allgather" | "alltoall"),
        })
    }

    /// Says who is the root and what all must agree on.
    #[inline]
    fn terms(&self, scene: Scene, context: &Context, role: Role) -> (Items, Terms) {
        let common = self.flow.as_ref().filter(|flow| !flow.is_pairwise(context.group));
        let (items, shares) =
            common.and_then(|flow| flow.common(scene, context.group, role)).unwrap_or(match self.op {
                // An item of no known type lets the operator count.
                Some(_) if role != Role::Bystander => (Items { count: 1, ..Items::NONE }, Terms::Plain),
                _ if common.is_some() => (Items { count: -1, ..Items::NONE }, Terms::Plain),
                _ => (Items::NONE, Terms::Plain),
            });
        let root = match role {
            Role::Root => Some(scene.exchange.rank),
            Role::Member { root } => context.partners.get(root),
            Role::Bystander | Role::Equal => None,
        };
        (items, root.map_or(shares, Terms::Rooted))
    }

    #[inline(never)]
    fn compare_pairs(scene: Scene, flow: &Flow, context: &Context, role: Role, number: u64) {
        if role == Role::Equal && context.partners.size().max(context.group.size) > MOST_PARTNERS {
            let reason = "the counts of an all-to-all with so many ranks are not compared";
            return sink::stand_down(&[Check::CollectiveMismatch], reason);
        }
        let mut last: [Option<(Items, Load)>; 2] = [None, None];
        let mut load = |side: usize, items: Items| match &last[side] {
            Some((known, load)) if known.datatype == items.datatype && known.count > 0 && items.count > 0 => {
                Load { origin: load.origin.clone(), count: items.count as u64 }
            }
            _ => last[side].insert((items, scene.load(items))).1.clone(),
        };
        let blocks = flow.blocks(scene, context.group, role).into_iter();
        let blocks: Vec<_> = blocks
            .map(|block| {
                (block.partner, block.sent.map(|items| load(0, items)), block.received.map(|items| load(1, items)))
            })
            .collect();
        let books = &mut scene.exchange.lock().books;
        for (partner, sent, received) in blocks {
            let (Some(peer), collective) = (context.partners.get(partner), (context.id, number)) else { continue };
            sent.into_iter().for_each(|load| books.tell(peer, collective, Lane::Blocks, &load, Terms::Plain));
            received.into_iter().for_each(|load| books.expect(peer, collective, Lane::Blocks, &load, Terms::Plain));
        }
    }

    #[inline(never)]
    fn compare_with_itself(scene: Scene, [sent, received]: [Items; 2]) {
        let fault = Fault::within_collective(scene.exchange.rank, &scene.load(sent), &scene.load(received));
        if let Some(fault) = fault {
            scene.exchange.lock().has_odd_own_block |= fault.is_error();
            scene.checker.report_faults([fault]);
        }
    }

    fn context(&self, scene: Scene) -> Option<Context> {
        let handle = self.over.handle(scene)?;
        match &scene.exchange.world {
            world if handle == scene.checker.constants.comm_world && self.over.kind == Kind::Comm => {
                Some(world.clone())
            }
            _ => scene.exchange.lock().contexts.get(self.over.kind, handle).cloned(),
        }
    }
}

impl Part for Collective {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        let (Scene { checker, exchange, call }, context) = (scene, self.context(scene)?);
        let role = Role::new(scene, &context, self.root);
        let own_block = self.flow.as_ref().and_then(|flow| flow.own_block(scene, context.group, role));
        let own_block = own_block.filter(|[sent, received]| sent != received);
        if let Some(items) = own_block {
            Self::compare_with_itself(scene, items);
        }

        let (items, terms) = self.terms(scene, &context, role);
        let (mut state, load, is_new) = scene.describe(items, self.op.map(|op| call.handle(op)));
        let is_made_synchronous =
            exchange.is_strict && self.over.kind == Kind::Comm && self.timing != Timing::Persistent;
        let has_data = self.flow.is_none() || load.bytes().is_some_and(|bytes| bytes > 0);
        let is_synchronous = (is_made_synchronous || (self.is_synchronous && has_data)) && !context.is_inter();
        state.note_size(&load);
        let entrance = Entrance { context: context.id, neighbours: context.neighbours, load, terms, is_synchronous };
        let need = entrance.enter(&mut state.books);
        if self.timing != Timing::NonBlocking {
            let needs = if self.reaches_out { Needs::from_buf([need, Need::Unknown]) } else { one(need) };
            scene.block(&mut state, needs, false);
        }
        scene.set_out(state);
        let pairwise = self.flow.as_ref().filter(|flow| flow.is_pairwise(context.group));
        scene.make_routine(notes, || (pairwise.is_none() && own_block.is_none()).then_some(Deed::Collective(entrance)));
        if let (Some(flow), Need::Collective { number, .. }) = (pairwise, need) {
            Self::compare_pairs(scene, flow, &context, role, number);
            scene.set_out(exchange.lock());
        }
        // Of two ranks, the later one can tell before the call, which may well crash.
        if is_new {
            exchange.do_round(checker);
        }

        let comm = self.over.handle(scene).filter(|_| is_made_synchronous);
        let barrier = match (comm, self.timing) {
            (Some(comm), Timing::NonBlocking) => checker.library.begin_barrier(comm),
            (comm, _) => {
                comm.into_iter().for_each(|comm| checker.library.barrier(comm));
                None
            }
        };
        (notes.progress.own, notes.follow_up) = (Some(Underway { need, receive: None, is_new, barrier }), true);
        Some(())
    }

    fn after(&self, scene: Scene, notes: &mut Notes, succeeded: bool) -> Option<()> {
        let underway = notes.progress.own?;
        if let (Some((made, is_copy)), Need::Collective { context, number, .. }) =
            (self.made.filter(|_| succeeded), underway.need)
        {
            scene.adopt(made, ContextId::child(context, number), is_copy.then(|| self.context(scene)).flatten());
        }
        let request = self.request.filter(|_| succeeded && self.timing == Timing::NonBlocking);
        let mut state = scene.exchange.lock();
        match request.and_then(|request| scene.call.handle_at(request, 0)) {
            Some(request) => drop(state.requests.active.insert(request, underway)),
            None => state.finish(underway, None, !succeeded),
        }
        scene.conclude(state, underway.is_new || !succeeded);
        Some(())
    }
}
