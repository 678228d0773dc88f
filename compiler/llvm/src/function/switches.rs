//! `switch`. Its cases are collected while the body is lowered; the dispatch is built last.

use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::values::InstructionOpcode as Op;
use typeart_asr::{Block, Expr};

use super::FunctionLowering;
use super::flow::Position;
use crate::ir::Value;

/// A range with fewer values becomes one case for each.
const LONG_RANGE: u128 = 64;

pub(super) struct OpenSwitch<'ctx> {
    position: Position,
    /// With a constant value, only the case that has it is a way in.
    known: Option<i128>,
    /// The first value, how many more follow, and where they go on.
    cases: Vec<(i128, u128, BasicBlock<'ctx>)>,
    default: Option<BasicBlock<'ctx>>,
    latest: Option<BasicBlock<'ctx>>,
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn switch(&mut self, value: &'a Expr, body: &'a Block) {
        self.flow.keep_open();
        let (statement_location, known) = (self.location, value.integer_value());
        let value = self.scalar(value);
        let (dispatch, exit) = (self.flow.suspend(), self.flow.target_here("endswitch"));

        self.switches.push(OpenSwitch {
            position: self.flow.position(),
            known,
            cases: Vec::new(),
            default: None,
            latest: None,
        });
        let outer = self.break_target.replace(exit);
        self.block(body);
        self.break_target = outer;
        self.jump(exit);
        let switch = self.switches.pop().expect("it was pushed above");

        let (last, end_location) = (self.ir.current_block(), self.location);
        self.flow.resume(dispatch);
        self.locate(statement_location);
        let default = switch.default.unwrap_or(self.flow.block_of(exit));
        match known {
            Some(_) => self.flow.go(switch.cases.first().map_or(default, |&(.., block)| block)),
            None => self.dispatch(value, &switch, default),
        }
        // Only so that the next block is placed behind the body.
        self.ir.builder.position_at_end(last);
        self.locate(end_location);
        self.flow.arrive(exit);
    }

    fn dispatch(&mut self, value: Value<'ctx>, switch: &OpenSwitch<'ctx>, default: BasicBlock<'ctx>) {
        let mut singles = Vec::with_capacity(switch.cases.len());
        for &(first, more, block) in &switch.cases {
            if more < LONG_RANGE {
                singles.extend((0..=more.cast_signed()).map(|step| (first.wrapping_add(step), block)));
                continue;
            }
            let distance = self.ir.binary_constant(Op::Sub, value, first);
            let next = self.flow.new_block("range");
            self.flow.branch(self.ir.compare_constant(IntPredicate::ULE, distance, more.cast_signed()), block, next);
            self.flow.start(next);
        }
        self.ir.switch(value, &singles, default);
        self.flow.suspend();
    }

    pub(super) fn case(&mut self, first: i128, last: i128) {
        let more = last.wrapping_sub(first).cast_unsigned();
        if self.innermost_switch().known.is_none_or(|known| known.wrapping_sub(first).cast_unsigned() <= more) {
            let block = self.case_block();
            self.innermost_switch().cases.push((first, more, block));
        }
    }

    pub(super) fn default_case(&mut self) {
        let switch = self.innermost_switch();
        if switch.known.is_none() || switch.cases.is_empty() {
            let block = self.case_block();
            self.innermost_switch().default = Some(block);
        }
    }

    /// Cases in a row share their block.
    fn case_block(&mut self) -> BasicBlock<'ctx> {
        let &mut OpenSwitch { position, latest, .. } = self.innermost_switch();
        self.flow.cross(position, self.flow.position());
        let is_unwritten =
            |block: &BasicBlock| *block == self.ir.current_block() && block.get_first_instruction().is_none();
        if let Some(block) = latest.filter(|block| self.flow.is_open() && is_unwritten(block)) {
            return block;
        }
        let block = self.flow.new_block("case");
        self.flow.start(block);
        self.innermost_switch().latest = Some(block);
        block
    }

    fn innermost_switch(&mut self) -> &mut OpenSwitch<'ctx> {
        self.switches.last_mut().expect("the verifier found a switch around each case")
    }
}
