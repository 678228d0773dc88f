//! The flags of a Makefile that was written for gfortran, as Flang needs them.
//!
//! In the lists, a name that ends in `*` stands for all that start like it.

use anyhow::{Result, bail};

use super::arguments::{Arguments, Item, is_listed};
use super::flang::WITHOUT_REBUILDING;

/// Flang has nothing like these, and a program may depend on them.
const REFUSED: [(&str, &str); 7] = [
    (
        "-finit-local-zero -finit-real=zero -finit-integer=0 -finit-logical=* -finit-character=*",
        "gives local variables their first values",
    ),
    (
        "-freal-4-* -freal-8-* -finteger-4-* -fdefault-real-10 -fdefault-real-16 -fshort-enums",
        "changes the kinds of variables",
    ),
    ("-fno-align-commons -fpack-derived", "changes where variables lie"),
    ("-ff2c -fsecond-underscore -fcoarray=lib", "changes how procedures are called"),
    ("-frecord-marker=8 -fmax-subrecord-length=* -fno-sign-zero", "changes what is read and written"),
    ("-fmodule-private -fno-pad-source", "changes the meaning of the source"),
    ("-pg --coverage -fprofile-arcs -ftest-coverage", "makes the program write a profile"),
];

const TRANSLATED: [(&str, &str); 10] = [
    ("-fallow-argument-mismatch", "-Wno-incompatible-implicit-interfaces"),
    ("-pedantic-errors -Wpedantic", "-pedantic"),
    ("-g3 -ggdb -ggdb2 -ggdb3", "-g"),
    ("-Og", "-O1"),
    ("-Os -Oz", "-O2"),
    ("-O4 -O5 -O6 -O7 -O8 -O9", "-O3"),
    ("-Ofast", "-O3 -ffast-math -fstack-arrays"),
    ("-funroll-all-loops", "-funroll-loops"),
    ("-ffinite-math-only", "-fno-honor-infinities -fno-honor-nans"),
    ("-fdec", "-fd-lines-as-comments"),
];

/// Flang takes these extensions of the instruction set only behind its driver.
const TARGET_FEATURES: &str = "-msse -msse2 -msse3 -mssse3 -msse4.1 -msse4.2 -mavx* -mfma -mf16c -mbmi* -mpopcnt";

/// They look for faults, at compile time or at run time. `-fx` also stands for `-fno-x`.
const DIAGNOSING: &str = "
    -fcheck=* -fcheck-array-temporaries -fbounds-check -fbacktrace -fdump-* -ffpe-* -ftrapv -fsanitize* -fstack-check*
    -fstack-protector* -fstack-clash-protection -fcf-protection* -finit-real=* -finit-integer=* -finit-derived
    -frange-check -fmax-errors=* -fmessage-length=* -fdiagnostics-show-* -fopt-info* -ftree-vectorizer-verbose=*
    -std=f95 -std=f2003 -std=f2008* -std=f2023 -std=gnu -std=legacy -W -Werror=* -Wno-error=*";

/// gfortran's names for its warnings, behind `-W` or `-Wno-`. Flang refuses a name that is not one of its own.
const WARNINGS: &str = "
    aliasing align-commons all ampersand argument-mismatch array-bounds* array-temporaries c-binding-type
    character-truncation compare-reals conversion* deprecated* do-subscript extra fatal-errors frame-larger-than=*
    frontend-loop-interchange function-elimination implicit-interface implicit-procedure inline integer-division
    intrinsic-shadow intrinsics-std line-truncation lto-type-mismatch maybe-uninitialized missing-include-dirs overflow
    overwrite-recursive pedantic real-q-constant realloc-lhs* return-type shadow stack-usage=* strict-* stringop-*
    surprising tabs target-lifetime undef* underflow uninitialized unused* use-without-only zerotrip";

/// They allow or ask for what Flang does anyway.
const FLANGS_OWN_WAY: &str = "
    -ffree-line-length-* -fallow-invalid-boz -fall-intrinsics -fallow-leading-underscore -fcray-pointer -fdollar-ok
    -fdec-* -fautomatic -frecursive -fmax-stack-var-size=* -fmax-array-constructor=* -fmax-identifier-length=*
    -fno-second-underscore -fno-f2c -fsign-zero -fpad-source -falign-commons -frecord-marker=4 -fcoarray=single
    -fcoarray=none -fno-openmp -traditional -traditional-cpp -static-libgfortran -static-libquadmath -mfpmath=sse
    -mieee-fp -pipe";

/// They steer GCC's optimiser and its by-products. `-fx` also stands for `-fno-x`.
const TUNING: &str = "
    -finline* -fprefetch-loop-arrays -fpeel-loops -ftree-loop-* -ftree-slp-vectorize -fvect-cost-model* -fipa-*
    -floop-block -floop-nest-optimize -floop-strip-mine -floop-unroll-and-jam -fgraphite* -fgcse* -fschedule-insns*
    -fexpensive-optimizations -faggressive-* -fwhole-file -fwhole-program -ffrontend-* -fexternal-blas -fblas-matmul-*
    -falign-functions* -falign-loops* -fstrict-aliasing -fprotect-parens -fmath-errno -ftrapping-math -frounding-math
    -fsignaling-nans -funsafe-math-optimizations -ffinite-math-only -ffloat-store -fcx-* -foptimize-sibling-calls
    -fexceptions -funwind-tables -fasynchronous-unwind-tables -ffunction-sections -fdata-sections -fcommon -fplt
    -fsemantic-interposition -fvisibility=* -ffile-prefix-map=* -fdebug-prefix-map=* -fmacro-prefix-map=*
    -fvar-tracking* -grecord-gcc-switches -gz* --param* -MD -MMD -MP -MF* -MT* -MQ*";

/// The words that take the place of a flag, or `None` if it stays.
fn replacement(flag: &str) -> Result<Option<String>> {
    if let Some((_, effect)) = REFUSED.iter().find(|(list, _)| is_listed(list, flag)) {
        bail!("gfortran's `{flag}` {effect}, and Flang cannot do the same. Leave it out, or {WITHOUT_REBUILDING}");
    }
    if let Some(&(_, words)) = TRANSLATED.iter().find(|(list, _)| is_listed(list, flag)) {
        return Ok(Some(words.into()));
    }
    if is_listed(TARGET_FEATURES, flag) {
        return Ok(Some(format!("-Xflang -target-feature -Xflang +{}", &flag[2..])));
    }
    let positive = flag.replacen("-fno-", "-f", 1).replacen("-Wno-", "-W", 1);
    let is_dropped = [DIAGNOSING, TUNING].iter().any(|list| is_listed(list, flag) || is_listed(list, &positive))
        || is_listed(FLANGS_OWN_WAY, flag)
        || positive.strip_prefix("-W").is_some_and(|warning| is_listed(WARNINGS, warning));
    Ok(is_dropped.then(String::new))
}

pub fn translate(arguments: &mut Arguments) -> Result<()> {
    let of_item = |item: &Item| item.word.to_str().map_or(Ok(None), replacement);
    if arguments.has(&["-Wno-error"]) {
        arguments.edit(|items| items.retain(|item| item.word != "-Werror" && item.word != "-Wno-error"));
    }
    let replacements = arguments.items().iter().map(of_item).collect::<Result<Vec<_>>>()?;
    if replacements.iter().any(Option::is_some) {
        arguments.edit(|items| {
            let replace = |(item, words): (Item, Option<String>)| match words {
                Some(words) => Item::read_all(words.split_ascii_whitespace().map(Into::into)),
                None => vec![item],
            };
            *items = items.drain(..).zip(replacements).flat_map(replace).collect();
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::arguments::split_words;

    fn translated(line: &str) -> Result<String> {
        let mut arguments = Arguments::read(split_words(line.as_bytes()));
        translate(&mut arguments)?;
        Ok(arguments.passed.join(" ".as_ref()).display().to_string())
    }

    #[test]
    fn flags_are_translated_dropped_or_left_to_flang() {
        let line =
            "-Og -Wall -Wno-unused-label -Wl,-s -Werror -Wno-open-mp-usage -MF a.d -fno-range-check -o -Wall a.f";
        assert_eq!(translated(line).unwrap(), "-O1 -Wl,-s -Werror -Wno-open-mp-usage -o -Wall a.f");
    }

    #[test]
    fn a_first_value_that_only_exposes_faults_is_dropped() {
        assert_eq!(translated("-finit-real=snan -finit-integer=-999 -falign-commons a.f").unwrap(), "a.f");
        for flag in ["-finit-real=zero", "-finit-integer=0", "-fno-align-commons"] {
            assert!(translated(flag).unwrap_err().to_string().contains(flag));
        }
    }
}
