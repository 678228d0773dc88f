//! Lvalues.

use typeart_asr::*;

use crate::clang::{CType, Node};
use crate::variable_arrays::is_variable_array;
use crate::{Imported, Importer};

impl Importer {
    /// Where an expression's object is. A value that has none gets a temporary one.
    pub(crate) fn place(&mut self, node: Node) -> Imported<Place> {
        let node = node.bare();
        self.at(node.position(), |this| {
            let place = match (node.kind(), node.decl()) {
                ("DeclRefExpr", Some(decl)) if matches!(decl.kind(), "Var" | "ParmVar") => {
                    let variable = this.symbol(decl)?;
                    this.variable_as(variable, node.ty())?
                }
                ("MemberExpr", Some(field)) => {
                    let [base] = this.children(node)?;
                    let record = if node.is_arrow() { this.pointee(base)? } else { this.place(base)? };
                    let index = this.field_index(field)?;
                    let ty = this.ty(field.ty())?;
                    Place::new(PlaceKind::Member(Box::new(record), index), ty, this.here)
                }
                ("ArraySubscriptExpr", _) => this.subscript(node)?,
                ("StringLiteral", _) => this.string(node).map(|string| this.variable(string))?,
                ("CompoundLiteralExpr", _) => this.compound_literal(node)?,
                ("UnaryOperator", _) if is_place_operator(node) => this.unary_place(node)?,
                _ if node.is_lvalue() => return this.gap(format!("the lvalue {}", node.kind())),
                _ => this.value(node).map(|value| this.copy_of(value))?,
            };
            Ok(Place { volatile: node.ty().is_volatile(), location: this.here, ..place })
        })
    }

    /// The value that an lvalue holds.
    pub(crate) fn read(&mut self, node: Node) -> Imported<Expr> {
        let place = self.place(node)?;
        if self.value_type(node.ty())? == self.common.void {
            let address = self.address(place);
            return Ok(self.convert(address, self.common.void));
        }
        let is_named_constant = matches!(place.kind, PlaceKind::Variable(_)) && node.ty().is_const() && !place.volatile;
        let mut load = self.load(place);
        // Clang folds these too, so a branch or a product that depends on one compiles alike.
        if is_named_constant && matches!(self.unit.types[load.ty], Type::Bool | Type::Integer(_) | Type::Real(_)) {
            load.value = self.folded(node, load.ty)?.and_then(|constant| constant.value);
        }
        Ok(load)
    }

    /// `&*p` is `p`.
    pub(crate) fn address(&mut self, place: Place) -> Expr {
        if let PlaceKind::Deref { pointer, .. } = place.kind {
            return pointer;
        }
        let ty = self.unit.types.pointer_to(place.ty);
        self.make(ExprKind::AddressOf(Box::new(place)), ty)
    }

    /// The address of an array's first element.
    pub(crate) fn decay(&mut self, array: Node) -> Imported<Expr> {
        let place = self.place(array)?;
        // What a pointer to a variable-length array points to is already an element.
        let is_element = is_variable_array(array.ty()) && matches!(place.kind, PlaceKind::Deref { .. });
        match self.unit.types[place.ty] {
            Type::Array { element, .. } if !is_element => {
                let ty = self.unit.types.pointer_to(element);
                Ok(self.make(ExprKind::Decay(Box::new(place)), ty))
            }
            _ => Ok(self.address(place)),
        }
    }

    /// A variable under the type of one of its declarations, which may say more or less than its definition.
    fn variable_as(&mut self, variable: SymbolId, written: CType) -> Imported<Place> {
        let (place, ty) = (self.variable(variable), self.ty(written)?);
        let same_elements = matches!(
            (&self.unit.types[place.ty], &self.unit.types[ty]),
            (Type::Array { element: defined, .. }, Type::Array { element: declared, .. }) if defined == declared
        );
        if place.ty == ty || same_elements {
            return Ok(place);
        }
        let (address, pointer) = (self.address(place), self.unit.types.pointer_to(ty));
        Ok(Place::deref(self.force(address, pointer), ty))
    }

    pub(crate) fn pointee(&mut self, pointer: Node) -> Imported<Place> {
        let value = self.value(pointer)?;
        self.deref(value, self.inner(pointer.ty())?)
    }

    /// `*&x` is `x` and `*a` is `a[0]`, which keeps the alignment of a packed member.
    fn deref(&mut self, pointer: Expr, pointee: CType) -> Imported<Place> {
        let ty = self.fixed_element(pointee)?;
        let may_alias = pointee.may_alias();
        Ok(match pointer.kind {
            ExprKind::AddressOf(place) if !may_alias && !is_variable_array(pointee) => *place,
            ExprKind::Decay(array) if !may_alias && !is_variable_array(pointee) => {
                Place::new(PlaceKind::Element(array, self.integer(0, self.common.long)), ty, self.here)
            }
            _ => Place::new(
                PlaceKind::Deref { pointer, align: self.unusual_align(ty, pointee.align()), may_alias },
                ty,
                self.here,
            ),
        })
    }

    fn subscript(&mut self, node: Node) -> Imported<Place> {
        let [left, right] = self.children(node)?;
        let (base, index) = if left.ty().integer_bits() == 0 { (left, right) } else { (right, left) };
        if base.ty().is_vector() {
            let (vector, index) = (self.place(base)?, self.index(index)?);
            let ty = self.unit.types.lane(vector.ty);
            return Ok(Place::new(PlaceKind::Lane(Box::new(vector), index), ty, self.here));
        }
        let (pointer, index, element) = (self.value(base)?, self.index(index)?, self.inner(base.ty())?);
        match pointer.kind {
            ExprKind::Decay(array) if !is_variable_array(element) && !element.may_alias() => {
                Ok(Place::new(PlaceKind::Element(array, index), self.ty(element)?, self.here))
            }
            _ => {
                let index = self.scaled_index(index, element)?;
                self.deref(self.offset(pointer, index, false), element)
            }
        }
    }

    /// An integer. C leaves an index as it is, even if it is a `bool`.
    pub(crate) fn index(&mut self, node: Node) -> Imported<Expr> {
        let index = self.value(node)?;
        Ok(if index.ty == self.common.bool { self.convert(index, self.common.int) } else { index })
    }

    fn unary_place(&mut self, node: Node) -> Imported<Place> {
        let [operand] = self.children(node)?;
        if node.operation() == "*" {
            return self.pointee(operand);
        }
        let whole = self.place(operand)?;
        let Type::Complex(part) = self.unit.types[whole.ty] else { return Ok(whole) };
        let select = if node.operation() == "__real" { PlaceKind::RealPart } else { PlaceKind::ImaginaryPart };
        Ok(Place::new(select(Box::new(whole)), part, self.here))
    }

    fn compound_literal(&mut self, node: Node) -> Imported<Place> {
        if node.is_file_scope() {
            return self.static_literal(node).map(|literal| self.variable(literal));
        }
        let [initialiser] = self.children(node)?;
        let ty = self.ty(node.ty())?;
        // Only a pointer can have lengths in its type here.
        let mut lengths = self.evaluate_lengths(node.ty())?;
        let mut value = self.initialiser(initialiser, ty)?;
        while let Some(length) = lengths.pop() {
            let pointer = if let Initialiser::Value(pointer) = value { pointer } else { self.zero(ty) };
            value = Initialiser::Value(self.sequence(length, pointer));
        }
        let place = self.unnamed_object(ty, value, Origin::Literal, node.ty().is_const())?;
        let align = self.unusual_align(ty, node.ty().align());
        if let PlaceKind::Initialised(variable, _) = place.kind
            && let SymbolKind::Local(local) = &mut self.unit.symbols[variable].kind
        {
            local.align = align;
        }
        Ok(place)
    }

    /// A new local of the innermost block that starts with this value.
    pub(crate) fn unnamed_object(
        &mut self,
        ty: TypeId,
        value: Initialiser,
        origin: Origin,
        constant: bool,
    ) -> Imported<Place> {
        let kind = SymbolKind::Local(Local { origin, constant, ..Local::default() });
        let variable = self.unit.symbols.add(Symbol { name: String::new(), ty, kind, location: self.here });
        self.add_to_scope(variable)?;
        Ok(Place::new(PlaceKind::Initialised(variable, value), ty, self.here))
    }
}

/// `*`, `__real`, and `__imag` of a complex number.
pub(crate) fn is_place_operator(node: Node) -> bool {
    match node.operation() {
        "*" | "__real" => true,
        "__imag" => node.children().first().is_some_and(|operand| operand.ty().kind() == "Complex"),
        _ => false,
    }
}
