//! Built-ins that copy, fill, allocate and measure memory.

use typeart_asr::*;

use super::Use;
use crate::clang::Node;
use crate::{Imported, Importer};

/// What `alloca` promises on x86-64.
const STACK_ALIGN: u32 = 16;

impl Importer {
    pub(super) fn memory_builtin(&mut self, Use { name, arguments, result, .. }: Use) -> Imported<Option<Expr>> {
        Ok(Some(match (name, arguments) {
            ("memcpy" | "memcpy_inline", _) => self.write_memory(Intrinsic::CopyMemory, arguments)?,
            ("memmove", _) => self.write_memory(Intrinsic::MoveMemory, arguments)?,
            ("memset" | "memset_inline", _) => self.write_memory(Intrinsic::SetMemory, arguments)?,
            ("bzero", _) => {
                let ([target, size], byte) = (self.values(arguments)?, self.unit.types.unsigned(8));
                let size = self.convert(size, self.common.size);
                self.void_intrinsic(Intrinsic::SetMemory, [target, self.integer(0, byte), size])
            }
            ("alloca" | "alloca_uninitialized", &[size]) => self.stack_memory(size, STACK_ALIGN, result)?,
            ("alloca_with_align" | "alloca_with_align_uninitialized", &[size, bits]) => {
                let align = self.number(bits)? / 8;
                self.stack_memory(size, align, result)?
            }
            ("object_size" | "dynamic_object_size", &[pointer, mode]) => {
                let mode = self.number(mode)?;
                let lower_bound = mode & 2 != 0;
                // LLVM has no lower bound for a member, and the pointer must not be evaluated for its effects.
                if mode == 3 || pointer.has_side_effects() {
                    self.integer(if lower_bound { 0 } else { -1 }, result)
                } else {
                    let pointer = self.value(pointer)?;
                    self.intrinsic(
                        Intrinsic::ObjectSize { lower_bound, dynamic: name != "object_size" },
                        vec![pointer],
                        result,
                    )
                }
            }
            ("prefetch", &[pointer, ref hints @ ..]) => {
                let pointer = self.value(pointer)?;
                let mut hint =
                    |index: usize, default: u32| hints.get(index).map_or(Ok(default), |&hint| self.number(hint));
                let prefetch = Intrinsic::Prefetch { write: hint(0, 0)? != 0, locality: hint(1, 3)? };
                self.void_intrinsic(prefetch, [pointer])
            }
            ("align_up" | "align_down" | "is_aligned", _) => self.alignment(name, arguments)?,
            // x86 keeps its instruction cache coherent by itself.
            ("__clear_cache", _) => self.values(arguments).map(|[start, end]| self.sequence(start, end))?,
            // Bypassing the cache is only a hint.
            ("nontemporal_load", &[pointer]) => self.target(pointer).map(|place| self.load(place))?,
            ("nontemporal_store", &[value, pointer]) => {
                let target = self.target(pointer)?;
                self.value_as(value, target.ty).map(|value| target.assign(value))?
            }
            ("addressof", &[object]) => self.place(object).map(|place| self.address(place))?,
            _ => return Ok(None),
        }))
    }

    /// `memcpy` and its kin, which yield their first argument.
    fn write_memory(&mut self, intrinsic: Intrinsic, arguments: &[Node]) -> Imported<Expr> {
        let [target, mut source, size] = self.values(arguments)?;
        if intrinsic == Intrinsic::SetMemory {
            let byte = self.unit.types.unsigned(8);
            source = self.force(source, byte);
        }
        let size = self.convert(size, self.common.size);
        let mut block = Block::default();
        let target = self.keep(&mut block, target);
        block.statements.push(self.void_intrinsic(intrinsic, [target.clone(), source, size]).into_stmt());
        Ok(self.finish(block, target))
    }

    /// Of an integer or a pointer, to a power of two.
    fn alignment(&mut self, name: &str, arguments: &[Node]) -> Imported<Expr> {
        let ([value, align], mut block) = (self.values(arguments)?, Block::default());
        let is_pointer = self.unit.types.pointee(value.ty).is_some();
        let ty = if is_pointer { self.common.size } else { value.ty };
        let (value, align) = (self.keep(&mut block, value), self.force(align, ty));
        let number = self.force(value.clone(), ty);
        let is_up = name == "align_up";
        let start = if is_up { self.wrapping(IntegerOperator::Subtract, self.zero(ty), number) } else { number };
        let mask = self.wrapping(IntegerOperator::Subtract, align, self.integer(1, ty));
        let distance = self.wrapping(IntegerOperator::And, start, mask);
        let result = if name == "is_aligned" {
            self.compare(Relation::Equal, distance, self.zero(ty))
        } else if is_pointer {
            let bytes = self.unit.types.pointer_to(self.common.void);
            let (bytes, distance) = (self.force(value, bytes), self.force(distance, self.common.long));
            self.offset(bytes, distance, !is_up)
        } else {
            self.wrapping(if is_up { IntegerOperator::Add } else { IntegerOperator::Subtract }, value, distance)
        };
        Ok(self.finish(block, result))
    }

    fn stack_memory(&mut self, size: Node, align: u32, result: TypeId) -> Imported<Expr> {
        let size = self.value_as(size, self.common.size)?;
        Ok(self.intrinsic(Intrinsic::StackAllocate { align }, vec![size], result))
    }
}
