//! Which attributes the source route understands, by Clang's names for them.

use crate::clang::Attr;
use crate::{Imported, Importer};

impl Importer {
    pub(crate) fn check_attributes(&self, attributes: &[Attr]) -> Imported<()> {
        match attributes.iter().map(|attribute| attribute.kind()).find(|kind| !is_understood(kind)) {
            // Clang puts it there for `#pragma STDC FENV_ACCESS ON`.
            Some("StrictFP") => self.gap("access to the floating-point environment"),
            Some(kind) => self.gap(format!("the attribute {kind}")),
            None => Ok(()),
        }
    }
}

fn is_understood(kind: &str) -> bool {
    is_imported(kind) || is_for_clang_alone(kind) || is_only_a_hint(kind)
}

#[rustfmt::skip]
fn is_imported(kind: &str) -> bool {
    matches!(
        kind,
        "Alias" | "Aligned" | "AllocSize" | "AlwaysInline" | "Annotate" | "AsmLabel" | "C11NoReturn" | "CXX11NoReturn"
            | "Cleanup" | "Cold" | "Common" | "Const" | "Constructor" | "Destructor" | "GNUInline" | "Hot" | "Leaf"
            | "MayAlias" | "MinSize" | "NoCommon" | "NoInline" | "NoReturn" | "NoSanitize" | "NoStackProtector"
            | "NoThrow" | "NonNull" | "OptimizeNone" | "Pure" | "Restrict" | "Retain" | "ReturnsNonNull"
            | "ReturnsTwice" | "Section" | "TLSModel" | "Used" | "Visibility" | "Weak" | "WeakRef"
    )
}

/// Those that shape diagnostics or types, or concern instrumentation that the source route never has.
#[rustfmt::skip]
fn is_for_clang_alone(kind: &str) -> bool {
    matches!(
        kind,
        "AnalyzerNoReturn" | "ArgumentWithTypeTag" | "Artificial" | "Availability" | "Builtin" | "Deprecated"
            | "DiagnoseAsBuiltin" | "DiagnoseIf" | "DisableSanitizerInstrumentation" | "EnableIf" | "FallThrough"
            | "Format" | "FormatArg" | "FormatMatches" | "InferredNoReturn" | "Mode" | "NoInstrumentFunction"
            | "NoProfileFunction" | "NonString" | "Overloadable" | "Ownership" | "Packed" | "Sentinel" | "Suppress"
            | "TransparentUnion" | "TypeTagForDatatype" | "Unavailable" | "Uninitialized" | "Unused"
            | "WarnUnusedResult" | "AcquireCapability" | "AssertCapability" | "GuardedBy" | "LocksExcluded"
            | "NoThreadSafetyAnalysis" | "PtGuardedBy" | "ReleaseCapability" | "RequiresCapability"
            | "TryAcquireCapability"
    )
}

/// Promises that system headers make to the optimiser, and that it can do without.
fn is_only_a_hint(kind: &str) -> bool {
    matches!(kind, "AllocAlign" | "AssumeAligned" | "Callback" | "NoDebug" | "NoEscape")
}
