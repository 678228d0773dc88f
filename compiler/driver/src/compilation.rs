//! One translation unit's way through either route.

use std::env;
use std::ffi::c_void;
use std::ptr::NonNull;

use inkwell::context::Context;
use inkwell::module::Module;
use typeart_asr::{DebugLevel, Unit, text, verify};
use typeart_clang::{Error, Hooks, Job, Plan};
use typeart_hosted::LiftOptions;
use typeart_layout::Type;
use typeart_options::{Emit, FLAGS_VARIABLE, FULL_DEBUG_INFO_VARIABLE, Options, Route, split_flags};
use typeart_passes::{Error as PassError, Layouts, Settings};

use crate::system_headers::SystemHeaders;
use crate::{output, plugins, transform};

const NOT_C: &str = "the source route is for C only";

pub struct Compilation {
    options: Options,
    settings: Settings,
    system_headers: SystemHeaders,
    wants_full_debug_info: bool,
    /// Why the unit takes the hosted route, once it is known to.
    hosted_because: Option<String>,
    outcome: Outcome,
}

/// What is printed or written only when the whole job has succeeded.
#[derive(Default)]
struct Outcome {
    types: Vec<Type>,
    statistics: Option<String>,
    emitted: Option<String>,
}

impl Compilation {
    /// With the options that the wrapper passed on.
    pub fn for_wrapper() -> Result<Self, Error> {
        let options = Options::resolve(&split_flags(&env::var_os(FLAGS_VARIABLE).unwrap_or_default()))?;
        transform::check_pass_names(&options, &[])?;
        Ok(Self {
            settings: transform::settings(&options),
            options,
            system_headers: SystemHeaders::default(),
            wants_full_debug_info: false,
            hosted_because: None,
            outcome: Outcome::default(),
        })
    }

    fn keep_external_calls(&self, module: &Module) {
        if self.settings.tracks() {
            typeart_llvm_tracking::keep_external_calls(module);
        }
    }

    pub fn for_flang() -> Result<Self, Error> {
        let mut compilation = Self::for_wrapper()?;
        compilation.wants_full_debug_info = env::var_os(FULL_DEBUG_INFO_VARIABLE).is_none_or(|value| value == "true");
        compilation.settings.traps.signed_shifts_wrap = env::args_os().any(|argument| argument == "-fwrapv");
        compilation.take_hosted_route(NOT_C.into())?;
        Ok(compilation)
    }

    fn take_hosted_route(&mut self, reason: String) -> Result<(), Error> {
        if self.options.route == Route::Source {
            return Err(format!("{reason} (--typeart-route=source rules out the hosted route)").into());
        }
        if self.options.emit == Some(Emit::C) {
            let need = match self.options.cc {
                Some(_) => "--typeart-cc needs a unit that can be printed as C; `--typeart-cc=` leaves it to Clang",
                None => "--typeart-emit=c needs a unit that can be printed as C",
            };
            return Err(format!("{reason} ({need})").into());
        }
        self.hosted_because = Some(reason);
        Ok(())
    }

    fn source_route<'c>(&mut self, compiler: NonNull<c_void>, context: &'c Context) -> Result<Module<'c>, Error> {
        // SAFETY: the hook's contract: this is a `CompilerInstance` whose tree is complete and free of errors.
        let mut unit = unsafe { typeart_c_front::import(compiler) }?;
        if unit.settings.debug == DebugLevel::None {
            unit.settings.debug = DebugLevel::Lines;
        }
        self.run_passes(&mut unit)?;
        let layouts = Layouts::new(&unit.types);
        let module = if self.options.emit == Some(Emit::C) {
            let printed = typeart_c_back::print(verify(&unit)?, &|ty| layouts.get(ty))?;
            (self.outcome.emitted, self.outcome.types) = (Some(printed.text), printed.types);
            context.create_module("")
        } else {
            let lowered = typeart_llvm::lower(context, verify(&unit)?, &|ty| layouts.get(ty))?;
            self.outcome.types = lowered.types;
            lowered.module
        };
        drop(layouts);
        // The process ends with the job, and freeing a tree takes time.
        std::mem::forget(unit);
        Ok(module)
    }

    fn hosted_route(&mut self, module: &Module) -> Result<(), Error> {
        let is_system = |file: &str| self.system_headers.contain(file);
        let lift_options = LiftOptions {
            is_system: &is_system,
            signed_wraps: self.settings.traps.signed_shifts_wrap,
            names_atomics: self.settings.races,
        };
        let (mut unit, origins) = typeart_hosted::lift(module, &lift_options);
        if let Err(error) = self.run_passes(&mut unit) {
            return match error.downcast_ref() {
                // Our own fault must not stop a build that the compiler accepts.
                Some(PassError::InvalidInput(_) | PassError::InvalidOutput { .. }) if self.options.emit.is_none() => {
                    eprintln!(
                        "typeart: warning: {} is not tracked, because of an internal error: {error}",
                        name(&unit)
                    );
                    typeart_hosted::remove_marks(module);
                    Ok(())
                }
                _ => Err(error),
            };
        }
        let layouts = Layouts::new(&unit.types);
        let spliced = typeart_hosted::splice(module, origins, verify(&unit)?, &|ty| layouts.get(ty))?;
        self.outcome.types = spliced.types;
        if let Some(statistics) = self.outcome.statistics.as_mut().filter(|_| spliced.dropped > 0) {
            *statistics += &format!("dropped: {} insertions that the unit's code has no place for\n", spliced.dropped);
        }
        drop(layouts);
        std::mem::forget(unit);
        Ok(())
    }

    fn run_passes(&mut self, unit: &mut Unit) -> Result<(), Error> {
        plugins::run(unit, &self.options)?;
        transform::warn_of_gaps(&self.options, unit);
        let statistics = typeart_passes::run(unit, &self.settings, &mut transform::dumper(&self.options))?;
        transform::warn_of_faults(&statistics, unit);
        self.outcome.statistics = transform::describe(&self.options, &statistics, unit).map(|counts| {
            let route = self.hosted_because.as_ref().map_or("source".into(), |reason| format!("hosted ({reason})"));
            format!("typeart: {}\nroute: {route}\n{counts}", name(unit))
        });
        self.outcome.emitted = (self.options.emit == Some(Emit::Asr)).then(|| text::print(unit));
        Ok(())
    }
}

fn name(unit: &Unit) -> &str {
    unit.files.iter().next().map_or("the unit", |(_, file)| &file.path)
}

impl Hooks for Compilation {
    fn begin(&mut self, job: &Job) -> Result<Plan, Error> {
        self.system_headers = SystemHeaders::new(&job.arguments);
        self.wants_full_debug_info = job.wants_full_debug_info;
        self.settings.traps.signed_shifts_wrap = job.signed_arithmetic_wraps;
        let has = |flag: &str| job.arguments.iter().any(|argument| argument == flag);
        self.settings.is_for_library = has("-pic-level") && !has("-pic-is-pie");
        let obstacle = if self.options.route == Route::Hosted {
            Some("asked for by --typeart-route".into())
        } else if !job.is_c {
            Some(NOT_C.into())
        } else {
            typeart_c_front::unsupported_flag(&job.arguments).map(|flag| format!("not implemented: the flag {flag}"))
        };
        obstacle.map_or(Ok(()), |reason| self.take_hosted_route(reason))?;
        Ok(Plan { tries_source_route: self.hosted_because.is_none(), marks_arithmetic: self.settings.traps.any() })
    }

    fn translate<'c>(&mut self, compiler: NonNull<c_void>, context: &'c Context) -> Result<Option<Module<'c>>, Error> {
        match self.source_route(compiler, context) {
            Ok(module) => {
                self.keep_external_calls(&module);
                Ok(Some(module))
            }
            Err(error) if error.is::<plugins::Failure>() => Err(error),
            // The hosted route could not change the unit's form either.
            Err(error) if matches!(error.downcast_ref(), Some(PassError::NotImplemented { .. })) => Err(error),
            Err(error) => self.take_hosted_route(error.to_string()).map(|()| None),
        }
    }

    fn instrument(&mut self, module: &Module) -> Result<(), Error> {
        // Flang also takes LLVM IR, which may be our own output.
        if !typeart_llvm_tracking::is_instrumented(module) {
            self.hosted_route(module)?;
            self.keep_external_calls(module);
        }
        if !self.wants_full_debug_info {
            typeart_clang::keep_line_tables_only(module);
        }
        Ok(())
    }

    fn optimized(&mut self, module: &Module) -> Result<(), Error> {
        self.system_headers.record(module);
        Ok(typeart_llvm_tracking::finalize(module, &|file| self.system_headers.contain(file))?)
    }

    fn finish(&mut self) -> Result<(), Error> {
        let Outcome { types, statistics, emitted } = std::mem::take(&mut self.outcome);
        // In one piece, so that a parallel build does not mix units.
        eprint!("{}", statistics.unwrap_or_default());
        if emitted.is_none() || self.options.cc.is_some() && self.options.emit == Some(Emit::C) {
            self.options.record_types(&types)?;
        }
        emitted.map_or(Ok(()), |text| output::write(self.options.emit_file.as_deref(), text.as_bytes()))
    }
}
