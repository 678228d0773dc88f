//! Writes the text form and decides its spaces and lines.

use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;

use super::{Text, labels};
use crate::{Id, Location, Unit, encoding};

/// Deeper lines are not indented further, or a long `else if` chain would take quadratic space.
const DEEPEST_INDENT: usize = 32;

pub(crate) struct Printer {
    text: String,
    labels: FxHashMap<char, Vec<String>>,
    indent: usize,
    open_nodes: usize,
    pub(super) shows_locations: bool,
}

impl Printer {
    pub(super) fn new(unit: &Unit, shows_locations: bool) -> Self {
        Self { text: String::new(), labels: labels::of_unit(unit), indent: 0, open_nodes: 0, shows_locations }
    }

    pub(super) fn print_unit(mut self, unit: &Unit) -> String {
        self.write(format_args!("asr {}\n", encoding::VERSION));
        unit.print(&mut self);
        self.text + "\n"
    }

    pub(super) fn write(&mut self, text: impl Display) {
        write!(self.text, "{text}").expect("a string takes any text");
    }

    pub(crate) fn word(&mut self, word: &str) {
        self.text.push_str(word);
    }

    pub(crate) fn open(&mut self, keyword: &str) {
        self.text.push('(');
        self.text.push_str(keyword);
        self.open_nodes += 1;
    }

    pub(crate) fn close(&mut self) {
        self.text.push(')');
        self.open_nodes -= 1;
    }

    pub(crate) fn positional(&mut self, value: &impl Text) {
        self.before_field();
        value.print(self);
    }

    pub(crate) fn switch(&mut self, key: &str, on: bool) {
        if on {
            self.before_field();
            self.word(key);
        }
    }

    pub(crate) fn option(&mut self, key: &str, value: &Option<impl Text>) {
        if let Some(value) = value {
            self.keyed(key, value);
        }
    }

    pub(crate) fn defaulted<T: Text + Default + PartialEq + 'static>(&mut self, key: &str, value: &T) {
        let hidden = !self.shows_locations && (value as &dyn std::any::Any).is::<Location>();
        if !hidden && *value != T::default() {
            self.keyed(key, value);
        }
    }

    fn keyed(&mut self, key: &str, value: &impl Text) {
        self.before_field();
        self.word(key);
        self.text.push('=');
        value.print(self);
    }

    /// The unit's own fields each start a line.
    fn before_field(&mut self) {
        if self.open_nodes == 1 { self.new_line() } else { self.text.push(' ') }
    }

    fn new_line(&mut self) {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n("  ", self.indent.min(DEEPEST_INDENT)));
    }

    pub(super) fn list<T>(&mut self, items: impl Iterator<Item = T>, own_lines: bool, print: impl Fn(T, &mut Self)) {
        self.text.push('[');
        self.indent += 1;
        for (index, item) in items.enumerate() {
            if own_lines {
                self.new_line();
            } else if index > 0 {
                self.text.push(' ');
            }
            print(item, self);
        }
        self.indent -= 1;
        self.text.push(']');
    }

    pub(super) fn label<I: Id>(&mut self, id: I) {
        self.text.push(I::SIGIL);
        match self.labels[&I::SIGIL].get(id.index()) {
            Some(label) => self.text.push_str(label),
            None => self.write(format_args!("missing.{}", id.index())),
        }
    }

    pub(super) fn quoted(&mut self, bytes: &[u8]) {
        self.text.push('"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.write(format_args!("\\{}", char::from(byte))),
                b'\n' => self.word("\\n"),
                b' '..=b'~' => self.text.push(char::from(byte)),
                _ => self.write(format_args!("\\x{byte:02x}")),
            }
        }
        self.text.push('"');
    }
}
