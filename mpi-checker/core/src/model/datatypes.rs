//! The type map behind each datatype.
//!
//! A datatype is built from its constructor's arguments and from parts that are known already, so the work is that of
//! the call. Only one that MPI has lent the program has to be taken apart.

use super::objects::Content;
use super::{Event, Fact, Missing, Model, Stop};
use crate::calls::{Argument, Call, Need};
use std::cell::OnceCell;
use std::rc::Rc;
use typeart_mpi_library::{Description, Handle, Library};
use typeart_mpi_protocol::TypeSignature;
use typeart_mpi_shapes::{self as shapes, Combiner, Contents, Footprint, Span};
use typeart_mpi_table::{Handle as Kind, Intent, Kind as ParameterKind};

pub struct Datatype {
    pub map: shapes::Datatype,
    /// No other datatype of this process has it, so it can be the key of a cache.
    pub serial: u64,
    /// Where the first item starts, if any number of items have no gap.
    dense: Option<i64>,
    signature: OnceCell<TypeSignature>,
}

impl Datatype {
    pub(super) fn new(map: shapes::Datatype, serial: u64) -> Self {
        let dense = match map.times(2).map(Footprint::from) {
            Some(Footprint::Dense(span)) if map.extent > 0 => Some(span.start),
            _ => None,
        };
        Self { map, serial, dense, signature: OnceCell::new() }
    }

    #[inline]
    pub(super) fn is_dense(&self) -> bool {
        self.dense.is_some()
    }

    /// The bytes of `count` items at an address. `None` if there are none.
    #[inline]
    pub fn footprint(&self, address: usize, count: i64) -> Option<Footprint> {
        match self.dense.filter(|_| count > 0) {
            Some(start) => Some(Footprint::Dense(Span::sized(
                start.saturating_add(address as i64),
                count.saturating_mul(self.map.extent),
            ))),
            None => Some(self.map.times(count)?.shifted(address as i64).into()),
        }
    }

    pub fn signature(&self) -> &TypeSignature {
        self.signature.get_or_init(|| TypeSignature::of(self.map.shape.as_ref()))
    }
}

impl Model {
    /// `None` for a datatype that we do not understand.
    #[inline]
    pub(super) fn observe_datatype(
        &self,
        call: &Call,
        argument: Argument,
        handle: Handle,
        need: Need,
    ) -> Result<Option<&Rc<Datatype>>, Stop> {
        match self.object(call, argument, (Kind::Datatype, handle), need)?.map(|object| &object.content) {
            Some(Content::Datatype(datatype)) => Ok(Some(datatype)),
            Some(Content::Unknown) => Err(Missing::Datatype(handle).into()),
            _ => Ok(None),
        }
    }

    /// A rank that takes part in a reduction without data of its own may still need to know the datatype.
    #[cold]
    pub(super) fn observe_unused_datatype(&self, call: &Call) -> Result<(), Stop> {
        let observe = |argument| self.observe_datatype(call, argument, call.handle(argument), Need::Usable);
        match call.signature.argument("datatype").map(observe) {
            Some(Err(missing @ Stop::Missing(_))) => Err(missing),
            _ => Ok(()),
        }
    }

    /// It is known if the call has data of this type to move.
    #[inline]
    pub fn datatype(&self, handle: Handle) -> Option<&Rc<Datatype>> {
        if let Content::Datatype(datatype) = self.objects.content((Kind::Datatype, handle))? {
            Some(datatype)
        } else {
            None
        }
    }

    /// The same, found sooner if it is that of one of the event's buffers.
    #[inline]
    pub fn datatype_in<'a>(&'a self, event: &'a Event, handle: Handle) -> Option<&'a Rc<Datatype>> {
        let own = event.buffers.iter().find_map(|buffer| buffer.datatype.as_ref().filter(|(own, _)| *own == handle));
        own.map(|(_, datatype)| datatype).or_else(|| self.datatype(handle))
    }

    pub(super) fn set_datatype(&mut self, handle: Handle, map: Option<shapes::Datatype>) {
        self.datatypes += 1;
        let content = map.map_or(Content::Opaque, |map| Content::Datatype(Rc::new(Datatype::new(map, self.datatypes))));
        self.objects.set_content((Kind::Datatype, handle), content);
    }

    /// The one that the call has made or named.
    fn subject(call: &Call) -> Option<Handle> {
        call.first_handle(call.signature.changed.first().or(call.signature.inputs.first())?.argument)
    }

    pub(super) fn missing_for_datatype(&self, call: &Call) -> Option<Missing> {
        Self::subject(call).map(Missing::Outline)
    }

    /// If this does not succeed, the datatype is taken apart when it is first used.
    pub(super) fn add_datatype(&mut self, call: &Call, event: &Event) {
        let (Some(handle), Some(Fact::Outline(Some((combiner, extent)), name))) = (Self::subject(call), &event.fact)
        else {
            return;
        };
        let map = match call.signature.changed.is_empty() {
            true => self.datatype(handle).map(|datatype| datatype.map.clone()),
            false => self.derive(call, *combiner, *extent),
        };
        map.into_iter().for_each(|map| self.set_datatype(handle, Some(named(map, name))));
    }

    fn derive(&self, call: &Call, combiner: Combiner, extent: i64) -> Option<shapes::Datatype> {
        let (mut contents, mut parts) = (Contents::default(), Vec::new());
        for &argument in call.signature.arguments.iter().filter(|argument| argument.parameter.intent == Intent::In) {
            for value in call.values(argument).iter() {
                match argument.parameter.kind {
                    ParameterKind::Handle(_) => parts.push(self.datatype(Handle(value))?.map.clone()),
                    _ => contents.integers.push(value),
                }
            }
        }
        shapes::Datatype::derived(combiner, &contents, &parts, extent, self.constants.codes())
    }
}

fn named(map: shapes::Datatype, name: &str) -> shapes::Datatype {
    if name.is_empty() { map } else { shapes::Datatype { name: format!("\"{name}\""), ..map } }
}

/// A derived datatype whose parts are being decoded.
struct Open {
    handle: Handle,
    combiner: Option<Combiner>,
    contents: Contents,
    extent: i64,
    old: Vec<Handle>,
    /// `None` for a part that could not be decoded.
    parts: Vec<Option<shapes::Datatype>>,
}

/// Datatypes nest to any depth, so this keeps a stack of its own.
pub(super) fn decode(library: &dyn Library, root: Handle) -> Option<shapes::Datatype> {
    let (mut open, mut handle) = (Vec::<Open>::new(), root);
    loop {
        let mut finished = match library.describe(handle) {
            Some(Description::Derived { combiner, contents, old, extent }) => {
                open.push(Open { handle, combiner, contents, extent, old, parts: Vec::new() });
                None
            }
            Some(Description::Predefined { name, size, extent }) => {
                Some(Some(shapes::Datatype::predefined(&name, size, extent)))
            }
            None => Some(None),
        };
        handle = loop {
            let Some(parent) = open.last_mut() else { return finished.flatten() };
            parent.parts.extend(finished);
            if let Some(&next) = parent.old.get(parent.parts.len()) {
                break next;
            }
            let Open { handle, combiner, contents, extent, parts, .. } = open.pop()?;
            let (name, codes) = (library.datatype_name(handle), library.constants().codes());
            if !open.is_empty() {
                library.release(handle);
            }
            let build = |(combiner, parts): (Combiner, Vec<_>)| {
                shapes::Datatype::derived(combiner, &contents, &parts, extent, codes)
            };
            finished = Some(combiner.zip(parts.into_iter().collect()).and_then(build).map(|map| named(map, &name)));
        };
    }
}
