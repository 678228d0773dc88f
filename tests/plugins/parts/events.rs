//! Makes a program print the events of its variables whose names start with `v_`.

use std::process::ExitCode;

use typeart_behaviours::asr::{Expr, Stmt, TypeTable};
use typeart_behaviours::{Answer, Argument, Behaviour, Handler, Indexing, Iteration, Outcome, Site, Variable, plugin};

fn main() -> ExitCode {
    plugin::behaviours(&[&Replacing, &Logging])
}

/// Replaces the reads of `v_answer`, and declines all else.
struct Replacing;

impl Behaviour for Replacing {
    fn claim(&self, variable: &Variable, _: &TypeTable) -> Option<Box<dyn Handler>> {
        (variable.name == "v_answer").then(|| Box::new(Self) as _)
    }
}

impl Handler for Replacing {
    fn read(&mut self, site: &mut Site, load: &mut Expr) -> Outcome {
        *load = site.long(42).converted(load.ty);
        Ok(Answer::Handled)
    }
}

struct Logging;

impl Behaviour for Logging {
    fn claim(&self, variable: &Variable, _: &TypeTable) -> Option<Box<dyn Handler>> {
        variable.name.strip_prefix("v_").map(|name| Box::new(Log(name.to_owned())) as _)
    }
}

struct Log(String);

impl Log {
    fn say(&self, site: &mut Site, event: &str) -> Stmt {
        let text = site.text(&format!("{event}:{}", self.0));
        site.call("say", vec![text])
    }

    fn once(&self, site: &mut Site, event: &str) -> Outcome {
        let stmt = self.say(site, event);
        site.before(stmt);
        Ok(Answer::Handled)
    }

    fn around(&self, site: &mut Site, event: &str) -> Outcome {
        let after = self.say(site, &format!("/{event}"));
        site.after(after);
        self.once(site, event)
    }
}

impl Handler for Log {
    fn enter(&mut self, site: &mut Site, length: Option<&Expr>) -> Outcome {
        self.once(site, if length.is_some() { "enter-with-length" } else { "enter" })
    }

    fn leave(&mut self, site: &mut Site) -> Outcome {
        self.once(site, "leave")
    }

    fn read(&mut self, site: &mut Site, _: &mut Expr) -> Outcome {
        self.once(site, "read")
    }

    fn assign(&mut self, site: &mut Site, _: &mut Expr) -> Outcome {
        self.around(site, "assign")
    }

    fn index(&mut self, site: &mut Site, indexing: Indexing) -> Outcome {
        self.around(site, &format!("index-{:?}", indexing.usage))
    }

    fn iterate(&mut self, site: &mut Site, iteration: Iteration) -> Outcome {
        let event = format!("iterate-by-{}", site.symbols[iteration.counter].name);
        self.around(site, &event)
    }

    fn pass(&mut self, site: &mut Site, argument: Argument) -> Outcome {
        self.around(site, &format!("pass-{}", argument.position))
    }
}
