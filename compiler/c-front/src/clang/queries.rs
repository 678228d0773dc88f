//! The questions that can be put to Clang. `bridge/queries.inc` answers each under the same name.

use super::*;

macro_rules! queries {
    ($handle:ident, $group:literal: $($(#[$doc:meta])* $name:ident -> $answer:ty;)*) => {
        impl $handle {$(
            $(#[$doc])*
            pub fn $name(self) -> $answer {
                unsafe extern "C" {
                    #[link_name = concat!("tree_", $group, "_", stringify!($name))]
                    fn ask(handle: $handle) -> <$answer as Answer>::Raw;
                }
                // SAFETY: handles exist only while the session is open, and the bridge checks the node's class.
                Answer::from_raw(unsafe { ask(self) })
            }
        )*}
    };
}

/// What the command line asks for.
pub mod setting {
    use super::*;

    macro_rules! settings {
        ($($(#[$doc:meta])* $name:ident -> $answer:ty;)*) => {$(
            $(#[$doc])*
            pub fn $name() -> $answer {
                unsafe extern "C" {
                    #[link_name = concat!("tree_setting_", stringify!($name))]
                    fn ask() -> <$answer as Answer>::Raw;
                }
                // SAFETY: only the importer asks, and it runs while the session is open.
                Answer::from_raw(unsafe { ask() })
            }
        )*};
    }

    settings! {
        /// All at file scope.
        declarations -> Vec<Decl>;
        main_file -> Position;
        triple -> String;
        data_layout -> String;
        directory -> Text;
        debugs_variables -> bool;
        optimises -> bool;
        /// 1 for `-Os`, 2 for `-Oz`.
        size_level -> u32;
        /// At `-O0`, functions are marked so that a later link-time optimiser leaves them alone.
        skips_unoptimised -> bool;
        /// Empty if anything may be inlined, else `Hinted` or `Forced`.
        inlining -> &'static str;
        strict_aliasing -> bool;
        signed_overflow_wraps -> bool;
        pointers_wrap -> bool;
        null_is_valid -> bool;
        exceptions -> bool;
        is_c11 -> bool;
        is_c -> bool;
        tentative_is_common -> bool;
        no_builtins -> bool;
        not_builtins -> Vec<Text>;
        position_independent -> bool;
        is_executable -> bool;
        functions_are_interposed -> bool;
        accesses_data_directly -> bool;
        no_plt -> bool;
        probes_stack -> bool;
        no_jump_tables -> bool;
        unwind_tables -> u32;
        function_alignment_log2 -> u32;
        stack_protector -> &'static str;
        /// As the `tls_model` attribute spells it; empty for the general one.
        thread_model -> &'static str;
        function_options -> Vec<BackendOption>;
        real_options -> RealOptions;
    }
}

queries! { CType, "type":
    /// The class of the type behind all names, or which built-in type it is.
    kind -> &'static str;
    spelling -> String;
    /// Without names and qualifiers.
    canonical -> CType;
    /// What it points to, holds or returns; an enumeration's integer type.
    inner -> Option<CType>;
    /// One step into the type as it is written. A `typedef` name or a `typeof` ends the walk.
    written_part -> Option<CType>;
    /// Of `typeof`.
    written_operand -> Option<Node>;
    length_expression -> Option<Node>;
    length -> u64;
    size -> u64;
    /// 0 if unknown.
    align -> u32;
    integer_bits -> u32;
    is_signed -> bool;
    is_const -> bool;
    is_volatile -> bool;
    is_restrict -> bool;
    is_complete -> bool;
    is_variably_modified -> bool;
    has_address_space -> bool;
    /// Its arithmetic is done in `float`, and rounded once for each expression.
    has_excess_precision -> bool;
    may_alias -> bool;
    tag -> Option<Decl>;
    parameters -> Vec<CType>;
    is_variadic -> bool;
    never_returns -> bool;
    has_other_convention -> bool;
}

queries! { Attr, "attr":
    kind -> &'static str;
    texts -> Vec<Text>;
    numbers -> Vec<u32>;
    cleanup_function -> Option<Decl>;
    names_deallocator -> bool;
}

queries! { Decl, "decl":
    kind -> &'static str;
    position -> Position;
    attributes -> Vec<Attr>;
    canonical -> Decl;
    most_recent -> Decl;
    /// Of a variable, possibly a tentative one.
    definition -> Option<Decl>;
    must_be_emitted -> bool;
    is_referenced -> bool;
    /// 0 without an attribute.
    explicit_align -> u32;
    name -> String;
    link_name -> String;
    is_external -> bool;
    visibility -> &'static str;
    has_explicit_visibility -> bool;
    ty -> CType;
    aliased_type -> CType;
    /// A parameter's type before arrays became pointers.
    unadjusted_type -> CType;
    initialiser -> Option<Node>;
    variable_align -> u32;
    is_automatic -> bool;
    is_static_local -> bool;
    is_thread_local -> bool;
    is_register -> bool;
    /// What the initialiser puts into a flexible array member.
    flexible_bytes -> u64;
    parameters -> Vec<Decl>;
    body -> Option<Node>;
    is_inline -> bool;
    is_inline_only -> bool;
    /// A header's own body for a library function, as `_FORTIFY_SOURCE` has them.
    is_inline_builtin -> bool;
    never_returns -> bool;
    returns_zero_at_end -> bool;
    is_builtin -> bool;
    /// The C library has it, under its name without `__builtin_`.
    is_library_builtin -> bool;
    is_union -> bool;
    naming_typedef -> Option<Decl>;
    fields -> Vec<Decl>;
    bit_offset -> u64;
    is_bit_field -> bool;
    bit_width -> u32;
    enumerators -> Vec<Decl>;
    enumerator_value -> Scalar;
}

queries! { Node, "stmt":
    kind -> &'static str;
    position -> Position;
    end -> Position;
    optional_children -> Vec<Option<Node>>;
    /// The variable, function, member or label that it names.
    decl -> Option<Decl>;
    declarations -> Vec<Decl>;
    attributes -> Vec<Attr>;
    /// Only an expression has one.
    optional_type -> Option<CType>;
    /// What parentheses, `_Generic` and their like stand for.
    transparent -> Option<Node>;
    /// The operator's spelling, or the kind of cast.
    operation -> &'static str;
    is_lvalue -> bool;
    has_side_effects -> bool;
    /// Its scalars, if Clang can compute them; else none.
    folded -> Vec<Scalar>;
    /// The same, where the language requires a constant.
    constant -> Vec<Scalar>;
    is_part_of_cast -> bool;
    is_arrow -> bool;
    is_postfix -> bool;
    computation_type -> CType;
    measured_type -> CType;
    measured_expression -> Option<Node>;
    /// What stands for the first operand in `a ?: b`.
    opaque_value -> Option<Node>;
    is_file_scope -> bool;
    is_microsoft -> bool;
    string_bytes -> Text;
    embedded_bytes -> Text;
    /// Braces around one value that initialises the whole object.
    is_braced_whole -> bool;
    filler -> Option<Node>;
    offset_type -> CType;
    offset_steps -> Vec<OffsetStep>;
}

impl CType {
    pub fn is_vector(self) -> bool {
        matches!(self.kind(), "Vector" | "ExtVector")
    }
}

impl Node {
    pub fn ty(self) -> CType {
        self.optional_type().expect("the node is an expression")
    }

    pub fn children(self) -> Vec<Node> {
        self.optional_children().into_iter().flatten().collect()
    }

    /// Without parentheses and their like.
    pub fn bare(mut self) -> Self {
        while let Some(inner) = self.transparent() {
            self = inner;
        }
        self
    }
}

impl Decl {
    pub fn attribute(self, kind: &str) -> Option<Attr> {
        self.attributes().into_iter().find(|attribute| attribute.kind() == kind)
    }

    pub fn has_attribute(self, kind: &str) -> bool {
        self.attribute(kind).is_some()
    }

    /// The text that such an attribute holds.
    pub fn attribute_text(self, kind: &str) -> Option<String> {
        Some(self.attribute(kind)?.texts().first()?.lossy().into_owned())
    }
}
