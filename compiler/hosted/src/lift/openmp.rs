//! OpenMP's tasks, and its parallel regions as lambdas.
//!
//! ```text
//! __kmpc_fork_call(site, 2, region, &a, &n)    =>    [&a, &n](thread, team) { region(thread, team, a, n); }(?, ?)
//! ```
//!
//! The runtime passes its trailing arguments on to the outlined function and keeps none of them, which an analysis could
//! not know of an ordinary call.

use typeart_asr::*;

use super::Lifter;
use super::records::field;
use crate::ir::{Opcode, Value};

/// The two that the runtime supplies: the addresses of the thread's numbers.
const THREAD_PARAMETERS: usize = 2;
const CAPTURE_BYTES: u64 = 8;

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn parallel_region(&mut self, call: Value<'ctx>, callee: &str) -> Option<Expr> {
        let first_capture = match callee {
            "__kmpc_fork_call" | "__kmpc_fork_teams" => 3,
            "__kmpc_fork_call_if" => 4,
            _ => return None,
        };
        let arguments = call.arguments();
        let (region, captured) = (*arguments.get(2)?, arguments.get(first_capture..)?);
        let signature = self.value_type(region.object_type().filter(|_| region.is_function())?);
        let parameters = self.unit.types.function(signature)?.parameters.clone();
        let (thread_types, capture_types) = parameters.split_at_checked(THREAD_PARAMETERS)?;
        let is_word = |ty: &TypeId| self.unit.types.size_of(*ty) == Some(CAPTURE_BYTES);
        if capture_types.len() != captured.len() || !capture_types.iter().all(is_word) {
            return None;
        }

        let captures = self.operands(captured.iter().copied());
        let captures = captures.into_iter().zip(capture_types).map(|(capture, ty)| self.fit(capture, *ty)).collect();
        let (environment, body) = self.region_body(region, signature, thread_types, capture_types);
        let void = self.value_types.void;
        let function = FunctionType { result: void, parameters: thread_types.to_vec(), variadic: false };
        let function = self.unit.types.intern(Type::Function(function));
        let closure = self.unit.types.intern(Type::Closure(function));
        let lambda =
            self.expr(ExprKind::Lambda(Box::new(Lambda { captures, environment, itself: None, body })), closure);
        let arguments = thread_types.iter().map(|ty| self.opaque("thread", Vec::new(), *ty)).collect();
        Some(
            self.expr(ExprKind::Call(Call { callee: Box::new(lambda), arguments, abi: None, keeps_line: false }), void),
        )
    }

    /// A task keeps its private variables in a block of OpenMP's runtime, and starts with a call that puts their
    /// addresses into slots.
    pub(super) fn obtain_task_private(&mut self, load: Value<'ctx>) -> Option<()> {
        let slot = load.operand(0)?;
        let variable = self.declared.behind(slot).filter(|_| slot.users().any(|user| user.callee().is_some()))?;
        let is_only_accessed = |user: Value<'ctx>| {
            user.is(Opcode::LLVMLoad) || user.operand(1) == Some(load) && user.is(Opcode::LLVMStore)
        };
        if !load.block()?.is_entry() || load.users().all(is_only_accessed) {
            return None;
        }
        let ty = self.object_type(variable.base()?)?;
        let (bytes, element) = (self.size(self.unit.types.size_of(ty)?), Some(self.unit.types.flatten(ty).0));
        let (address, name) = (self.settled(load), Some(variable.name().into_owned()));
        self.emit(StmtKind::Hosted(HostedStmt::Obtained { address, bytes, element, name }));
        self.body.task_privates.push(load);
        Some(())
    }

    pub(super) fn release_task_privates(&mut self) {
        for private in self.body.task_privates.clone() {
            let address = self.settled(private);
            self.emit(StmtKind::Hosted(HostedStmt::Released { address }));
        }
    }

    fn region_body(
        &mut self,
        region: Value<'ctx>,
        signature: TypeId,
        thread_types: &[TypeId],
        capture_types: &[TypeId],
    ) -> (SymbolId, Body) {
        let location = self.body.location;
        let fields = (0..).zip(capture_types).map(|(index, ty)| field("", *ty, index * CAPTURE_BYTES)).collect();
        let size = capture_types.len() as u64 * CAPTURE_BYTES;
        let record = self.add_record(RecordKind::Struct, "captures".into(), size, fields);
        let mut local = |name, ty| self.unit.symbols.add(Symbol::temporary(name, ty, location));
        let parameters: Vec<_> = thread_types.iter().map(|ty| local("thread", *ty)).collect();
        let environment = local("captures", record);

        let variable = |symbol| Place::variable(&self.unit.symbols, symbol, location);
        let member = |(index, ty): (u32, &TypeId)| {
            Place::new(PlaceKind::Member(Box::new(variable(environment)), index), *ty, location)
        };
        let places = parameters.iter().copied().map(variable).chain((0..).zip(capture_types).map(member));
        let arguments = places.map(|place| place.load(&self.unit.types)).collect();
        let call = Call { callee: self.callee(region, signature), arguments, abi: None, keeps_line: false };
        let result = self.unit.types.function(signature).map_or(self.value_types.void, |function| function.result);
        let block = Block::of(vec![self.expr(ExprKind::Call(call), result).into_stmt()]);
        (environment, Body { parameters, labels: Vec::new(), block })
    }
}
