//! Calls. The compiler passes the arguments by the C ABI, so ASR's record of that is not needed.

use typeart_asr::*;

use crate::Printer;
use crate::order::are_apart;
use crate::value::{Effects, Value};

impl<'a> Printer<'a> {
    pub(crate) fn call(&mut self, call: &'a Call, ty: TypeId, is_used: bool) -> Value {
        let Call { callee, arguments, abi: _, keeps_line } = call;
        let parameters = self.types.signature(callee.ty).map_or(0, |signature| signature.parameters.len());
        let mut operands = vec![self.operand(callee)];
        let mut last = if *keeps_line { Effects::CALL } else { Effects::default() };
        for (index, argument) in arguments.iter().enumerate() {
            match self.read_last(argument) {
                Some(place) => {
                    self.add_operands(place, &mut operands);
                    last = last | self.reading(place);
                }
                None if index < parameters => operands.push(self.operand(self.as_assigned(argument))),
                None => operands.push(self.operand(self.without_promotion(argument))),
            }
        }
        // A call among the arguments that stands on another line needs a line of its own.
        let is_spread = operands.iter().any(|operand| are_apart(operand.value.call, Some(self.here)));
        if is_spread {
            last = last | Effects { reads: Effects::MEMORY, writes: 0 };
        } else if *keeps_line {
            last.writes = 0;
        }
        let mut values = self.in_order(operands, last).into_iter();
        let function = values.next().unwrap_or_else(Value::nothing);
        let arguments = arguments.iter().filter_map(|argument| match self.read_last(argument) {
            Some(place) => Some(self.lvalue(place, &mut values).doing(self.reading(place))),
            None => values.next(),
        });
        let mut result = function.called_with(arguments.collect::<Vec<_>>()).doing(Effects::CALL);
        result.call = Some(self.here).filter(|here| here.line != 0);

        let returns_twice =
            call.direct_callee().is_some_and(|it| self.traits(it).contains(&FunctionTrait::ReturnsTwice));
        if !keeps_line && !returns_twice {
            return result;
        }
        if *keeps_line {
            self.keep_line();
        }
        let result = if is_used && self.types[ty] != Type::Void {
            self.kept(result, ty)
        } else {
            self.perform(result);
            Value::nothing()
        };
        if *keeps_line {
            self.keep_line();
        }
        if returns_twice {
            self.release_frames_left();
        }
        result
    }

    /// The place of a record that is read only when the call is made.
    fn read_last(&self, argument: &'a Expr) -> Option<&'a Place> {
        let ExprKind::Load(place) = &argument.kind else { return None };
        (!place.volatile && self.types.record(place.ty).is_some()).then_some(place)
    }

    pub(crate) fn next_argument(&mut self, list: &'a Expr, ty: TypeId) -> Value {
        let arguments = [self.expr(list), Value::atom(self.type_name(ty))];
        Value::atom("__builtin_va_arg").called_with(arguments).doing(Effects::CALL)
    }
}
