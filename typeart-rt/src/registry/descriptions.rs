//! Descriptions are shared: a record that gets another type moves on to another description.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxBuildHasher, FxHashMap};
use typeart_rt_abi::{Description, Residence, Slice, Storage, View, ViewKind};

use super::{Site, TypeInfo, leak, type_info};
use crate::lockfree::Published;
use crate::map::DESCRIPTION_LIMIT;
use crate::sys::SparseTable;
use crate::views::{self, Change, MAX_VIEWS};

/// Bounds the memory that a program can use up by holding blocks at ever new offsets. Beyond it they become raw.
const MAX_TRANSITIONS: usize = 1 << 16;
const RECENT_TRANSITIONS: usize = 1 << 12;

pub struct Described {
    pub id: u32,
    pub public: Description,
    pub site: &'static Site,
    /// Raw for the rest of its life.
    pub is_mixed: bool,
    pub is_declared: bool,
    /// Objects have been constructed in it.
    pub has_objects: bool,
    /// If it has one view, from the base to the end.
    pub only_type: Option<&'static TypeInfo>,
}

impl Described {
    #[inline(always)]
    pub fn views(&self) -> &'static [View] {
        self.public.views.get()
    }

    /// Whether it has its type whatever pointer it is passed from.
    #[inline(always)]
    pub fn keeps_its_type(&self) -> bool {
        self.is_declared && !self.site.is_arena.load(Relaxed)
    }
}

/// What can happen to a description.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Change(Change),
    /// The objects between these offsets are destroyed.
    Destroy(usize, usize),
    /// `realloc` moves the block to the site that has this description.
    MoveTo(u32),
    /// Code that we do not see may have put the block to any use.
    DropViews,
    /// Only the views stay whose bits are set.
    Keep(u32),
    Reside(Residence),
}

struct Transition {
    cause: (u32, Step),
    result: u32,
}

static BY_ID: SparseTable<Published<Described>, { DESCRIPTION_LIMIT as usize >> 12 }, { 1 << 12 }> = SparseTable::new();
/// Spares the lock when, as behind every allocator wrapper, block after block takes the same step.
static RECENT: [Published<Transition>; RECENT_TRANSITIONS] = [const { Published::new() }; RECENT_TRANSITIONS];

#[inline(always)]
pub fn described(id: u32) -> Option<&'static Described> {
    BY_ID.get(id as usize)?.get()
}

#[inline(always)]
pub fn is_heap(id: u32) -> bool {
    id % 2 == 1
}

/// The description that `step` leads to. Only inside `local::enter`.
pub fn successor(id: u32, step: Step) -> Option<u32> {
    let cause = (id, step);
    let recent = &RECENT[FxBuildHasher.hash_one(cause) as usize % RECENT_TRANSITIONS];
    if let Some(transition) = recent.get().filter(|transition| transition.cause == cause) {
        return Some(transition.result);
    }
    super::with(|registry| {
        let descriptions = &mut registry.descriptions;
        match descriptions.transition(cause) {
            Some(transition) => {
                recent.set(transition);
                Some(transition.result)
            }
            None => described(id).and_then(|old| descriptions.intern(old.site, None, old.public.residence)),
        }
    })
}

#[derive(Default)]
pub struct Descriptions {
    /// By the site's own description, the views, which a mixed block does not have, and the residence.
    ids: FxHashMap<(u32, Option<Vec<View>>, Residence), u32>,
    transitions: FxHashMap<(u32, Step), &'static Transition>,
}

impl Descriptions {
    /// Ids are never 0, and tell [`is_heap`].
    pub(super) fn next_id(&self, storage: Storage) -> u32 {
        2 * (self.ids.len() as u32 + 1) + u32::from(storage == Storage::Heap)
    }

    pub(super) fn intern(
        &mut self,
        site: &'static Site,
        views: Option<Vec<View>>,
        residence: Residence,
    ) -> Option<u32> {
        let key = (site.description, views, residence);
        if let Some(&id) = self.ids.get(&key) {
            return Some(id);
        }
        let id = self.next_id(site.facts.storage);
        let place = BY_ID.get_or_create(id as usize)?;
        let public =
            Description { views: Slice::new(key.1.clone().unwrap_or_default().leak()), residence, ..site.facts };
        let only_type = match public.views.get() {
            [View { offset: 0, count: View::TO_THE_END, element, .. }] if site.unknown_id.is_none() => {
                type_info(*element)
            }
            _ => None,
        };
        let (is_mixed, is_declared) = (key.1.is_none(), site.is_declaration());
        let has_objects = public.views.get().iter().any(|view| view.kind == ViewKind::Constructed);
        place.set(leak(Described { id, public, site, is_mixed, is_declared, has_objects, only_type }));
        self.ids.insert(key, id);
        Some(id)
    }

    fn transition(&mut self, cause: (u32, Step)) -> Option<&'static Transition> {
        if let Some(known) = self.transitions.get(&cause) {
            return Some(known);
        }
        let old = described(cause.0).filter(|_| self.transitions.len() < MAX_TRANSITIONS)?;
        let (site, views) = match cause.1 {
            Step::Change(change) => (old.site, views::apply(old.views(), &change, old.is_declared)),
            Step::Destroy(start, end) => {
                (old.site, old.views().iter().filter(|view| !views::is_object_in(view, start..end)).copied().collect())
            }
            Step::MoveTo(site) => (described(site)?.site, old.views().to_vec()),
            Step::Reside(_) => (old.site, old.views().to_vec()),
            Step::DropViews => (old.site, Vec::new()),
            Step::Keep(bits) => {
                let kept = old.views().iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
                (old.site, kept.map(|(_, view)| *view).collect())
            }
        };
        let residence = if let Step::Reside(residence) = cause.1 { residence } else { old.public.residence };
        let result = self.intern(site, (!old.is_mixed && views.len() <= MAX_VIEWS).then_some(views), residence)?;
        let transition = leak(Transition { cause, result });
        self.transitions.insert(cause, transition);
        Some(transition)
    }
}
