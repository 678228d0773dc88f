//! Prints verified ASR as C11, for a compiler that is not ours.
//!
//! An expression stays one expression wherever C gives it ASR's meaning. Where it does not, the expression's first
//! steps become statements before it (`order`). GNU extensions appear only where the unit needs what ISO C cannot say.

mod assignments;
mod atomics;
mod attributes;
mod calls;
mod checks;
mod conversions;
mod expressions;
mod functions;
mod initialisers;
mod intrinsics;
mod lines;
mod literals;
mod loops;
mod names;
mod operators;
mod order;
mod places;
mod prelude;
mod records;
mod scopes;
mod statements;
mod survey;
mod symbols;
mod tracking;
mod types;
mod value;

use typeart_asr::{Location, TypeTable, Unit, Verified};
pub use typeart_runtime_calls::Layouts;
use typeart_runtime_calls::Sites;

use lines::{Line, Role};
use value::Value;

pub struct Printed {
    /// A translation unit that includes no header.
    pub text: String,
    /// The layouts that it carries, for `types.yaml`.
    pub types: Vec<typeart_layout::Type>,
}

/// The one way in which printing can fail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: not implemented in the C back end: {what}")]
pub struct NotImplemented {
    /// `file:line:column`
    pub location: String,
    pub what: String,
}

/// It recurses as deeply as the unit nests: see [`typeart_asr::with_deep_stack`].
pub fn print(unit: Verified<'_>, layouts: &Layouts<'_>) -> Result<Printed, NotImplemented> {
    let unit = unit.unit();
    let mut printer = Printer {
        unit,
        types: &unit.types,
        uses: survey::Uses::of(unit),
        names: names::Names::new(unit),
        statics: symbols::Statics::new(unit),
        definitions: types::Definitions::default(),
        prelude: prelude::Prelude::default(),
        sites: Sites::new(unit, layouts),
        function: functions::State::default(),
        lines: Vec::new(),
        here: Location::default(),
        refusal: None,
    };
    if unit.settings.lifted {
        printer.refuse("a unit that was lifted from LLVM IR");
    } else {
        printer.symbols();
        printer.functions();
        printer.register_unit();
    }
    let body = lines::render(unit, &printer.lines);
    let text = printer.prelude() + &body;
    printer.refusal.map_or_else(|| Ok(Printed { text, types: printer.sites.table.types().cloned().collect() }), Err)
}

struct Printer<'a> {
    unit: &'a Unit,
    types: &'a TypeTable,
    uses: survey::Uses,
    names: names::Names,
    statics: symbols::Statics<'a>,
    definitions: types::Definitions,
    prelude: prelude::Prelude,
    sites: Sites<'a>,
    function: functions::State<'a>,
    lines: Vec<Line>,
    /// Where the node that is being printed stands.
    here: Location,
    refusal: Option<NotImplemented>,
}

impl Printer<'_> {
    /// Printing goes on, but its text is dropped.
    fn refuse(&mut self, what: impl Into<String>) -> Value {
        self.refusal.get_or_insert(NotImplemented { location: self.unit.describe(self.here), what: what.into() });
        Value::atom("0")
    }

    /// Runs `print` with [`Self::here`] at this location, unless that is nowhere.
    fn at<T>(&mut self, location: Location, print: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.here;
        if location.line != 0 {
            self.here = location;
        }
        let result = print(self);
        self.here = outer;
        result
    }

    fn line(&mut self, role: Role, text: impl Into<String>) {
        self.lines.push(Line { role, text: text.into(), location: self.here });
    }

    /// A line that holds `value`. It stands where the value's call does, so that a stack trace names that place.
    fn line_with(&mut self, role: Role, before: &str, value: &Value, after: &str) {
        let location = value.call.unwrap_or(self.here);
        self.lines.push(Line { role, text: format!("{before}{value}{after}"), location });
    }

    fn statement(&mut self, text: impl Into<String>) {
        self.line(Role::Statement, text);
    }

    fn close(&mut self) {
        self.lines.push(Line { role: Role::Close, text: "}".into(), location: Location::default() });
    }
}
