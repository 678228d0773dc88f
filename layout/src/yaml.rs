//! A guard for the YAML files that users write, in which a few aliases can stand for gigabytes.

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use std::{cell::Cell, fmt};

/// What aliases may add to a file, counting one for each value and each byte of text.
const ALLOWANCE: usize = 1 << 20;

/// Whether the aliases in `text` stand for too much. It reads no more than is allowed, and leaves other mistakes to
/// the real reader.
pub fn expands_too_far(text: &str) -> bool {
    let left = Cell::new(Some(2 * text.len() + ALLOWANCE));
    if text.contains('&') {
        let _ = Budget(&left).deserialize(serde_yaml::Deserializer::from_str(text));
    }
    left.get().is_none()
}

#[derive(Clone, Copy)]
struct Budget<'a>(&'a Cell<Option<usize>>);

impl Budget<'_> {
    fn spend<E: de::Error>(self, amount: usize) -> Result<(), E> {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(amount)));
        self.0.get().map(drop).ok_or_else(|| E::custom("too large"))
    }
}

impl<'de> DeserializeSeed<'de> for Budget<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! free_scalars {
    ($($method:ident($($ty:ty)?))*) => { $(fn $method<E>(self $(, _: $ty)?) -> Result<(), E> { Ok(()) })* };
}

impl<'de> Visitor<'de> for Budget<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    free_scalars! {
        visit_unit() visit_none() visit_bool(bool) visit_f64(f64)
        visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// A value with a tag.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aliased(value: &str, times: usize) -> String {
        format!("a: &a {value}\nb: [{}]\n", "*a,".repeat(times))
    }

    #[test]
    fn aliases_may_repeat_a_little_but_not_a_lot() {
        let list = format!("[{}]", "1,".repeat(2000));
        assert!(!expands_too_far(&aliased(&list, 10)));
        for value in [&list, &format!("!tag {list}"), &"x".repeat(2000)] {
            assert!(expands_too_far(&aliased(value, 2000)));
        }
    }
}
