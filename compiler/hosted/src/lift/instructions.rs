//! Instructions that deal with memory, and those that ASR does not model.

use typeart_asr::*;

use super::Lifter;
use super::operands::Home;
use crate::ir::{Class, Opcode, Value};

impl<'ctx> Lifter<'_, 'ctx> {
    /// The jumps of a terminator are lifted with its block.
    pub(super) fn instruction(&mut self, instruction: Value<'ctx>) {
        use Opcode::*;
        let ty = self.value_type(instruction.ty());
        let expr = match instruction.opcode() {
            _ if let Some(is_ordered) = instruction.atomic_order().filter(|_| self.options.names_atomics) => {
                let mut expr = self.unmodelled(instruction, ty);
                if let ExprKind::Opaque(Opaque { operation, .. }) = &mut expr.kind {
                    operation.insert_str(0, if is_ordered { "ordered " } else { "relaxed " });
                }
                Some(expr)
            }
            Some(LLVMBr | LLVMUnreachable) | None => return,
            Some(LLVMAlloca) => return self.alloca(instruction),
            Some(LLVMCall | LLVMInvoke) => return self.call(instruction, ty),
            Some(LLVMRet) => return self.exit(instruction),
            Some(LLVMPHI) if ty == self.value_types.address => {
                let home = Home::Value(self.phi(instruction), self.origins.number(instruction));
                self.settle();
                self.body.homes.insert(instruction, home);
                return;
            }
            Some(LLVMPHI) => Some(self.opaque("phi", Vec::new(), ty)),
            Some(LLVMLoad) => return self.load(instruction, ty),
            Some(LLVMStore) => self.store(instruction),
            Some(LLVMGetElementPtr) => self.element_address(instruction),
            Some(LLVMIntToPtr) if self.is_fortran() => self.associated_address(instruction),
            Some(LLVMSelect) => self.select(instruction, ty),
            Some(LLVMInsertValue) => self.insertion(instruction, ty),
            Some(LLVMExtractValue) if ty == self.value_types.address => Some(self.same_address(instruction)),
            Some(LLVMExtractValue) => Some(self.opaque("field", Vec::new(), ty)),
            Some(opcode) => self.arithmetic(instruction, opcode, ty),
        };
        let expr = expr.unwrap_or_else(|| self.unmodelled(instruction, ty));
        self.define(instruction, expr);
    }

    pub(super) fn unmodelled(&mut self, instruction: Value<'ctx>, ty: TypeId) -> Expr {
        let callee = instruction.callee();
        let is_data = |operand: &Value<'ctx>| operand.ty().class() != Class::Other && Some(*operand) != callee;
        let operands = self.operands(instruction.operands().filter(is_data));
        let name = match (instruction.callee_name(), instruction.opcode()) {
            (name, Some(opcode)) if name.is_empty() => format!("{opcode:?}").trim_start_matches("LLVM").to_lowercase(),
            (name, _) => name.into_owned(),
        };
        self.expr(ExprKind::Opaque(Opaque { operation: name, operands }), ty)
    }

    /// The address that is an instruction's first operand, as a node of its own.
    pub(super) fn same_address(&mut self, instruction: Value<'ctx>) -> Expr {
        let address = self.operand_at(instruction, 0);
        let ty = if self.unit.types.pointee(address.ty).is_some() { address.ty } else { self.value_types.address };
        self.expr(ExprKind::Reinterpret(Box::new(self.fit(address, ty))), ty)
    }

    fn alloca(&mut self, alloca: Value<'ctx>) {
        let stored = alloca.object_type().and_then(|stored| Some((stored, self.layout.size(stored)?)));
        let Some(((stored, bytes), count)) = stored.zip(alloca.operand(0)) else {
            return self.define(alloca, self.opaque("alloca", Vec::new(), self.value_types.address));
        };
        let is_anonymous = self.declared.at(alloca).is_empty();
        if count.integer() == Some(1) {
            let variable = self.fixed_variable(alloca, stored, bytes);
            self.declare(alloca, variable, None);
        } else if is_anonymous && bytes == 1 && !self.is_fortran() {
            let kind = ExprKind::Intrinsic(Intrinsic::StackAllocate { align: 16 }, vec![self.count(count)]);
            self.define(alloca, self.expr(kind, self.value_types.address));
        } else {
            let length = self.count(count);
            let variable = self.growing_variable(alloca, stored, bytes);
            self.declare(alloca, variable, Some(length));
        }
    }

    /// An integer of any width as an unsigned one of 64 bits.
    pub(super) fn count(&mut self, integer: Value<'ctx>) -> Expr {
        let (integer, size) = (self.operand(integer), self.value_types.size);
        let integer = self.with_sign(integer, false);
        if self.agree(integer.ty, size) { self.fit(integer, size) } else { self.convert(integer, size, true) }
    }

    fn exit(&mut self, instruction: Value<'ctx>) {
        self.release_task_privates();
        let value = instruction.operand(0).map(|value| {
            let (expr, ty) = (self.operand(value), self.value_type(value.ty()));
            self.fit(expr, ty)
        });
        self.emit(StmtKind::Return { value });
    }

    fn load(&mut self, load: Value<'ctx>, ty: TypeId) {
        let address = self.operand_at(load, 0);
        let value = self.place(address, ty).load(&self.unit.types);
        self.define(load, Expr { location: self.body.location, ..value });
        if self.body.is_task {
            self.obtain_task_private(load);
        }
    }

    fn store(&mut self, store: Value<'ctx>) -> Option<Expr> {
        let ty = self.value_type(store.operand(0)?.ty());
        let (value, address) = self.pair(store);
        let target = self.place(address, ty);
        let value = self.fit(value, target.ty);
        Some(Expr { location: self.body.location, ..target.assign(value) })
    }

    fn select(&mut self, select: Value<'ctx>, ty: TypeId) -> Option<Expr> {
        if select.operand(0)?.ty().class() != Class::Integer(1) {
            return None;
        }
        // A conditional evaluates only one side, so both must be there already.
        self.settle();
        let [condition, then, otherwise] = [0, 1, 2].map(|index| self.operand_at(select, index));
        Some(self.either(condition, then, otherwise, ty))
    }

    fn insertion(&mut self, insertion: Value<'ctx>, ty: TypeId) -> Option<Expr> {
        if ty != self.value_types.address {
            return None;
        }
        if !insertion.operand(1)?.ty().holds_pointer() {
            return Some(self.same_address(insertion));
        }
        self.settle();
        let (whole, part) = self.pair(insertion);
        Some(self.either(self.opaque("field", Vec::new(), self.value_types.bool), whole, part, ty))
    }

    fn either(&self, condition: Expr, then: Expr, otherwise: Expr, ty: TypeId) -> Expr {
        let condition = Box::new(self.fit(condition, self.value_types.bool));
        let [then, otherwise] = [then, otherwise].map(|side| Box::new(self.fit(side, ty)));
        self.expr(ExprKind::Conditional { condition, then, otherwise }, ty)
    }
}
