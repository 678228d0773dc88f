//! Calls of functions.

use typeart_asr::*;

use crate::clang::{CType, Decl, Node};
use crate::{Imported, Importer};

impl Importer {
    pub(crate) fn call(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let children = node.children();
        let Some((&callee, arguments)) = children.split_first() else { return self.gap("a call without a callee") };
        let named = node.decl();
        let inline_version =
            named.and_then(Decl::definition).filter(|&it| it.is_inline_builtin() && self.function.decl != Some(it));
        let (pointer, written) = match (named, inline_version) {
            (_, Some(definition)) => {
                (self.inline_builtin(definition).map(|it| self.function_address(it))?, definition.ty())
            }
            (Some(builtin), None) if builtin.is_builtin() => match self.builtin(builtin, node, arguments, ty)? {
                Some(inline) => return Ok(inline),
                None => (self.symbol(builtin).map(|it| self.function_address(it))?, builtin.ty()),
            },
            _ => (self.value(callee)?, self.inner(callee.ty())?),
        };
        let values = arguments.iter().map(|&argument| self.value(argument)).collect::<Imported<_>>()?;
        let call = self.call_as(pointer, written, values, arguments.iter().map(|argument| argument.ty()))?;
        // The type says so only for a call through a pointer; a function's own traits say it for a direct one.
        if written.never_returns() && named.is_none() && ty == self.common.void {
            return Ok(self.sequence(call, self.intrinsic(Intrinsic::Unreachable, Vec::new(), ty)));
        }
        Ok(call)
    }

    /// `function(pointer)`, where the function takes one pointer.
    pub(crate) fn call_with_pointer(&mut self, function: Decl, pointer: Expr) -> Imported<Expr> {
        let callee = self.symbol(function).map(|symbol| self.function_address(symbol))?;
        let parameters = function.ty().parameters();
        if parameters.len() != 1 {
            return self.gap("a cleanup function without a prototype");
        }
        self.call_as(callee, function.ty(), vec![pointer], parameters.into_iter())
    }

    /// Calls through a pointer that the source knows under the function type `written`.
    fn call_as(
        &mut self,
        callee: Expr,
        written: CType,
        arguments: Vec<Expr>,
        argument_types: impl Iterator<Item = CType>,
    ) -> Imported<Expr> {
        let mut callee = self.best_callee(callee, written, &arguments)?;
        let Some(signature) = self.unit.types.signature(callee.ty).cloned() else { return self.gap("this callee") };
        let has_prototype = written.kind() == "FunctionProto";
        // Without a prototype the callee may be variadic, and must learn how many vector registers are in use.
        let fixed = if has_prototype { signature.parameters.len() } else { arguments.len() };
        let parameters = written.parameters();
        let extra = argument_types.skip(parameters.len());
        let types: Vec<_> = [self.inner(written)?].into_iter().chain(parameters).chain(extra).collect();
        let abi = self.abi(&types, signature.variadic.then_some(fixed as u32))?;
        if abi.is_none() || arguments.len() < signature.parameters.len() {
            return self.gap("a call with incomplete types or too few arguments");
        }
        let mut wanted = signature.parameters.iter();
        let arguments = arguments
            .into_iter()
            .map(|argument| match wanted.next() {
                Some(&parameter) => self.convert(argument, parameter),
                None => argument,
            })
            .collect();
        callee.location = self.here;
        Ok(self.make(
            ExprKind::Call(Call { callee: Box::new(callee), arguments, abi, keeps_line: false }),
            signature.result,
        ))
    }

    /// The callee under the type `written`; or under its own, if that is known although the call has no prototype.
    fn best_callee(&mut self, callee: Expr, written: CType, arguments: &[Expr]) -> Imported<Expr> {
        let function = self.ty(written)?;
        if written.kind() == "FunctionNoProto"
            && let Some(Constant::Address(symbol, 0)) = callee.value
            && let Some(own) = self.unit.types.function(self.unit.symbols[symbol].ty)
            && Some(own.result) == self.unit.types.function(function).map(|written| written.result)
            && own.parameters.iter().copied().eq(arguments.iter().map(|argument| argument.ty))
        {
            return Ok(self.function_address(symbol));
        }
        let pointer = self.unit.types.pointer_to(function);
        Ok(self.force(callee, pointer))
    }
}
