//! Readable, unique labels for the entries of a unit's tables.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::*;

const LONGEST_LABEL: usize = 48;

/// For each kind of id, by its sigil, the labels in table order.
pub(super) fn of_unit(unit: &Unit) -> FxHashMap<char, Vec<String>> {
    let file_name = |file: &SourceFile| file.path.rsplit('/').next().unwrap_or_default().to_owned();
    FxHashMap::from_iter([
        (TypeId::SIGIL, of_types(&unit.types)),
        (SymbolId::SIGIL, of_table(&unit.symbols, |symbol| symbol.name.clone())),
        (RecordId::SIGIL, of_table(&unit.types.records, |record| record.name.clone())),
        (EnumId::SIGIL, of_table(&unit.types.enums, |enumeration| enumeration.name.clone())),
        (FileId::SIGIL, of_table(&unit.files, file_name)),
        (AbiId::SIGIL, of_table(&unit.abis, |_| "abi".to_owned())),
    ])
}

fn of_table<I: Id, T>(table: &Table<I, T>, name: impl Fn(&T) -> String) -> Vec<String> {
    let mut taken = Taken::default();
    table.iter().map(|(_, entry)| taken.claim(&name(entry))).collect()
}

pub(super) fn of_types(types: &TypeTable) -> Vec<String> {
    let mut taken = Taken::default();
    let mut labels: Vec<String> = Vec::new();
    for (_, ty) in types.types.iter() {
        let of = |id: &TypeId| labels.get(id.index()).map_or("", String::as_str);
        let name = match ty {
            Type::Void => "void".to_owned(),
            Type::Bool => "bool".to_owned(),
            Type::Integer(integer) => integer_name(types, *integer),
            Type::Real(format) => real_name(*format).to_owned(),
            Type::Complex(part) => format!("complex.{}", of(part)),
            Type::Pointer(pointee) => format!("ptr.{}", of(pointee)),
            Type::Array { element, length: Some(length) } => format!("array{length}.{}", of(element)),
            Type::Array { element, length: None } => format!("array.{}", of(element)),
            Type::Vector { element, length } => format!("vector{length}.{}", of(element)),
            Type::Record(id) => types.records.get(*id).map(|record| record.name.clone()).unwrap_or_default(),
            Type::Function(_) => "fn".to_owned(),
            Type::Atomic(value) => format!("atomic.{}", of(value)),
            Type::Closure(function) => format!("closure.{}", of(function)),
        };
        labels.push(taken.claim(&name));
    }
    labels
}

fn integer_name(types: &TypeTable, integer: IntegerType) -> String {
    let (sign, bits) = (if integer.is_signed() { 'i' } else { 'u' }, integer.bits);
    match integer.flavour {
        IntegerFlavour::Plain => format!("{sign}{bits}"),
        IntegerFlavour::LongLong => format!("{sign}{bits}ll"),
        IntegerFlavour::Character if bits == 8 => "char".to_owned(),
        IntegerFlavour::Character => format!("char{bits}"),
        IntegerFlavour::Enum(id) => format!("enum.{}", types.enums.get(id).map_or("", |enumeration| &enumeration.name)),
        IntegerFlavour::BitPrecise => format!("{sign}{bits}exact"),
        IntegerFlavour::Logical => format!("logical{bits}"),
        IntegerFlavour::Raw => format!("raw{bits}"),
    }
}

fn real_name(format: RealFormat) -> &'static str {
    match format {
        RealFormat::Half => "f16",
        RealFormat::BrainFloat => "bf16",
        RealFormat::Single => "f32",
        RealFormat::Double => "f64",
        RealFormat::Extended => "f80",
        RealFormat::Quad => "f128",
    }
}

pub(super) fn is_label_character(character: u8) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, b'_' | b'.')
}

#[derive(Default)]
struct Taken {
    labels: FxHashSet<String>,
    /// So that the thousandth `i` does not try a thousand suffixes.
    last_suffix: FxHashMap<String, u32>,
}

impl Taken {
    fn claim(&mut self, name: &str) -> String {
        let legal = |byte| if is_label_character(byte) { char::from(byte) } else { '_' };
        let stem = if name.is_empty() { "_".to_owned() } else { name.bytes().take(LONGEST_LABEL).map(legal).collect() };
        let mut label = stem.clone();
        while !self.labels.insert(label.clone()) {
            let suffix = self.last_suffix.entry(stem.clone()).or_default();
            *suffix += 1;
            label = format!("{stem}.{suffix}");
        }
        label
    }
}
