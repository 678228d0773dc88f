//! Calls, and how values are taken apart and put together to travel.

use inkwell::attributes::AttributeLoc;
use inkwell::values::{CallSiteValue, LLVMTailCallKind};
use typeart_asr::{Call, Expr, ExprKind, FunctionTrait, Location, Passing, Piece, TailCall, Type, TypeId};

use super::places::Slot;
use super::{Computed, FunctionLowering};
use crate::ir::{Address, Value};
use crate::signature::{PieceLayout, Signature, Travel};

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    /// A record is put into `target`, if there is one.
    pub(super) fn call(&mut self, expr: &Expr, call: &'a Call, target: Option<Slot<'ctx>>) -> Computed<'ctx> {
        let Call { callee, arguments, abi, keeps_line } = call;
        let Some(function) = self.types.pointee(callee.ty).and_then(|function| self.types.function(function)) else {
            return self.refuse(expr, "a call of a closure before closure conversion");
        };
        let fixed = function.variadic.then_some(function.parameters.len());
        let signature = self.shared.signature(expr.ty, arguments.iter().map(|argument| argument.ty), *abi, fixed);
        self.widest_vector = self.widest_vector.max(signature.widest_vector);

        let callee = self.scalar(callee);
        let values: Vec<_> = arguments.iter().map(|argument| self.argument(argument)).collect();
        self.locate(expr.location);
        let in_memory = self.memory_for_result(&signature.result, target);
        let mut carriers: Vec<_> = in_memory.iter().map(|slot| slot.address.pointer).collect();
        for (travel, value) in signature.arguments.iter().zip(values) {
            self.send(travel, value, &mut carriers);
        }

        let site = self.ir.call(signature.llvm, callee, &carriers);
        self.shared.describe_signature(&signature, |at, attribute| site.add_attribute(at, attribute));
        if *keeps_line {
            typeart_llvm_tracking::keep_call_site(site);
        }
        self.apply_traits(site, call.direct_callee().map_or(&[], |symbol| self.shared.traits(symbol)));
        self.result_of(site, &signature, in_memory, target)
    }

    /// LLVM guarantees a jump where both functions have one type. Closure conversion makes every tail call so.
    pub(super) fn tail_call(&mut self, TailCall { callee, arguments }: &'a TailCall, location: Location) {
        let signature = self.types.signature(callee.ty).expect("the verifier found a function or closure");
        let is_address = |argument: &Expr| self.types.pointee(argument.ty).is_some();
        let signature = self.shared.signature(signature.result, arguments.iter().map(|it| it.ty), None, None);
        let is_jump = is_address(callee)
            && arguments.iter().all(is_address)
            && signature.llvm == self.function.get_type()
            && self.result.is_none();
        if !is_jump || self.flow.has_deferred() {
            return self.shared.refuse(location, "a tail call before closure conversion");
        }
        let callee = self.scalar(callee);
        let arguments: Vec<_> = arguments.iter().map(|argument| self.scalar(argument)).collect();
        self.locate(location);
        self.ir.call(signature.llvm, callee, &arguments).set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindMustTail);
        self.ir.return_value(None);
        self.flow.suspend();
    }

    /// A record that is a plain load is read only when the call is made.
    fn argument(&mut self, argument: &'a Expr) -> Computed<'ctx> {
        match &argument.kind {
            ExprKind::Load(place) if !place.volatile => self.value(argument),
            _ => self.owned(argument),
        }
    }

    fn memory_for_result(&mut self, result: &Travel, target: Option<Slot<'ctx>>) -> Option<Slot<'ctx>> {
        let (Passing::Memory { align } | Passing::Reference { align }) = result.passing else { return None };
        let suits = |target: &Slot| target.address.align >= align && !target.address.volatile;
        Some(target.filter(suits).unwrap_or_else(|| self.temporary(result.ty, align)))
    }

    /// These hold even where the function is called under another type, which hides its own attributes.
    fn apply_traits(&mut self, site: CallSiteValue<'ctx>, traits: &[FunctionTrait]) {
        for (function_trait, name) in
            [(FunctionTrait::ReturnsTwice, "returns_twice"), (FunctionTrait::NoReturn, "noreturn")]
        {
            if traits.contains(&function_trait) {
                site.add_attribute(AttributeLoc::Function, self.ir.attribute(name, 0));
            }
        }
        if traits.contains(&FunctionTrait::NoReturn) {
            self.flow.stop();
        }
    }

    fn result_of(
        &mut self,
        site: CallSiteValue<'ctx>,
        signature: &Signature<'ctx>,
        in_memory: Option<Slot<'ctx>>,
        target: Option<Slot<'ctx>>,
    ) -> Computed<'ctx> {
        let result = &signature.result;
        let returned = site.try_as_basic_value().basic().map(|value| self.fast(value));
        let slot = match (in_memory, returned) {
            _ if self.types[result.ty] == Type::Void => return Computed::Nothing,
            (None, Some(value)) if result.is_direct() => return Computed::Scalar(value),
            (Some(slot), _) => slot,
            (None, _) => {
                let carriers = match returned {
                    Some(whole @ Value::StructValue(members)) => {
                        (0..members.get_type().count_fields()).map(|index| self.ir.member(whole, index)).collect()
                    }
                    _ => Vec::from_iter(returned),
                };
                let slot = target.unwrap_or_else(|| self.temporary(result.ty, 1));
                self.receive(result, &carriers, slot);
                slot
            }
        };
        let value = self.load(slot);
        match target {
            Some(target) if target.address.pointer != slot.address.pointer => self.store(target, value),
            _ => value,
        }
    }

    fn send(&mut self, travel: &Travel, value: Computed<'ctx>, carriers: &mut Vec<Value<'ctx>>) {
        match (&travel.passing, value) {
            (Passing::Ignore, _) => {}
            (Passing::Direct | Passing::Extend(_), _) => carriers.push(value.scalar()),
            (Passing::Pieces { pieces, offset }, Computed::Record(slot)) => self.split(slot, pieces, *offset, carriers),
            (Passing::Pieces { pieces, offset }, _) => {
                let slot = self.spill(value, travel.ty, 1);
                self.split(slot, pieces, *offset, carriers);
            }
            // The call itself makes the copy.
            (Passing::Memory { align }, Computed::Record(slot)) if slot.address.align >= *align => {
                carriers.push(slot.address.pointer)
            }
            (Passing::Memory { align } | Passing::Reference { align }, _) => {
                carriers.push(self.spill(value, travel.ty, *align).address.pointer);
            }
        }
    }

    fn spill(&mut self, value: Computed<'ctx>, ty: TypeId, least_align: u32) -> Slot<'ctx> {
        let slot = self.temporary(ty, least_align);
        self.store(slot, value);
        slot
    }

    /// Stores a value that arrived in the first of these carriers.
    pub(super) fn receive(&mut self, travel: &Travel, carriers: &[Value<'ctx>], slot: Slot<'ctx>) {
        match &travel.passing {
            Passing::Ignore => {}
            Passing::Direct | Passing::Extend(_) => _ = self.store_scalar(slot, carriers[0]),
            Passing::Pieces { pieces, offset } => {
                let layout = self.shared.piece_layout(pieces, *offset);
                let roomy = self.room_for_pieces(&layout, slot.ty);
                for (&(offset, _), &piece) in layout.pieces.iter().zip(carriers) {
                    self.ir.store(piece, self.ir.offset(roomy.unwrap_or(slot.address), offset));
                }
                if let Some(roomy) = roomy {
                    self.ir.copy(slot.address, roomy, self.size(slot.ty));
                }
            }
            Passing::Memory { align } | Passing::Reference { align } => {
                self.ir.copy(slot.address, Address::new(carriers[0], *align), self.size(slot.ty));
            }
        }
    }

    /// Loads the pieces of a value.
    pub(super) fn split(&mut self, slot: Slot<'ctx>, pieces: &[Piece], offset: u32, carriers: &mut Vec<Value<'ctx>>) {
        let layout = self.shared.piece_layout(pieces, offset);
        let roomy = self.room_for_pieces(&layout, slot.ty);
        if let Some(roomy) = roomy {
            self.ir.copy(roomy, slot.address, self.size(slot.ty));
        }
        let source = roomy.unwrap_or(slot.address);
        carriers.extend(layout.pieces.iter().map(|&(offset, ty)| self.ir.load(ty, self.ir.offset(source, offset))));
    }

    /// Memory of their own for pieces that reach beyond their value.
    fn room_for_pieces(&self, layout: &PieceLayout<'ctx>, ty: TypeId) -> Option<Address<'ctx>> {
        (layout.reach > self.size(ty)).then(|| self.allocate_words(layout.reach, ty))
    }

    /// At least so many bytes, that can also hold a value of this type. They are no array to the stack protector.
    pub(super) fn allocate_words(&self, bytes: u64, ty: TypeId) -> Address<'ctx> {
        let words = vec![self.ir.int_type(64); bytes.max(self.size(ty)).div_ceil(8) as usize];
        self.allocate(self.ir.struct_type(&words), self.types.align_of(ty).max(8), "")
    }
}
