//! What a declaration says beside its type. Mere hints go into a macro that is empty for a compiler without GNU C.

use typeart_asr::*;

use crate::Printer;
use crate::literals::quoted;

/// Of a constructor or destructor for which the source names none.
const DEFAULT_PRIORITY: u32 = 65535;

fn with_priority(attribute: &str, priority: u32) -> String {
    if priority == DEFAULT_PRIORITY { attribute.into() } else { format!("{attribute}({priority})") }
}

impl Printer<'_> {
    /// What stands before the type of a variable with an alignment of its own.
    pub(crate) fn alignment(&self, id: SymbolId) -> String {
        let symbol = &self.unit.symbols[id];
        let (SymbolKind::Local(Local { align: Some(align), .. })
        | SymbolKind::Static(Static { align: Some(align), .. })) = symbol.kind
        else {
            return String::new();
        };
        let is_placed = symbol.linking().is_some_and(|linking| linking.section.is_some());
        match align.cmp(&self.types.align_of(symbol.ty)) {
            std::cmp::Ordering::Greater => format!("_Alignas({align}) "),
            // The objects of a section are often read as one array, so the compiler must not align them further.
            std::cmp::Ordering::Equal if !is_placed => String::new(),
            _ => format!("__attribute__((aligned({align}))) "),
        }
    }

    pub(crate) fn function_specifiers(&self, id: SymbolId) -> String {
        let has = |wanted: FunctionTrait| self.traits(id).contains(&wanted);
        let is_inline =
            (has(FunctionTrait::InlineHint) || has(FunctionTrait::AlwaysInline)) && !self.statics.owns_frame(id);
        let storage = match self.unit.symbols[id].linking().map(|linking| linking.linkage) {
            Some(Linkage::Internal | Linkage::Private) if is_inline => "static inline ",
            Some(Linkage::Internal | Linkage::Private) => "static ",
            Some(Linkage::InlineOnly) if self.statics.has_body(id) => "extern inline __attribute__((gnu_inline)) ",
            _ => "",
        };
        [storage, if has(FunctionTrait::NoReturn) { "_Noreturn " } else { "" }].concat()
    }

    /// What follows the declarator of a static or function.
    pub(crate) fn attributes(&mut self, id: SymbolId) -> String {
        let symbol = &self.unit.symbols[id];
        let Some(linking) = symbol.linking() else { return String::new() };
        let mut text = String::new();
        if linking.linkage.is_exported() && symbol.link_name() != self.names.of(id) {
            text += &format!(" __asm__({})", self.for_assembler(symbol.link_name()));
        }
        let (mut needed, mut hints) = (self.linking_attributes(id, linking), Vec::new());
        match &symbol.kind {
            SymbolKind::Function(_) => self.add_traits(id, &mut needed, &mut hints),
            SymbolKind::Static(Static { thread_local: Some(model), .. }) => {
                let name = match model {
                    ThreadModel::GeneralDynamic => None,
                    ThreadModel::LocalDynamic => Some("local-dynamic"),
                    ThreadModel::InitialExec => Some("initial-exec"),
                    ThreadModel::LocalExec => Some("local-exec"),
                };
                hints.extend(name.map(|name| format!("tls_model(\"{name}\")")));
            }
            _ => {}
        }
        if !needed.is_empty() {
            text += &format!(" __attribute__(({}))", needed.join(", "));
        }
        if !hints.is_empty() {
            self.prelude.has_hints = true;
            text += &format!(" TYPEART_HINTS({})", hints.join(", "));
        }
        text
    }

    /// GCC copies these names into its assembly as they are.
    fn for_assembler(&mut self, name: &str) -> String {
        if !name.chars().all(|letter| letter.is_alphanumeric() || "_.$@".contains(letter)) {
            self.refuse(format!("the name {name:?} for the linker"));
        }
        quoted(name.as_bytes())
    }

    fn linking_attributes(&mut self, id: SymbolId, linking: &Linking) -> Vec<String> {
        let Linking { linkage, visibility, resolves_locally: _, link_name: _, alias_of, section, used, retained } =
            linking;
        let mut attributes = Vec::new();
        match linkage {
            Linkage::Weak | Linkage::Merged => attributes.push("weak".into()),
            Linkage::Common => attributes.push("common".into()),
            Linkage::InlineOnly if self.statics.data.contains_key(&id) => attributes.push("weak".into()),
            Linkage::External | Linkage::Internal | Linkage::Private | Linkage::InlineOnly => {}
        }
        match visibility {
            Visibility::Hidden if linkage.is_exported() => attributes.push("visibility(\"hidden\")".into()),
            Visibility::Protected if linkage.is_exported() => attributes.push("visibility(\"protected\")".into()),
            _ => {}
        }
        if let &Some(target) = alias_of {
            let symbol = &self.unit.symbols[target];
            let is_exported = symbol.linking().is_some_and(|linking| linking.linkage.is_exported());
            let name = if is_exported { symbol.link_name() } else { self.names.of(target) }.to_owned();
            attributes.push(format!("alias({})", self.for_assembler(&name)));
        } else if let Some(section) = section {
            attributes.push(format!("section({})", self.for_assembler(section)));
        }
        attributes.extend([(used, "used"), (retained, "retain")].iter().filter(|it| *it.0).map(|it| it.1.into()));
        attributes
    }

    fn add_traits(&self, id: SymbolId, needed: &mut Vec<String>, hints: &mut Vec<String>) {
        use FunctionTrait::*;
        let (is_defined, owns_frame) = (self.statics.has_body(id), self.statics.owns_frame(id));
        let is_optimised = self.unit.settings.optimised;
        let mut is_protected = false;
        for function_trait in self.traits(id) {
            match function_trait {
                ReturnsTwice => needed.push("returns_twice".into()),
                Aligned(align) => needed.push(format!("aligned({align})")),
                Constructor(priority) => needed.push(with_priority("constructor", *priority)),
                Destructor(priority) => needed.push(with_priority("destructor", *priority)),
                AlwaysInline if is_defined && !owns_frame => hints.push("always_inline".into()),
                NeverInline if is_optimised && !owns_frame => hints.push("noinline".into()),
                NoOptimisation if is_optimised => hints.push("optimize(\"O0\")".into()),
                NoUnwind if self.unit.settings.unwinds => hints.push("nothrow".into()),
                Leaf if !is_defined && is_optimised => hints.push("leaf".into()),
                Const => hints.push("const".into()),
                Pure => hints.push("pure".into()),
                FreshResult => hints.push("malloc".into()),
                NonNullResult => hints.push("returns_nonnull".into()),
                NonNullArgument(index) => hints.push(format!("nonnull({})", index + 1)),
                AllocatesSize { size, count: None } => hints.push(format!("alloc_size({})", size + 1)),
                AllocatesSize { size, count: Some(count) } => {
                    hints.push(format!("alloc_size({}, {})", size + 1, count + 1))
                }
                Cold => hints.push("cold".into()),
                Hot => hints.push("hot".into()),
                NoSanitize(name) => hints.push(format!("no_sanitize({})", quoted(name.as_bytes()))),
                StackProtector(_) => is_protected = true,
                AlwaysInline | NeverInline | NoOptimisation | NoUnwind | Leaf | Annotation(_) => {}
                // The specifiers say these, or the compiler's flags.
                NoReturn | InlineHint | OptimiseSize | MinimiseSize | NotLibrary | BoundEagerly => {}
            }
        }
        needed.extend(owns_frame.then(|| "noinline".into()));
        hints.extend(
            (is_defined && self.statics.has_stack_protector && !is_protected).then(|| "no_stack_protector".into()),
        );
    }
}
