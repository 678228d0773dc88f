//! Turns the stack variables that survived optimisation into calls.
//!
//! ```text
//! %a = alloca [4 x i32], !typeart.site     %a = alloca [4 x i32]
//! lifetime.start(%a)                       lifetime.start(%a)
//!                                          __typeart_stack_push(%a, 16, slot, address of the return address)
//! ...                                  =>  ...
//!                                          __typeart_stack_pop(%a)
//! lifetime.end(%a)                         lifetime.end(%a)
//! ```
//!
//! A variable that may still be live at a return is popped there. Where the stack pointer moves up by other means
//! (`stackrestore`, a caught exception, `longjmp`), `__typeart_stack_release` drops everything below it. No call
//! depends on whose frame it runs in, so link-time optimisation may still inline the function.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::intrinsics::Intrinsic;
use inkwell::targets::TargetData;
use inkwell::values::{BasicValueEnum, FunctionValue, InstructionOpcode, InstructionValue, LLVMTailCallKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::entry::{self, Emitter};
use crate::escape::escapes;
use crate::ir::Value;

type Emitted = Result<(), BuilderError>;

pub(crate) fn track_variables(emitter: &Emitter<'_, '_>) -> Emitted {
    let layout = TargetData::create(&emitter.module.get_data_layout().as_str().to_string_lossy());
    let builder = emitter.context.create_builder();
    for function in emitter.module.get_functions() {
        if let Some(entry_block) = function.get_first_basic_block() {
            Frame { emitter, builder: &builder, layout: &layout, function, entry_block }.track()?;
        }
    }
    Ok(())
}

struct Variable<'ctx> {
    address: Value<'ctx>,
    bytes: BasicValueEnum<'ctx>,
    slot: BasicValueEnum<'ctx>,
    /// The instruction after which it exists, if it has no lifetime markers.
    declared: InstructionValue<'ctx>,
}

/// The instructions of a function that matter here.
#[derive(Default)]
struct Survey<'ctx> {
    variables: Vec<Variable<'ctx>>,
    markers: Vec<InstructionValue<'ctx>>,
    exits: Vec<InstructionValue<'ctx>>,
    restores: Vec<InstructionValue<'ctx>>,
    /// Control can arrive behind these from frames that never returned.
    arrivals: Vec<InstructionValue<'ctx>>,
}

struct Frame<'a, 'ctx> {
    emitter: &'a Emitter<'a, 'ctx>,
    builder: &'a Builder<'ctx>,
    layout: &'a TargetData,
    function: FunctionValue<'ctx>,
    entry_block: BasicBlock<'ctx>,
}

impl<'ctx> Frame<'_, 'ctx> {
    fn track(&self) -> Emitted {
        let mut survey = self.survey();
        survey.variables.retain(|variable| {
            variable.address.is(InstructionOpcode::Load) || escapes(self.emitter.module, variable.address)
        });
        let mut any_dynamic = false;
        for variable in &survey.variables {
            if self.has_fixed_place(variable.address) {
                self.track_fixed(variable, &survey.exits)?;
            } else {
                self.position_after(Some(variable.declared));
                self.push(variable)?;
                any_dynamic = true;
            }
        }
        if any_dynamic {
            self.release_dynamic(&survey)?;
        }
        for &arrival in &survey.arrivals {
            self.position_after(Some(arrival));
            self.release(self.intrinsic("llvm.stacksave")?)?;
        }
        survey.markers.into_iter().for_each(InstructionValue::erase_from_basic_block);
        Ok(())
    }

    fn survey(&self) -> Survey<'ctx> {
        let returns_twice = Attribute::get_named_enum_kind_id("returns_twice");
        let mut survey = Survey::default();
        for instruction in self.function.get_basic_block_iter().flat_map(BasicBlock::get_instructions) {
            let value = Value::of(instruction);
            match instruction.get_opcode() {
                InstructionOpcode::Alloca => survey.variables.extend(self.tagged_alloca(instruction)),
                InstructionOpcode::Return | InstructionOpcode::Resume => survey.exits.push(instruction),
                // Its operands are its `catch` clauses.
                InstructionOpcode::LandingPad if instruction.get_num_operands() > 0 => {
                    survey.arrivals.push(instruction)
                }
                InstructionOpcode::Call if value.calls("llvm.stackrestore") => survey.restores.push(instruction),
                InstructionOpcode::Call if value.calls(entry::STACK_MARKER.name) => {
                    survey.variables.extend(marked_variable(instruction));
                    survey.markers.push(instruction);
                }
                InstructionOpcode::Call if value.calls_with_attribute(returns_twice) => {
                    survey.arrivals.push(instruction)
                }
                _ => {}
            }
        }
        survey
    }

    fn tagged_alloca(&self, alloca: InstructionValue<'ctx>) -> Option<Variable<'ctx>> {
        let site = Value::of(alloca).tag(self.emitter.tag_kind)?;
        let bytes = self.layout.get_abi_size(&alloca.get_allocated_type().ok()?);
        let (size, slot) = (self.emitter.size(bytes).into(), self.emitter.slot(site).into());
        (bytes > 0).then_some(Variable { address: Value::of(alloca), bytes: size, slot, declared: alloca })
    }

    /// Whether its space is part of the frame, rather than taken from the stack when its `alloca` runs.
    fn has_fixed_place(&self, address: Value<'ctx>) -> bool {
        address.instruction().is_none_or(|alloca| {
            address.is(InstructionOpcode::Alloca)
                && alloca.get_parent() == Some(self.entry_block)
                && address.operand(0).and_then(Value::integer).is_some()
        })
    }

    fn track_fixed(&self, variable: &Variable<'ctx>, exits: &[InstructionValue<'ctx>]) -> Emitted {
        let markers = |name| -> Vec<_> {
            variable.address.users().filter(|user| user.calls(name)).filter_map(Value::instruction).collect()
        };
        let (starts, ends) = (markers("llvm.lifetime.start"), markers("llvm.lifetime.end"));
        let open_exits = if starts.is_empty() { exits.to_vec() } else { exits_reached(&starts, &ends) };
        if starts.is_empty() {
            self.position_after(Some(variable.declared));
            self.push(variable)?;
        }
        for &start in &starts {
            self.position_after(Some(start));
            self.push(variable)?;
        }
        for end in ends.into_iter().chain(open_exits) {
            self.position_before_leaving(end);
            self.emitter.call(self.builder, entry::STACK_POP, &[variable.address.basic()])?;
        }
        Ok(())
    }

    fn release_dynamic(&self, survey: &Survey<'ctx>) -> Emitted {
        for &restore in &survey.restores {
            self.builder.position_before(&restore);
            Value::of(restore).operand(0).map_or(Ok(()), |level| self.release(level.basic()))?;
        }
        self.position_after(None);
        // Without optimisation, a block of fixed size in the frame itself is known only through a loaded pointer.
        let no_inline = Attribute::get_named_enum_kind_id("noinline");
        let owns_frame = self.function.get_enum_attribute(AttributeLoc::Function, no_inline).is_some();
        let level_on_entry =
            self.intrinsic(if owns_frame { "llvm.addressofreturnaddress" } else { "llvm.stacksave" })?;
        for &exit in &survey.exits {
            self.position_before_leaving(exit);
            self.release(level_on_entry)?;
        }
        Ok(())
    }

    fn push(&self, variable: &Variable<'ctx>) -> Emitted {
        let frame = self.intrinsic("llvm.addressofreturnaddress")?;
        self.emitter.call(
            self.builder,
            entry::STACK_PUSH,
            &[variable.address.basic(), variable.bytes, variable.slot, frame],
        )
    }

    fn release(&self, level: BasicValueEnum<'ctx>) -> Emitted {
        self.emitter.call(self.builder, entry::STACK_RELEASE, &[level])
    }

    /// Calls an intrinsic that takes nothing and returns a pointer.
    fn intrinsic(&self, name: &str) -> Result<BasicValueEnum<'ctx>, BuilderError> {
        let function = Intrinsic::find(name)
            .and_then(|intrinsic| intrinsic.get_declaration(self.emitter.module, &[self.emitter.pointer_type().into()]))
            .expect("LLVM has this intrinsic");
        Ok(Value::of(self.builder.build_call(function, &[], "")?).basic())
    }

    /// `None` stands for the start of the function.
    fn position_after(&self, instruction: Option<InstructionValue<'ctx>>) {
        let next = instruction.map_or(self.entry_block.get_first_instruction(), InstructionValue::get_next_instruction);
        if let Some(next) = next {
            self.builder.position_before(&next);
        }
    }

    /// Goes before `end`, or before the tail call that leads to it, which must stay last to become a jump. A tail call
    /// does not use its caller's variables.
    fn position_before_leaving(&self, end: InstructionValue<'ctx>) {
        let mut earlier =
            std::iter::successors(end.get_previous_instruction(), |later| later.get_previous_instruction());
        let tail_call = earlier.find(|&other| !Value::of(other).calls("llvm.lifetime.end")).filter(|other| {
            matches!(
                other.get_tail_call_kind(),
                Ok(LLVMTailCallKind::LLVMTailCallKindTail | LLVMTailCallKind::LLVMTailCallKindMustTail)
            )
        });
        self.builder.position_before(&tail_call.unwrap_or(end));
    }
}

fn marked_variable(marker: InstructionValue<'_>) -> Option<Variable<'_>> {
    let operand = |index| Value::of(marker).operand(index);
    let address = operand(0)?;
    let variable = Variable { address, bytes: operand(1)?.basic(), slot: operand(2)?.basic(), declared: marker };
    // The operands must be usable at the lifetime markers, if the `alloca` has become a fixed one with such markers.
    let is_constant = |index| operand(index).is_some_and(|value| value.instruction().is_none());
    let has_markers = address.users().any(|user| user.calls("llvm.lifetime.start"));
    (address.instruction().is_some() && (!has_markers || operand(1)?.integer().is_some() && is_constant(2)))
        .then_some(variable)
}

/// The returns and `resume`s that can be reached from one of `starts` without passing one of `ends`.
fn exits_reached<'ctx>(
    starts: &[InstructionValue<'ctx>],
    ends: &[InstructionValue<'ctx>],
) -> Vec<InstructionValue<'ctx>> {
    let mut ends_in: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for end in ends {
        ends_in.entry(end.get_parent()).or_default().push(*end);
    }
    let survives_its_block = |start: &&InstructionValue<'ctx>| {
        let mut later = std::iter::successors(Some(**start), |earlier| earlier.get_next_instruction());
        ends_in.get(&start.get_parent()).is_none_or(|ends| !later.any(|other| ends.contains(&other)))
    };
    let mut pending: Vec<_> = starts.iter().filter(survives_its_block).filter_map(|start| start.get_parent()).collect();
    let mut left = FxHashSet::default();
    let mut exits = Vec::new();
    while let Some(block) = pending.pop() {
        let Some(last) = block.get_terminator().filter(|_| left.insert(block)) else { continue };
        if matches!(last.get_opcode(), InstructionOpcode::Return | InstructionOpcode::Resume) {
            exits.push(last);
        }
        let successors = Value::of(last).successors().filter_map(|first| first.instruction()?.get_parent());
        pending.extend(successors.filter(|&next| !ends_in.contains_key(&Some(next))));
    }
    exits
}
