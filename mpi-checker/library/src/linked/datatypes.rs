//! Asks MPI how a datatype was made.

use super::{Linked, ask};
use crate::{Description, Handle, Library};
use std::ffi::c_int;
use std::sync::OnceLock;
use typeart_mpi_shapes::{Combiner, Contents};

/// The combiner, and the lengths of the integers, addresses, large counts and datatypes.
type Envelope = (i64, [i64; 4]);

impl Linked {
    pub(super) fn description(&self, datatype: Handle) -> Option<Description> {
        let (constants, (code, lengths), extent) = (&self.constants, self.envelope(datatype)?, self.extent(datatype)?);
        let name = match code {
            _ if code == constants.combiner_named => self.datatype_name(datatype),
            _ if code == constants.combiner_f90_integer => "MPI_Type_create_f90_integer".to_owned(),
            _ if code == constants.combiner_f90_real => "MPI_Type_create_f90_real".to_owned(),
            _ if code == constants.combiner_f90_complex => "MPI_Type_create_f90_complex".to_owned(),
            _ => {
                let (contents, old) = self.contents(datatype, lengths)?;
                return Some(Description::Derived { combiner: self.combiner(code), contents, old, extent });
            }
        };
        // SAFETY: the datatype is valid, as it has an envelope.
        let size = ask(|size| unsafe { pmpi!(self, Type_size_x(datatype, size)) })?;
        Some(Description::Predefined { name, size, extent })
    }

    pub(super) fn extent(&self, datatype: Handle) -> Option<i64> {
        // SAFETY: the handle is valid, and each result is one count.
        ask(|extent| unsafe { pmpi!(self, Type_get_extent_x(datatype, &mut 0i64, extent)) })
    }

    pub(super) fn combiner(&self, code: i64) -> Option<Combiner> {
        let constants = &self.constants;
        let combiners = [
            (constants.combiner_dup, Combiner::Dup),
            (constants.combiner_resized, Combiner::Resized),
            (constants.combiner_contiguous, Combiner::Contiguous),
            (constants.combiner_vector, Combiner::Vector),
            (constants.combiner_hvector, Combiner::Hvector),
            (constants.combiner_indexed, Combiner::Indexed),
            (constants.combiner_hindexed, Combiner::Hindexed),
            (constants.combiner_indexed_block, Combiner::IndexedBlock),
            (constants.combiner_hindexed_block, Combiner::HindexedBlock),
            (constants.combiner_struct, Combiner::Struct),
            (constants.combiner_subarray, Combiner::Subarray),
            (constants.combiner_darray, Combiner::Darray),
        ];
        combiners.into_iter().find_map(|(own, combiner)| (own == code).then_some(combiner))
    }

    /// Where the large-count queries exist, the others fail on a datatype from a large-count constructor.
    fn has_large_counts(&self) -> bool {
        static ANSWER: OnceLock<bool> = OnceLock::new();
        *ANSWER.get_or_init(|| self.procedure("PMPI_Type_get_contents_c").is_some())
    }

    pub(super) fn envelope(&self, datatype: Handle) -> Option<Envelope> {
        let (mut code, mut lengths) = (0 as c_int, [0i64; 4]);
        let [integers, addresses, counts, datatypes] = &mut lengths;
        // SAFETY: the handle is valid. An `int` that is not negative can be written over a wider zero.
        unsafe {
            match self.has_large_counts() {
                true => pmpi!(self, Type_get_envelope_c(datatype, integers, addresses, counts, datatypes, &mut code))?,
                false => pmpi!(self, Type_get_envelope(datatype, integers, addresses, datatypes, &mut code))?,
            }
        }
        Some((code.into(), lengths))
    }

    fn contents(&self, datatype: Handle, [i, a, c, d]: [i64; 4]) -> Option<(Contents, Vec<Handle>)> {
        let mut integers = vec![0 as c_int; i as usize];
        let [mut addresses, mut large_counts, mut old] = [a, c, d].map(|length| vec![0i64; length as usize]);
        let to = (integers.as_mut_ptr(), addresses.as_mut_ptr(), large_counts.as_mut_ptr(), old.as_mut_ptr());
        // SAFETY: the arrays have the lengths that the envelope gave.
        unsafe {
            match self.has_large_counts() {
                true => pmpi!(self, Type_get_contents_c(datatype, i, a, c, d, to.0, to.1, to.2, to.3))?,
                false => pmpi!(self, Type_get_contents(datatype, i, a, d, to.0, to.1, to.3))?,
            }
        }
        let integers = integers.into_iter().map(i64::from).collect();
        Some((Contents { integers, addresses, large_counts }, self.unpack(&old, d as usize)))
    }
}
