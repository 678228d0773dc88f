use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::{Description, Storage, ViewKind};

use super::{Registry, TypeInfo, leak};
use crate::verdicts::HoldTag;
use crate::views::{self, Change, Element};

/// A place in the program that calls the runtime.
pub struct Site {
    /// The description that its allocations start with.
    pub description: u32,
    /// Of the first call from here.
    return_address: AtomicUsize,
    /// For a caller of `malloc`: it has turned out to be instrumented code.
    pub is_announced: AtomicBool,
    pub kind: SiteKind,
    /// The type that the site gives to memory. `None` for raw storage.
    pub element: Option<&'static Element>,
    /// The same for all sites whose holds have the same effect.
    pub hold_tag: HoldTag,
    /// Name, place and storage, without views.
    pub facts: Description,
    /// The strings that a trap's indices refer to.
    pub strings: &'static [String],
    /// The id that a 1.x callback passed here, if no type has it.
    pub unknown_id: Option<i32>,
}

impl Site {
    pub fn new(kind: SiteKind, ty: Option<&'static TypeInfo>, facts: Description) -> Self {
        let storage = match kind {
            SiteKind::Stack => Storage::Stack,
            SiteKind::Global => Storage::Global,
            SiteKind::ThreadLocal => Storage::ThreadLocal,
            SiteKind::Heap | SiteKind::Use | SiteKind::Header | SiteKind::Trap(_) => Storage::Heap,
        };
        let element = ty.filter(|ty| storage != Storage::Heap || !ty.is_bytes).and_then(|ty| ty.element.as_ref());
        let facts = Description { storage, ..facts };
        Self {
            description: 0,
            return_address: AtomicUsize::new(facts.return_address),
            is_announced: AtomicBool::new(false),
            kind,
            element,
            hold_tag: HoldTag::new(element, matches!(kind, SiteKind::Header)),
            facts,
            strings: &[],
            unknown_id: None,
        }
    }

    /// Whether it declares a variable of some type, as opposed to obtaining memory that gets one later.
    #[inline(always)]
    pub fn is_declaration(&self) -> bool {
        self.facts.storage != Storage::Heap && self.element.is_some()
    }

    pub fn return_address(&self) -> usize {
        self.return_address.load(Ordering::Relaxed)
    }

    /// Only the first call writes, so that threads can share the cache line.
    #[inline(always)]
    pub fn note_caller(&self, return_address: usize) {
        if self.return_address() == 0 {
            self.return_address.store(return_address, Ordering::Relaxed);
        }
    }

    /// Its library has been loaded again, perhaps at another address.
    pub(super) fn forget_caller(&self) {
        self.return_address.store(0, Ordering::Relaxed);
    }
}

impl Registry {
    pub fn add_site(&mut self, site: Site) -> Option<&'static Site> {
        let kind = match site.kind {
            SiteKind::Use | SiteKind::Header | SiteKind::Trap(_) => return Some(leak(site)),
            SiteKind::Heap => ViewKind::Held,
            SiteKind::Stack | SiteKind::Global | SiteKind::ThreadLocal => ViewKind::Declared,
        };
        let views = site.element.map(|element| views::apply(&[], &Change::to_the_end(kind, 0, element), false));
        let site = leak(Site { description: self.descriptions.next_id(site.facts.storage), ..site });
        self.descriptions.intern(site, Some(views.unwrap_or_default())).map(|_| site)
    }
}
