//! `invalid-argument`: whether a reduction's operator is defined for its datatype.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use typeart_mpi_library::abi::Operator;
use typeart_mpi_shapes::Values;
use typeart_mpi_table::roles::Role;
use typeart_report::{Check, Finding, Settings, Severity};

#[derive(Default)]
pub struct Operators;

/// `None` if the pair is fine. Integers go with nearly everything in practice, whatever the standard lists.
fn objection(operator: Operator, values: Values) -> Option<Severity> {
    use Operator::{Extreme, Location, Logical, NoOp, Product, Replace, Sum};
    match (operator, values) {
        (Replace | NoOp, _) | (Location, Values::Pairs) => None,
        (Location, _) | (_, Values::Pairs) => Some(Severity::Error),
        (_, Values::Integers)
        | (Sum | Product, Values::Reals | Values::Complex)
        | (Extreme, Values::Reals)
        | (Logical, Values::Truths) => None,
        // MPICH offers this as an extension.
        (Logical, Values::Reals) => Some(Severity::Warning),
        _ => Some(Severity::Error),
    }
}

impl CheckModule for Operators {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    /// The operator and the datatype.
    type Plan = (Argument, Argument);

    fn plan(signature: &Signature, _: &Settings) -> Option<Self::Plan> {
        signature.op.zip(signature.any_argument(&["datatype", "target_datatype"]))
    }

    #[inline]
    fn before(&mut self, &(op, datatype): &Self::Plan, context: &Context) {
        let (call, model) = (context.call, context.model);
        if !context.is_judged() || context.event.data().next().is_none() {
            return;
        }
        let is_one_sided = matches!(call.signature.semantics.role, Role::Access(_));
        let datatype = model.datatype_in(context.event, call.handle(datatype)).map(|datatype| &datatype.map);
        let (severity, help) = match (model.constants.operator(call.handle(op)), datatype) {
            (None, _) if is_one_sided => (Severity::Error, "one-sided calls take only predefined operators"),
            (Some((_, Operator::Replace | Operator::NoOp)), _) if !is_one_sided => {
                (Severity::Error, "this operator is for one-sided calls only")
            }
            (Some((_, operator)), Some(datatype)) => match datatype
                .values
                .and_then(|values| objection(operator, values))
            {
                Some(severity) => (severity, "choose an operator that is defined for this datatype"),
                None if datatype.is_predefined || is_one_sided => return,
                None => (Severity::Error, "reduce the predefined datatype with a larger count, or use MPI_Op_create"),
            },
            _ => return,
        };
        context.fault(Check::InvalidArgument, op.name(), || {
            let what = match (model.constants.operator(call.handle(op)), datatype) {
                (Some((name, Operator::Replace | Operator::NoOp)), _) | (Some((name, _)), None) => name.to_owned(),
                (Some((name, _)), Some(datatype)) => format!("{name} on {}", datatype.name),
                (None, _) => "a user's operator".to_owned(),
            };
            Finding {
                severity,
                ..Finding::new(Check::InvalidArgument, format!("{} cannot use {what}", call.name())).with_help(help)
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn an_operator_counts_only_with_data_and_must_suit_its_datatype() {
        let rank = Rank::new();
        let (from, to, constants) = (rank.ints(2), rank.ints(2), rank.constants());
        call!(rank, MPI_Allreduce(from, to, 2, INT, constants.band.0, WORLD));
        call!(rank, MPI_Allreduce(from, to, 0, INT, constants.maxloc.0, WORLD));
        rank.expect([]);
        call!(rank, MPI_Allreduce(from, to, 2, INT, constants.maxloc.0, WORLD));
        call!(rank, MPI_Allreduce(from, to, 2, INT, constants.replace.0, WORLD));
        rank.expect([
            "invalid-argument: MPI_Allreduce cannot use MPI_MAXLOC on MPI_INT",
            "invalid-argument: MPI_Allreduce cannot use MPI_REPLACE",
        ]);
    }
}
