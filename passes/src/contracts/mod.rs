//! The pass `contracts`: has the runtime check the buffers of each call of a function with a contract.
//!
//! ```text
//! cblas_dscal(n, 2.0, x, incx);    =>    ({ a0 = n; a2 = x; a3 = incx;
//!                                           if (a3 > 0) __typeart_expect(a2, a0, 1, abs(a3), "writes `x`: double");
//!                                           cblas_dscal(a0, 2.0, a2, a3); });
//! ```

mod numbers;
mod targets;

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_behaviours::{Builder, Entry};
use typeart_declarations::{Buffer, Contract, Element, ElementType, Formula};
use typeart_layout::{self as layout, expectation::Expectation};

use self::numbers::Numbers;
use self::targets::check_fit;
pub(crate) use self::targets::{ASSERTION, Contracts};
use crate::inspect::{is_inert, is_pointer, is_sealed, source_conversion, unconverted};
use crate::manager::Context;
use crate::{Error, Layouts};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let (builder, functions) = Builder::split(unit);
    let mut pass = CheckCalls {
        builder,
        contracts: &context.contracts,
        expectations: FxHashMap::default(),
        zeros: None,
        room: FxHashMap::default(),
        count: &mut context.statistics.contract_checks,
        misfit: None,
    };
    for function in functions {
        // Its callers are checked. `_FORTIFY_SOURCE` puts such a wrapper around `memcpy`.
        let is_wrapper = pass.builder.symbols[function.symbol]
            .linking()
            .is_some_and(|linking| linking.linkage == Linkage::InlineOnly && context.contracts.covers(function.symbol));
        if !is_wrapper {
            pass.body(&mut function.body);
        }
    }
    let Some((function, location, problem)) = pass.misfit else { return Ok(()) };
    Err(Error::Misfit { place: unit.describe(location), function, problem })
}

struct CheckCalls<'a, 'u> {
    builder: Builder<'u>,
    contracts: &'a Contracts<'a>,
    /// The statics that hold them, by their bytes.
    expectations: FxHashMap<Vec<u8>, SymbolId>,
    zeros: Option<SymbolId>,
    /// For the temporaries that hold the address of a local: its size.
    room: FxHashMap<SymbolId, u64>,
    count: &'a mut usize,
    /// The first call that contradicts the configuration, and how.
    misfit: Option<(String, Location, String)>,
}

impl Rewriter for CheckCalls<'_, '_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if let StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } = &stmt.kind
            && let SymbolKind::Local(Local { origin: Origin::Temporary, .. }) = self.builder.symbols[*variable].kind
        {
            self.room.extend(self.room_at(value).map(|bytes| (*variable, bytes)));
        }
        if !is_sealed(stmt) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        expr.walk_mut(self);
        // In a lifted unit, a call without a number only stands for something else.
        if self.builder.settings.lifted && expr.lifted.is_none() {
            return;
        }
        let (contracts, location) = (self.contracts.of(expr), expr.location);
        let (ExprKind::Call(Call { arguments, .. }) | ExprKind::Intrinsic(_, arguments)) = &mut expr.kind else {
            return;
        };
        self.builder.location = location;
        let mut block = Block::default();
        for contract in contracts {
            match check_fit(contract, arguments, self.builder.types, self.builder.settings) {
                Ok(()) => self.check(contract, arguments, &mut block),
                Err(_) if contract.shipped => {}
                Err(problem) => _ = self.misfit.get_or_insert((contract.function.clone(), location, problem)),
            }
        }
        if !block.statements.is_empty() {
            expr.replace_with(|call| call.after(block));
        }
    }
}

impl CheckCalls<'_, '_> {
    /// The size of the local that a pointer is plainly the start of.
    fn room_at(&self, pointer: &Expr) -> Option<u64> {
        match &unconverted(self.builder.types, pointer).kind {
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => {
                let PlaceKind::Variable(variable) = place.kind else { return None };
                let is_local = matches!(self.builder.symbols[variable].kind, SymbolKind::Local(_));
                self.builder.types.size_of(place.ty).filter(|_| is_local)
            }
            ExprKind::Load(place) if let PlaceKind::Variable(variable) = place.kind => {
                self.room.get(&variable).copied()
            }
            _ => None,
        }
    }

    /// A check would keep the variables of `memcpy(&bits, &real, sizeof bits)` out of registers.
    fn plainly_fits(&self, buffer: &Buffer, arguments: &[Expr]) -> bool {
        let Formula::Argument(count) = buffer.count else { return false };
        let is_dense = buffer.run == Formula::Number(1) && buffer.stride == buffer.run;
        let sizes = arguments[count].integer_value().zip(self.room_at(&arguments[buffer.argument]));
        buffer.element == Element::Fixed(ElementType::Scalar(layout::Scalar::Raw))
            && is_dense
            && sizes.is_some_and(|(bytes, room)| (0..=room.into()).contains(&bytes))
    }

    fn check(&mut self, contract: &Contract, arguments: &mut [Expr], block: &mut Block) {
        let is_checked = |buffer: &&Buffer| {
            is_pointer(self.builder.types, arguments[buffer.argument].ty) && !self.plainly_fits(buffer, arguments)
        };
        let buffers: Vec<_> = contract.buffers.iter().filter(is_checked).collect();
        if buffers.is_empty() {
            return;
        }
        *self.count += buffers.len();
        let cases: Vec<_> = buffers.iter().map(|buffer| self.expectations(contract, buffer, arguments)).collect();
        // All of them, because a later argument may change what an earlier one points to.
        for argument in arguments.iter_mut().filter(|argument| argument.value.is_none()) {
            argument.replace_with(|argument| block.keep(self.builder.symbols, "argument", argument));
        }
        let (builder, zeros, parameters) = (&mut self.builder, &mut self.zeros, &contract.parameters);
        let mut numbers = Numbers { builder, block, parameters, arguments, referenced: FxHashMap::default(), zeros };
        for (buffer, cases) in buffers.into_iter().zip(cases) {
            let (entry, sizes) = match &buffer.element {
                Element::Hdf5(ids) => (Entry::ExpectHdf5, ids.each_ref()),
                _ => (Entry::Expect, [&buffer.count, &buffer.run, &buffer.stride]),
            };
            let sizes = sizes.map(|formula| numbers.kept(formula));
            let condition = (buffer.condition != Formula::Number(1)).then(|| numbers.holds(&buffer.condition));
            let by = if let Element::Chosen { by, .. } = &buffer.element { Some(numbers.kept(by)) } else { None };
            let code = &mut *numbers.builder;
            let checks = cases.into_iter().map(|(value, expectation)| {
                let mut operands = vec![code.untyped(arguments[buffer.argument].clone())];
                operands.extend(sizes.iter().cloned().chain([code.start_of(expectation)]));
                let check = code.call_runtime(entry, operands).into_stmt();
                match by.clone() {
                    Some(by) => code.only_if(code.compare(by, Relation::Equal, code.long(value)), vec![check]),
                    None => check,
                }
            });
            let checks = crate::edit::only_if(condition, checks.collect());
            numbers.block.statements.extend(checks);
        }
    }

    /// For each value that chooses a type, or else once: the static that tells the runtime what is expected.
    fn expectations(&mut self, contract: &Contract, buffer: &Buffer, arguments: &[Expr]) -> Vec<(i64, SymbolId)> {
        let types = &*self.builder.types;
        let layouts = Layouts::new(types);
        let layout = |ty: &ElementType| match ty {
            ElementType::Scalar(scalar) => Some((*scalar).into()),
            ElementType::Record(name) => layouts.get(record_named(types, name)?),
        };
        let elements: Vec<(i64, Option<layout::Type>)> = match &buffer.element {
            Element::Fixed(ty) => vec![(0, layout(ty))],
            Element::Hdf5(_) => vec![(0, None)],
            Element::Chosen { by: _, cases } => cases.iter().map(|(value, ty)| (*value, layout(ty))).collect(),
            Element::Witnessed { argument } => {
                let witness = types.pointee(source_conversion(types, without_holds(&arguments[*argument])).0);
                vec![(0, witness.and_then(|pointer| layouts.get(types.pointee(pointer)?)))]
            }
        };
        let language = match self.builder.settings.language {
            Language::C => layout::Language::C,
            Language::Cxx => layout::Language::Cxx,
            Language::Fortran => layout::Language::Fortran,
        };
        let expectation = |(value, element): (i64, Option<layout::Type>)| {
            // Of a record that the unit does not know, at least a byte must be there for each.
            let element = element.unwrap_or_else(|| layout::Scalar::Raw.into());
            let (function, argument) = (contract.function.clone(), contract.parameters[buffer.argument].name.clone());
            let bytes = Expectation { function, argument, is_written: buffer.is_written, language, element }.encode();
            let known = self.expectations.entry(bytes);
            (value, *known.or_insert_with_key(|bytes| self.builder.add_bytes(bytes.clone(), false, Some(8))))
        };
        elements.into_iter().map(expectation).collect()
    }
}

/// The pointer that the passes `buffers` and `holds` have put statements around, or any other itself.
fn without_holds(pointer: &Expr) -> &Expr {
    match &pointer.kind {
        ExprKind::Block { block, .. }
            if let Some(Stmt { kind: StmtKind::Declare { value: Some(Initialiser::Value(held)), .. }, .. }) =
                block.statements.first() =>
        {
            without_holds(held)
        }
        _ => pointer,
    }
}

fn record_named(types: &TypeTable, name: &str) -> Option<TypeId> {
    let is_it = |record: &Record| {
        let is_fortran = record.kind == RecordKind::Derived;
        record.layout.is_some() && (record.name == name || is_fortran && record.name.eq_ignore_ascii_case(name))
    };
    types.types.iter().map(|(ty, _)| ty).find(|ty| types.record(*ty).is_some_and(is_it))
}
