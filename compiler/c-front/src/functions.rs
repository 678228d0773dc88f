//! Functions: their traits and their bodies.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::clang::{Attr, Decl, Node, RealOptions, setting};
use crate::globals::source_name;
use crate::{Imported, Importer};

/// What is known of the function whose body is being imported.
#[derive(Default)]
pub(crate) struct State {
    pub decl: Option<Decl>,
    pub result: TypeId,
    pub labels: Vec<SymbolId>,
    /// The symbols of each open block.
    pub scopes: Vec<Vec<SymbolId>>,
    pub outermost_symbols: Vec<SymbolId>,
    /// The variable that holds the value of each array length.
    pub lengths: FxHashMap<Node, SymbolId>,
    /// What each placeholder of `a ?: b` stands for.
    pub placeholders: FxHashMap<Node, Expr>,
    pub real: Option<(RealOptions, RealMode)>,
    pub targets: crate::statements::Targets,
}

impl Importer {
    pub(crate) fn function_symbol(
        &mut self,
        decl: Decl,
        is_defined: bool,
        linking: Linking,
    ) -> Imported<(TypeId, SymbolKind)> {
        let written = decl.ty();
        let mut signature = self.function_type(written)?;
        // `int f() { ... }` takes nothing, although `int f();` may take anything.
        signature.variadic = written.is_variadic() || signature.variadic && decl.body().is_none();
        let parameters = written.parameters();
        let fixed = signature.variadic.then_some(parameters.len() as u32);
        let abi = self.abi(&[vec![self.inner(written)?], parameters].concat(), fixed)?;

        let latest = decl.most_recent();
        let mut traits = Vec::new();
        for attribute in latest.attributes() {
            self.add_traits(attribute, &signature, is_defined, &mut traits);
        }
        traits.extend(latest.never_returns().then_some(FunctionTrait::NoReturn));
        let name = source_name(decl);
        let is_not_library = setting::no_builtins() || setting::not_builtins().iter().any(|it| it.lossy() == name);
        traits.extend(is_not_library.then_some(FunctionTrait::NotLibrary));
        if is_defined {
            add_definition_traits(latest, &mut traits);
        } else if setting::no_plt() {
            traits.push(FunctionTrait::BoundEagerly);
        }
        let mut unique = Vec::new();
        for function_trait in traits {
            if !unique.contains(&function_trait) {
                unique.push(function_trait);
            }
        }
        let ty = self.unit.types.intern(Type::Function(signature));
        Ok((ty, SymbolKind::Function(Function { abi, traits: unique, linking })))
    }

    fn add_traits(&self, attribute: Attr, signature: &FunctionType, is_defined: bool, traits: &mut Vec<FunctionTrait>) {
        use FunctionTrait::*;
        let types = &self.unit.types;
        let returns_pointer = types.pointee(signature.result).is_some();
        let trusts_non_null = !self.unit.settings.null_is_valid;
        let parameter = |index: u32| signature.parameters.get(index as usize).map(|&ty| &types[ty]);
        let texts = || attribute.texts().into_iter().map(|text| text.lossy().into_owned());
        match attribute.kind() {
            "ReturnsTwice" => traits.push(ReturnsTwice),
            "NoThrow" => traits.push(NoUnwind),
            "Const" => traits.extend([Const, NoUnwind]),
            "Pure" => traits.extend([Pure, NoUnwind]),
            "Leaf" => traits.push(Leaf),
            "Cold" => traits.push(Cold),
            "Hot" => traits.push(Hot),
            "Restrict" if returns_pointer && !attribute.names_deallocator() => traits.push(FreshResult),
            "ReturnsNonNull" if returns_pointer && trusts_non_null => traits.push(NonNullResult),
            // Like Clang, we let only the callee rely on it: programs pass null to `memcpy` and its kin all the time.
            "NonNull" if is_defined && trusts_non_null => {
                let named = attribute.numbers();
                let applies = |index: &u32| named.is_empty() || named.contains(index);
                let pointers =
                    (0..signature.parameters.len() as u32).filter(|&i| matches!(parameter(i), Some(Type::Pointer(_))));
                traits.extend(pointers.filter(applies).map(NonNullArgument));
            }
            "AllocSize" => {
                let factors = attribute.numbers();
                if factors.iter().all(|&index| matches!(parameter(index), Some(Type::Integer(_)))) {
                    traits.extend(factors.first().map(|&size| AllocatesSize { size, count: factors.get(1).copied() }));
                }
            }
            "Constructor" if is_defined => traits.extend(attribute.numbers().into_iter().map(Constructor)),
            "Destructor" if is_defined => traits.extend(attribute.numbers().into_iter().map(Destructor)),
            "NoSanitize" => traits.extend(texts().map(NoSanitize)),
            "Annotate" => traits.extend(texts().map(Annotation)),
            _ => {}
        }
    }

    pub(crate) fn define_function(&mut self, symbol: SymbolId, decl: Decl) -> Imported<()> {
        let signature = self.unit.types.function(self.unit.symbols[symbol].ty).cloned();
        let written = decl.parameters();
        let (Some(signature), Some(code)) = (signature.filter(|it| it.parameters.len() == written.len()), decl.body())
        else {
            return self.gap("this form of function");
        };
        let real = Some((setting::real_options(), RealMode::default()));
        self.function = State { decl: Some(decl), result: signature.result, real, ..State::default() };

        let mut parameters = Vec::new();
        let mut block = self.compound(code, |this, statements| {
            for (&parameter, &passed) in written.iter().zip(&signature.parameters) {
                parameters.push(this.at(parameter.position(), |this| this.parameter(parameter, passed, statements))?);
            }
            code.children().into_iter().try_for_each(|stmt| this.statement(stmt, statements))
        })?;
        if decl.returns_zero_at_end() && self.unit.types.integer(signature.result).is_some() {
            let value = Some(Expr::integer(0, signature.result, block.end));
            block.statements.push(Stmt { kind: StmtKind::Return { value }, location: block.end });
        }
        let State { labels, outermost_symbols, .. } = std::mem::take(&mut self.function);
        block.symbols.extend(outermost_symbols);
        self.unit.functions.push(FunctionDefinition { symbol, body: Body { parameters, labels, block } });
        Ok(())
    }
}

/// How a definition is to be optimised and guarded.
fn add_definition_traits(decl: Decl, traits: &mut Vec<FunctionTrait>) {
    use FunctionTrait::*;
    let has = |kind: &str| decl.has_attribute(kind);
    let is_unoptimised_build = !setting::optimises() && setting::skips_unoptimised() && !has("MinSize");
    let inlining = setting::inlining();
    if has("OptimizeNone") || is_unoptimised_build && !has("AlwaysInline") {
        traits.push(NoOptimisation);
        traits.extend((has("OptimizeNone") || has("NoInline")).then_some(NeverInline));
    } else {
        if has("AlwaysInline") && !has("NoInline") {
            traits.push(AlwaysInline);
        } else if has("NoInline") || inlining == "Forced" || inlining == "Hinted" && !decl.is_inline() {
            traits.push(NeverInline);
        } else if decl.is_inline() {
            traits.push(InlineHint);
        }
        traits.extend((setting::size_level() > 0 || has("Cold")).then_some(OptimiseSize));
        traits.extend((setting::size_level() > 1 || has("MinSize")).then_some(MinimiseSize));
    }
    match (decl.explicit_align(), setting::function_alignment_log2()) {
        (0, 0) => {}
        (0, log2) => traits.push(Aligned(1 << log2)),
        (align, _) => traits.push(Aligned(align)),
    }
    let protector = match setting::stack_protector() {
        "Arrays" => Some(typeart_asr::StackProtector::Arrays),
        "Strong" => Some(typeart_asr::StackProtector::Strong),
        "All" => Some(typeart_asr::StackProtector::All),
        _ => None,
    };
    traits.extend(protector.filter(|_| !has("NoStackProtector")).map(StackProtector));
}
