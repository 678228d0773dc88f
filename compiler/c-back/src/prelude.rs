//! What stands before the unit's own declarations. Each part is there only if the unit needs it.

use std::collections::BTreeSet;

use crate::Printer;

/// ASR has no `const` in its types, and the runtime must be told of the unit before the program's constructors run.
const WARNINGS: &str = r#"#if defined __clang__
#pragma clang diagnostic ignored "-Wincompatible-library-redeclaration"
#pragma clang diagnostic ignored "-Wbuiltin-requires-header"
#elif defined __GNUC__
#pragma GCC diagnostic ignored "-Wbuiltin-declaration-mismatch"
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"
#endif
"#;

const HINTS: &str = "#ifdef __GNUC__
#define TYPEART_HINTS(...) __attribute__((__VA_ARGS__))
#else
#define TYPEART_HINTS(...)
#endif
";

const KEEP_LINE: &str = r#"/* Keeps the call beside it from becoming a jump or merging with another, so that a report names its line. */
#ifdef __GNUC__
#define TYPEART_KEEP_LINE(n) __asm__ volatile("" : : "i"(n))
#else
#define TYPEART_KEEP_LINE(n) do { volatile int mark = n; } while (0)
#endif
"#;

#[derive(Default)]
pub(crate) struct Prelude {
    declarations: BTreeSet<String>,
    /// Known once the unit uses plain `char`.
    pub char_is_signed: Option<bool>,
    pub has_hints: bool,
    kept_lines: u32,
}

impl Prelude {
    /// Adds a declaration that needs none of the unit's types.
    pub fn declare(&mut self, declaration: impl Into<String>) {
        self.declarations.insert(declaration.into());
    }
}

impl Printer<'_> {
    /// No two of these statements are alike, so the compiler cannot share the code around them.
    pub(crate) fn keep_line(&mut self) {
        self.prelude.kept_lines += 1;
        self.statement(format!("TYPEART_KEEP_LINE({});", self.prelude.kept_lines));
    }

    /// Once all else is printed.
    pub(crate) fn prelude(&mut self) -> String {
        self.define_types();
        let Prelude { declarations, char_is_signed, has_hints, kept_lines } = &self.prelude;
        let settings = &self.unit.settings;
        let flags = [
            (settings.optimised && !settings.strict_aliasing, " -fno-strict-aliasing"),
            (settings.pointers_wrap, " -fno-strict-overflow"),
            (settings.null_is_valid, " -fno-delete-null-pointer-checks"),
            (*char_is_signed == Some(false), " -funsigned-char"),
        ];
        let flags: String = flags.into_iter().filter_map(|(is_needed, flag)| is_needed.then_some(flag)).collect();
        let mut text = format!("/* Printed by typeart-rs. Compile with -std=c11{flags}. */\n{WARNINGS}");
        text.extend([(*has_hints, HINTS), (*kept_lines > 0, KEEP_LINE)].iter().filter(|it| it.0).map(|it| it.1));
        let char_sign =
            char_is_signed.map_or("", |signed| if signed { " && (char)-1 < 0" } else { " && (char)-1 > 0" });
        text += &format!(
            "_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8{char_sign}, \"the target is Clang's\");\n"
        );
        text.extend(declarations.iter().flat_map(|declaration| [declaration, "\n"]));
        [&text, "\n", &self.definitions.tags, "\n", &self.definitions.text].concat().trim_end().to_owned() + "\n"
    }
}
