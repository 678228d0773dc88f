//! `#[node]`: the one declaration from which a node's walkers, printer, parser and serialiser are generated.
//!
//! | Written as | Meaning |
//! |---|---|
//! | `#[node(copy)]`, `#[node(hash)]` | also derive `Copy` with `Eq` and `Hash`, or only the last two |
//! | `#[node(visit = NAME)]` | visitors have a method `NAME` for this node |
//! | `#[node(nests)]` | the node can contain itself, so readers count its depth |
//! | `#[node(own_text)]` | the text form is written by hand |
//! | `#[optional]` on a field | text leaves it out while it has its default; so it does every `bool` and `Option` |
//! | `#[flat]` on a variant's only field | text shows that struct's fields without its own parentheses |

mod shape;
mod text;
mod walk;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, Ident, parse_macro_input};

use shape::Shape;

#[derive(Default)]
struct Options {
    copy: bool,
    hash: bool,
    nests: bool,
    own_text: bool,
    visit: Option<Ident>,
}

/// Declares an ASR node. The crate's documentation lists the options.
#[proc_macro_attribute]
pub fn node(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        match meta.path.require_ident()?.to_string().as_str() {
            "copy" => options.copy = true,
            "hash" => options.hash = true,
            "nests" => options.nests = true,
            "own_text" => options.own_text = true,
            "visit" => options.visit = Some(meta.value()?.parse()?),
            _ => return Err(meta.error("unknown option of `node`")),
        }
        Ok(())
    });
    parse_macro_input!(arguments with parser);
    let mut item = parse_macro_input!(item as DeriveInput);
    let shape = Shape::take_from(&mut item);

    let copy = options.copy.then(|| quote!(#[derive(Copy)]));
    let hash = (options.copy || options.hash).then(|| quote!(#[derive(Eq, Hash)]));
    let remote = options.nests.then(|| quote!(#[serde(remote = "Self")]));
    let depth_limit = options.nests.then(|| depth_limited_serde(&item.ident));
    let walk = walk::implement(&shape, options.visit.as_ref());
    let text = (!options.own_text).then(|| text::implement(&shape, options.nests));
    quote! {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case", deny_unknown_fields)]
        #copy #hash #remote #item #depth_limit #walk #text
    }
    .into()
}

/// Wraps the functions that serde derives, so that a damaged file cannot exhaust the stack.
fn depth_limited_serde(name: &Ident) -> proc_macro2::TokenStream {
    quote! {
        impl serde::Serialize for #name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                #name::serialize(self, serializer)
            }
        }
        impl<'de> serde::Deserialize<'de> for #name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let _level = crate::depth::Level::enter().map_err(serde::de::Error::custom)?;
                #name::deserialize(deserializer)
            }
        }
    }
}
