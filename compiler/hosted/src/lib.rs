//! The hosted route: LLVM → ASR → LLVM, for the units that Clang or Flang generate the code of.
//!
//! [`lift`] reads an unoptimised module with debug information and describes it in ASR. The passes run on that as on any
//! other unit. [`splice`] then adds what they inserted to the module; the module's own code stays as it is. Neither
//! decides what is tracked or trapped.

mod lift;
mod marks;
mod origins;
mod splice;

use typeart_llvm_ir as ir;

pub use lift::{LiftOptions, lift};
pub use marks::remove_marks;
pub use origins::Origins;
pub use splice::{SpliceError, SpliceOutcome, check_only_inserted, splice};
