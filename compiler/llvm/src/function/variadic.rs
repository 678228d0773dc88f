//! `va_arg`, as section 3.5.7 of the x86-64 System V ABI describes it.

use inkwell::IntPredicate;
use inkwell::values::InstructionOpcode as Op;
use typeart_asr::{Expr, Passing, RealFormat, TypeId};

use super::places::Slot;
use super::{Computed, FunctionLowering};
use crate::ir::{Address, Bounds, Ty, Value};

// Offsets in a `va_list`.
const OVERFLOW_AREA: u64 = 8;
const REGISTER_SAVE_AREA: u64 = 16;

/// One kind of register in the save area.
struct Bank {
    /// Where the `va_list` keeps the offset of the next one.
    cursor: u64,
    register_bytes: u64,
    end: u64,
}

const BANKS: [Bank; 2] =
    [Bank { cursor: 0, register_bytes: 8, end: 48 }, Bank { cursor: 4, register_bytes: 16, end: 176 }];
const GENERAL: usize = 0;
const VECTOR: usize = 1;

/// A part of a value that travels in registers.
struct Saved<'ctx> {
    offset: u64,
    ty: Ty<'ctx>,
    bank: usize,
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn next_argument(&mut self, expr: &Expr, list: &'a Expr, passing: &Passing) -> Computed<'ctx> {
        self.shared.require_x86_64(expr.location, "`va_arg`");
        let (ir, ty) = (self.ir, expr.ty);
        let [list] = self.operands(expr, [list]);
        let list = Address::new(list, 8);
        let (size, align) = (self.size(ty), self.types.align_of(ty));
        let pointer = match passing {
            Passing::Ignore => return self.indeterminate(ty),
            Passing::Memory { .. } => self.next_on_stack(list, size, align),
            Passing::Direct | Passing::Extend(_) => {
                self.next_anywhere(list, &[(0, self.memory_type(ty))], ty, size, align)
            }
            Passing::Pieces { pieces, offset } => {
                let layout = self.shared.piece_layout(pieces, *offset);
                self.next_anywhere(list, &layout.pieces, ty, size, align)
            }
            Passing::Reference { .. } => {
                let reference = self.next_anywhere(list, &[(0, ir.pointer_type())], ty, 8, 8);
                ir.load(ir.pointer_type(), Address::new(reference, 8))
            }
        };
        self.load(Slot::untyped(Address::new(pointer, align.min(8)), ty))
    }

    /// The address of a value that is in registers if enough of them were left.
    fn next_anywhere(
        &mut self,
        list: Address<'ctx>,
        pieces: &[(u64, Ty<'ctx>)],
        ty: TypeId,
        size: u64,
        align: u32,
    ) -> Value<'ctx> {
        let ir = self.ir;
        let saved = pieces.iter().map(|&(offset, ty)| Some(Saved { offset, ty, bank: self.bank_of(ty)? }));
        let Some(saved) = saved.collect::<Option<Vec<_>>>() else { return self.next_on_stack(list, size, align) };

        let mut fits = None;
        for (index, bank) in BANKS.iter().enumerate() {
            let needed: u64 =
                saved.iter().filter(|piece| piece.bank == index).map(|piece| self.bytes_taken(piece)).sum();
            let Some(last) = bank.end.checked_sub(needed) else { return self.next_on_stack(list, size, align) };
            if needed > 0 {
                let cursor = ir.load(ir.int_type(32), ir.offset(list, bank.cursor));
                let has_room = ir.compare_constant(IntPredicate::ULE, cursor, last.into());
                fits = Some(fits.map_or(has_room, |fits| ir.binary(Op::And, fits, has_room)));
            }
        }

        let [in_registers, on_stack, end] = ["registers", "stack", "argument"].map(|name| self.flow.new_block(name));
        self.flow.branch(fits.expect("a value has at least one piece"), in_registers, on_stack);
        self.flow.start(in_registers);
        let from_registers = self.next_in_registers(list, &saved, ty);
        self.flow.go(end);
        self.flow.start(on_stack);
        let from_stack = self.next_on_stack(list, size, align);
        self.flow.start(end);
        self.merged(vec![(from_registers, in_registers), (from_stack, on_stack)])
    }

    /// `None` for what never travels in a register.
    fn bank_of(&self, ty: Ty<'ctx>) -> Option<usize> {
        match ty {
            _ if self.ir.size_of(ty) > 16 || ty == self.ir.real_type(RealFormat::Extended) => None,
            Ty::FloatType(_) | Ty::VectorType(_) => Some(VECTOR),
            _ => Some(GENERAL),
        }
    }

    fn bytes_taken(&self, piece: &Saved<'ctx>) -> u64 {
        self.ir.size_of(piece.ty).next_multiple_of(BANKS[piece.bank].register_bytes)
    }

    fn next_in_registers(&mut self, list: Address<'ctx>, pieces: &[Saved<'ctx>], ty: TypeId) -> Value<'ctx> {
        let ir = self.ir;
        let area = ir.load(ir.pointer_type(), ir.offset(list, REGISTER_SAVE_AREA));
        let take = |piece: &Saved<'ctx>| {
            let cursor_address = ir.offset(list, BANKS[piece.bank].cursor);
            let cursor = ir.load(ir.int_type(32), cursor_address);
            ir.store(ir.binary_constant(Op::Add, cursor, self.bytes_taken(piece).into()), cursor_address);
            Address::new(
                ir.element(ir.int_type(8), area, ir.resize(cursor, ir.int_type(64), false), Bounds::Unknown),
                8,
            )
        };
        if let [only @ Saved { offset: 0, .. }] = pieces {
            return take(only).pointer;
        }
        let reach = pieces.iter().map(|piece| piece.offset + ir.size_of(piece.ty)).max().unwrap_or(0);
        let whole = self.allocate_words(reach, ty);
        for piece in pieces {
            ir.store(ir.load(piece.ty, take(piece)), ir.offset(whole, piece.offset));
        }
        whole.pointer
    }

    fn next_on_stack(&self, list: Address<'ctx>, size: u64, align: u32) -> Value<'ctx> {
        let ir = self.ir;
        let advance = |pointer, bytes| ir.element(ir.int_type(8), pointer, ir.i64(bytes), Bounds::Unknown);
        let cursor = ir.offset(list, OVERFLOW_AREA);
        let mut next = ir.load(ir.pointer_type(), cursor);
        if align > 8 {
            let (align, overloads) = (u64::from(align), [ir.pointer_type(), ir.int_type(64)]);
            next = ir.intrinsic("llvm.ptrmask", &overloads, &[advance(next, align - 1), ir.i64(align.wrapping_neg())]);
        }
        ir.store(advance(next, size.next_multiple_of(8)), cursor);
        next
    }
}
