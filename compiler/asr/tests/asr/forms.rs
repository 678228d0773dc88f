//! The text, binary and JSON forms: released samples, errors with their position, and damaged files.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use typeart_asr::encoding::{self, Form};
use typeart_asr::{text, verify};

const TEXT: &str = include_str!("../samples/version-1.asr");
const BINARY: &[u8] = include_bytes!("../samples/version-1.bin");
const JSON: &[u8] = include_bytes!("../samples/version-1.json");

fn error(contents: impl AsRef<[u8]>) -> String {
    encoding::decode(contents.as_ref()).unwrap_err().to_string()
}

#[test]
fn the_samples_of_version_1_are_one_unit() {
    let unit = text::parse(TEXT).unwrap();
    verify(&unit).unwrap();
    assert_eq!(encoding::decode(BINARY).unwrap(), unit);
    assert_eq!(encoding::decode(JSON).unwrap(), unit);
    for form in [Form::Text, Form::Binary, Form::Json] {
        assert_eq!(encoding::decode(&encoding::encode(&unit, form)).unwrap(), unit);
    }
}

#[test]
fn text_reads_the_same_as_editors_save_it() {
    let saved = format!("\u{feff}; a comment with é\r\n{}\r\n\r\n", TEXT.replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(encoding::decode(saved.as_bytes()).unwrap(), text::parse(TEXT).unwrap());
}

#[test]
fn malformed_text_is_refused_at_its_position() {
    let in_unit = |types: &str, symbols: &str| error(format!("asr 1\n(unit (type_table [{types}])\n[{symbols}])"));
    assert_eq!(error(""), "1:1: expected `asr 1`, which starts an ASR file, found the end of the file");
    assert_eq!(error("asr 2 (unit)"), "1:5: this is version 2 of ASR, and this release reads version 1");
    assert_eq!(error("asr 1 (unit)"), "1:12: `unit` lacks its types");
    assert_eq!(error(b"asr \xff"), "byte 4: neither binary ASR nor UTF-8 text");
    assert_eq!(in_unit("%p := (pointer %q)", ""), "2:35: `%q` is not defined");
    assert_eq!(in_unit("%a := void %a := bool", ""), "2:31: `%a` is defined twice");
    assert_eq!(in_unit("%a := (integer signed 70000)", ""), "2:42: expected a number that fits u16, found `70000`");
    assert_eq!(in_unit("%a := (integer maybe 8)", ""), "2:35: expected one of signed, unsigned; found `maybe`");
    assert_eq!(in_unit("%a := (real half half)", ""), "2:37: expected `)` or a key of `real`, found `half`");
    assert_eq!(in_unit("", "$a := (symbol \"a)"), "3:16: this string has no closing quote");
    assert_eq!(in_unit("", "?"), "3:2: unexpected '?'");
}

#[test]
fn other_forms_are_refused_with_the_cause() {
    assert_eq!(error(&BINARY[..40]).split_once(": ").unwrap().1, "damaged binary ASR: it ends too early");
    assert_eq!(
        error([BINARY, b"x"].concat()),
        format!("byte {}: damaged binary ASR: more follows the unit's end", BINARY.len())
    );
    assert!(error(b"\x89ASR\x07").contains("version 7"));
    assert!(error(r#"{"version": 3, "unit": {"new": []}}"#).contains("version 3"));
    assert!(error(r#"{"version": 1, "unit": {"new": []}}"#).contains("unknown field `new`"));
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Nothing panics, and whatever still verifies still survives the text form.
    #[test]
    fn a_damaged_file_is_refused_or_is_a_unit(is_text: bool, at: prop::sample::Index, from: prop::sample::Index, number in 0u8..24) {
        let mut contents = if is_text { TEXT.as_bytes() } else { BINARY }.to_vec();
        let position = at.index(contents.len());
        contents[position] = if is_text { *from.get(&contents) } else { number };
        if let Ok(unit) = encoding::decode(&contents) && verify(&unit).is_ok() {
            prop_assert_eq!(text::parse(&text::print(&unit)).unwrap(), unit);
        }
    }
}
