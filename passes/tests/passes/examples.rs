//! Each `examples/PASS/NAME.asr` goes through that pass, which must give the definitions in `NAME.expected`.
//! With `TYPEART_BLESS=1` the test rewrites those files instead.

use std::fs;
use std::path::Path;

use typeart_asr::text;
use typeart_passes::{Settings, Traps, names, run_named};

fn definitions_after(pass: &str, input: &Path) -> String {
    let traps = Traps { signed: true, divide: true, shift: true, truncation: true, ..Traps::default() };
    let settings = Settings { call_filter: true, traps, ..Settings::default() };
    let mut unit = crate::parse(&fs::read_to_string(input).unwrap());
    if let Err(error) = run_named(&mut unit, &[pass], &settings, &mut |_, _| ()) {
        panic!("{}: {error}", input.display());
    }
    let printed = text::print_without_locations(&unit);
    printed[printed.find("\nfunctions=").expect("an example defines functions") + 1..].to_owned()
}

#[test]
fn each_pass_gives_the_expected_text() {
    for pass in names() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/examples").join(pass);
        let files = fs::read_dir(&folder).unwrap_or_else(|error| panic!("`{pass}` has no examples: {error}"));
        for input in files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("asr".as_ref())) {
            let (found, expected) = (definitions_after(pass, &input), input.with_extension("expected"));
            if std::env::var_os("TYPEART_BLESS").is_some() {
                fs::write(&expected, &found).unwrap();
            }
            assert!(fs::read_to_string(&expected).unwrap() == found, "{} gives:\n{found}", input.display());
        }
    }
}
