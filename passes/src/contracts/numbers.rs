//! A contract's formulas as code.

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_behaviours::Builder;
use typeart_declarations::{Formula, Operator, Parameter};

/// A larger `size_t`, such as a negative number that was converted, counts as this: more than any block holds, and
/// still positive when it is multiplied by the size of an element.
const LARGEST_SIZE: i64 = 1 << 48;

/// Computes the numbers of one call. What could fault is made safe and goes into `block`, so the rest has no effect.
pub struct Numbers<'a, 'u> {
    pub builder: &'a mut Builder<'u>,
    pub block: &'a mut Block,
    pub parameters: &'a [Parameter],
    /// They may be cloned.
    pub arguments: &'a [Expr],
    pub referenced: FxHashMap<usize, Expr>,
    /// Eight bytes of zeros, which stand in for a number whose address is null.
    pub zeros: &'a mut Option<SymbolId>,
}

impl Numbers<'_, '_> {
    pub fn value(&mut self, formula: &Formula) -> Expr {
        let long = self.builder.long_type();
        match formula {
            Formula::Number(number) => self.builder.long(*number),
            Formula::Argument(position) if self.parameters[*position].is_size => {
                let (size, code) = (self.argument(*position), &*self.builder);
                let (size, most) = (size.converted(code.size_type()), code.long(LARGEST_SIZE));
                code.choose(code.compare(size.clone(), Relation::Greater, most.clone()), most, size)
            }
            Formula::Argument(position) => self.argument(*position).converted(long),
            Formula::Conditional(parts) => {
                let (condition, then, otherwise) =
                    (self.holds(&parts[0]), self.value(&parts[1]), self.value(&parts[2]));
                self.builder.choose(condition, then, otherwise)
            }
            Formula::Binary(left, operator, right) => {
                let operator = match operator {
                    Operator::Equal | Operator::Less => return self.holds(formula).converted(long),
                    Operator::Divide => return self.quotient(left, right),
                    Operator::Add => IntegerOperator::Add,
                    Operator::Subtract => IntegerOperator::Subtract,
                    Operator::Multiply => IntegerOperator::Multiply,
                };
                let (left, right) = (self.value(left), self.value(right));
                self.builder.integer(left, operator, right)
            }
        }
    }

    /// Whether the formula is not 0.
    pub fn holds(&mut self, formula: &Formula) -> Expr {
        let (left, relation, right) = match formula {
            Formula::Binary(left, Operator::Equal, right) => (self.value(left), Relation::Equal, self.value(right)),
            Formula::Binary(left, Operator::Less, right) => (self.value(left), Relation::Less, self.value(right)),
            _ => (self.value(formula), Relation::NotEqual, self.builder.long(0)),
        };
        self.builder.compare(left, relation, right)
    }

    /// The value, as an expression that may be cloned.
    pub fn kept(&mut self, formula: &Formula) -> Expr {
        let value = self.value(formula);
        if value.value.is_some() { value } else { self.block.keep(self.builder.symbols, "number", value) }
    }

    /// The divisors 0 and -1 could trap, so a product takes their place.
    fn quotient(&mut self, dividend: &Formula, divisor: &Formula) -> Expr {
        let (dividend, divisor) = (self.kept(dividend), self.kept(divisor));
        let code = &*self.builder;
        let next = code.integer(divisor.clone(), IntegerOperator::Add, code.long(1)).converted(code.size_type());
        let could_trap = code.compare(next, Relation::LessOrEqual, code.long(1));
        let safe = code.choose(could_trap.clone(), code.long(1), divisor.clone());
        let quotient = code.integer(dividend.clone(), IntegerOperator::Divide, safe);
        let product = code.integer(dividend, IntegerOperator::Multiply, divisor);
        let quotient = self.block.keep(self.builder.symbols, "quotient", quotient);
        self.builder.choose(could_trap, product, quotient)
    }

    fn argument(&mut self, position: usize) -> Expr {
        let argument = self.arguments[position].clone();
        let Some(bytes) = self.parameters[position].referenced_bytes else { return argument };
        if let Some(known) = self.referenced.get(&position) {
            return known.clone();
        }
        let code = &mut *self.builder;
        let ty = code.types.signed(u16::from(bytes) * 8);
        let pointer = code.types.pointer_to(ty);
        let zeros = *self.zeros.get_or_insert_with(|| code.add_bytes(vec![0; 8], true, None));
        let zeros = code.start_of(zeros);
        let is_given = code.compare(argument.clone().converted(code.size_type()), Relation::NotEqual, code.long(0));
        let pointer = code.choose(is_given, argument.converted(pointer), zeros);
        let value =
            code.load(&Place::new(PlaceKind::Deref { pointer, align: Some(1), may_alias: true }, ty, code.location));
        let value = self.block.keep(code.symbols, &self.parameters[position].name, value);
        self.referenced.insert(position, value.clone());
        value
    }
}
