//! The rules of bodies, blocks and statements.

use std::mem::{replace, take};

use super::jumps::{BYPASSES, Guard, Jumps};
use super::{Checked, Class, Verifier};
use crate::*;

/// What surrounds the node being verified, up to the innermost function or lambda.
#[derive(Default)]
pub(super) struct Frame {
    pub body: u32,
    pub scope: u32,
    /// The function's type; absent in a static's initialiser.
    pub signature: Option<TypeId>,
    pub jumps: Jumps,
    /// The types of `Previous` and `Operand`.
    pub update: Option<(TypeId, Option<TypeId>)>,
    targets: Targets,
    /// Back ends repeat a deferred expression on each way out, so it holds no statements.
    in_defer: bool,
}

#[derive(Default)]
struct Targets {
    can_break: bool,
    can_continue: bool,
    switch: Option<Cases>,
}

struct Cases {
    ty: IntegerType,
    guard: Guard,
    /// As keys whose order is that of the values, whatever their signedness.
    ranges: Vec<(i128, i128)>,
    has_default: bool,
}

impl Verifier<'_> {
    /// Verifies the code of a function of this type. `extra_locals` are in scope beside its parameters.
    pub(super) fn body(&mut self, body: &Body, function: TypeId, extra_locals: &[SymbolId]) -> Checked {
        let Body { parameters, labels, block } = body;
        let Some(signature) = self.types.function(function) else {
            return self.is("a body", function, Class::Function);
        };
        ensure!(
            parameters.len() == signature.parameters.len(),
            "the body has another number of parameters than its type"
        );
        for (&parameter, &ty) in parameters.iter().zip(&signature.parameters) {
            self.same("a parameter", self.unit.symbols[parameter].ty, ty)?;
        }
        if self.types[signature.result] != Type::Void {
            self.is("the result", signature.result, Class::Value)?;
        }

        let number = self.scopes.next_number();
        let frame = Frame { body: number, scope: number, signature: Some(function), ..Frame::default() };
        let outer = replace(&mut self.frame, frame);
        for locals in [parameters, extra_locals] {
            self.open(locals, "a parameter", |kind| matches!(kind, SymbolKind::Local(_)))?;
        }
        self.open(labels, "a label", |kind| matches!(kind, SymbolKind::Label))?;
        self.block(block, None)?;
        self.resolve_jumps(labels)?;
        for symbols in [parameters, extra_locals, labels] {
            self.scopes.close(symbols);
        }
        self.frame = outer;
        Ok(())
    }

    pub(super) fn block_expression(&mut self, block: &Block, result: Option<&Expr>) -> Checked {
        ensure!(!self.frame.in_defer, "a deferred expression holds a block");
        let outer = self.frame.jumps.current;
        self.frame.jumps.open_guard();
        self.block(block, result)?;
        self.frame.jumps.close_guards_inside(outer);
        Ok(())
    }

    fn block(&mut self, block: &Block, result: Option<&Expr>) -> Checked {
        let Block { symbols, real_mode: _, statements, end: _ } = block;
        let outer_scope = replace(&mut self.frame.scope, self.scopes.next_number());
        let outer_guard = self.frame.jumps.current;
        self.open(symbols, "in a block's scope", |kind| matches!(kind, SymbolKind::Local(_) | SymbolKind::Static(_)))?;
        for stmt in statements {
            self.stmt(stmt).map_err(|violation| violation.at(stmt.location))?;
        }
        result.map_or(Ok(()), |result| self.expr(result))?;
        self.scopes.close(symbols);
        self.frame.jumps.close_guards_inside(outer_guard);
        self.frame.scope = outer_scope;
        Ok(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Checked {
        match &stmt.kind {
            StmtKind::Evaluate(expr) => self.expr(expr)?,
            StmtKind::Declare { variable, length, value } => {
                self.declaration(*variable, length.as_ref(), value.as_ref())?
            }
            StmtKind::Block(block) => self.block(block, None)?,
            StmtKind::If { condition, then, otherwise } => {
                self.operand("a condition", condition, Class::Bool)?;
                self.block(then, None)?;
                otherwise.iter().try_for_each(|block| self.block(block, None))?;
            }
            StmtKind::Loop(repetition) => self.repetition(repetition)?,
            StmtKind::Switch { value, body } => self.switch(value, body)?,
            StmtKind::Case { value, last } => self.case(Some((*value, last.unwrap_or(*value))))?,
            StmtKind::Default => self.case(None)?,
            StmtKind::Break => ensure!(self.frame.targets.can_break, "`break` is not in the body of a loop or switch"),
            StmtKind::Continue => ensure!(self.frame.targets.can_continue, "`continue` is not in the body of a loop"),
            StmtKind::Return { value } => self.returned(value.as_ref())?,
            StmtKind::Label(label) => {
                self.label(*label)?;
                ensure!(self.frame.jumps.mark(*label), "the label `{}` marks two positions", self.name(*label));
            }
            StmtKind::Goto(label) => {
                self.label(*label)?;
                self.frame.jumps.goto(Some(*label), stmt.location);
            }
            StmtKind::GotoAddress(address) => {
                self.operand("a jump's address", address, Class::Pointer)?;
                self.frame.jumps.goto(None, stmt.location);
            }
            StmtKind::Defer(expr) => {
                self.frame.in_defer = true;
                let update = self.frame.update.take();
                self.expr(expr)?;
                (self.frame.in_defer, self.frame.update) = (false, update);
                self.frame.jumps.open_guard();
            }
            StmtKind::Track(track) => self.track(track)?,
            StmtKind::Hosted(hosted) => self.hosted_stmt(hosted)?,
            StmtKind::Inlined(function) => {
                let is_function = matches!(self.unit.symbols[*function].kind, SymbolKind::Function(_));
                ensure!(is_function, "`{}` is inlined, but is not a function", self.name(*function));
            }
            StmtKind::TailCall(call) => self.tail_call(call)?,
        }
        Ok(())
    }

    fn declaration(&mut self, variable: SymbolId, length: Option<&Expr>, value: Option<&Initialiser>) -> Checked {
        if let Some(length) = length {
            self.operand("an array's length", length, Class::Size)?;
            // A lifted body has lost its scopes, and LLVM has already made sure that the array precedes its uses.
            if !self.unit.settings.lifted {
                self.frame.jumps.open_guard();
            }
        }
        let ty = self.declare(variable)?;
        let is_open = matches!(self.types[ty], Type::Array { length: None, .. });
        ensure!(is_open == length.is_some(), "a declaration has a length exactly if its array type has none");
        match value {
            None | Some(Initialiser::Zero) => Ok(()),
            Some(_) if is_open => self.fail("an array with a run-time length can only start as zero"),
            Some(value) => self.initialiser(value, ty),
        }
    }

    fn repetition(&mut self, Loop { condition, step, body_first: _, must_progress: _, body }: &Loop) -> Checked {
        // Compilers disagree on which loop a `break` in the header leaves, so none may stand there.
        let mut outer = take(&mut self.frame.targets);
        condition.iter().try_for_each(|condition| self.operand("a condition", condition, Class::Bool))?;
        step.iter().try_for_each(|step| self.expr(step))?;
        self.frame.targets = Targets { can_break: true, can_continue: true, switch: outer.switch };
        self.block(body, None)?;
        outer.switch = self.frame.targets.switch.take();
        self.frame.targets = outer;
        Ok(())
    }

    fn switch(&mut self, value: &Expr, body: &Block) -> Checked {
        self.expr(value)?;
        let Some(ty) = self.types.integer(value.ty) else {
            return self.is("a switch's value", value.ty, Class::Integer);
        };
        let cases = Cases { ty, guard: self.frame.jumps.current, ranges: Vec::new(), has_default: false };
        let inner = Targets { can_break: true, can_continue: self.frame.targets.can_continue, switch: Some(cases) };
        let outer = replace(&mut self.frame.targets, inner);
        self.block(body, None)?;
        let mut ranges = replace(&mut self.frame.targets, outer).switch.map(|cases| cases.ranges).unwrap_or_default();
        ranges.sort_unstable();
        ensure!(ranges.windows(2).all(|pair| pair[0].1 < pair[1].0), "a switch has two cases for one value");
        Ok(())
    }

    /// Without a range: the default.
    fn case(&mut self, range: Option<(i128, i128)>) -> Checked {
        let Some(cases) = &mut self.frame.targets.switch else { return self.fail("a case is not in a switch") };
        ensure!(cases.guard == self.frame.jumps.current, "the jump to a case {BYPASSES}");
        let Some((first, last)) = range else {
            ensure!(!replace(&mut cases.has_default, true), "a switch has two defaults");
            return Ok(());
        };
        let key = |value: i128| if cases.ty.is_signed() { value } else { value ^ i128::MIN };
        let fits = cases.ty.wrap(first) == first && cases.ty.wrap(last) == last && key(first) <= key(last);
        ensure!(fits, "a case is empty or outside the range of the switch's type");
        cases.ranges.push((key(first), key(last)));
        Ok(())
    }

    fn returned(&mut self, value: Option<&Expr>) -> Checked {
        let signature = self.frame.signature.and_then(|function| self.types.function(function));
        let Some(signature) = signature else { return self.fail("`return` is not in a function") };
        // C89 allows a bare `return` in any function.
        value.map_or(Ok(()), |value| self.typed("the returned value", value, signature.result))
    }
}
