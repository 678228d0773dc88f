//! `invalid-argument`: the kind of a communicator, and the grids, graphs, groups and colours that make new ones.

use super::{CheckModule, Context};
use crate::calls::{Argument, Integers, Signature};
use typeart_mpi_library::TopologyKind;
use typeart_mpi_table::roles::Expected;
use typeart_mpi_table::{Handle as Kind, Intent};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Topologies;

#[derive(Clone, Copy)]
pub enum Rule {
    Communicator(Expected),
    Grid,
    /// The sizes that are given must divide this number of nodes.
    Factors(Argument),
    Direction,
    RoomForCoordinates,
    Nodes,
    Degrees {
        add_up: bool,
    },
    Members,
    /// The same for as many as these degrees add up to.
    Neighbours(Argument),
    GroupMembers {
        group: Argument,
        are_distinct: bool,
    },
    /// So many triples of first rank, last rank and stride.
    Ranges {
        group: Argument,
        count: Argument,
    },
    Coordinates,
    /// With the array whose last entry is their number.
    Edges(Argument),
    Colour,
}

fn rule(signature: &Signature, argument: Argument) -> Option<Rule> {
    let (expected, has_communicator) = (signature.semantics.expected, signature.object.is_some());
    let group = signature.inputs.first().filter(|input| input.kind == Kind::Group).map(|group| group.argument);
    Some(match (argument.name(), argument.parameter.intent) {
        _ if signature.object.is_some_and(|object| object.argument == argument) => Rule::Communicator(expected?),
        ("dims", Intent::InOut) => Rule::Factors(signature.argument("nnodes")?),
        (_, Intent::Out | Intent::InOut) => return None,
        ("dims", _) => Rule::Grid,
        ("direction", _) => Rule::Direction,
        ("maxdims", _) => Rule::RoomForCoordinates,
        ("nnodes", _) if has_communicator => Rule::Nodes,
        ("index", _) if argument.is_array() => Rule::Degrees { add_up: true },
        ("degrees" | "indegree" | "outdegree", _) => Rule::Degrees { add_up: false },
        ("destinations", _) if let Some(degrees) = signature.argument("degrees") => Rule::Neighbours(degrees),
        ("rank" | "sources" | "destinations", _) if expected.is_some() => Rule::Members,
        ("ranks" | "ranks1", _) => Rule::GroupMembers { group: group?, are_distinct: !signature.changed.is_empty() },
        ("ranges", _) => Rule::Ranges { group: group?, count: signature.argument("n")? },
        ("edges", _) => Rule::Edges(signature.argument("index")?),
        ("coords", _) => Rule::Coordinates,
        ("color", _) => Rule::Colour,
        _ => return None,
    })
}

impl CheckModule for Topologies {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    type Plan = Box<[(Argument, Rule)]>;

    fn plan(signature: &Signature, _: &Settings) -> Option<Self::Plan> {
        let rules = signature.arguments.iter().filter_map(|&argument| Some((argument, rule(signature, argument)?)));
        Some(rules.collect::<Self::Plan>()).filter(|rules| !rules.is_empty())
    }

    #[inline(never)]
    fn before(&mut self, rules: &Self::Plan, context: &Context) {
        let mut judged = rules.iter().filter(|&&(argument, _)| context.is_judged() && context.event.can_read(argument));
        if let Some((argument, fault)) =
            judged.find_map(|&(argument, rule)| Some((argument, fault(context, argument, rule)?)))
        {
            context.fault(Check::InvalidArgument, argument.name(), || finding(context.call.name(), argument, &fault));
        }
    }
}

fn finding(call: &str, argument: Argument, (value, demand): &(String, String)) -> Finding {
    Finding::new(
        Check::InvalidArgument,
        format!("{call} is given {value} for `{}`, which must {demand}", argument.name()),
    )
}

fn product(sizes: Integers) -> i64 {
    sizes.iter().filter(|&size| size != 0).fold(1, i64::saturating_mul)
}

/// What is given, and what it must be.
fn fault(context: &Context, argument: Argument, rule: Rule) -> Option<(String, String)> {
    let (call, constants, communicator) = (context.call, &context.model.constants, context.event.communicator.as_ref());
    let (values, ranks) = (call.values(argument), communicator.map(|it| i64::from(it.group.size)));
    let topology = communicator.and_then(|communicator| communicator.topology());
    let dimensions = topology.map(|topology| topology.sources.len() as i64 / 2);
    let outside = |allowed: std::ops::RangeInclusive<i64>, demand: String| {
        values.iter().find(|value| !allowed.contains(value)).map(|value| (value.to_string(), demand))
    };
    match rule {
        Rule::Communicator(expected) => {
            let (is_inter, kind) =
                (communicator?.group.remote_size.is_some(), topology.and_then(|topology| topology.kind));
            let (is_met, demand) = match expected {
                Expected::Intracommunicator => (!is_inter, "be an intracommunicator"),
                Expected::Intercommunicator => (is_inter, "be an intercommunicator"),
                Expected::Grid => (kind == Some(TopologyKind::Cartesian), "come from MPI_Cart_create"),
                Expected::Graph => (kind == Some(TopologyKind::Graph), "come from MPI_Graph_create"),
                Expected::DistributedGraph => {
                    (kind == Some(TopologyKind::DistributedGraph), "have a distributed graph")
                }
                Expected::Topology => (kind.is_some(), "have a topology"),
            };
            (!is_met).then(|| ("another kind of communicator".to_owned(), demand.to_owned()))
        }
        Rule::Grid => outside(1..=i64::MAX, "have only positive sizes".to_owned()).or_else(|| {
            let (cells, ranks) = (product(values), ranks?);
            (cells > ranks)
                .then(|| (format!("a grid of {cells}"), format!("fit into the communicator's {ranks} ranks")))
        }),
        Rule::Factors(nodes) => outside(0..=i64::MAX, "have no negative size".to_owned()).or_else(|| {
            let (given, nodes, is_whole) = (product(values), call.integer(nodes), values.iter().all(|size| size > 0));
            let fits = if is_whole { nodes == given } else { nodes % given == 0 };
            (!fits && nodes > 0).then(|| (format!("sizes whose product is {given}"), format!("make a grid of {nodes}")))
        }),
        Rule::Direction => {
            outside(0..=dimensions? - 1, format!("name one of the grid's {} dimensions, from 0", dimensions?))
        }
        Rule::RoomForCoordinates => {
            outside(dimensions?..=i64::MAX, format!("be at least the grid's {} dimensions", dimensions?))
        }
        Rule::Nodes => outside(i64::MIN..=ranks?, format!("be at most the communicator's {} ranks", ranks?)),
        Rule::Degrees { add_up } => outside(0..=i64::MAX, "not be negative".to_owned()).or_else(|| {
            let (_, value) =
                values.iter().zip(values.iter().skip(1)).find(|(before, value)| add_up && value < before)?;
            Some((value.to_string(), "add up the degrees, and so never decrease".to_owned()))
        }),
        // Libraries take `MPI_PROC_NULL` as a neighbour.
        Rule::Members | Rule::Neighbours(_) => {
            let values = match rule {
                Rule::Neighbours(degrees) if context.event.can_read(degrees) => {
                    call.entries(argument, call.values(degrees).iter().sum::<i64>().try_into().ok()?)
                }
                _ => values,
            };
            let is_foreign = |rank: &i64| {
                !((0..ranks.unwrap_or(i64::MAX)).contains(rank)
                    || (argument.is_array() && *rank == constants.proc_null))
            };
            Some((values.iter().find(is_foreign)?.to_string(), format!("be a rank from 0 to {}", ranks? - 1)))
        }
        Rule::Colour if call.integer(argument) == constants.undefined => None,
        Rule::Colour => outside(0..=i64::MAX, "be MPI_UNDEFINED or not negative".to_owned()),
        Rule::Edges(index) => {
            let index = context.event.can_read(index).then(|| call.values(index))?;
            let (nodes, count) = (index.len() as i64, index.iter().last()?.try_into().ok()?);
            let edge = call.entries(argument, count).iter().find(|edge| !(0..nodes).contains(edge))?;
            Some((edge.to_string(), format!("name nodes from 0 to {}", nodes - 1)))
        }
        Rule::Coordinates => {
            let bounds = &topology?.bounds;
            call.entries(argument, bounds.len()).iter().zip(bounds).find_map(|(value, &size)| {
                let size = size.filter(|&size| !(0..size.into()).contains(&value))?;
                Some((value.to_string(), format!("lie from 0 to {} in a dimension that is not periodic", size - 1)))
            })
        }
        Rule::Ranges { group, count } => {
            /// More than any group has.
            const MOST_MEMBERS: usize = 1 << 22;
            let numbers: Vec<_> = call.entries(argument, 3 * call.integer(count).max(0) as usize).iter().collect();
            let (ranges, _) = numbers.as_chunks();
            if ranges.iter().any(|&[_, _, stride]| stride == 0) {
                return Some(("a stride of 0".to_owned(), "lead from each first rank to its last".to_owned()));
            }
            let members = ranges.iter().flat_map(|&[first, last, stride]| {
                (0..=(last - first) / stride).map(move |step| first + step * stride)
            });
            judge_members(context, (argument, group), members.take(MOST_MEMBERS).collect(), true)
        }
        Rule::GroupMembers { group, are_distinct } => {
            let members = values.iter().filter(|&rank| are_distinct || rank != constants.proc_null).collect();
            judge_members(context, (argument, group), members, are_distinct)
        }
    }
}

/// The group's size is asked for later.
fn judge_members(
    context: &Context,
    (argument, group): (Argument, Argument),
    mut members: Vec<i64>,
    are_distinct: bool,
) -> Option<(String, String)> {
    members.sort_unstable();
    if let Some(pair) = members.windows(2).find(|pair| are_distinct && pair[0] == pair[1]) {
        return Some((format!("{} twice", pair[0]), "have distinct ranks".to_owned()));
    }
    let (extremes, subject) = ([*members.first()?, *members.last()?], context.subject(argument.name()));
    context.later(move |mpi| {
        let Some(size) = mpi.library.group_size(mpi.call.handle(group)) else { return };
        if let Some(rank) = extremes.into_iter().find(|rank| !(0..size.into()).contains(rank)) {
            let fault = (rank.to_string(), format!("have ranks of a group of {size}"));
            subject.fault(mpi.reporter, Check::InvalidArgument, || finding(mpi.call.name(), argument, &fault));
        }
    });
    None
}

#[cfg(test)]
mod tests {
    use crate::testing::{Rank, WORLD, call};

    #[test]
    fn a_grid_must_fit_its_communicator_and_only_a_grid_has_directions() {
        let rank = Rank::new();
        call!(rank, MPI_Cart_create(WORLD, 2, &mut [1, 3], &mut [0, 0], 0, &mut 0i64));
        call!(rank, MPI_Dims_create(6, 2, &mut [3, 0]));
        call!(rank, MPI_Graph_create(WORLD, 2, &mut [1, 2], &mut [1, 0], 0, &mut 0i64));
        rank.expect([]);
        call!(rank, MPI_Cart_create(WORLD, 2, &mut [2, 3], &mut [0, 0], 0, &mut 0i64));
        call!(rank, MPI_Dims_create(7, 2, &mut [3, 0]));
        call!(rank, MPI_Cart_shift(WORLD, 0, 1, &mut 0, &mut 0));
        call!(rank, MPI_Graph_create(WORLD, 2, &mut [1, 2], &mut [1, 2], 0, &mut 0i64));
        let info = rank.constants().info_null.0;
        call!(rank, MPI_Dist_graph_create(WORLD, 1, &mut [0], &mut [2], &mut [1, 9], &mut [1, 1], info, 0, &mut 0i64));
        rank.expect([
            "invalid-argument: MPI_Cart_create is given a grid of 6 for `dims`",
            "invalid-argument: MPI_Dims_create is given sizes whose product is 3",
            "invalid-argument: MPI_Cart_shift is given another kind of communicator",
            "invalid-argument: MPI_Graph_create is given 2 for `edges`",
            "invalid-argument: MPI_Dist_graph_create is given 9 for `destinations`",
        ]);
    }

    #[test]
    fn members_are_distinct_ranks_and_colours_have_no_sign() {
        let (rank, mut group) = (Rank::new(), 0);
        call!(rank, MPI_Comm_group(WORLD, &mut group));
        call!(rank, MPI_Group_incl(group, 2, &mut [3, 0], &mut 0i64));
        call!(rank, MPI_Group_range_incl(group, 2, &mut [3, 0, -2, 0, 3, 2], &mut 0i64));
        call!(rank, MPI_Comm_split(WORLD, rank.constants().undefined, 0, &mut 0i64));
        rank.expect([]);
        call!(rank, MPI_Group_incl(group, 2, &mut [1, 1], &mut 0i64));
        call!(rank, MPI_Group_excl(group, 2, &mut [4, 1], &mut 0i64));
        call!(rank, MPI_Comm_split(WORLD, -1, 0, &mut 0i64));
        call!(rank, MPI_Group_range_incl(group, 1, &mut [0, 5, 2], &mut 0i64));
        call!(rank, MPI_Group_range_excl(group, 1, &mut [0, 3, 0], &mut 0i64));
        rank.expect([
            "invalid-argument: MPI_Group_incl is given 1 twice",
            "invalid-argument: MPI_Group_excl is given 4 for `ranks`",
            "invalid-argument: MPI_Comm_split is given -1 for `color`",
            "invalid-argument: MPI_Group_range_incl is given 4 for `ranges`",
            "invalid-argument: MPI_Group_range_excl is given a stride of 0",
        ]);
    }
}
