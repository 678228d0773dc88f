//! The calls that `typeart-hosted-marks` has Clang generate. Each takes a value and a number, and yields the value.
//! A mark on a pointer has a type in its `!heapallocsite`.

use inkwell::module::Module;

use crate::ir::Value;

const PREFIX: &str = "typeart.mark.";

/// Prefixes of the notes that travel as annotations.
pub(crate) const VIRTUAL_BASES: &str = "typeart.virtual_bases=";
pub(crate) const NO_SANITIZE: &str = "typeart.no_sanitize=";

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The source converts the address into a pointer to the type.
    Held,
    /// The address is that of a pointer of the type, and a callee gets it without that type.
    Typed,
    /// The address is a raw pointer that is passed to a function. It was a pointer to the type, unless that is `char`.
    Passed {
        explicit: bool,
    },
    /// So many objects of the type are constructed there. Without a count, the latest [`Role::ELEMENT_COUNT`] gives it.
    Constructed(Option<u64>),
    Destroyed,
    /// The address is that of an object of the type, which has no name.
    Object,
    /// The address is that of an integer of the type, narrower than `int`, that `++` or `--` changes.
    Stepped,
    Integer(Role),
}

/// What the source does with an integer.
#[derive(Clone, Copy)]
pub(crate) struct Role(i64);

impl Role {
    /// The integer is signed; for a right operand, the operation is.
    pub const SIGNED: Self = Self(1);
    pub const RIGHT_OPERAND: Self = Self(2);
    pub const OVERFLOW_UNDEFINED: Self = Self(4);
    /// The integer is narrowed; for a right operand, the operation's result is.
    pub const NARROWED_IMPLICITLY: Self = Self(8);
    pub const NARROWED_EXPLICITLY: Self = Self(16);
    pub const NARROWED_TO_SIGNED: Self = Self(32);
    pub const ELEMENT_COUNT: Self = Self(64);
    pub const NEGATED: Self = Self(128);

    pub fn has(self, part: Self) -> bool {
        self.0 & part.0 != 0
    }

    pub fn of(value: Value<'_>) -> Option<Self> {
        if let Mark::Integer(role) = Mark::of(value)? { Some(role) } else { None }
    }
}

impl Mark {
    pub fn of(call: Value<'_>) -> Option<Self> {
        let name = call.callee_name();
        let name = name.strip_prefix(PREFIX)?;
        let number = call.operand(1)?.integer()?;
        Some(match name {
            "held" => Self::Held,
            "passed" | "cast" => Self::Passed { explicit: name == "cast" },
            "typed" => Self::Typed,
            "constructed" => Self::Constructed((number != 0).then_some(number.cast_unsigned())),
            "object" => Self::Object,
            "stepped" => Self::Stepped,
            "destroyed" => Self::Destroyed,
            _ => Self::Integer(Role(number)),
        })
    }
}

/// Takes the marks out of a module. [`crate::splice`] does so too; a module that still has them does not link.
pub fn remove_marks(module: &Module<'_>) {
    let marks: Vec<_> = Value::functions(module).filter(|function| function.name().starts_with(PREFIX)).collect();
    for mark in marks {
        for call in mark.users().collect::<Vec<_>>() {
            if let Some(value) = call.operand(0).filter(|_| call.callee() == Some(mark)) {
                call.replace_by(value);
            }
        }
        mark.erase_if_unused();
    }
}
