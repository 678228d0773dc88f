//! The calls and tables that the runtime expects.

use std::ops::Range;

use typeart_asr::*;
use typeart_layout::embedded;
use typeart_runtime_calls::{Entry, Parameter, READERS, RuntimeCall, Site};

use crate::Printer;
use crate::lines::Role;
use crate::literals::quoted_lines;
use crate::scopes::{Action, Cleanup};
use crate::value::{Effects, Value};

/// Where the function's return address is stored, which tells the runtime whether the frame still exists.
const FRAME: &str = "#define TYPEART_FRAME ((void **)__builtin_frame_address(0) + 1)";

/// A function's frame starts where its caller's ends, and C has no other way to learn that place.
const RELEASE_FRAMES_LEFT: &str = "void __typeart_stack_release(const volatile void *);
__attribute__((noinline)) static void __typeart_release_frames_left(void) {
  __typeart_stack_release((void **)__builtin_frame_address(0) + 2);
}";

/// The runtime's `RawGlobal` and `RawUnit`.
const UNIT_TYPES: &str = "struct __typeart_global { const volatile void *address; unsigned long bytes, site; };
struct __typeart_unit {
  const void *table;
  unsigned long table_bytes, *slots;
  const struct __typeart_global *globals;
  unsigned long global_count;
  void (*thread_locals)(void);
};";

/// Programs may use 101 and above, so the unit is registered before their constructors and after their destructors.
const PRIORITY: u32 = 2;

fn slot_of(site: u32) -> Value {
    Value::atom(format!("__typeart_slots[{site}]")).prefixed("&")
}

impl<'a> Printer<'a> {
    fn runtime(&mut self, entry: Entry, arguments: impl IntoIterator<Item = Value>) -> Value {
        let parameter = |parameter: &Parameter| match parameter {
            Parameter::Address => "const volatile void *",
            Parameter::Number => "unsigned long",
            Parameter::Site => "unsigned long *",
        };
        let parameters: Vec<_> = entry.parameters().iter().map(parameter).collect();
        self.prelude.declare(format!("void {}({});", entry.symbol(), parameters.join(", ")));
        let call = Value::atom(entry.symbol()).called_with(arguments);
        let Some(reader) = entry.reader() else { return call.doing(Effects::CALL) };
        self.prelude.declare(format!("extern unsigned char {READERS};"));
        Value::atom(format!("({READERS} & {} ? {call} : (void)0)", reader as u8)).doing(Effects::CALL)
    }

    pub(crate) fn call_runtime(&mut self, entry: Entry, arguments: impl IntoIterator<Item = Value>) {
        let call = self.runtime(entry, arguments);
        self.perform(call);
    }

    /// The argument that names a site.
    pub(crate) fn slot(&mut self, site: Site<'_>) -> Option<Value> {
        self.sites.add(site).map(slot_of)
    }

    fn frame(&mut self) -> Value {
        self.prelude.declare(FRAME);
        Value::atom("TYPEART_FRAME")
    }

    /// `rest` holds the positions from the statement to the end of its block.
    pub(crate) fn track(&mut self, track: &'a Track, rest: Range<u32>) {
        let RuntimeCall { entry, operands, site } = RuntimeCall::of(self.unit, track, self.here);
        let local = if let Track::Stack { variable, .. } = track { Some(*variable) } else { None };
        // Nothing would end the record of a block.
        let is_endless = entry == Entry::StackPush && local.is_none() && !self.function.owns_frame;
        let slot = site.filter(|_| !is_endless).and_then(|site| self.slot(site));
        if site.is_some() && slot.is_none() {
            return operands.into_iter().for_each(|operand| self.evaluate(operand));
        }
        let address = local.map(|variable| self.variable(variable).prefixed("&"));
        let mut arguments: Vec<_> = address.iter().cloned().chain(self.values(operands)).chain(slot).collect();
        arguments.extend((entry == Entry::StackPush).then(|| self.frame()));
        let start = self.runtime(entry, arguments);
        self.perform(start.clone());
        if let Some(address) = address {
            let end = self.runtime(Entry::StackPop, [address]);
            self.function.cleanups.push(Cleanup { range: rest, action: Action::Untrack { start, end } });
        }
    }

    /// Ends the records that no scope ends: those of `alloca`, and those that a computed `goto` has left.
    pub(crate) fn release_frame_on_return(&mut self) {
        if self.function.owns_frame {
            let frame = self.frame();
            self.release_on_leaving(frame, 0..u32::MAX);
        }
    }

    /// The space of an array with a run-time length is given back with all that `alloca` has taken since.
    pub(crate) fn release_blocks_with(&mut self, array: Value, range: Range<u32>) {
        if self.function.owns_frame && self.function.positions.has_stack_blocks {
            self.release_on_leaving(array, range);
        }
    }

    fn release_on_leaving(&mut self, level: Value, range: Range<u32>) {
        let action = Action::Call(self.runtime(Entry::StackRelease, [level]));
        self.function.cleanups.push(Cleanup { range, action });
    }

    /// After a call that returns twice, perhaps from frames that never returned.
    pub(crate) fn release_frames_left(&mut self) {
        if self.uses.tracks {
            self.prelude.declare(RELEASE_FRAMES_LEFT);
            self.statement("__typeart_release_frames_left();");
        }
    }

    /// Embeds the table, and has it and the statics registered for as long as the unit is loaded.
    pub(crate) fn register_unit(&mut self) {
        let (mut globals, mut thread_locals) = (Vec::new(), Vec::new());
        for &TrackedStatic { variable } in &self.unit.tracked_statics {
            let symbol = &self.unit.symbols[variable];
            let definition = self.statics.data.get(&variable).filter(|_| !self.statics.homes.contains_key(&variable));
            let Some((definition, size)) = definition.zip(self.types.size_of(symbol.ty)) else { continue };
            let start = format!("&{}, {}", self.names.of(variable), size + definition.trailing_bytes);
            let Some(site) = self.sites.add_static(variable) else { continue };
            if matches!(symbol.kind, SymbolKind::Static(Static { thread_local: Some(_), .. })) {
                let call = self.runtime(Entry::ThreadLocal, [Value::atom(start), slot_of(site)]);
                thread_locals.push(format!("  {call};\n"));
            } else {
                globals.push(format!("  {{{start}, {site}}},\n"));
            }
        }
        if self.sites.table.site_count() == 0 {
            return;
        }
        self.prelude.declare(format!("static unsigned long __typeart_slots[{}];", self.sites.table.site_count()));
        let (table, section) = (self.sites.table.encode(), embedded::SECTION);
        let mut text =
            format!("\n#line 1 \"<typeart>\"\n{UNIT_TYPES}\n__attribute__((section(\"{section}\"), aligned(1)))\n");
        text += &format!("static const char __typeart_table[{}] = {};\n", table.len(), quoted_lines(&table));
        let mut fields = ["0", "0"];
        if !globals.is_empty() {
            text +=
                &format!("static const struct __typeart_global __typeart_globals[] = {{\n{}}};\n", globals.concat());
            fields[0] = "__typeart_globals";
        }
        if !thread_locals.is_empty() {
            text += &format!("static void __typeart_thread_locals(void) {{\n{}}}\n", thread_locals.concat());
            fields[1] = "__typeart_thread_locals";
        }
        text += "static const struct __typeart_unit __typeart_unit = {\n  __typeart_table, sizeof __typeart_table, ";
        text += &format!("__typeart_slots, {}, {}, {}\n}};", fields[0], globals.len(), fields[1]);
        for (role, action, entry) in
            [("constructor", "load", Entry::UnitLoad), ("destructor", "unload", Entry::UnitUnload)]
        {
            let call = self.runtime(entry, [Value::atom("&__typeart_unit")]);
            text +=
                &format!("\n__attribute__(({role}({PRIORITY}))) static void __typeart_{action}(void) {{ {call}; }}");
        }
        self.line(Role::Generated, text);
    }
}
