//! Reads tokens for the generated parsers, and words their errors.

use rustc_hash::FxHashMap;

use super::Text;
use super::lexer::{self, Kind, Token};
use crate::depth::Level;
use crate::{Id, Unit, encoding};

const LONGEST_QUOTE: usize = 40;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl ParseError {
    fn at(text: &str, offset: usize, message: String) -> Self {
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self { line: before.matches('\n').count() + 1, column: before[line_start..].chars().count() + 1, message }
    }
}

pub(crate) type Parsed<T> = Result<T, ParseError>;

/// The start of an enum's variant.
pub(crate) struct Head<'a> {
    pub keyword: &'a str,
    pub has_fields: bool,
    offset: usize,
}

pub(crate) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    position: usize,
    /// Each label's place in its table, found beforehand so that a use may precede the definition.
    labels: FxHashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Parsed<Self> {
        let tokens = lexer::tokens(text).map_err(|(message, offset)| ParseError::at(text, offset, message))?;
        let mut labels = FxHashMap::default();
        let mut counts: FxHashMap<u8, usize> = FxHashMap::default();
        for pair in tokens.windows(2).filter(|pair| pair[0].kind == Kind::Label && pair[1].text == ":=") {
            let count = counts.entry(pair[0].text.as_bytes()[0]).or_default();
            if labels.insert(pair[0].text, *count).is_some() {
                return Err(ParseError::at(text, pair[0].offset, format!("`{}` is defined twice", pair[0].text)));
            }
            *count += 1;
        }
        Ok(Self { text, tokens, position: 0, labels })
    }

    pub(super) fn parse_unit(mut self) -> Parsed<Unit> {
        if !self.take("asr") {
            return Err(self.expected(&format!("`asr {}`, which starts an ASR file", encoding::VERSION)));
        }
        let offset = self.peek().offset;
        encoding::check_version(u32::parse(&mut self)?).map_err(|error| self.error_at(offset, error.to_string()))?;
        let unit = Unit::parse(&mut self)?;
        if self.peek().kind == Kind::End { Ok(unit) } else { Err(self.expected("the end of the file")) }
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.tokens[self.position]
    }

    /// Consumes the next token if it is this word or punctuation.
    pub(super) fn take(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.position += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.take(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// Consumes the next token if it is of this kind and `read` accepts it.
    pub(super) fn token<T>(&mut self, kind: Kind, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let token = self.peek();
        let value = (token.kind == kind).then(|| read(token.text)).flatten().ok_or_else(|| self.expected(what))?;
        self.position += 1;
        Ok(value)
    }

    pub(super) fn label<I: Id>(&mut self) -> Parsed<I> {
        let token = self.peek();
        if token.kind != Kind::Label || !token.text.starts_with(I::SIGIL) {
            return Err(self.expected(&format!("a label that starts with `{}`", I::SIGIL)));
        }
        let index = self.labels.get(token.text).copied();
        let index = index.ok_or_else(|| self.error(format!("`{}` is not defined", token.text)))?;
        self.position += 1;
        Ok(I::from_index(index))
    }

    pub(super) fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.expect("[")?;
        while !self.take("]") {
            item(self)?;
        }
        Ok(())
    }

    pub(crate) fn nested(&self) -> Parsed<Level> {
        Level::enter().map_err(|error| self.error(error.to_string()))
    }

    pub(crate) fn open_named(&mut self, keyword: &str) -> Parsed<()> {
        if self.take("(") && self.take(keyword) { Ok(()) } else { Err(self.expected(&format!("`({keyword} ...)`"))) }
    }

    pub(crate) fn until_close<T>(&mut self, fields: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let node = fields(self)?;
        self.expect(")")?;
        Ok(node)
    }

    pub(crate) fn at_close(&self) -> bool {
        self.peek().text == ")"
    }

    pub(crate) fn head(&mut self, choices: &str) -> Parsed<Head<'a>> {
        let has_fields = self.take("(");
        let Token { kind, text: keyword, offset } = self.peek();
        if kind != Kind::Word {
            return Err(self.expected(&format!("one of {choices}")));
        }
        self.position += 1;
        Ok(Head { keyword, has_fields, offset })
    }

    pub(crate) fn switch(&mut self, key: &str) -> bool {
        self.take(key)
    }

    pub(crate) fn key(&mut self, key: &str) -> bool {
        let found = self.peek().text == key && self.tokens[self.position + 1].text == "=";
        self.position += 2 * usize::from(found);
        found
    }

    pub(crate) fn unknown_head(&self, head: &Head, choices: &str) -> ParseError {
        self.error_at(head.offset, format!("expected one of {choices}; found `{}`", shortened(head.keyword)))
    }

    pub(crate) fn missing_field(&self, keyword: &str, field: &str) -> ParseError {
        self.error(format!("`{keyword}` lacks its {field}"))
    }

    pub(crate) fn surplus_field(&self, keyword: &str) -> ParseError {
        self.expected(&format!("`)` or a key of `{keyword}`"))
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        match self.peek() {
            Token { kind: Kind::End, .. } => self.error(format!("expected {what}, found the end of the file")),
            Token { text, .. } => self.error(format!("expected {what}, found `{}`", shortened(text))),
        }
    }

    pub(super) fn error(&self, message: String) -> ParseError {
        self.error_at(self.peek().offset, message)
    }

    fn error_at(&self, offset: usize, message: String) -> ParseError {
        ParseError::at(self.text, offset, message)
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_QUOTE)]
}
