//! Generates the text form: `(keyword positional key=value switch)`, or the bare keyword of a variant without fields.

use proc_macro2::TokenStream;
use quote::quote;

use crate::shape::{Field, Form, Shape, Style};

pub fn implement(shape: &Shape, nests: bool) -> TokenStream {
    let level = nests.then(|| quote!(let _level = parser.nested()?;));
    if shape.is_struct { implement_struct(shape, level) } else { implement_enum(shape, level) }
}

fn implement_struct(shape: &Shape, level: Option<TokenStream>) -> TokenStream {
    let (name, form) = (&shape.name, &shape.forms[0]);
    let (keyword, pattern) = (&form.keyword, form.pattern());
    let (print, parse) = (print_fields(form), parse_fields(form));
    quote! {
        impl crate::text::Fields for #name {
            fn print_fields(&self, printer: &mut crate::text::Printer) {
                let #pattern = self;
                #print
            }
            fn parse_fields(parser: &mut crate::text::Parser) -> crate::text::Parsed<Self> { #parse }
        }
        impl crate::text::Text for #name {
            const ON_OWN_LINE: bool = true;
            fn print(&self, printer: &mut crate::text::Printer) {
                printer.open(#keyword);
                crate::text::Fields::print_fields(self, printer);
                printer.close();
            }
            fn parse(parser: &mut crate::text::Parser) -> crate::text::Parsed<Self> {
                #level
                parser.open_named(#keyword)?;
                parser.until_close(crate::text::Fields::parse_fields)
            }
        }
    }
}

fn implement_enum(shape: &Shape, level: Option<TokenStream>) -> TokenStream {
    let name = &shape.name;
    let print_arms = shape.forms.iter().map(|form| {
        let (keyword, pattern, print) = (&form.keyword, form.pattern(), print_fields(form));
        if form.fields.is_empty() {
            quote!(#pattern => printer.word(#keyword),)
        } else {
            quote!(#pattern => { printer.open(#keyword); #print printer.close(); })
        }
    });
    let parse_arms = shape.forms.iter().map(|form| {
        let (keyword, pattern, parse) = (&form.keyword, form.pattern(), parse_fields(form));
        if form.fields.is_empty() {
            quote!((#keyword, false) => Ok(#pattern),)
        } else {
            quote!((#keyword, true) => parser.until_close(|parser| { #parse }),)
        }
    });
    let choices = shape.forms.iter().map(|form| match form.fields.is_empty() {
        true => form.keyword.clone(),
        false => format!("({} ...)", form.keyword),
    });
    let choices = choices.collect::<Vec<_>>().join(", ");
    quote! {
        impl crate::text::Text for #name {
            fn print(&self, printer: &mut crate::text::Printer) {
                match self { #(#print_arms)* }
            }
            fn parse(parser: &mut crate::text::Parser) -> crate::text::Parsed<Self> {
                #level
                let head = parser.head(#choices)?;
                match (head.keyword, head.has_fields) {
                    #(#parse_arms)*
                    _ => Err(parser.unknown_head(&head, #choices)),
                }
            }
        }
    }
}

fn print_fields(form: &Form) -> TokenStream {
    let steps = form.fields.iter().map(|Field { binding, key, style, .. }| match style {
        Style::Positional => quote!(printer.positional(#binding);),
        Style::Flat => quote!(crate::text::Fields::print_fields(#binding, printer);),
        Style::Switch => quote!(printer.switch(#key, *#binding);),
        Style::Option => quote!(printer.option(#key, #binding);),
        Style::Defaulted => quote!(printer.defaulted(#key, #binding);),
    });
    quote!(#(#steps)*)
}

/// Keys may come anywhere; whatever is not a key is the next positional field.
fn parse_fields(form: &Form) -> TokenStream {
    let (keyword, pattern) = (&form.keyword, form.pattern());
    if let [Field { binding, style: Style::Flat, .. }] = form.fields.as_slice() {
        return quote!(let #binding = crate::text::Fields::parse_fields(parser)?; Ok(#pattern));
    }
    let bindings = form.fields.iter().map(|field| &field.binding);
    let (positional, keyed): (Vec<_>, Vec<_>) = form.fields.iter().partition(|field| field.style == Style::Positional);
    let read_keyed = keyed.iter().map(|Field { binding, key, style, .. }| match style {
        Style::Switch => quote!(if parser.switch(#key) { #binding = true; continue; }),
        Style::Option => quote!(if parser.key(#key) { #binding = Some(crate::text::Text::parse(parser)?); continue; }),
        _ => quote!(if parser.key(#key) { #binding = crate::text::Text::parse(parser)?; continue; }),
    });
    let read_positional = positional.iter().map(|Field { binding, .. }| {
        quote!(if Option::is_none(&#binding) { #binding = Some(crate::text::Text::parse(parser)?); continue; })
    });
    let require = positional.iter().map(|Field { binding, key, .. }| {
        quote!(let Some(#binding) = #binding else { return Err(parser.missing_field(#keyword, #key)) };)
    });
    quote! {
        #(let mut #bindings = Default::default();)*
        while !parser.at_close() {
            #(#read_keyed)*
            #(#read_positional)*
            return Err(parser.surplus_field(#keyword));
        }
        #(#require)*
        Ok(#pattern)
    }
}
