//! Options from flags and from the environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::table::{Declaration, TABLE};
use crate::value::Value;
use crate::{Error, Options, unknown};

/// Carries the flags from a wrapper to the compiler behind it.
pub const FLAGS_VARIABLE: &str = "TYPEART_WRAPPER_FLAGS";
/// Tells the plugin in Flang, where the wrapper always adds `-g`, whether the user did so too.
pub const FULL_DEBUG_INFO_VARIABLE: &str = "TYPEART_WRAPPER_FULL_DEBUG_INFO";
/// The user's own `LD_LIBRARY_PATH`, in front of which the wrapper has put LLVM's folder.
pub const LIBRARY_PATH_VARIABLE: &str = "TYPEART_WRAPPER_LIBRARY_PATH";
const FLAG_SEPARATOR: u8 = 0x1f;

/// Whether a compiler argument is one of ours.
pub fn is_flag(argument: &OsStr) -> bool {
    after_prefix(argument).is_some()
}

/// Flags as one value, for the environment of a compiler that would refuse them as arguments.
pub fn join_flags(flags: &[OsString]) -> OsString {
    flags.join(OsStr::from_bytes(&[FLAG_SEPARATOR]))
}

pub fn split_flags(joined: &OsStr) -> Vec<OsString> {
    pieces(joined, FLAG_SEPARATOR).map(|flag| OsStr::from_bytes(flag).to_owned()).collect()
}

fn pieces(text: &OsStr, separator: u8) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().split(move |&byte| byte == separator).filter(|piece| !piece.is_empty())
}

/// Empty for a plain `-typeart`, which switches TypeART 1.x's pass on.
fn after_prefix(argument: &OsStr) -> Option<&[u8]> {
    let bytes = argument.as_bytes();
    let rest = bytes.strip_prefix(b"--typeart").or_else(|| bytes.strip_prefix(b"-typeart"))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(b"-") }
}

fn name_and_value(setting: &[u8]) -> (String, Value) {
    let mut parts = setting.splitn(2, |&byte| byte == b'=');
    let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
    (name, parts.next().map_or(Value::Bare, |text| Value::Text(OsStr::from_bytes(text).to_owned())))
}

/// Of a repeated flag the last counts, except that each `--typeart-plugin` adds to those before it.
pub(crate) fn apply_flags(options: &mut Options, flags: &[OsString]) -> Result<(), Error> {
    let mut plugins = Vec::new();
    for flag in flags {
        apply_flag(options, flag)?;
        match after_prefix(flag).and_then(|setting| setting.strip_prefix(b"plugin=")) {
            Some([]) => plugins.clear(),
            Some(_) => plugins.append(&mut options.plugins),
            None => continue,
        }
        options.plugins.clone_from(&plugins);
    }
    Ok(())
}

fn apply_flag(options: &mut Options, flag: &OsStr) -> Result<(), Error> {
    let Some(setting) = after_prefix(flag).filter(|setting| !setting.is_empty()) else {
        return Ok(());
    };
    let (name, value) = name_and_value(setting);
    let spelled = |name: &str| format!("--typeart-{name}");
    let Some(declaration) = Declaration::find(&name) else {
        let known: Vec<String> = Declaration::all_names().map(spelled).collect();
        return Err(Error::new("command line", unknown("flag", &spelled(&name), known.iter().map(String::as_str))));
    };
    (declaration.set)(options, &value).map_err(|problem| Error::new(spelled(&name), problem))
}

pub(crate) fn apply_variables(options: &mut Options, variable: &dyn Fn(&str) -> Option<OsString>) -> Result<(), Error> {
    let list = variable("TYPEART_OPTIONS").unwrap_or_default();
    for setting in pieces(&list, b';').map(<[u8]>::trim_ascii).filter(|setting| !setting.is_empty()) {
        apply_listed(options, setting).map_err(|problem| Error::new("TYPEART_OPTIONS", problem))?;
    }
    for declaration in TABLE {
        // Backwards, so that the main name beats its aliases.
        for name in declaration.names().rev() {
            let name = format!("TYPEART_{}", name.to_uppercase().replace('-', "_"));
            if let Some(text) = variable(&name).filter(|text| !text.is_empty()) {
                (declaration.set)(options, &Value::Text(text)).map_err(|problem| Error::new(name, problem))?;
            }
        }
    }
    Ok(())
}

/// One of TypeART 2.0's `name`, `no-name` and `name=value`.
fn apply_listed(options: &mut Options, setting: &[u8]) -> Result<(), String> {
    let (name, value) = name_and_value(setting);
    let (name, value) = match (name.strip_prefix("no-"), value) {
        (Some(name), Value::Bare) => (name, Value::Text("false".into())),
        (_, value) => (name.as_str(), value),
    };
    let declaration = Declaration::find(name).ok_or_else(|| unknown("option", name, Declaration::all_names()))?;
    (declaration.set)(options, &value).map_err(|problem| format!("{name}: {problem}"))
}
