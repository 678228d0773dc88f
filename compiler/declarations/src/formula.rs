//! Arithmetic on a call's arguments, written as in C. All numbers are signed and have 64 bits.

/// How many operands a formula may have, with the names in it written out. It bounds the code at each call.
const LARGEST: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    Number(i64),
    Argument(usize),
    Binary(Box<Formula>, Operator, Box<Formula>),
    /// The second if the first is not 0, and else the third.
    Conditional(Box<[Formula; 3]>),
}

/// A comparison gives 0 or 1. Dividing by 0 gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Equal,
    Less,
}

type Parsed = Result<Formula, String>;
type Combine = fn(Formula, Formula) -> Formula;

/// From the loosest to the tightest.
const LEVELS: &[&[(&str, Combine)]] = &[
    &[("||", |left, right| left.choose(Formula::Number(1), right.not().not()))],
    &[("&&", Formula::and)],
    &[
        ("==", |left, right| left.with(Operator::Equal, right)),
        ("!=", |left, right| left.with(Operator::Equal, right).not()),
    ],
    &[
        ("<=", |left, right| right.with(Operator::Less, left).not()),
        (">=", |left, right| left.with(Operator::Less, right).not()),
        ("<", |left, right| left.with(Operator::Less, right)),
        (">", |left, right| right.with(Operator::Less, left)),
    ],
    &[("+", |left, right| left.with(Operator::Add, right)), ("-", |left, right| left.with(Operator::Subtract, right))],
    &[
        ("*", |left, right| left.with(Operator::Multiply, right)),
        ("/", |left, right| left.with(Operator::Divide, right)),
    ],
];

impl Formula {
    /// `meaning` gives what a name stands for, or says why it is unknown.
    pub fn parse(text: &str, meaning: &dyn Fn(&str) -> Parsed) -> Parsed {
        let mut parser = Parser { rest: text, meaning, operands: 0 };
        let formula = parser.conditional()?;
        if parser.rest.trim().is_empty() { Ok(formula) } else { Err(parser.expected("an operator")) }
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Number(1), only) | (only, Self::Number(1)) => only.not().not(),
            (left, right) => left.choose(right.not().not(), Self::Number(0)),
        }
    }

    pub fn arguments(&self) -> Vec<usize> {
        match self {
            Self::Argument(position) => vec![*position],
            _ => self.parts().into_iter().flat_map(Self::arguments).collect(),
        }
    }

    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Number(_) | Self::Argument(_) => Vec::new(),
            Self::Binary(left, _, right) => vec![left, right],
            Self::Conditional(parts) => parts.iter().collect(),
        }
    }

    fn leaves(&self) -> usize {
        self.parts().into_iter().map(Self::leaves).sum::<usize>().max(1)
    }

    fn with(self, operator: Operator, right: Self) -> Self {
        Self::Binary(Box::new(self), operator, Box::new(right))
    }

    fn choose(self, then: Self, otherwise: Self) -> Self {
        Self::Conditional(Box::new([self, then, otherwise]))
    }

    fn not(self) -> Self {
        match self {
            Self::Number(number) => Self::Number((number == 0).into()),
            formula => formula.with(Operator::Equal, Self::Number(0)),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Number(number) => Self::Number(number.wrapping_neg()),
            formula => Self::Number(0).with(Operator::Subtract, formula),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    meaning: &'a dyn Fn(&str) -> Parsed,
    operands: usize,
}

impl<'a> Parser<'a> {
    fn takes(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, token: &str) -> Result<(), String> {
        if self.takes(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn conditional(&mut self) -> Parsed {
        let condition = self.binary(LEVELS)?;
        if !self.takes("?") {
            return Ok(condition);
        }
        let then = self.conditional()?;
        self.require(":")?;
        Ok(condition.choose(then, self.conditional()?))
    }

    fn binary(&mut self, levels: &[&[(&str, Combine)]]) -> Parsed {
        let Some((operators, tighter)) = levels.split_first() else { return self.operand() };
        let mut left = self.binary(tighter)?;
        while let Some((_, combine)) = operators.iter().find(|(token, _)| self.takes(token)) {
            left = combine(left, self.binary(tighter)?);
        }
        Ok(left)
    }

    fn count(&mut self, operands: usize) -> Result<(), String> {
        self.operands += operands;
        if self.operands <= LARGEST { Ok(()) } else { Err(format!("a formula may have at most {LARGEST} operands")) }
    }

    fn operand(&mut self) -> Parsed {
        self.count(1)?;
        if self.takes("-") {
            return self.operand().map(Formula::negated);
        }
        if self.takes("!") {
            return self.operand().map(Formula::not);
        }
        if self.takes("(") {
            return self.conditional().and_then(|inner| self.require(")").map(|()| inner));
        }
        if self.takes("'") {
            let character =
                self.rest.bytes().next().filter(u8::is_ascii).ok_or_else(|| self.expected("a character"))?;
            self.rest = &self.rest[1..];
            return self.require("'").map(|()| Formula::Number(character.into()));
        }
        let formula = match self.word() {
            "" => return Err(self.expected("a number or a name")),
            word if word.starts_with(|first: char| first.is_ascii_digit()) => {
                let number = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| i64::from_str_radix(hex, 16));
                Formula::Number(number.map_err(|_| format!("`{word}` is not a whole number of 64 bits"))?)
            }
            word if self.takes("(") => self.function(word)?,
            word => (self.meaning)(word)?,
        };
        self.count(formula.leaves() - 1).map(|()| formula)
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    fn function(&mut self, name: &str) -> Parsed {
        let first = self.conditional()?;
        let (second, takes_less) = match name {
            "abs" => (first.clone().negated(), false),
            "min" | "max" => (self.require(",").and_then(|()| self.conditional())?, name == "min"),
            _ => return Err(format!("unknown function `{name}`; there are `abs`, `min` and `max`")),
        };
        self.require(")")?;
        let is_less = first.clone().with(Operator::Less, second.clone());
        Ok(if takes_less { is_less.choose(first, second) } else { is_less.choose(second, first) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(formula: &Formula) -> i64 {
        match formula {
            Formula::Number(number) => *number,
            Formula::Argument(_) => -7,
            Formula::Conditional(parts) => value(&parts[if value(&parts[0]) == 0 { 2 } else { 1 }]),
            Formula::Binary(left, operator, right) => match (value(left), operator, value(right)) {
                (left, Operator::Add, right) => left + right,
                (left, Operator::Subtract, right) => left - right,
                (left, Operator::Multiply, right) => left * right,
                (left, Operator::Divide, right) => left / right,
                (left, Operator::Equal, right) => (left == right).into(),
                (left, Operator::Less, right) => (left < right).into(),
            },
        }
    }

    fn evaluate(text: &str) -> Result<i64, String> {
        let meaning = |name: &str| if name == "n" { Ok(Formula::Argument(0)) } else { Err(format!("no {name}")) };
        Formula::parse(text, &meaning).map(|formula| value(&formula))
    }

    #[test]
    fn formulas_mean_what_they_do_in_c() {
        let cases = [
            ("1 + 2 * 3 - 4 - 1", 2),
            ("n * (n + 1) / 2", 21),
            ("abs(n) + min(n, 0x10) * max(2, n)", -7),
            ("n <= -7 && n >= -7 && !(n < -7 || n > -7) && n", 1),
            ("n != n || n", 1),
            ("n == 1 ? 5 : n ? 'N' : 7", 78),
        ];
        for (text, expected) in cases {
            assert_eq!(evaluate(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_bad_formula_is_refused_with_the_cause() {
        let cases = [
            ("n +", "expected a number or a name at the end"),
            ("n n", "expected an operator at `n`"),
            ("(n", "expected `)` at the end"),
            ("m", "no m"),
            ("'é'", "expected a character"),
            ("sqrt(n)", "unknown function `sqrt`"),
            ("99999999999999999999", "not a whole number"),
            (&"(".repeat(100_000), "at most 256 operands"),
            (&format!("{}n{}", "abs(".repeat(40), ")".repeat(40)), "at most 256 operands"),
        ];
        for (text, cause) in cases {
            assert!(evaluate(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
