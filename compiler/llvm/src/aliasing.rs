//! Type-based alias information, by Clang's rules for C.

use inkwell::values::{BasicMetadataValueEnum, MetadataValue};
use rustc_hash::FxHashMap;
use typeart_asr::{Field, IntegerFlavour, IntegerType, RecordKind, Type, TypeId, TypeTable};

use crate::ir::Ir;
use crate::spelling;
use crate::types::is_union;

/// Not Clang's root: ASR has no unnamed bit-fields, so a struct's node may differ from Clang's, and link-time
/// optimisation would take the two for different types. Accesses under different roots may always alias.
const ROOT: &str = "typeart C TBAA";

/// The optimiser does not split larger copies into their fields.
const LARGEST_DESCRIBED_COPY: u64 = 1024;

/// How an object was reached.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Path {
    /// It may be of any type: it lies in a union, or behind a `may_alias` pointer.
    Untyped,
    Whole,
    /// Through members alone, from this struct.
    Member {
        outermost: TypeId,
        offset: u64,
    },
}

impl Path {
    pub fn to_field(self, types: &TypeTable, record: TypeId, field: &Field) -> Self {
        match self {
            _ if is_union(types, record) => Self::Untyped,
            Self::Untyped => self,
            _ if !has_paths(types, record) => Self::Whole,
            Self::Whole => Self::Member { outermost: record, offset: field.offset },
            Self::Member { outermost, offset } => Self::Member { outermost, offset: offset + field.offset },
        }
    }

    pub fn to_element(self) -> Self {
        if self == Self::Untyped { self } else { Self::Whole }
    }
}

fn has_paths(types: &TypeTable, ty: TypeId) -> bool {
    types.record(ty).is_some() && !is_union(types, ty) && !ends_open(types, ty)
}

fn ends_open(types: &TypeTable, ty: TypeId) -> bool {
    matches!(types[ty], Type::Array { length: None, .. })
        || types.fields(ty).last().is_some_and(|field| ends_open(types, field.ty))
}

pub(crate) struct Aliasing<'a, 'ctx> {
    ir: Ir<'a, 'ctx>,
    types: &'a TypeTable,
    character: MetadataValue<'ctx>,
    structs: FxHashMap<TypeId, MetadataValue<'ctx>>,
    tags: FxHashMap<(Path, TypeId), MetadataValue<'ctx>>,
    copies: FxHashMap<TypeId, MetadataValue<'ctx>>,
}

impl<'a, 'ctx> Aliasing<'a, 'ctx> {
    pub fn new(ir: Ir<'a, 'ctx>, types: &'a TypeTable) -> Self {
        let character = ir.node(&[ir.text("omnipotent char"), ir.node(&[ir.text(ROOT)]).into(), ir.i64(0).into()]);
        Self {
            ir,
            types,
            character,
            structs: FxHashMap::default(),
            tags: FxHashMap::default(),
            copies: FxHashMap::default(),
        }
    }

    /// For a load or store of a scalar.
    pub fn access(&mut self, path: Path, ty: TypeId) -> MetadataValue<'ctx> {
        if let Some(&tag) = self.tags.get(&(path, ty)) {
            return tag;
        }
        let tag = match path {
            Path::Untyped => self.tag(self.character),
            Path::Whole => self.tag(self.scalar(ty)),
            Path::Member { outermost, offset } => {
                self.ir.node(&[self.member_type(outermost).into(), self.scalar(ty).into(), self.ir.i64(offset).into()])
            }
        };
        self.tags.insert((path, ty), tag);
        tag
    }

    /// For an access to `errno`.
    pub fn errno(&self) -> MetadataValue<'ctx> {
        self.tag(self.child("int", self.character))
    }

    /// For a copy of a whole record.
    pub fn copy(&mut self, ty: TypeId) -> Option<MetadataValue<'ctx>> {
        if self.types.size_of(ty)? > LARGEST_DESCRIBED_COPY || ends_open(self.types, ty) {
            return None;
        }
        if !self.copies.contains_key(&ty) {
            let mut spans = Vec::new();
            self.collect_spans(ty, 0, &mut spans);
            // Bit-fields share their unit.
            spans.dedup_by_key(|&mut (offset, ..)| offset);
            let operands: Vec<BasicMetadataValueEnum> = spans
                .into_iter()
                .flat_map(|(offset, size, node)| {
                    [self.ir.i64(offset).into(), self.ir.i64(size).into(), self.tag(node).into()]
                })
                .collect();
            self.copies.insert(ty, self.ir.node(&operands));
        }
        self.copies.get(&ty).copied()
    }

    fn collect_spans(&self, ty: TypeId, offset: u64, spans: &mut Vec<(u64, u64, MetadataValue<'ctx>)>) {
        let Some(size @ 1..) = self.types.size_of(ty) else { return };
        if !has_paths(self.types, ty) {
            return spans.push((offset, size, self.scalar(ty)));
        }
        for field in self.types.fields(ty) {
            match field.bits {
                Some(bits) => spans.push((offset + field.offset, bits.unit_bytes.into(), self.character)),
                None => self.collect_spans(field.ty, offset + field.offset, spans),
            }
        }
    }

    fn member_type(&mut self, ty: TypeId) -> MetadataValue<'ctx> {
        if !has_paths(self.types, ty) {
            return self.scalar(ty);
        }
        if let Some(&node) = self.structs.get(&ty) {
            return node;
        }
        let mut operands = vec![self.ir.text(self.tag_name(ty).unwrap_or(""))];
        for field in
            self.types.fields(ty).iter().filter(|field| self.types.size_of(field.ty) != Some(0)).collect::<Vec<_>>()
        {
            operands.push(self.member_type(field.ty).into());
            operands.push(self.ir.i64(field.offset).into());
        }
        let node = self.ir.node(&operands);
        self.structs.insert(ty, node);
        node
    }

    /// Anything that is no scalar counts as characters.
    fn scalar(&self, ty: TypeId) -> MetadataValue<'ctx> {
        match (&self.types[ty], self.scalar_name(ty)) {
            (Type::Pointer(_), _) => self.pointer(ty),
            (_, Some(name)) if name != "char" => self.child(&name, self.character),
            _ => self.character,
        }
    }

    /// Pointers differ in their depth and in what they lead to, where that is a basic type or has a tag.
    fn pointer(&self, mut ty: TypeId) -> MetadataValue<'ctx> {
        let (mut any, mut depth) = (self.character, 0);
        while let Some(pointee) = self.types.pointee(ty) {
            ty = self.types.flatten(pointee).0;
            depth += 1;
            any = self.child(&if depth == 1 { "any pointer".into() } else { format!("any p{depth} pointer") }, any);
        }
        let target = match self.types[ty] {
            Type::Integer(IntegerType { flavour: IntegerFlavour::Enum(_) | IntegerFlavour::BitPrecise, .. }) => None,
            Type::Record(id) => {
                let keyword = if self.types.records[id].kind == RecordKind::Union { "union" } else { "struct" };
                self.tag_name(ty).map(|tag| format!("{keyword} {tag}"))
            }
            _ => self.scalar_name(ty),
        };
        target.map_or(any, |target| self.child(&format!("p{depth} {target}"), any))
    }

    fn scalar_name(&self, ty: TypeId) -> Option<String> {
        match self.types[ty] {
            Type::Bool => Some("_Bool".into()),
            Type::Integer(integer) if integer.flavour != IntegerFlavour::Raw => {
                Some(spelling::integer_rank(integer).into())
            }
            Type::Real(format) => Some(spelling::real(format).into()),
            _ => None,
        }
    }

    fn tag_name(&self, ty: TypeId) -> Option<&'a str> {
        self.types.record(ty).filter(|record| !record.tagless && !record.name.is_empty()).map(|record| &*record.name)
    }

    fn child(&self, name: &str, parent: MetadataValue<'ctx>) -> MetadataValue<'ctx> {
        self.ir.node(&[self.ir.text(name), parent.into(), self.ir.i64(0).into()])
    }

    fn tag(&self, scalar: MetadataValue<'ctx>) -> MetadataValue<'ctx> {
        self.ir.node(&[scalar.into(), scalar.into(), self.ir.i64(0).into()])
    }
}
