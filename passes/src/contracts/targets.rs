//! Which of a unit's functions have contracts, and whether a call fits its contract.

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_declarations::{Buffer, Contract, Element, Formula, Parameter};

use crate::inspect::is_pointer;

/// The function behind `TYPEART_ASSERT_TYPE`.
pub(crate) const ASSERTION: &str = "typeart_assert_type_";

pub(crate) struct Contracts<'a> {
    functions: FxHashMap<SymbolId, Vec<&'a Contract>>,
    /// A front end makes intrinsics of `memcpy` and its kin.
    intrinsics: Vec<(Intrinsic, &'a Contract)>,
}

impl<'a> Contracts<'a> {
    pub fn find(unit: &Unit, declared: &'a [Contract]) -> Self {
        let mut by_name: FxHashMap<&str, Vec<&Contract>> = FxHashMap::default();
        declared.iter().for_each(|contract| by_name.entry(&contract.function).or_default().push(contract));
        let is_fortran = unit.settings.language == Language::Fortran;
        let of_function = |symbol: &Symbol| {
            let SymbolKind::Function(Function { linking, .. }) = &symbol.kind else { return Vec::new() };
            if symbol.name == ASSERTION {
                return vec![assertion()];
            }
            let linked = by_name.get(symbol.link_name()).into_iter().flatten();
            let linked = linked.filter(|contract| !contract.shipped || linking.linkage.is_exported());
            let named = declared.iter().filter(|contract| !contract.shipped && contract.function != symbol.link_name());
            linked.copied().chain(named.filter(|it| has_source_name(symbol, &it.function, is_fortran))).collect()
        };
        let functions = unit.symbols.iter().map(|(id, symbol)| (id, of_function(symbol)));
        let intrinsics =
            [(Intrinsic::CopyMemory, "memcpy"), (Intrinsic::MoveMemory, "memmove"), (Intrinsic::SetMemory, "memset")];
        // Fortran's are the compiler's own.
        let intrinsics = intrinsics.into_iter().filter(|_| !is_fortran).flat_map(|(intrinsic, name)| {
            by_name.get(name).into_iter().flatten().map(move |contract| (intrinsic, *contract))
        });
        Self { functions: functions.filter(|(_, found)| !found.is_empty()).collect(), intrinsics: intrinsics.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.intrinsics.is_empty()
    }

    pub fn covers(&self, function: SymbolId) -> bool {
        self.functions.contains_key(&function)
    }

    pub fn covers_intrinsic(&self, intrinsic: Intrinsic) -> bool {
        self.intrinsics.iter().any(|(covered, _)| *covered == intrinsic)
    }

    /// Those of the function that an expression calls.
    pub fn of(&self, expr: &Expr) -> Vec<&'a Contract> {
        match &expr.kind {
            ExprKind::Call(call) => {
                call.direct_callee().and_then(|callee| self.functions.get(&callee)).cloned().unwrap_or_default()
            }
            ExprKind::Intrinsic(intrinsic, _) => {
                self.intrinsics.iter().filter(|(covered, _)| covered == intrinsic).map(|(_, it)| *it).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// A function that the unit only declares is known by its linker name alone, so that is taken apart.
fn has_source_name(function: &Symbol, name: &str, is_fortran: bool) -> bool {
    let linked = function.link_name();
    if is_fortran {
        // Flang names a module's procedure `_QM<module>P<procedure>`.
        let own = if linked.starts_with("_QM") { linked.rsplit('P').next() } else { linked.strip_suffix('_') };
        return own.is_some_and(|own| own.eq_ignore_ascii_case(name));
    }
    let Some(mangled) = linked.strip_prefix("_Z") else { return function.name == name };
    let path: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    // Behind the name come its end, an ABI tag or a template's arguments.
    let is_whole = |rest: &str| rest.starts_with(['E', 'B', 'I']);
    match name.contains("::") {
        true => mangled
            .strip_prefix('N')
            .and_then(|it| it.trim_start_matches('K').strip_prefix(&path))
            .is_some_and(is_whole),
        false => mangled.trim_start_matches('L').starts_with(&path),
    }
}

/// `typeart_assert_type_(pointer, (type **)witness, count)`
fn assertion() -> &'static Contract {
    static CONTRACT: std::sync::LazyLock<Contract> = std::sync::LazyLock::new(|| {
        let one = Formula::Number(1);
        let buffer = Buffer {
            argument: 0,
            is_written: false,
            condition: one.clone(),
            count: Formula::Argument(2),
            run: one.clone(),
            stride: one,
            element: Element::Witnessed { argument: 1 },
        };
        let parameter = |name: &str| Parameter { name: name.into(), referenced_bytes: None, is_size: name == "count" };
        let parameters = ["pointer", "type", "count"].map(parameter);
        let function = "TYPEART_ASSERT_TYPE".into();
        Contract { function, parameters: parameters.into(), variadic: false, shipped: true, buffers: vec![buffer] }
    });
    &CONTRACT
}

/// Says what is wrong, if these are not the arguments of a function with this contract.
pub fn check_fit(
    contract: &Contract,
    arguments: &[Expr],
    types: &TypeTable,
    settings: &Settings,
) -> Result<(), String> {
    let (given, declared) = (arguments.len(), contract.parameters.len());
    // Fortran passes the length of each string behind all other arguments.
    let strings = contract.parameters.iter().filter(|parameter| parameter.referenced_bytes == Some(1)).count();
    let are_lengths = |rest: &[Expr]| {
        let is_fortran =
            settings.language == Language::Fortran || contract.function.ends_with('_') && rest.len() <= strings;
        rest.iter().all(|it| is_fortran && types.integer(it.ty).is_some())
    };
    if !arguments.get(declared..).is_some_and(|rest| contract.variadic || are_lengths(rest)) {
        let hidden = "; here `this`, a struct's hidden result pointer and each register of a small struct count";
        let hint = if settings.lifted && given > declared { hidden } else { "" };
        return Err(format!("the call has {given} arguments, and the contract {declared} parameters{hint}"));
    }
    for buffer in &contract.buffers {
        // The shipped contracts name scalars that only some bindings pass by reference.
        if !is_pointer(types, arguments[buffer.argument].ty) && !contract.shipped {
            return Err(format!("`{}` is not a pointer", contract.parameters[buffer.argument].name));
        }
        for operand in buffer.operands() {
            let Parameter { name, referenced_bytes, .. } = &contract.parameters[operand];
            match (referenced_bytes, &types[arguments[operand].ty]) {
                (Some(_), Type::Pointer(_)) | (None, Type::Integer(_) | Type::Bool) => {}
                (Some(_), _) => return Err(format!("`{name}` is not passed by reference")),
                (None, Type::Pointer(_)) => return Err(format!("`{name}` is a pointer: declare it as `int *{name}`")),
                (None, _) => return Err(format!("`{name}` is not an integer")),
            }
        }
    }
    Ok(())
}
