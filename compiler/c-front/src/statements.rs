//! Statements and blocks.

use std::mem::{replace, take};

use typeart_asr::*;

use crate::clang::{Node, setting};
use crate::{Imported, Importer};

/// What `break`, `continue` and `case` refer to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Targets {
    can_break: bool,
    can_continue: bool,
    switch: Option<IntegerType>,
}

impl Importer {
    pub(crate) fn stmt(&self, kind: StmtKind) -> Stmt {
        Stmt { kind, location: self.here }
    }

    /// The block for `node`, with the statements that `fill` adds and the symbols that they declare.
    pub(crate) fn compound(
        &mut self,
        node: Node,
        fill: impl FnOnce(&mut Self, &mut Vec<Stmt>) -> Imported<()>,
    ) -> Imported<Block> {
        let Some((outer_options, outer_mode)) = self.function.real else {
            return self.gap("a block outside a function");
        };
        let options = node.real_options_within(outer_options);
        let mode = self.real_mode(options)?;
        self.function.real = Some((options, mode));
        self.function.scopes.push(Vec::new());
        let mut statements = Vec::new();
        fill(self, &mut statements)?;
        self.function.real = Some((outer_options, outer_mode));
        let symbols = self.function.scopes.pop().unwrap_or_default();
        // Finding the end of an `else if` walks the rest of its chain, so only braces are asked.
        let end = if node.kind() == "CompoundStmt" { self.location(node.end()) } else { self.here };
        Ok(Block { symbols, real_mode: (mode != outer_mode).then_some(mode), statements, end })
    }

    /// A statement as a scope of its own, with or without braces.
    fn block(&mut self, node: Node) -> Imported<Block> {
        let inside = if node.kind() == "CompoundStmt" { node.children() } else { vec![node] };
        self.compound(node, |this, out| inside.into_iter().try_for_each(|stmt| this.statement(stmt, out)))
    }

    /// `({ ...; last; })`
    pub(crate) fn statement_expression(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [compound] = self.children(node)?;
        let mut inside = compound.children();
        let last = inside.pop_if(|_| ty != self.common.void);
        let mut result = None;
        let block = self.compound(compound, |this, out| {
            inside.into_iter().try_for_each(|stmt| this.statement(stmt, out))?;
            if let Some(last) = last {
                let last = this.markers(last, out)?;
                result = Some(Box::new(this.value_as(last, ty)?));
            }
            Ok(())
        })?;
        Ok(self.make(ExprKind::Block { block: Box::new(block), result }, ty))
    }

    pub(crate) fn statement(&mut self, node: Node, out: &mut Vec<Stmt>) -> Imported<()> {
        let node = self.markers(node, out)?;
        if node.optional_type().is_some() {
            out.push(self.effects_of(node)?.into_stmt());
            return Ok(());
        }
        self.at(node.position(), |this| {
            let kind = match node.kind() {
                "NullStmt" => return Ok(()),
                "DeclStmt" => {
                    let mut declarations = node.declarations().into_iter();
                    return declarations
                        .try_for_each(|decl| this.at(decl.position(), |this| this.declaration(decl, out)));
                }
                "ReturnStmt" => this.returned(node, out)?,
                _ => this.control(node)?,
            };
            out.push(this.stmt(kind));
            Ok(())
        })
    }

    /// Adds the labels and cases in front of a statement, and gives that statement.
    fn markers(&mut self, mut node: Node, out: &mut Vec<Stmt>) -> Imported<Node> {
        while matches!(node.kind(), "LabelStmt" | "CaseStmt" | "DefaultStmt" | "AttributedStmt") {
            let mut children = node.children();
            let Some(marked) = children.pop() else { return self.gap("a label without a statement") };
            self.at(node.position(), |this| {
                let kind = match node.kind() {
                    "LabelStmt" => Some(StmtKind::Label(this.label(node.decl())?)),
                    "CaseStmt" => this.case(&children)?,
                    "DefaultStmt" => Some(StmtKind::Default),
                    _ => match node.attributes().iter().find(|it| !matches!(it.kind(), "FallThrough" | "Suppress")) {
                        Some(attribute) => return this.gap(format!("the statement attribute {}", attribute.kind())),
                        None => None,
                    },
                };
                out.extend(kind.map(|kind| this.stmt(kind)));
                Ok(())
            })?;
            node = marked;
        }
        Ok(node)
    }

    /// Nothing for an empty range.
    fn case(&self, bounds: &[Node]) -> Imported<Option<StmtKind>> {
        let bound = |index: usize| bounds.get(index)?.constant().first().map(|scalar| scalar.bits().cast_signed());
        let (Some(ty), Some(first)) = (self.function.targets.switch, bound(0)) else { return self.gap("this case") };
        let (value, last) = (ty.wrap(first), bound(1).map(|last| ty.wrap(last)));
        let is_empty = last.is_some_and(|last| fold::compare_integers(ty, last, value).is_lt());
        Ok((!is_empty).then_some(StmtKind::Case { value, last }))
    }

    fn control(&mut self, node: Node) -> Imported<StmtKind> {
        Ok(match (node.kind(), node.optional_children().as_slice()) {
            ("CompoundStmt", _) => StmtKind::Block(self.block(node)?),
            ("IfStmt", &[Some(condition), Some(then), ref otherwise @ ..]) if otherwise.len() <= 1 => StmtKind::If {
                condition: self.condition(condition)?,
                then: self.block(then)?,
                otherwise: otherwise.first().copied().flatten().map(|otherwise| self.block(otherwise)).transpose()?,
            },
            ("WhileStmt", &[condition, Some(body)]) => self.repetition(condition, None, body, false)?,
            ("DoStmt", &[Some(body), condition]) => self.repetition(condition, None, body, true)?,
            ("ForStmt", &[None, None, condition, step, Some(body)]) => self.repetition(condition, step, body, false)?,
            ("ForStmt", &[Some(start), None, condition, step, Some(body)]) => {
                StmtKind::Block(self.compound(node, |this, out| {
                    this.statement(start, out)?;
                    let repetition = this.repetition(condition, step, body, false)?;
                    out.push(this.stmt(repetition));
                    Ok(())
                })?)
            }
            ("SwitchStmt", &[Some(value), Some(body)]) => self.switch(value, body)?,
            ("BreakStmt" | "ContinueStmt", _) if node.decl().is_some() => return self.gap("a named loop"),
            ("BreakStmt", _) if self.function.targets.can_break => StmtKind::Break,
            ("ContinueStmt", _) if self.function.targets.can_continue => StmtKind::Continue,
            ("BreakStmt" | "ContinueStmt", _) => return self.gap("`break` or `continue` in the header of a loop"),
            ("GotoStmt", _) => StmtKind::Goto(self.label(node.decl())?),
            ("IndirectGotoStmt", &[Some(address)]) => StmtKind::GotoAddress(self.value(address)?),
            ("GCCAsmStmt" | "MSAsmStmt", _) => return self.gap("inline assembly"),
            (other, _) => return self.gap(format!("the statement {other}")),
        })
    }

    fn repetition(
        &mut self,
        condition: Option<Node>,
        step: Option<Node>,
        body: Node,
        body_first: bool,
    ) -> Imported<StmtKind> {
        let outer = take(&mut self.function.targets);
        let condition = condition.map(|condition| self.condition(condition)).transpose()?;
        let step = step.map(|step| self.effects_of(step)).transpose()?;
        self.function.targets = Targets { can_break: true, can_continue: true, ..outer };
        let body = self.block(body)?;
        self.function.targets = outer;
        // C11 6.8.5p6
        let must_progress = setting::is_c11() && condition.as_ref().is_some_and(|condition| condition.value.is_none());
        Ok(StmtKind::Loop(Loop { condition, step, body_first, must_progress, body }))
    }

    fn switch(&mut self, value: Node, body: Node) -> Imported<StmtKind> {
        let value = self.value(value)?;
        let inner = Targets { can_break: true, switch: self.unit.types.integer(value.ty), ..self.function.targets };
        if inner.switch.is_none() {
            return self.gap("a switch on this type");
        }
        let outer = replace(&mut self.function.targets, inner);
        let body = self.block(body)?;
        self.function.targets = outer;
        Ok(StmtKind::Switch { value, body })
    }

    fn returned(&mut self, node: Node, out: &mut Vec<Stmt>) -> Imported<StmtKind> {
        let result = self.function.result;
        let value = match node.children().first() {
            Some(&value) if result == self.common.void => {
                out.push(self.effects_of(value)?.into_stmt());
                None
            }
            Some(&value) => Some(self.value_as(value, result)?),
            None => None,
        };
        Ok(StmtKind::Return { value })
    }
}
