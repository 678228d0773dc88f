//! Linkage, visibility and preemption, by the rules of C and ELF.

use typeart_asr::*;

use crate::clang::{Decl, setting};
use crate::globals::source_name;
use crate::{Imported, Importer};

impl Importer {
    /// Of a function or a file-scope variable, whose definition, if this unit has one, is `definition`.
    pub(crate) fn linking(&self, decl: Decl, definition: Option<Decl>, link_name: &str) -> Imported<Linking> {
        if link_name.starts_with("llvm.") {
            return self.gap("an `asm` label that names an intrinsic of LLVM");
        }
        let latest = decl.most_recent();
        let linkage = linkage(latest, definition);
        let is_defined = definition.is_some() && linkage != Linkage::InlineOnly;
        // `-fvisibility` says nothing about what other libraries define.
        let has_visibility = linkage.is_exported() && (is_defined || latest.has_explicit_visibility());
        let visibility = match latest.visibility() {
            "Hidden" if has_visibility => Visibility::Hidden,
            "Protected" if has_visibility => Visibility::Protected,
            _ => Visibility::Default,
        };
        Ok(Linking {
            linkage,
            visibility,
            resolves_locally: resolves_locally(latest, linkage, visibility, is_defined),
            link_name: (link_name != source_name(decl)).then(|| link_name.to_owned()),
            ..placement(latest, is_defined)
        })
    }
}

/// What attributes say of where a symbol goes and whether it stays, as that of an internal one.
pub(crate) fn placement(decl: Decl, is_defined: bool) -> Linking {
    Linking {
        section: decl.attribute_text("Section"),
        used: is_defined && decl.has_attribute("Used"),
        retained: is_defined && decl.has_attribute("Retain"),
        ..Linking::internal(None)
    }
}

fn linkage(latest: Decl, definition: Option<Decl>) -> Linkage {
    let is_weak = latest.has_attribute("Weak");
    match definition {
        None if is_weak || latest.has_attribute("WeakRef") => Linkage::Weak,
        None => Linkage::External,
        Some(_) if !latest.is_external() => Linkage::Internal,
        Some(_) if is_weak => Linkage::Weak,
        Some(definition) if definition.is_inline_only() => Linkage::InlineOnly,
        Some(definition) if is_common(definition) => Linkage::Common,
        Some(_) => Linkage::External,
    }
}

pub(crate) fn is_common(decl: Decl) -> bool {
    let has = |kind: &str| decl.most_recent().has_attribute(kind);
    let is_tentative = decl.kind() == "Var" && decl.definition().is_some() && decl.initialiser().is_none();
    is_tentative
        && decl.is_external()
        && (has("Common") || setting::tentative_is_common() && !has("NoCommon"))
        && !(decl.is_thread_local() || has("Section") || has("Weak") || has("Alias"))
}

fn resolves_locally(decl: Decl, linkage: Linkage, visibility: Visibility, is_defined: bool) -> bool {
    let may_be_null = linkage == Linkage::Weak && !is_defined;
    let is_function = decl.kind() == "Function";
    if !linkage.is_exported() || visibility != Visibility::Default && !may_be_null {
        true
    } else if !setting::is_executable() {
        is_function && is_defined && linkage == Linkage::External && !setting::functions_are_interposed()
    } else if is_defined {
        true
    } else if may_be_null && setting::position_independent() || !setting::accesses_data_directly() {
        false
    } else if is_function {
        !setting::no_plt() && !setting::position_independent()
    } else {
        !decl.is_thread_local()
    }
}
