//! The attribute on an `impl` block, whose options are defaults for the annotated methods in it.
//!
//! A method's attribute can be imported under any name, so the block cannot search for it. Instead, each method that
//! may have it receives `#[retry_defaults(…)]` as its last attribute, which the method's own expansion consumes. On
//! any other method, `retry_defaults` is a no-op.

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::{Attribute, ImplItem, ItemImpl};

use super::entries::{Entry, parse_entries};
use super::options::{OptionKind, Options};
use crate::syntax::errors::Errors;
use crate::syntax::tokens::{is_ident, to_token_vec};

/// Attributes that cannot be an alias of `retry_with_backoff`.
const BUILT_IN_ATTRIBUTES: [&str; 8] =
    ["doc", "inline", "must_use", "allow", "expect", "cfg", "deprecated", "cold"];

/// As a default, each of these options applies only to the methods that have one of its prerequisites.
const DEPENDENT_OPTIONS: [(&str, &[&str]); 2] =
    [("wrap_error", &["throttle", "circuit_breaker", "timeout"]), ("cost", &["throttle"])];

pub struct ImplBlock {
    pub item: ItemImpl,
    pub defaults: Vec<Entry>,
    /// `defaults`, parsed for the `crate` option. Each method reports the invalid values that it inherits.
    pub options: Options,
    /// The indexes in `item.items` of the methods that may have the attribute.
    pub method_indexes: Vec<usize>,
}

impl ImplBlock {
    pub fn parse(options: TokenStream, tokens: &TokenStream, errors: &mut Errors) -> Option<Self> {
        let item: ItemImpl = errors.ok_or_report(syn::parse2(tokens.clone()))?;
        let defaults = parse_entries(options.clone(), errors);
        let options = Options::parse(options, tokens, &mut Errors::default());
        let (mut method_indexes, mut has_macro_call) = (Vec::new(), false);
        for (index, member) in item.items.iter().enumerate() {
            match member {
                ImplItem::Fn(method) if !method.attrs.iter().all(is_built_in) => {
                    method_indexes.push(index)
                }
                ImplItem::Macro(macro_call) => {
                    has_macro_call = true;
                    let message = "the defaults of this `impl` block cannot be applied to \
                        methods that a macro generates: \
                        move the macro call to a separate `impl` block";
                    errors.add(&macro_call.mac.path, message);
                }
                _ => {}
            }
        }
        if method_indexes.is_empty() && !has_macro_call {
            let message = "the options on an `impl` block are only defaults, and no method in this block uses them: \
                put `#[retry_with_backoff]` on each method that is safe to retry";
            errors.add(item.impl_token, message);
        }
        Some(Self { item, defaults, options, method_indexes })
    }
}

pub fn is_impl_block(item: &TokenStream) -> bool {
    let is_item_keyword = |token: &TokenTree| is_ident(token, "impl") || is_ident(token, "fn");
    to_token_vec(item)
        .into_iter()
        .find(is_item_keyword)
        .is_some_and(|keyword| is_ident(&keyword, "impl"))
}

fn is_built_in(attribute: &Attribute) -> bool {
    BUILT_IN_ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name))
}

/// Removes each `#[retry_defaults(…)]` from `attributes`, and prepends the defaults that `options` does not override.
pub fn merge_defaults(mut options: TokenStream, attributes: &mut Vec<Attribute>) -> TokenStream {
    let is_defaults_attribute = |attribute: &Attribute| {
        attribute.path().segments.last().is_some_and(|last| last.ident == "retry_defaults")
    };
    while let Some(index) = attributes.iter().rposition(is_defaults_attribute) {
        let syn::Meta::List(list) = attributes.remove(index).meta else { continue };
        // Syntax errors stay in `options`, and are reported when the merged tokens are parsed.
        let method_entries = parse_entries(options.clone(), &mut Errors::default());
        let mut defaults = parse_entries(list.tokens, &mut Errors::default());
        defaults.retain(|default| !method_entries.iter().any(|entry| overrides(entry, default)));
        for (dependent, prerequisites) in DEPENDENT_OPTIONS {
            let is_prerequisite =
                |entry: &Entry| prerequisites.iter().any(|name| entry.enables(name));
            if !defaults.iter().chain(&method_entries).any(is_prerequisite) {
                defaults.retain(|default| default.name != dependent);
            }
        }
        options = quote!(#(#defaults,)* #options);
    }
    options
}

fn overrides(entry: &Entry, default: &Entry) -> bool {
    match (OptionKind::from_name(&entry.name), OptionKind::from_name(&default.name)) {
        // The default would otherwise modify the method's own `policy`.
        (Some(OptionKind::Policy), Some(OptionKind::PolicyField(_))) => true,
        (Some(OptionKind::Arguments(_)), Some(OptionKind::Arguments(_))) => true,
        _ => {
            entry.name == default.name
                || entry.is_decorrelated_jitter() && default.affects_schedule()
        }
    }
}
