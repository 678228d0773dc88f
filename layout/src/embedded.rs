//! The table of types and sites that each object file carries.
//!
//! A table is plain bytes without relocations: a header, then a [`postcard`] body. The linker joins the tables of all
//! objects in the section [`SECTION`].

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Language, Shape, Type};

/// The ELF section that holds the tables.
pub const SECTION: &str = "typeart_layouts";
/// The ELF section that lists the folders given with `-isystem`, each ended by a null byte, for reports.
pub const LIBRARY_FOLDERS_SECTION: &str = ".typeart_library_folders";

const MAGIC: &[u8; 8] = b"TYPEART\0";
const VERSION: u32 = 1;

/// Types nested deeper are refused, which bounds every recursion over a decoded type.
const MAX_DEPTH: u32 = 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the embedded layouts are damaged")]
    Damaged,
    #[error("the embedded layouts have format {0}, but this version of typeart-rs reads only format {VERSION}")]
    Version(u32),
    #[error("an embedded type is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

/// What happens at a site. The order of the variants is part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SiteKind {
    Heap,
    Stack,
    Global,
    ThreadLocal,
    /// Memory is freed, or gets a type.
    Use,
    /// Memory gets a type for one element only.
    Header,
    Trap(Trap),
    /// Like `Heap`, in a system header. The place that counts is that of the user's call.
    LibraryHeap,
    LibraryFree,
    /// Like `Heap`, for `mmap`.
    Pages,
    /// Like `Heap`, for a rank's part of a shared window.
    WindowPart,
    /// Like `Heap`, for the value of an expression.
    Temporary,
    /// Like `Heap`, for a contiguous copy of an array section.
    SectionCopy,
    /// A pointer to the site's type, or a raw one, is an argument of a call.
    Passed,
    /// The raw pointer that one call has returned is an argument of another.
    Returned,
}

/// An arithmetic check. Strings are indices into its [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trap {
    pub fault: Fault,
    /// Empty for a conversion.
    pub operator: u32,
    pub left: Operand,
    pub right: Option<Operand>,
    pub result_name: u32,
    pub result_bits: u32,
    pub recover: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fault {
    Overflow,
    Divide,
    Shift,
    Truncation,
    FloatCast,
}

/// How to read the 128 bits in which an operand reaches the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Signed,
    Unsigned,
    /// The low half holds a `double`.
    Real,
}

/// A place in the source that calls the runtime. Strings and types are indices into its [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub kind: SiteKind,
    pub ty: Option<u32>,
    /// The variable's name.
    pub name: Option<u32>,
    pub constant: bool,
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A decoded table. Every index in `sites` is in range.
#[derive(Debug)]
pub struct Table {
    pub language: Language,
    /// Each type comes after its parts.
    pub types: Vec<Type>,
    pub strings: Vec<String>,
    pub sites: Vec<Site>,
}

#[derive(Default, Serialize, Deserialize)]
struct Body {
    language: Language,
    shapes: Vec<Shape<u32>>,
    strings: Vec<String>,
    sites: Vec<Site>,
}

/// Collects a table, storing equal types and strings once.
#[derive(Default)]
pub struct TableBuilder {
    body: Body,
    types: HashMap<Type, u32>,
    strings: HashMap<String, u32>,
}

impl TableBuilder {
    pub fn new(language: Language) -> Self {
        Self { body: Body { language, ..Body::default() }, ..Self::default() }
    }

    pub fn add_type(&mut self, ty: &Type) -> u32 {
        if let Some(&index) = self.types.get(ty) {
            return index;
        }
        let shape = ty.shape().map_parts(|part| Some(self.add_type(part)));
        let index = self.body.shapes.len() as u32;
        self.body.shapes.extend(shape);
        self.types.insert(ty.clone(), index);
        index
    }

    pub fn add_string(&mut self, text: &str) -> u32 {
        if let Some(&index) = self.strings.get(text) {
            return index;
        }
        let index = self.body.strings.len() as u32;
        self.body.strings.push(text.to_owned());
        self.strings.insert(text.to_owned(), index);
        index
    }

    pub fn add_site(&mut self, site: Site) -> u32 {
        self.body.sites.push(site);
        self.body.sites.len() as u32 - 1
    }

    pub fn site_count(&self) -> u32 {
        self.body.sites.len() as u32
    }

    /// Every type added so far and all their parts, in no particular order.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.types.keys()
    }

    pub fn encode(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(&self.body).expect("a table has a serial form");
        [MAGIC.as_slice(), &VERSION.to_le_bytes(), &(body.len() as u32).to_le_bytes(), &body].concat()
    }
}

impl Table {
    /// Decodes the table at the start of `bytes`, and returns what follows it too.
    pub fn decode(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        let (body, rest) = split_body(bytes)?;
        let Body { language, shapes, strings, sites } = postcard::from_bytes(body).map_err(|_| Error::Damaged)?;
        let types = build_types(&shapes)?;
        let is_string = |index: u32| (index as usize) < strings.len();
        let is_type = |index: u32| (index as usize) < types.len();
        let is_whole = |site: &Site| {
            let trap_is_whole = match site.kind {
                SiteKind::Trap(trap) => is_string(trap.operator) && is_string(trap.result_name),
                _ => true,
            };
            trap_is_whole && is_string(site.file) && site.name.is_none_or(is_string) && site.ty.is_none_or(is_type)
        };
        if !sites.iter().all(is_whole) {
            return Err(Error::Damaged);
        }
        Ok((Self { language, types, strings, sites }, rest))
    }
}

fn split_body(bytes: &[u8]) -> Result<(&[u8], &[u8]), Error> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(Error::Damaged)?;
    let (version, rest) = rest.split_first_chunk().ok_or(Error::Damaged)?;
    let (length, rest) = rest.split_first_chunk().ok_or(Error::Damaged)?;
    match u32::from_le_bytes(*version) {
        VERSION => rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(Error::Damaged),
        other => Err(Error::Version(other)),
    }
}

fn build_types(shapes: &[Shape<u32>]) -> Result<Vec<Type>, Error> {
    let mut types: Vec<Type> = Vec::with_capacity(shapes.len());
    let mut depths: Vec<u32> = Vec::with_capacity(shapes.len());
    for shape in shapes {
        let mut depth = 0;
        let shape = shape.map_parts(|&part| {
            depth = depth.max(depths.get(part as usize)? + 1);
            types.get(part as usize).cloned()
        });
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        types.push(Type::new(shape.ok_or(Error::Damaged)?));
        depths.push(depth);
    }
    Ok(types)
}

/// The distinct types in the contents of a [`SECTION`], in the order of their hashes.
pub fn types_in_section(mut section: &[u8]) -> Result<Vec<Type>, Error> {
    let mut types = Vec::new();
    // A linker may pad between the tables.
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        let (table, rest) = Table::decode(&section[start..])?;
        types.extend(table.types);
        section = rest;
    }
    types.sort_by_key(Type::content_hash);
    types.dedup();
    Ok(types)
}

/// One type as bytes, for passing it between shared libraries.
pub fn encode_type(ty: &Type) -> Vec<u8> {
    let mut table = TableBuilder::default();
    table.add_type(ty);
    table.encode()
}

/// The reverse of [`encode_type`].
pub fn decode_type(bytes: &[u8]) -> Result<Type, Error> {
    Table::decode(bytes)?.0.types.pop().ok_or(Error::Damaged)
}
