//! The source's types, from debug information. None means that a type cannot be recovered.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::Lifter;
use crate::ir::{Node, Tag};

#[derive(Default)]
pub(super) struct SourceTypes<'ctx> {
    known: FxHashMap<Node<'ctx>, Option<TypeId>>,
    /// A record gets its layout only when an object needs it, so that a pointer does not pull in all it can reach.
    pub without_layout: FxHashMap<RecordId, Node<'ctx>>,
    /// Classes as the base of another: without their virtual bases.
    pub as_bases: FxHashMap<Node<'ctx>, Option<TypeId>>,
}

/// The type under all names and qualifiers.
pub(super) fn unqualified(mut ty: Node<'_>) -> Option<Node<'_>> {
    while matches!(ty.tag(), Tag::Typedef | Tag::Const | Tag::Qualifier) {
        ty = ty.base()?;
    }
    Some(ty)
}

/// Whether objects of this type, or of an array's elements, are `const`.
pub(super) fn is_const(ty: Node<'_>) -> bool {
    let layers = std::iter::successors(Some(ty), |layer| layer.base());
    let mut tags = layers.map(Node::tag).skip_while(|tag| matches!(tag, Tag::Typedef | Tag::Qualifier | Tag::Array));
    tags.next() == Some(Tag::Const)
}

/// With its namespaces and enclosing classes, but not the library's inline namespaces such as `std::__cxx11`.
pub(super) fn qualified_name(ty: Node<'_>) -> String {
    let mut name = ty.name().into_owned();
    let is_named_scope = |scope: &Node| matches!(scope.tag(), Tag::Namespace | Tag::Class | Tag::Struct | Tag::Union);
    for scope in std::iter::successors(ty.scope(), |scope| scope.scope()).take_while(is_named_scope) {
        let part = scope.name();
        if !(name.is_empty() || part.is_empty() || matches!(&*part, "__cxx11" | "__1")) {
            name = format!("{part}::{name}");
        }
    }
    name.replace("std::__cxx11::", "std::").replace("std::__1::", "std::")
}

impl<'ctx> Lifter<'_, 'ctx> {
    /// The type of an object: it has a size, unless it is an array without a length.
    pub(super) fn object_type(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        let ty = self.source_type(node)?;
        self.complete(ty);
        self.unit.types.size_of(self.unit.types.flatten(ty).0).map(|_| ty)
    }

    pub(super) fn source_type(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        if let Some(&known) = self.source_types.known.get(&node) {
            return known;
        }
        let ty = match node.tag() {
            Tag::Basic => self.basic_type(node),
            Tag::Typedef => self.named_type(node),
            Tag::Const | Tag::Qualifier => node.base().and_then(|base| self.source_type(base)),
            Tag::Pointer => {
                let pointee = node.base().and_then(|base| self.source_type(base));
                Some(self.unit.types.pointer_to(pointee.unwrap_or(self.value_types.void)))
            }
            Tag::Array => self.array_type(node),
            Tag::Enumeration => self.enumeration(node),
            Tag::String => self.character_type(node),
            // Flang describes the layout of a derived type wrongly; its tables for the runtime are right.
            Tag::Struct if self.is_fortran() => self.derived_type_named(&node.name()),
            Tag::Struct => Some(self.declare_record(node, RecordKind::Struct)),
            Tag::Class => Some(self.declare_record(node, RecordKind::Class)),
            Tag::Union => Some(self.declare_record(node, RecordKind::Union)),
            Tag::Member | Tag::Inheritance | Tag::Namespace | Tag::CommonBlock | Tag::Other => None,
        };
        *self.source_types.known.entry(node).or_insert(ty)
    }

    fn named_type(&mut self, alias: Node<'ctx>) -> Option<TypeId> {
        let ty = self.source_type(alias.base()?)?;
        if let Type::Record(id) = self.unit.types[ty]
            && self.unit.types.records[id].name.is_empty()
        {
            self.unit.types.records[id].name = self.type_name(alias);
        }
        Some(ty)
    }

    pub(super) fn type_name(&self, node: Node<'ctx>) -> String {
        if self.unit.settings.language == Language::Cxx { qualified_name(node) } else { node.name().into_owned() }
    }

    fn basic_type(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        let (name, bits, printed) = (node.name(), node.bits(), node.printed());
        let encoding = printed.rsplit_once("DW_ATE_")?.1.split([',', ')']).next()?;
        let flavour = match &*name {
            "char" | "wchar_t" | "char8_t" | "char16_t" | "char32_t" => IntegerFlavour::Character,
            "long long" | "unsigned long long" => IntegerFlavour::LongLong,
            _ => IntegerFlavour::Plain,
        };
        match encoding {
            "signed" | "signed_char" => self.integer(true, bits, flavour),
            "unsigned" | "unsigned_char" | "UTF" => self.integer(false, bits, flavour),
            "boolean" if self.is_fortran() => self.integer(true, bits, IntegerFlavour::Logical),
            "boolean" => Some(self.value_types.bool).filter(|_| bits == 8),
            "float" => self.real_type(&name, bits),
            "complex_float" => self.real_type(&name, bits / 2).map(|part| self.unit.types.intern(Type::Complex(part))),
            _ => None,
        }
    }

    fn real_type(&mut self, name: &str, bits: u64) -> Option<TypeId> {
        let is_x86 = self.unit.settings.target.as_ref().is_some_and(|target| target.triple.starts_with("x86_64"));
        let format = match bits {
            16 if name == "__bf16" || name.ends_with("3)") => RealFormat::BrainFloat,
            16 => RealFormat::Half,
            32 => RealFormat::Single,
            64 => RealFormat::Double,
            80 => RealFormat::Extended,
            128 if is_x86 && !name.contains("128") && !name.ends_with("16)") => RealFormat::Extended,
            128 => RealFormat::Quad,
            _ => return None,
        };
        Some(self.unit.types.intern(Type::Real(format)))
    }

    fn enumeration(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        let name = self.type_name(node);
        if name == "std::byte" {
            return Some(self.value_types.raw);
        }
        let base = node.base().and_then(|base| self.source_type(base));
        let signed = base.and_then(|base| self.unit.types.integer(base)).is_some_and(IntegerType::is_signed);
        let id = self.unit.types.enums.add(Enumeration { tagless: name.is_empty(), name, enumerators: Vec::new() });
        self.integer(signed, node.bits(), IntegerFlavour::Enum(id))
    }

    fn character_type(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        if !node.printed().contains("DW_ATE_ASCII") {
            return None;
        }
        let element = self.integer(true, 8, IntegerFlavour::Character)?;
        let length = Some(node.bits() / 8).filter(|&length| length > 0);
        Some(self.unit.types.intern(Type::Array { element, length }))
    }

    /// If any length is only known at run time, the array has one dimension, without a length.
    fn array_type(&mut self, node: Node<'ctx>) -> Option<TypeId> {
        let element = self.object_type(node.base()?)?;
        let mut lengths: Vec<_> = node.elements().map(Node::length).collect();
        if node.is_vector() {
            let length = u32::try_from((*lengths.first()?)?).ok().filter(|&length| length > 0)?;
            let is_number = matches!(self.unit.types[element], Type::Integer(_) | Type::Real(_));
            return is_number.then(|| self.unit.types.intern(Type::Vector { element, length }));
        }
        if !self.is_fortran() {
            lengths.reverse();
        }
        lengths.into_iter().try_fold(element, |inner, length| {
            let has_size = self.unit.types.size_of(inner).is_some();
            Some(if has_size { self.unit.types.intern(Type::Array { element: inner, length }) } else { inner })
        })
    }
}
