//! Which arguments of `clang -cc1` the source route honours.
//!
//! Clang itself acts on those that concern parsing, optimising and writing the output. Those that concern the IR are
//! listed only if the importer reads their setting. A name that ends in `*` stands for all that start like it.

use std::ffi::OsStr;

/// Flags whose value is the next argument.
const WITH_VALUE: &str = "
    --std -x -o -triple -main-file-name -resource-dir -D -U -I -F -include -imacros -include-pch -isystem -iquote -idirafter
    -isysroot -iprefix -iwithprefix -iwithprefixbefore -iwithsysroot -internal-isystem -internal-externc-isystem
    -c-isystem -cxx-isystem -objc-isystem -objcxx-isystem -ivfsoverlay -working-directory -dependency-file -MT -MQ
    -header-include-file -ferror-limit -fdiagnostics-format -fdiagnostics-show-category -ftabstop
    -serialize-diagnostic-file -dumpdir -dwarf-debug-flags -record-command-line -split-dwarf-file -split-dwarf-output
    -mrelocation-model -pic-level -target-cpu -tune-cpu -target-feature -target-linker-version -mthread-model -mllvm
    -stack-protector -stack-protector-buffer-size -function-alignment -stack-usage-file -opt-record-file
    -opt-record-format -opt-record-passes --include --imacros --include-directory --define-macro --undefine-macro";

/// Preprocessing, dialects and diagnostics.
const PARSING: &str = "
    -cc1 -v -w -W* -R* -D* -U* -I* -M* -H -std=* -pedantic* -ansi -undef -nostd* -nobuiltininc -pthread -sys-header-deps
    --std=* --pedantic* --ansi --warn-* --all-warnings --extra-warnings --no-warnings -isystem* -iquote* -idirafter*
    -include* --include=* -module-file-deps -fdiagnostics-* -fno-diagnostics-* -fcolor-diagnostics -fansi-escape-codes -fmessage-length=*
    -fno-caret-diagnostics -fno-show-* -fno-spell-checking -fmacro-backtrace-limit=* -fbracket-depth* -fconstexpr-*
    -fgnuc-version=* -fgnu89-inline -fgnu-keywords -fno-gnu-keywords -ftrigraphs -fno-trigraphs -fdigraphs -fno-digraphs
    -fdollars-in-identifiers -fno-dollars-in-identifiers -fms-extensions -fdeclspec -fconst-strings -fno-signed-char
    -fshort-enums -fwchar-type=* -fno-signed-wchar -fsigned-wchar -fpack-struct=* -flax-vector-conversions=*
    -fstrict-flex-arrays=* -fmacro-prefix-map=* -ffile-reproducible -fskip-odr-check-in-gmf -fdeprecated-macro
    -finput-charset=* -fexec-charset=* --embed-dir=* -ffreestanding -fno-pch-timestamp -fpch-* -cl-single-precision-constant
    -ffp-eval-method=* -mlong-double-* -fno-use-cxa-atexit -fno-threadsafe-statics -fvisibility-inlines-hidden
    --imacros=* --include-directory=* --define-macro=* --undefine-macro=*";

/// Optimising and writing the output, which Clang's own back end does.
const BACK_END: &str = "
    -O* -emit-obj -emit-llvm* -S -disable-free -clear-ast-before-backend -disable-llvm-* -discard-value-names
    -vectorize-* -funroll-loops -fno-unroll-loops -floop-interchange -faddrsig -ffunction-sections -fdata-sections
    -fno-unique-section-names -fno-zero-initialized-in-bss -fno-use-init-array -mconstructor-aliases -mrelax-all
    -mrelax-relocations=* -mnoexecstack -massembler-* -fno-verbose-asm -no-integrated-as -fbinutils-version=*
    -fdwarf2-cfi-asm -fno-dwarf-directory-asm --compress-debug-sections=* -flto* -fno-lto-unit -ffat-lto-objects
    -fveclib=* -fpass-plugin=* -ftime-report* -ftime-trace* -mcmodel=* -mlarge-data-threshold=* -falign-loops=*
    -enable-tlsdesc -fno-ident -Qn -Qy -fcoverage-compilation-dir=* -fcoverage-prefix-map=* -object-file-name=* -fstack-size-section";

/// What the importer reads, by itself or as the attributes that Clang gives to functions.
const GENERATING: &str = "
    -debug-info-kind=* -dwarf-version=* -debugger-tuning=* -gkey-instructions -gno-column-info -ggnu-pubnames
    -fdebug-compilation-dir=* -fdebug-prefix-map=* -pic-is-pie -fsemantic-interposition -fhalf-no-semantic-interposition
    -fno-plt -fdirect-access-external-data -fno-direct-access-external-data -fvisibility=* -ftls-model=* -fcommon
    -mframe-pointer=* -funwind-tables=* -fexceptions -mprefer-vector-width=* -mrecip=* -disable-red-zone
    -fcf-protection=* -fstack-clash-protection -fno-jump-tables -fno-optimize-sibling-calls -mstackrealign -fno-inline* -finline-* -disable-O0-optnone -fno-builtin* -fno-math-builtin
    -fwrapv -fwrapv-pointer -relaxed-aliasing -fno-delete-null-pointer-checks -fmath-errno -ffp-contract=*
    -fno-rounding-math -ffp-exception-behavior=ignore -ffast-math -ffinite-math-only -funsafe-math-optimizations
    -menable-no-infs -menable-no-nans -fapprox-func -fno-signed-zeros -mreassociate -freciprocal-math
    -fdenormal-fp-math* -complex-range=* -fcx-limited-range -fno-cx-limited-range -ffloat16-excess-precision=*
    -fbfloat16-excess-precision=*";

/// The first argument that would be ignored if the unit took the source route.
pub fn unsupported_flag<S: AsRef<OsStr>>(cc1_arguments: &[S]) -> Option<String> {
    let mut arguments = cc1_arguments.iter().map(|argument| argument.as_ref().to_string_lossy());
    while let Some(argument) = arguments.next() {
        let is_file = !argument.starts_with('-') || argument == "-";
        if is_listed(WITH_VALUE, &argument) {
            arguments.next();
        } else if !is_file && ![PARSING, BACK_END, GENERATING].iter().any(|list| is_listed(list, &argument)) {
            return Some(argument.into_owned());
        }
    }
    None
}

fn is_listed(list: &str, argument: &str) -> bool {
    let matches = |name: &str| name.strip_suffix('*').map_or(name == argument, |start| argument.starts_with(start));
    list.split_ascii_whitespace().any(matches)
}

#[cfg(test)]
mod tests {
    use super::unsupported_flag;

    #[test]
    fn a_value_is_not_taken_for_a_flag() {
        assert_eq!(unsupported_flag(&["-cc1", "-target-feature", "-avx", "-O2", "-x", "c", "-"]), None);
    }

    #[test]
    fn the_first_unknown_flag_is_named() {
        assert_eq!(unsupported_flag(&["-O2", "-ftrapv", "-fopenmp", "a.c"]).as_deref(), Some("-ftrapv"));
    }
}
