//! The size of a contiguous array section that is an actual argument, such as `u(:, 1)`.

use typeart_asr::*;

use super::descriptor::{is_descriptor, rank_of, stored_in};
use crate::ir::{Opcode, Value};
use crate::lift::Lifter;

/// In a descriptor, in bytes.
const ELEMENT_SIZE: u64 = 8;
const FIRST_EXTENT: u64 = 32;
const DIMENSION: u64 = 24;

const LONGEST_STATEMENT: usize = 40;

impl<'ctx> Lifter<'_, 'ctx> {
    /// In bytes, for the argument at this position.
    pub(super) fn section_at(&mut self, address: Value<'ctx>, position: usize) -> Option<Expr> {
        if address.is(Opcode::LLVMLoad) {
            self.described_section(address)
        } else {
            self.fixed_section(address, position)
        }
    }

    fn described_section(&mut self, load: Value<'ctx>) -> Option<Expr> {
        let slot = load.operand(0).filter(|field| field.indexed_type().is_some_and(is_descriptor))?.operand(0)?;
        let rank = rank_of(stored_in(slot)?).filter(|&rank| rank > 0)?;
        let (descriptor, ty) = (self.settled(slot), self.value_types.size);
        let element = self.read(descriptor.clone(), ELEMENT_SIZE, ty);
        Some((0..rank).fold(element, |bytes, dimension| {
            let extent = self.read(descriptor.clone(), FIRST_EXTENT + dimension * DIMENSION, ty);
            let (left, right, operator) = (Box::new(bytes), Box::new(extent), IntegerOperator::Multiply);
            self.expr(ExprKind::IntegerOp { operator, left, right, overflow: Overflow::Wraps, checks: None }, ty)
        }))
    }

    /// Flang passes a section of constant shape as it does an element, so the statement's text must tell.
    fn fixed_section(&mut self, address: Value<'ctx>, position: usize) -> Option<Expr> {
        let array = std::iter::successors(Some(address), |it| it.indexed_type().and(it.operand(0))).last()?;
        let text = argument_in(self.lines_from_here()?, position)?;
        let (name, subscripts) = text.strip_suffix(')')?.split_once('(')?;
        let variable = self.declared.at(array).iter().find(|it| it.variable.name() == name)?.variable;
        let ty = variable.base().filter(|ty| !ty.is_described())?;
        let (lengths, subscripts): (Vec<_>, _) = (ty.elements().map(|it| it.length()).collect(), split(subscripts));
        (lengths.len() == subscripts.len() && text.contains(':')).then_some(())?;
        let element = self.object_type(ty.base()?).and_then(|element| self.unit.types.size_of(element))?;
        let extents = subscripts.into_iter().zip(lengths).map(|(subscript, length)| match subscript.split_once(':') {
            None => Some(1),
            Some(("", "")) => length,
            Some((first, last)) => (last.parse::<i64>().ok()?.checked_sub(first.parse().ok()?)? + 1).try_into().ok(),
        });
        { extents }.try_fold(element, |bytes, extent| bytes.checked_mul(extent?)).map(|bytes| self.size(bytes))
    }
}

/// The text of one argument of the call of MPI in the first of these lines, without blanks.
fn argument_in(lines: &[String], position: usize) -> Option<String> {
    let mut text = String::new();
    for (index, line) in lines.iter().take(LONGEST_STATEMENT).enumerate() {
        let continues_fixed_form = index > 0 && !text.ends_with('&');
        let line = if continues_fixed_form { line.strip_prefix("     ")?.get(1..)? } else { line };
        text.extend(line.split('!').next()?.split_whitespace());
        if text.matches('(').count() <= text.matches(')').count() && !text.ends_with('&') {
            break;
        }
    }
    let text = text.replace('&', "");
    let (_, call) = text.split_once("mpi_").filter(|(_, call)| !call.contains(';'))?;
    split(call.split_once('(')?.1.strip_suffix(')')?).get(position).map(|&argument| argument.into())
}

/// At the commas outside parentheses.
fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    list.split(is_separator).collect()
}
