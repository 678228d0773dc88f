//! Says for every back end which call of the runtime a tracking statement is, and collects the unit's table of sites.
//! `typeart_rt_abi::entries` states the calls themselves.

mod sites;

use typeart_asr::{Expr, Location, Track, TypeId, Unit};
use typeart_layout::embedded::SiteKind;
pub use typeart_rt_abi::entries::{Effect, Entry, Parameter, READERS, Reader};

pub use self::sites::{Layouts, Site, Sites};

pub struct RuntimeCall<'a> {
    pub entry: Entry,
    /// What must be evaluated, in this order. For a local, its address comes before these.
    pub operands: Vec<&'a Expr>,
    /// The argument that follows them.
    pub site: Option<Site<'a>>,
}

impl<'a> RuntimeCall<'a> {
    pub fn of(unit: &'a Unit, track: &'a Track, location: Location) -> Self {
        use SiteKind::*;
        let in_library = unit.files.get(location.file).is_some_and(|file| file.system);
        let (heap, free) = if in_library { (LibraryHeap, LibraryFree) } else { (Heap, Use) };
        let site = |kind, ty: Option<TypeId>| Some(Site::new(kind, ty, location));
        let named =
            |ty, name: &'a Option<String>| Some(Site { name: name.as_deref(), ..Site::new(heap, ty, location) });
        let hint = |element: &TypeId, single: bool| site(if single { Header } else { Use }, Some(*element));
        let (entry, operands, site) = match track {
            Track::Heap { address, bytes, element, name } => (Entry::Heap, vec![address, bytes], named(*element, name)),
            Track::Map { address, bytes, element, pages } => {
                (Entry::HeapMap, vec![address, bytes], site(if *pages { Pages } else { WindowPart }, *element))
            }
            Track::Temporary { address, bytes, element } => {
                (Entry::Heap, vec![address, bytes], site(Temporary, *element))
            }
            Track::HeapString { address } => (Entry::HeapString, vec![address], site(heap, None)),
            Track::Descriptor { descriptor, element, name } => {
                (Entry::HeapDescriptor, vec![descriptor], named(*element, name))
            }
            Track::TemporaryDescriptor { descriptor, element, of_section } => (
                Entry::HeapDescriptor,
                vec![descriptor],
                site(if *of_section { SectionCopy } else { Temporary }, *element),
            ),
            Track::Free { address } => (Entry::HeapFree, vec![address], site(free, None)),
            Track::Unmap { address, bytes } => (Entry::HeapUnmap, vec![address, bytes], site(free, None)),
            Track::BeforeReallocate { old } => (Entry::BeforeReallocate, vec![old], None),
            Track::Reallocated { old, new, bytes, element } => {
                (Entry::Reallocated, vec![old, new, bytes], site(heap, *element))
            }
            Track::Hold { address, element, single } => (Entry::Hold, vec![address], hint(element, *single)),
            Track::Converted { address, element, single } => (Entry::Converted, vec![address], hint(element, *single)),
            Track::HoldStored { slot, element } => (Entry::HoldStored, vec![slot], hint(element, false)),
            Track::Construct { address, bytes, element } => {
                (Entry::Construct, vec![address, bytes], hint(element, false))
            }
            Track::Pass { address, element, returned } => {
                (Entry::Pass, vec![address], site(if *returned { Returned } else { Passed }, *element))
            }
            Track::PassSection { address, bytes } => (Entry::PassSection, vec![address, bytes], None),
            Track::PassEnd { begin, end } => (Entry::PassEnd, vec![begin, end], None),
            Track::Passed { count } => (Entry::Passed, vec![count], None),
            Track::Stack { variable, element, bytes } => {
                (Entry::StackPush, vec![bytes], Some(Site::of_variable(unit, Stack, *element, *variable)))
            }
            Track::StackBlock { address, bytes } => (Entry::StackPush, vec![address, bytes], site(Stack, None)),
        };
        Self { entry, operands, site }
    }
}
