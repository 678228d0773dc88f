//! First values: as C's braces, or as statements where those would leave bytes or an order open.

use std::collections::BTreeMap;

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::literals::{self, quoted_lines};
use crate::survey::mentions;
use crate::value::Value;

/// A list in braces that is longer is broken into lines.
const LIST_WIDTH: usize = 100;
/// A constant with more values is copied from a static, rather than stored value by value.
const FEW_STORES: usize = 8;

/// The values in an initialiser, in their order.
fn leaves<'a>(initialiser: &'a Initialiser, found: &mut Vec<&'a Expr>) {
    match initialiser {
        Initialiser::Zero | Initialiser::Bytes(_) => {}
        Initialiser::Value(value) => found.push(value),
        Initialiser::Parts { base, parts } => {
            base.as_deref().into_iter().chain(parts.iter().map(|part| &part.value)).for_each(|it| leaves(it, found));
        }
    }
}

fn has_base(initialiser: &Initialiser) -> bool {
    matches!(initialiser, Initialiser::Parts { base, parts } if base.is_some() || parts.iter().any(|it| has_base(&it.value)))
}

fn braced(items: Vec<String>, may_wrap: bool) -> String {
    if !may_wrap || items.iter().map(|item| item.len() + 2).sum::<usize>() <= LIST_WIDTH {
        return format!("{{{}}}", items.join(", "));
    }
    let (mut text, mut width) = (String::from("{"), LIST_WIDTH);
    for item in items {
        let starts_line = width + item.len() >= LIST_WIDTH;
        text.extend([if starts_line { "\n  " } else { " " }, &item.replace('\n', "\n  "), ","]);
        width = if starts_line { 0 } else { width } + item.len() + 2;
    }
    text + "\n}"
}

/// Where a list in braces gets its values.
enum Source {
    /// With the bytes that a flexible array has beyond its struct.
    Constant {
        trailing_bytes: u64,
    },
    Evaluated(std::vec::IntoIter<Value>),
}

impl<'a> Printer<'a> {
    pub(crate) fn constant_initialiser(&mut self, value: &'a Initialiser, ty: TypeId, trailing_bytes: u64) -> String {
        self.braces(value, ty, &mut Source::Constant { trailing_bytes })
    }

    /// Whether the unfolded form is a constant expression to every compiler.
    pub(crate) fn is_plain_constant(&self, expr: &Expr) -> bool {
        let all = |operands: &[&Expr]| operands.iter().all(|operand| self.is_plain_constant(operand));
        let is_number = matches!(expr.value, Some(Constant::Integer(_) | Constant::Real(_)));
        is_number
            && self.types.pointee(expr.ty).is_none()
            && match &expr.kind {
                ExprKind::Literal | ExprKind::SizeOf(_) => true,
                ExprKind::Convert(Convert { operand, checks: None, .. })
                | ExprKind::IntegerUnary { operand, checks: None, .. }
                | ExprKind::RealNegate(operand)
                | ExprKind::Not(operand) => all(&[operand]),
                ExprKind::IntegerOp { left, right, checks: None, .. }
                | ExprKind::RealOp { left, right, .. }
                | ExprKind::IntegerCompare(_, left, right)
                | ExprKind::And(left, right)
                | ExprKind::Or(left, right) => all(&[left, right]),
                ExprKind::Conditional { condition, then, otherwise } => all(&[condition, then, otherwise]),
                _ => false,
            }
    }

    fn constant(&mut self, expr: &'a Expr) -> Value {
        match (&expr.kind, expr.value) {
            _ if self.is_plain_constant(expr) => self.expr(self.as_assigned(expr)),
            (_, Some(constant)) => self.literal(constant, expr.ty),
            (ExprKind::VectorOf(lanes), None) => Value::list(lanes.iter().map(|it| self.constant(it))).inside("{", "}"),
            (ExprKind::ComplexOf(real, imaginary), None) => {
                let parts = [real, imaginary].map(|part| self.constant(part).cast(&self.type_name(part.ty)));
                self.complex(parts, expr.ty)
            }
            _ => self.refuse("this constant"),
        }
    }

    fn zero(&self, ty: TypeId) -> &'static str {
        let mut first = self.types.value_type(ty);
        let is_scalar = !matches!(self.types[first], Type::Array { .. } | Type::Record(_) | Type::Vector { .. });
        while self.types.size_of(first) > Some(0) {
            first = match (&self.types[first], self.types.fields(first)) {
                (Type::Array { element, .. }, _) => *element,
                (_, [field, ..]) => field.ty,
                (Type::Record(_), []) => break,
                _ => return if is_scalar { "0" } else { "{0}" },
            };
        }
        "{}"
    }

    fn part_type(&self, whole: TypeId, index: u64) -> TypeId {
        match self.types[whole] {
            Type::Array { element, .. } => element,
            _ => self.types.fields(whole)[index as usize].ty,
        }
    }

    fn braces(&mut self, initialiser: &'a Initialiser, ty: TypeId, source: &mut Source) -> String {
        let ty = self.types.value_type(ty);
        match (initialiser, &mut *source) {
            (Initialiser::Value(_), Source::Evaluated(values)) => return values.map(|it| it.text).take(1).collect(),
            (Initialiser::Value(value), Source::Constant { .. }) => return self.constant(value).text,
            (Initialiser::Bytes(Bytes(bytes)), _) if self.is_text(ty) => {
                let text = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
                return if matches!(source, Source::Constant { .. }) {
                    quoted_lines(text)
                } else {
                    literals::quoted(text)
                };
            }
            _ => {}
        }
        let mut parts = self.parts(initialiser, ty, source);
        if let (Some(flexible), Source::Constant { trailing_bytes: extra @ 1.. }) =
            (self.types.fields(ty).last(), &source)
            && let Type::Array { element, length: None } = self.types[flexible.ty]
        {
            // The list alone tells the compiler how long the array is.
            let room = self.types.size_of(ty).unwrap_or(0) - flexible.offset + extra;
            let last = (room / self.types.size_of(element).unwrap_or(1).max(1)).saturating_sub(1);
            let index = self.types.fields(ty).len() as u64 - 1;
            let mut elements = self.parts(part_of(initialiser, index), flexible.ty, source);
            elements.entry(last).or_insert_with(|| self.zero(element).into());
            parts.insert(index, self.list(elements, flexible.ty, true));
        }
        self.list(parts, ty, matches!(source, Source::Constant { .. }))
    }

    fn is_text(&self, ty: TypeId) -> bool {
        matches!(self.types[ty], Type::Array { element, length: Some(1..) } if self.types.size_of(element) == Some(1))
    }

    fn list(&mut self, parts: BTreeMap<u64, String>, ty: TypeId, may_wrap: bool) -> String {
        if parts.is_empty() {
            return self.zero(ty).into();
        }
        let mut next = 0;
        let items = parts.into_iter().map(|(index, value)| match std::mem::replace(&mut next, index + 1) {
            _ if self.types.record(ty).is_some() => format!(".{} = {value}", self.member_name(ty, index as usize)),
            expected if expected == index => value,
            _ => format!("[{index}] = {value}"),
        });
        braced(items.collect(), may_wrap)
    }

    /// The elements or members that the initialiser, or its base, names.
    fn parts(&mut self, initialiser: &'a Initialiser, ty: TypeId, source: &mut Source) -> BTreeMap<u64, String> {
        match initialiser {
            Initialiser::Zero | Initialiser::Value(_) => BTreeMap::new(),
            Initialiser::Bytes(Bytes(bytes)) => {
                let Some(element) = self.types.integer(self.part_type(ty, 0)) else { return BTreeMap::new() };
                let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | i128::from(byte));
                let text = |bytes| literals::integer(element.wrap(number(bytes)), element).text;
                (0..).zip(bytes.chunks(element.bytes() as usize).map(text)).collect()
            }
            Initialiser::Parts { base, parts } => {
                let base = base.as_deref().filter(|_| parts.is_empty() || !self.is_union(ty));
                let mut all = base.map(|base| self.parts(base, ty, source)).unwrap_or_default();
                for Part { index, value } in parts {
                    all.insert(*index, self.braces(value, self.part_type(ty, *index), source));
                }
                all
            }
        }
    }

    fn is_union(&self, ty: TypeId) -> bool {
        self.types.record(ty).is_some_and(|record| record.kind == RecordKind::Union)
    }

    /// Whether a list in braces may leave some bytes of a local unset, or the compiler may refuse one.
    fn has_gaps(&self, ty: TypeId) -> bool {
        let ty = self.types.flatten(ty).0;
        let fields = self.types.fields(ty);
        let covered = fields.iter().map(|field| self.types.size_of(field.ty)).sum::<Option<u64>>();
        match self.types[ty] {
            Type::Record(_) => {
                self.is_union(ty)
                    || covered != self.types.size_of(ty)
                    || fields.iter().any(|field| field.bits.is_some() || self.has_gaps(field.ty))
            }
            Type::Atomic(value) => self.types.record(value).is_some(),
            _ => false,
        }
    }

    /// Prints `declaration`, which declares `name`, with this value. `variable` is its symbol, which the value may name.
    pub(crate) fn declare_with(
        &mut self,
        declaration: String,
        (name, ty, variable): (&str, TypeId, Option<SymbolId>),
        value: &'a Initialiser,
    ) {
        let is_whole = matches!(value, Initialiser::Value(_));
        if variable.is_some_and(|it| mentions(value).contains(&it))
            || !is_whole && (has_base(value) || self.has_gaps(ty))
        {
            self.line(Role::Declaration, declaration + ";");
            return self.initialise(&Value::atom(name), ty, value);
        }
        let mut found = Vec::new();
        leaves(value, &mut found);
        let values = self.values(found.into_iter().map(|leaf| self.as_assigned(leaf)).collect::<Vec<_>>());
        let call = values.iter().find_map(|value| value.call);
        let text = self.braces(value, ty, &mut Source::Evaluated(values.into_iter()));
        self.line_with(Role::Declaration, &(declaration + " = "), &Value { call, ..Value::atom(text) }, ";");
    }

    /// A compound literal. Its new value may be computed from its old one.
    pub(crate) fn initialise_anew(&mut self, variable: SymbolId, value: &'a Initialiser) -> Value {
        let (object, ty, name) = (self.variable(variable), self.unit.symbols[variable].ty, self.names.fresh("t"));
        let declaration = self.declaration(ty, "", &name);
        self.declare_with(declaration, (&name, ty, None), value);
        self.copy(&object, Value::atom(name));
        object
    }

    fn copy(&mut self, target: &Value, source: Value) {
        let size = target.clone().prefixed("sizeof ");
        let arguments = [target.clone().prefixed("&").cast("void *"), source.prefixed("&"), size];
        let copy = self.write_memory(Intrinsic::CopyMemory, arguments);
        self.perform(copy);
    }

    pub(crate) fn clear(&mut self, target: &Value) {
        let arguments =
            [target.clone().prefixed("&").cast("void *"), Value::atom("0"), target.clone().prefixed("sizeof ")];
        let clearing = self.write_memory(Intrinsic::SetMemory, arguments);
        self.perform(clearing);
    }

    /// Gives an object that is declared already its first value.
    pub(crate) fn initialise(&mut self, target: &Value, ty: TypeId, value: &'a Initialiser) {
        self.write(target, ty, value, false);
    }

    /// `is_clear` says that the object's bytes are zero.
    fn write(&mut self, target: &Value, ty: TypeId, value: &'a Initialiser, is_clear: bool) {
        if let Type::Atomic(inner) = self.types[ty] {
            let plain = target.clone().prefixed("&").cast(&self.declaration(inner, "", "*")).prefixed("*");
            return self.write(&plain, inner, value, is_clear);
        }
        let is_aggregate = matches!(self.types[ty], Type::Array { .. } | Type::Record(_) | Type::Vector { .. });
        match value {
            Initialiser::Zero if is_clear || self.types.size_of(ty).is_none() => {}
            Initialiser::Zero if is_aggregate => self.clear(target),
            Initialiser::Zero => self.set(target, Value::atom("0")),
            Initialiser::Value(value) => {
                let value = self.expr(self.as_assigned(value));
                self.set(target, value);
            }
            Initialiser::Parts { base, parts } if !self.is_large_constant(value) => {
                let base = base.as_deref().filter(|_| parts.is_empty() || !self.is_union(ty));
                self.write(target, ty, base.unwrap_or(&Initialiser::Zero), is_clear);
                for Part { index, value } in parts {
                    let step = match self.types.record(ty) {
                        Some(_) => format!(".{}", self.member_name(ty, *index as usize)),
                        None => format!("[{index}]"),
                    };
                    self.write(&target.clone().suffixed(&step), self.part_type(ty, *index), value, base.is_none());
                }
            }
            Initialiser::Bytes(_) | Initialiser::Parts { .. } => {
                let name = self.names.fresh("initial");
                let (declaration, text) =
                    (self.declaration(ty, "const ", &name), self.constant_initialiser(value, ty, 0));
                self.line(Role::Declaration, format!("static {declaration} = {text};"));
                self.copy(target, Value::atom(name));
            }
        }
    }

    fn is_large_constant(&self, initialiser: &'a Initialiser) -> bool {
        let mut found = Vec::new();
        leaves(initialiser, &mut found);
        found.len() > FEW_STORES && found.iter().all(|leaf| leaf.value.is_some())
    }
}

/// What an initialiser gives to one member.
fn part_of(initialiser: &Initialiser, index: u64) -> &Initialiser {
    let Initialiser::Parts { base, parts } = initialiser else { return &Initialiser::Zero };
    let own = parts.iter().find(|part| part.index == index).map(|part| &part.value);
    own.unwrap_or_else(|| base.as_deref().map_or(&Initialiser::Zero, |base| part_of(base, index)))
}
