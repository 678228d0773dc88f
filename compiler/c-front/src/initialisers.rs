//! Initialisers. Clang has already matched designators and elided braces to elements and fields.

use typeart_asr::*;

use crate::clang::Node;
use crate::{Imported, Importer};

#[derive(Clone, Copy, PartialEq)]
enum When {
    AtRunTime,
    Constant,
}

impl Importer {
    pub(crate) fn initialiser(&mut self, node: Node, ty: TypeId) -> Imported<Initialiser> {
        self.fill(node, ty, When::AtRunTime)
    }

    pub(crate) fn constant_initialiser(&mut self, node: Node, ty: TypeId) -> Imported<Initialiser> {
        self.fill(node, ty, When::Constant)
    }

    fn fill(&mut self, node: Node, ty: TypeId, when: When) -> Imported<Initialiser> {
        let (node, ty) = (node.bare(), self.unit.types.value_type(ty));
        let is_aggregate = matches!(self.unit.types[ty], Type::Array { .. } | Type::Record(_));
        let first_child = || node.children().first().copied();
        self.at(node.position(), |this| match (node.kind(), node.operation()) {
            ("ImplicitValueInitExpr", _) => Ok(Initialiser::Zero),
            _ if !is_aggregate && when == When::Constant => this.constant_scalar(node, ty).map(Initialiser::Value),
            _ if !is_aggregate => this.value_as(node, ty).map(Initialiser::Value),
            ("InitListExpr", _) if !node.is_braced_whole() => this.parts(node, ty, when, Initialiser::Zero),
            ("StringLiteral", _) => {
                let bytes = node.string_bytes().bytes();
                let room = this.unit.types.size_of(ty).unwrap_or_else(|| node.ty().size());
                Ok(Initialiser::Bytes(Bytes(bytes[..bytes.len().min(room as usize)].to_vec())))
            }
            ("DesignatedInitUpdateExpr", _) => {
                let [base, changes] = this.children(node)?;
                let base = this.fill(base, ty, when)?;
                this.parts(changes, ty, when, base)
            }
            (_, "ToUnion") => {
                let ([value], Some(member)) = (this.children(node)?, node.decl()) else {
                    return this.gap("this cast to a union");
                };
                let index = this.field_index(member)?.into();
                let value = this.fill(value, this.part_type(ty, index)?, when)?;
                Ok(Initialiser::Parts { base: None, parts: vec![Part { index, value }] })
            }
            _ => match this.source_of_copy(node, when).or_else(|| first_child().filter(|_| node.is_braced_whole())) {
                Some(source) if this.same_shape(source, ty)? => this.fill(source, ty, when),
                _ if when == When::Constant => this.constant_aggregate(node, ty),
                _ if this.unit.types.record(ty).is_some() => this.value_as(node, ty).map(Initialiser::Value),
                _ => this.gap("this initialiser of an array"),
            },
        })
    }

    /// What an aggregate is a mere copy of: a compound literal's list.
    fn source_of_copy(&self, node: Node, when: When) -> Option<Node> {
        let child = |node: Node| node.children().first().copied();
        match (node.kind(), node.operation()) {
            ("CompoundLiteralExpr", _) => child(node).filter(|_| when == When::Constant || !node.ty().is_volatile()),
            (_, "LValueToRValue") => self.source_of_copy(child(node)?.bare(), when),
            (_, "NoOp" | "NonAtomicToAtomic") => child(node),
            _ => None,
        }
    }

    /// Two definitions of one struct, which C23 allows, have different fields.
    fn same_shape(&mut self, source: Node, ty: TypeId) -> Imported<bool> {
        Ok(self.unit.types.record(ty).is_none() || self.value_type(source.ty())? == ty)
    }

    pub(crate) fn part_type(&self, whole: TypeId, index: u64) -> Imported<TypeId> {
        match self.unit.types[whole] {
            Type::Array { element, .. } => Ok(element),
            _ => self
                .unit
                .types
                .fields(whole)
                .get(index as usize)
                .map_or_else(|| self.gap("this initialiser"), |it| Ok(it.ty)),
        }
    }

    /// A list for an array or record, on top of what earlier designators gave it.
    fn parts(&mut self, list: Node, ty: TypeId, when: When, earlier: Initialiser) -> Imported<Initialiser> {
        if list.filler().is_some_and(|filler| !matches!(filler.kind(), "ImplicitValueInitExpr" | "NoInitExpr")) {
            return self.gap("an array whose remaining elements are not zero");
        }
        let member = list.decl().map(|member| self.field_index(member)).transpose()?.map(u64::from);
        let (base, earlier_parts) = match earlier {
            Initialiser::Zero => (None, Vec::new()),
            Initialiser::Parts { base, parts }
                if member.is_none_or(|member| parts.iter().all(|it| it.index == member)) =>
            {
                (base, parts)
            }
            whole => (Some(Box::new(whole)), Vec::new()),
        };
        let mut earlier_parts = earlier_parts.into_iter().peekable();
        let mut parts = Vec::new();
        let mut index = member.unwrap_or(0);
        for item in list.optional_children() {
            let earlier = earlier_parts.next_if(|part| part.index == index).map(|part| part.value);
            let value = match item.map(|item| (item, item.kind())) {
                Some((item, _)) if let Some(bytes) = embedded(item) => {
                    for &byte in bytes {
                        let (byte, ty) = (self.integer(byte.into(), self.common.int), self.part_type(ty, index)?);
                        parts.push(Part { index, value: Initialiser::Value(self.force(byte, ty)) });
                        index += 1;
                    }
                    continue;
                }
                None | Some((_, "NoInitExpr")) => earlier,
                Some((item, "InitListExpr")) if leaves_gaps(item) => match earlier {
                    None if base.is_some() => return self.gap("a designator inside a member of a copied value"),
                    _ => Some(self.parts(
                        item,
                        self.part_type(ty, index)?,
                        when,
                        earlier.unwrap_or(Initialiser::Zero),
                    )?),
                },
                Some((item, _)) => Some(self.fill(item, self.part_type(ty, index)?, when)?),
            };
            let says_something = |value: &Initialiser| base.is_some() || !matches!(value, Initialiser::Zero);
            parts.extend(value.filter(says_something).map(|value| Part { index, value }));
            index += 1;
        }
        parts.extend(earlier_parts);
        Ok(if parts.is_empty() && base.is_none() { Initialiser::Zero } else { Initialiser::Parts { base, parts } })
    }

    /// `{x}` or `{}` for a scalar, `{re, im}` for a complex number, `{a, b, ...}` for a vector.
    pub(crate) fn braced_value(&mut self, list: Node, ty: TypeId) -> Imported<Expr> {
        match (self.unit.types[ty].clone(), list.children().as_slice()) {
            (Type::Record(_), _) => {
                let value = self.initialiser(list, ty)?;
                self.unnamed_object(ty, value, Origin::Temporary, false).map(|object| self.load(object))
            }
            (_, []) => Ok(self.zero(ty)),
            (Type::Vector { element, length }, lanes) if !lanes.iter().any(|lane| lane.ty().is_vector()) => {
                let mut lanes = lanes.iter().map(|&lane| self.value_as(lane, element)).collect::<Imported<Vec<_>>>()?;
                lanes.resize(length as usize, self.zero(element));
                Ok(self.make(ExprKind::VectorOf(lanes), ty))
            }
            (Type::Complex(part), &[real, imaginary]) => {
                let (real, imaginary) = (self.value_as(real, part)?, self.value_as(imaginary, part)?);
                Ok(self.complex(real, imaginary, ty))
            }
            (_, &[value]) => self.value_as(value, ty),
            _ => self.gap("this list of values"),
        }
    }

    /// Plain arithmetic keeps its unfolded form. Anything else may name locals, so only its value is taken.
    fn constant_scalar(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        if is_plain_arithmetic(node) {
            let unfolded = self.value_as(node, ty)?;
            if unfolded.value.is_some() {
                return Ok(unfolded);
            }
        }
        self.constant(node, ty)
    }
}

/// The bytes of `#embed`, if it stands for several elements.
fn embedded(mut item: Node) -> Option<&'static [u8]> {
    while item.kind() == "ImplicitCastExpr" {
        item = *item.children().first()?;
    }
    (item.kind() == "EmbedExpr").then(|| item.embedded_bytes().bytes())
}

/// Whether a list changes only some of what an earlier designator gave.
fn leaves_gaps(list: Node) -> bool {
    let is_gap = |item: Node| item.kind() == "NoInitExpr" || item.kind() == "InitListExpr" && leaves_gaps(item);
    list.filler().is_some_and(|filler| filler.kind() == "NoInitExpr") || list.children().into_iter().any(is_gap)
}

fn is_plain_arithmetic(node: Node) -> bool {
    let node = node.bare();
    if !node.optional_type().is_some_and(|ty| ty.integer_bits() != 0 || matches!(ty.kind(), "Float" | "Double")) {
        return false;
    }
    match node.kind() {
        "IntegerLiteral" | "CharacterLiteral" | "FloatingLiteral" => true,
        "UnaryExprOrTypeTraitExpr" => !node.measured_type().is_variably_modified(),
        "DeclRefExpr" => node.decl().is_some_and(|decl| decl.kind() == "EnumConstant"),
        "BinaryOperator" | "UnaryOperator" | "ConditionalOperator" | "ImplicitCastExpr" | "CStyleCastExpr" => {
            node.children().into_iter().all(is_plain_arithmetic)
        }
        _ => false,
    }
}
