//! `invalid-argument` and `call-order` on files: access modes, views, offsets and split collectives.

use super::{CheckModule, Context};
use crate::calls::{Argument, CallSite, Signature};
use crate::model::{Datatype, Operation, OperationId};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use typeart_mpi_library::{Constants, Handle};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Overlaps};
use typeart_mpi_table::roles::Timing;
use typeart_mpi_table::{Handle as Kind, Intent};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Files {
    open: FxHashMap<Handle, File>,
    /// The file of the last operation on any that had each id.
    requests: FxHashMap<OperationId, Handle>,
}

struct File {
    opened: CallSite,
    mode: i64,
    /// `None` in the default view, which is one of bytes.
    etype: Option<Rc<Datatype>>,
    /// The split collective that has begun.
    split: Option<CallSite>,
}

pub struct Arguments {
    file: Argument,
    mode: Option<Argument>,
    /// The elementary datatype and the file's.
    view: Option<[Argument; 2]>,
    /// An offset or a size that cannot be negative.
    position: Option<Argument>,
    count: Option<Argument>,
    seeks: bool,
}

/// The argument, and what follows the procedure's name in the headline.
type Fault = (&'static str, String);

impl CheckModule for Files {
    const FINDS: &[Check] = &[Check::InvalidArgument, Check::CallOrder];
    type Plan = Arguments;

    fn plan(signature: &Signature, _: &Settings) -> Option<Arguments> {
        let is_absolute =
            |position: &Argument| position.parameter.intent == Intent::In && signature.argument("whence").is_none();
        Some(Arguments {
            file: [signature.object, signature.new_object]
                .into_iter()
                .flatten()
                .find(|it| it.kind == Kind::File)?
                .argument,
            mode: signature.argument("amode").filter(|mode| mode.parameter.intent == Intent::In),
            view: signature
                .argument("etype")
                .zip(signature.argument("filetype"))
                .map(Into::into)
                .filter(|_| signature.changed.is_empty()),
            position: signature.any_argument(&["offset", "size", "disp"]).filter(is_absolute),
            count: signature.argument("count"),
            seeks: signature.argument("whence").is_some(),
        })
    }

    #[inline(never)]
    fn before(&mut self, arguments: &Arguments, context: &Context) {
        let (call, constants) = (context.call, &context.model.constants);
        let file = call
            .first_handle(arguments.file)
            .filter(|_| arguments.mode.is_none())
            .and_then(|file| self.open.get(&file));
        let report = |check, (argument, fault): Fault, related: Option<_>| {
            let finding = || Finding {
                related: related.into_iter().collect(),
                ..Finding::new(check, format!("{} {fault}", call.name()))
            };
            context.is_judged().then(|| context.fault(check, argument, finding));
        };
        let Some(file) = file.filter(|_| context.is_judged()) else {
            let fault = arguments.mode.and_then(|mode| mode_fault(call.integer(mode), constants));
            return fault
                .into_iter()
                .for_each(|fault| report(Check::InvalidArgument, ("amode", fault.to_owned()), None));
        };
        let fault = position_fault(arguments, file, context)
            .or_else(|| use_fault(arguments, file, context))
            .or_else(|| view_fault(arguments, file, context))
            .or_else(|| data_fault(arguments, file, context));
        fault
            .into_iter()
            .for_each(|fault| report(Check::InvalidArgument, fault, Some(file.opened.related("the file was opened"))));

        let needs_rest = arguments.view.is_some() || arguments.file.parameter.intent == Intent::InOut;
        if let Some(posted) = needs_rest.then(|| self.pending(call.first_handle(arguments.file)?, context)).flatten() {
            let fault = format!("is called before the request of {} has been completed", posted.name());
            report(Check::CallOrder, ("", fault), Some(posted.related("posted")));
        }
        let semantics = call.signature.semantics;
        match file.split {
            None if semantics.timing == Timing::End => {
                report(Check::CallOrder, ("", "has no split collective to end".to_owned()), None)
            }
            Some(begun) if semantics.collective.is_some() && semantics.timing != Timing::End => {
                report(
                    Check::CallOrder,
                    ("", format!("is called before {} has been ended", begun.name())),
                    Some(begun.related("begun")),
                );
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn after(&mut self, arguments: &Arguments, context: &Context) {
        let Context { call, event, model, .. } = *context;
        let Some(handle) = call.first_handle(arguments.file).filter(|_| event.has_succeeded) else { return };
        if let Some(mode) = arguments.mode {
            self.open.insert(handle, File { opened: event.site, mode: call.integer(mode), etype: None, split: None });
        } else if arguments.file.parameter.intent == Intent::InOut {
            self.open.retain(|&file, _| event.handles.view().get(0) != Some(file.0));
        } else if let Some(file) = self.open.get_mut(&handle) {
            arguments.view.into_iter().for_each(|[etype, _]| file.etype = model.datatype(call.handle(etype)).cloned());
            match call.signature.semantics.timing {
                Timing::Begin => file.split = Some(event.site),
                Timing::End => file.split = None,
                Timing::NonBlocking => self.requests.extend(context.changes().map(|(_, id, _)| (id, handle))),
                _ => {}
            }
        }
    }
}

impl Files {
    /// The call that has posted an operation on the file which has not been completed.
    fn pending(&self, file: Handle, Context { model, .. }: &Context) -> Option<CallSite> {
        let is_pending = |(id, operation): &(_, &Operation)| {
            operation.holds_buffers
                && operation.is_active()
                && operation.site.signature.object.is_some_and(|object| object.kind == Kind::File)
                && self.requests.get(id) == Some(&file)
        };
        model.operations.iter().find(is_pending).map(|(_, operation)| operation.site)
    }
}

fn mode_fault(mode: i64, constants: &Constants) -> Option<&'static str> {
    let has = |bits: i64| mode & bits != 0;
    if (mode & (constants.mode_rdonly | constants.mode_wronly | constants.mode_rdwr)).count_ones() != 1 {
        Some("needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR")
    } else if has(constants.mode_rdonly) && has(constants.mode_create | constants.mode_excl) {
        Some("cannot create a file that it opens with MPI_MODE_RDONLY")
    } else {
        (has(constants.mode_sequential) && has(constants.mode_rdwr))
            .then_some("cannot take MPI_MODE_SEQUENTIAL with MPI_MODE_RDWR")
    }
}

fn position_fault(arguments: &Arguments, file: &File, Context { call, model, .. }: &Context) -> Option<Fault> {
    let (position, is_sequential) = (arguments.position?, file.mode & model.constants.mode_sequential != 0);
    let (name, value) = (position.name(), call.integer(position));
    let fault = match (is_sequential, arguments.view.is_some()) {
        (true, true) => (value != model.constants.displacement_current)
            .then_some("must be MPI_DISPLACEMENT_CURRENT in a sequential file"),
        (true, false) if name != "offset" || arguments.count.is_some() => Some("has no meaning in a sequential file"),
        _ => (value < 0).then_some("must not be negative"),
    };
    Some((name, format!("is given {value} for `{name}`, which {}", fault?)))
}

fn use_fault(arguments: &Arguments, file: &File, Context { model, .. }: &Context) -> Option<Fault> {
    let resizes = arguments.position.is_some_and(|position| position.name() == "size");
    let fault = match file.mode {
        mode if resizes && mode & model.constants.mode_rdonly != 0 => {
            "resizes a file that is open with MPI_MODE_RDONLY"
        }
        mode if arguments.seeks && mode & model.constants.mode_sequential != 0 => "has no meaning in a sequential file",
        _ => return None,
    };
    Some(("fh", fault.to_owned()))
}

/// Whether so many items are no whole number of copies of the elementary datatype. One of bytes takes anything.
fn differs(etype: &Datatype, datatype: &Datatype, count: u64) -> bool {
    let (unit, bytes) = (etype.signature(), datatype.signature().bytes.saturating_mul(count));
    unit.bytes > 0
        && (!bytes.is_multiple_of(unit.bytes)
            || unit.difference(datatype.signature(), bytes).is_some_and(|it| !it.is_harmless))
}

fn view_fault(arguments: &Arguments, file: &File, Context { call, model, .. }: &Context) -> Option<Fault> {
    let [Some(etype), Some(filetype)] = arguments.view?.map(|argument| model.datatype(call.handle(argument))) else {
        return None;
    };
    let (run, may_write) = (filetype.map.times(1)?, file.mode & model.constants.mode_rdonly == 0);
    let fault = if run.span().start < 0 {
        "has a negative displacement".to_owned()
    } else if !run.never_goes_back() {
        "has displacements that decrease".to_owned()
    } else if may_write && matches!(Overlaps::default().within(&Footprint::from(run)), Ok(Some(_))) {
        "has parts that overlap, in a file that is open for writing".to_owned()
    } else {
        differs(etype, filetype, 1).then(|| format!("is not made of the elementary datatype {}", etype.map.name))?
    };
    Some(("filetype", format!("is given a `filetype` that {fault}")))
}

fn data_fault(arguments: &Arguments, file: &File, Context { call, event, model, .. }: &Context) -> Option<Fault> {
    let buffer = event.data().next()?;
    let (forbidden, fault) = match buffer.verb {
        Verb::Writes => (model.constants.mode_wronly, "reads a file that is open with MPI_MODE_WRONLY"),
        _ => (model.constants.mode_rdonly, "writes a file that is open with MPI_MODE_RDONLY"),
    };
    if file.mode & forbidden != 0 {
        return Some(("fh", fault.to_owned()));
    }
    let (etype, (_, datatype), count) =
        (file.etype.as_ref()?, buffer.datatype.as_ref()?, call.integer(arguments.count?));
    differs(etype, datatype, count as u64).then(|| {
        (
            "datatype",
            format!(
                "moves {count} x {}, which is not made of the view's elementary datatype {}",
                datatype.map.name, etype.map.name
            ),
        )
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::{FLOAT, INT, Rank, WORLD, call};

    fn open(rank: &Rank, mode: i64) -> i64 {
        let mut file = 0;
        call!(rank, MPI_File_open(WORLD, &mut [0u8], mode, rank.constants().info_null.0, &mut file));
        file
    }

    #[test]
    fn an_access_suits_the_mode_and_the_view() {
        let rank = Rank::new();
        let (constants, data) = (rank.constants(), rank.ints(2));
        open(&rank, constants.mode_rdonly | constants.mode_create);
        rank.expect(["invalid-argument: MPI_File_open cannot create"]);
        let file = open(&rank, constants.mode_rdonly);
        call!(rank, MPI_File_read_at(file, 0, data, 2, INT, 0));
        rank.expect([]);
        call!(rank, MPI_File_read_at(file, -1, data, 2, INT, 0));
        call!(rank, MPI_File_write(file, data, 2, INT, 0));
        call!(rank, MPI_File_set_size(file, 8));
        call!(rank, MPI_File_set_view(file, 0, FLOAT, FLOAT, &mut [0u8], constants.info_null.0));
        call!(rank, MPI_File_read(file, data, 2, INT, 0));
        rank.expect([
            "invalid-argument: MPI_File_read_at is given -1 for `offset`",
            "invalid-argument: MPI_File_write writes a file that is open with MPI_MODE_RDONLY",
            "invalid-argument: MPI_File_set_size resizes a file",
            "invalid-argument: MPI_File_read moves 2 x MPI_INT, which is not made of",
        ]);
    }

    #[test]
    fn a_file_is_closed_only_when_its_own_requests_are_complete() {
        let rank = Rank::new();
        let ([mut first, mut second], mut request) = ([(); 2].map(|()| open(&rank, rank.constants().mode_rdwr)), 0);
        call!(rank, MPI_File_iwrite(first, rank.ints(1), 1, INT, &mut request));
        call!(rank, MPI_Wait(&mut request, 0));
        call!(rank, MPI_File_iwrite(second, rank.ints(1), 1, INT, &mut request));
        call!(rank, MPI_File_close(&mut first));
        rank.expect([]);
        call!(rank, MPI_File_close(&mut second));
        rank.expect(["call-order: MPI_File_close is called before the request of MPI_File_iwrite"]);
    }

    #[test]
    fn a_file_has_one_split_collective_at_a_time() {
        let rank = Rank::new();
        let (mut file, data) = (open(&rank, rank.constants().mode_rdwr), rank.ints(1));
        call!(rank, MPI_File_read_all_begin(file, data, 1, INT));
        call!(rank, MPI_File_read_all_end(file, data, 0));
        rank.expect([]);
        call!(rank, MPI_File_read_all_end(file, data, 0));
        call!(rank, MPI_File_read_all_begin(file, data, 1, INT));
        call!(rank, MPI_File_close(&mut file));
        rank.expect(["call-order: MPI_File_read_all_end has no split", "call-order: MPI_File_close is called before"]);
    }
}
