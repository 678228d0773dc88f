//! The verifier. Whatever it accepts can be lowered.
//!
//! | File | Invariants |
//! |---|---|
//! | `references` | every id names an entry; nodes nest at most [`MAX_DEPTH`] deep |
//! | `types` | types are unique, well formed and built from earlier ones; fields lie inside their record; no record contains itself |
//! | `symbols` | a symbol's type, linkage and ABI suit its kind; linker names are unique; one definition each; data is constant |
//! | `scopes` | a local or label belongs to one scope, and is named only inside it |
//! | `statements` | conditions are `bool`; `Break`, `Continue`, cases and `Return` fit what surrounds them; one declaration each |
//! | `jumps` | a label marks one position; no jump enters an expression or bypasses a `Defer` or a run-time length |
//! | `expressions`, `operators`, `intrinsics` | operands and results have the types that their node states |
//! | `places` | a place has the type of what it names; initialisers and constants fit their type |
//! | `flags`, `lambda`, `tracking`, `hosted` | the rules of the nodes of the same name |

/// Fails with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::verify::Violation::new(format!($($message)+)));
        }
    };
}

mod expressions;
mod flags;
mod hosted;
mod intrinsics;
mod jumps;
mod lambda;
mod operators;
mod places;
mod references;
mod scopes;
mod statements;
mod symbols;
mod tracking;
mod types;

use std::ops::Deref;

use crate::*;
use types::Class;

/// Proof that a unit has passed [`verify`]. Back ends take this, so unverified input cannot reach them.
#[derive(Clone, Copy, Debug)]
pub struct Verified<'a>(&'a Unit);

impl<'a> Verified<'a> {
    pub fn unit(self) -> &'a Unit {
        self.0
    }
}

impl Deref for Verified<'_> {
    type Target = Unit;

    fn deref(&self) -> &Unit {
        self.0
    }
}

/// The first invariant found broken, with the symbol and source location where they are known.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    pub message: String,
}

/// A deeply nested unit needs [`with_deep_stack`].
pub fn verify(unit: &Unit) -> Result<Verified<'_>, VerifyError> {
    let outcome = references::check(unit).and_then(|taken_labels| {
        types::check(&unit.types)?;
        let scopes = scopes::Scopes::new(unit.symbols.len());
        Verifier { unit, types: &unit.types, scopes, taken_labels, frame: statements::Frame::default() }.unit()
    });
    outcome.map(|()| Verified(unit)).map_err(|violation| violation.into_error(unit))
}

struct Verifier<'a> {
    unit: &'a Unit,
    types: &'a TypeTable,
    scopes: scopes::Scopes,
    taken_labels: references::TakenLabels,
    /// Of the innermost function or lambda.
    frame: statements::Frame,
}

impl Verifier<'_> {
    fn type_name(&self, ty: TypeId) -> String {
        type_name(self.types, ty)
    }

    fn name(&self, symbol: SymbolId) -> &str {
        &self.unit.symbols[symbol].name
    }

    fn fail<T>(&self, message: &str) -> Checked<T> {
        Err(Violation::new(message.to_owned()))
    }

    fn same(&self, what: &str, found: TypeId, wanted: TypeId) -> Checked {
        ensure!(found == wanted, "{what} has the type {}, not {}", self.type_name(found), self.type_name(wanted));
        Ok(())
    }

    fn is(&self, what: &str, found: TypeId, class: Class) -> Checked {
        let holds = class.holds(self.types, found);
        ensure!(holds, "{what} has the type {}, which is not {}", self.type_name(found), class.description());
        Ok(())
    }

    /// Verifies an operand, and that its type is this one.
    fn typed(&mut self, what: &str, operand: &Expr, wanted: TypeId) -> Checked {
        self.expr(operand)?;
        self.same(what, operand.ty, wanted)
    }

    /// Verifies an operand, and that its type is of this class.
    fn operand(&mut self, what: &str, operand: &Expr, class: Class) -> Checked {
        self.expr(operand)?;
        self.is(what, operand.ty, class)
    }
}

fn type_name(types: &TypeTable, ty: TypeId) -> String {
    format!("%{}", text::type_labels(types)[ty.index()])
}

type Checked<T = ()> = Result<T, Violation>;

/// Boxed, because every level of the recursion holds room for several.
struct Violation(Box<Details>);

struct Details {
    message: String,
    location: Option<Location>,
    symbol: Option<SymbolId>,
}

impl Violation {
    #[cold]
    fn new(message: String) -> Self {
        Self(Box::new(Details { message, location: None, symbol: None }))
    }

    /// The innermost known location is the one that stays.
    fn at(mut self, location: Location) -> Self {
        self.0.location = self.0.location.or((location.line != 0).then_some(location));
        self
    }

    fn within(mut self, symbol: SymbolId) -> Self {
        self.0.symbol.get_or_insert(symbol);
        self
    }

    fn into_error(self, unit: &Unit) -> VerifyError {
        let Details { message, location, symbol } = *self.0;
        let location = location.map(|location| format!("{}: ", unit.describe(location))).unwrap_or_default();
        let symbol = symbol.map(|symbol| format!("in `{}`: ", unit.symbols[symbol].name)).unwrap_or_default();
        VerifyError { message: format!("{location}{symbol}{message}") }
    }
}
