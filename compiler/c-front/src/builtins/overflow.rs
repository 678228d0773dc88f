//! `__builtin_add_overflow` and its kin, as integer operations that yield a flag.

use typeart_asr::*;

use super::Use;
use crate::clang::Node;
use crate::{Imported, Importer};

impl Importer {
    pub(super) fn overflow_builtin(&mut self, Use { name, arguments, .. }: Use) -> Imported<Option<Expr>> {
        let operators =
            [("add", IntegerOperator::Add), ("sub", IntegerOperator::Subtract), ("mul", IntegerOperator::Multiply)];
        let Some((stem, operator)) = operators.into_iter().find(|(stem, _)| name.contains(stem)) else {
            return Ok(None);
        };
        let has_carry = matches!(name.strip_prefix(stem), Some("c" | "cb" | "cs" | "cl" | "cll"));
        match *arguments {
            [left, right, target] if name.ends_with("_overflow") => {
                self.checked(operator, left, right, target).map(Some)
            }
            [left, right, carry, carry_out] if has_carry => {
                self.with_carry(operator, [left, right, carry], carry_out).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Stores the wrapped result, and yields whether it differs from the exact one.
    fn checked(&mut self, operator: IntegerOperator, left: Node, right: Node, target: Node) -> Imported<Expr> {
        let (left, right, target) = (self.value(left)?, self.value(right)?, self.target(target)?);
        let wide = self.type_for_all([left.ty, right.ty, target.ty])?;
        let (left, right) = (self.force(left, wide), self.force(right, wide));
        let mut block = Block::default();
        let (result, mut overflows) = self.flagged(&mut block, operator, left, right);
        // A `bool` takes the lowest bit, as any narrower type takes the lowest ones.
        let low_bits = match target.ty == self.common.bool {
            true => self.wrapping(IntegerOperator::And, result.clone(), self.integer(1, wide)),
            false => result.clone(),
        };
        let stored = self.force(low_bits, target.ty);
        if target.ty != wide {
            let restored = self.force(stored.clone(), wide);
            overflows = self.or(overflows, self.compare(Relation::NotEqual, restored, result));
        }
        block.statements.push(target.assign(stored).into_stmt());
        Ok(self.finish(block, overflows))
    }

    /// `__builtin_addc(left, right, carry, &carry_out)`
    fn with_carry(&mut self, operator: IntegerOperator, operands: [Node; 3], carry_out: Node) -> Imported<Expr> {
        let ([left, right, carry], carry_out) = (self.values(&operands)?, self.target(carry_out)?);
        let mut block = Block::default();
        let (partial, first) = self.flagged(&mut block, operator, left, right);
        let (result, second) = self.flagged(&mut block, operator, partial, carry);
        let carried = self.force(self.or(first, second), carry_out.ty);
        block.statements.push(carry_out.assign(carried).into_stmt());
        Ok(self.finish(block, result))
    }

    pub(super) fn target(&mut self, pointer: Node) -> Imported<Place> {
        Ok(Place { volatile: self.inner(pointer.ty())?.is_volatile(), ..self.pointee(pointer)? })
    }

    /// The result, and whether it overflowed its type; both valid once `block` has run.
    fn flagged(&mut self, block: &mut Block, operator: IntegerOperator, left: Expr, right: Expr) -> (Expr, Expr) {
        let ty = left.ty;
        let is_signed = self.unit.types.integer(ty).is_some_and(IntegerType::is_signed);
        let flag = if is_signed { Flag::SignedOverflow } else { Flag::UnsignedOverflow };
        let into = self.unit.symbols.add(Symbol::temporary("overflows", self.common.bool, self.here));
        block.symbols.push(into);
        let checks = Some(Box::new(Checks { yields: vec![FlagOutput { flag, into }], ..Checks::default() }));
        let (left, right) = (Box::new(left), Box::new(right));
        let result = self.make(ExprKind::IntegerOp { operator, left, right, overflow: Overflow::Wraps, checks }, ty);
        (self.keep(block, result), self.load(self.variable(into)))
    }

    /// The narrowest standard integer type that holds every value of these.
    fn type_for_all(&mut self, types: [TypeId; 3]) -> Imported<TypeId> {
        if types.iter().all(|&ty| ty == types[0] && ty != self.common.bool) {
            return Ok(types[0]);
        }
        let integers =
            types.map(|ty| self.unit.types.integer(ty).unwrap_or(IntegerType::plain(Signedness::Unsigned, 1)));
        let is_signed = integers.iter().any(|integer| integer.is_signed());
        let needed = integers.iter().map(|integer| integer.bits + u16::from(is_signed && !integer.is_signed()));
        match needed.fold(8, u16::max).next_power_of_two() {
            129.. => self.gap("a checked operation on unsigned 128-bit and signed integers"),
            bits if is_signed => Ok(self.unit.types.signed(bits)),
            bits => Ok(self.unit.types.unsigned(bits)),
        }
    }
}
