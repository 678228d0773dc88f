//! How addresses flow through calls, intrinsics and lambdas.

use typeart_asr::*;

use super::builder::{Builder, Value};
use super::graph::{Node, Step, Usage};
use super::library::{self, Effect};
use super::{Reach, Sink};
use crate::Escape;
use crate::inspect::is_pointer;

impl<'u> Builder<'u> {
    pub fn result_of(&mut self, function: SymbolId) -> Node {
        *self.results.entry(function).or_insert_with(|| self.graph.node())
    }

    /// The function may be called from anywhere.
    pub fn expose(&mut self, function: SymbolId) {
        if let Some(body) = self.bodies.get(&function).copied()
            && self.exposed.insert(function)
        {
            let (result, symbol) = (self.result_of(function), &self.unit.symbols[function]);
            self.expose_body(body, result, self.unit.types.function(symbol.ty), symbol.location);
        }
    }

    fn expose_body(&mut self, body: &Body, result: Node, signature: Option<&FunctionType>, location: Location) {
        for parameter in &body.parameters {
            let (cell, ty) = (self.cell(*parameter), self.unit.symbols[*parameter].ty);
            self.store(self.load(Node::UNKNOWN, ty), ty, cell, Step::Copy);
        }
        if signature.is_some_and(|signature| is_pointer(&self.unit.types, signature.result)) {
            self.graph.merge_targets(result, Node::UNKNOWN);
            let reach = Reach::Escapes(Escape::ReturnedToUnknownCaller, location);
            self.sinks.push(Sink { node: result, reach, is_result: true });
        } else {
            self.graph.merge(result, Node::UNKNOWN);
        }
    }

    /// Only the body can get at the captures, wherever the closure goes.
    pub fn lambda(&mut self, Lambda { captures, environment, itself: _, body }: &'u Lambda, expr: &Expr) {
        let environment = self.cell(*environment);
        for (index, capture) in (0..).zip(captures) {
            let (value, field) = (self.value(capture), self.graph.field(environment, index));
            self.store(value, capture.ty, field, Step::Copy);
        }
        let result = self.graph.shared_node();
        self.expose_body(body, result, self.unit.types.signature(expr.ty), expr.location);
        let outer = std::mem::replace(&mut self.result, result);
        self.body(body);
        self.result = outer;
    }

    pub fn call(&mut self, call: &'u Call, expr: &Expr) -> Value {
        let Some(callee) = call.direct_callee() else {
            self.expr(&call.callee);
            return self.give_all_away(&call.arguments, Escape::PassedToUnknownCallee, expr);
        };
        let arguments: Vec<_> = call.arguments.iter().map(|argument| (self.value(argument), argument.ty)).collect();
        let symbol = &self.unit.symbols[callee];
        let linkage = symbol.linking().map(|linking| linking.linkage);
        // The linker may replace a weak body by any other.
        let body = self.bodies.get(&callee).copied().filter(|_| linkage != Some(Linkage::Weak));
        let is_library = !self.bodies.contains_key(&callee) || linkage == Some(Linkage::InlineOnly);
        let reach = if self.api.contains(callee) || self.contracts.covers(callee) {
            Reach::Api(callee, expr.location)
        } else if is_library && let Some(effect) = library::effect(symbol.link_name()) {
            return self.library_call(effect, &arguments, expr);
        } else if let Some(body) = body {
            return self.enter(callee, body, &arguments, expr);
        } else {
            Reach::Escapes(Escape::Passed(callee), expr.location)
        };
        self.expose(callee);
        arguments.iter().for_each(|&(value, ty)| self.give_away(value, ty, reach));
        self.load(Node::UNKNOWN, expr.ty)
    }

    fn enter(&mut self, callee: SymbolId, body: &Body, arguments: &[(Value, TypeId)], expr: &Expr) -> Value {
        let returned = self.result_of(callee);
        self.graph.use_as(returned, self.usage(expr.ty));
        let result = is_pointer(&self.unit.types, expr.ty).then(|| self.graph.node());
        for (index, &(value, ty)) in arguments.iter().enumerate() {
            match body.parameters.get(index) {
                Some(parameter) => {
                    let cell = self.cell(*parameter);
                    self.store(value, ty, cell, Step::Argument(result));
                }
                None => self.give_away(value, ty, Reach::Escapes(Escape::Passed(callee), expr.location)),
            }
        }
        let Some(result) = result else { return self.load(returned, expr.ty) };
        self.graph.connect(returned, result, Step::Return);
        Some(result)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &'u [Expr], expr: &Expr) -> Value {
        let effect = match intrinsic {
            _ if self.contracts.covers_intrinsic(intrinsic) => {
                return self.give_all_away(arguments, Escape::Operand, expr);
            }
            Intrinsic::CopyMemory | Intrinsic::MoveMemory => Effect::Copies,
            Intrinsic::SetMemory
            | Intrinsic::Prefetch { .. }
            | Intrinsic::ObjectSize { .. }
            | Intrinsic::IsConstant => Effect::Nothing,
            Intrinsic::StackAllocate { .. } => Effect::Allocates,
            _ => return self.give_all_away(arguments, Escape::Operand, expr),
        };
        let arguments: Vec<_> = arguments.iter().map(|argument| (self.value(argument), argument.ty)).collect();
        self.library_call(effect, &arguments, expr)
    }

    fn library_call(&mut self, effect: Effect, arguments: &[(Value, TypeId)], expr: &Expr) -> Value {
        let types = &self.unit.types;
        let pointer = |index: usize| arguments.get(index).filter(|(_, ty)| is_pointer(types, *ty))?.0;
        match (effect, pointer(0), pointer(1)) {
            (Effect::Copies, Some(destination), Some(source)) => self.graph.merge_targets(destination, source),
            (Effect::StoresEnd, Some(text), Some(end)) => {
                let end = self.graph.target(end);
                self.store(Some(text), arguments[0].1, end, Step::Copy);
            }
            (Effect::TransfersBytes, ..) => {
                for buffer in (0..arguments.len()).filter_map(pointer) {
                    let bytes = self.graph.target(buffer);
                    self.graph.use_as(bytes, Usage::Numbers);
                }
            }
            _ => {}
        }
        let result = match effect {
            _ if !is_pointer(types, expr.ty) => Node::UNKNOWN,
            Effect::Allocates => self.graph.node(),
            Effect::Copies | Effect::ReturnsFirst => pointer(0).unwrap_or(Node::UNKNOWN),
            Effect::Nothing | Effect::StoresEnd | Effect::TransfersBytes => Node::UNKNOWN,
        };
        self.load(result, expr.ty)
    }
}
