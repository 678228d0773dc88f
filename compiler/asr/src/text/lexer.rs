//! Splits the text form into tokens.

use super::labels::is_label_character;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Number,
    /// With its sigil.
    Label,
    /// With its quotes and escapes.
    Quoted,
    Punctuation,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

/// What is wrong, and at which byte.
pub(super) type LexError = (String, usize);

/// The last token is always [`Kind::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, LexError> {
    let bytes = text.as_bytes();
    let run = |from: usize, goes_on: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&b| goes_on(b)).count();
    let mut tokens = Vec::new();
    let mut offset = 0;
    while let Some(&first) = bytes.get(offset) {
        let (kind, end) = match first {
            b' ' | b'\t' | b'\r' | b'\n' => (None, offset + 1),
            b';' => (None, run(offset, |byte| byte != b'\n' && byte != b'\r')),
            b':' if bytes.get(offset + 1) == Some(&b'=') => (Some(Kind::Punctuation), offset + 2),
            b'(' | b')' | b'[' | b']' | b':' | b'=' | b'@' => (Some(Kind::Punctuation), offset + 1),
            b'%' | b'$' | b'#' | b'^' | b'&' | b'~' => (Some(Kind::Label), run(offset + 1, is_label_character)),
            b'0'..=b'9' | b'-' | b'+' => {
                (Some(Kind::Number), run(offset, |byte| is_label_character(byte) || matches!(byte, b'-' | b'+')))
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => (Some(Kind::Word), run(offset, is_label_character)),
            b'"' => (Some(Kind::Quoted), end_of_quoted(bytes, offset)?),
            _ => return Err((format!("unexpected {:?}", text[offset..].chars().next().unwrap_or_default()), offset)),
        };
        tokens.extend(kind.map(|kind| Token { kind, text: &text[offset..end], offset }));
        offset = end;
    }
    tokens.push(Token { kind: Kind::End, text: "", offset });
    Ok(tokens)
}

fn end_of_quoted(bytes: &[u8], start: usize) -> Result<usize, LexError> {
    let mut offset = start + 1;
    loop {
        match bytes.get(offset) {
            Some(b'"') => return Ok(offset + 1),
            Some(b'\\') => offset += 2,
            Some(b'\n') | None => return Err(("this string has no closing quote".to_owned(), start)),
            Some(_) => offset += 1,
        }
    }
}

/// The bytes that a [`Kind::Quoted`] token stands for, if its escapes are right.
pub(super) fn unquote(quoted: &str) -> Option<Vec<u8>> {
    let mut rest = quoted[1..quoted.len() - 1].bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b'x' => {
                    let mut digit = || char::from(rest.next()?).to_digit(16);
                    u8::try_from(digit()? * 16 + digit()?).ok()?
                }
                escaped @ (b'"' | b'\\') => escaped,
                _ => return None,
            },
            _ => byte,
        });
    }
    Some(bytes)
}
