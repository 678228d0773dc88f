//! A unit as the contents of a file: text, binary or JSON, each with the format's version.

use serde::{Deserialize, Serialize};

use crate::Unit;
use crate::text::{self, ParseError};

/// The version of all three forms.
pub const VERSION: u32 = 1;

/// Not UTF-8, so no text starts with it.
const MAGIC: &[u8] = b"\x89ASR";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    Binary,
    Json,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// Starts with `line:column:`.
    #[error(transparent)]
    Text(#[from] ParseError),
    #[error("byte {0}: neither binary ASR nor UTF-8 text")]
    NotText(usize),
    #[error("byte {offset}: damaged binary ASR: {reason}")]
    Binary { offset: usize, reason: String },
    #[error("malformed JSON ASR: {0}")]
    Json(#[from] serde_json::Error),
    #[error("this is version {0} of ASR, and this release reads version {VERSION}")]
    Version(u32),
}

#[derive(Serialize, Deserialize)]
struct Versioned<U> {
    version: u32,
    unit: U,
}

pub(crate) fn check_version(version: u32) -> Result<(), DecodeError> {
    if version == VERSION { Ok(()) } else { Err(DecodeError::Version(version)) }
}

pub fn encode(unit: &Unit, form: Form) -> Vec<u8> {
    let versioned = Versioned { version: VERSION, unit };
    match form {
        Form::Text => text::print(unit).into_bytes(),
        Form::Binary => postcard::to_extend(&versioned, MAGIC.to_vec()).expect("every node can be serialised"),
        Form::Json => serde_json::to_vec(&versioned).expect("every node can be serialised"),
    }
}

impl Form {
    /// Told by the first bytes.
    pub fn of(contents: &[u8]) -> Self {
        if contents.starts_with(MAGIC) {
            Self::Binary
        } else if without_byte_order_mark(contents).trim_ascii_start().starts_with(b"{") {
            Self::Json
        } else {
            Self::Text
        }
    }
}

/// Reads any form. The result is not yet verified. A deeply nested unit needs [`crate::with_deep_stack`].
pub fn decode(contents: &[u8]) -> Result<Unit, DecodeError> {
    match Form::of(contents) {
        Form::Binary => decode_binary(contents),
        Form::Json => decode_json(without_byte_order_mark(contents)),
        Form::Text => {
            Ok(text::parse(str::from_utf8(contents).map_err(|error| DecodeError::NotText(error.valid_up_to()))?)?)
        }
    }
}

fn decode_binary(contents: &[u8]) -> Result<Unit, DecodeError> {
    let mut reader = postcard::Deserializer::from_bytes(&contents[MAGIC.len()..]);
    let unit = match u32::deserialize(&mut reader) {
        Ok(version) => check_version(version).map(|()| Unit::deserialize(&mut reader))?,
        Err(error) => Err(error),
    };
    let offset = contents.len() - reader.finalize().map_or(0, <[u8]>::len);
    let reason = match unit {
        Ok(unit) if offset == contents.len() => return Ok(unit),
        Ok(_) => "more follows the unit's end",
        Err(postcard::Error::DeserializeUnexpectedEnd) => "it ends too early",
        Err(_) => "no node looks like this, or nodes nest too deeply",
    };
    Err(DecodeError::Binary { offset, reason: reason.to_owned() })
}

fn decode_json(contents: &[u8]) -> Result<Unit, DecodeError> {
    check_version(serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(contents)?.version)?;
    // Reading a slice, it would count the lines anew for each level that an error passes.
    let mut reader = serde_json::Deserializer::from_reader(contents);
    // The nodes count their own depth.
    reader.disable_recursion_limit();
    Ok(Versioned::deserialize(&mut reader)?.unit)
}

fn without_byte_order_mark(contents: &[u8]) -> &[u8] {
    contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents)
}
