//! `typeart types`: the layouts that a program or a types file holds.

use super::print;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io::Write};
use typeart_layout::ids::{self, Catalog, Entry};
use typeart_layout::{elf, types_file};
use typeart_report::sink;

#[derive(Args)]
pub struct Options {
    /// One types file; or programs, libraries, object files and archives
    #[arg(value_name = "FILE", default_value = "types.yaml", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Show only the types whose name matches, like `cell` or `std::vector*`
    #[arg(long, value_name = "GLOB", conflicts_with_all = ["yaml", "output"])]
    name: Option<glob::Pattern>,
    /// Print a types file instead of tables
    #[arg(long)]
    yaml: bool,
    /// Write a types file with exactly these types
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
}

pub fn types(options: &Options) -> Result<u8> {
    let catalog = load(&options.files)?;
    match &options.output {
        Some(path) => write(path, &catalog).with_context(|| format!("cannot write {}", path.display()))?,
        None if options.yaml => print(&types_file::render(&catalog))?,
        None => print(&tables(&catalog, options.name.as_ref()))?,
    }
    Ok(0)
}

fn load(files: &[PathBuf]) -> Result<Catalog> {
    let mut types = Vec::new();
    for file in files {
        match elf::types_in(file) {
            Err(elf::Error::NotElf) => {
                ensure!(files.len() == 1, "{} is not an ELF file, and a types file must stand alone", file.display());
                return Ok(types_file::read(file)?);
            }
            found => types.extend(found.with_context(|| format!("cannot read {}", file.display()))?),
        }
    }
    ensure!(!types.is_empty(), "{} carries no layouts; was it built with the typeart-* wrappers?", files[0].display());
    Ok(Catalog::of(&types))
}

fn write(path: &Path, catalog: &Catalog) -> Result<()> {
    let text = types_file::render(catalog);
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if !path.is_file() {
        return Ok(fs::write(path, text)?);
    }
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(path.metadata()?.permissions().mode()))?;
    if let Err(types_file::Error::Damaged { problem, .. }) = types_file::read(&path) {
        let kept = path.with_added_extension("damaged");
        fs::hard_link(&path, &kept)
            .with_context(|| format!("it is damaged, and cannot be kept as {}", kept.display()))?;
        sink::warn(format_args!("{}: {problem}; it is kept as {}", path.display(), kept.display()));
    }
    Ok(draft.persist(path).map(drop)?)
}

fn tables(catalog: &Catalog, wanted: Option<&glob::Pattern>) -> String {
    let is_wanted = |entry: &&Entry| {
        let names = [entry.name.as_str(), split_name(entry).1, &title(entry)];
        wanted.is_none_or(|glob| names.iter().any(|name| glob.matches(name)))
    };
    let mut entries: Vec<_> = catalog.entries().filter(is_wanted).collect();
    entries.sort_by_key(|entry| split_name(entry).1);
    let tables: Vec<_> = entries.into_iter().map(|entry| table(entry, catalog)).collect();
    if tables.is_empty() { "no struct, class, union or derived type\n".to_owned() } else { tables.join("\n") }
}

/// The keyword and the name in `struct.cell`.
fn split_name(entry: &Entry) -> (&str, &str) {
    entry.name.split_once('.').unwrap_or(("", &entry.name))
}

fn title(entry: &Entry) -> String {
    let (keyword, name) = split_name(entry);
    format!("{keyword} {name}").trim_start().to_owned()
}

fn table(entry: &Entry, catalog: &Catalog) -> String {
    let mut members: Vec<_> = (0..entry.offsets.len()).map(|index| member(entry, index, catalog)).collect();
    members.sort_by_key(|row| row.offset);
    let (mut rows, mut end, mut padding) = (Vec::new(), 0, 0);
    // The last row only marks the end, so that padding before it is found like any other.
    for row in members.into_iter().chain([Row { offset: entry.extent, size: 0, text: String::new() }]) {
        if row.offset > end {
            padding += row.offset - end;
            rows.push(Row { offset: end, size: row.offset - end, text: "(padding)".to_owned() });
        }
        end = end.max(row.offset.saturating_add(row.size));
        rows.push(row);
    }
    rows.pop();
    let heading = format!("{}: {} bytes, {padding} of them padding (id {})", title(entry), entry.extent, entry.id);
    let lines = rows.iter().map(|row| format!("{:>8} {:>6}  {}", row.offset, row.size, row.text));
    let lines = [heading, "  offset   size  member".to_owned()].into_iter().chain(lines);
    lines.map(|line| line.replace(char::is_control, "\u{fffd}") + "\n").collect()
}

struct Row {
    offset: u64,
    size: u64,
    text: String,
}

fn member(entry: &Entry, index: usize, catalog: &Catalog) -> Row {
    let (id, count) = (entry.types[index], entry.sizes[index]);
    let builtin = ids::builtin(id).map(|(name, scalar)| (name.to_string_lossy().into_owned(), scalar.size()));
    let (element, size) = builtin
        .or_else(|| catalog.get(id).map(|inner| (title(inner), inner.extent)))
        .unwrap_or(("unknown".to_owned(), 0));
    let folded = || if count == 1 { element.clone() } else { format!("{element}[{count}]") };
    let kind = entry.kinds.get(index).cloned().unwrap_or_else(folded);
    let text = match entry.members.get(index).filter(|name| !name.is_empty()) {
        Some(name) => format!("{name}: {kind}"),
        None => kind,
    };
    Row { offset: entry.offsets[index], size: size.saturating_mul(count), text }
}
