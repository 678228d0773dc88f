//! Built-in functions, and the library functions that Clang treats as such.

mod atomics;
mod bits;
mod control;
mod memory;
mod overflow;
mod reals;

use typeart_asr::*;

use crate::clang::{Decl, Node};
use crate::{Imported, Importer};

/// A call of a built-in.
#[derive(Clone, Copy)]
struct Use<'a> {
    /// Without `__builtin_`.
    name: &'a str,
    decl: Decl,
    arguments: &'a [Node],
    result: TypeId,
}

/// Nothing if the built-in is not of this family.
type Family = fn(&mut Importer, Use) -> Imported<Option<Expr>>;

const FAMILIES: [Family; 7] = [
    Importer::memory_builtin,
    Importer::control_builtin,
    Importer::math_builtin,
    Importer::real_builtin,
    Importer::bit_builtin,
    Importer::overflow_builtin,
    Importer::sync_builtin,
];

impl Importer {
    /// What a call stands for; nothing if it stays a call of a library function.
    pub(crate) fn builtin(
        &mut self,
        decl: Decl,
        call: Node,
        arguments: &[Node],
        result: TypeId,
    ) -> Imported<Option<Expr>> {
        if matches!(self.unit.types[result], Type::Bool | Type::Integer(_) | Type::Real(_))
            && let Some(constant) = self.folded(call, result)?
        {
            return Ok(Some(constant));
        }
        // An `asm` label asks for that very function.
        if decl.has_attribute("AsmLabel") && decl.is_library_builtin() {
            return Ok(None);
        }
        let full_name = decl.name();
        let name = full_name.strip_prefix("__builtin_").unwrap_or(&full_name);
        for family in FAMILIES {
            if let Some(inline) = family(self, Use { name, decl, arguments, result })? {
                return Ok(Some(inline));
            }
        }
        if decl.is_library_builtin() { Ok(None) } else { self.gap(format!("the built-in `{full_name}`")) }
    }

    fn values<const N: usize>(&mut self, arguments: &[Node]) -> Imported<[Expr; N]> {
        let values = arguments.iter().map(|&argument| self.value(argument)).collect::<Imported<Vec<_>>>()?;
        values.try_into().or_else(|_| self.gap("a built-in with this number of arguments"))
    }

    /// An argument that must be an integer constant.
    fn number(&mut self, argument: Node) -> Imported<u32> {
        let number = self.constant(argument, self.common.long)?.integer_value();
        number.and_then(|number| u32::try_from(number).ok()).map_or_else(|| self.gap("this argument of a built-in"), Ok)
    }

    fn void_intrinsic(&self, intrinsic: Intrinsic, arguments: impl Into<Vec<Expr>>) -> Expr {
        self.intrinsic(intrinsic, arguments.into(), self.common.void)
    }

    /// One whose result has the type of its first argument.
    fn like_first<const N: usize>(&self, intrinsic: Intrinsic, arguments: [Expr; N]) -> Expr {
        let ty = arguments[0].ty;
        self.intrinsic(intrinsic, arguments.into(), ty)
    }

    /// `value`, with the other arguments evaluated after it for their effects.
    fn with_effects(&mut self, value: Expr, others: &[Node]) -> Imported<Expr> {
        if !others.iter().any(|other| other.has_side_effects()) {
            return Ok(value);
        }
        let mut block = Block::default();
        let value = self.keep(&mut block, value);
        for &other in others {
            block.statements.push(self.effects_of(other)?.into_stmt());
        }
        Ok(self.finish(block, value))
    }
}
