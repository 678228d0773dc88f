//! Telling the user's integer arithmetic from Flang's own, by where its operands come from and where its result goes.
//! In doubt it is Flang's, and goes unchecked.

use std::iter::successors;

use typeart_asr::Location;

use super::descriptor::is_descriptor;
use crate::ir::{Class, Opcode, Value};
use crate::lift::Lifter;
use crate::lift::arithmetic::Reading;

/// How far operands and results are followed.
const REACH: usize = 4;

pub(super) fn is_arithmetic(value: Value<'_>) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMSDiv | LLVMSRem))
}

/// For the statement that starts in the first of these lines. One that is continued is given the benefit of the doubt.
fn is_assignment_without_int(lines: &[String]) -> bool {
    let Some(code) = lines.first().and_then(|line| line.split('!').next()) else { return false };
    let continues_fixed_form =
        |next: &String| next.strip_prefix("     ").is_some_and(|rest| !rest.starts_with([' ', '0']));
    let code: String = code.split_whitespace().collect();
    let is_continued = code.contains('&') || lines.get(1).is_some_and(continues_fixed_form);
    let converts = ["int(", "int1(", "int2(", "int4("].iter().any(|name| code.contains(name));
    code.contains('=') && !code.starts_with("call") && !code.starts_with("do") && !is_continued && !converts
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(in crate::lift) fn fortran_reading(&self, operation: Value<'ctx>) -> Option<Reading> {
        let is_written = is_arithmetic(operation)
            && !self.body.is_generated
            && self.comes_from_user(operation, REACH)
            && self.goes_to_user(operation);
        is_written.then(|| Reading::Signed(self.signed_overflow()))
    }

    /// Flang generates the same for `small = wide` and `small = int(wide)`, so the statement's text must tell.
    pub(in crate::lift) fn narrows_by_assignment(&mut self, narrowing: Value<'ctx>) -> bool {
        let store = narrowing.only_user().filter(|user| user.is(Opcode::LLVMStore));
        let is_assigned = store.and_then(|store| store.operand(1)).is_some_and(|address| !self.is_bookkeeping(address));
        let is_users = |wide: Value<'ctx>| wide.callee().is_none() && self.comes_from_user(wide, REACH);
        if !is_assigned || !narrowing.operand(0).is_some_and(is_users) {
            return false;
        }
        self.lines_from_here().is_some_and(is_assignment_without_int)
    }

    /// The source from the current instruction's line on.
    pub(super) fn lines_from_here(&mut self) -> Option<&[String]> {
        let Location { file, line, .. } = self.body.location;
        let lines = self.source_lines.entry(file).or_insert_with(|| {
            let text = self.unit.files.get(file).and_then(|file| std::fs::read(&file.path).ok()).unwrap_or_default();
            String::from_utf8_lossy(&text).lines().map(str::to_lowercase).collect()
        });
        lines.get(line.checked_sub(1)? as usize..)
    }

    /// Loop counters are phis, extents are selects, and bounds are read from descriptors.
    fn comes_from_user(&self, value: Value<'ctx>, reach: usize) -> bool {
        match value.opcode() {
            Some(Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMPtrToInt | Opcode::LLVMExtractValue) => false,
            Some(Opcode::LLVMLoad) => value.operand(0).is_some_and(|address| !self.is_bookkeeping(address)),
            _ if is_arithmetic(value) && reach > 0 => value.operands().all(|it| self.comes_from_user(it, reach - 1)),
            _ => true,
        }
    }

    fn is_bookkeeping(&self, address: Value<'ctx>) -> bool {
        address.indexed_type().is_some_and(is_descriptor) || self.is_hidden_slot(address)
    }

    fn goes_to_user(&self, operation: Value<'ctx>) -> bool {
        let chain = successors(Some(operation), |step| step.only_user().filter(|user| is_arithmetic(*user)));
        let result = chain.take(REACH).last().unwrap_or(operation);
        // Flang promises no overflow in subscripts, which it then widens, and in its own addresses and loop steps.
        if operation.has_no_signed_wrap() {
            let is_narrow = operation.ty().class() != Class::Integer(64);
            return is_narrow && result.users().all(|user| user.is(Opcode::LLVMSExt) || is_arithmetic(user));
        }
        !result.users().any(|user| match user.opcode() {
            Some(Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMInsertValue | Opcode::LLVMUDiv) => true,
            Some(Opcode::LLVMStore) => user.operand(1).is_some_and(|address| self.is_bookkeeping(address)),
            _ => false,
        })
    }
}
