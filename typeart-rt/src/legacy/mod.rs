//! Types as TypeART's interfaces show them: `int` ids and flat lists of members.
//!
//! None of this is set up, and `types.yaml` is not read, until a client asks about a record type.

mod callback_sites;
pub mod resolve;
pub mod source;
mod version2;

use std::ffi::{CStr, CString};
use std::path::PathBuf;

pub use callback_sites::callback_site;
use rustc_hash::FxHashMap;
use typeart_layout::ids::{self, Catalog, Entry, Numbering};
use typeart_layout::{Scalar, Shape, Type, types_file};
use typeart_report::sink;
use typeart_rt_abi::Place;
pub use version2::{UNION, Version2};

use crate::lockfree::Published;
use crate::registry::{self, Folded, Registry, TypeInfo, loaded_units};
use crate::trace::{self, Level};
use crate::{local, sys};

/// How one version of TypeART numbers types.
pub trait Version {
    const NUMBER: u8;
    /// The id for raw storage.
    const BYTE: i32;
    /// Which member of a union a query tries first.
    const PREFERS_LAST_MEMBER: bool;

    fn builtin(id: i32) -> Option<(&'static CStr, Scalar)>;
    fn layout(id: i32) -> Option<&'static Layout>;
    fn folded(info: &'static TypeInfo) -> Option<Folded>;
    /// What a callback means by `id`.
    fn type_with_id(registry: &mut Registry, id: i32) -> Option<&'static TypeInfo>;

    /// 0 for an unknown id.
    fn size_of(id: i32) -> usize {
        Self::builtin(id)
            .map(|(_, scalar)| scalar.size() as usize)
            .or_else(|| Some(Self::layout(id)?.extent))
            .unwrap_or(0)
    }

    fn name_of(id: i32) -> &'static CStr {
        let name = Self::builtin(id).map(|(name, _)| name).or_else(|| Some(Self::layout(id)?.name.as_c_str()));
        name.unwrap_or(c"typeart_unknown_struct")
    }
}

pub struct Version1;

impl Version for Version1 {
    const NUMBER: u8 = 1;
    const BYTE: i32 = ids::INT8;
    const PREFERS_LAST_MEMBER: bool = false;

    fn builtin(id: i32) -> Option<(&'static CStr, Scalar)> {
        ids::builtin(id)
    }

    fn layout(id: i32) -> Option<&'static Layout> {
        layout(id)
    }

    #[inline(always)]
    fn folded(info: &'static TypeInfo) -> Option<Folded> {
        folded(info)
    }

    fn type_with_id(registry: &mut Registry, id: i32) -> Option<&'static TypeInfo> {
        registry.type_with_id(id)
    }
}

/// A record or a vector, in the form that C clients get pointers into.
pub struct Layout {
    pub id: i32,
    pub name: CString,
    pub extent: usize,
    pub offsets: Vec<usize>,
    pub types: Vec<i32>,
    pub counts: Vec<usize>,
    pub flags: u32,
}

impl From<&Entry> for Layout {
    fn from(entry: &Entry) -> Self {
        let sizes = |numbers: &[u64]| numbers.iter().map(|&number| number as usize).collect();
        Self {
            id: entry.id,
            name: CString::new(entry.name.replace('\0', "")).unwrap_or_default(),
            extent: entry.extent as usize,
            offsets: sizes(&entry.offsets),
            types: entry.types.clone(),
            counts: sizes(&entry.sizes),
            flags: entry.flags,
        }
    }
}

#[derive(Default)]
pub struct State {
    /// `None` until the file has been read.
    catalog: Option<Catalog>,
    tables_seen: usize,
    /// The types that objects carry, by id.
    carried: FxHashMap<i32, Type>,
    callbacks: callback_sites::Known,
    version_2: version2::State,
    /// The local variables that clients were given these return addresses for.
    pub declarations: FxHashMap<usize, Place>,
}

const FILE_VARIABLES: [&str; 3] = ["TYPEART_TYPE_FILE", "TYPEART_TYPES", "TA_TYPE_FILE"];

type Layouts = FxHashMap<i32, &'static Layout>;

/// The layouts when so many units had been loaded. A later load publishes a new snapshot.
struct Snapshot {
    units: usize,
    layouts: &'static Layouts,
}

static SNAPSHOT: Published<Snapshot> = Published::new();

fn layout(id: i32) -> Option<&'static Layout> {
    if id < ids::FIRST_RECORD_ID {
        return None;
    }
    if SNAPSHOT.get().is_none_or(|snapshot| snapshot.units != loaded_units()) {
        local::enter(|_| registry::with(|registry| registry.catalog().map(drop)));
    }
    SNAPSHOT.get()?.layouts.get(&id).copied()
}

#[inline(always)]
fn folded(info: &'static TypeInfo) -> Option<Folded> {
    #[cold]
    fn fold(info: &'static TypeInfo) -> Option<&'static Folded> {
        let (element, _) = info.ty.innermost();
        let (id, _) = registry::with(|registry| registry.catalog()?.fold(element))?;
        info.folded.set(Box::leak(Box::new(Folded { id, size: element.size() as usize })));
        info.folded.get()
    }
    info.folded.get().or_else(|| local::enter(|_| fold(info))?).copied()
}

impl Registry {
    /// Brings the catalog and the snapshot up to date with the loaded units.
    ///
    /// The first time, the types of the file and of the objects are numbered together, by the rule that the file's
    /// writers use. So even colliding types have the ids that the file shows.
    fn catalog(&mut self) -> Option<&Catalog> {
        let (state, units) = (&mut self.legacy, loaded_units());
        if state.catalog.is_none() || state.tables_seen < self.units.table_count() {
            let types = self.units.types_from(state.tables_seen);
            state.tables_seen = self.units.table_count();
            let numbering = if state.catalog.is_none() { Numbering::Canonical } else { Numbering::KeepIds };
            let catalog =
                state.catalog.get_or_insert_with(|| sys::keeping_errno(|| read_file(&FILE_VARIABLES, "types.yaml")));
            let displaced = catalog.add(&types, numbering);
            let records = types.into_iter().filter(|ty| matches!(ty.shape(), Shape::Record(_) | Shape::Vector { .. }));
            let mut layouts = SNAPSHOT.get().map(|old| old.layouts.clone()).unwrap_or_default();
            displaced.iter().for_each(|entry| _ = layouts.remove(&entry.id));
            state.carried.extend(records.filter_map(|ty| Some((catalog.fold(&ty)?.0, ty))));
            for entry in catalog.entries() {
                layouts.entry(entry.id).or_insert_with(|| Box::leak(Box::new(entry.into())));
            }
            SNAPSHOT.set(Box::leak(Box::new(Snapshot { units, layouts: Box::leak(Box::new(layouts)) })));
        } else if let Some(old) = SNAPSHOT.get().filter(|old| old.units != units) {
            SNAPSHOT.set(Box::leak(Box::new(Snapshot { units, layouts: old.layouts })));
        }
        state.catalog.as_ref()
    }
}

fn read_file(variables: &[&str], usual_name: &str) -> Catalog {
    let named = variables.iter().find_map(|name| std::env::var_os(name).filter(|path| !path.is_empty()));
    let path = named.map_or(PathBuf::from(usual_name), PathBuf::from);
    match types_file::read(&path) {
        Ok(catalog) => {
            trace::log(Level::Info, format_args!("read {} types from {}", catalog.entries().len(), path.display()));
            return catalog;
        }
        Err(error) if error.is_missing_file() => trace::log(Level::Info, format_args!("{error}")),
        Err(error) => sink::warn(format_args!("{error}. Only the layouts in the program itself are used")),
    }
    Catalog::default()
}
