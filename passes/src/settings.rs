//! What the user asked the passes for.

use typeart_asr::{Linkage, Linking};

use crate::{Allocator, Contract, Deallocator};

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
    pub bounds: bool,
    /// After an index that is out of bounds the program goes on.
    pub bounds_recover: bool,
    pub races: bool,
    pub uninitialised: bool,
    pub contracts: Vec<Contract>,
    /// The optimising passes and the changes of form that were asked for, by name.
    pub extra_passes: Vec<String>,
    /// The unit will be printed as C for another compiler.
    pub prints_c: bool,
    /// It may go into a shared library.
    pub is_for_library: bool,
}

impl Settings {
    /// Whether the linker or the loader may put another definition in the place of the unit's.
    pub fn may_replace(&self, linking: &Linking) -> bool {
        match linking.linkage {
            Linkage::External => !linking.resolves_locally && (self.is_for_library || self.prints_c),
            linkage => linkage == Linkage::Weak,
        }
    }

    pub fn tracks(&self) -> bool {
        self.heap || self.stack || self.global
    }

    /// Whether a pass makes the program's own loads and stores ask the runtime, and perhaps report.
    pub fn checks_accesses(&self) -> bool {
        self.bounds || self.races
    }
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
            bounds: false,
            bounds_recover: false,
            races: false,
            uninitialised: false,
            contracts: Vec::new(),
            extra_passes: Vec::new(),
            prints_c: false,
            is_for_library: false,
        }
    }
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
