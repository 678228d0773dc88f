//! Behaviours: a friendlier layer over rewriting ASR. `docs/plugins.md` is its tutorial.
//!
//! A [`Behaviour`] claims variables by their type, and gives a [`Handler`] for each. [`apply`] calls that handler at
//! each event in the variable's life, with a [`Site`] through which it adds code. [`plugin`] makes behaviours into a
//! program for `--typeart-plugin`.

#![forbid(unsafe_code)]

mod builder;
mod events;
mod expressions;
mod lifted;
pub mod plugin;
mod scopes;
mod site;
mod survey;
mod walker;

pub use builder::Builder;
pub use events::{Argument, Indexing, Iteration, Usage, Variable};
pub use site::Site;
pub use typeart_asr as asr;
pub use typeart_rt_abi::entries::Entry;
pub use walker::apply;

use asr::{Expr, TypeTable};

pub trait Behaviour {
    /// Asked once for each of the user's variables: locals, parameters, and the statics that a function names.
    fn claim(&self, variable: &Variable, types: &TypeTable) -> Option<Box<dyn Handler>>;

    /// Asked once for each function: a handler for the indexing that starts at no variable, as in `next_row()[i]`.
    fn claim_unnamed(&self) -> Option<Box<dyn Handler>> {
        None
    }
}

/// The events of one variable. Each method declines unless it is overridden.
///
/// The operands of an expression have their events before it does. Code that a handler adds has none.
#[expect(unused_variables)]
pub trait Handler {
    /// Behind the declaration, with the `length` of a variable-length array. For a parameter or a static: at the start
    /// of each function that names it.
    fn enter(&mut self, site: &mut Site, length: Option<&Expr>) -> Outcome {
        Ok(Answer::Declined)
    }

    /// On each way out of the scope: its end, `return`, `break`, `continue` and `goto`. A returned value is computed
    /// first. If a jump has bypassed the declaration, the added code is skipped, as that of `enter` was.
    fn leave(&mut self, site: &mut Site) -> Outcome {
        Ok(Answer::Declined)
    }

    /// `load` reads the variable or a part of it.
    fn read(&mut self, site: &mut Site, load: &mut Expr) -> Outcome {
        Ok(Answer::Declined)
    }

    /// `assignment` is an `Assign` or an `Update` of the variable or a part of it.
    fn assign(&mut self, site: &mut Site, assignment: &mut Expr) -> Outcome {
        Ok(Answer::Declined)
    }

    /// The variable is indexed, or something that is reached from it: `v[i]`, `*(v + i)`, `v->rows[i][j]`.
    fn index(&mut self, site: &mut Site, indexing: Indexing) -> Outcome {
        Ok(Answer::Declined)
    }

    /// A loop steps the variable, or indexes it with another that it steps. This comes before the events in the loop.
    fn iterate(&mut self, site: &mut Site, iteration: Iteration) -> Outcome {
        Ok(Answer::Declined)
    }

    /// The variable or a part of it, or the address of either, is an argument of a call.
    fn pass(&mut self, site: &mut Site, argument: Argument) -> Outcome {
        Ok(Answer::Declined)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// No later behaviour sees this event.
    Handled,
    /// The next behaviour gets the event, and after the last the code means what it always does. What the handler has
    /// added stays, so it may observe and decline.
    Declined,
}

pub type Outcome = Result<Answer, CompileError>;

/// A fault in the user's program, from [`Site::error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: error: {message}")]
pub struct CompileError {
    /// `file:line:column`
    pub place: String,
    pub message: String,
}
