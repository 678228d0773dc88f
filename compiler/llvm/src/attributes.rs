//! What a function's traits and the unit's options tell the optimiser and the code generator.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::values::FunctionValue;
use typeart_asr::{FunctionOption, FunctionTrait, Settings, StackProtector, SymbolId, SymbolKind};

use crate::signature::{Signature, Travel};
use crate::unit::UnitLowering;

// LLVM's `MemoryEffects`: a read and a write bit for each kind of memory, that of the arguments first.
pub const READS_ALL_MEMORY: u64 = 0b01_01_01_01_01_01;
const ACCESSES_ARGUMENT_MEMORY: u64 = 0b11;

// LLVM's `FPClassTest`.
const NANS: u64 = 0x3;
const INFINITIES: u64 = 0x204;

/// The classes of reals that no function of the unit takes or returns.
pub(crate) fn excluded_reals(settings: &Settings) -> u64 {
    let excluded = |option: &FunctionOption| match option {
        FunctionOption::Text(key, value) if value == "true" && key == "no-nans-fp-math" => NANS,
        FunctionOption::Text(key, value) if value == "true" && key == "no-infs-fp-math" => INFINITIES,
        _ => 0,
    };
    settings.function_options.iter().map(excluded).fold(0, |all, classes| all | classes)
}

impl<'a, 'ctx> UnitLowering<'a, 'ctx> {
    /// Empty for all but functions.
    pub fn traits(&self, symbol: SymbolId) -> &'a [FunctionTrait] {
        match &self.unit.symbols[symbol].kind {
            SymbolKind::Function(function) => &function.traits,
            _ => &[],
        }
    }

    /// What callers may rely on.
    pub fn describe_function(&self, symbol: SymbolId, function: FunctionValue<'ctx>, signature: &Signature<'ctx>) {
        self.describe_signature(signature, |at, attribute| function.add_attribute(at, attribute));
        let add = |name, value| function.add_attribute(AttributeLoc::Function, self.ir.attribute(name, value));
        let add_to_result = |name| {
            if signature.llvm.get_return_type().is_some_and(|ty| ty.is_pointer_type()) {
                function.add_attribute(AttributeLoc::Return, self.ir.attribute(name, 0));
            }
        };
        let traits = self.traits(symbol);
        for function_trait in traits {
            match *function_trait {
                FunctionTrait::NoReturn => add("noreturn", 0),
                FunctionTrait::ReturnsTwice => add("returns_twice", 0),
                FunctionTrait::NoUnwind => add("nounwind", 0),
                FunctionTrait::Leaf => add("nocallback", 0),
                FunctionTrait::Cold => add("cold", 0),
                FunctionTrait::Hot => add("hot", 0),
                FunctionTrait::BoundEagerly => add("nonlazybind", 0),
                FunctionTrait::NotLibrary => add("nobuiltin", 0),
                FunctionTrait::FreshResult => add_to_result("noalias"),
                FunctionTrait::NonNullResult if !self.unit.settings.null_is_valid => add_to_result("nonnull"),
                FunctionTrait::Const | FunctionTrait::Pure => {
                    let reads = if traits.contains(&FunctionTrait::Const) { 0 } else { READS_ALL_MEMORY };
                    let indirect = signature.arguments.iter().chain([&signature.result]).any(Travel::is_indirect);
                    add("memory", if indirect { reads | ACCESSES_ARGUMENT_MEMORY } else { reads });
                    add("nounwind", 0);
                    add("willreturn", 0);
                }
                FunctionTrait::AllocatesSize { size, count } => {
                    let count = count.map_or(Some(u32::MAX), |count| self.integer_position(signature, count));
                    if let (Some(size), Some(count)) = (self.integer_position(signature, size), count) {
                        add("allocsize", u64::from(size) << 32 | u64::from(count));
                    }
                }
                _ => {}
            }
        }
    }

    fn integer_position(&self, signature: &Signature<'ctx>, argument: u32) -> Option<u32> {
        let argument = signature.arguments.get(argument as usize)?;
        (argument.is_direct() && self.unit.types.integer(argument.ty).is_some()).then_some(argument.position)
    }

    /// How a body is compiled.
    pub fn describe_definition(&mut self, symbol: SymbolId, function: FunctionValue<'ctx>) {
        let (ir, settings) = (self.ir, &self.unit.settings);
        let add = |name| function.add_attribute(AttributeLoc::Function, ir.attribute(name, 0));
        for option in &settings.function_options {
            if let Some(attribute) = self.option(symbol, option) {
                function.add_attribute(AttributeLoc::Function, attribute);
            }
        }
        if !settings.unwinds {
            add("nounwind");
        }
        if settings.null_is_valid {
            add("null_pointer_is_valid");
        }

        // LLVM refuses attributes that contradict each other, so the stronger one wins.
        let traits = self.traits(symbol);
        let always_inline = traits.contains(&FunctionTrait::AlwaysInline);
        let unoptimised = traits.contains(&FunctionTrait::NoOptimisation) && !always_inline;
        let never_inline = unoptimised || traits.contains(&FunctionTrait::NeverInline);
        if never_inline {
            add("noinline");
        }
        for function_trait in traits {
            match *function_trait {
                FunctionTrait::NoOptimisation if unoptimised => add("optnone"),
                FunctionTrait::AlwaysInline => add("alwaysinline"),
                FunctionTrait::InlineHint if !never_inline => add("inlinehint"),
                FunctionTrait::OptimiseSize | FunctionTrait::Cold if !unoptimised => add("optsize"),
                FunctionTrait::MinimiseSize if !unoptimised => add("minsize"),
                FunctionTrait::StackProtector(StackProtector::Arrays) => add("ssp"),
                FunctionTrait::StackProtector(StackProtector::Strong) => add("sspstrong"),
                FunctionTrait::StackProtector(StackProtector::All) => add("sspreq"),
                FunctionTrait::Aligned(align) => function.as_global_value().set_alignment(align),
                _ => {}
            }
        }
    }

    fn option(&mut self, function: SymbolId, option: &FunctionOption) -> Option<Attribute> {
        match option {
            FunctionOption::Text(key, value) => Some(self.ir.context.create_string_attribute(key, value)),
            FunctionOption::Known(name, value) if is_function_option(name, *value) => {
                Some(self.ir.attribute(name, *value))
            }
            FunctionOption::Known(name, value) => {
                self.refuse(self.unit.symbols[function].location, format!("the function option `{name}` with {value}"));
                None
            }
        }
    }
}

/// LLVM does not survive an attribute that it does not know, or that has the wrong kind of value.
fn is_function_option(name: &str, value: u64) -> bool {
    match name {
        "uwtable" => matches!(value, 1 | 2),
        "alignstack" => value.is_power_of_two() && value <= 256,
        "noredzone"
        | "noimplicitfloat"
        | "nonlazybind"
        | "nocf_check"
        | "nounwind"
        | "mustprogress"
        | "norecurse"
        | "null_pointer_is_valid"
        | "speculative_load_hardening"
        | "ssp"
        | "sspstrong"
        | "sspreq" => value == 0,
        _ => false,
    }
}
