//! The names in the source statement of a call.
//!
//! Debug information cannot say whether a variable is alive: an optimised function keeps unnamed temporaries in the
//! slots of variables that it has not begun to use, and a pointer keeps its value after `free`. A variable that the
//! call names is alive. The text only picks among variables, and types come from debug information alone.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_layout::Language;

/// The bodies by name.
pub type Macros = FxHashMap<String, String>;

/// Fortran's is in lower case.
pub struct Statement {
    /// Each name, and whether a subscript follows it.
    names: FxHashMap<String, bool>,
    /// Those of them that are not only a member's.
    variables: FxHashSet<String>,
    /// Those that follow `.`, `->` or `%`.
    members: FxHashSet<String>,
    /// Without blanks.
    text: String,
    language: Language,
    macros: Macros,
    /// For one argument: its text without what stands in subscripts.
    pub spine: String,
    /// It is the value of an expression, which lies in a temporary.
    pub is_value: bool,
}

impl Statement {
    pub fn names(&self, name: &str) -> bool {
        self.names.contains_key(name)
    }

    pub fn names_variable(&self, name: &str) -> bool {
        self.variables.contains(name)
    }

    pub fn names_member(&self, name: &str) -> bool {
        self.members.contains(name)
    }

    /// The variable, if all that it says is `&variable`.
    pub fn address_taken(&self) -> Option<&str> {
        self.text.strip_prefix('&').filter(|name| name.chars().all(is_in_name))
    }

    /// One argument by itself. Its subscripts name nothing, since they do not lead to its memory.
    pub fn narrowed(&self, procedure: &str, position: usize) -> Option<Self> {
        let is_fortran = self.language == Language::Fortran;
        let procedure = if is_fortran { procedure.to_lowercase() } else { procedure.into() };
        let argument = self.argument(&procedure, position).filter(|text| !is_fortran || !text.contains('='))?;
        let brackets = if is_fortran { ['(', ')'] } else { ['[', ']'] };
        let spine = without_subscripts(argument, brackets);
        let is_value = match is_fortran {
            true => !spine.starts_with(char::is_alphabetic) || spine.contains(|c| !is_in_name(c) && !"%()".contains(c)),
            false => self.language == Language::C && spine.contains("){"),
        };
        let expanded = without_subscripts(&with_bodies(&spine, &self.macros), brackets);
        Some(Self { is_value, spine, ..Self::naming(argument, &expanded, self.language) })
    }

    pub fn indexes(&self, name: &str) -> bool {
        self.names.get(name) == Some(&true)
    }

    /// Whether it has the name only in front of members, as in `s->n` and `s(i)%u`, and calls no method of it.
    pub fn only_selects_from(&self, name: &str) -> bool {
        let selects = |rest: &str| {
            let mut depth = 0;
            let rest = rest.trim_start_matches(|c| {
                let before = depth;
                depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
                depth > 0 || before > 0
            });
            let member = rest.strip_prefix('.').or(rest.strip_prefix("->"));
            rest.starts_with('%') || member.is_some_and(|it| !it.trim_start_matches(is_in_name).starts_with(['(', '<']))
        };
        let sides = self.text.match_indices(name).map(|(at, _)| (&self.text[..at], &self.text[at + name.len()..]));
        let mut uses = sides.filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name));
        self.names(name) && uses.all(|(_, after)| selects(after))
    }

    /// The text of an argument, if the statement calls this procedure once.
    pub fn argument(&self, procedure: &str, position: usize) -> Option<&str> {
        let [_, arguments] = self.text.split(&format!("{procedure}(")).collect::<Vec<_>>()[..] else { return None };
        let mut depth = 0;
        let is_separator = |character| {
            depth += i32::from(matches!(character, '(' | '[' | '{')) - i32::from(matches!(character, ')' | ']' | '}'));
            character == ',' && depth == 0 || depth < 0
        };
        arguments.split(is_separator).nth(position)
    }

    /// Whether it has a cast to a pointer to anything but `void` or `char`, or an argument such as `work.as<float>()`.
    pub fn converts(&self) -> bool {
        let is_typed_member = |(end, _)| {
            let method = self.text[..end].rsplit_once('<')?.0.trim_end_matches(is_in_name);
            let object = method.strip_suffix('.').or(method.strip_suffix("->"))?;
            Some(object.trim_end_matches(is_in_name).ends_with(['(', ',']))
        };
        let mut casts = self.text.match_indices("*)").chain(self.text.match_indices("*>("));
        let is_raw = |end| ["void", "char"].iter().any(|raw| self.text[..end].trim_end_matches("const").ends_with(raw));
        let is_const_cast = |end| self.text[..end].rsplit_once('<').is_some_and(|(it, _)| it.ends_with("const_cast"));
        casts.any(|(end, cast)| !(is_raw(end) || cast == "*>(" && is_const_cast(end)))
            || self.text.match_indices(">(").any(|it| is_typed_member(it) == Some(true))
    }

    /// Whether an argument gives a type to a macro or a template, as `AS(int, work)` and `arena.take<int>(n)` do.
    pub fn gives_type_to(&self, procedure: &str, position: usize) -> bool {
        const NUMBERS: [&str; 8] = ["int", "long", "short", "unsigned", "float", "double", "complex", "_t"];
        let Some(argument) = self.argument(procedure, position) else { return false };
        let is_type = |(start, name): (usize, &str)| {
            let (before, after) = (&argument[..start], &argument[start + name.len()..]);
            let is_cast = before.rsplit_once('<').is_some_and(|(it, _)| it.ends_with("_cast"));
            after.starts_with(',')
                || after.starts_with(')') && before.ends_with(',')
                || after.starts_with(">(") && !is_cast
        };
        NUMBERS.iter().flat_map(|name| argument.match_indices(name)).any(is_type)
    }

    pub fn new(text: &str, language: Language, macros: Macros) -> Self {
        let expanded = with_bodies(&without_targets(text), &macros);
        Self { macros, ..Self::naming(text, &expanded, language) }
    }

    fn naming(text: &str, naming: &str, language: Language) -> Self {
        let (mut names, mut variables, mut members) =
            <(FxHashMap<String, bool>, FxHashSet<_>, FxHashSet<_>)>::default();
        let selectors: &[&str] = if language == Language::Fortran { &["%"] } else { &[".", "->"] };
        // Other statements may share the lines.
        let has_calls = naming.contains('(');
        for call in naming.split(';').filter(|part| part.contains(['(', ')']) || !has_calls) {
            let mut start = 0;
            for piece in call.split_inclusive(|c| !is_in_name(c)) {
                let name = piece.trim_end_matches(|c| !is_in_name(c));
                let is_member = selectors.iter().any(|it| call[..start].trim_end().ends_with(it));
                if is_member { &mut members } else { &mut variables }.insert(name.to_owned());
                *names.entry(name.to_owned()).or_default() |= piece.ends_with('[');
                start += piece.len();
            }
        }
        names.remove("");
        let (macros, spine, is_value) = Default::default();
        Self { names, variables, members, text: text.split_whitespace().collect(), language, macros, spine, is_value }
    }
}

pub fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// What is assigned a call's result is not alive during that call.
fn without_targets(text: &str) -> String {
    let mut kept = String::new();
    for (at, character) in text.char_indices() {
        if character == '=' && !text[at + 1..].starts_with('=') && !text[..at].ends_with(['=', '!', '<', '>', '/']) {
            let mut depth = 0;
            let before = kept.trim_end().trim_end_matches(|c| {
                depth += i32::from(matches!(c, ')' | ']'));
                let belongs = depth > 0 || is_in_name(c) || matches!(c, '.' | '%' | '-' | '>');
                depth -= i32::from(matches!(c, '(' | '['));
                belongs
            });
            kept.truncate(before.len());
        }
        kept.push(character);
    }
    kept
}

/// The text, and behind it the bodies of the macros that it uses.
fn with_bodies(text: &str, macros: &Macros) -> String {
    let bodies = text.split(|c| !is_in_name(c)).filter_map(|name| macros.get(name));
    bodies.fold(text.to_owned(), |text, body| format!("{text} ({body})"))
}

/// What is left when all that stands between such brackets is taken out.
fn without_subscripts(text: &str, [open, close]: [char; 2]) -> String {
    let mut depth = 0;
    let is_outside = |&c: &char| {
        depth -= i32::from(c == close);
        let is_outside = depth == 0;
        depth += i32::from(c == open);
        is_outside
    };
    text.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, language: Language) -> String {
        let Statement { names, .. } = Statement::new(text, language, Macros::default());
        let mut names: Vec<_> =
            names.into_iter().map(|(name, is_indexed)| name + if is_indexed { "[" } else { "" }).collect();
        names.sort();
        names.join(" ")
    }

    #[test]
    fn a_member_or_another_statement_names_no_variable() {
        let statement = Statement::new("f(grid.cells, p->n); long later = 1;", Language::Cxx, Macros::default());
        assert_eq!(["grid", "cells", "n", "later"].map(|it| statement.names_variable(it)), [true, false, false, false]);
    }

    #[test]
    fn an_object_is_used_as_a_whole_by_an_accessor_or_a_method() {
        let selects = |text: &str| Statement::new(text, Language::Cxx, Macros::default()).only_selects_from("s");
        assert!(selects("f(data(s->owners), s[g(i)].n, sum);"));
        assert!(!selects("f(data(s), s->n);") && !selects("f(s.data(), s.n);") && !selects("f(t);"));
    }

    #[test]
    fn what_is_assigned_is_not_named() {
        assert_eq!(names("if (a == b) s->n[i] = f(c >= d);", Language::C), "a b c d f if");
        assert_eq!(names("s(i)%n = f(count=c, d /= e)", Language::Fortran), "c d e f");
    }

    #[test]
    fn an_argument_names_what_leads_to_its_memory() {
        let narrowed = |text: &str, language| {
            let macros = Macros::from_iter([("U".into(), "s->u[i]".into())]);
            let argument = Statement::new(text, language, macros).narrowed("F", 1).unwrap();
            (["s", "u", "i", "n"].map(|name| argument.names(name)), argument.is_value)
        };
        assert_eq!(narrowed("F(n, row(&s->u[i]), n);", Language::C), ([true, true, false, false], false));
        assert_eq!(narrowed("call f(n, s(i)%u(1:n))", Language::Fortran), ([true, true, false, false], false));
        assert_eq!(narrowed("F(n, &U(0), n);", Language::C), ([true, true, false, false], false));
        assert!(narrowed("call f(n, u(i)**2)", Language::Fortran).1 && narrowed("F(n, (int[]){1, 2});", Language::C).1);
    }

    #[test]
    fn only_a_cast_to_a_typed_pointer_converts() {
        let converts = |text: &str| Statement::new(text, Language::Cxx, Macros::default()).converts();
        assert!(converts("f((int *)work);") && converts("f(reinterpret_cast<int *>(p + 1));"));
        assert!(converts("f(work.as<float>(n));") && !converts("comm.send<float>(values);"));
        assert!(!converts("f(const_cast<float *>(p));"));
        assert!(!converts("f((void const *)p, (char *)q, p + (n * 2));"));
    }

    #[test]
    fn only_the_buffers_argument_can_give_it_a_type() {
        let gives = |text: &str| Statement::new(text, Language::Cxx, Macros::default()).gives_type_to("f", 0);
        assert!(gives("f(AS(int, work));") && gives("f(AS(work, float));") && gives("f(arena.take<int32_t>(n));"));
        assert!(!gives("f(&a[(size_t)i + static_cast<int>(j)], type_of<double>());"));
    }
}
