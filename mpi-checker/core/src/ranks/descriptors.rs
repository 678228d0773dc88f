//! Remembers how each call is described to other ranks.

use super::{CallContext, Recorder};
use crate::calls::CallSite;
use crate::model::Datatype;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use typeart_mpi_library::Handle;
use typeart_mpi_protocol::{Descriptor, Payload, Stack};

const MOST_DESCRIPTORS: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Descriptors {
    known: FxHashMap<Key, Rc<Descriptor>>,
    /// By the address of the call's stack.
    stacks: FxHashMap<usize, Stack>,
}

/// One stack may call several procedures through a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    stack: usize,
    signature: usize,
    datatype: u64,
    op: Handle,
}

/// A count and a datatype as the program passes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Items {
    pub count: i64,
    pub datatype: Handle,
}

impl Items {
    pub const NONE: Self = Self { count: 0, datatype: Handle(0) };
}

impl Descriptors {
    pub fn stack(&mut self, site: CallSite) -> Stack {
        if self.stacks.len() >= MOST_DESCRIPTORS {
            self.stacks.clear();
        }
        self.stacks.entry(std::ptr::from_ref(site.stack).addr()).or_insert_with(|| site.place().into()).clone()
    }
}

impl Recorder {
    /// Also says whether the descriptor is new. Without items neither the datatype nor the operator is looked at.
    #[inline]
    pub(super) fn describe(
        &mut self,
        context: CallContext,
        Items { count, datatype }: Items,
        op: Option<Handle>,
    ) -> (Payload, bool) {
        let datatype = (count > 0).then(|| context.model.datatype_in(context.event, datatype)).flatten();
        let site = context.event.site;
        let key = Key {
            stack: std::ptr::from_ref(site.stack).addr(),
            signature: std::ptr::from_ref(site.signature).addr(),
            datatype: datatype.map_or(0, |datatype| datatype.serial),
            op: op.filter(|_| count > 0).unwrap_or(Handle(0)),
        };
        let (descriptor, is_new) = match self.descriptors.known.get(&key) {
            Some(known) => (known.clone(), false),
            None => self.learn(context, key, datatype),
        };
        let payload = Payload { descriptor, count: count.unsigned_abs() };
        self.most_bytes = self.most_bytes.max(payload.bytes().unwrap_or(0));
        (payload, is_new)
    }

    #[inline]
    pub(super) fn payload(&mut self, context: CallContext, items: Items) -> Payload {
        self.describe(context, items, None).0
    }

    #[cold]
    fn learn(&mut self, context: CallContext, key: Key, datatype: Option<&Rc<Datatype>>) -> (Rc<Descriptor>, bool) {
        let (constants, procedure) = (&context.model.constants, context.call.signature.procedure);
        let datatype = datatype.map(|datatype| (&*datatype.map.name, datatype.signature().clone()));
        let operator = (![Handle(0), constants.op_null].contains(&key.op))
            .then(|| constants.operator(key.op).map_or("a user's operator", |(name, _)| name));
        let stack = self.descriptors.stack(context.event.site);
        let (descriptor, is_new) =
            self.log.intern(Descriptor::new((procedure.name, procedure.collective_kind()), stack, datatype, operator));
        let known = &mut self.descriptors.known;
        if known.len() >= MOST_DESCRIPTORS {
            known.clear();
        }
        known.insert(key, descriptor.clone());
        (descriptor, is_new)
    }
}
