//! Spells types, and defines those that need it when they are first named.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::Printer;
use crate::names::{claim, identifier};

/// What a `va_list` is an array of. Only the compiler's own type will do for its built-ins.
const ARGUMENTS_RECORD: &str = "__va_list_tag";
const ARGUMENTS_TYPE: &str = "__typeart_arguments";

#[derive(Default)]
pub(crate) struct Definitions {
    /// Forward declarations of records, then the definitions in an order that C accepts.
    pub tags: String,
    pub text: String,
    taken_tags: FxHashSet<String>,
    record_names: FxHashMap<RecordId, String>,
    pub member_names: FxHashMap<RecordId, Vec<String>>,
    /// Records that were named, and may not be defined yet.
    pub named: Vec<RecordId>,
    /// Structs around one value, by its type, its alignment and whether it may alias.
    pub views: Vec<(TypeId, u32, bool)>,
}

pub(crate) fn integer_name(IntegerType { signedness, bits, flavour }: IntegerType) -> String {
    let sign = match (signedness, bits, flavour) {
        (_, 8, IntegerFlavour::Character) => "",
        (Signedness::Unsigned, ..) => "unsigned ",
        (Signedness::Signed, 8, _) => "signed ",
        (Signedness::Signed, ..) => "",
    };
    let ranks = [(8, "char"), (16, "short"), (32, "int"), (64, "long")];
    let rank = ranks.into_iter().find(|(width, _)| *width == bits).map_or("__int128", |(_, rank)| rank);
    [sign, if flavour == IntegerFlavour::LongLong { "long " } else { "" }, rank].concat()
}

/// The unsigned type of at least `int`'s width in which an operation on this type wraps.
pub(crate) fn wrapping_name(integer: IntegerType) -> String {
    integer_name(IntegerType::plain(Signedness::Unsigned, integer.bits.max(32)))
}

pub(crate) fn name_as(signedness: Signedness, integer: IntegerType) -> String {
    integer_name(IntegerType::plain(signedness, integer.bits))
}

impl Printer<'_> {
    /// As in a cast.
    pub(crate) fn type_name(&mut self, ty: TypeId) -> String {
        self.declaration(ty, "", "")
    }

    /// Declares `declarator` to have this type. Each of the qualifiers ends with a space.
    pub(crate) fn declaration(&mut self, ty: TypeId, qualifiers: &str, declarator: &str) -> String {
        let tight = || if declarator.starts_with('*') { format!("({declarator})") } else { declarator.into() };
        let base = match &self.types[ty] {
            &Type::Pointer(pointee) => return self.declaration(pointee, "", &format!("*{qualifiers}{declarator}")),
            &Type::Array { element, length: Some(1) } if self.holds_arguments(element) => "__builtin_va_list".into(),
            &Type::Array { element, length } => {
                let length = length.map(|length| length.to_string()).unwrap_or_default();
                return self.declaration(element, qualifiers, &format!("{}[{length}]", tight()));
            }
            Type::Function(function) => {
                let parameters = function.parameters.iter().map(|&parameter| self.type_name(parameter)).collect();
                return self.function_declaration(function, &tight(), parameters);
            }
            Type::Void => "void".into(),
            Type::Bool => "_Bool".into(),
            &Type::Integer(integer) => self.integer_type(integer),
            &Type::Real(format) => self.real_type(format).into(),
            &Type::Complex(part) if self.types[part] == Type::Real(RealFormat::Quad) => "_Complex _Float128".into(),
            &Type::Complex(part) => format!("_Complex {}", self.type_name(part)),
            &Type::Vector { element, length } => {
                let lane = self.type_name(element);
                self.vector_type(&lane, length, ty)
            }
            Type::Record(_) if self.holds_arguments(ty) => {
                self.prelude.declare(format!("typedef __typeof__(**(__builtin_va_list *)0) {ARGUMENTS_TYPE};"));
                ARGUMENTS_TYPE.into()
            }
            &Type::Record(id) => self.record_name(id),
            &Type::Atomic(value) => {
                if self.types.size_of(value) != self.types.size_of(ty) {
                    self.refuse("an atomic type whose size is no power of two, which compilers lay out differently");
                }
                format!("_Atomic({})", self.type_name(value))
            }
            Type::Closure(_) => self.refuse("a closure before closure conversion").text,
        };
        format!("{qualifiers}{base} {declarator}").trim_end().into()
    }

    pub(crate) fn function_declaration(&mut self, ty: &FunctionType, name: &str, parameters: Vec<String>) -> String {
        let rest = match (parameters.is_empty(), ty.variadic) {
            (true, false) => "void",
            (false, true) => ", ...",
            _ => "",
        };
        self.declaration(ty.result, "", &format!("{name}({}{rest})", parameters.join(", ")))
    }

    pub(crate) fn holds_arguments(&self, ty: TypeId) -> bool {
        self.types.record(ty).is_some_and(|record| record.name == ARGUMENTS_RECORD)
    }

    fn integer_type(&mut self, integer: IntegerType) -> String {
        match integer.flavour {
            IntegerFlavour::BitPrecise => _ = self.refuse("`_BitInt`"),
            IntegerFlavour::Character if integer.bits == 8 => self.prelude.char_is_signed = Some(integer.is_signed()),
            _ => {}
        }
        integer_name(integer)
    }

    fn real_type(&mut self, format: RealFormat) -> &'static str {
        match format {
            RealFormat::Single => "float",
            RealFormat::Double => "double",
            RealFormat::Extended => {
                self.prelude.declare("_Static_assert(sizeof(long double) == 16, \"`long double` is the x87's\");");
                "long double"
            }
            RealFormat::Quad => "__float128",
            RealFormat::Half => "_Float16",
            RealFormat::BrainFloat => {
                self.refuse("`__bf16`");
                ""
            }
        }
    }

    /// A vector of so many lanes, with the size of `like`.
    pub(crate) fn vector_type(&mut self, lane: &str, length: u32, like: TypeId) -> String {
        if !length.is_power_of_two() {
            self.refuse("a vector whose length is no power of two");
        }
        let name = format!("__typeart_{}_x{length}", lane.replace(' ', "_"));
        let size = self.types.size_of(like).unwrap_or(0);
        self.prelude.declare(format!("typedef {lane} {name} __attribute__((vector_size({size})));"));
        name
    }

    pub(crate) fn record_name(&mut self, id: RecordId) -> String {
        let Definitions { tags, taken_tags, record_names, named, .. } = &mut self.definitions;
        let name = record_names.entry(id).or_insert_with(|| {
            let record = &self.types.records[id];
            let keyword = if record.kind == RecordKind::Union { "union" } else { "struct" };
            let name = format!("{keyword} {}", claim(taken_tags, identifier(&record.name, "unnamed")));
            *tags += &format!("{name};\n");
            named.push(id);
            name
        });
        name.clone()
    }

    pub(crate) fn member_name(&mut self, record: TypeId, index: usize) -> String {
        let Type::Record(id) = self.types[record] else { return String::new() };
        self.member_names(id)[index].clone()
    }

    pub(crate) fn member_names(&mut self, id: RecordId) -> &[String] {
        self.definitions.member_names.entry(id).or_insert_with(|| {
            let fields = self.types.records[id].layout.iter().flat_map(|layout| &layout.fields);
            let mut taken = FxHashSet::default();
            fields.map(|field| claim(&mut taken, identifier(&field.name, "anonymous"))).collect()
        })
    }

    /// A struct whose one member `value` has this type, but another alignment or the right to alias anything.
    pub(crate) fn view_name(&mut self, ty: TypeId, align: u32, may_alias: bool) -> String {
        let (views, view) = (&mut self.definitions.views, (ty, align, may_alias));
        let number = views.iter().position(|known| *known == view).unwrap_or_else(|| {
            views.push(view);
            views.len() - 1
        });
        format!("struct __typeart_view_{number}")
    }
}
