//! Atomic accesses.
//!
//! Values of every type pass through memory, where an instruction sees them as one integer. For a size that no integer
//! has, libatomic gets the addresses. LLVM itself calls libatomic for integers that the processor cannot do.

use inkwell::types::BasicType;
use inkwell::values::InstructionOpcode as Op;
use inkwell::{AtomicOrdering, AtomicRMWBinOp as Modification};
use typeart_asr::{
    Atomic, AtomicOperation, AtomicOperator, Expr, ExprKind, IntegerFlavour, IntegerOperator, Ordering, RealFormat,
    Type, TypeId, Update,
};

use super::places::Slot;
use super::{Computed, FunctionLowering, UpdateValues};
use crate::ir::{Address, Ty, Value};
use crate::types::is_signed;

const WIDEST_INSTRUCTION: u64 = 16;

/// An object that is accessed indivisibly.
#[derive(Clone, Copy)]
struct Cell<'ctx> {
    address: Address<'ctx>,
    /// Of its values.
    ty: TypeId,
    /// With the padding of an atomic type.
    size: u64,
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn load_atomic(&mut self, slot: Slot<'ctx>) -> Computed<'ctx> {
        let found = self.read_cell(self.cell(slot), Ordering::Sequential);
        self.load(found)
    }

    pub(super) fn store_atomic(&mut self, slot: Slot<'ctx>, value: Computed<'ctx>) {
        self.write_cell(self.cell(slot), value, Ordering::Sequential);
    }

    pub(super) fn update_atomic(
        &mut self,
        slot: Slot<'ctx>,
        update: &'a Update,
        operand: Computed<'ctx>,
    ) -> Computed<'ctx> {
        let (ir, cell) = (self.ir, self.cell(slot));
        if let Some((modification, op, right)) = self.single_instruction(cell.ty, &update.result) {
            let right = self.update_result(right, UpdateValues { previous: Computed::Nothing, operand }).scalar();
            let right = ir.resize(right, self.value_type(cell.ty), false);
            let previous =
                ir.modify_atomically(modification, cell.address, right, AtomicOrdering::SequentiallyConsistent);
            return Computed::Scalar(if update.yields_previous { previous } else { ir.binary(op, previous, right) });
        }

        let expected = self.read_cell(cell, Ordering::Sequential);
        let [again, done] = ["retry", "updated"].map(|name| self.flow.new_block(name));
        self.flow.start(again);
        let previous = self.load(expected);
        let result = self.update_result(&update.result, UpdateValues { previous, operand });
        let stored = self.compare_exchange(cell, expected.address, result, [Ordering::Sequential; 2], false);
        self.flow.branch(stored, done, again);
        self.flow.start(done);
        if update.yields_previous { previous } else { result }
    }

    /// Recognises `previous + operand` and its kin, whose low bits do not depend on the type they are computed in.
    fn single_instruction(&self, ty: TypeId, result: &'a Expr) -> Option<(Modification, Op, &'a Expr)> {
        let bits = self.types.integer(ty).filter(|integer| integer.flavour != IntegerFlavour::BitPrecise)?.bits;
        let unconverted = |mut expr: &'a Expr| {
            while let ExprKind::Convert(convert) = &expr.kind
                && convert.checks.is_none()
                && self.types.integer(convert.operand.ty).is_some_and(|integer| integer.bits >= bits)
            {
                expr = &convert.operand;
            }
            expr
        };
        let ExprKind::IntegerOp { operator, left, right, checks: None, .. } = &unconverted(result).kind else {
            return None;
        };
        let is_fixed = right.value.is_some() || unconverted(right).kind == ExprKind::Operand;
        let (modification, op) = match operator {
            IntegerOperator::Add => (Modification::Add, Op::Add),
            IntegerOperator::Subtract => (Modification::Sub, Op::Sub),
            IntegerOperator::And => (Modification::And, Op::And),
            IntegerOperator::Or => (Modification::Or, Op::Or),
            IntegerOperator::Xor => (Modification::Xor, Op::Xor),
            _ => return None,
        };
        (is_fixed && unconverted(left).kind == ExprKind::Previous).then_some((modification, op, &**right))
    }

    pub(super) fn atomic(&mut self, expr: &Expr, atomic: &'a Atomic) -> Computed<'ctx> {
        let Atomic { operation, ordering, arguments, volatile } = atomic;
        let values: Vec<_> = arguments.iter().map(|argument| self.owned(argument)).collect();
        self.locate(expr.location);
        let Some(ty) = arguments.first().and_then(|pointer| self.types.pointee(pointer.ty)) else {
            self.ir.fence(llvm_ordering(*ordering), *operation == AtomicOperation::SignalFence);
            return Computed::Nothing;
        };
        let size = self.size(ty);
        let address =
            Address { pointer: values[0].scalar(), align: self.object_align(&arguments[0], ty), volatile: *volatile };
        let cell = Cell { address, ty, size };
        let found = match *operation {
            AtomicOperation::Load => self.read_cell(cell, *ordering),
            AtomicOperation::Exchange => self.exchange(cell, values[1], *ordering),
            AtomicOperation::Store => {
                self.write_cell(cell, values[1], *ordering);
                return Computed::Nothing;
            }
            AtomicOperation::CompareExchange { on_failure, weak } => {
                let expected = Address::new(values[1].scalar(), self.types.align_of(ty));
                return Computed::Scalar(self.compare_exchange(
                    cell,
                    expected,
                    values[2],
                    [*ordering, on_failure],
                    weak,
                ));
            }
            AtomicOperation::Modify(operator) => {
                return self.modify(expr, cell, operator, values[1].scalar(), *ordering);
            }
            AtomicOperation::Fence | AtomicOperation::SignalFence => unreachable!("a fence has no arguments"),
        };
        self.load(found)
    }

    /// An object of an atomic type may be more aligned than its values, which spares it libatomic.
    fn object_align(&self, mut pointer: &Expr, ty: TypeId) -> u32 {
        while let ExprKind::Convert(convert) = &pointer.kind {
            pointer = &convert.operand;
        }
        let declared = self.types.pointee(pointer.ty).filter(|&object| self.types[object] == Type::Atomic(ty));
        self.types.align_of(declared.unwrap_or(ty))
    }

    fn modify(
        &mut self,
        expr: &Expr,
        cell: Cell<'ctx>,
        operator: AtomicOperator,
        operand: Value<'ctx>,
        ordering: Ordering,
    ) -> Computed<'ctx> {
        if self.types[cell.ty] == Type::Real(RealFormat::Extended) {
            return self.refuse(expr, "atomic arithmetic on `long double`");
        }
        let (ir, is_real, signed) = (self.ir, operand.is_float_value(), is_signed(self.types, cell.ty));
        let modification = match operator {
            AtomicOperator::Add if is_real => Modification::FAdd,
            AtomicOperator::Subtract if is_real => Modification::FSub,
            AtomicOperator::Minimum if is_real => Modification::FMin,
            AtomicOperator::Maximum if is_real => Modification::FMax,
            AtomicOperator::Minimum if signed => Modification::Min,
            AtomicOperator::Maximum if signed => Modification::Max,
            AtomicOperator::Minimum => Modification::UMin,
            AtomicOperator::Maximum => Modification::UMax,
            AtomicOperator::Add => Modification::Add,
            AtomicOperator::Subtract => Modification::Sub,
            AtomicOperator::And => Modification::And,
            AtomicOperator::Or => Modification::Or,
            AtomicOperator::Xor => Modification::Xor,
            AtomicOperator::Nand => Modification::Nand,
        };
        let stored = ir.resize(operand, self.memory_type(cell.ty), signed);
        let previous = ir.modify_atomically(modification, cell.address, stored, llvm_ordering(ordering));
        Computed::Scalar(ir.resize(previous, operand.get_type(), signed))
    }

    fn cell(&self, slot: Slot<'ctx>) -> Cell<'ctx> {
        Cell { address: slot.address, ty: self.types.value_type(slot.ty), size: self.size(slot.ty) }
    }

    /// The type under which an instruction accesses the cell, if one can.
    fn word(&self, cell: Cell<'ctx>) -> Option<Ty<'ctx>> {
        if self.types.pointee(cell.ty).is_some() {
            return Some(self.ir.pointer_type());
        }
        (cell.size.is_power_of_two() && cell.size <= WIDEST_INSTRUCTION).then(|| self.ir.int_type(cell.size as u32 * 8))
    }

    /// Private memory of the cell's size.
    fn buffer(&self, cell: Cell<'ctx>) -> Slot<'ctx> {
        let ty = self.word(cell).unwrap_or_else(|| self.memory_type(cell.ty));
        Slot::untyped(self.allocate(ty, self.ir.align_of(ty).max(self.types.align_of(cell.ty)), ""), cell.ty)
    }

    /// Padding is zero, so that equal values compare equal.
    fn buffered(&mut self, cell: Cell<'ctx>, value: Computed<'ctx>) -> Address<'ctx> {
        let buffer = self.buffer(cell);
        if !matches!(value, Computed::Scalar(value) if self.ir.bits_of(value.get_type()) == cell.size * 8) {
            self.ir.clear(buffer.address, 0, cell.size);
        }
        self.store(buffer, value);
        buffer.address
    }

    fn read_cell(&mut self, cell: Cell<'ctx>, ordering: Ordering) -> Slot<'ctx> {
        let (ir, found) = (self.ir, self.buffer(cell));
        match self.word(cell) {
            Some(word) => _ = ir.store(ir.load_atomically(word, cell.address, llvm_ordering(ordering)), found.address),
            None => _ = self.libatomic("__atomic_load", cell, &[found.address], &[ordering]),
        }
        found
    }

    fn write_cell(&mut self, cell: Cell<'ctx>, value: Computed<'ctx>, ordering: Ordering) {
        let (ir, new) = (self.ir, self.buffered(cell, value));
        match self.word(cell) {
            Some(word) => ir.store_atomically(ir.load(word, new), cell.address, llvm_ordering(ordering)),
            None => _ = self.libatomic("__atomic_store", cell, &[new], &[ordering]),
        }
    }

    fn exchange(&mut self, cell: Cell<'ctx>, value: Computed<'ctx>, ordering: Ordering) -> Slot<'ctx> {
        let (ir, new, found) = (self.ir, self.buffered(cell, value), self.buffer(cell));
        match self.word(cell) {
            Some(word) => {
                let previous =
                    ir.modify_atomically(Modification::Xchg, cell.address, ir.load(word, new), llvm_ordering(ordering));
                ir.store(previous, found.address);
            }
            None => _ = self.libatomic("__atomic_exchange", cell, &[new, found.address], &[ordering]),
        }
        found
    }

    fn compare_exchange(
        &mut self,
        cell: Cell<'ctx>,
        expected: Address<'ctx>,
        value: Computed<'ctx>,
        orderings: [Ordering; 2],
        weak: bool,
    ) -> Value<'ctx> {
        let (ir, new) = (self.ir, self.buffered(cell, value));
        let Some(word) = self.word(cell) else {
            return self
                .libatomic("__atomic_compare_exchange", cell, &[expected, new], &orderings)
                .expect("it has a result");
        };
        let values = [expected, new].map(|address| ir.load(word, address));
        let (found, stored) = ir.compare_exchange(cell.address, values, orderings.map(llvm_ordering), weak);
        // After a success another thread may own the expected value's memory.
        let [failed, end] = ["differs", "compared"].map(|name| self.flow.new_block(name));
        self.flow.branch(stored, end, failed);
        self.flow.start(failed);
        ir.store(found, expected);
        self.flow.start(end);
        stored
    }

    /// Only the function with two orderings, the comparison, has a result.
    fn libatomic(
        &mut self,
        name: &str,
        cell: Cell<'ctx>,
        buffers: &[Address<'ctx>],
        orderings: &[Ordering],
    ) -> Option<Value<'ctx>> {
        let ir = self.ir;
        let mut arguments = vec![ir.i64(cell.size), cell.address.pointer];
        arguments.extend(buffers.iter().map(|buffer| buffer.pointer));
        arguments.extend(orderings.iter().map(|&ordering| ir.i32(c_ordering(ordering))));
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.get_type().into()).collect();
        let ty = match orderings {
            [_, _] => ir.int_type(1).fn_type(&parameters, false),
            _ => ir.context.void_type().fn_type(&parameters, false),
        };
        ir.call(ty, self.shared.library_function(name, ty), &arguments).try_as_basic_value().basic()
    }
}

fn llvm_ordering(ordering: Ordering) -> AtomicOrdering {
    match ordering {
        Ordering::Relaxed => AtomicOrdering::Monotonic,
        Ordering::Acquire => AtomicOrdering::Acquire,
        Ordering::Release => AtomicOrdering::Release,
        Ordering::AcquireRelease => AtomicOrdering::AcquireRelease,
        Ordering::Sequential => AtomicOrdering::SequentiallyConsistent,
    }
}

/// The value of C's `memory_order`.
fn c_ordering(ordering: Ordering) -> u32 {
    match ordering {
        Ordering::Relaxed => 0,
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcquireRelease => 4,
        Ordering::Sequential => 5,
    }
}
