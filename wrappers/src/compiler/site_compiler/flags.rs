//! Which of the user's flags go to Clang, which reads the source, and which to the compiler of the printed C.
//!
//! In the lists, a name that ends in `*` stands for all that start like it, and `-fx` also for `-fno-x`.

use crate::compiler::arguments::{Item, is_listed};

/// Their work is done once the unit is printed, and doing it again could harm.
const CLANG_ALONE: &str = "
    -D* -U* -I* -M* -H -C -CC -P -dM -dD -include* -imacros* -idirafter* -iquote* -isystem* -iprefix* -iwithprefix*
    -nostdinc -undef -trigraphs -Wp,* -Xpreprocessor -Xclang -std=* --std* -ansi -pedantic* -Qunused-arguments
    --include* --imacros* --define-macro* --undefine-macro* --ansi --pedantic* --embed-dir=*
    -fsyntax-only -fshort-enums -fshort-wchar -fpack-struct* -fvisibility=* -fgnu89-inline -fms-extensions -fasm
    -fdollars-in-identifiers -finput-charset=* -fexec-charset=* -fmacro-prefix-map=* -fcolor-diagnostics -ferror-limit=*";

/// They change the predefined macros, the meaning of the source, or how Clang shows its messages.
const BOTH: &str = "
    -O* -E -v -w -pthread --sysroot* -isysroot* -fpic -fPIC -fpie -fPIE -fcommon -fsigned-char -funsigned-char -fwrapv
    -fstrict-aliasing -fstrict-overflow -fdelete-null-pointer-checks -fbuiltin* -ffreestanding -fhosted -fexceptions
    -ffast-math -fmath-errno -ffinite-math-only -frounding-math -fstack-protector* -fcf-protection* -finline -ftls-model=*
    -fstrict-flex-arrays=* -flax-vector-conversions -ffile-prefix-map=* -fdiagnostics-color* -fopenmp -fopenmp=*
    -m16 -m32 -m64 -mx32 -march=* -mlong-double-* -mms-bitfields -msse -msse2 -msse3 -mssse3 -msse4* -mavx -mavx2
    -mavx512* -mfma -mf16c -mbmi* -mpopcnt -mlzcnt -maes -mpclmul -mcx16";

/// GCC would read the source differently under these, and Clang cannot follow.
const NEITHER: &str = "
    -fopenacc -fplan9-extensions -fsso-struct=* -funsigned-bitfields -fno-signed-bitfields -fsingle-precision-constant
    -fwide-exec-charset=* -fgnu-tm -traditional-cpp -malign-double";

fn is_in_either_form(list: &str, item: &Item) -> bool {
    let word = item.word.to_string_lossy();
    is_listed(list, &word) || is_listed(list, &word.replacen("no-", "", 1))
}

/// The warnings are Clang's, about the user's own text.
fn is_warning(item: &Item) -> bool {
    item.starts_with("-W") && !item.starts_with("-Wl,") && !item.starts_with("-Wa,")
}

pub fn is_for_clang(item: &Item) -> bool {
    is_warning(item) || is_in_either_form(CLANG_ALONE, item) || is_in_either_form(BOTH, item)
}

/// A flag that we do not know is the site compiler's to accept or refuse.
pub fn is_for_printed_c(item: &Item) -> bool {
    !is_warning(item) && !is_in_either_form(CLANG_ALONE, item)
}

pub fn cannot_be_followed(item: &Item) -> bool {
    is_listed(NEITHER, &item.word.to_string_lossy())
}

/// The printed C is C11. GCC fuses products and sums only in its own dialects, so the kind of dialect is kept.
pub fn dialect(items: &[Item]) -> &'static str {
    let last = items.iter().rev().find(|item| is_listed("-ansi --ansi -std=* --std*", &item.word.to_string_lossy()));
    let is_gnu = |item: &Item| item.words().any(|word| word.to_string_lossy().contains("gnu"));
    if last.is_none_or(is_gnu) { "-std=gnu11" } else { "-std=c11" }
}

/// GCC takes any higher level for `-O3`. So does Clang, but with a warning that cannot be turned off.
pub fn as_clang_says_it(item: &Item) -> Item {
    let level = item.value_of("-O").and_then(|level| level.to_str()?.parse::<u32>().ok());
    if level > Some(3) { Item { word: "-O3".into(), value: None } } else { item.clone() }
}

pub fn asks_for_lines(items: &[Item]) -> bool {
    let level = |item: &Item| match item.word.to_str()?.strip_prefix("-g")?.trim_start_matches("gdb") {
        "0" => Some(false),
        level => (["", "1", "2", "3"].contains(&level) || level.starts_with("dwarf")).then_some(true),
    };
    items.iter().rev().find_map(level).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::arguments::split_words;

    fn read(line: &str) -> Vec<Item> {
        Item::read_all(split_words(line.as_bytes()))
    }

    #[test]
    fn each_compiler_gets_its_flags() {
        let items = read("-D x=y -Wall -Wl,-s -O2 -fno-short-enums -fno-strict-aliasing -fipa-pta --param a=1 -MF a.d");
        let words =
            |keep: fn(&Item) -> bool| items.iter().filter(|it| keep(it)).flat_map(Item::words).collect::<Vec<_>>();
        assert_eq!(
            words(is_for_clang),
            ["-D", "x=y", "-Wall", "-O2", "-fno-short-enums", "-fno-strict-aliasing", "-MF", "a.d"]
        );
        assert_eq!(words(is_for_printed_c), ["-Wl,-s", "-O2", "-fno-strict-aliasing", "-fipa-pta", "--param", "a=1"]);
    }

    #[test]
    fn the_last_flag_decides() {
        assert_eq!(dialect(&read("-std=gnu99 -ansi")), "-std=c11");
        assert_eq!(dialect(&read("-std=c99 -std=gnu17")), "-std=gnu11");
        assert!(asks_for_lines(&read("-g0 -ggdb3 -gz")));
        assert!(!asks_for_lines(&read("-g -g0 -gsplit-dwarf")));
    }
}
