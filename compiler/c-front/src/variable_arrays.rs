//! Variable-length arrays. ASR's types know no run-time lengths, so the arithmetic is written out:
//!
//! ```c
//! double (*rows)[m] = ...;  rows[i][j]     // becomes
//! size_t length = m; double *rows = ...;  (rows + i * length)[j]
//! ```

use typeart_asr::*;

use crate::clang::CType;
use crate::{Imported, Importer};

pub(crate) fn is_variable_array(ty: CType) -> bool {
    ty.kind() == "VariableArray"
}

impl Importer {
    /// The type itself, or what a variable-length array is made of at the depth where sizes become fixed.
    pub(crate) fn fixed_element(&mut self, mut ty: CType) -> Imported<TypeId> {
        while is_variable_array(ty) {
            ty = self.inner(ty)?;
        }
        self.ty(ty)
    }

    /// The assignments that evaluate the lengths written in this type, each once.
    pub(crate) fn evaluate_lengths(&mut self, written: CType) -> Imported<Vec<Expr>> {
        let mut effects = Vec::new();
        let mut next = Some(written);
        while let Some(ty) = next.filter(|ty| ty.is_variably_modified()) {
            if let Some(operand) = ty.written_operand() {
                effects.push(self.effects_of(operand)?);
                break;
            }
            next = ty.written_part();
            if let Some(length) = ty.length_expression().filter(|length| !self.function.lengths.contains_key(length)) {
                let value = self.value(length)?;
                let value = self.convert(value, self.common.size);
                // A statement expression can yield a pointer of this type, so the length outlives every inner scope.
                let variable = self.unit.symbols.add(Symbol::temporary("length", self.common.size, self.here));
                self.function.outermost_symbols.push(variable);
                self.function.lengths.insert(length, variable);
                effects.push(self.variable(variable).assign(value));
            }
        }
        Ok(effects)
    }

    /// Evaluates the lengths in a type that an expression names, and then what `import` gives.
    pub(crate) fn after_lengths(
        &mut self,
        ty: CType,
        import: impl FnOnce(&mut Self) -> Imported<Expr>,
    ) -> Imported<Expr> {
        let effects = self.evaluate_lengths(ty)?;
        let value = import(self)?;
        Ok(effects.into_iter().rfold(value, |value, effect| self.sequence(effect, value)))
    }

    /// How many of its [`Self::fixed_element`] a variable-length array has; nothing for another type.
    pub(crate) fn element_count(&mut self, mut ty: CType) -> Imported<Option<Expr>> {
        let mut count = None;
        while is_variable_array(ty) {
            let Some(&length) = ty.length_expression().and_then(|length| self.function.lengths.get(&length)) else {
                return self.gap("an array whose length was never evaluated");
            };
            let length = self.load(self.variable(length));
            count = Some(match count {
                Some(outer) => self.wrapping(IntegerOperator::Multiply, outer, length),
                None => length,
            });
            ty = self.inner(ty)?;
        }
        Ok(count)
    }

    /// In bytes. The lengths have been evaluated.
    pub(crate) fn size_of(&mut self, ty: CType) -> Imported<Expr> {
        let element = self.fixed_element(ty)?;
        let size = match self.unit.types.size_of(element) {
            Some(_) => self.make(ExprKind::SizeOf(element), self.common.size),
            // GNU C gives `void` and functions a size.
            None => self.integer(1, self.common.size),
        };
        Ok(match self.element_count(ty)? {
            Some(count) => self.wrapping(IntegerOperator::Multiply, count, size),
            None => size,
        })
    }

    /// An index counted in `pointee`s, as one counted in their fixed elements.
    pub(crate) fn scaled_index(&mut self, index: Expr, pointee: CType) -> Imported<Expr> {
        let Some(count) = self.element_count(pointee)? else { return Ok(index) };
        let (index, count) = (self.convert(index, self.common.long), self.convert(count, self.common.long));
        Ok(self.wrapping(IntegerOperator::Multiply, index, count))
    }
}
