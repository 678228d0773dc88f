//! Each layer knows only those below it, and no check knows another.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [(&str, &[&str]); 7] = [
    ("host", &[]),
    ("calls", &["host"]),
    ("model", &["host", "calls"]),
    ("checks", &["host", "calls", "model"]),
    ("ranks", &["host", "calls", "model"]),
    ("races", &["host", "calls", "model"]),
    ("dispatch", &["host", "calls", "model", "checks", "races", "ranks"]),
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| match path.is_dir() {
        true => sources(&path),
        false => vec![(
            path.clone(),
            fs::read_to_string(path).unwrap().split("#[cfg(test)]\nmod tests").next().unwrap().to_owned(),
        )],
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

/// The names that follow `prefix`.
fn named<'a>(source: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    source.split(prefix).skip(1).map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap())
}

fn folder(layer: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)
}

#[test]
fn no_layer_uses_one_above_it() {
    for (layer, below) in LAYERS {
        for (path, source) in sources(&folder(layer)) {
            let above = named(&source, "crate::").find(|used| *used != layer && !below.contains(used));
            assert_eq!(above, None, "in {}", path.display());
        }
    }
}

#[test]
fn no_check_uses_another() {
    let files = sources(&folder("checks"));
    let check =
        |path: &Path| Some(path.strip_prefix(folder("checks")).ok()?.iter().next()?.to_str()?.replace(".rs", ""));
    let is_check = |name: &String| name != "mod" && name != "context";
    let checks: Vec<_> = files.iter().filter_map(|(path, _)| check(path)).filter(is_check).collect();
    assert!(checks.len() > 10);
    for (path, source) in files.iter().filter(|(path, _)| check(path).is_some_and(|name| is_check(&name))) {
        let other =
            named(source, "super::").chain(named(source, "checks::")).find(|used| checks.iter().any(|it| it == used));
        assert_eq!(other, None, "in {}", path.display());
    }
}
