//! What a contract expects of one argument, as the bytes that the compiler leaves for `__typeart_expect`.
//!
//! They start with a word of zeros, in which the runtime keeps what it has decoded. The length of the rest follows in
//! 32 bits, least significant byte first; the rest is the version and the fields in postcard's encoding.

use crate::{Language, Type, embedded};

const VERSION: u32 = 1;

/// The bytes before those that [`Expectation::decode`] takes.
pub const HEADER_BYTES: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    pub function: String,
    pub argument: String,
    pub is_written: bool,
    /// Of the call.
    pub language: Language,
    pub element: Type,
}

impl Expectation {
    pub fn encode(&self) -> Vec<u8> {
        let Self { function, argument, is_written, language, element } = self;
        let fields = (VERSION, function, argument, is_written, language, embedded::encode_type(element));
        let rest = postcard::to_stdvec(&fields).expect("text and numbers can be serialised");
        [&[0; 8], &(rest.len() as u32).to_le_bytes()[..], &rest].concat()
    }

    /// `None` if the bytes are damaged, or of a later version.
    pub fn decode(rest: &[u8]) -> Option<Self> {
        let (VERSION, rest) = postcard::take_from_bytes(rest).ok()? else { return None };
        let (function, argument, is_written, language, element): (_, _, _, _, Vec<u8>) =
            postcard::from_bytes(rest).ok()?;
        Some(Self { function, argument, is_written, language, element: embedded::decode_type(&element).ok()? })
    }
}
