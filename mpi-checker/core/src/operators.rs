//! Whether a reduction's operator is valid, and defined for its datatype.

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::WithHelp;
use crate::objects::Need;
use std::ops::ControlFlow::{self, Continue};
use typeart_mpi_shapes::Values;
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, Finding, Severity};

/// The predefined operators, by what they are defined for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Sum,
    Product,
    Extreme,
    Logical,
    Bitwise,
    Location,
    Replace,
    NoOp,
}

impl Operator {
    /// `None` if the pair is fine. Integers go with nearly everything in practice, whatever the standard lists.
    fn objection(self, values: Values) -> Option<Severity> {
        match (self, values) {
            (Self::Replace | Self::NoOp, _) | (Self::Location, Values::Pairs) => None,
            (Self::Location, _) | (_, Values::Pairs) => Some(Severity::Error),
            (_, Values::Integers)
            | (Self::Sum | Self::Product, Values::Reals | Values::Complex)
            | (Self::Extreme, Values::Reals)
            | (Self::Logical, Values::Truths) => None,
            // MPICH offers this as an extension.
            (Self::Logical, Values::Reals) => Some(Severity::Warning),
            _ => Some(Severity::Error),
        }
    }
}

struct Reduction {
    op: Argument,
    datatype: Argument,
    is_one_sided: bool,
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    let datatype = signature.argument("datatype").or(signature.argument("target_datatype"));
    if let Some((op, datatype)) = signature.argument("op").zip(datatype)
        && crate::is_selected(&[Check::InvalidArgument, Check::InvalidHandle])
    {
        steps.push(Box::new(Reduction { op, datatype, is_one_sided: signature.argument("win").is_some() }));
    }
}

impl Step for Reduction {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        if !notes.has_data {
            return Continue(());
        }
        let (subject, op) = (call.subject(self.op.name()), call.handle(self.op));
        let objection = match checker.constants.operator(op) {
            Some(predefined) => self.objection(checker, call, predefined),
            None => {
                checker.validate(subject, Kind::Op, op, Need::Alive)?;
                self.is_one_sided.then(|| {
                    (Severity::Error, "a user's operator".to_owned(), "one-sided calls take only predefined operators")
                })
            }
        };
        if let Some((severity, what, help)) = objection {
            checker.fault(Check::InvalidArgument, subject, || Finding {
                severity,
                ..Finding::new(Check::InvalidArgument, format!("{} cannot use {what}", call.name())).with_help(help)
            });
        }
        Continue(())
    }

    fn only_judges(&self) -> bool {
        true
    }
}

impl Reduction {
    fn objection(
        &self,
        checker: &Checker,
        call: &Call,
        (name, operator): (&str, Operator),
    ) -> Option<(Severity, String, &'static str)> {
        if matches!(operator, Operator::Replace | Operator::NoOp) && !self.is_one_sided {
            return Some((Severity::Error, name.to_owned(), "this operator is for one-sided calls only"));
        }
        let datatype = checker.datatype(call.handle(self.datatype))?;
        let (severity, help) = if datatype.is_predefined {
            (operator.objection(datatype.values?)?, "choose an operator that is defined for this datatype")
        } else {
            (!self.is_one_sided).then_some((
                Severity::Error,
                "reduce the predefined datatype with a larger count, or use MPI_Op_create",
            ))?
        };
        Some((severity, format!("{name} on {}", datatype.name), help))
    }
}
