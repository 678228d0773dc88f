//! Ids and depth. This comes first, so that the other rules may index and recurse freely.

use rustc_hash::FxHashSet;

use super::{Checked, Violation};
use crate::*;

/// The labels whose address is taken somewhere.
pub(super) type TakenLabels = FxHashSet<SymbolId>;

pub(super) fn check(unit: &Unit) -> Checked<TakenLabels> {
    let mut references = References { unit, depth: 0, taken_labels: TakenLabels::default(), fault: None };
    unit.walk(&mut references);
    references.fault.map_or(Ok(references.taken_labels), |message| Err(Violation::new(message)))
}

struct References<'a> {
    unit: &'a Unit,
    depth: u32,
    taken_labels: TakenLabels,
    fault: Option<String>,
}

impl<'a> References<'a> {
    fn exists<I: Id, T>(&mut self, what: &str, id: I, table: &Table<I, T>) {
        if id.index() >= table.len() {
            self.fault.get_or_insert_with(|| format!("{what} number {} does not exist", id.index()));
        }
    }

    fn descend(&mut self, node: &'a impl Walk) {
        if self.depth == MAX_DEPTH {
            self.fault.get_or_insert_with(|| depth::TooDeep.to_string());
            return;
        }
        self.depth += 1;
        node.walk(self);
        self.depth -= 1;
    }
}

impl<'a> Visitor<'a> for References<'a> {
    fn stmt(&mut self, stmt: &'a Stmt) {
        self.descend(stmt);
    }

    fn expr(&mut self, expr: &'a Expr) {
        match expr.value {
            Some(Constant::LabelAddress(label)) => self.taken_labels.extend([label]),
            Some(Constant::LabelDistance(to, from)) => self.taken_labels.extend([to, from]),
            _ => {}
        }
        self.descend(expr);
    }

    fn place(&mut self, place: &'a Place) {
        self.descend(place);
    }

    fn symbol(&mut self, id: SymbolId) {
        self.exists("symbol", id, &self.unit.symbols);
    }

    fn ty(&mut self, id: TypeId) {
        self.exists("type", id, &self.unit.types.types);
    }

    fn record(&mut self, id: RecordId) {
        self.exists("record", id, &self.unit.types.records);
    }

    fn enumeration(&mut self, id: EnumId) {
        self.exists("enumeration", id, &self.unit.types.enums);
    }

    fn abi(&mut self, id: AbiId) {
        self.exists("ABI", id, &self.unit.abis);
    }

    fn file(&mut self, id: FileId) {
        // A unit without files still has locations, in file 0.
        if id != FileId::default() {
            self.exists("file", id, &self.unit.files);
        }
    }
}
