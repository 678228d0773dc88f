//! `buffer-modified`: the bytes of a pending send differ when it completes.

use super::context::{Subject, WithHelp};
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::{Change, Operation, OperationId, Use};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_table::roles::Role;
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Modified {
    /// By operation.
    checksums: Vec<Option<u64>>,
}

/// The buffer that an operation only reads. The program fills a partitioned one meanwhile, and an atomic's result may
/// replace its input.
#[inline]
fn sent(operation: &Operation) -> Option<&Use> {
    match operation.site.signature.semantics.role {
        Role::Partitioned => None,
        Role::Access(_) if operation.uses.len() > 1 => None,
        _ => operation.uses.iter().find(|used| used.verb == Verb::Reads),
    }
}

#[inline]
fn checksum(operation: &Operation) -> Option<u64> {
    Some(sent(operation)?.readable()?.checksum())
}

impl CheckModule for Modified {
    const FINDS: &[Check] = &[Check::BufferModified];
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        signature.may_change_operations().then_some(())
    }

    fn rests(_: &Context) -> bool {
        true
    }

    #[inline(always)]
    fn on_change(&mut self, (change, id, operation): (Change, OperationId, &Operation), context: &Context) {
        match change {
            Change::Holds => *id.entry(&mut self.checksums) = checksum(operation),
            Change::Released => {
                let then = id.entry(&mut self.checksums).take();
                if then.is_some_and(|then| checksum(operation).is_some_and(|now| now != then)) {
                    sent(operation).into_iter().for_each(|used| report(context, operation, used));
                }
            }
            _ => {}
        }
    }
}

#[cold]
fn report(context: &Context, operation: &Operation, used: &Use) {
    let (subject, block) =
        (Subject { site: operation.site, argument: used.argument }, used.watches.first().map(|watch| &watch.block));
    context.report(Check::BufferModified, subject, block, || {
        let what = block.map_or("the buffer".to_owned(), |block| context.title(block));
        Finding {
            label: Some(format!("changed before this {}", context.call.name())),
            related: vec![subject.posted()],
            ..Finding::new(
                Check::BufferModified,
                format!("{what} was changed while {} still reads it", operation.site.name()),
            )
            .with_help("complete the operation first, or send from a copy")
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn only_the_bytes_of_the_send_must_stay_and_only_while_it_is_active() {
        let (rank, mut request) = (Rank::new(), 0);
        let data = rank.ints(4);
        call!(rank, MPI_Send_init(data, 3, INT, 1, 0, WORLD, &mut request));
        for (index, findings) in [(3, 0), (2, 1)] {
            rank.set(data, 0, index as i32);
            call!(rank, MPI_Start(&mut request));
            rank.set(data, index, 9);
            call!(rank, MPI_Wait(&mut request, 0));
            assert_eq!(
                rank.findings(),
                ["buffer-modified: `int[4]` was changed while MPI_Send_init still reads it"][..findings]
            );
        }
    }
}
