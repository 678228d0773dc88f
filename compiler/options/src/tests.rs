use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use typeart_declarations::{Allocator, Deallocator};

use crate::file::parse;
use crate::*;

const SAMPLE: &str = include_str!("../samples/version-1.yaml");

fn resolve(flags: &[&str], variables: &[(&str, &str)]) -> Result<Options, String> {
    let flags: Vec<OsString> = flags.iter().map(Into::into).collect();
    let variable = |wanted: &str| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into());
    Options::resolve_with(&flags, &variable).map_err(|error| error.to_string())
}

#[test]
fn version_1_is_read() {
    let expected = Options {
        types: Some("build/types.yaml".into()),
        global: false,
        call_filter_glob: "solver_*".into(),
        overflow: vec![OverflowKind::Signed, OverflowKind::Truncation],
        overflow_exempt_functions: vec!["hash_*".into()],
        overflow_exempt_files: vec!["*/third_party/*".into()],
        allocators: vec![
            Allocator { function: "pool_calloc".into(), size: 2, count: Some(1), result: None, replaces: None },
            Allocator { function: "pool_resize".into(), size: 1, count: None, result: Some(2), replaces: Some(0) },
        ],
        deallocators: vec![Deallocator { function: "pool_release".into(), pointer: 1 }],
        ..Options::default()
    };
    assert_eq!(parse(SAMPLE.as_bytes()), Ok(expected));
}

#[test]
fn files_as_people_save_them_read_alike() {
    let utf16: Vec<u8> = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        SAMPLE.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{SAMPLE}").into_bytes(),
        SAMPLE.replace('"', "'").replace(": 1", ": '1'").replace("false", "\"False\"").into_bytes(),
        SAMPLE.replace('\n', "  # why\n").into_bytes(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(parse(&variant), parse(SAMPLE.as_bytes()));
    }
    for empty in ["", "\u{feff}", "# nothing\n", "---\n"] {
        assert_eq!(parse(empty.as_bytes()), Ok(Options::default()));
    }
}

#[test]
fn bad_files_are_refused_with_the_cause() {
    let cases = [
        ("stak: true", "unknown key `stak`; did you mean `stack`?"),
        ("heap: maybe", "heap: expected `true` or `false`, not `maybe`"),
        ("heap: true\nheap: false", "duplicate"),
        ("later: 1\nversion: 2", "format version 2"),
        ("- heap", "key: value"),
        ("heap: true\n  stack: [", "line 2"),
        ("allocators: [{function: f, sise: 1}]", "entry 1: unknown key `sise`; did you mean `size`?"),
        ("allocators: [{function: f, size: 0}]", "counted from 1"),
        ("overflow-exempt-files: ['a[']", "not a glob"),
        (&"[".repeat(100_000), "nest at most"),
        (&format!("a: &a [{}]\nb: [{}]", "x,".repeat(20_000), "*a,".repeat(20_000)), "its aliases stand for"),
        (&"#".repeat(2 << 20), "at most 1 MiB"),
    ];
    for (text, cause) in cases {
        let message = parse(text.as_bytes()).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn flag_beats_variable_beats_list_beats_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "types: file").unwrap();
    let variables = [
        ("TYPEART_CONFIG", file.path().to_str().unwrap()),
        ("TYPEART_OPTIONS", "types=list"),
        ("TYPEART_TYPE_FILE", "old"),
        ("TYPEART_TYPES", "new"),
    ];
    for (count, winner) in ["types.yaml", "file", "list", "old", "new"].into_iter().enumerate() {
        assert_eq!(resolve(&[], &variables[..count]).unwrap().types_file(), PathBuf::from(winner));
    }
    assert_eq!(resolve(&["-typeart-types=flag"], &variables).unwrap().types_file(), PathBuf::from("flag"));
}

#[test]
fn typearts_spellings_mean_the_same() {
    let expected = Options { heap: false, call_filter: Some(true), call_filter_glob: "API_*".into(), ..<_>::default() };
    let flags = ["-typeart", "-typeart-heap=false", "-typeart-call-filter", "-typeart-call-filter-str=API_*"];
    assert_eq!(resolve(&flags, &[]).unwrap(), expected);
    let list = "no-heap;filter;filter-glob=API_*;typegen=ir;";
    assert_eq!(resolve(&[], &[("TYPEART_OPTIONS", list)]).unwrap(), expected);
    let file =
        "heap: false\nfilter: true\ncall-filter:\n  glob: API_*\n  cg-file: ''\nanalysis:\n  filter-global: true";
    assert_eq!(parse(file.as_bytes()).unwrap(), expected);
}

#[test]
fn overflow_takes_kinds_or_a_switch() {
    use OverflowKind::*;
    let kinds = |flag| resolve(&[flag], &[("TYPEART_OVERFLOW", "shift")]).unwrap().overflow;
    assert_eq!(kinds("--typeart-overflow"), [Signed, Divide, Shift]);
    assert_eq!(kinds("--typeart-overflow=unsigned,float-cast"), [Unsigned, FloatCast]);
    assert_eq!(kinds("--typeart-overflow=false"), []);
}

#[test]
fn bad_flags_and_variables_are_named() {
    let message = |flags, variables| resolve(flags, variables).unwrap_err();
    assert!(message(&["--typeart-stat"], &[]).ends_with("`--typeart-stat`; did you mean `--typeart-stats`?"));
    assert!(message(&["--typeart-route=hots"], &[]).starts_with("--typeart-route: unknown value `hots`"));
    assert_eq!(message(&["--typeart-types"], &[]), "--typeart-types: needs a value");
    assert!(message(&[], &[("TYPEART_HEAP", "2")]).starts_with("TYPEART_HEAP: "));
    assert!(message(&[], &[("TYPEART_OPTIONS", "no-haep")]).ends_with("did you mean `heap`?"));
}

#[test]
fn a_path_need_not_be_utf8() {
    let path = OsString::from_vec(b"caf\xe9 =.yaml".to_vec());
    let flags = split_flags(&join_flags(&[flag("types", &path), flag("stats", "true")]));
    assert_eq!(Options::resolve_with(&flags, &|_| None).unwrap().types, Some(path.into()));
}

#[test]
fn version_1_of_contracts_is_read() {
    use typeart_declarations::{Buffer, Element, ElementType, Formula};
    let options = parse(include_bytes!("../samples/contracts-1.yaml")).unwrap();
    let names: Vec<_> = options.contracts.iter().map(|contract| &contract.function).collect();
    assert_eq!(names, ["put", "put_all", "sfill_", "dfill_"]);
    assert!(options.shipped_contracts.iter().any(|contract| contract.function == "fread" && contract.shipped));
    let named = |name| ElementType::named(name).unwrap();
    let cases = vec![(0, named("int")), (-1, ElementType::Record("cell".into())), (100, named("real(8)"))];
    assert_eq!(options.contracts[0].buffers[0].element, Element::Chosen { by: Formula::Argument(2), cases });
    let fill = &options.contracts[3];
    let [count, run, stride] = [0, 1, 3].map(Formula::Argument);
    let (condition, element) = (Formula::Number(1), Element::Fixed(named("double")));
    assert_eq!(fill.buffers, [Buffer { argument: 2, is_written: true, condition, count, run, stride, element }]);
    assert_eq!(
        fill.parameters.iter().map(|it| it.referenced_bytes).collect::<Vec<_>>(),
        [Some(4), Some(8), None, Some(4)]
    );
}

#[test]
fn parameters_may_be_copied_from_a_prototype() {
    let parameters = "const double *restrict x, size_t n, const int64_t*m, int **rows, double y[], const int &k";
    let file = format!("contracts: [{{function: f, parameters: '{parameters}', reads: {{x: {{type: double}}}}}}]");
    let contract = parse(file.as_bytes()).unwrap().contracts.remove(0);
    let read: Vec<_> = contract.parameters.iter().map(|it| (&*it.name, it.referenced_bytes, it.is_size)).collect();
    let plain = |name| (name, None, false);
    let expected =
        [plain("x"), ("n", None, true), ("m", Some(8), false), plain("rows"), plain("y"), ("k", Some(4), false)];
    assert_eq!(read, expected);
}

#[test]
fn bad_contracts_are_refused_with_the_cause() {
    let cases = [
        ("parameters: [p]", "nothing under `reads` or `writes`"),
        ("parameters: [p], read: {}", "unknown key `read`; did you mean `reads`?"),
        ("parameters: [double *]", "`double *` must be a name, or a type and a name"),
        ("parameters: [p, p]", "`p` is declared twice"),
        ("parameters: [p], reads: {q: {type: int}}", "reads: q: unknown parameter `q`"),
        ("parameters: [p], reads: {p: {count: 1}}", "`type` is missing"),
        ("parameters: [p], reads: {p: {type: dubble}}", "did you mean `double`?"),
        ("parameters: [p, n], reads: {p: {type: int, count: n *}}", "p: count: expected a number or a name"),
        ("parameters: [p, n], reads: {p: {type: {by: n, INTS: int}}}", "give an enumerator its value under `let`"),
    ];
    for (entry, cause) in cases {
        let message = parse(format!("contracts: [{{function: f, {entry}}}]").as_bytes()).unwrap_err();
        assert!(message.starts_with("contracts: entry 1: ") && message.contains(cause), "{message}");
    }
    assert!(resolve(&["--typeart-contracts=blass"], &[]).unwrap_err().contains("did you mean `blas`?"));
}
