//! Clang's tree, through `bridge/tree.cpp`. All `unsafe` of this crate is in this module.
//!
//! Handles and texts are valid while the [`Session`] is open. The crate makes them only inside [`crate::import`], and
//! none leaves it.

mod queries;

use std::borrow::Cow;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

pub use queries::setting;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(NonNull<c_void>);
    )*};
}

handles!(
    /// A statement or an expression.
    Node,
    Decl,
    /// With its qualifiers and `typedef` names.
    CType,
    Attr
);

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text {
    data: *const u8,
    size: usize,
}

impl Text {
    pub fn bytes(self) -> &'static [u8] {
        // SAFETY: the bridge yields texts that live as long as the session, and null only with size 0.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }

    pub fn lossy(self) -> Cow<'static, str> {
        String::from_utf8_lossy(self.bytes())
    }

    /// For Clang's own names of things, which are ASCII.
    pub fn word(self) -> &'static str {
        str::from_utf8(self.bytes()).unwrap_or_default()
    }
}

#[repr(C)]
struct List<T> {
    data: *const c_void,
    size: usize,
    item: PhantomData<T>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Position {
    pub file: Text,
    pub line: u32,
    pub column: u32,
    pub system: bool,
}

/// One scalar of a constant.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scalar {
    /// `Integer`, `Real`, `Address` or `LabelDistance`; or `Parts`, the number of an aggregate's parts that follow.
    pub kind: Text,
    low: u64,
    high: u64,
    pub as_double: f64,
    pub is_exact_double: bool,
    pub base_decl: Option<Decl>,
    pub base_expr: Option<Node>,
    pub second_expr: Option<Node>,
}

impl Scalar {
    /// Of the number, or of an address's offset.
    pub fn bits(&self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RealOptions {
    opaque: u64,
    pub contraction: Text,
    pub reassociate: bool,
    pub no_nans: bool,
    pub no_infinities: bool,
    pub no_signed_zeros: bool,
    pub reciprocals: bool,
    pub approximate_functions: bool,
    pub full_complex: bool,
    pub basic_complex: bool,
    /// The rounding mode or the exception flags matter.
    pub strict: bool,
}

/// An LLVM scalar type, or a vector if it has lanes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MachineType {
    pub kind: Text,
    pub bits: u32,
    pub lanes: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arrangement {
    pub kind: Text,
    pub offset: u32,
    pub align: u32,
    piece_count: u32,
    pieces: [MachineType; 2],
}

impl Arrangement {
    pub fn pieces(&self) -> &[MachineType] {
        &self.pieces[..self.piece_count as usize]
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BackendOption {
    pub key: Text,
    pub text: Text,
    pub number: u64,
    pub is_text: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct OffsetStep {
    pub field: Option<Decl>,
    pub index: Option<Node>,
}

/// What a query yields, made from what the bridge returns.
trait Answer {
    type Raw;

    fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! plain_answers {
    ($($ty:ty),*) => {$(
        impl Answer for $ty {
            type Raw = Self;

            fn from_raw(raw: Self) -> Self {
                raw
            }
        }
    )*};
}

plain_answers!(bool, u32, u64, Text, Position, Scalar, RealOptions, Option<Node>, Option<Decl>, Option<CType>);

impl Answer for Decl {
    type Raw = Option<Self>;

    fn from_raw(raw: Option<Self>) -> Self {
        raw.expect("the query holds for this kind of node")
    }
}

impl Answer for CType {
    type Raw = Option<Self>;

    fn from_raw(raw: Option<Self>) -> Self {
        raw.expect("the query holds for this kind of node")
    }
}

impl Answer for &'static str {
    type Raw = Text;

    fn from_raw(raw: Text) -> Self {
        raw.word()
    }
}

impl Answer for String {
    type Raw = Text;

    fn from_raw(raw: Text) -> Self {
        raw.lossy().into_owned()
    }
}

impl<T: Copy> Answer for Vec<T> {
    type Raw = List<T>;

    fn from_raw(raw: List<T>) -> Self {
        // SAFETY: the list holds `size` items of the type that the query declares, until the next query.
        (0..raw.size).map(|index| unsafe { raw.data.cast::<T>().add(index).read_unaligned() }).collect()
    }
}

unsafe extern "C" {
    fn tree_open(compiler: NonNull<c_void>);
    fn tree_close();
    fn tree_remapped(path: Text) -> Text;
    fn tree_arrange(types: *const CType, count: usize, fixed: i32) -> List<Arrangement>;
    fn tree_real_options_within(stmt: Node, outer: u64) -> RealOptions;
}

/// Makes the queries of this thread refer to one compiler instance.
pub struct Session(PhantomData<*const ()>);

impl Session {
    /// # Safety
    /// As for [`crate::import`]. No other session is open on this thread.
    pub unsafe fn open(compiler: NonNull<c_void>) -> Self {
        // SAFETY: the caller vouches for the instance.
        unsafe { tree_open(compiler) };
        Self(PhantomData)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: `open` made this thread's session.
        unsafe { tree_close() }
    }
}

/// A path as `-fdebug-prefix-map` wants it shown.
pub fn remapped(path: Text) -> String {
    // SAFETY: a text exists only while the session is open.
    Answer::from_raw(unsafe { tree_remapped(path) })
}

/// How a result (the first type) and arguments travel. All of them are complete, or `void`.
pub fn arrange(types: &[CType], fixed: Option<u32>) -> Vec<Arrangement> {
    assert!(!types.is_empty(), "the result has a type");
    // SAFETY: handles exist only while the session is open, and the slice is not empty.
    Answer::from_raw(unsafe { tree_arrange(types.as_ptr(), types.len(), fixed.map_or(-1, u32::cast_signed)) })
}

impl Node {
    /// The options inside this block, given those around it.
    pub fn real_options_within(self, outer: RealOptions) -> RealOptions {
        // SAFETY: handles exist only while the session is open.
        unsafe { tree_real_options_within(self, outer.opaque) }
    }
}
