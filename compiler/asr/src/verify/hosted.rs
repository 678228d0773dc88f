//! The rules of the nodes of lifted units.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn opaque(&mut self, Opaque { operation, operands }: &Opaque, _ty: TypeId) -> Checked {
        ensure!(!operation.is_empty(), "an opaque operation has no name");
        operands.iter().try_for_each(|operand| self.operand("an operand", operand, Class::Value))
    }

    pub(super) fn hosted_stmt(&mut self, stmt: &HostedStmt) -> Checked {
        let (address, bytes, element) = match stmt {
            HostedStmt::Constructed { address, bytes, element } => (address, Some(bytes), Some(*element)),
            HostedStmt::Allocated { descriptor, element, name: _ }
            | HostedStmt::TemporaryDescriptor { descriptor, element, of_section: _ } => (descriptor, None, *element),
            HostedStmt::Obtained { address, bytes, element, name: _ }
            | HostedStmt::Temporary { address, bytes, element } => (address, Some(bytes), *element),
            HostedStmt::Released { address } => (address, None, None),
            HostedStmt::Calling { callee: _, arguments } => {
                return arguments.iter().try_for_each(|Actual { address, section, .. }| {
                    self.operand("an address", address, Class::Pointer)?;
                    section.as_ref().map_or(Ok(()), |bytes| self.operand("a size", bytes, Class::Size))
                });
            }
        };
        self.operand("an address", address, Class::Pointer)?;
        bytes.map_or(Ok(()), |bytes| self.operand("a size", bytes, Class::Size))?;
        element.map_or(Ok(()), |element| self.is("an element", element, Class::Sized))
    }
}
