//! Loops. One whose header needs statements is opened up:
//!
//! ```text
//! for (;;) { condition's statements; if (!condition) break; { body } next_1: step; }
//! ```

use typeart_asr::*;

use crate::Printer;
use crate::lines::{Line, Role};
use crate::value::Value;

/// What `break`, `continue` and `case` refer to. `depth` counts the cleanups outside it.
pub(crate) enum Target {
    /// `next` is the label that `continue` must go to, if it cannot stay a `continue`.
    Loop {
        depth: usize,
        next: Option<String>,
        is_continued: bool,
    },
    Switch {
        depth: usize,
        ty: Option<IntegerType>,
    },
}

const FOR_WITHOUT_START: &str = "for (;";

impl<'a> Printer<'a> {
    /// `{ start; for (; a; b) { ... } }` is `for (start; a; b) { ... }`.
    pub(crate) fn block(&mut self, block: &'a Block) {
        let opening = self.lines.len();
        self.line(Role::Open, "{");
        self.scope(block, |_| ());
        if let [_, Stmt { kind: StmtKind::Loop(_), .. }] = &block.statements[..]
            && let [_, start, header, .., end] = &mut self.lines[opening..]
            && matches!(start.role, Role::Declaration | Role::Expression)
            && (start.location.line, end.role) == (header.location.line, Role::Close)
            && let Some(rest) = header.text.strip_prefix(FOR_WITHOUT_START)
        {
            header.text = format!("for ({}{rest}", start.text);
            self.lines.drain(opening..opening + 2);
        } else {
            self.close();
        }
    }

    pub(crate) fn repetition(&mut self, Loop { condition, step, body_first, must_progress: _, body }: &'a Loop) {
        let (before_test, test) = self.captured(|this| condition.as_ref().map(|condition| this.condition(condition)));
        let (step, ()) = self.captured(|this| step.iter().for_each(|step| this.evaluate(step)));
        let header_line = test.as_ref().and_then(|test| test.call).unwrap_or(self.here).line;
        // A stack trace must show a call in the step on its own line.
        let fits = |line: &Line| {
            line.role == Role::Expression && (line.location.line == header_line || !line.text.contains('('))
        };
        let is_plain = before_test.is_empty() && step.iter().all(fits);
        match test {
            Some(test) if is_plain && *body_first && step.is_empty() => {
                self.line(Role::Open, "do {");
                self.loop_body(body, None);
                let location = condition.as_ref().map_or(self.here, |condition| condition.location);
                self.at(location, |this| this.line_with(Role::Close, "} while (", &test, ");"));
            }
            test if is_plain && !body_first => {
                let step: Vec<_> = step.iter().map(|line| line.text.trim_end_matches(';')).collect();
                match (test, step.join(", ")) {
                    (Some(test), step) if step.is_empty() => self.line_with(Role::Open, "while (", &test, ") {"),
                    (None, step) if step.is_empty() => self.line(Role::Open, "for (;;) {"),
                    (test, step) => {
                        self.line_with(
                            Role::Open,
                            "for (; ",
                            &test.unwrap_or_else(Value::nothing),
                            &format!("; {step}) {{"),
                        );
                    }
                }
                self.loop_body(body, None);
                self.close();
            }
            test => {
                let (exit, ()) = self.captured(|this| {
                    this.lines.extend(before_test);
                    test.into_iter()
                        .for_each(|it| this.line_with(Role::Statement, "if (", &it.prefixed("!"), ") break;"));
                });
                let (first, last) = if *body_first { (Vec::new(), exit) } else { (exit, Vec::new()) };
                self.open_loop(first, body, step.into_iter().chain(last).collect());
            }
        }
    }

    fn open_loop(&mut self, before: Vec<Line>, body: &'a Block, after: Vec<Line>) {
        self.line(Role::Open, "for (;;) {");
        self.lines.extend(before);
        self.line(Role::Open, "{");
        let next = (!after.is_empty()).then(|| self.names.fresh("next"));
        let is_continued = self.loop_body(body, next.clone());
        self.close();
        if let Some(next) = next.filter(|_| is_continued) {
            self.line(Role::Label, next + ":");
        }
        self.lines.extend(after);
        self.close();
    }

    /// Returns whether the body has a `continue`.
    fn loop_body(&mut self, body: &'a Block, next: Option<String>) -> bool {
        self.function.targets.push(Target::Loop { depth: self.function.cleanups.len(), next, is_continued: false });
        self.scope(body, |_| ());
        matches!(self.function.targets.pop(), Some(Target::Loop { is_continued: true, .. }))
    }

    pub(crate) fn leave_loop_or_switch(&mut self) {
        if let Some(&(Target::Loop { depth, .. } | Target::Switch { depth, .. })) = self.function.targets.last() {
            self.leave_to(depth);
        }
        self.statement("break;");
    }

    pub(crate) fn continue_loop(&mut self) {
        let innermost = self.function.targets.iter_mut().rev().find_map(|target| {
            let Target::Loop { depth, next, is_continued } = target else { return None };
            *is_continued = true;
            Some((*depth, next.clone()))
        });
        let (depth, next) = innermost.expect("the verifier allows `continue` only inside a loop");
        self.leave_to(depth);
        self.statement(next.map_or("continue;".into(), |next| format!("goto {next};")));
    }
}
