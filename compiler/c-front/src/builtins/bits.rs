//! Built-ins on the bits of an integer.

use typeart_asr::*;

use super::Use;
use crate::clang::Node;
use crate::{Imported, Importer};

impl Importer {
    pub(super) fn bit_builtin(&mut self, Use { name, arguments, result, .. }: Use) -> Imported<Option<Expr>> {
        let stem = ["ll", "l", "s", "g", "8", "16", "32", "64"].iter().filter_map(|suffix| name.strip_suffix(suffix));
        for stem in std::iter::once(name).chain(stem) {
            if let Some(value) = self.bit_operation(stem, arguments, result)? {
                // A count is an `int`, whatever was counted.
                return Ok(Some(self.force(value, result)));
            }
        }
        Ok(None)
    }

    fn bit_operation(&mut self, stem: &str, arguments: &[Node], result: TypeId) -> Imported<Option<Expr>> {
        let simple = match stem {
            "clz" => Intrinsic::CountLeadingZeros,
            "ctz" => Intrinsic::CountTrailingZeros,
            "popcount" | "parity" => Intrinsic::CountOnes,
            "bswap" => Intrinsic::SwapBytes,
            "bitreverse" => Intrinsic::ReverseBits,
            "rotateleft" => Intrinsic::RotateLeft,
            "rotateright" => Intrinsic::RotateRight,
            "abs" | "labs" | "llabs" => Intrinsic::Absolute(self.overflow_of(result)),
            "ffs" => return self.first_set_bit(arguments).map(Some),
            "clrsb" => return self.redundant_sign_bits(arguments).map(Some),
            _ => return Ok(None),
        };
        let Some((&first, rest)) = arguments.split_first() else { return Ok(None) };
        let value = self.value(first)?;
        let ty = value.ty;
        if self.unit.types.integer(ty).is_none_or(|integer| stem == "bswap" && integer.bits % 16 != 0) {
            return self.gap(format!("`{stem}` of this type"));
        }
        Ok(Some(match (stem, rest) {
            ("rotateleft" | "rotateright", &[amount]) => {
                let amount = self.value(amount)?;
                let amount = self.force(amount, ty);
                self.like_first(simple, [value, amount])
            }
            // The second argument of the generic forms is the answer for zero.
            ("clz" | "ctz", &[for_zero]) => {
                let mut block = Block::default();
                let (value, for_zero) = (self.keep(&mut block, value), self.value_as(for_zero, result)?);
                let for_zero = self.keep(&mut block, for_zero);
                let count = self.force(self.like_first(simple, [value.clone()]), result);
                self.finish(block, self.choose(self.compare(Relation::Equal, value, self.zero(ty)), for_zero, count))
            }
            ("parity", []) => {
                self.wrapping(IntegerOperator::And, self.like_first(simple, [value]), self.integer(1, ty))
            }
            (_, []) => self.like_first(simple, [value]),
            _ => return self.gap(format!("`{stem}` with this number of arguments")),
        }))
    }

    /// `x ? ctz(x) + 1 : 0`
    fn first_set_bit(&mut self, arguments: &[Node]) -> Imported<Expr> {
        let ([value], mut block) = (self.values(arguments)?, Block::default());
        let (ty, value) = (value.ty, self.keep(&mut block, value));
        let zeros = self.like_first(Intrinsic::CountTrailingZeros, [value.clone()]);
        let position = self.wrapping(IntegerOperator::Add, zeros, self.integer(1, ty));
        Ok(self.finish(
            block,
            self.choose(self.compare(Relation::NotEqual, value, self.zero(ty)), position, self.zero(ty)),
        ))
    }

    /// `clz((x < 0 ? ~x : x) << 1 | 1)`
    fn redundant_sign_bits(&mut self, arguments: &[Node]) -> Imported<Expr> {
        let ([value], mut block) = (self.values(arguments)?, Block::default());
        let (ty, value) = (value.ty, self.keep(&mut block, value));
        let is_negative = self.compare(Relation::Less, value.clone(), self.zero(ty));
        let magnitude = self.choose(is_negative, self.complement(value.clone()), value);
        let bits = self.unit.types.integer(ty).map_or(64, |integer| integer.bits);
        let unsigned = self.unit.types.unsigned(bits);
        let (magnitude, one) = (self.force(magnitude, unsigned), self.integer(1, unsigned));
        let marked =
            self.wrapping(IntegerOperator::Or, self.wrapping(IntegerOperator::ShiftLeft, magnitude, one.clone()), one);
        Ok(self.finish(block, self.like_first(Intrinsic::CountLeadingZeros, [marked])))
    }
}
