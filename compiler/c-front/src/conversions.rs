//! Casts, written and implied.

use typeart_asr::*;

use crate::clang::Node;
use crate::{Imported, Importer};

impl Importer {
    pub(crate) fn cast(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [operand] = self.children(node)?;
        let explicit = node.kind() != "ImplicitCastExpr" || node.is_part_of_cast();
        match node.operation() {
            "LValueToRValue" => self.read(operand),
            "ArrayToPointerDecay" => self.decay(operand),
            "FunctionToPointerDecay" | "BuiltinFnToFnPtr" | "AtomicToNonAtomic" | "NonAtomicToAtomic" => {
                self.value(operand)
            }
            "ToVoid" => self.effects_of(operand).map(|effects| self.convert_as(effects, ty, explicit)),
            "ToUnion" => {
                let value = self.initialiser(node, ty)?;
                self.unnamed_object(ty, value, Origin::Temporary, false).map(|union| self.load(union))
            }
            "LValueToRValueBitCast" => {
                let source = self.place(operand)?;
                let bytes = self.viewed_as(source, ty);
                Ok(self.load(bytes))
            }
            "BitCast" if self.unit.types.pointee(ty).is_none() => {
                self.value(operand).map(|value| self.reinterpret(value, ty))
            }
            kind if is_conversion_of_values(kind) => {
                self.value(operand).map(|value| self.convert_as(value, ty, explicit))
            }
            other => self.gap(format!("the conversion {other}")),
        }
    }

    pub(crate) fn convert(&mut self, value: Expr, ty: TypeId) -> Expr {
        self.convert_as(value, ty, false)
    }

    /// A conversion that a desugaring needs. It is marked like a cast, so that no pass takes it for the user's mistake.
    pub(crate) fn force(&mut self, value: Expr, ty: TypeId) -> Expr {
        self.convert_as(value, ty, true)
    }

    pub(crate) fn convert_as(&mut self, value: Expr, ty: TypeId, explicit: bool) -> Expr {
        if value.ty == ty {
            return value;
        }
        let types = &self.unit.types;
        let operand = match (types[value.ty].clone(), types[ty].clone()) {
            (_, Type::Void) | (Type::Complex(_), Type::Complex(_)) => value,
            (Type::Complex(_), Type::Bool) => {
                let mut block = Block::default();
                let [real, imaginary] = self.complex_parts(&mut block, value).map(|part| self.convert(part, ty));
                return self.finish(block, self.or(real, imaginary));
            }
            (Type::Complex(part), _) => {
                let real = self.load(Place::new(PlaceKind::RealPart(Box::new(self.temporary(value))), part, self.here));
                return self.convert_as(real, ty, explicit);
            }
            (_, Type::Complex(part)) => {
                let real = self.convert_as(value, part, explicit);
                return self.complex(real, self.zero(part), ty);
            }
            (Type::Vector { .. }, _) => return self.reinterpret(value, ty),
            (_, Type::Vector { element, .. }) => self.convert_as(value, element, explicit),
            // C23 lets two definitions of one struct stand for each other.
            (Type::Record(_), _) => {
                let same = self.viewed_as(self.temporary(value), ty);
                return self.load(same);
            }
            // A comparison is an `int` in C, which a condition need not go through.
            (_, Type::Bool) => match value.kind {
                ExprKind::Convert(inner) if inner.operand.ty == ty && types.integer(value.ty).is_some() => {
                    return *inner.operand;
                }
                _ => value,
            },
            _ => value,
        };
        self.make(ExprKind::Convert(Convert { operand: Box::new(operand), explicit, checks: None }), ty)
    }

    pub(crate) fn reinterpret(&self, value: Expr, ty: TypeId) -> Expr {
        if value.ty == ty { value } else { self.make(ExprKind::Reinterpret(Box::new(value)), ty) }
    }

    /// The bytes of a place under another type.
    pub(crate) fn viewed_as(&mut self, place: Place, ty: TypeId) -> Place {
        let (address, pointer) = (self.address(place), self.unit.types.pointer_to(ty));
        let pointer = self.force(address, pointer);
        Place::new(PlaceKind::Deref { pointer, align: Some(1), may_alias: true }, ty, self.here)
    }

    /// The real and the imaginary part of any number, valid once `block` has run.
    pub(crate) fn complex_parts(&mut self, block: &mut Block, value: Expr) -> [Expr; 2] {
        let Type::Complex(part) = self.unit.types[value.ty] else {
            let zero = self.zero(value.ty);
            return [self.keep(block, value), zero];
        };
        let kept = self.keep(block, value);
        [PlaceKind::RealPart, PlaceKind::ImaginaryPart]
            .map(|select| self.load(Place::new(select(Box::new(self.temporary(kept.clone()))), part, self.here)))
    }
}

/// Those whose meaning follows from the two types alone.
#[rustfmt::skip]
fn is_conversion_of_values(kind: &str) -> bool {
    matches!(
        kind,
        "NoOp" | "BitCast" | "NullToPointer" | "IntegralToPointer" | "PointerToIntegral" | "PointerToBoolean"
            | "VectorSplat" | "IntegralCast" | "IntegralToBoolean" | "IntegralToFloating" | "FloatingToIntegral"
            | "FloatingToBoolean" | "FloatingCast" | "FloatingRealToComplex" | "FloatingComplexToReal"
            | "FloatingComplexToBoolean" | "FloatingComplexCast" | "FloatingComplexToIntegralComplex"
            | "IntegralRealToComplex" | "IntegralComplexToReal" | "IntegralComplexToBoolean" | "IntegralComplexCast"
            | "IntegralComplexToFloatingComplex"
    )
}
