//! Putting statements around an expression.

use typeart_asr::*;
use typeart_behaviours::Entry;

use crate::provenance::Tables;

/// The tables that a pass adds to while it rewrites bodies.
pub(crate) struct Editor<'u> {
    pub types: &'u mut TypeTable,
    pub symbols: &'u mut Table<SymbolId, Symbol>,
    pub is_lifted: bool,
}

impl<'u> Editor<'u> {
    pub fn split(unit: &'u mut Unit) -> (Self, &'u mut [FunctionDefinition]) {
        (
            Self { types: &mut unit.types, symbols: &mut unit.symbols, is_lifted: unit.settings.lifted },
            &mut unit.functions,
        )
    }

    pub fn tables(&self) -> Tables<'_> {
        Tables { types: self.types, symbols: self.symbols }
    }

    /// Moves the evaluation of `expr` to the end of `block`. What is left in its place may be cloned.
    pub fn evaluate_first(&mut self, block: &mut Block, name: &str, expr: &mut Expr) {
        if expr.value.is_none() && !matches!(expr.kind, ExprKind::Function(_)) {
            expr.replace_with(|expr| block.keep(self.symbols, name, expr));
        }
    }

    /// Does so with the callee and the arguments up to number `last`, which keeps their order.
    pub fn evaluate_operands_first(&mut self, block: &mut Block, call: &mut Call, last: usize) {
        if call.direct_callee().is_none() {
            self.evaluate_first(block, "callee", &mut call.callee);
        }
        for argument in call.arguments.iter_mut().take(last + 1) {
            self.evaluate_first(block, "argument", argument);
        }
    }

    /// Makes `expr` into `({ before; result = expr; after(result); result; })`. A `void` has no result.
    pub fn surround(
        &mut self,
        expr: &mut Expr,
        mut before: Block,
        after: impl FnOnce(&mut Self, Option<&Expr>) -> Vec<Stmt>,
    ) {
        expr.replace_with(|expr| {
            let (ty, location) = (expr.ty, expr.location);
            let result = if self.types[ty] == Type::Void {
                before.statements.push(expr.into_stmt());
                None
            } else {
                Some(before.keep(self.symbols, "result", expr))
            };
            before.statements.extend(after(self, result.as_ref()));
            Expr::new(ExprKind::Block { block: Box::new(before), result: result.map(Box::new) }, ty, location)
        });
    }

    /// An integer as a number of bytes.
    pub fn size(&mut self, integer: Expr) -> Expr {
        let size_type = self.types.unsigned(64);
        integer.converted(size_type)
    }

    pub fn constant_size(&mut self, bytes: u64, location: Location) -> Expr {
        Expr::integer(bytes.into(), self.types.unsigned(64), location)
    }

    pub fn product(&mut self, left: Expr, right: Expr) -> Expr {
        let (left, right) = (Box::new(self.size(left)), Box::new(self.size(right)));
        let (ty, location) = (left.ty, left.location);
        let operator = IntegerOperator::Multiply;
        Expr::new(ExprKind::IntegerOp { operator, left, right, overflow: Overflow::Wraps, checks: None }, ty, location)
    }

    /// The C library's function of this name. It is declared with this type unless the unit has it already.
    pub fn library_function(&mut self, name: &str, ty: TypeId) -> SymbolId {
        let known = self.exported(name).filter(|id| matches!(self.symbols[*id].kind, SymbolKind::Function(_)));
        known.unwrap_or_else(|| {
            let kind = SymbolKind::Function(Function::default());
            self.symbols.add(Symbol { name: name.into(), ty, kind, location: Location::default() })
        })
    }

    /// A call of an entry point of the runtime that has no site and no result.
    pub fn notify(&mut self, entry: Entry, arguments: Vec<Expr>, location: Location) -> Stmt {
        let (result, parameters) = (self.types.void(), arguments.iter().map(|argument| argument.ty).collect());
        let ty = self.types.intern(Type::Function(FunctionType { result, parameters, variadic: false }));
        let function = self.library_function(entry.symbol(), ty);
        if let SymbolKind::Function(function) = &mut self.symbols[function].kind {
            function.traits = vec![FunctionTrait::Leaf, FunctionTrait::NoUnwind];
        }
        let callee = Box::new(self.function_address(function, location).converted(self.types.pointer_to(ty)));
        let call = Call { callee, arguments, abi: None, keeps_line: false };
        Expr::new(ExprKind::Call(call), result, location).into_stmt()
    }

    /// The symbol that the linker knows by this name.
    pub fn exported(&self, name: &str) -> Option<SymbolId> {
        let is_exported = |symbol: &Symbol| symbol.linking().is_some_and(|linking| linking.linkage.is_exported());
        self.symbols.iter().find(|(_, symbol)| is_exported(symbol) && symbol.link_name() == name).map(|(id, _)| id)
    }

    pub fn function_address(&mut self, function: SymbolId, location: Location) -> Expr {
        Expr::new(ExprKind::Function(function), self.types.pointer_to(self.symbols[function].ty), location)
    }

    /// `*(ty *)pointer`
    pub fn read(&mut self, pointer: Expr, ty: TypeId) -> Expr {
        let location = pointer.location;
        let pointer = pointer.converted(self.types.pointer_to(ty));
        let kind = PlaceKind::Deref { pointer, align: Some(1), may_alias: true };
        Place::new(kind, ty, location).load(self.types)
    }
}

pub(crate) fn track(track: Track, location: Location) -> Stmt {
    Stmt { kind: StmtKind::Track(track), location }
}

/// The statements, under the condition if there is one.
pub(crate) fn only_if(condition: Option<Expr>, statements: Vec<Stmt>) -> Vec<Stmt> {
    match condition {
        Some(condition) if !statements.is_empty() => {
            let location = condition.location;
            vec![Stmt { kind: StmtKind::If { condition, then: Block::of(statements), otherwise: None }, location }]
        }
        _ => statements,
    }
}
