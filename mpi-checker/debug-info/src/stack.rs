//! The calls that a thread is in, and DWARF's expressions in their frames.

use gimli::constants::*;
use gimli::{EvaluationResult as Needs, Location, Operation, Reader as _};

use crate::Question;
use crate::dwarf::{Entry, Expression, Reader, Unit, Value};
use crate::memory::Memory;
use crate::process::Frame;
use crate::site::{Scope, Site};
use crate::statements::Statement;

/// Damaged expressions may loop, or refer to themselves.
const MOST_OPERATIONS: u32 = 1000;
const DEEPEST: usize = 12;
const LONGEST_PIECE: u64 = 1 << 16;

pub struct Stack {
    /// The innermost first. One without debug information has no site.
    pub frames: Vec<(Frame, Option<&'static Site>)>,
    /// The functions of the source that have debug information, the innermost first, each with its frame's position.
    pub scopes: Vec<(usize, &'static Scope)>,
    pub memory: Memory,
    /// The buffer's own part of the innermost statement.
    pub argument: Option<Statement>,
    depth: usize,
}

/// What an expression is evaluated against.
#[derive(Clone, Copy)]
struct Context {
    unit: &'static Unit,
    frame: Option<usize>,
    object: Option<usize>,
}

impl Stack {
    pub fn new(frames: Vec<(Frame, Option<&'static Site>)>, question: Question) -> Self {
        let sites = frames.iter().enumerate().filter_map(|(position, (_, site))| Some((position, (*site)?)));
        let scopes: Vec<_> =
            sites.flat_map(|(position, site)| site.scopes.iter().map(move |scope| (position, scope))).collect();
        let call = scopes.first().and_then(|(_, scope)| scope.statement.as_ref());
        let argument = call.and_then(|call| call.narrowed(question.procedure, question.argument));
        Self { frames, scopes, memory: Memory::default(), argument, depth: 0 }
    }

    /// The text by which a scope may have passed the buffer.
    pub fn statement(&self, level: usize) -> Option<&Statement> {
        self.argument.as_ref().filter(|_| level == 0).or(self.scopes.get(level)?.1.statement.as_ref())
    }

    pub fn sites(&self) -> impl Iterator<Item = &'static Site> {
        self.frames.iter().filter_map(|(_, site)| *site)
    }

    /// How many scopes lie inside the first frame that has no debug information.
    pub fn unbroken_scopes(&self) -> usize {
        let sites = self.frames.iter().map_while(|(_, site)| site.filter(|site| site.has_variables()));
        sites.map(|site| site.scopes.len()).sum()
    }

    /// Whether a procedure inside of this scope has ended in a jump, which leaves no trace of its dummies' types.
    pub fn has_gap_below(&self, level: Option<usize>) -> bool {
        let frames = level.and_then(|level| self.scopes.get(level)).map_or(self.frames.len(), |&(frame, _)| frame + 1);
        let is_gap = |inner: &Site, outer: &Site| Some(outer.callee()?.link_name() != inner.function.link_name());
        self.frames[..frames]
            .windows(2)
            .any(|pair| pair[0].1.zip(pair[1].1).and_then(|(inner, outer)| is_gap(inner, outer)) == Some(true))
    }

    /// The innermost scope whose statement names the variable that scope `owner` declares, or else a static one.
    /// A statement whose source is missing may name any of its function's own.
    pub fn naming(&self, name: &str, owner: Option<usize>) -> Option<usize> {
        let visible = &self.scopes[..owner.map_or(self.scopes.len(), |owner| owner + 1)];
        visible.iter().enumerate().position(|(level, (_, scope))| match self.statement(level) {
            Some(statement) if Some(level) == owner => statement.names_variable(name),
            Some(statement) => statement.names(name) && scope.variables.iter().all(|own| own.name != name),
            None => Some(level) == owner,
        })
    }

    /// The innermost scope whose statement has this name for anything but a parameter.
    pub fn naming_member(&self, name: &str) -> Option<usize> {
        self.scopes.iter().enumerate().position(|(level, (_, scope))| {
            let is_hidden = || scope.variables.iter().any(|own| own.name == name && own.is_parameter());
            self.statement(level).is_some_and(|it| it.names_member(name) || it.names(name) && !is_hidden())
        })
    }

    /// Where a variable is. One that is not in memory gets an address in [`Memory`].
    pub fn address_of(&mut self, variable: &Entry, location: Expression, frame: usize) -> Option<usize> {
        let context = Context { unit: variable.unit, frame: Some(frame), object: None };
        let (mut operations, mut start) = (location.operations(context.unit.raw().encoding()), 0);
        let mut bytes = Vec::new();
        loop {
            let end = operations.offset_from(&location);
            let bits = match operations.next().ok()? {
                Some(Operation::Piece { size_in_bits, bit_offset: None }) => size_in_bits,
                Some(Operation::Piece { .. }) => break,
                Some(_) => continue,
                None if start > 0 => break,
                None => match self.locate(location, context)? {
                    Location::Address { address } => return Some(address as usize),
                    _ => u64::from(usize::BITS),
                },
            };
            // Each piece by itself, since any may need a register that is lost.
            let piece = self.locate(gimli::Expression(location.0.range(start..end)), context);
            let (size, number) = ((bits / 8).min(LONGEST_PIECE) as usize, self.number_at(piece, context));
            bytes.extend((0..size).map(|index| match piece {
                Some(Location::Address { address }) => self.memory.byte((address as usize).wrapping_add(index)),
                _ => number?.to_le_bytes().get(index).copied(),
            }));
            start = operations.offset_from(&location);
            if start == location.0.len() {
                break;
            }
        }
        Some(self.memory.place(bytes))
    }

    /// The value of an attribute of a descriptor's type, for the descriptor at `object`.
    pub fn described(&mut self, ty: &Entry, name: DwAt, object: usize) -> Option<usize> {
        self.value(ty.own(name)?.exprloc_value()?, Context { unit: ty.unit, frame: None, object: Some(object) })
    }

    /// A bound of an array in this frame: an expression, or a reference to a variable.
    pub fn bound(&mut self, array: &Entry, bound: Value, frame: usize) -> Option<i64> {
        let value = match bound.exprloc_value() {
            Some(expression) => self.value(expression, Context { unit: array.unit, frame: Some(frame), object: None }),
            None => {
                let variable = array.follow(bound)?;
                let location = variable.expression_at(DW_AT_location, self.frames[frame].1?.address)?;
                let size = variable.reference(DW_AT_type)?.number(DW_AT_byte_size).filter(|&size| size == 8)?;
                let address = self.address_of(&variable, location, frame)?;
                self.memory.number(address, size as usize)
            }
        };
        value.map(|value| value as i64)
    }

    fn value(&mut self, expression: Expression, context: Context) -> Option<usize> {
        let location = self.locate(expression, context);
        self.number_at(location, context)
    }

    fn number_at(&self, location: Option<Location<Reader>>, context: Context) -> Option<usize> {
        match location? {
            Location::Address { address } => Some(address as usize),
            Location::Register { register } => self.frames[context.frame?].0.register(register.0),
            Location::Value { value } => value.to_u64(u64::MAX).ok().map(|value| value as usize),
            _ => None,
        }
    }

    fn locate(&mut self, expression: Expression, context: Context) -> Option<Location<Reader>> {
        self.depth += 1;
        let location = (self.depth < DEEPEST).then(|| self.evaluate(expression, context)).flatten();
        self.depth -= 1;
        location
    }

    fn evaluate(&mut self, expression: Expression, context: Context) -> Option<Location<Reader>> {
        let unit = context.unit.raw();
        let mut machine = expression.evaluation(unit.encoding());
        machine.set_max_iterations(MOST_OPERATIONS);
        context.object.inspect(|&object| machine.set_object_address(object as u64));
        let number = |value: usize| gimli::Value::Generic(value as u64);
        let site = context.frame.and_then(|frame| self.frames[frame].1);
        let mut needs = machine.evaluate();
        loop {
            needs = match needs.ok()? {
                Needs::Complete => return machine.as_result().first().map(|piece| piece.location),
                Needs::RequiresMemory { address, size, space: None, .. } => {
                    machine.resume_with_memory(number(self.memory.number(address as usize, size.into())?))
                }
                Needs::RequiresRegister { register, .. } => {
                    machine.resume_with_register(number(self.frames[context.frame?].0.register(register.0)?))
                }
                Needs::RequiresFrameBase => {
                    let base = site?.function.expression_at(DW_AT_frame_base, site?.address)?;
                    machine.resume_with_frame_base(self.value(base, context)? as u64)
                }
                Needs::RequiresCallFrameCfa => {
                    let frame = &self.frames[context.frame?].0;
                    machine.resume_with_call_frame_cfa(frame.saved.map(|_| frame.stack.end as u64)?)
                }
                Needs::RequiresRelocatedAddress(address) => {
                    machine.resume_with_relocated_address(address.wrapping_add(site?.module.bias as u64))
                }
                Needs::RequiresIndexedAddress { index, relocate } => {
                    let bias = if relocate { site?.module.bias as u64 } else { 0 };
                    machine.resume_with_indexed_address(unit.address(index).ok()?.wrapping_add(bias))
                }
                Needs::RequiresEntryValue(register) => {
                    machine.resume_with_entry_value(number(self.on_entry(register, context.frame?)?))
                }
                _ => return None,
            };
        }
    }

    /// What a register held when the frame's function was called, by the caller's description of that call.
    fn on_entry(&mut self, register: Expression, frame: usize) -> Option<usize> {
        let (own, caller) = (self.frames[frame].1?, self.frames.get(frame + 1)?.1?);
        // The caller may have called another function, which jumped here with other arguments.
        (caller.callee()?.link_name() == own.function.link_name()).then_some(())?;
        self.value(
            caller.argument(register)?,
            Context { unit: caller.function.unit, frame: Some(frame + 1), object: None },
        )
    }
}
