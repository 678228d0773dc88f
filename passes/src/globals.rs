//! The pass `global`: lists the statics that the unit defines and that need tracking.
//!
//! ```text
//! double halo[8];                      double halo[8];
//! static int steps;              =>    static int steps;        // its address is never taken
//!                                      tracked_statics: halo
//! ```

use typeart_asr::*;

use crate::Error;
use crate::manager::Context;
use crate::selection::select;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let is_defined_here = |variable: &SymbolId| {
        unit.symbols[*variable].linking().is_some_and(|linking| linking.linkage != Linkage::InlineOnly)
    };
    let defined = unit.data.iter().map(|data| data.symbol).filter(is_defined_here);
    let selected = defined.filter(|variable| select(unit, context, *variable));
    unit.tracked_statics = selected.map(|variable| TrackedStatic { variable }).collect();
    Ok(())
}
