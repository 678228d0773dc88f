//! A C expression as text, with what is needed to make it part of a larger one.

use std::fmt::{self, Display};
use std::ops::BitOr;

use typeart_asr::{Id, Location, SymbolId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Assignment,
    Conditional,
    Or,
    And,
    Bitwise,
    Comparison,
    Shift,
    Sum,
    Product,
    Prefix,
    Postfix,
}

/// Sets of storage: one bit for all that a pointer can reach, and the others shared among the remaining locals.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Effects {
    pub reads: u64,
    pub writes: u64,
}

impl Effects {
    pub const MEMORY: u64 = 1;
    pub const CALL: Self = Self { reads: Self::MEMORY, writes: Self::MEMORY };
    pub const ANY: Self = Self { reads: u64::MAX, writes: u64::MAX };

    pub fn storage_of(local: SymbolId) -> u64 {
        2 << (local.index() % 63)
    }

    /// Whether it can matter which of the two comes first.
    pub fn conflicts_with(self, other: Self) -> bool {
        self.writes & (other.reads | other.writes) != 0 || self.reads & other.writes != 0
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { reads: self.reads | other.reads, writes: self.writes | other.writes }
    }
}

/// Its C type is its ASR type, or `int` if that is what the ASR type is promoted to.
#[derive(Clone)]
pub(crate) struct Value {
    pub text: String,
    pub precedence: Precedence,
    pub effects: Effects,
    /// Where the calls in it stand.
    pub call: Option<Location>,
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Value {
    pub fn new(text: impl Into<String>, precedence: Precedence) -> Self {
        Self { text: text.into(), precedence, effects: Effects::default(), call: None }
    }

    pub fn atom(text: impl Into<String>) -> Self {
        Self::new(text, Precedence::Postfix)
    }

    /// Stands for an expression of type `void`, whose statements have been printed.
    pub fn nothing() -> Self {
        Self::atom("")
    }

    pub fn has_effect(&self) -> bool {
        self.effects.writes != 0
    }

    pub fn doing(mut self, effects: Effects) -> Self {
        self.effects = self.effects | effects;
        self
    }

    /// In parentheses, unless it binds at least so tightly.
    pub fn binding(self, least: Precedence) -> Self {
        if self.precedence >= least { self } else { self.inside("(", ")") }
    }

    /// Between brackets of some kind.
    pub fn inside(self, before: &str, after: &str) -> Self {
        Self { text: format!("{before}{}{after}", self.text), precedence: Precedence::Postfix, ..self }
    }

    pub fn prefixed(self, operator: &str) -> Self {
        let would_merge = operator == "-" && self.text.starts_with('-');
        let operand = if would_merge { self.inside("(", ")") } else { self.binding(Precedence::Prefix) };
        Self { precedence: Precedence::Prefix, ..operand.inside(operator, "") }
    }

    pub fn cast(self, ty: &str) -> Self {
        self.prefixed(&format!("({ty})"))
    }

    pub fn suffixed(self, suffix: &str) -> Self {
        self.binding(Precedence::Postfix).inside("", suffix)
    }

    pub fn indexed(self, index: Self) -> Self {
        self.binding(Precedence::Postfix).followed_by("[", index).inside("", "]")
    }

    pub fn called_with(self, arguments: impl IntoIterator<Item = Self>) -> Self {
        self.binding(Precedence::Postfix).followed_by("(", Self::list(arguments)).inside("", ")")
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        items.into_iter().reduce(|list, item| list.followed_by(", ", item)).unwrap_or_else(Self::nothing)
    }

    /// It also sets the parentheses that readers expect, around a sum in a shift for one.
    pub fn binary(self, operator: &str, right: Self) -> Self {
        use Precedence::*;
        let (precedence, of_left, of_right) = match operator {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "<<" | ">>" => (Shift, Prefix, Prefix),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => (Comparison, Shift, Shift),
            "&" | "|" | "^" => (Bitwise, Prefix, Prefix),
            "&&" => (And, And, Bitwise),
            "||" => (Or, if self.precedence == Or { Or } else { Bitwise }, Bitwise),
            _ => (Assignment, Prefix, Assignment),
        };
        Self { precedence, ..self.binding(of_left).followed_by(&format!(" {operator} "), right.binding(of_right)) }
    }

    pub fn choosing(self, then: Self, otherwise: Self) -> Self {
        let start = self.binding(Precedence::Or).followed_by(" ? ", then.binding(Precedence::Or));
        let whole = start.followed_by(" : ", otherwise.binding(Precedence::Conditional));
        Self { precedence: Precedence::Conditional, ..whole }
    }

    fn followed_by(mut self, separator: &str, next: Self) -> Self {
        self.text.extend([separator, &next.text]);
        Self { effects: self.effects | next.effects, call: self.call.or(next.call), ..self }
    }
}
