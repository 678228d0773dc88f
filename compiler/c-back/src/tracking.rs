//! The calls and tables that the runtime expects. `typeart-rt/src/exports/generated.rs` defines its side.

use std::ops::Range;

use typeart_asr::*;
use typeart_layout::embedded::{self, SiteKind, TableBuilder};

use crate::Printer;
use crate::lines::Role;
use crate::literals::quoted_lines;
use crate::scopes::{Action, Cleanup};
use crate::value::{Effects, Value};

/// The parameters of each entry point: `p` is an address, `n` a number and `s` a site.
const ENTRIES: [(&str, &str); 17] = [
    ("heap", "pns"),
    ("heap_string", "ps"),
    ("heap_descriptor", "ps"),
    ("heap_free", "ps"),
    ("heap_unmap", "pns"),
    ("before_reallocate", "p"),
    ("reallocated", "ppns"),
    ("hold", "ps"),
    ("hold_stored", "ps"),
    ("construct", "pns"),
    ("stack_push", "pnsp"),
    ("stack_pop", "p"),
    ("stack_release", "p"),
    ("thread_local", "pns"),
    ("trap", "nnnns"),
    ("unit_load", "p"),
    ("unit_unload", "p"),
];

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

pub(crate) fn empty_table(unit: &Unit) -> TableBuilder {
    TableBuilder::new(match unit.settings.language {
        Language::Fortran => typeart_layout::Language::Fortran,
        Language::Cxx => typeart_layout::Language::Cxx,
        Language::C => typeart_layout::Language::C,
    })
}

fn slot_of(site: u32) -> Value {
    Value::atom(format!("__typeart_slots[{site}]")).prefixed("&")
}

impl<'a> Printer<'a> {
    fn runtime(&mut self, entry: &str, arguments: impl IntoIterator<Item = Value>) -> Value {
        let (_, parameters) = ENTRIES.iter().find(|(name, _)| *name == entry).expect("the entry point is listed");
        let parameter = |letter| match letter {
            'p' => "const volatile void *",
            'n' => "unsigned long",
            _ => "unsigned long *",
        };
        let parameters: Vec<_> = parameters.chars().map(parameter).collect();
        self.prelude.declare(format!("void __typeart_{entry}({});", parameters.join(", ")));
        Value::atom(format!("__typeart_{entry}")).called_with(arguments).doing(Effects::CALL)
    }

    pub(crate) fn call_runtime(&mut self, entry: &str, arguments: impl IntoIterator<Item = Value>) {
        let call = self.runtime(entry, arguments);
        self.perform(call);
    }

    fn site(&mut self, kind: SiteKind, ty: Option<TypeId>, name: Option<&str>, constant: bool) -> u32 {
        let Location { file, line, column } = self.here;
        let ty = ty.and_then(self.layouts).map(|layout| self.table.add_type(&layout));
        let name = name.map(|name| self.table.add_string(name));
        let file = self.table.add_string(self.unit.files.get(file).map_or("", |file| &file.path));
        self.table.add_site(embedded::Site { kind, ty, name, constant, file, line, column })
    }

    /// The argument that names a new site at the current place.
    pub(crate) fn slot(&mut self, kind: SiteKind, ty: Option<TypeId>, name: Option<&str>) -> Value {
        slot_of(self.site(kind, ty, name, false))
    }

    fn variable_site(&mut self, kind: SiteKind, ty: TypeId, variable: SymbolId) -> u32 {
        let symbol = &self.unit.symbols[variable];
        let (origin, constant) = match symbol.kind {
            SymbolKind::Local(Local { origin, constant, .. }) | SymbolKind::Static(Static { origin, constant, .. }) => {
                (origin, constant)
            }
            SymbolKind::Function(_) | SymbolKind::Label => (Origin::Temporary, false),
        };
        let name = Some(symbol.name.as_str()).filter(|name| origin == Origin::Declared && !name.is_empty());
        self.at(symbol.location, |this| this.site(kind, Some(ty), name, constant))
    }

    fn frame(&mut self) -> Value {
        self.prelude.declare(FRAME);
        Value::atom("TYPEART_FRAME")
    }

    /// `rest` holds the positions from the statement to the end of its block.
    pub(crate) fn track(&mut self, track: &'a Track, rest: Range<u32>) {
        use SiteKind::{Header, Heap, Stack, Use};
        let (entry, operands, site): (_, Vec<&Expr>, _) = match track {
            Track::Heap { address, bytes, element, name } => {
                ("heap", vec![address, bytes], Some((Heap, *element, name.as_deref())))
            }
            Track::HeapString { address } => ("heap_string", vec![address], Some((Heap, None, None))),
            Track::Free { address } => ("heap_free", vec![address], Some((Use, None, None))),
            Track::Unmap { address, bytes } => ("heap_unmap", vec![address, bytes], Some((Use, None, None))),
            Track::BeforeReallocate { old } => ("before_reallocate", vec![old], None),
            Track::Reallocated { old, new, bytes, element } => {
                ("reallocated", vec![old, new, bytes], Some((Heap, *element, None)))
            }
            Track::Hold { address, element, single } => {
                ("hold", vec![address], Some((if *single { Header } else { Use }, Some(*element), None)))
            }
            Track::HoldStored { slot, element } => ("hold_stored", vec![slot], Some((Use, Some(*element), None))),
            Track::Construct { address, bytes, element } => {
                ("construct", vec![address, bytes], Some((Use, Some(*element), None)))
            }
            Track::Descriptor { descriptor, element, name } => {
                ("heap_descriptor", vec![descriptor], Some((Heap, *element, name.as_deref())))
            }
            Track::StackBlock { address, bytes } => ("stack_push", vec![address, bytes], Some((Stack, None, None))),
            Track::Stack { variable, element, bytes } => return self.track_local(*variable, *element, bytes, rest),
        };
        let is_void = match site {
            Some((Use | Header, Some(element), _)) => (self.layouts)(element).is_none(),
            // Nothing would end the record.
            Some((Stack, ..)) => !self.function.owns_frame,
            _ => false,
        };
        if is_void {
            return operands.into_iter().for_each(|operand| self.evaluate(operand));
        }
        let mut arguments = self.values(operands);
        arguments.extend(site.map(|(kind, ty, name)| self.slot(kind, ty, name)));
        arguments.extend(matches!(site, Some((Stack, ..))).then(|| self.frame()));
        self.call_runtime(entry, arguments);
    }

    fn track_local(&mut self, variable: SymbolId, element: TypeId, bytes: &'a Expr, range: Range<u32>) {
        let address = self.variable(variable).prefixed("&");
        let arguments = [
            address.clone(),
            self.expr(bytes),
            slot_of(self.variable_site(SiteKind::Stack, element, variable)),
            self.frame(),
        ];
        let (start, end) = (self.runtime("stack_push", arguments), self.runtime("stack_pop", [address]));
        self.perform(start.clone());
        self.function.cleanups.push(Cleanup { range, action: Action::Untrack { start, end } });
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
        let action = Action::Call(self.runtime("stack_release", [level]));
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
            let Some((definition, size)) = definition.zip((self.layouts)(symbol.ty).and(self.types.size_of(symbol.ty)))
            else {
                continue;
            };
            let start = format!("&{}, {}", self.names.of(variable), size + definition.trailing_bytes);
            if matches!(symbol.kind, SymbolKind::Static(Static { thread_local: Some(_), .. })) {
                let slot = slot_of(self.variable_site(SiteKind::ThreadLocal, symbol.ty, variable));
                thread_locals.push(format!("  {};\n", self.runtime("thread_local", [Value::atom(start), slot])));
            } else {
                globals
                    .push(format!("  {{{start}, {}}},\n", self.variable_site(SiteKind::Global, symbol.ty, variable)));
            }
        }
        if self.table.site_count() == 0 {
            return;
        }
        self.prelude.declare(format!("static unsigned long __typeart_slots[{}];", self.table.site_count()));
        let (table, section) = (self.table.encode(), embedded::SECTION);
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
        for (role, action) in [("constructor", "load"), ("destructor", "unload")] {
            let call = self.runtime(&format!("unit_{action}"), [Value::atom("&__typeart_unit")]);
            text +=
                &format!("\n__attribute__(({role}({PRIORITY}))) static void __typeart_{action}(void) {{ {call}; }}");
        }
        self.line(Role::Generated, text);
    }
}
