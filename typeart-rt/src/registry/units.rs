//! The tables of the translation units that are loaded. A table is decoded when one of its sites is first reached.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use typeart_layout::Type;
use typeart_layout::embedded::Table;
use typeart_report::sink;
use typeart_rt_abi::{Description, Place, Slice};

use super::{Registry, Site, leak};
use crate::lockfree::Published;

/// A word in the unit's own memory that stands for one of its sites.
#[repr(transparent)]
pub struct Slot(Published<Site>);

impl Slot {
    /// The site, if it has been reached before.
    #[inline(always)]
    pub fn known_site(&self) -> Option<&'static Site> {
        self.0.get()
    }

    /// Only inside `local::enter`. `None` if the unit is not registered.
    #[inline(always)]
    pub fn site(&self) -> Option<&'static Site> {
        self.0.get().or_else(|| self.fill())
    }

    #[cold]
    fn fill(&self) -> Option<&'static Site> {
        super::with(|registry| registry.site_at(std::ptr::from_ref(self) as usize)).inspect(|site| self.0.set(site))
    }
}

static LOADED: AtomicUsize = AtomicUsize::new(0);

/// Units that have been unloaded still count.
#[inline(always)]
pub fn loaded_units() -> usize {
    LOADED.load(Ordering::Acquire)
}

#[derive(Default)]
pub struct Units {
    /// The index in `tables`, by the address of the unit's first slot.
    by_slots: BTreeMap<usize, usize>,
    /// A library that is opened again and again adds its tables once.
    by_content: FxHashMap<&'static [u8], usize>,
    tables: Vec<Stored>,
}

struct Stored {
    bytes: &'static [u8],
    /// The inner `None` is for a table that cannot be read.
    decoded: Option<Option<&'static Table>>,
    sites: FxHashMap<usize, &'static Site>,
}

impl Stored {
    fn table(&mut self) -> Option<&'static Table> {
        *self.decoded.get_or_insert_with(|| {
            let complain = |error: &_| sink::warn(format_args!("a translation unit is not tracked: {error}"));
            crate::sys::keeping_errno(|| Table::decode(self.bytes).inspect_err(complain))
                .ok()
                .map(|(table, _)| leak(table))
        })
    }
}

impl Units {
    pub fn add(&mut self, table: &[u8], first_slot: usize) -> Option<()> {
        let index = match self.by_content.get(table) {
            Some(&index) => index,
            None => {
                let mut copy = Vec::new();
                copy.try_reserve_exact(table.len()).ok()?;
                copy.extend_from_slice(table);
                let bytes = &*copy.leak();
                self.tables.push(Stored { bytes, decoded: None, sites: FxHashMap::default() });
                *self.by_content.entry(bytes).or_insert(self.tables.len() - 1)
            }
        };
        self.by_slots.insert(first_slot, index);
        LOADED.fetch_add(1, Ordering::Release);
        Some(())
    }

    pub fn remove(&mut self, first_slot: usize) -> Option<()> {
        self.by_slots.remove(&first_slot).map(drop)
    }

    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// The types of all tables from the one with index `first` on.
    pub fn types_from(&mut self, first: usize) -> Vec<Type> {
        self.tables[first..]
            .iter_mut()
            .filter_map(Stored::table)
            .flat_map(|table| table.types.iter().cloned())
            .collect()
    }
}

impl Registry {
    fn site_at(&mut self, slot: usize) -> Option<&'static Site> {
        let (&first_slot, &table_index) = self.units.by_slots.range(..=slot).next_back()?;
        let index = (slot - first_slot) / size_of::<Slot>();
        let stored = &mut self.units.tables[table_index];
        if let Some(site) = stored.sites.get(&index) {
            site.forget_caller();
            return Some(site);
        }
        let table = stored.table()?;
        let site = self.site_in(table, index)?;
        self.units.tables[table_index].sites.insert(index, site);
        Some(site)
    }

    fn site_in(&mut self, table: &'static Table, index: usize) -> Option<&'static Site> {
        let site = table.sites.get(index)?;
        let text = |index: u32| Slice::new(table.strings[index as usize].as_bytes());
        let facts = Description {
            name: site.name.map_or(Slice::new(&[]), text),
            place: Place { file: text(site.file), line: site.line, column: site.column },
            language: table.language as u8,
            constant: site.constant,
            ..Description::UNKNOWN
        };
        let ty = site.ty.and_then(|index| self.types.intern(&table.types[index as usize]));
        let mut site = Site::new(site.kind, ty, facts);
        site.strings = &table.strings;
        self.add_site(site)
    }
}
