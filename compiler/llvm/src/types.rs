//! LLVM's types for ASR's.

use std::cell::Cell;

use typeart_asr::{Field, Id, Piece, Record, RecordKind, Type, TypeId, TypeTable};

use crate::ir::{Ir, Ty};

pub(crate) struct Types<'a, 'ctx> {
    ir: Ir<'a, 'ctx>,
    table: &'a TypeTable,
    in_memory: Vec<Cell<Option<Ty<'ctx>>>>,
}

impl<'a, 'ctx> Types<'a, 'ctx> {
    pub fn new(ir: Ir<'a, 'ctx>, table: &'a TypeTable) -> Self {
        Self { ir, table, in_memory: vec![Cell::new(None); table.types.len()] }
    }

    /// In bytes; 0 for a type without a size.
    pub fn size(&self, ty: TypeId) -> u64 {
        self.table.size_of(ty).unwrap_or(0)
    }

    /// The type of a scalar or vector while it is computed with.
    pub fn value(&self, ty: TypeId) -> Ty<'ctx> {
        match self.table[ty] {
            Type::Bool => self.ir.int_type(1),
            Type::Integer(integer) => self.ir.int_type(integer.bits.into()),
            _ => self.memory(ty),
        }
    }

    /// The type of an object, with exactly its size. Pointer arithmetic counts `void` and functions as bytes.
    pub fn memory(&self, ty: TypeId) -> Ty<'ctx> {
        let known = &self.in_memory[ty.index()];
        known.get().unwrap_or_else(|| {
            let made = self.make(ty);
            known.set(Some(made));
            made
        })
    }

    pub fn piece(&self, piece: Piece) -> Ty<'ctx> {
        let ir = self.ir;
        match piece {
            Piece::Integer(bits) => ir.int_type(bits),
            Piece::Pointer => ir.pointer_type(),
            Piece::Real(format) => ir.real_type(format),
            Piece::RealVector(format, lanes) => ir.vector_type(ir.real_type(format), lanes),
            Piece::IntegerVector(bits, lanes) => ir.vector_type(ir.int_type(bits), lanes),
        }
    }

    fn make(&self, ty: TypeId) -> Ty<'ctx> {
        let ir = self.ir;
        match self.table[ty] {
            Type::Void | Type::Bool | Type::Function(_) => ir.int_type(8),
            Type::Integer(integer) => ir.int_type(integer.bytes() as u32 * 8),
            Type::Real(format) => ir.real_type(format),
            Type::Complex(part) => ir.struct_type(&[self.memory(part); 2]),
            Type::Pointer(_) | Type::Closure(_) => ir.pointer_type(),
            Type::Array { element, length } => ir.array_type(self.memory(element), length.unwrap_or(0)),
            Type::Vector { element, length } => ir.vector_type(self.value(element), length),
            Type::Record(id) => self.record(&self.table.records[id]),
            Type::Atomic(value) => match self.size(ty) - self.size(value) {
                0 => self.memory(value),
                padding => ir.struct_type(&[self.memory(value), ir.bytes_type(padding)]),
            },
        }
    }

    /// Fields are reached by their offsets. The members only guide the optimiser in splitting variables, and the
    /// stack protector in finding arrays.
    fn record(&self, record: &Record) -> Ty<'ctx> {
        let ir = self.ir;
        let (size, fields) = record.layout.as_ref().map_or((0, &[][..]), |layout| (layout.size, &layout.fields));
        let mut members: Vec<_> = fields.iter().map(|field| (field.offset, self.storage(field))).collect();
        let keyword = if record.kind == RecordKind::Union {
            members.sort_by_key(|&(_, ty)| std::cmp::Reverse((ir.align_of(ty), ir.size_of(ty))));
            "union"
        } else {
            "struct"
        };
        let aligned = |&(offset, ty): &(u64, Ty<'ctx>)| (offset | size).is_multiple_of(ir.align_of(ty).into());
        let packed = !members.iter().all(aligned);

        let (mut body, mut end, mut widest) = (Vec::new(), 0u64, 1);
        for (offset, ty) in members {
            if offset < end || offset + ir.size_of(ty) > size {
                continue;
            }
            let align = if packed { 1 } else { ir.align_of(ty).into() };
            if end.next_multiple_of(align) != offset {
                body.push(ir.bytes_type(offset - end));
            }
            body.push(ty);
            (end, widest) = (offset + ir.size_of(ty), align.max(widest));
        }
        if end.next_multiple_of(widest) != size {
            body.push(ir.bytes_type(size - end));
        }
        let name = if record.name.is_empty() { "anon" } else { &record.name };
        let named = ir.context.opaque_struct_type(&format!("{keyword}.{name}"));
        named.set_body(&body, packed);
        named.into()
    }

    fn storage(&self, field: &Field) -> Ty<'ctx> {
        match field.bits {
            Some(bits) if bits.unit_bytes.is_power_of_two() => self.ir.int_type(bits.unit_bytes * 8),
            Some(bits) => self.ir.bytes_type(bits.unit_bytes.into()),
            None => self.memory(field.ty),
        }
    }
}

/// Of an integer or a vector of integers; `false` for all else.
pub(crate) fn is_signed(table: &TypeTable, ty: TypeId) -> bool {
    table.integer(table.lane(ty)).is_some_and(|integer| integer.is_signed())
}

/// An array's or a vector's element, or a complex number's part.
pub(crate) fn element_of(table: &TypeTable, ty: TypeId) -> TypeId {
    match table[ty] {
        Type::Array { element, .. } | Type::Vector { element, .. } | Type::Complex(element) => element,
        _ => ty,
    }
}

pub(crate) fn is_union(table: &TypeTable, ty: TypeId) -> bool {
    table.record(ty).is_some_and(|record| matches!(record.kind, RecordKind::Union | RecordKind::Common))
}
