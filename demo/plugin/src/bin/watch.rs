//! Calls `watch(name, value)` whenever a variable of the type `double` is assigned.

use std::process::ExitCode;

use typeart_behaviours::asr::{Expr, RealFormat, Type, TypeTable};
use typeart_behaviours::{Answer, Behaviour, Handler, Outcome, Site, Variable, plugin};

struct Doubles;

impl Behaviour for Doubles {
    fn claim(&self, variable: &Variable, types: &TypeTable) -> Option<Box<dyn Handler>> {
        let is_double = types[variable.ty] == Type::Real(RealFormat::Double);
        is_double.then(|| Box::new(Watched(variable.clone())) as _)
    }
}

struct Watched(Variable);

impl Handler for Watched {
    fn assign(&mut self, site: &mut Site, _assignment: &mut Expr) -> Outcome {
        let name = site.text(&self.0.name);
        let value = site.load(&site.variable(self.0.symbol));
        let call = site.call("watch", vec![name, value]);
        site.after(call);
        Ok(Answer::Handled)
    }
}

fn main() -> ExitCode {
    plugin::behaviours(&[&Doubles])
}
