//! One-sided calls, and what their synchronisation waits for.

use super::descriptors::Items;
use super::{CallContext, Pending, Recorder, Recording, Waits};
use crate::calls::{Argument, Call, Signature};
use crate::model::{Communicator, Missing};
use typeart_mpi_protocol::{Context, Fault, Need};
use typeart_mpi_table::roles::{OneSided, Synchronisation};

/// A count and a datatype.
type End = (Argument, Argument);

/// A one-sided call describes both ends of its transfer, and they must match as a send and a receive do.
pub struct Access {
    /// `None` for the atomics on one element, which have one description.
    target: Option<End>,
    displacement: Argument,
    datatype: Argument,
    /// What goes to the target, and what comes from it.
    given: Option<End>,
    taken: Option<End>,
}

impl Access {
    pub(super) fn prepare(call: &Call, communicator: &Communicator, context: &Context) -> Result<(), Missing> {
        communicator.require_ranks(call, call.signature.target.and_then(|target| context.partner(call.integer(target))))
    }

    pub fn new(signature: &Signature, direction: OneSided) -> Option<Self> {
        let end =
            |name| signature.argument(&format!("{name}_count")).zip(signature.argument(&format!("{name}_datatype")));
        let (given, taken) =
            if direction == OneSided::Get { (None, end("origin")) } else { (end("origin"), end("result")) };
        Some(Self {
            target: end("target"),
            displacement: signature.argument("target_disp")?,
            datatype: signature.any_argument(&["target_datatype", "datatype"])?,
            given,
            taken,
        })
    }
}

impl Recorder {
    pub(super) fn begin_access(&mut self, access: &Access, context: CallContext) {
        let (call, constants) = (context.call, &context.model.constants);
        let has_target = call.signature.target.is_some_and(|target| call.integer(target) != constants.proc_null);
        if !(call.by_program && has_target) {
            return;
        }
        let count = access.target.map_or(1, |(count, _)| call.integer(count));
        self.tell_target(context, access.displacement, Items { count, datatype: call.handle(access.datatype) });
        let Some(target) = access.target else { return };
        let items = |(count, datatype): End| Items { count: call.integer(count), datatype: call.handle(datatype) };
        let gives_nothing = call.signature.op.is_some_and(|op| call.handle(op) == constants.no_op);
        let given = access.given.filter(|_| !gives_nothing).map(|given| [given, target]);
        for [from, to] in given.into_iter().chain(access.taken.map(|taken| [target, taken])).map(|ends| ends.map(items))
        {
            let sent = self.payload(context, from);
            let fault = (from != to).then(|| Fault::one_sided(self.rank, &sent, &self.payload(context, to))).flatten();
            super::report(context.reporter, fault.as_slice());
        }
    }

    pub(super) fn begin_synchronisation(
        &mut self,
        synchronisation: Synchronisation,
        context: CallContext,
        recording: &mut Recording,
    ) {
        let CallContext { call, event, model, .. } = context;
        let own = event.communicator.as_ref().and_then(|communicator| communicator.context);
        let Some(((own, object), window)) = own.zip(call.signature.object).zip(model.windows.of(call)) else { return };
        let target = call.signature.target.map(|target| call.integer(target));
        recording.waits = match synchronisation {
            Synchronisation::StartAccess | Synchronisation::EndAccess => Waits::Posts(call.handle(object.argument)),
            Synchronisation::EndExposure if call.signature.flag.is_none() => {
                Waits::Completes(call.handle(object.argument))
            }
            // A library may take a lock only when it has to complete an access.
            Synchronisation::Lock | Synchronisation::Unlock | Synchronisation::Flush | Synchronisation::FlushLocal => {
                let locks = &window.epochs.locks;
                let Some(&Some(is_exclusive)) = locks.get(&target).or(locks.get(&None)) else { return };
                let need = Need::Lock { context: own.id, target: target.map(|target| target as u32), is_exclusive };
                recording.own = Some(Pending::of(need));
                Waits::Own
            }
            _ => return,
        };
    }
}
