//! The table of sites that a unit carries.

use rustc_hash::FxHashMap;
use typeart_asr::{Language, Local, Location, Origin, Static, SymbolId, SymbolKind, TypeId, Unit};
use typeart_layout::Type;
use typeart_layout::embedded::{self, SiteKind, TableBuilder};

/// The layout of a type that a tracking statement names. A type without one is tracked as raw storage, or not at all.
pub type Layouts<'a> = dyn Fn(TypeId) -> Option<Type> + 'a;

/// Where a statement stands in the source, and the memory that it is about.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub kind: SiteKind,
    pub ty: Option<TypeId>,
    pub name: Option<&'a str>,
    pub constant: bool,
    pub location: Location,
}

impl<'a> Site<'a> {
    pub fn new(kind: SiteKind, ty: Option<TypeId>, location: Location) -> Self {
        Self { kind, ty, name: None, constant: false, location }
    }

    pub fn of_variable(unit: &'a Unit, kind: SiteKind, ty: TypeId, variable: SymbolId) -> Self {
        let symbol = &unit.symbols[variable];
        let (origin, constant) = match symbol.kind {
            SymbolKind::Local(Local { origin, constant, .. }) | SymbolKind::Static(Static { origin, constant, .. }) => {
                (origin, constant)
            }
            SymbolKind::Function(_) | SymbolKind::Label => (Origin::Temporary, false),
        };
        let name = Some(symbol.name.as_str()).filter(|name| origin == Origin::Declared && !name.is_empty());
        Self { kind, ty: Some(ty), name, constant, location: symbol.location }
    }
}

pub struct Sites<'a> {
    pub unit: &'a Unit,
    layouts: &'a Layouts<'a>,
    pub table: TableBuilder,
    /// Nothing asks where a type hint stands, so equal ones share a site. That shows which repeat each other.
    hints: FxHashMap<(SiteKind, Option<u32>), u32>,
}

impl<'a> Sites<'a> {
    pub fn new(unit: &'a Unit, layouts: &'a Layouts<'a>) -> Self {
        let language = match unit.settings.language {
            Language::C => typeart_layout::Language::C,
            Language::Cxx => typeart_layout::Language::Cxx,
            Language::Fortran => typeart_layout::Language::Fortran,
        };
        Self { unit, layouts, table: TableBuilder::new(language), hints: FxHashMap::default() }
    }

    /// The site's number. `None` if it is only there for a type, and that has no layout: the call is then left out.
    pub fn add(&mut self, Site { kind, ty, name, constant, location }: Site<'_>) -> Option<u32> {
        use SiteKind::{Global, Header, Passed, Returned, ThreadLocal, Use};
        let is_hint = matches!(kind, Passed | Returned) || ty.is_some() && matches!(kind, Use | Header);
        let layout = ty.and_then(self.layouts).map(|layout| self.table.add_type(&layout));
        if ty.is_some() && layout.is_none() && matches!(kind, Use | Header | Global | ThreadLocal) {
            return None;
        }
        if let Some(&known) = self.hints.get(&(kind, layout)).filter(|_| is_hint) {
            return Some(known);
        }
        let Location { file, line, column } = location;
        let name = name.map(|name| self.table.add_string(name));
        let file = self.table.add_string(self.unit.files.get(file).map_or("", |file| &file.path));
        let site = self.table.add_site(embedded::Site { kind, ty: layout, name, constant, file, line, column });
        self.hints.extend(is_hint.then_some(((kind, layout), site)));
        Some(site)
    }

    /// Of a static that the unit defines.
    pub fn add_static(&mut self, variable: SymbolId) -> Option<u32> {
        let symbol = &self.unit.symbols[variable];
        let is_thread_local = matches!(symbol.kind, SymbolKind::Static(Static { thread_local: Some(_), .. }));
        let kind = if is_thread_local { SiteKind::ThreadLocal } else { SiteKind::Global };
        self.add(Site::of_variable(self.unit, kind, symbol.ty, variable))
    }
}
