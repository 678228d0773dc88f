//! The pass `buffers`: tells the runtime, for the time of a call, what kind of pointer each buffer comes from.
//!
//! ```text
//! send(field, n);      =>    ({ send(({ a = field; track pass(a, double); a; }), n); track passed(1); });
//! send(scratch, n);    =>    ({ send(({ a = scratch; track pass(a); a; }), n); track passed(1); });
//! send(v.data(), n);   =>    likewise, with `track pass_end(v.begin, &v.end)`
//! ```
//!
//! A typed pointer gives a heap block its type, and a raw one that the program keeps makes it a workspace. A raw
//! parameter says nothing, since the caller has spoken. Only calls that may lead to the target API are concerned.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::Error;
use crate::api::TargetApi;
use crate::contracts::{ASSERTION, Contracts};
use crate::edit::{Editor, track};
use crate::flow::{Flow, library};
use crate::heap::allocators::Allocators;
use crate::holds::stored_through;
use crate::inspect::{is_inert, is_raw_pointer, is_sealed};
use crate::manager::Context;
use crate::provenance::{Provenance, Source, Tables};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let allocators = Allocators::find(unit, context.settings);
    let flow = context.take_flow(unit);
    let parameters = unit.functions.iter().map(|it| (it.symbol, it.body.parameters.clone())).collect();
    let callees = Callees { api: &context.api, contracts: &context.contracts, flow: &flow, parameters };
    let (editor, functions) = Editor::split(unit);
    let count = &mut context.statistics.passed_pointers;
    let mut pass = PassBuffers { editor, allocators, callees, pointers: Provenance::default(), count };
    for function in functions {
        pass.pointers = Provenance::of(&function.body, pass.editor.tables());
        pass.body(&mut function.body);
    }
    context.keep_flow(flow);
    Ok(())
}

/// Where an argument goes.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Nowhere,
    /// To a function of this unit, which may hand it on to the target API.
    Inside,
    /// To the target API, or to code that the unit does not show.
    Outside,
    /// To a function with a contract, which may take a typed pointer as a buffer.
    Contract,
}

struct Callees<'a> {
    api: &'a TargetApi,
    contracts: &'a Contracts<'a>,
    flow: &'a Flow,
    parameters: FxHashMap<SymbolId, Vec<SymbolId>>,
}

impl Callees<'_> {
    fn route(&self, call: &Call, argument: usize, tables: Tables) -> Route {
        let Some(callee) = call.direct_callee() else { return Route::Outside };
        let symbol = &tables.symbols[callee];
        let is_standard =
            ["_ZNSt", "_ZNKSt", "_ZSt", "_ZNS", "__cxa_"].iter().any(|it| symbol.link_name().starts_with(it));
        match self.parameters.get(&callee) {
            _ if self.api.contains(callee) => Route::Outside,
            // These ask about the memory itself, or only about its end.
            _ if symbol.name == ASSERTION || library::effect(symbol.link_name()).is_some() => Route::Nowhere,
            _ if self.contracts.covers(callee) => Route::Contract,
            Some(parameters) if parameters.get(argument).is_none_or(|&it| self.flow.is_passed_on(it)) => Route::Inside,
            None if !is_standard => Route::Outside,
            _ => Route::Nowhere,
        }
    }
}

struct PassBuffers<'a> {
    editor: Editor<'a>,
    allocators: Allocators,
    callees: Callees<'a>,
    pointers: Provenance,
    count: &'a mut usize,
}

/// What the runtime is told about one argument.
struct Notes {
    pointer: Option<Source>,
    vector: Option<Expr>,
}

impl Rewriter for PassBuffers<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if is_sealed(stmt) {
            return;
        }
        match &mut stmt.kind {
            // An interpreter may go from handler to handler in this way, and rely on the call becoming a jump.
            StmtKind::Return { value: Some(value) } if matches!(&value.kind, ExprKind::Call(call) if call.direct_callee().is_none()) => {
                value.walk_mut(self)
            }
            _ => stmt.walk_mut(self),
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        let is_real = expr.lifted.is_some() || !self.editor.is_lifted;
        let notes: Vec<_> = match &expr.kind {
            ExprKind::Call(call) if is_real && self.allocators.called_by(expr).is_none() => {
                (0..call.arguments.len()).filter_map(|index| Some((index, self.notes(call, index)?))).collect()
            }
            _ => Vec::new(),
        };
        expr.walk_mut(self);
        let (ExprKind::Call(call), location) = (&mut expr.kind, expr.location) else { return };
        let count: usize = notes.into_iter().map(|(index, notes)| self.tell(&mut call.arguments[index], notes)).sum();
        if count > 0 {
            *self.count += count;
            let count = self.editor.constant_size(count as u64, location);
            self.editor.surround(expr, Block::default(), |_, _| vec![track(Track::Passed { count }, location)]);
        }
    }
}

impl PassBuffers<'_> {
    fn notes(&self, call: &Call, index: usize) -> Option<Notes> {
        let (tables, argument) = (self.editor.tables(), &call.arguments[index]);
        let types = tables.types;
        types.pointee(argument.ty).filter(|_| argument.value.is_none())?;
        let route = self.callees.route(call, index, tables);
        if route == Route::Nowhere || stored_through(types, argument, false).is_some() {
            return None;
        }
        let is_raw =
            is_raw_pointer(types, argument.ty) && (!self.editor.is_lifted || self.pointers.is_marked(argument));
        let is_number = |element| matches!(types[element], Type::Integer(_) | Type::Real(_) | Type::Complex(_));
        let pointer = Some(self.pointers.source(argument, tables)).filter(|&source| match source {
            Source::Declared | Source::Open => false,
            _ if is_raw => true,
            Source::Typed(_) if route == Route::Contract => true,
            // A library may pass it to MPI, and the block may know nothing of this type.
            Source::Typed(element) => {
                route == Route::Outside && is_number(element) && self.pointers.is_converted(argument, tables)
            }
            _ => false,
        });
        let vector = self.pointers.vector(argument, tables).filter(|it| is_raw || it.is_array).map(|it| it.object);
        (pointer.is_some() || vector.is_some()).then_some(Notes { pointer, vector })
    }

    /// Returns the number of statements.
    fn tell(&mut self, argument: &mut Expr, Notes { pointer, vector }: Notes) -> usize {
        let (location, count) = (argument.location, usize::from(pointer.is_some()) + usize::from(vector.is_some()));
        self.editor.surround(argument, Block::default(), |editor, address| {
            let pass = pointer.zip(address).map(|(source, address)| {
                let element = if let Source::Typed(element) = source { Some(element) } else { None };
                Track::Pass { address: address.clone(), element, returned: source == Source::Returned }
            });
            let end = vector.map(|object| {
                // Later arguments, or the callee, may yet add elements.
                let [begin, end] = [0, 1].map(|index| word(editor, &object, index));
                let void = editor.types.void();
                let address = editor.types.pointer_to(void);
                Track::PassEnd { begin: Place::deref(begin, address).load(editor.types), end }
            });
            pass.into_iter().chain(end).map(|statement| track(statement, location)).collect()
        });
        count
    }
}

/// `(void **)object + index`
fn word(editor: &mut Editor, object: &Expr, index: u64) -> Expr {
    let void = editor.types.void();
    let address = editor.types.pointer_to(void);
    let words = editor.types.pointer_to(address);
    // A reinterpretation is no conversion of the program's.
    let pointer = Box::new(Expr::new(ExprKind::Reinterpret(Box::new(object.clone())), words, object.location));
    let index = Box::new(editor.constant_size(index, object.location));
    Expr::new(ExprKind::PointerOffset { pointer, index, backwards: false }, words, object.location)
}
