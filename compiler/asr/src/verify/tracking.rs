//! The rules of tracking.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn track(&mut self, track: &Track) -> Checked {
        match track {
            Track::HeapString { address } | Track::Free { address } | Track::BeforeReallocate { old: address } => {
                self.tracked_memory(address, None, None)
            }
            Track::Unmap { address, bytes } | Track::StackBlock { address, bytes } => {
                self.tracked_memory(address, Some(bytes), None)
            }
            Track::Heap { address, bytes, element, name: _ }
            | Track::Map { address, bytes, element, pages: _ }
            | Track::Temporary { address, bytes, element } => self.tracked_memory(address, Some(bytes), *element),
            Track::TemporaryDescriptor { descriptor: address, element, of_section: _ }
            | Track::Pass { address, element, returned: _ } => self.tracked_memory(address, None, *element),
            Track::PassSection { address, bytes } => self.tracked_memory(address, Some(bytes), None),
            Track::PassEnd { begin, end } => {
                self.tracked_memory(begin, None, None)?;
                self.tracked_memory(end, None, None)
            }
            Track::Passed { count } => self.operand("a count of arguments", count, Class::Size),
            Track::Reallocated { old, new, bytes, element } => {
                self.tracked_memory(old, None, None)?;
                self.tracked_memory(new, Some(bytes), *element)
            }
            Track::Hold { address, element, single: _ }
            | Track::Converted { address, element, single: _ }
            | Track::HoldStored { slot: address, element } => self.tracked_memory(address, None, Some(*element)),
            Track::Construct { address, bytes, element } => self.tracked_memory(address, Some(bytes), Some(*element)),
            Track::Descriptor { descriptor, element, name: _ } => self.tracked_memory(descriptor, None, *element),
            Track::Stack { variable, element, bytes } => self.tracked_local(*variable, *element, bytes),
        }
    }

    fn tracked_memory(&mut self, address: &Expr, bytes: Option<&Expr>, element: Option<TypeId>) -> Checked {
        self.operand("a tracked address", address, Class::Pointer)?;
        bytes.map_or(Ok(()), |bytes| self.operand("a tracked size", bytes, Class::Size))?;
        element.map_or(Ok(()), |element| self.is("a tracked element", element, Class::Sized))
    }

    fn tracked_local(&mut self, variable: SymbolId, element: TypeId, bytes: &Expr) -> Checked {
        let ty = self.local(variable)?;
        self.operand("a tracked size", bytes, Class::Size)?;
        if let Type::Array { element: declared, length: None } = self.types[ty] {
            ensure!(self.is_declared(variable), "`{}` is tracked before it has a length", self.name(variable));
            return self.same("a tracked element", element, declared);
        }
        let is_whole = bytes.integer_value() == self.types.size_of(ty).map(i128::from);
        ensure!(is_whole, "`{}` is tracked with another size than its own", self.name(variable));
        self.same("a tracked element", element, ty)
    }

    /// Each tracked static is defined here, and listed once.
    pub(super) fn tracked_statics(&self, tracked: &[TrackedStatic]) -> Checked {
        let mut is_available = vec![false; self.unit.symbols.len()];
        self.unit.data.iter().for_each(|data| is_available[data.symbol.index()] = true);
        for TrackedStatic { variable } in tracked {
            let is_first = std::mem::take(&mut is_available[variable.index()]);
            ensure!(is_first, "`{}` is tracked twice, or is not a static that the unit defines", self.name(*variable));
        }
        Ok(())
    }
}
