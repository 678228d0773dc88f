//! The bytes of an array, for the checks of races and of unset data.

use super::{Array, Descriptor, contiguous_bytes, scalar_of};

impl Array<'_> {
    /// Visits each row of the first dimension with its start, the size of an element, and their count and stride.
    pub fn for_each_row(self, visit: &mut dyn FnMut(usize, usize, (usize, isize))) {
        let Descriptor { base, element_bytes, .. } = *self.descriptor;
        match (contiguous_bytes(self.descriptor, self.dimensions), self.dimensions) {
            _ if base == 0 => {}
            (Some(bytes), _) => visit(base, bytes, (1, 0)),
            (None, []) => {}
            (None, [row, outer @ ..]) => Self { dimensions: outer, ..self }
                .elements()
                .for_each(|start| visit(start, element_bytes, (row.extent.max(0) as usize, row.stride))),
        }
    }

    /// The start and the size of its memory, if that is contiguous and of an intrinsic type other than CHARACTER.
    pub fn numbers(self) -> Option<(usize, usize)> {
        scalar_of(self.descriptor.type_code)?;
        Some((self.descriptor.base, contiguous_bytes(self.descriptor, self.dimensions)?))
    }
}
