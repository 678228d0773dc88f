use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use typeart_layout::embedded::SiteKind;
use typeart_layout::{Language, Shape};
use typeart_rt_abi::{Description, Origin, Storage, ViewKind};

use super::{Registry, TypeInfo, leak};
use crate::hint_cache::HintTag;
use crate::passing::Pointer;
use crate::views::{self, Change, Element};

/// A place in the program that calls the runtime.
pub struct Site {
    /// The description that its allocations start with.
    pub description: u32,
    /// If it stands for a call that leads to a site inside a library: that site's description. Otherwise 0.
    pub inner: u32,
    /// Of the first call from here.
    return_address: AtomicUsize,
    /// For a caller of `malloc`: it has turned out to be instrumented code.
    pub is_announced: AtomicBool,
    /// For a local: its record may outlast its scope, unless there is a reader of scopes.
    pub is_kept: AtomicBool,
    /// For an array of numbers: the program has carved pointers of other types out of it, as out of a heap block.
    pub is_arena: AtomicBool,
    /// Whether its type is a number's.
    pub is_number: bool,
    /// For a type hint: the description that it last met at the start of a block, above the one that it made of that.
    pub last_birth: AtomicU64,
    pub kind: SiteKind,
    /// The type that the site gives to memory. `None` for raw storage.
    pub element: Option<&'static Element>,
    /// The same for all sites whose type hints have the same effect.
    pub hint_tag: HintTag,
    /// What a call gets that is passed an address here.
    pub pointer: Pointer,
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
            _ => Storage::Heap,
        };
        let element = match ty {
            Some(ty) if storage != Storage::Heap => ty.element.as_ref(),
            ty => ty.filter(|ty| !ty.is_bytes).and_then(|ty| ty.whole_element.as_ref().or(ty.element.as_ref())),
        };
        if kind == SiteKind::Use && element.is_some() && facts.language == Language::Fortran as u8 {
            crate::passing::HAS_FORTRAN_HINTS.store(true, Ordering::Relaxed);
        }
        if storage == Storage::Stack && element.is_none() {
            crate::typing::STACK_TAKES_HINTS.store(true, Ordering::Relaxed);
        }
        // In C, a variable without a name is a compound literal.
        let is_unnamed = element.is_some() && facts.name.get().is_empty() && facts.language != Language::C as u8;
        let origin = match kind {
            SiteKind::Pages | SiteKind::WindowPart => Origin::Mapping,
            SiteKind::Temporary => Origin::Temporary,
            SiteKind::Stack if is_unnamed => Origin::Temporary,
            SiteKind::SectionCopy => Origin::SectionCopy,
            _ => facts.origin,
        };
        let facts = Description { storage, origin, ..facts };
        Self {
            description: 0,
            inner: 0,
            return_address: AtomicUsize::new(facts.return_address),
            is_announced: AtomicBool::new(false),
            is_kept: AtomicBool::new(false),
            is_arena: AtomicBool::new(false),
            is_number: ty.is_some_and(|ty| matches!(ty.ty.shape(), Shape::Scalar(_))),
            last_birth: AtomicU64::new(0),
            kind,
            element,
            hint_tag: HintTag::new(element, matches!(kind, SiteKind::Header)),
            pointer: match element {
                Some(element) if facts.language == Language::Fortran as u8 => Pointer::Dummy(element.key),
                Some(element) => Pointer::To(element.key),
                None if kind == SiteKind::Returned => Pointer::Returned,
                None => Pointer::Kept,
            },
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
            SiteKind::Use
            | SiteKind::LibraryFree
            | SiteKind::Header
            | SiteKind::Passed
            | SiteKind::Returned
            | SiteKind::Trap(_) => {
                return Some(leak(site));
            }
            SiteKind::Stack | SiteKind::Global | SiteKind::ThreadLocal => ViewKind::Declared,
            _ => ViewKind::Held,
        };
        let views = site.element.map(|element| views::apply(&[], &Change::to_the_end(kind, 0, element), false));
        let site = leak(Site { description: self.descriptions.next_id(site.facts.storage), ..site });
        self.descriptions.intern(site, Some(views.unwrap_or_default()), site.facts.residence).map(|_| site)
    }
}
