//! What the command line means for the whole unit.

use typeart_asr::*;

use crate::clang::{self, BackendOption, RealOptions, setting};
use crate::{Imported, Importer};

/// They differ from function to function, so they are traits.
const OPTIONS_OF_SINGLE_FUNCTIONS: [&str; 2] = ["optsize", "minsize"];

impl Importer {
    pub(crate) fn import_settings(&mut self) -> Imported<()> {
        let triple = setting::triple();
        if !setting::is_c() {
            return self.gap("a language other than C");
        }
        if !triple.starts_with("x86_64-") || !triple.contains("-linux") || triple.ends_with("x32") {
            return self.gap(format!("the target {triple}"));
        }
        self.unit.settings = Settings {
            lifted: false,
            language: Language::C,
            target: Some(Target { triple, data_layout: setting::data_layout() }),
            directory: clang::remapped(setting::directory()),
            // Reports need lines, with or without `-g`.
            debug: if setting::debugs_variables() { DebugLevel::Full } else { DebugLevel::Lines },
            optimised: setting::optimises(),
            strict_aliasing: setting::strict_aliasing(),
            pointers_wrap: setting::pointers_wrap(),
            null_is_valid: setting::null_is_valid(),
            unwinds: setting::exceptions(),
            function_options: function_options(),
        };
        Ok(())
    }

    pub(crate) fn real_mode(&self, options: RealOptions) -> Imported<RealMode> {
        if options.strict {
            return self.gap("access to the floating-point environment");
        }
        if !options.full_complex && !options.basic_complex {
            return self.gap("this range of complex arithmetic");
        }
        Ok(RealMode {
            contraction: match options.contraction.word() {
                "Anywhere" => Contraction::Anywhere,
                "WithinStatement" => Contraction::WithinExpression,
                _ => Contraction::Never,
            },
            reassociate: options.reassociate,
            no_nans: options.no_nans,
            no_infinities: options.no_infinities,
            no_signed_zeros: options.no_signed_zeros,
            reciprocals: options.reciprocals,
            approximate_functions: options.approximate_functions,
            textbook_complex: options.basic_complex,
        })
    }
}

fn function_options() -> Vec<FunctionOption> {
    let convert = |BackendOption { key, text, number, is_text }| match is_text {
        true => FunctionOption::Text(key.lossy().into(), text.lossy().into()),
        false => FunctionOption::Known(key.lossy().into(), number),
    };
    let for_all = |option: &BackendOption| !OPTIONS_OF_SINGLE_FUNCTIONS.contains(&option.key.word());
    let mut options: Vec<_> = setting::function_options().into_iter().filter(for_all).map(convert).collect();
    if setting::unwind_tables() > 0 {
        options.push(FunctionOption::Known("uwtable".into(), setting::unwind_tables().into()));
    }
    if setting::probes_stack() {
        options.push(FunctionOption::Text("probe-stack".into(), "inline-asm".into()));
    }
    if setting::no_jump_tables() {
        options.push(FunctionOption::Text("no-jump-tables".into(), "true".into()));
    }
    let not_builtins = match setting::no_builtins() {
        true => vec!["no-builtins".to_owned()],
        false => setting::not_builtins().iter().map(|name| format!("no-builtin-{}", name.lossy())).collect(),
    };
    options.extend(not_builtins.into_iter().map(|key| FunctionOption::Text(key, String::new())));
    options
}
