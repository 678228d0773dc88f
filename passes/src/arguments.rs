//! The pass `arguments`: holds each Fortran call of MPI against the table of procedures, as `mpif.h` has no interfaces.
//!
//! ```text
//! call MPI_Wait(request, status, ierr)    =>    __typeart_argument_fault("`status` has room for 1 integer, ...");
//!                                               call MPI_Wait(request, status, ierr)
//! ```

use rustc_hash::FxHashSet;
use typeart_asr::*;
use typeart_behaviours::{Builder, Entry};
use typeart_mpi_table::{Form, Integer, Intent, Kind, Parameter, Procedure, Returns, Width};

use crate::api::mpi_procedure;
use crate::edit::track;
use crate::manager::Context;
use crate::{Error, Warning};

const INTEGER_BYTES: u64 = 4;
/// The shortest status of any MPI, which is MPICH's.
const FEWEST_STATUS_BYTES: u64 = 5 * INTEGER_BYTES;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    // Open MPI's `mpif.h` declares one status in a common block of its own.
    let ignored_status = unit.symbols.iter().find(|(_, symbol)| symbol.link_name() == "mpi_fortran_status_ignore_");
    let status_bytes = ignored_status.and_then(|(_, symbol)| unit.types.size_of(symbol.ty));
    let flow = context.take_flow(unit);
    let passes_on = |it: &FunctionDefinition| it.body.parameters.iter().any(|&dummy| flow.is_passed_on(dummy));
    let dead_ends = unit.functions.iter().filter(|it| !passes_on(it)).map(|it| it.symbol).collect();
    context.keep_flow(flow);
    let (builder, functions) = Builder::split(unit);
    let status_bytes = status_bytes.unwrap_or(FEWEST_STATUS_BYTES);
    let mut pass = CheckArguments { builder, status_bytes, dead_ends, warnings: &mut context.statistics.warnings };
    functions.iter_mut().for_each(|function| pass.body(&mut function.body));
    Ok(())
}

struct CheckArguments<'a, 'u> {
    builder: Builder<'u>,
    status_bytes: u64,
    /// The unit's procedures from which no argument reaches MPI.
    dead_ends: FxHashSet<SymbolId>,
    warnings: &'a mut Vec<Warning>,
}

/// One of the procedure's own arguments.
#[derive(Clone, Copy)]
struct Dummy {
    name: &'static str,
    kind: Kind,
    intent: Intent,
    is_array: bool,
    holds_counts: bool,
}

const IERROR: Dummy = Dummy {
    name: "ierror",
    kind: Kind::Integer(Integer::Plain),
    intent: Intent::Out,
    is_array: false,
    holds_counts: false,
};

impl Dummy {
    fn of(parameter: &Parameter) -> Self {
        let (&Parameter { name, kind, intent, .. }, is_array) = (parameter, !parameter.extents.is_empty());
        Self { name, kind, intent, is_array, holds_counts: is_array && parameter.is_count_or_displacement() }
    }
}

struct Misfit {
    argument: &'static str,
    message: String,
    help: String,
    at_run_time: Verdict,
}

enum Verdict {
    Error,
    Warning,
    /// A warning if the integer of 8 bytes at this address fits 4, and else an error.
    ByValue(Expr),
    /// An error if the allocation that holds this address ends too early.
    ByAllocation(Expr),
    /// The same, where nothing is known until then.
    Unknown(Expr),
    /// The checker looks at arrays as it does at buffers.
    LeftToChecker,
}

impl Rewriter for CheckArguments<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        let mut notes = 0;
        for stmt in std::mem::take(&mut block.statements) {
            match stmt.kind {
                StmtKind::Hosted(HostedStmt::Calling { callee, arguments }) => {
                    self.builder.location = stmt.location;
                    self.check(callee, &arguments, block);
                    notes = self.tell_of_buffers(callee, arguments, block);
                }
                StmtKind::Evaluate(_) if notes > 0 => {
                    let count = Expr::integer(std::mem::take(&mut notes), self.builder.size_type(), stmt.location);
                    let passed = track(Track::Passed { count }, stmt.location);
                    block.statements.extend([stmt, passed]);
                }
                _ => block.statements.push(stmt),
            }
        }
    }
}

impl CheckArguments<'_, '_> {
    fn check(&mut self, callee: SymbolId, arguments: &[Actual], block: &mut Block) {
        let callee = &self.builder.symbols[callee];
        // The compiler holds the calls of `mpi_f08` against their interfaces.
        let is_classic = |(procedure, _): &(&Procedure, Form)| procedure.in_f90 && !callee.link_name().contains("_f08");
        let Some((procedure, _)) = mpi_procedure(callee).filter(is_classic) else { return };
        for Misfit { argument, message, help, at_run_time } in self.misfits(procedure, arguments) {
            let code = &mut self.builder;
            let text = [procedure.name, argument, &message, &help].join("\n");
            if !matches!(at_run_time, Verdict::Unknown(_)) {
                self.warnings.push(Warning { location: code.location, message, help });
            }
            let (function, mut operands) = match at_run_time {
                Verdict::Error => (Entry::ArgumentFault, vec![code.long(1)]),
                Verdict::Warning => (Entry::ArgumentFault, vec![code.long(0)]),
                Verdict::ByValue(address) => (Entry::ArgumentWide, vec![address]),
                Verdict::ByAllocation(address) | Verdict::Unknown(address) => {
                    (Entry::ArgumentRoom, vec![address, code.long(self.status_bytes.cast_signed())])
                }
                Verdict::LeftToChecker => continue,
            };
            operands.push(code.text(&text));
            block.statements.push(code.call_runtime(function, operands).into_stmt());
        }
    }

    /// A dummy array's type and a section's end matter to the checker, and only the call knows them. Returns the number
    /// of statements.
    fn tell_of_buffers(&mut self, callee: SymbolId, arguments: Vec<Actual>, block: &mut Block) -> i128 {
        let buffers: Vec<_> = match mpi_procedure(&self.builder.symbols[callee]) {
            Some((procedure, form)) => {
                let pairs = procedure.fortran_parameters(form).zip(arguments);
                pairs.filter(|(it, _)| it.kind == Kind::Buffer).map(|(_, actual)| actual).collect()
            }
            None if self.may_be_wrapper(callee, &arguments) => {
                arguments.into_iter().map(|actual| Actual { section: None, ..actual }).collect()
            }
            None => return 0,
        };
        let before = block.statements.len();
        for Actual { address, element, is_dummy, is_array, section, .. } in buffers {
            let element = element.filter(|&it| is_dummy && is_array && self.builder.types.size_of(it) > Some(1));
            let dummy = element.map(|_| Track::Pass { address: address.clone(), element, returned: false });
            let section = section.map(|bytes| Track::PassSection { address, bytes });
            block.statements.extend(dummy.into_iter().chain(section).map(|note| track(note, self.builder.location)));
        }
        (block.statements.len() - before) as i128
    }

    /// Whether it may hand buffers of any type to MPI. For that it needs a count and a datatype.
    fn may_be_wrapper(&self, callee: SymbolId, arguments: &[Actual]) -> bool {
        /// As `MPI_Alltoallw` has.
        const MOST_ARRAYS: usize = 8;
        let is_integer = |element| self.builder.types.integer(element).is_some();
        !self.dead_ends.contains(&callee)
            && arguments.iter().filter(|it| it.is_dummy && it.is_array).count() <= MOST_ARRAYS
            && arguments.iter().filter(|it| it.element.is_none_or(is_integer)).count() >= 2
    }

    fn misfits(&self, procedure: &Procedure, arguments: &[Actual]) -> Vec<Misfit> {
        let ierror = (procedure.returns == Returns::ErrorCode).then_some(IERROR);
        let parameters: Vec<Dummy> = procedure.fortran_parameters(Form::Plain).map(Dummy::of).chain(ierror).collect();
        if parameters.len() != arguments.len() {
            return vec![wrong_number(procedure, &parameters, arguments.len())];
        }
        let pairs = parameters.into_iter().zip(arguments);
        pairs.filter_map(|(parameter, actual)| self.misfit(procedure.name, parameter, actual)).collect()
    }

    fn misfit(&self, call: &str, parameter: Dummy, actual: &Actual) -> Option<Misfit> {
        let (types, argument) = (&*self.builder.types, parameter.name);
        let element = actual.element.filter(|&it| matches!(types[it], Type::Integer(_) | Type::Real(_)));
        let element = element.and_then(|it| Some((types.size_of(it).filter(|&bytes| bytes > 1)?, &types[it])));
        let given = actual.name.as_ref().map_or("the value".into(), |name| format!("`{name}`"));
        let verb = if parameter.intent == Intent::In { "reads" } else { "writes" };
        let is_array = parameter.is_array;
        if matches!(actual.name.as_deref(), Some("mpi_status_ignore" | "mpi_statuses_ignore"))
            && parameter.kind == Kind::Status
        {
            return None;
        }

        if parameter.kind == Kind::Status
            && let Some(room) = actual.room.filter(|&room| room < self.status_bytes)
        {
            let at_run_time = match actual {
                _ if is_array => Verdict::LeftToChecker,
                // Old programs declare a dummy array with one element, whatever its length.
                Actual { is_dummy: true, is_array: true, address, .. } if room == INTEGER_BYTES => {
                    Verdict::Unknown(address.clone())
                }
                Actual { is_dummy: true, address, .. } => Verdict::ByAllocation(address.clone()),
                _ => Verdict::Error,
            };
            let needed = format!("MPI_STATUS_SIZE integers as `{argument}`");
            let message = format!("{call} {verb} {needed}, but {given} has room for {}", room / INTEGER_BYTES);
            let help = if is_array {
                "declare it as `integer, dimension(MPI_STATUS_SIZE, count)`, or pass MPI_STATUSES_IGNORE"
            } else {
                "declare it as `integer, dimension(MPI_STATUS_SIZE)`, or pass MPI_STATUS_IGNORE"
            };
            return Some(Misfit { argument, message, help: help.into(), at_run_time });
        }

        if parameter.kind == Kind::Status && !is_array && actual.room.is_none() && actual.name.is_some() {
            let message = format!("{call} {verb} MPI_STATUS_SIZE integers as `{argument}`, but {given} is shorter");
            let help = "allocate it with MPI_STATUS_SIZE integers, or pass MPI_STATUS_IGNORE".into();
            return Some(Misfit { argument, message, help, at_run_time: Verdict::Unknown(actual.address.clone()) });
        }

        let (width, (bytes, ty)) = (width_of(parameter.kind)?, element?);
        let (wanted, kind) = match width {
            Width::Int => (INTEGER_BYTES, None),
            Width::Address => (8, Some("MPI_ADDRESS_KIND")),
            Width::Offset => (8, Some("MPI_OFFSET_KIND")),
            Width::Count => (8, Some("MPI_COUNT_KIND")),
        };
        let is_integer = matches!(ty, Type::Integer(integer) if integer.flavour != IntegerFlavour::Logical);
        let is_number = matches!(parameter.kind, Kind::Integer(_)) && parameter.intent == Intent::In;
        let at_run_time = match bytes {
            _ if bytes == wanted || bytes > wanted && !is_integer => return None,
            _ if parameter.holds_counts => Verdict::LeftToChecker,
            _ if bytes < wanted => Verdict::Error,
            8 if is_number && !is_array => Verdict::ByValue(actual.address.clone()),
            _ => Verdict::Warning,
        };
        let declaration = kind.map_or("integer".into(), |kind| format!("integer({kind})"));
        let message = format!("{call} {verb} {wanted} bytes as `{argument}`, but {given} has {bytes}");
        let message = if is_array { message.replacen(" as ", " for each entry of ", 1) } else { message };
        let help = match (&actual.name, kind) {
            (Some(_), _) => format!("declare it as `{declaration}`"),
            (None, Some(kind)) => format!("pass `int(..., {kind})`"),
            (None, None) => "pass `int(...)`".into(),
        };
        Some(Misfit { argument, message, help, at_run_time })
    }
}

/// Of the integers that an argument consists of.
fn width_of(kind: Kind) -> Option<Width> {
    match kind {
        Kind::Integer(integer) => Some(integer.width(Form::Plain)),
        Kind::State(width) => Some(width),
        Kind::BasePointer => Some(Width::Address),
        Kind::Handle(_) | Kind::Logical | Kind::Status | Kind::F90Status => Some(Width::Int),
        Kind::Buffer | Kind::BufferPointer | Kind::String(_) | Kind::Callback(_) | Kind::F08Status => None,
    }
}

fn wrong_number(procedure: &Procedure, parameters: &[Dummy], given: usize) -> Misfit {
    let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name).collect();
    let lacks_ierror = given + 1 == names.len() && procedure.returns == Returns::ErrorCode;
    let plural = if names.len() == 1 { "" } else { "s" };
    Misfit {
        argument: names.get(given).copied().unwrap_or_default(),
        message: format!("{} takes {} argument{plural}, but is given {given}", procedure.name, names.len()),
        help: format!(
            "{}the arguments are ({})",
            if lacks_ierror { "only `use mpi_f08` makes `ierror` optional; " } else { "" },
            names.join(", ")
        ),
        at_run_time: Verdict::Error,
    }
}
