//! The pass `functional`: turns control flow into nested lambdas in A-normal form.
//!
//! ```text
//! int sum = 0;                           loop = lambda itself (sum, i) {
//! for (int i = 0; i < n; i++)              more = i < n;
//!   sum += i;                     =>       tail_call (more ? lambda () { next = sum + i; j = i + 1;
//! return sum;                                                           tail_call itself(next, j); }
//!                                                          : lambda () { return sum; })();
//!                                        };
//!                                        tail_call loop(0, 0);
//! ```
//!
//! Afterwards a body is a list of statements that ends in a `return` or a tail call. Each does one operation on
//! constants and locals, and no local changes or has an address.
//!
//! | Step | Job |
//! |---|---|
//! | `frame` | moves the variables that need memory into a heap block |
//! | `flatten` | makes basic blocks of single operations |
//! | `graph` | gives each loop one entry, and finds the variables that a block takes as parameters |
//! | `nest` | makes a lambda of each block where paths meet, inside the block that dominates it |
//! | `capture` | makes a lambda capture what it names |

pub(crate) mod capture;
mod flatten;
mod frame;
mod graph;
mod nest;

use typeart_asr::*;

use self::graph::Graph;
use crate::Error;
use crate::edit::Editor;
use crate::generate::{Heap, declaration};
use crate::manager::Context;
use crate::usage::{Usage, for_each_expr, for_each_symbol, is_label_address};

/// Room for the `va_list` of every target.
const ARGUMENT_LIST_WORDS: u64 = 4;

/// What cannot be expressed, and where it stands.
pub(crate) type Obstacle = (&'static str, Location);

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    convert(unit, |_, _| true)
}

/// Converts the chosen functions.
pub(crate) fn convert(unit: &mut Unit, is_chosen: impl Fn(&Unit, &FunctionDefinition) -> bool) -> Result<(), Error> {
    let chosen: Vec<_> = unit.functions.iter().map(|it| !is_library_code(unit, it) && is_chosen(unit, it)).collect();
    let (old_symbols, obstacle) = (unit.symbols.len(), unit_obstacle(unit));
    let (editor, functions) = Editor::split(unit);
    let mut pass = Convert { editor, heap: Heap::default(), obstacle };
    for (function, _) in functions.iter_mut().zip(chosen).filter(|(_, chosen)| *chosen) {
        pass.function(function);
    }
    if let Some((what, location)) = pass.obstacle {
        return Err(Error::NotImplemented {
            place: unit.describe(location),
            what: format!("{what} in functional form"),
        });
    }
    forget_unused_symbols(unit, old_symbols);
    Ok(())
}

/// A system header's body for inlining only. It may call itself to mean the real function, so it stays as it is.
pub(crate) fn is_library_code(unit: &Unit, function: &FunctionDefinition) -> bool {
    let symbol = &unit.symbols[function.symbol];
    symbol.linking().is_some_and(|linking| linking.linkage == Linkage::InlineOnly)
        && unit.files.get(symbol.location.file).is_some_and(|file| file.system)
}

fn unit_obstacle(unit: &Unit) -> Option<Obstacle> {
    let mut found = unit.settings.lifted.then_some(("a unit on the hosted route", Location::NOWHERE));
    for symbol in unit.functions.iter().map(|function| &unit.symbols[function.symbol]) {
        if symbol.linking().is_some_and(|it| it.linkage.is_exported()) && Heap::FUNCTIONS.contains(&symbol.link_name())
        {
            found.get_or_insert(("a replacement for the C library's allocator", symbol.location));
        }
    }
    for_each_expr(&unit.data, |expr| {
        if is_label_address(expr) {
            found.get_or_insert(("a label's address for a computed `goto`", expr.location));
        }
    });
    found
}

struct Convert<'a> {
    editor: Editor<'a>,
    heap: Heap,
    obstacle: Option<Obstacle>,
}

impl Rewriter for Convert<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        if let ExprKind::Lambda(lambda) = &mut expr.kind {
            let given: Vec<_> = [lambda.environment].into_iter().chain(lambda.itself).collect();
            self.convert(&mut lambda.body, self.editor.signature(expr.ty).result, &given, None);
        }
    }
}

impl Convert<'_> {
    fn function(&mut self, FunctionDefinition { symbol, body }: &mut FunctionDefinition) {
        // Closures and frames are memory that the function writes.
        if let SymbolKind::Function(function) = &mut self.editor.symbols[*symbol].kind {
            function.traits.retain(|it| !matches!(it, FunctionTrait::Const | FunctionTrait::Pure));
        }
        body.walk_mut(self);
        let signature = self.editor.signature(self.editor.symbols[*symbol].ty);
        match signature.variadic {
            true => self.variadic(body, signature.result),
            false => self.convert(body, signature.result, &[], None),
        }
    }

    /// The arguments lie in the machine's frame. So the function stays, starts their list, and calls its body.
    fn variadic(&mut self, body: &mut Body, result: TypeId) {
        let editor = &mut self.editor;
        let words = Type::Array { element: editor.types.unsigned(64), length: Some(ARGUMENT_LIST_WORDS) };
        let words = editor.types.intern(words);
        let list = editor.temporary("arguments", words);
        let mut block = Block { symbols: vec![list], end: body.block.end, ..Block::default() };
        block.statements.push(declaration(list, None, Location::NOWHERE));
        let address = editor.variable(list).address(editor.types);
        let pointer = editor.temporary("list", address.ty);
        crate::generate::declare(&mut block, pointer, address);
        let start = vec![editor.load(pointer)];
        block.statements.push(editor.intrinsic(Intrinsic::StartArguments, start).into_stmt());

        self.convert(body, result, &[pointer], Some(pointer));
        let code = std::mem::take(&mut body.block);
        let thunk = capture::lambda(&mut self.editor, Vec::new(), None, code, result, Location::NOWHERE);
        block.statements.extend(self.editor.returning(self.editor.call(thunk, Vec::new())));
        body.block = block;
    }

    /// `given` are the locals that the body starts with beside its parameters.
    fn convert(&mut self, body: &mut Body, result: TypeId, given: &[SymbolId], argument_list: Option<SymbolId>) {
        let usage = Usage::of(body, self.editor.types, self.editor.symbols);
        self.obstacle = self.obstacle.or(usage.frame_dependence);
        if self.obstacle.is_some() {
            return;
        }
        let given = [&body.parameters, given].concat();
        let (real_mode, end) = (body.block.real_mode, body.block.end);
        let code = std::mem::take(&mut body.block);
        let code = frame::move_to_heap(&mut self.editor, &mut self.heap, &usage, code, &given, argument_list);
        match flatten::flatten(&mut self.editor, code, result, real_mode.unwrap_or_default()) {
            Ok((blocks, statics)) => {
                let graph = Graph::new(&mut self.editor, blocks);
                body.block = Block { end, ..nest::nest(&mut self.editor, graph, &given, result, real_mode) };
                body.block.symbols.extend(statics);
                body.labels.clear();
            }
            Err(obstacle) => self.obstacle = Some(obstacle),
        }
    }
}

/// Drops the symbols from number `first` on that nothing names. The earlier ones keep their ids.
fn forget_unused_symbols(unit: &mut Unit, first: usize) {
    struct Renumber(Vec<SymbolId>);
    impl Rewriter for Renumber {
        fn symbol(&mut self, id: &mut SymbolId) {
            *id = self.0[id.index()];
        }
    }
    let mut is_used: Vec<_> = (0..unit.symbols.len()).map(|index| index < first).collect();
    for_each_symbol(&unit.functions, |id| is_used[id.index()] = true);
    let old = std::mem::take(&mut unit.symbols);
    let keep =
        |(id, symbol): (SymbolId, &Symbol)| if is_used[id.index()] { unit.symbols.add(symbol.clone()) } else { id };
    let mut renumber = Renumber(old.iter().map(keep).collect());
    unit.functions.walk_mut(&mut renumber);
}
