//! Makes a lambda of code that names the locals around it. None of those may change.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::edit::Editor;
use crate::generate::{GrowingRecord, member};
use crate::usage::{is_local, whole_variable};

pub(crate) fn closure_type(editor: &mut Editor, parameters: &[SymbolId], result: TypeId) -> TypeId {
    let parameters = parameters.iter().map(|parameter| editor.symbols[*parameter].ty).collect();
    let function = editor.function_type(result, parameters);
    editor.types.intern(Type::Closure(function))
}

pub(crate) fn lambda(
    editor: &mut Editor,
    parameters: Vec<SymbolId>,
    itself: Option<SymbolId>,
    mut block: Block,
    result: TypeId,
    location: Location,
) -> Expr {
    let ty = closure_type(editor, &parameters, result);
    let record = GrowingRecord::new(editor.types, "captures");
    let environment = editor.temporary("captures", record.ty);
    let own = parameters.iter().copied().chain(itself).collect();
    let mut capture = Capture { editor, own, record, environment, fields: FxHashMap::default(), captures: Vec::new() };
    capture.block(&mut block);
    let body = Body { parameters, labels: Vec::new(), block };
    Expr::new(
        ExprKind::Lambda(Box::new(Lambda { captures: capture.captures, environment, itself, body })),
        ty,
        location,
    )
}

struct Capture<'a, 'u> {
    editor: &'a mut Editor<'u>,
    own: FxHashSet<SymbolId>,
    record: GrowingRecord,
    environment: SymbolId,
    /// By the local, and its field if only that is captured.
    fields: FxHashMap<(SymbolId, Option<u32>), u32>,
    captures: Vec<Expr>,
}

impl Capture<'_, '_> {
    fn outer_local(&self, place: &Place) -> Option<SymbolId> {
        whole_variable(place).filter(|id| is_local(&self.editor.symbols[*id]) && !self.own.contains(id))
    }

    /// A field is taken alone, so that the captures of the lambda around this one are not all kept alive.
    fn captured(&self, place: &Place) -> Option<((SymbolId, Option<u32>), String)> {
        let types = &*self.editor.types;
        match &place.kind {
            PlaceKind::Member(record, index) if !matches!(types[place.ty], Type::Array { .. } | Type::Atomic(_)) => {
                let variable = self.outer_local(record)?;
                Some(((variable, Some(*index)), types.fields(record.ty)[*index as usize].name.clone()))
            }
            _ => self.outer_local(place).map(|id| ((id, None), self.editor.symbols[id].name.clone())),
        }
    }
}

impl Rewriter for Capture<'_, '_> {
    /// An inner lambda has captured what it needs.
    fn body(&mut self, _: &mut Body) {}

    fn block(&mut self, block: &mut Block) {
        self.own.extend(&block.symbols);
        block.walk_mut(self);
    }

    fn place(&mut self, place: &mut Place) {
        let Some((key, name)) = self.captured(place) else { return place.walk_mut(self) };
        let index = *self.fields.entry(key).or_insert_with(|| {
            self.captures.push(Place { location: Location::NOWHERE, ..place.clone() }.load(self.editor.types));
            self.record.add(self.editor.types, &name, place.ty, 1)
        });
        place.kind = member(self.editor.variable(self.environment), index, place.ty).kind;
    }
}
