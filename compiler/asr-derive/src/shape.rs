//! A node's declaration, reduced to what the generators need.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Fields, Ident, Member, Type, parse_quote};

pub struct Shape {
    pub name: Ident,
    pub is_struct: bool,
    /// An enum's variants, or the one form of a struct.
    pub forms: Vec<Form>,
}

pub struct Form {
    path: TokenStream,
    pub keyword: String,
    pub fields: Vec<Field>,
}

pub struct Field {
    member: Member,
    pub binding: Ident,
    pub key: String,
    pub style: Style,
}

/// How a field appears in the text form.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Positional,
    Flat,
    /// A bare key for `true`.
    Switch,
    /// `key=value` for `Some(value)`.
    Option,
    /// `key=value` unless the value is the default.
    Defaulted,
}

impl Shape {
    /// Reads the declaration and removes the field attributes, which only this macro knows.
    pub fn take_from(item: &mut DeriveInput) -> Self {
        let name = item.ident.clone();
        let forms = match &mut item.data {
            Data::Struct(data) => vec![Form::new(quote!(Self), &name, &mut data.fields)],
            Data::Enum(data) => data
                .variants
                .iter_mut()
                .map(|variant| {
                    let name = &variant.ident;
                    Form::new(quote!(Self::#name), name, &mut variant.fields)
                })
                .collect(),
            Data::Union(_) => panic!("a node is a struct or an enum"),
        };
        Self { name, is_struct: matches!(item.data, Data::Struct(_)), forms }
    }
}

impl Form {
    fn new(path: TokenStream, name: &Ident, fields: &mut Fields) -> Self {
        let fields = fields.iter_mut().enumerate().map(|(index, field)| Field::new(index, field)).collect();
        Self { path, keyword: name.to_string().to_snake_case(), fields }
    }

    /// Every field bound to its `binding`: serves as a pattern and as a constructor.
    pub fn pattern(&self) -> TokenStream {
        let path = &self.path;
        let fields = self.fields.iter().map(|Field { member, binding, .. }| quote!(#member: #binding));
        quote!(#path { #(#fields),* })
    }
}

impl Field {
    fn new(index: usize, field: &mut syn::Field) -> Self {
        let style = if take_marker(&mut field.attrs, "flat") {
            Style::Flat
        } else if take_marker(&mut field.attrs, "optional") {
            Style::Defaulted
        } else if field.ident.is_some() && is_named(&field.ty, "bool") {
            Style::Switch
        } else if field.ident.is_some() && is_named(&field.ty, "Option") {
            Style::Option
        } else {
            Style::Positional
        };
        if !matches!(style, Style::Positional | Style::Flat) {
            field.attrs.push(parse_quote!(#[serde(default)]));
        }
        Self {
            member: field.ident.clone().map_or_else(|| index.into(), Member::Named),
            binding: format_ident!("field_{index}"),
            key: field.ident.as_ref().map_or_else(|| "operand".to_owned(), Ident::to_string),
            style,
        }
    }
}

fn take_marker(attributes: &mut Vec<Attribute>, marker: &str) -> bool {
    let before = attributes.len();
    attributes.retain(|attribute| !attribute.path().is_ident(marker));
    attributes.len() != before
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|segment| segment.ident == name))
}
