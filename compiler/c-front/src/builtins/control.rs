//! Built-ins about control flow, frames, variadic arguments and what the optimiser knows.

use typeart_asr::*;

use super::Use;
use crate::clang::{Node, setting};
use crate::{Imported, Importer};

impl Importer {
    pub(super) fn control_builtin(&mut self, Use { name, decl, arguments, result }: Use) -> Imported<Option<Expr>> {
        Ok(Some(match (name, arguments) {
            ("expect", _) => self.expectation(arguments)?,
            ("expect_with_probability", [value, likely, _]) => self.expectation(&[*value, *likely])?,
            ("unpredictable" | "assume_aligned" | "extract_return_addr" | "frob_return_addr", [value, others @ ..]) => {
                let value = self.value(*value)?;
                self.with_effects(value, others)?
            }
            ("assume", &[condition]) if condition.has_side_effects() => self.integer(0, self.common.int),
            ("assume", &[condition]) => {
                self.condition(condition).map(|it| self.void_intrinsic(Intrinsic::Assume, [it]))?
            }
            ("constant_p", &[operand]) => self.constancy(operand, result)?,
            ("trap", []) => self.void_intrinsic(Intrinsic::Trap, []),
            ("debugtrap", []) => self.void_intrinsic(Intrinsic::Breakpoint, []),
            ("unreachable", []) => self.void_intrinsic(Intrinsic::Unreachable, []),
            ("setjmp", _) if decl.name().starts_with("__builtin_") => {
                self.values::<1>(arguments).map(|words| self.intrinsic(Intrinsic::SaveContext, words.into(), result))?
            }
            ("longjmp", &[words, _]) if decl.name().starts_with("__builtin_") => {
                self.value(words).map(|words| self.void_intrinsic(Intrinsic::RestoreContext, [words]))?
            }
            ("flt_rounds", []) => self.intrinsic(Intrinsic::RoundingMode, Vec::new(), result),
            ("readcyclecounter", []) => self.intrinsic(Intrinsic::ReadCycleCounter, Vec::new(), result),
            ("frame_address", &[up]) => {
                self.number(up).map(|up| self.intrinsic(Intrinsic::FrameAddress(up), Vec::new(), result))?
            }
            ("return_address", &[up]) => {
                self.number(up).map(|up| self.intrinsic(Intrinsic::ReturnAddress(up), Vec::new(), result))?
            }
            ("va_start" | "c23_va_start" | "stdarg_start", &[list, ..]) => {
                self.value(list).map(|list| self.void_intrinsic(Intrinsic::StartArguments, [list]))?
            }
            ("va_end", _) => {
                self.values::<1>(arguments).map(|list| self.void_intrinsic(Intrinsic::EndArguments, list))?
            }
            ("va_copy", _) => {
                self.values::<2>(arguments).map(|lists| self.void_intrinsic(Intrinsic::CopyArguments, lists))?
            }
            _ => return Ok(None),
        }))
    }

    fn expectation(&mut self, arguments: &[Node]) -> Imported<Expr> {
        let [value, likely] = self.values(arguments)?;
        Ok(if likely.value.is_some() && !setting::optimises() {
            value
        } else {
            self.like_first(Intrinsic::Expect, [value, likely])
        })
    }

    /// `__builtin_constant_p`, where Clang could not tell at once.
    fn constancy(&mut self, operand: Node, result: TypeId) -> Imported<Expr> {
        let ty = self.value_type(operand.ty())?;
        let is_number = matches!(self.unit.types[ty], Type::Bool | Type::Integer(_) | Type::Real(_));
        if !is_number || operand.has_side_effects() {
            return Ok(self.integer(0, result));
        }
        self.value(operand).map(|value| self.intrinsic(Intrinsic::IsConstant, vec![value], self.common.bool))
    }
}
