//! LLVM IR → ASR. `typeart_asr`'s module `hosted` says what the result looks like.
//!
//! ```text
//! %n = load i64, ptr %count
//! %p = call ptr @malloc(i64 %n)
//! %q = call ptr @typeart.mark.held(ptr %p, i64 0), !heapallocsite !double    =>    field = (double *)malloc(count);
//! store ptr %q, ptr %field
//! ```

mod addresses;
mod arithmetic;
mod body;
mod calls;
mod fortran;
mod instructions;
mod openmp;
mod operands;
mod records;
mod source_types;
mod statics;
mod value_types;
mod variables;

use std::path::Path;

use inkwell::module::Module;
use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::Origins;
use crate::ir::{DataLayout, Node, Value};

pub struct LiftOptions<'a> {
    /// Whether the file at this path is a system header.
    pub is_system: &'a dyn Fn(&str) -> bool,
    /// Signed overflow is defined, as with `-fwrapv`.
    pub signed_wraps: bool,
    /// Each atomic instruction is opaque, and the name of its operation starts with `relaxed` or `ordered`.
    pub names_atomics: bool,
}

/// Describes an unoptimised module in ASR. What cannot be recovered is opaque or raw, so this never fails.
pub fn lift<'ctx>(module: &Module<'ctx>, options: &LiftOptions<'_>) -> (Unit, Origins<'ctx>) {
    let mut lifter = Lifter::new(module, options);
    lifter.find_declarations(module);
    lifter.lift_statics(module);
    for function in Value::functions(module).filter(|function| function.is_defined()) {
        lifter.lift_function(function);
    }
    lifter.lift_annotations(module);
    lifter.origins.symbols = lifter.unit.symbols.len();
    (lifter.unit, lifter.origins)
}

struct Lifter<'a, 'ctx> {
    options: &'a LiftOptions<'a>,
    layout: DataLayout<'ctx>,
    /// The number of the metadata kind `heapallocsite`.
    allocated_type: u32,
    unit: Unit,
    origins: Origins<'ctx>,
    files: FxHashMap<Node<'ctx>, FileId>,
    globals: FxHashMap<Value<'ctx>, SymbolId>,
    declared: variables::Declared<'ctx>,
    value_types: value_types::ValueTypes<'ctx>,
    source_types: source_types::SourceTypes<'ctx>,
    derived_types: fortran::DerivedTypes<'ctx>,
    /// Of the Fortran files that had to be read, in lower case.
    source_lines: FxHashMap<FileId, Vec<String>>,
    body: body::State<'ctx>,
}

impl<'a, 'ctx> Lifter<'a, 'ctx> {
    fn new(module: &Module<'ctx>, options: &'a LiftOptions<'a>) -> Self {
        let compile_unit = Node::compile_unit(module);
        let mut unit = Unit::default();
        unit.settings.language = compile_unit.map_or(Language::C, language_of);
        unit.settings.lifted = true;
        unit.settings.target = Some(Target {
            triple: module.get_triple().as_str().to_string_lossy().into_owned(),
            data_layout: module.get_data_layout().as_str().to_string_lossy().into_owned(),
        });
        let mut lifter = Self {
            options,
            layout: DataLayout::of(module),
            allocated_type: module.get_context().get_kind_id("heapallocsite"),
            origins: Origins::default(),
            files: FxHashMap::default(),
            globals: FxHashMap::default(),
            declared: variables::Declared::default(),
            value_types: value_types::ValueTypes::new(&mut unit.types),
            source_types: source_types::SourceTypes::default(),
            derived_types: fortran::DerivedTypes::find(module, unit.settings.language),
            source_lines: FxHashMap::default(),
            body: body::State::default(),
            unit,
        };
        if let Some((main_file, ..)) = compile_unit.and_then(Node::position) {
            lifter.unit.settings.directory = main_file.path().1.into_owned();
            lifter.file(main_file);
        }
        lifter
    }

    fn is_fortran(&self) -> bool {
        self.unit.settings.language == Language::Fortran
    }

    fn file(&mut self, file: Node<'ctx>) -> FileId {
        *self.files.entry(file).or_insert_with(|| {
            let (name, folder) = file.path();
            let path = Path::new(&*folder).join(&*name).to_string_lossy().into_owned();
            self.unit.files.intern(SourceFile { system: (self.options.is_system)(&path), path })
        })
    }

    fn location(&mut self, source: Option<Node<'ctx>>) -> Location {
        let position = source.and_then(Node::position);
        position.map_or_else(Location::default, |(file, line, column)| Location { file: self.file(file), line, column })
    }
}

fn language_of(compile_unit: Node<'_>) -> Language {
    let printed = compile_unit.printed();
    // The first field is the language, as a `DW_LANG_` or, from DWARF 6 on, as a `DW_LNAME_`.
    let language = printed.split(',').next().unwrap_or_default();
    if language.contains("Fortran") {
        Language::Fortran
    } else if language.contains("plus_plus") {
        Language::Cxx
    } else {
        Language::C
    }
}
