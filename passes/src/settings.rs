//! What the user asked the passes for.

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub heap: bool,
    pub stack: bool,
    pub global: bool,
    /// Drop the variables that provably never reach the target API.
    pub call_filter: bool,
    /// A glob for the names of the target API's functions.
    pub target_api: String,
    /// Drop pointer variables on the stack, unless their own address is seen to reach the target API.
    pub filter_pointer_alloca: bool,
    pub allocators: Vec<Allocator>,
    pub deallocators: Vec<Deallocator>,
    pub traps: Traps,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heap: true,
            stack: true,
            global: true,
            call_filter: false,
            target_api: "*MPI_*".into(),
            filter_pointer_alloca: true,
            allocators: Vec::new(),
            deallocators: Vec::new(),
            traps: Traps::default(),
        }
    }
}

/// An allocator in a library that is compiled without tracking. Arguments are counted from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocator {
    pub function: String,
    /// The argument with the size in bytes, of one element if there is a `count`.
    pub size: usize,
    pub count: Option<usize>,
    /// The argument through which the block's address is stored. Without one, the address is returned.
    pub result: Option<usize>,
    /// The argument with the block that the new one replaces, as with `realloc`.
    pub replaces: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deallocator {
    pub function: String,
    /// The argument with the block, counted from 0.
    pub pointer: usize,
}

/// Which arithmetic faults trap, and where. By default, none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traps {
    pub signed: bool,
    pub divide: bool,
    pub shift: bool,
    pub unsigned: bool,
    pub truncation: bool,
    pub float_cast: bool,
    /// After a trap the program goes on.
    pub recover: bool,
    /// Any signed value may be shifted left, as under `-fwrapv`.
    pub signed_shifts_wrap: bool,
    /// Globs for the names of functions that get no traps.
    pub exempt_functions: Vec<String>,
    /// Globs for the paths of files that get no traps.
    pub exempt_files: Vec<String>,
    /// System headers get traps too.
    pub system_headers: bool,
}

impl Traps {
    pub fn any(&self) -> bool {
        self.signed || self.divide || self.shift || self.unsigned || self.truncation || self.float_cast
    }
}
