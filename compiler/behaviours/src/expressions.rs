//! The events of expressions: reading, assigning, indexing and passing.

use std::mem::{replace, take};

use typeart_asr::*;

use crate::lifted::{count_in_elements, step_in_bytes};
use crate::survey::{index_of, owner, passed, root, spelling};
use crate::walker::Walker;
use crate::{Argument, Indexing, Usage};

impl Rewriter for Walker<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        let start = block.statements.first().map_or(block.end, |first| first.location);
        self.scope(block, &[], None, start);
    }

    fn expr(&mut self, expr: &mut Expr) {
        use Intrinsic::{Assume, IsConstant, ObjectSize};
        // Neither a constant nor what the program only asks the optimiser about is ever evaluated.
        if expr.value.is_some() || matches!(expr.kind, ExprKind::Intrinsic(IsConstant | ObjectSize { .. } | Assume, _))
        {
            return;
        }
        let waiting = take(&mut self.after_access);
        self.events(expr);
        let (before, after) = self.site.take();
        let mut all_after = replace(&mut self.after_access, waiting);
        all_after.extend(after);
        self.site.surround(expr, before, all_after);
    }

    fn place(&mut self, place: &mut Place) {
        self.used(place, Usage::Access);
    }
}

impl Walker<'_, '_> {
    fn events(&mut self, expr: &mut Expr) {
        let location = expr.location;
        match &mut expr.kind {
            ExprKind::Load(place) => {
                let variable = self.named(owner(place));
                self.place(place);
                if variable.is_some() {
                    self.raise(variable, location, |handler, site| handler.read(site, expr));
                }
            }
            ExprKind::Assign { target, .. } => self.assignment(owner(target), expr),
            ExprKind::Update(update) => self.assignment(owner(&update.target), expr),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => self.used(place, Usage::Address),
            ExprKind::Call(call) => {
                let variables: Vec<_> = call.arguments.iter().map(|argument| self.named(passed(argument))).collect();
                call.walk_mut(self);
                for (position, variable) in variables.into_iter().enumerate() {
                    if variable.is_some() && matches!(expr.kind, ExprKind::Call(_)) {
                        self.raise(variable, location, |it, site| it.pass(site, Argument { call: expr, position }));
                    }
                }
            }
            ExprKind::Block { block, result } => self.scope(block, &[], result.as_deref_mut(), location),
            ExprKind::Lambda(lambda) => lambda.captures.walk_mut(self),
            _ => expr.walk_mut(self),
        }
    }

    fn assignment(&mut self, variable: Option<SymbolId>, expr: &mut Expr) {
        expr.walk_mut(self);
        if self.named(variable).is_some() {
            self.raise(variable, expr.location, |handler, site| handler.assign(site, expr));
        }
    }

    /// Rewrites an address that is known to be formed for an access.
    pub(crate) fn accessed(&mut self, address: &mut Expr) {
        if let Some(size) = step_in_bytes(address).filter(|size| size.is_power_of_two() && *size <= 16) {
            let (ty, element) = (address.ty, self.site.types.unsigned(8 * size as u16));
            count_in_elements(&mut self.site, address, element);
            self.accessed(address);
            return address.replace_with(|it| Expr::new(ExprKind::Reinterpret(Box::new(it)), ty, self.site.location));
        }
        match (&mut address.kind, self.site.types.pointee(address.ty)) {
            (ExprKind::AddressOf(place), _) => self.place(place),
            (ExprKind::PointerOffset { .. }, Some(element)) => address.replace_with(|address| {
                let mut place = Place::deref(address, element);
                self.place(&mut place);
                if let PlaceKind::Deref { pointer, .. } = place.kind { pointer } else { place.address(self.site.types) }
            }),
            _ => self.expr(address),
        }
        let after = take(&mut self.after_access);
        self.site.surround(address, Vec::new(), after);
    }

    fn used(&mut self, place: &mut Place, usage: Usage) {
        if let PlaceKind::Deref { pointer, .. } = &mut place.kind
            && self.site.settings.lifted
            && step_in_bytes(pointer).is_some_and(|size| Some(size) == self.site.types.size_of(place.ty))
        {
            count_in_elements(&mut self.site, pointer, place.ty);
        }
        let indexed = index_of(place).map(|_| self.named(root(place))).filter(|variable| self.is_claimed(*variable));
        let indexed = indexed.map(|variable| (variable, spelling(place)));
        match &mut place.kind {
            PlaceKind::Element(whole, index) | PlaceKind::Lane(whole, index) => {
                self.used(whole, usage);
                self.expr(index);
            }
            PlaceKind::Member(whole, _) | PlaceKind::RealPart(whole) | PlaceKind::ImaginaryPart(whole) => {
                self.used(whole, usage)
            }
            _ => place.walk_mut(self),
        }
        let Some((variable, spelling)) = indexed else { return };
        self.raise(variable, place.location, |handler, site| handler.index(site, Indexing { place, usage, spelling }));
        let (before, after) = self.site.take();
        self.after_access.extend(after);
        match &mut place.kind {
            _ if before.is_empty() => {}
            PlaceKind::Element(_, operand) | PlaceKind::Deref { pointer: operand, .. } => {
                self.site.surround(operand, before, Vec::new())
            }
            _ => {
                let address = place.clone().address(self.site.types).after(Block::of(before));
                place.kind = Place::deref(address, place.ty).kind;
            }
        }
    }
}
