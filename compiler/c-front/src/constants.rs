//! Values that Clang computes, and the static objects of literals.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::clang::{Node, Scalar};
use crate::{Imported, Importer};

#[derive(Default)]
pub(crate) struct Literals {
    strings: FxHashMap<(&'static [u8], TypeId), SymbolId>,
    compounds: FxHashMap<Node, SymbolId>,
}

impl Importer {
    /// A scalar, complex number or vector where the language requires a constant.
    pub(crate) fn constant(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        self.literal(&node.constant(), ty)?.map_or_else(|| self.gap("this kind of constant"), Ok)
    }

    /// The expression's value, if Clang can compute it and evaluating has no effect.
    pub(crate) fn folded(&mut self, node: Node, ty: TypeId) -> Imported<Option<Expr>> {
        self.literal(&node.folded(), ty)
    }

    /// An array or record that is computed from other constants.
    pub(crate) fn constant_aggregate(&mut self, node: Node, ty: TypeId) -> Imported<Initialiser> {
        self.next_object(&mut node.constant().as_slice(), ty)
    }

    fn next_object(&mut self, scalars: &mut &[Scalar], ty: TypeId) -> Imported<Initialiser> {
        let ty = self.unit.types.value_type(ty);
        let count = match self.unit.types[ty] {
            Type::Complex(_) => 2,
            Type::Vector { length, .. } => length as usize,
            _ => 1,
        };
        let value = match scalars.split_off(..count) {
            Some([header]) if header.kind.word() == "Parts" => {
                let member = header.base_decl.map(|member| self.field_index(member)).transpose()?;
                let part = |index| Ok(Part { index, value: self.next_object(scalars, self.part_type(ty, index)?)? });
                let parts =
                    (member.map_or(0, u64::from)..).take(header.bits() as usize).map(part).collect::<Imported<_>>()?;
                Some(Initialiser::Parts { base: None, parts })
            }
            Some(scalars) => self.literal(scalars, ty)?.map(Initialiser::Value),
            None => None,
        };
        value.map_or_else(|| self.gap("this kind of constant"), Ok)
    }

    fn literal(&mut self, scalars: &[Scalar], ty: TypeId) -> Imported<Option<Expr>> {
        let (element, count) = match self.unit.types[ty] {
            Type::Complex(part) => (part, 2),
            Type::Vector { element, length } => (element, length as usize),
            _ => {
                let [scalar] = scalars else { return Ok(None) };
                return Ok(self.scalar(scalar, ty)?.map(|value| Expr::literal(value, ty, self.here)));
            }
        };
        let parts =
            scalars.chunks(1).map(|scalar| self.literal(scalar, element)).collect::<Imported<Option<Vec<_>>>>()?;
        Ok(parts.filter(|parts| parts.len() == count).map(|mut parts| match self.unit.types[ty] {
            Type::Complex(_) => self.complex(parts.remove(0), parts.remove(0), ty),
            _ => self.make(ExprKind::VectorOf(parts), ty),
        }))
    }

    fn scalar(&mut self, scalar: &Scalar, ty: TypeId) -> Imported<Option<Constant>> {
        let bits = scalar.bits();
        let holds_address = self.unit.types.size_of(ty) == Some(8);
        Ok(Some(match (scalar.kind.word(), &self.unit.types[ty]) {
            ("Integer", Type::Integer(integer)) => Constant::Integer(integer.wrap(bits.cast_signed())),
            ("Integer", Type::Bool | Type::Pointer(_)) => Constant::Integer(bits.cast_signed()),
            ("Real", Type::Real(_)) if scalar.is_exact_double => Constant::real(scalar.as_double),
            ("Real", Type::Real(_)) => Constant::RealBits(bits),
            ("Address", Type::Pointer(_) | Type::Integer(_)) if holds_address => return self.constant_address(scalar),
            ("LabelDistance", Type::Integer(_)) => {
                let [to, from] = [scalar.base_expr, scalar.second_expr].map(|label| label.and_then(Node::decl));
                Constant::LabelDistance(self.label(to)?, self.label(from)?)
            }
            _ => return Ok(None),
        }))
    }

    fn constant_address(&mut self, scalar: &Scalar) -> Imported<Option<Constant>> {
        let offset = scalar.bits() as i64;
        let symbol = match (scalar.base_decl, scalar.base_expr.map(Node::bare)) {
            (Some(decl), _) if !decl.is_automatic() && !decl.is_thread_local() => self.symbol(decl)?,
            (_, Some(base)) => match base.kind() {
                "StringLiteral" => self.string(base)?,
                "CompoundLiteralExpr" if base.is_file_scope() => self.static_literal(base)?,
                "AddrLabelExpr" if offset == 0 => return self.label(base.decl()).map(Constant::LabelAddress).map(Some),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Constant::Address(symbol, offset)))
    }

    pub(crate) fn string(&mut self, node: Node) -> Imported<SymbolId> {
        let key = (node.string_bytes().bytes(), self.ty(node.ty())?);
        if let Some(&known) = self.literals.strings.get(&key) {
            return Ok(known);
        }
        let symbol = self.add_literal(".str", key.1, Origin::String, true, node.ty().align());
        let value = self.initialiser(node, key.1)?;
        self.unit.data.push(DataDefinition { symbol, trailing_bytes: 0, value });
        self.literals.strings.insert(key, symbol);
        Ok(symbol)
    }

    /// A compound literal at file scope.
    pub(crate) fn static_literal(&mut self, node: Node) -> Imported<SymbolId> {
        if let Some(&known) = self.literals.compounds.get(&node) {
            return Ok(known);
        }
        let ([initialiser], ty) = (self.children(node)?, self.ty(node.ty())?);
        let symbol = self.add_literal(".literal", ty, Origin::Literal, node.ty().is_const(), node.ty().align());
        self.literals.compounds.insert(node, symbol);
        let value = self.constant_initialiser(initialiser, ty)?;
        self.unit.data.push(DataDefinition { symbol, trailing_bytes: 0, value });
        Ok(symbol)
    }

    fn add_literal(&mut self, name: &str, ty: TypeId, origin: Origin, constant: bool, align: u32) -> SymbolId {
        let linking = Linking { linkage: Linkage::Private, ..Linking::internal(None) };
        let kind = SymbolKind::Static(Static { origin, constant, thread_local: None, align: Some(align), linking });
        self.unit.symbols.add(Symbol { name: name.to_owned(), ty, kind, location: self.here })
    }
}
