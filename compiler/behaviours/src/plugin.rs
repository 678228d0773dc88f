//! The `main` of a program for `--typeart-plugin`: a unit comes on standard input, and goes back on standard output.

use std::error::Error;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use typeart_asr::encoding::{self, Form};
use typeart_asr::{Unit, with_deep_stack};

use crate::{Behaviour, apply};

/// Applies behaviours. Their errors are printed like a compiler's.
pub fn behaviours(behaviours: &[&(dyn Behaviour + Sync)]) -> ExitCode {
    pass(|unit| {
        let behaviours: Vec<&dyn Behaviour> = behaviours.iter().map(|behaviour| *behaviour as _).collect();
        apply(unit, &behaviours)
            .map_err(|errors| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n").into())
    })
}

/// Runs any pass, and answers in the form that the unit came in.
pub fn pass(run: impl FnOnce(&mut Unit) -> Result<(), Box<dyn Error>> + Send) -> ExitCode {
    let serve = || -> Result<(), Box<dyn Error>> {
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input)?;
        let mut unit = encoding::decode(&input)?;
        run(&mut unit)?;
        let mut output = io::stdout().lock();
        output.write_all(&encoding::encode(&unit, Form::of(&input)))?;
        Ok(output.flush()?)
    };
    with_deep_stack(|| match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    })
}
