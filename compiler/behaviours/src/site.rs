//! The place in the program where an event happens.

use std::ops::{Deref, DerefMut};

use typeart_asr::*;

use crate::{Builder, CompileError};

/// Takes the code that a handler adds, and is the [`Builder`] for it.
pub struct Site<'u> {
    builder: Builder<'u>,
    before: Vec<Stmt>,
    after: Vec<Stmt>,
    /// The temporaries of the function, and the declarations that it starts with.
    frame: Block,
}

impl<'u> Site<'u> {
    /// Runs before the operation, and so before the operands that were not [kept](Self::keep).
    pub fn before(&mut self, stmt: Stmt) {
        self.before.push(stmt);
    }

    /// Runs after the operation; for an index, after the load or store; for a loop, when it ends or breaks.
    pub fn after(&mut self, stmt: Stmt) {
        self.after.push(stmt);
    }

    /// A variable that lives until the function returns, so it can carry a value from one event to the next.
    pub fn temporary(&mut self, name: &str, ty: TypeId) -> Place {
        self.add_temporary(name, ty, None)
    }

    /// A [`Self::temporary`] that is zero when the function starts.
    pub fn zeroed_temporary(&mut self, name: &str, ty: TypeId) -> Place {
        self.add_temporary(name, ty, Some(Initialiser::Zero))
    }

    fn add_temporary(&mut self, name: &str, ty: TypeId, value: Option<Initialiser>) -> Place {
        let location = self.location;
        let variable = self.symbols.add(Symbol::temporary(name, ty, location));
        self.frame.symbols.push(variable);
        if value.is_some() {
            // Without a line, so that a debugger does not visit the event when the function starts.
            let kind = StmtKind::Declare { variable, length: None, value };
            self.frame.statements.push(Stmt { kind, location: Location::default() });
        }
        self.variable(variable)
    }

    /// Evaluates an operand [before](Self::before) the operation, and returns its value, which may be cloned.
    pub fn keep(&mut self, operand: &mut Expr) -> Expr {
        if operand.value.is_none() {
            let kept = self.temporary("operand", operand.ty);
            let value = std::mem::replace(operand, self.load(&kept));
            self.before(self.store(&kept, value));
        }
        operand.clone()
    }

    /// Return it as `Err` to fail the compile at the user's line.
    pub fn error(&self, message: impl Into<String>) -> CompileError {
        let Location { file, line, column } = self.location;
        let file = self.files.get(file).map_or("<unknown>", |file| &file.path);
        CompileError { place: format!("{file}:{line}:{column}"), message: message.into() }
    }

    pub(crate) fn new(builder: Builder<'u>) -> Self {
        Self { builder, before: Vec::new(), after: Vec::new(), frame: Block::default() }
    }

    /// The statements that the handlers of one event have added before and after it.
    pub(crate) fn take(&mut self) -> (Vec<Stmt>, Vec<Stmt>) {
        (std::mem::take(&mut self.before), std::mem::take(&mut self.after))
    }

    /// Those of an event that has no operation between them.
    pub(crate) fn take_all(&mut self) -> Vec<Stmt> {
        let (mut before, after) = self.take();
        before.extend(after);
        before
    }

    /// Makes `expr` into `({ before; result = expr; after; result; })`.
    pub(crate) fn surround(&mut self, expr: &mut Expr, mut before: Vec<Stmt>, after: Vec<Stmt>) {
        if before.is_empty() && after.is_empty() {
            return;
        }
        expr.replace_with(|expr| {
            let (ty, location) = (expr.ty, expr.location);
            let result = if self.types[ty] == Type::Void {
                before.push(expr.into_stmt());
                None
            } else if after.is_empty() {
                Some(expr)
            } else {
                let result = self.temporary("result", ty);
                before.push(self.store(&result, expr));
                Some(self.load(&result))
            };
            before.extend(after);
            Expr::new(
                ExprKind::Block { block: Box::new(Block::of(before)), result: result.map(Box::new) },
                ty,
                location,
            )
        });
    }

    /// Gives the temporaries to the function's outermost block.
    pub(crate) fn finish(&mut self, block: &mut Block) {
        let frame = std::mem::take(&mut self.frame);
        block.symbols.extend(frame.symbols);
        block.statements.splice(..0, frame.statements);
    }
}

impl<'u> Deref for Site<'u> {
    type Target = Builder<'u>;

    fn deref(&self) -> &Builder<'u> {
        &self.builder
    }
}

impl<'u> DerefMut for Site<'u> {
    fn deref_mut(&mut self) -> &mut Builder<'u> {
        &mut self.builder
    }
}
