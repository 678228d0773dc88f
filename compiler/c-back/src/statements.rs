//! Statements.

use std::ops::Range;

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::literals;
use crate::loops::Target;
use crate::scopes::{Action, Cleanup};
use crate::value::Value;

impl<'a> Printer<'a> {
    /// `rest` holds the positions from the statement to the end of its block.
    pub(crate) fn stmt(&mut self, stmt: &'a Stmt, rest: Range<u32>) {
        self.at(stmt.location, |this| match &stmt.kind {
            StmtKind::Evaluate(expr) => this.evaluate(expr),
            StmtKind::Declare { variable, length: Some(length), value } => {
                this.declare_array(*variable, length, value.is_some(), rest);
            }
            StmtKind::Declare { variable, length: None, value } => this.declare(*variable, value.as_ref()),
            StmtKind::Block(block) => this.block(block),
            StmtKind::If { condition, then, otherwise } => this.branches(condition, then, otherwise.as_ref()),
            StmtKind::Loop(repetition) => this.repetition(repetition),
            StmtKind::Switch { value, body } => {
                let selector = this.expr(value);
                this.line_with(Role::Open, "switch (", &selector, ") {");
                let depth = this.function.cleanups.len();
                this.function.targets.push(Target::Switch { depth, ty: this.types.integer(value.ty) });
                this.body(body);
                this.function.targets.pop();
            }
            StmtKind::Case { value, last } => this.case([Some(*value), *last]),
            StmtKind::Default => this.case([None, None]),
            StmtKind::Break => this.leave_loop_or_switch(),
            StmtKind::Continue => this.continue_loop(),
            StmtKind::Return { value } => this.leave_function(value.as_ref()),
            StmtKind::Label(label) => this.label(*label),
            StmtKind::Goto(label) => this.goto(*label, rest.start),
            StmtKind::GotoAddress(address) => {
                let address = this.expr(address).cast("void *");
                let labels: Vec<_> = this.function.positions.labels.values().copied().collect();
                let (cleanups, ()) = this.captured(|this| this.leave_for(&labels));
                let address = if cleanups.is_empty() { address } else { this.kept_pointer(address) };
                this.lines.extend(cleanups);
                this.line_with(Role::Statement, "goto ", &address.prefixed("*"), ";");
            }
            StmtKind::Defer(expr) => {
                this.function.cleanups.push(Cleanup { range: rest, action: Action::Evaluate(expr) })
            }
            StmtKind::Track(track) => this.track(track, rest),
            StmtKind::Hosted(_) => _ = this.refuse("a statement of the hosted route"),
            StmtKind::Inlined(_) => {}
            StmtKind::TailCall(_) => _ = this.refuse("a tail call"),
        });
    }

    fn kept_pointer(&mut self, pointer: Value) -> Value {
        let name = self.names.fresh("t");
        self.line_with(Role::Declaration, &format!("void *{name} = "), &pointer, ";");
        Value::atom(name)
    }

    fn declare(&mut self, variable: SymbolId, value: Option<&'a Initialiser>) {
        let (object, ty) = (self.variable(variable), self.unit.symbols[variable].ty);
        if self.function.positions.hoisted.contains(&variable) {
            return value.into_iter().for_each(|value| self.initialise(&object, ty, value));
        }
        let declaration = self.local_declaration(variable, None);
        match value {
            Some(value) => self.declare_with(declaration, (&object.text, ty, Some(variable)), value),
            None => self.line(Role::Declaration, declaration + ";"),
        }
    }

    fn declare_array(&mut self, variable: SymbolId, length: &'a Expr, is_zeroed: bool, rest: Range<u32>) {
        let (length, array) = (self.expr(self.as_assigned(length)), self.variable(variable));
        let declaration = self.local_declaration(variable, Some(&length));
        self.line_with(Role::Declaration, "", &Value { text: declaration, ..length }, ";");
        if is_zeroed {
            self.clear(&array);
        }
        self.release_blocks_with(array, rest);
    }

    /// A chain of `else if` stays one while its conditions need no statements.
    fn branches(&mut self, condition: &'a Expr, mut then: &'a Block, mut otherwise: Option<&'a Block>) {
        let test = self.condition(condition);
        self.line_with(Role::Open, "if (", &test, ") {");
        let mut open = 1;
        loop {
            self.scope(then, |_| ());
            let Some(block) = otherwise else { break };
            let (StmtKind::If { condition, then: next, otherwise: rest }, location) = (match &block.statements[..] {
                [only] if block.symbols.is_empty() && block.real_mode.is_none() => (&only.kind, only.location),
                _ => (&StmtKind::Default, block.end),
            }) else {
                self.otherwise();
                self.scope(block, |_| ());
                break;
            };
            self.at(location, |this| {
                let (lines, test) = this.captured(|this| this.condition(condition));
                if lines.is_empty() {
                    return this.line_with(Role::Reopen, "} else if (", &test, ") {");
                }
                this.otherwise();
                this.lines.extend(lines);
                this.line_with(Role::Open, "if (", &test, ") {");
                open += 1;
            });
            (then, otherwise) = (next, rest.as_ref());
        }
        (0..open).for_each(|_| self.close());
    }

    /// Without bounds it is the default.
    fn case(&mut self, bounds: [Option<i128>; 2]) {
        let switch = self.function.targets.iter().rev().find_map(|target| match *target {
            Target::Switch { depth, ty } => Some((depth, ty)),
            Target::Loop { .. } => None,
        });
        let (outside, ty) = switch.expect("the verifier allows a case only inside a switch");
        let ty = ty.unwrap_or(IntegerType::plain(Signedness::Signed, 32));
        let bounds: Vec<_> = bounds.into_iter().flatten().map(|bound| literals::integer(bound, ty).text).collect();
        let label = if bounds.is_empty() { "default:".into() } else { format!("case {}:", bounds.join(" ... ")) };
        self.entry(label, |depth, _| depth >= outside);
    }

    fn label(&mut self, label: SymbolId) {
        let positions = &self.function.positions;
        let mut sources = positions.gotos.get(&label).cloned().unwrap_or_default();
        sources.retain(|&from| positions.bypasses_tracking(from, label));
        if !sources.is_empty() {
            let name = self.outer_label(label);
            self.entry(format!("{name}:"), |_, cleanup| sources.iter().any(|from| !cleanup.range.contains(from)));
        }
        self.line(Role::Label, format!("{}:", self.names.of(label)));
    }

    /// The label for the jumps that get past the declaration of a tracked variable.
    fn outer_label(&mut self, label: SymbolId) -> String {
        let stem = self.names.of(label).to_owned();
        self.function.outer_labels.entry(label).or_insert_with(|| self.names.fresh(&stem)).clone()
    }

    fn goto(&mut self, label: SymbolId, from: u32) {
        self.leave_for(&[self.function.positions.labels[&label]]);
        let name = match self.function.positions.bypasses_tracking(from, label) {
            true => self.outer_label(label),
            false => self.names.of(label).into(),
        };
        self.statement(format!("goto {name};"));
    }

    fn leave_function(&mut self, value: Option<&'a Expr>) {
        let result = self.function.result;
        let mut returned = match value.map(|value| self.as_assigned(value)) {
            Some(value) if self.types[result] != Type::Void => Some((self.expr(value), value.ty)),
            Some(value) => {
                self.evaluate(value);
                None
            }
            // The value is indeterminate, but newer compilers insist on one.
            None if self.types[result] != Type::Void => {
                Some((Value::atom(format!("({}){{0}}", self.type_name(result))), result))
            }
            None => None,
        };
        if !self.function.cleanups.is_empty() {
            returned = returned.map(|(value, ty)| (self.settled(value, ty), ty));
            self.leave_to(0);
        }
        match returned {
            Some((value, _)) => self.line_with(Role::Statement, "return ", &value, ";"),
            None => self.statement("return;"),
        }
    }
}
