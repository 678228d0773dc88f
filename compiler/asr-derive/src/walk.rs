//! Generates `Walk`: each field is visited in the order of its declaration.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use crate::shape::Shape;

pub fn implement(shape: &Shape, visit: Option<&Ident>) -> TokenStream {
    let name = &shape.name;
    let children = |accept: TokenStream| {
        let arms = shape.forms.iter().map(|form| {
            let pattern = form.pattern();
            let bindings = form.fields.iter().map(|field| &field.binding);
            quote!(#pattern => { #(crate::visit::Walk::#accept(#bindings, _visitor);)* })
        });
        quote!(match self { #(#arms)* })
    };
    let (walk, walk_mut) = (children(quote!(accept)), children(quote!(accept_mut)));
    let hooks = visit.map(|method| {
        quote! {
            fn accept<'a, V: crate::visit::Visitor<'a>>(&'a self, visitor: &mut V) { visitor.#method(self) }
            fn accept_mut<R: crate::visit::Rewriter>(&mut self, rewriter: &mut R) { rewriter.#method(self) }
        }
    });
    quote! {
        impl crate::visit::Walk for #name {
            fn walk<'a, V: crate::visit::Visitor<'a>>(&'a self, _visitor: &mut V) { #walk }
            fn walk_mut<R: crate::visit::Rewriter>(&mut self, _visitor: &mut R) { #walk_mut }
            #hooks
        }
    }
}
