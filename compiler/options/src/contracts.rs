//! The configuration file's contracts, and the sets of them that are shipped. `docs/contracts.md` has the syntax.

use serde_yaml::{Mapping, Value as Yaml};
use typeart_declarations::{Buffer, Contract, Element, ElementType, Formula, Parameter};
use typeart_layout::Scalar;

use crate::file::{self, check_keys, scalar};
use crate::value::{Value, choose};
use crate::{Options, unknown};

const SETS: [(&str, &str); 3] = [
    ("libc", include_str!("../contracts/libc.yaml")),
    ("blas", include_str!("../contracts/blas.yaml")),
    ("hdf5", include_str!("../contracts/hdf5.yaml")),
];

/// The contracts of the sets that an option names.
pub(crate) fn shipped(value: &Value) -> Result<Vec<Contract>, String> {
    let files = match value.boolean() {
        Ok(all) => SETS.iter().filter(|_| all).map(|(_, file)| *file).collect(),
        Err(_) => value.items()?.iter().map(|name| choose(name, &SETS)).collect::<Result<Vec<_>, _>>()?,
    };
    let mut contracts = Vec::new();
    for (_, file) in SETS.iter().filter(|(_, file)| files.contains(file)) {
        contracts
            .extend(file::parse(file.as_bytes())?.contracts.into_iter().map(|it| Contract { shipped: true, ..it }));
    }
    Ok(contracts)
}

/// Each entry is a declaration, or the name of a shipped set.
pub(crate) fn read(options: &mut Options, entries: &[Yaml]) -> Result<(), String> {
    let mut sets = Vec::new();
    for (entry, number) in entries.iter().zip(1..) {
        let outcome = match entry {
            Yaml::Mapping(entry) => declaration(entry).map(|contracts| options.contracts.extend(contracts)),
            name => scalar(name).map(|name| sets.push(name)),
        };
        outcome.map_err(|problem| format!("entry {number}: {problem}"))?;
    }
    options.shipped_contracts = shipped(&Value::List(sets))?;
    Ok(())
}

/// One contract for each function that the entry names.
fn declaration(entry: &Mapping) -> Result<Vec<Contract>, String> {
    check_keys(entry, &["function", "parameters", "let", "if", "reads", "writes"])?;
    let functions = match entry.get("function").ok_or("`function` is missing")? {
        Yaml::Mapping(typed) => typed.iter().map(|(name, ty)| Ok((scalar(name)?, Some(ty)))).collect(),
        names => items(names).map(|names| names.into_iter().map(|name| (name, None)).collect()),
    };
    let functions: Vec<(String, Option<&Yaml>)> = functions.map_err(|problem| format!("function: {problem}"))?;
    if functions.is_empty() {
        return Err("`function` is empty".into());
    }

    let mut written = items(entry.get("parameters").ok_or("`parameters` is missing")?)?;
    if written.is_empty() {
        return Err("`parameters` is empty".into());
    }
    let variadic = written.pop_if(|last| last == "...").is_some();
    let mut names = Names { parameters: Vec::new(), definitions: Vec::new() };
    for text in written {
        let parameter = parameter(&text)?;
        names.check_new(&parameter.name)?;
        names.parameters.push(parameter);
    }
    for (name, formula) in section(entry, "let")? {
        names.check_new(&name)?;
        let formula = names.formula(formula).map_err(|problem| format!("let: {name}: {problem}"))?;
        names.definitions.push((name, formula));
    }
    let condition = names.optional(entry, "if")?.unwrap_or(Formula::Number(1));

    let contract = |(function, ty): (String, Option<&Yaml>)| {
        let mut buffers = Vec::new();
        for access in ["reads", "writes"] {
            for (name, details) in section(entry, access)? {
                let buffer =
                    names.buffer(&name, details, ty).map_err(|problem| format!("{access}: {name}: {problem}"))?;
                let condition = condition.clone().and(buffer.condition);
                buffers.push(Buffer { is_written: access == "writes", condition, ..buffer });
            }
        }
        if buffers.is_empty() {
            return Err("there is nothing under `reads` or `writes`".into());
        }
        Ok(Contract { function, parameters: names.parameters.clone(), variadic, shipped: false, buffers })
    };
    functions.into_iter().map(contract).collect()
}

/// A list, or text with commas.
fn items(list: &Yaml) -> Result<Vec<String>, String> {
    file::option_value(list)?.items()
}

fn section<'y>(entry: &'y Mapping, key: &str) -> Result<Vec<(String, &'y Yaml)>, String> {
    match entry.get(key) {
        None | Some(Yaml::Null) => Ok(Vec::new()),
        Some(Yaml::Mapping(section)) => section.iter().map(|(name, value)| Ok((scalar(name)?, value))).collect(),
        Some(_) => Err(format!("{key}: expected lines of the form `name: ...`")),
    }
}

/// A name, or a declaration as in C. Of its type only `size_t` and pointers to integers mean anything.
fn parameter(text: &str) -> Result<Parameter, String> {
    let declaration = text.split('[').next().unwrap_or(text).trim_end();
    let (ty, name) =
        declaration.split_at(declaration.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || it == '_').len());
    let is_separate = ty.is_empty() || ty.ends_with(|it: char| it.is_whitespace() || "*&".contains(it));
    if !is_separate || !name.starts_with(|first: char| !first.is_ascii_digit()) {
        return Err(format!("parameters: `{text}` must be a name, or a type and a name"));
    }
    let ty = ty.replace(['*', '&'], " * ");
    let mut words: Vec<_> =
        ty.split_whitespace().filter(|word| !["const", "volatile", "restrict", "__restrict"].contains(word)).collect();
    let is_referenced = words.pop_if(|last| *last == "*").is_some();
    let scalar = if let Some(ElementType::Scalar(it)) = ElementType::named(&words.join(" ")) { Some(it) } else { None };
    let referenced_bytes = match scalar {
        Some(Scalar::Signed(bytes) | Scalar::Unsigned(bytes) | Scalar::Char(bytes)) if is_referenced => Some(bytes),
        _ => None,
    };
    Ok(Parameter { name: name.into(), referenced_bytes, is_size: scalar == Some(Scalar::Unsigned(8)) })
}

/// What the formulas of one entry may name.
struct Names {
    parameters: Vec<Parameter>,
    definitions: Vec<(String, Formula)>,
}

impl Names {
    fn all(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|it| it.name.as_str()).chain(self.definitions.iter().map(|(name, _)| name.as_str()))
    }

    fn check_new(&self, name: &str) -> Result<(), String> {
        if self.all().any(|known| known == name) { Err(format!("`{name}` is declared twice")) } else { Ok(()) }
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        self.parameters.iter().position(|it| it.name == name).ok_or_else(|| unknown("parameter", name, self.all()))
    }

    fn formula(&self, text: &Yaml) -> Result<Formula, String> {
        Formula::parse(&scalar(text)?, &|name| match self.definitions.iter().find(|(known, _)| known == name) {
            Some((_, formula)) => Ok(formula.clone()),
            None => self.position(name).map(Formula::Argument),
        })
    }

    fn optional(&self, entry: &Mapping, key: &str) -> Result<Option<Formula>, String> {
        entry.get(key).map(|text| self.formula(text).map_err(|problem| format!("{key}: {problem}"))).transpose()
    }

    fn buffer(&self, name: &str, details: &Yaml, usual_type: Option<&Yaml>) -> Result<Buffer, String> {
        let details = details.as_mapping().ok_or("expected `{type: ..., count: ...}`")?;
        check_keys(details, &["type", "count", "run", "stride", "if"])?;
        let or_one = |key| Ok::<_, String>(self.optional(details, key)?.unwrap_or(Formula::Number(1)));
        let run = or_one("run")?;
        let ty = details.get("type").or(usual_type).ok_or("`type` is missing")?;
        Ok(Buffer {
            argument: self.position(name)?,
            is_written: false,
            condition: or_one("if")?,
            count: or_one("count")?,
            stride: self.optional(details, "stride")?.unwrap_or_else(|| run.clone()),
            run,
            element: self.element(ty).map_err(|problem| format!("type: {problem}"))?,
        })
    }

    fn element(&self, ty: &Yaml) -> Result<Element, String> {
        let Yaml::Mapping(choice) = ty else { return element_type(ty).map(Element::Fixed) };
        if choice.contains_key("hdf5") {
            check_keys(choice, &["hdf5", "memory", "file"])?;
            let id = |key| self.optional(choice, key)?.ok_or(format!("`{key}` is missing"));
            return Ok(Element::Hdf5([id("hdf5")?, id("memory")?, id("file")?]));
        }
        let by = self.optional(choice, "by")?.ok_or("`by` is missing")?;
        let case = |(value, ty): (&Yaml, &Yaml)| {
            let text = scalar(value)?;
            match self.formula(value) {
                Ok(Formula::Number(number)) => Ok((number, element_type(ty)?)),
                _ => Err(format!("`{text}` must be a number; give an enumerator its value under `let`")),
            }
        };
        let cases = choice.iter().filter(|(key, _)| *key != "by").map(case).collect::<Result<Vec<_>, _>>()?;
        if cases.is_empty() { Err("there is no `VALUE: TYPE`".into()) } else { Ok(Element::Chosen { by, cases }) }
    }
}

fn element_type(name: &Yaml) -> Result<ElementType, String> {
    let name = scalar(name)?;
    ElementType::named(&name).ok_or_else(|| {
        format!("{} (a record is written `struct {name}`)", unknown("type", &name, ElementType::scalar_names()))
    })
}
