//! Inserted statements other than tracking: calls, branches, and the variables that they use.

use inkwell::module::Linkage as LlvmLinkage;
use inkwell::values::{CallSiteValue, PointerValue};
use typeart_asr::*;
use typeart_llvm_tracking::keep_call_site;

use super::values::known;
use super::{Placed, Spliced, Splicer};
use crate::ir::Value;

impl<'a, 'ctx> Splicer<'a, 'ctx> {
    pub(super) fn is_inserted(&self, symbol: SymbolId) -> bool {
        symbol.index() >= self.origins.symbols
    }

    /// Whether evaluating this expression, apart from its operands, is work that a pass has added.
    pub(super) fn is_inserted_effect(&self, expr: &Expr) -> bool {
        match &expr.kind {
            _ if expr.lifted.is_some() => false,
            ExprKind::Call(_) => true,
            // The lifter's own assignments without a number are those to its temporaries.
            ExprKind::Assign { target, .. } => !matches!(target.kind, PlaceKind::Variable(it) if self.is_phi(it)),
            _ => false,
        }
    }

    fn is_phi(&self, variable: SymbolId) -> bool {
        !self.is_inserted(variable) && !self.origins.addresses.contains_key(&variable)
    }

    pub(super) fn effect(&mut self, expr: &Expr) -> Placed {
        known!(self.reach_cursor_in_scope().then_some(()));
        match &expr.kind {
            ExprKind::Assign { target, value } => self.store(target, Some(value)),
            ExprKind::Call(call) => Ok(self.call(call, expr)?.map(drop)),
            _ => Ok(self.value(expr)?.map(drop)),
        }
    }

    /// The lifter passes over lifetime markers, but inserted code may use the variables that they start.
    fn reach_cursor_in_scope(&mut self) -> bool {
        let is_marker = |it: &Value| it.callee_name().starts_with("llvm.lifetime.");
        let markers = std::iter::successors(self.cursor.next, |it| it.next()).take_while(is_marker);
        let last_start = markers.filter(|it| it.callee_name().starts_with("llvm.lifetime.start")).last();
        self.cursor.next = last_start.and_then(Value::next).or(self.cursor.next);
        self.reach_cursor()
    }

    /// Stores zero for no value, and for one that the runtime cannot be given.
    pub(super) fn store(&mut self, target: &Place, value: Option<&Expr>) -> Placed {
        let Some(ty) = self.scalar_type(target.ty) else {
            return self.not_implemented("an assignment of this type", target.location);
        };
        let value = value.map(|value| self.value(value)).transpose()?.flatten().filter(|it| it.get_type() == ty);
        let address = known!(self.address(target)?);
        self.builder.build_store(address, value.unwrap_or_else(|| ty.const_zero()))?.set_alignment(1).ok();
        Ok(Some(()))
    }

    /// The memory of a variable that a pass has added.
    pub(super) fn storage(&mut self, variable: SymbolId) -> Spliced<Option<PointerValue<'ctx>>> {
        if let Some(&known) = self.storage.get(&variable) {
            return Ok(Some(known));
        }
        let symbol = &self.unit.symbols[variable];
        let address = match &symbol.kind {
            SymbolKind::Static(facts) => self.add_static(variable, facts)?,
            _ => {
                let Some(ty) = self.scalar_type(symbol.ty) else {
                    return self.not_implemented("a variable of this type", symbol.location);
                };
                let function = known!(self.builder.get_insert_block().and_then(|block| block.get_parent()));
                let at_entry = self.context.create_builder();
                at_entry.position_before(&known!(
                    function.get_first_basic_block().and_then(|it| it.get_first_instruction())
                ));
                at_entry.unset_current_debug_location();
                let address = at_entry.build_alloca(ty, &symbol.name)?;
                // It was taken for a value that never changes.
                if self.temporaries.contains_key(&variable) {
                    return self
                        .not_implemented("a change to a variable that was declared with a value", symbol.location);
                }
                address
            }
        };
        Ok(Some(*self.storage.entry(variable).or_insert(address)))
    }

    fn add_static(&self, variable: SymbolId, facts: &Static) -> Spliced<PointerValue<'ctx>> {
        let Symbol { name, ty, location, .. } = &self.unit.symbols[variable];
        let value = self.unit.data.iter().rfind(|data| data.symbol == variable).map(|data| &data.value);
        let is_plain = !facts.linking.linkage.is_exported() && facts.thread_local.is_none();
        let mut bytes = match value {
            Some(Initialiser::Bytes(Bytes(bytes))) if is_plain => bytes.clone(),
            Some(Initialiser::Zero) if is_plain => Vec::new(),
            _ => return self.not_implemented("a static other than private bytes", *location),
        };
        bytes.resize(self.unit.types.size_of(*ty).unwrap_or(0) as usize, 0);
        let value = self.context.const_string(&bytes, false);
        let global = self.module.add_global(value.get_type(), None, name);
        global.set_initializer(&value);
        global.set_linkage(LlvmLinkage::Private);
        global.set_constant(facts.constant);
        global.set_alignment(facts.align.unwrap_or_else(|| self.unit.types.align_of(*ty)));
        Ok(global.as_pointer_value())
    }

    pub(super) fn call(&mut self, call: &Call, expr: &Expr) -> Spliced<Option<CallSiteValue<'ctx>>> {
        let signature = self.unit.types.signature(call.callee.ty).and_then(|it| self.function_type(it));
        let Some((callee, signature)) = call.direct_callee().zip(signature) else {
            return self.not_implemented("this kind of call", expr.location);
        };
        let mut arguments = Vec::new();
        for argument in &call.arguments {
            arguments.push(known!(self.value(argument)?).into());
        }
        Value::locate(&self.builder, expr.location.line, expr.location.column);
        let site = self.builder.build_indirect_call(signature, self.function_address(callee), &arguments, "")?;
        if call.keeps_line {
            keep_call_site(site);
        }
        Ok(Some(site))
    }

    /// Statements under a condition. They hold no code of the module's.
    pub(super) fn conditionally(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Block>,
    ) -> Placed {
        known!(self.reach_cursor_in_scope().then_some(()));
        let (next, condition) = (known!(self.cursor.next), known!(self.integer(condition)?));
        let rest = known!(next.split_block(&self.builder));
        let [first, second] =
            [Some(then), otherwise].map(|block| block.map(|block| (block, self.context.prepend_basic_block(rest, ""))));
        let target = |branch: Option<(_, _)>| branch.map_or(rest, |(_, start)| start);
        self.builder.build_conditional_branch(condition, target(first), target(second))?;
        for (block, start) in first.into_iter().chain(second) {
            self.builder.position_at_end(start);
            self.cursor.next = Value::of(self.builder.build_unconditional_branch(rest)?);
            self.block(block);
        }
        self.cursor.next = Some(next);
        Ok(Some(()))
    }
}
