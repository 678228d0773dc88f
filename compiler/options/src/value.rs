//! An option's value as it was written, and the ways to read it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::unknown;

pub(crate) enum Value {
    /// A flag without `=`.
    Bare,
    Text(OsString),
    /// A list in the configuration file.
    List(Vec<String>),
}

impl Value {
    pub fn boolean(&self) -> Result<bool, String> {
        if let Self::Bare = self {
            return Ok(true);
        }
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err(format!("expected `true` or `false`, not `{}`", self.text()?)),
        }
    }

    fn single(&self) -> Result<&OsStr, String> {
        match self {
            Self::Text(text) if !text.is_empty() => Ok(text),
            Self::Text(_) | Self::Bare => Err("needs a value".into()),
            Self::List(_) => Err("takes one value, not a list".into()),
        }
    }

    pub fn text(&self) -> Result<&str, String> {
        self.single()?.to_str().ok_or_else(|| "the value is not valid UTF-8".into())
    }

    pub fn path(&self) -> Result<Option<PathBuf>, String> {
        Ok(Some(self.single()?.into()))
    }

    /// The items of a list, which outside the configuration file are separated by commas.
    pub fn items(&self) -> Result<Vec<String>, String> {
        match self {
            Self::List(items) => Ok(items.clone()),
            Self::Text(text) if text.is_empty() => Ok(Vec::new()),
            _ => Ok(self.text()?.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()),
        }
    }

    pub fn glob(&self) -> Result<String, String> {
        checked_glob(self.text()?.into())
    }

    pub fn globs(&self) -> Result<Vec<String>, String> {
        self.items()?.into_iter().map(checked_glob).collect()
    }
}

fn checked_glob(glob: String) -> Result<String, String> {
    match glob::Pattern::new(&glob) {
        Ok(_) => Ok(glob),
        Err(error) => Err(format!("`{glob}` is not a glob: {}", error.msg)),
    }
}

pub(crate) fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    chosen.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        format!("{} (one of {})", unknown("value", word, names.iter().copied()), names.join(", "))
    })
}
