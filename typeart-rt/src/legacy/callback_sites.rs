//! Makes up sites for TypeART's callbacks, which pass only a type id.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use typeart_layout::embedded::SiteKind;
use typeart_layout::ids::{self, Catalog};
use typeart_layout::{Member, RecordKind, Type};
use typeart_rt_abi::{Description, Storage};

use super::{Version, Version1};
use crate::lockfree::Published;
use crate::registry::{self, Folded, Registry, Site, TypeInfo};
use crate::trace::{self, Level};

/// Deeper members, and so those in a damaged file's cycles, become raw storage.
const MAX_DEPTH: u32 = 64;
const RECENT_CALLS: usize = 256;

/// The return address, the type id, the kind of storage and the interface's version.
type Call = (usize, i32, Storage, u8);

pub struct CallbackSite {
    call: Call,
    pub site: &'static Site,
    /// 0 if the id is unknown.
    pub element_size: usize,
}

#[derive(Default)]
pub struct Known {
    sites: FxHashMap<Call, &'static CallbackSite>,
    /// For the ids that only the file has.
    file_types: FxHashMap<i32, &'static TypeInfo>,
}

static RECENT: [Published<CallbackSite>; RECENT_CALLS] = [const { Published::new() }; RECENT_CALLS];

/// Only inside `local::enter`.
pub fn callback_site<V: Version>(return_address: usize, id: i32, storage: Storage) -> Option<&'static CallbackSite> {
    let call = (return_address, id, storage, V::NUMBER);
    let recent = &RECENT[FxBuildHasher.hash_one(call) as usize % RECENT_CALLS];
    let known = recent.get().filter(|known| known.call == call);
    known.or_else(|| registry::with(|registry| registry.callback_site::<V>(call)).inspect(|site| recent.set(site)))
}

impl Registry {
    fn callback_site<V: Version>(&mut self, call: Call) -> Option<&'static CallbackSite> {
        let (return_address, id, storage, _) = call;
        if let Some(known) = self.legacy.callbacks.sites.get(&call) {
            return Some(known);
        }
        let ty = V::type_with_id(self, id);
        // Calls with ever new unknown ids must not use up memory.
        if ty.is_none() && self.legacy.callbacks.sites.len() >= 1 << 16 {
            return None;
        }
        let kind = match storage {
            Storage::Heap => SiteKind::Heap,
            Storage::Stack => SiteKind::Stack,
            Storage::Global | Storage::ThreadLocal => SiteKind::Global,
        };
        let mut site = Site::new(kind, ty, Description::UNKNOWN);
        if ty.is_none() {
            trace::log(Level::Warning, format_args!("an allocation has the unknown type id {id}"));
            site.unknown_id = Some(id);
        }
        site.note_caller(return_address);
        let element_size = ty.map_or(0, |info| info.ty.size() as usize);
        let known = Box::leak(Box::new(CallbackSite { call, site: self.add_site(site)?, element_size }));
        self.legacy.callbacks.sites.insert(call, known);
        Some(known)
    }

    pub(super) fn type_with_id(&mut self, id: i32) -> Option<&'static TypeInfo> {
        if id < ids::FIRST_RECORD_ID {
            return self.types.intern(&ids::builtin(id)?.1.into());
        }
        self.catalog()?;
        if let Some(ty) = self.legacy.carried.get(&id) {
            return self.types.intern(ty);
        }
        if let Some(known) = self.legacy.callbacks.file_types.get(&id) {
            return Some(known);
        }
        let ty = rebuild::<Version1>(self.legacy.catalog.as_ref()?, id, 0, &mut FxHashMap::default())?;
        let info = self.types.add_distinct(&ty)?;
        info.folded.set(Box::leak(Box::new(Folded { id, size: ty.size() as usize })));
        self.legacy.callbacks.file_types.insert(id, info);
        Some(info)
    }
}

/// As much of a type as its entry in the file tells.
pub(super) fn rebuild<V: Version>(
    catalog: &Catalog,
    id: i32,
    depth: u32,
    done: &mut FxHashMap<i32, Type>,
) -> Option<Type> {
    if let Some(ty) = done.get(&id).cloned().or_else(|| Some(V::builtin(id)?.1.into())) {
        return Some(ty);
    }
    let entry = catalog.get(id).filter(|entry| depth < MAX_DEPTH && (V::NUMBER == 1 || entry.hash.is_none()))?;
    let members = entry.offsets.iter().enumerate().map(|(index, &offset)| {
        let ty = match (rebuild::<V>(catalog, entry.types[index], depth + 1, done), entry.sizes[index]) {
            (Some(element), 1) => element,
            (Some(element), length) => Type::array(element, length),
            (None, _) => Type::raw(entry.offsets.get(index + 1).unwrap_or(&entry.extent).saturating_sub(offset)),
        };
        Member::field(entry.members.get(index).cloned().unwrap_or_else(|| index.to_string()), offset, ty)
    });
    let name = entry.name.strip_prefix("struct.").unwrap_or(&entry.name);
    let ty = Type::record(RecordKind::Struct, name, entry.extent, members.collect());
    done.insert(id, ty.clone());
    Some(ty)
}
