//! Types, as a debugger sees them.

use typeart_asr::{
    EnumId, Field, IntegerFlavour, IntegerType, Location, RecordId, RecordKind, Signedness, Type, TypeId,
};

use super::DebugInfo;
use crate::ir::{Member, Node, Source};
use crate::spelling;

const DW_TAG_ATOMIC: u32 = 0x47;
const DW_ATE_BOOLEAN: u32 = 2;
const DW_ATE_COMPLEX_FLOAT: u32 = 3;
const DW_ATE_FLOAT: u32 = 4;
const DW_ATE_SIGNED: u32 = 5;
const DW_ATE_SIGNED_CHAR: u32 = 6;
const DW_ATE_UNSIGNED: u32 = 7;
const DW_ATE_UNSIGNED_CHAR: u32 = 8;
/// What GCC and Clang use for complex integers.
const DW_ATE_LO_USER: u32 = 0x80;

impl<'ctx> DebugInfo<'_, 'ctx> {
    pub(super) fn ty(&mut self, ty: TypeId) -> Node<'ctx> {
        let types = &self.unit.types;
        let bits = self.bits(ty);
        match types[ty] {
            Type::Void => Node::NONE,
            Type::Bool => self.builder.basic_type("_Bool", bits, DW_ATE_BOOLEAN),
            Type::Integer(integer @ IntegerType { flavour: IntegerFlavour::Enum(id), .. }) => {
                self.enumeration(id, integer)
            }
            Type::Integer(integer) => self.integer(integer),
            Type::Real(format) => self.builder.basic_type(spelling::real(format), bits, DW_ATE_FLOAT),
            Type::Complex(part) => match types[part] {
                Type::Real(format) => {
                    self.builder.basic_type(&format!("complex {}", spelling::real(format)), bits, DW_ATE_COMPLEX_FLOAT)
                }
                _ => self.builder.basic_type("complex", bits, DW_ATE_LO_USER),
            },
            Type::Pointer(pointee) => {
                let pointee = self.ty(pointee);
                self.builder.pointer_type(pointee)
            }
            Type::Closure(_) => self.builder.pointer_type(Node::NONE),
            Type::Array { .. } => self.array(ty),
            Type::Vector { element, length } => {
                let lane = self.ty(element);
                self.builder.vector_type(lane, bits, length)
            }
            Type::Record(id) => {
                let (record, node) = (&types.records[id], self.record(id));
                self.named_by_alias(record.tagless, &record.name, record.location, node)
            }
            Type::Function(ref function) => {
                let mut nodes: Vec<_> =
                    [&function.result].into_iter().chain(&function.parameters).map(|&ty| self.ty(ty)).collect();
                nodes.extend(function.variadic.then_some(Node::NONE));
                self.builder.function_type(&nodes)
            }
            Type::Atomic(value) => {
                let value = self.ty(value);
                self.builder.qualified_type(DW_TAG_ATOMIC, value)
            }
        }
    }

    /// The type of an array's length.
    pub(super) fn length_type(&self) -> Node<'ctx> {
        self.integer(IntegerType::plain(Signedness::Unsigned, 64))
    }

    /// Lets a debugger's user write the source's `typedef` names, as in a cast.
    pub(super) fn describe_aliases(&mut self) {
        let types = &self.unit.types;
        for alias in &types.aliases {
            let ty = self.ty(alias.ty);
            let own_name = match types[alias.ty] {
                Type::Record(id) => types.records[id].tagless && types.records[id].name == alias.name,
                Type::Integer(IntegerType { flavour: IntegerFlavour::Enum(id), .. }) => {
                    types.enums[id].tagless && types.enums[id].name == alias.name
                }
                _ => false,
            };
            let named = self.named_by_alias(!own_name, &alias.name, Location::default(), ty);
            if named != Node::NONE {
                self.builder.retain(named);
            }
        }
    }

    fn named_by_alias(&mut self, wanted: bool, name: &str, location: Location, ty: Node<'ctx>) -> Node<'ctx> {
        if !wanted || name.is_empty() {
            return ty;
        }
        let at = self.source(name, Node::NONE, location);
        self.builder.type_alias(at, ty)
    }

    fn bits(&self, ty: TypeId) -> u64 {
        self.unit.types.size_of(ty).unwrap_or(0).saturating_mul(8)
    }

    fn integer(&self, integer: IntegerType) -> Node<'ctx> {
        let encoding = match (spelling::integer_rank(integer) == "char", integer.signedness) {
            (true, Signedness::Signed) => DW_ATE_SIGNED_CHAR,
            (true, Signedness::Unsigned) => DW_ATE_UNSIGNED_CHAR,
            (false, Signedness::Signed) => DW_ATE_SIGNED,
            (false, Signedness::Unsigned) => DW_ATE_UNSIGNED,
        };
        self.builder.basic_type(&spelling::integer(integer), integer.bytes() * 8, encoding)
    }

    fn enumeration(&mut self, id: EnumId, integer: IntegerType) -> Node<'ctx> {
        let enumeration = &self.unit.types.enums[id];
        if !self.enums.contains_key(&id) {
            let enumerators = enumeration.enumerators.iter();
            let values: Vec<_> = enumerators
                .map(|it| self.builder.enumerator(&it.name, it.value as i64, !integer.is_signed()))
                .collect();
            let at =
                self.source(if enumeration.tagless { "" } else { &enumeration.name }, Node::NONE, Location::default());
            self.enums.insert(id, self.builder.enumeration(at, self.integer(integer), integer.bytes() * 8, &values));
        }
        self.named_by_alias(enumeration.tagless, &enumeration.name, Location::default(), self.enums[&id])
    }

    fn array(&mut self, whole: TypeId) -> Node<'ctx> {
        let (mut ty, mut dimensions) = (whole, Vec::new());
        while let Type::Array { element, length } = self.unit.types[ty] {
            dimensions.push(self.builder.dimension(length.map_or(-1, u64::cast_signed)));
            ty = element;
        }
        let element = self.ty(ty);
        self.builder.array_type(element, self.bits(whole), &dimensions)
    }

    fn record(&mut self, id: RecordId) -> Node<'ctx> {
        if let Some(&node) = self.records.get(&id) {
            return node;
        }
        let record = &self.unit.types.records[id];
        let union = record.kind == RecordKind::Union;
        let at = self.source(if record.tagless { "" } else { &record.name }, Node::NONE, record.location);
        let Some(layout) = &record.layout else { return self.builder.incomplete_record(at, union) };

        let unfinished = self.builder.unfinished_record();
        self.records.insert(id, unfinished);
        let members: Vec<_> =
            layout.fields.iter().map(|field| self.member(field, Source { scope: unfinished, ..at })).collect();
        let node = self.builder.complete_record(unfinished, at, union, layout.size.saturating_mul(8), &members);
        self.records.insert(id, node);
        node
    }

    fn member(&mut self, field: &Field, record: Source<'_, 'ctx>) -> Node<'ctx> {
        let (ty, start) = (self.ty(field.ty), field.offset.saturating_mul(8));
        let member = match field.bits {
            Some(bits) => Member {
                ty,
                offset: start.saturating_add(bits.shift.into()),
                size: bits.width.into(),
                unit: Some(start),
            },
            None => Member { ty, offset: start, size: self.bits(field.ty), unit: None },
        };
        self.builder.member(Source { name: &field.name, ..record }, member)
    }
}
