//! Built-ins on reals and complex numbers.

use typeart_asr::*;

use super::Use;
use crate::clang::Node;
use crate::{Imported, Importer};

// The bits of `Intrinsic::IsClass`.
const SIGNALLING: u32 = 0x001;
const NAN: u32 = 0x003;
const NEGATIVE_INFINITY: u32 = 0x004;
const INFINITE: u32 = 0x204;
const NORMAL: u32 = 0x108;
const SUBNORMAL: u32 = 0x090;
const ZERO: u32 = 0x060;
const FINITE: u32 = NORMAL | SUBNORMAL | ZERO;

/// The name, and what it is without the suffix of a type.
fn stems(name: &str) -> impl Iterator<Item = &str> {
    ["", "f", "l", "f16", "f128"].into_iter().filter_map(|suffix| name.strip_suffix(suffix))
}

impl Importer {
    /// A function of `math.h` that Clang knows not to touch `errno`.
    pub(super) fn math_builtin(&mut self, Use { name, decl, arguments, result }: Use) -> Imported<Option<Expr>> {
        let Some(function) = stems(name).find_map(math_function).filter(|_| decl.has_attribute("Const")) else {
            return Ok(None);
        };
        let arguments = arguments.iter().map(|&argument| self.value(argument)).collect::<Imported<_>>()?;
        Ok(Some(self.intrinsic(Intrinsic::Math(function), arguments, result)))
    }

    pub(super) fn real_builtin(&mut self, Use { name, arguments, result, .. }: Use) -> Imported<Option<Expr>> {
        for stem in stems(name) {
            if let Some(value) = self.real_operation(stem, arguments, result)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    fn real_operation(&mut self, stem: &str, arguments: &[Node], result: TypeId) -> Imported<Option<Expr>> {
        if let Some(mask) = class_mask(stem) {
            return self.values(arguments).map(|[value]| Some(self.is_class(value, mask)));
        }
        let mut block = Block::default();
        let value = match (stem, arguments) {
            ("isfpclass", &[value, mask]) => {
                let (value, mask) = (self.value(value)?, self.number(mask)?);
                if !matches!(self.unit.types[value.ty], Type::Real(_)) {
                    return self.gap("the class of a vector's lanes");
                }
                self.is_class(value, mask)
            }
            ("isinf_sign", _) => {
                let [value] = self.kept_values(&mut block, arguments)?;
                let is_negative = self.is_class(value.clone(), NEGATIVE_INFINITY);
                let sign = self.choose(is_negative, self.integer(-1, result), self.integer(1, result));
                self.choose(self.is_class(value, INFINITE), sign, self.zero(result))
            }
            ("fpclassify", _) => {
                let [nan, infinite, normal, subnormal, zero, value] = self.kept_values(&mut block, arguments)?;
                let answers = [(NAN, nan), (INFINITE, infinite), (NORMAL, normal), (SUBNORMAL, subnormal)];
                let decide =
                    |otherwise, (mask, answer)| self.choose(self.is_class(value.clone(), mask), answer, otherwise);
                answers.into_iter().rfold(zero, decide)
            }
            ("signbit", _) => {
                let [value] = self.values(arguments)?;
                let (one, zero) = (Expr::literal(Constant::real(1.0), value.ty, self.here), self.zero(value.ty));
                self.compare(
                    Relation::Less,
                    self.like_first(Intrinsic::Math(MathFunction::Copysign), [one, value]),
                    zero,
                )
            }
            ("isgreater" | "isgreaterequal" | "isless" | "islessequal" | "islessgreater" | "isunordered", _) => {
                let [left, right] = self.kept_values(&mut block, arguments)?;
                self.quiet_comparison(stem, left, right)
            }
            ("creal" | "cimag", &[value]) => {
                let value = self.value(value)?;
                let [real, imaginary] = self.complex_parts(&mut block, value);
                if stem == "creal" { real } else { imaginary }
            }
            ("conj", &[value]) => self.value(value).map(|value| self.sign_change("~", value))?,
            ("complex", _) => self.values(arguments).map(|[real, imaginary]| self.complex(real, imaginary, result))?,
            _ => return Ok(None),
        };
        Ok(Some(self.finish(block, value)))
    }

    fn kept_values<const N: usize>(&mut self, block: &mut Block, arguments: &[Node]) -> Imported<[Expr; N]> {
        Ok(self.values(arguments)?.map(|value| self.keep(block, value)))
    }

    fn is_class(&self, value: Expr, mask: u32) -> Expr {
        self.intrinsic(Intrinsic::IsClass(mask), vec![value], self.common.bool)
    }

    fn quiet_comparison(&self, name: &str, left: Expr, right: Expr) -> Expr {
        let compare = |relation| self.compare(relation, left.clone(), right.clone());
        let is_nan = |value: &Expr| self.compare(Relation::NotEqual, value.clone(), value.clone());
        match name {
            "isgreater" => compare(Relation::Greater),
            "isgreaterequal" => compare(Relation::GreaterOrEqual),
            "isless" => compare(Relation::Less),
            "islessequal" => compare(Relation::LessOrEqual),
            "islessgreater" => self.or(compare(Relation::Less), compare(Relation::Greater)),
            _ => self.or(is_nan(&left), is_nan(&right)),
        }
    }
}

fn class_mask(stem: &str) -> Option<u32> {
    Some(match stem {
        "isnan" => NAN,
        "issignaling" => SIGNALLING,
        "isinf" => INFINITE,
        "isfinite" | "finite" | "__finite" => FINITE,
        "isnormal" => NORMAL,
        "issubnormal" => SUBNORMAL,
        "iszero" => ZERO,
        _ => return None,
    })
}

fn math_function(stem: &str) -> Option<MathFunction> {
    use MathFunction::*;
    Some(match stem {
        "acos" => Acos,
        "asin" => Asin,
        "atan" => Atan,
        "atan2" => Atan2,
        "ceil" => Ceil,
        "copysign" => Copysign,
        "cos" => Cos,
        "cosh" => Cosh,
        "exp" => Exp,
        "exp2" => Exp2,
        "exp10" => Exp10,
        "fabs" => Fabs,
        "floor" => Floor,
        "fma" => Fma,
        "fmax" => Fmax,
        "fmin" => Fmin,
        "fmod" => Fmod,
        "ldexp" => Ldexp,
        "log" => Log,
        "log2" => Log2,
        "log10" => Log10,
        "lrint" | "llrint" => Lrint,
        "lround" | "llround" => Lround,
        "nearbyint" => Nearbyint,
        "pow" => Pow,
        "powi" => Powi,
        "rint" => Rint,
        "round" => Round,
        "roundeven" => Roundeven,
        "sin" => Sin,
        "sinh" => Sinh,
        "sqrt" => Sqrt,
        "tan" => Tan,
        "tanh" => Tanh,
        "trunc" => Trunc,
        _ => return None,
    })
}
