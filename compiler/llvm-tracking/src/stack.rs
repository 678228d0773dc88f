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
//!
//! A variable whose address gets out only on some paths is pushed there, unless it has been, and popped only if it was.
//!
//! A small variable of a loop is pushed in the first pass only, and keeps its place and its record from then on:
//!
//! ```text
//! lifetime.start(%m)        if (!%kept) { __typeart_stack_keep(%m, ...); %kept = true }
//! ...                 =>    ...
//! lifetime.end(%m)          if (__typeart_readers & SCOPES) { __typeart_stack_pop(%m); %kept = false }
//! ret                       if (%kept) __typeart_stack_pop(%m); ret
//! ```

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::intrinsics::Intrinsic;
use inkwell::targets::TargetData;
use inkwell::values::{BasicValueEnum, FunctionValue, InstructionOpcode, InstructionValue, LLVMTailCallKind};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_runtime_calls::{Entry, Reader};

use crate::entry::{self, Emitter};
use crate::escape::{escapes, ways_out};
use crate::ir::{self, Opcode, Value};
use crate::readers;

type Emitted = Result<(), BuilderError>;

/// A larger variable of a loop goes on sharing its space with others.
const MAX_KEPT_BYTES: i64 = 256;
/// Each flag is tested at each exit, which must not make the code grow with the square of a function.
const MAX_FLAGS: usize = 256;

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

impl<'ctx> Variable<'ctx> {
    fn markers(&self, which: &str) -> Vec<InstructionValue<'ctx>> {
        let name = format!("llvm.lifetime.{which}");
        self.address.users().filter(|user| user.calls(&name)).filter_map(Value::instruction).collect()
    }
}

/// The instructions of a function that matter here.
#[derive(Default)]
struct Survey<'ctx> {
    variables: Vec<Variable<'ctx>>,
    markers: Vec<InstructionValue<'ctx>>,
    /// The position of each lifetime marker in the function.
    order: FxHashMap<InstructionValue<'ctx>, usize>,
    exits: Vec<InstructionValue<'ctx>>,
    restores: Vec<InstructionValue<'ctx>>,
    /// Control can arrive behind these from frames that never returned.
    arrivals: Vec<InstructionValue<'ctx>>,
    returns_twice: bool,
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
        survey
            .variables
            .retain(|variable| variable.address.is(Opcode::LLVMLoad) || escapes(self.emitter.module, variable.address));
        let mut any_dynamic = false;
        let is_optimised = !survey.variables.is_empty() && self.is_optimised();
        let loops = is_optimised.then(|| Value::new(self.function).blocks_in_loops()).into_iter().flatten().collect();
        // After a `longjmp` a flag may have any of its values.
        let may_wait = is_optimised && !survey.returns_twice && survey.variables.len() <= MAX_FLAGS;
        let mut flagged = Vec::new();
        for variable in &survey.variables {
            let (is_kept, ways_out) =
                (self.can_be_kept(variable, &loops), may_wait.then(|| self.later_ways_out(variable)).flatten());
            if is_kept || ways_out.is_some() {
                let starts = || variable.markers("start").into_iter().map(Value::new).collect();
                flagged.push((variable, ways_out.unwrap_or_else(starts), is_kept));
            } else if self.has_fixed_place(variable.address) {
                self.track_fixed(variable, &survey)?;
            } else {
                self.position_after(Some(variable.declared));
                self.push(Entry::StackPush, variable)?;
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
        flagged.into_iter().try_for_each(|(variable, pushes, is_kept)| {
            self.track_by_flag(variable, &pushes, is_kept, &survey.exits)
        })?;
        survey.markers.into_iter().for_each(InstructionValue::erase_from_basic_block);
        Ok(())
    }

    fn survey(&self) -> Survey<'ctx> {
        let returns_twice = Attribute::get_named_enum_kind_id("returns_twice");
        let mut survey = Survey::default();
        for instruction in self.function.get_basic_block_iter().flat_map(BasicBlock::get_instructions) {
            let value = Value::new(instruction);
            match instruction.get_opcode() {
                InstructionOpcode::Alloca => survey.variables.extend(self.tagged_alloca(instruction)),
                InstructionOpcode::Return | InstructionOpcode::Resume => survey.exits.push(instruction),
                // Its operands are its `catch` clauses.
                InstructionOpcode::LandingPad if instruction.get_num_operands() > 0 => {
                    survey.arrivals.push(instruction)
                }
                InstructionOpcode::Call if value.calls("llvm.lifetime.") => {
                    _ = survey.order.insert(instruction, survey.order.len())
                }
                InstructionOpcode::Call if value.calls("llvm.stackrestore") => survey.restores.push(instruction),
                InstructionOpcode::Call if value.calls(entry::STACK_MARKER) => {
                    survey.variables.extend(marked_variable(instruction));
                    survey.markers.push(instruction);
                }
                InstructionOpcode::Call if value.calls_with_attribute(returns_twice) => {
                    survey.arrivals.push(instruction);
                    survey.returns_twice = true;
                }
                _ => {}
            }
        }
        survey
    }

    fn tagged_alloca(&self, alloca: InstructionValue<'ctx>) -> Option<Variable<'ctx>> {
        let site = Value::new(alloca).tag(self.emitter.tag_kind)?;
        let bytes = self.layout.get_abi_size(&alloca.get_allocated_type().ok()?);
        let (size, slot) = (self.emitter.size(bytes).into(), self.emitter.slot(site).into());
        (bytes > 0).then_some(Variable { address: Value::new(alloca), bytes: size, slot, declared: alloca })
    }

    /// Whether its space is part of the frame, rather than taken from the stack when its `alloca` runs.
    fn has_fixed_place(&self, address: Value<'ctx>) -> bool {
        address.instruction().is_none_or(|alloca| {
            address.is(Opcode::LLVMAlloca)
                && alloca.get_parent() == Some(self.entry_block)
                && address.operand(0).and_then(Value::integer).is_some()
        })
    }

    fn track_fixed(&self, variable: &Variable<'ctx>, survey: &Survey<'ctx>) -> Emitted {
        let (starts, ends) = (variable.markers("start"), variable.markers("end"));
        let open_exits = (!starts.is_empty()).then(|| survey.exits_reached(&starts, &ends)).flatten();
        // A pop that is not needed does no harm.
        let open_exits = open_exits.unwrap_or_else(|| survey.exits.clone());
        if starts.is_empty() {
            self.position_after(Some(variable.declared));
            self.push(Entry::StackPush, variable)?;
        }
        for &start in &starts {
            self.position_after(Some(start));
            self.push(Entry::StackPush, variable)?;
        }
        for end in ends.into_iter().chain(open_exits) {
            self.position_before_leaving(end);
            self.emitter.call(self.builder, Entry::StackPop, &[variable.address.basic()])?;
        }
        Ok(())
    }

    /// Otherwise the markers must stay as they are, as for AddressSanitizer.
    fn is_optimised(&self) -> bool {
        let has =
            |name| self.function.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name));
        ["sanitize_address", "sanitize_memory", "optnone"].into_iter().all(|name| has(name).is_none())
    }

    /// `None` if its address gets out as soon as it exists, or in ways that are hard to tell.
    fn later_ways_out(&self, variable: &Variable<'ctx>) -> Option<Vec<Value<'ctx>>> {
        let starts = Some(variable.markers("start")).filter(|it| !it.is_empty()).unwrap_or(vec![variable.declared]);
        let births: Vec<_> = starts.into_iter().map(|start| Value::new(start).block()).collect();
        let is_plain = variable.address.is(Opcode::LLVMAlloca) && self.has_fixed_place(variable.address);
        let ways = is_plain.then(|| ways_out(variable.address))??;
        ways.iter().all(|way| !births.contains(&way.block())).then_some(ways)
    }

    fn can_be_kept(&self, variable: &Variable<'ctx>, loops: &FxHashSet<ir::BasicBlock<'ctx>>) -> bool {
        let is_in_loop = |start| Value::new(start).block().is_some_and(|block| loops.contains(&block));
        !loops.is_empty()
            && Value::new(variable.bytes).integer().is_some_and(|bytes| bytes <= MAX_KEPT_BYTES)
            && self.has_fixed_place(variable.address)
            && variable.markers("start").into_iter().any(is_in_loop)
    }

    /// It is pushed in front of the first of `pushes` that is reached.
    fn track_by_flag(
        &self,
        variable: &Variable<'ctx>,
        pushes: &[Value<'ctx>],
        stays: bool,
        exits: &[InstructionValue<'ctx>],
    ) -> Emitted {
        let (builder, truth) = (self.builder, self.emitter.context.bool_type());
        self.position_after(None);
        let kept = builder.build_alloca(truth, "kept")?;
        builder.build_store(kept, truth.const_zero())?;
        let is_kept = || builder.build_load(truth, kept, "").map(BasicValueEnum::into_int_value);
        let pop = || self.emitter.call(builder, Entry::StackPop, &[variable.address.basic()]).map(Value::new);
        let only_if = |condition, call: Value<'ctx>, now_kept: bool| {
            call.make_conditional(condition);
            call.receive(builder, call);
            builder.build_store(kept, truth.const_int(now_kept.into(), false)).map(drop)
        };
        for place in pushes.iter().filter_map(|place| place.instruction()) {
            builder.position_before(&place);
            let is_new = builder.build_not(is_kept()?, "")?;
            only_if(is_new, self.push(if stays { Entry::StackKeep } else { Entry::StackPush }, variable)?, true)?;
        }
        for end in variable.markers("end") {
            if stays {
                builder.position_before(&end);
                only_if(readers::is_present(self.emitter, builder, Reader::Scopes)?, pop()?, false)?;
            } else {
                self.position_before_leaving(end);
                only_if(is_kept()?, pop()?, false)?;
            }
        }
        let markers = ["start", "end"].into_iter().filter(|_| stays).flat_map(|which| variable.markers(which));
        markers.for_each(InstructionValue::erase_from_basic_block);
        for &exit in exits {
            self.position_before_leaving(exit);
            only_if(is_kept()?, pop()?, false)?;
        }
        Ok(())
    }

    fn release_dynamic(&self, survey: &Survey<'ctx>) -> Emitted {
        for &restore in &survey.restores {
            self.builder.position_before(&restore);
            Value::new(restore).operand(0).map_or(Ok(()), |level| self.release(level.basic()))?;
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

    fn push(&self, entry: Entry, variable: &Variable<'ctx>) -> Result<Value<'ctx>, BuilderError> {
        let frame = self.intrinsic("llvm.addressofreturnaddress")?;
        let arguments = [variable.address.basic(), variable.bytes, variable.slot, frame];
        self.emitter.call(self.builder, entry, &arguments).map(Value::new)
    }

    fn release(&self, level: BasicValueEnum<'ctx>) -> Emitted {
        self.emitter.call(self.builder, Entry::StackRelease, &[level]).map(drop)
    }

    /// Calls an intrinsic that takes nothing and returns a pointer.
    fn intrinsic(&self, name: &str) -> Result<BasicValueEnum<'ctx>, BuilderError> {
        let function = Intrinsic::find(name)
            .and_then(|intrinsic| intrinsic.get_declaration(self.emitter.module, &[self.emitter.pointer_type().into()]))
            .expect("LLVM has this intrinsic");
        Ok(Value::new(self.builder.build_call(function, &[], "")?).basic())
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
        /// Keeps the time linear.
        const MAX_MARKERS: usize = 32;
        let mut earlier = Value::new(end).preceding().take(MAX_MARKERS).filter_map(Value::instruction);
        let tail_call = earlier.find(|&other| !Value::new(other).calls("llvm.lifetime.end")).filter(|other| {
            matches!(
                other.get_tail_call_kind(),
                Ok(LLVMTailCallKind::LLVMTailCallKindTail | LLVMTailCallKind::LLVMTailCallKindMustTail)
            )
        });
        self.builder.position_before(&tail_call.unwrap_or(end));
    }
}

fn marked_variable(marker: InstructionValue<'_>) -> Option<Variable<'_>> {
    let operand = |index| Value::new(marker).operand(index);
    let address = operand(0)?;
    let variable = Variable { address, bytes: operand(1)?.basic(), slot: operand(2)?.basic(), declared: marker };
    // The operands must be usable at the lifetime markers, if the `alloca` has become a fixed one with such markers.
    let is_constant = |index| operand(index).is_some_and(|value| value.instruction().is_none());
    let has_markers = address.users().any(|user| user.calls("llvm.lifetime.start"));
    (address.instruction().is_some() && (!has_markers || operand(1)?.integer().is_some() && is_constant(2)))
        .then_some(variable)
}

impl<'ctx> Survey<'ctx> {
    /// The returns and `resume`s that can be reached from one of `starts` without passing one of `ends`. `None` if
    /// finding them for every variable would take more than linear time.
    fn exits_reached(
        &self,
        starts: &[InstructionValue<'ctx>],
        ends: &[InstructionValue<'ctx>],
    ) -> Option<Vec<InstructionValue<'ctx>>> {
        const BLOCKS_FOR_ALL: usize = 200_000;
        let block_of = |marker: &InstructionValue<'ctx>| Value::new(*marker).block();
        let mut last_end: FxHashMap<_, Option<&usize>> = FxHashMap::default();
        for end in ends {
            let last = last_end.entry(block_of(end)).or_default();
            *last = self.order.get(end).max(*last);
        }
        let survives_its_block =
            |start: &&_| last_end.get(&block_of(start)).is_none_or(|&end| end < self.order.get(start));
        let mut pending: Vec<_> = starts.iter().filter(survives_its_block).filter_map(block_of).collect();
        let (mut left, mut exits) = (FxHashSet::default(), Vec::new());
        while let Some(block) = pending.pop() {
            let Some(last) = block.terminator().filter(|_| left.insert(block)) else { continue };
            if left.len() > BLOCKS_FOR_ALL / self.variables.len() {
                return None;
            }
            if last.is(Opcode::LLVMRet) || last.is(Opcode::LLVMResume) {
                exits.extend(last.instruction());
            }
            pending.extend(last.successors().filter(|&next| !last_end.contains_key(&Some(next))));
        }
        Some(exits)
    }
}
