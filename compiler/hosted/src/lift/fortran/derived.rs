//! Derived types, from the tables that Flang emits for its runtime. Flang's module `__fortran_type_info` declares them.

use inkwell::module::Module;
use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::ir::{IrType, Value};
use crate::lift::Lifter;
use crate::lift::records::field;

/// Stands between a table's scope and the name of its type.
const TABLE_INFIX: &str = "XdtX";

// Paths to the fields of `DerivedType`. A descriptor starts with its address.
const TYPE_NAME: &[u32] = &[1, 0];
const TYPE_SIZE: &[u32] = &[2];
const TYPE_COMPONENTS: &[u32] = &[6, 0];

// Paths to the fields of `Component`.
const NAME: &[u32] = &[0, 0];
const GENRE: &[u32] = &[1];
const CATEGORY: &[u32] = &[2];
const KIND: &[u32] = &[3];
const RANK: &[u32] = &[4];
const OFFSET: &[u32] = &[6];
const LENGTH: &[u32] = &[7];
const DERIVED: &[u32] = &[8, 0];
const BOUNDS: &[u32] = &[10, 0];

/// The genre of a component that lies in the object itself; any other is a descriptor there.
const GENRE_DATA: i64 = 1;
/// The genre of a `Value` that is a constant.
const GENRE_EXPLICIT: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Category {
    Integer,
    Unsigned,
    Real,
    Complex,
    Character,
    Logical,
    Derived,
}

#[derive(Default)]
pub(in crate::lift) struct DerivedTypes<'ctx> {
    /// By their link name.
    tables: FxHashMap<String, Value<'ctx>>,
    /// By the type's name; none where two types share it.
    named: FxHashMap<String, Option<Value<'ctx>>>,
    known: FxHashMap<Value<'ctx>, Option<TypeId>>,
}

impl<'ctx> DerivedTypes<'ctx> {
    pub fn find(module: &Module<'ctx>, language: Language) -> Self {
        let mut found = Self::default();
        for table in Value::variables(module).take_while(|_| language == Language::Fortran) {
            let link_name = table.name();
            let Some((_, name)) = link_name.split_once(TABLE_INFIX) else { continue };
            found.named.entry(name.to_owned()).and_modify(|other| *other = None).or_insert(Some(table));
            found.tables.insert(link_name.into_owned(), table);
        }
        found
    }

    pub(super) fn table_named(&self, name: &str) -> Option<Value<'ctx>> {
        *self.named.get(name)?
    }

    /// `_QMgridTcellK8` has the table `_QMgridEXdtXcellX8`.
    pub(super) fn table_of(&self, ty: IrType<'ctx>) -> Option<Value<'ctx>> {
        let name = ty.struct_name()?;
        let (scope, name) = name.rsplit_once('T')?;
        self.tables.get(&format!("{scope}E{TABLE_INFIX}{}", name.replace('K', "X"))).copied()
    }
}

/// One entry of a type's table.
#[derive(Clone, Copy)]
pub(super) struct Component<'ctx>(Value<'ctx>);

impl<'ctx> Component<'ctx> {
    fn all(table: Value<'ctx>) -> impl Iterator<Item = Self> {
        let list = table.initialiser().and_then(|table| table.element(TYPE_COMPONENTS)?.initialiser());
        (0..).map_while(move |index| list?.element(&[index]).map(Self))
    }

    /// The one at this offset into an array of the table's type, and how far into it the offset is.
    pub fn at(table: Value<'ctx>, offset: u64) -> Option<(Self, u64)> {
        let offset = offset.checked_rem(size_in(table)?)?;
        let before =
            Self::all(table).filter(|it| !it.is_empty()).filter_map(|it| Some((it, offset.checked_sub(it.offset()?)?)));
        before.min_by_key(|(_, inside)| *inside)
    }

    /// It takes no room, and its offset means nothing.
    fn is_empty(self) -> bool {
        let rank = self.number(RANK).and_then(|rank| u32::try_from(rank).ok()).unwrap_or(0);
        let has_no_element = (0..rank).any(|dimension| self.extent(dimension) == Some(0));
        self.is_data() && (has_no_element || self.table().and_then(size_in) == Some(0))
    }

    pub fn is_data(self) -> bool {
        self.number(GENRE) == Some(GENRE_DATA)
    }

    fn number(self, path: &[u32]) -> Option<i64> {
        self.0.element(path)?.integer()
    }

    pub fn name(self) -> Option<String> {
        self.0.element(NAME)?.string()
    }

    fn offset(self) -> Option<u64> {
        self.number(OFFSET)?.try_into().ok()
    }

    /// The table of its type, if that is a derived one.
    pub fn table(self) -> Option<Value<'ctx>> {
        self.0.element(DERIVED).filter(|table| table.is_variable())
    }

    fn category(self) -> Option<Category> {
        use Category::*;
        let index = usize::try_from(self.number(CATEGORY)?).ok()?;
        [Integer, Unsigned, Real, Complex, Character, Logical, Derived].get(index).copied()
    }

    fn extent(self, dimension: u32) -> Option<u64> {
        let bounds = self.0.element(BOUNDS)?.initialiser()?;
        let [lower, upper] = [0, 1].map(|side| explicit_value(bounds.element(&[dimension, side])?));
        Some(upper?.checked_sub(lower?)?.checked_add(1)?.try_into().unwrap_or(0))
    }
}

fn size_in(table: Value<'_>) -> Option<u64> {
    table.initialiser()?.element(TYPE_SIZE)?.integer()?.try_into().ok()
}

fn explicit_value(value: Value<'_>) -> Option<i64> {
    value.element(&[2])?.integer().filter(|_| value.element(&[0]).and_then(Value::integer) == Some(GENRE_EXPLICIT))
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn intrinsic_type(&mut self, category: Category, kind: u64) -> Option<TypeId> {
        let format = match kind {
            2 => Some(RealFormat::Half),
            3 => Some(RealFormat::BrainFloat),
            4 => Some(RealFormat::Single),
            8 => Some(RealFormat::Double),
            10 => Some(RealFormat::Extended),
            16 => Some(RealFormat::Quad),
            _ => None,
        };
        match category {
            Category::Integer => self.integer(true, kind * 8, IntegerFlavour::Plain),
            Category::Unsigned => self.integer(false, kind * 8, IntegerFlavour::Plain),
            Category::Character => self.integer(true, kind * 8, IntegerFlavour::Character),
            Category::Logical => self.integer(true, kind * 8, IntegerFlavour::Logical),
            Category::Real => Some(self.unit.types.intern(Type::Real(format?))),
            Category::Complex => {
                let part = self.intrinsic_type(Category::Real, kind)?;
                Some(self.unit.types.intern(Type::Complex(part)))
            }
            Category::Derived => None,
        }
    }

    pub(in crate::lift) fn derived_type_named(&mut self, name: &str) -> Option<TypeId> {
        self.derived_type(self.derived_types.table_named(name)?)
    }

    pub(super) fn derived_type(&mut self, table: Value<'ctx>) -> Option<TypeId> {
        if let Some(&known) = self.derived_types.known.get(&table) {
            return known;
        }
        let ty = self.read_table(table);
        *self.derived_types.known.entry(table).or_insert(ty)
    }

    fn read_table(&mut self, table: Value<'ctx>) -> Option<TypeId> {
        let (name, size) = (table.initialiser()?.element(TYPE_NAME)?.string()?, size_in(table)?);
        let components: Vec<_> = Component::all(table).map(|it| Some((it.offset()?, it))).collect::<Option<_>>()?;
        let mut fields = Vec::new();
        for &(offset, component) in &components {
            let end = components.iter().map(|(other, _)| *other).filter(|&other| other > offset).min().unwrap_or(size);
            let room = end.checked_sub(offset)?;
            let ty = self.component_type(component, room).filter(|&ty| self.unit.types.size_of(ty) <= Some(room));
            fields.push(field(component.name()?, ty.unwrap_or_else(|| self.raw_storage(room)), offset));
        }
        Some(self.add_record(RecordKind::Derived, name, size, fields))
    }

    fn component_type(&mut self, component: Component<'ctx>, room: u64) -> Option<TypeId> {
        if !component.is_data() {
            return self.descriptor_type(room);
        }
        let mut ty = match component.category()? {
            Category::Derived => self.derived_type(component.table()?)?,
            category => self.intrinsic_type(category, component.number(KIND)?.try_into().ok()?)?,
        };
        if component.category() == Some(Category::Character) {
            ty = self.array(ty, explicit_value(component.0.element(LENGTH)?)?.try_into().ok()?);
        }
        let rank = u32::try_from(component.number(RANK)?).ok()?;
        (0..rank).try_fold(ty, |inner, dimension| Some(self.array(inner, component.extent(dimension)?)))
    }

    /// An allocatable or pointer component holds no data, only the address and shape of some.
    fn descriptor_type(&mut self, bytes: u64) -> Option<TypeId> {
        let address = field("address", self.value_types.address, 0);
        let start = self.end_of(&address);
        let word = self.unit.types.signed(64);
        let shape = field("shape", self.array(word, bytes.checked_sub(start)? / 8), start);
        Some(self.add_record(RecordKind::Derived, "descriptor".into(), bytes, vec![address, shape]))
    }
}
