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

    fn stack_memory(&mut self, size: Node, align: u32, result: TypeId) -> Imported<Expr> {
        let size = self.value_as(size, self.common.size)?;
        Ok(self.intrinsic(Intrinsic::StackAllocate { align }, vec![size], result))
    }
}
