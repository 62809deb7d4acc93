//! Splits the attribute's tokens into entries, without validating their names or values.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Token};

use crate::syntax::errors::Errors;
use crate::syntax::exprs::ungroup_expr;
use crate::syntax::tokens::is_punct;

/// One option, before its name and value are validated.
pub struct Entry {
    pub name: Ident,
    pub value: EntryValue,
}

pub enum EntryValue {
    Absent,
    Expr(Box<Expr>),
    List(Group),
}

impl Entry {
    /// Whether this is the option `name`, with a value other than `None`.
    pub fn enables(&self, name: &str) -> bool {
        let is_none = matches!(&self.value, EntryValue::Expr(expr)
            if matches!(ungroup_expr(expr), Expr::Path(path) if path.path.is_ident("None")));
        self.name == name && !is_none
    }

    pub fn is_decorrelated_jitter(&self) -> bool {
        let EntryValue::Expr(expr) = &self.value else { return false };
        let variant = match ungroup_expr(expr) {
            Expr::Path(path) if let Some(last) = path.path.segments.last() => {
                last.ident.to_string()
            }
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(string), .. }) => string.value(),
            _ => return false,
        };
        self.name == "jitter" && variant.trim().eq_ignore_ascii_case("decorrelated")
    }

    pub fn affects_schedule(&self) -> bool {
        self.name == "factor" || self.name == "schedule"
    }
}

impl ToTokens for Entry {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.name.to_tokens(tokens);
        match &self.value {
            EntryValue::Absent => {}
            EntryValue::Expr(expr) => tokens.extend(quote!(= #expr)),
            EntryValue::List(list) => list.to_tokens(tokens),
        }
    }
}

/// Parses each `name`, `name(…)` or `name = expr`. After an error, parsing resumes at the next comma.
pub fn parse_entries(tokens: TokenStream, errors: &mut Errors) -> Vec<Entry> {
    let mut entries = Vec::new();
    let parse_all = |input: ParseStream| {
        while !input.is_empty() {
            // A fork, because a failed parse leaves the stream at an unspecified position.
            let fork = input.fork();
            if let Some(entry) = errors.ok_or_report(parse_entry(&fork)) {
                entries.push(entry);
                syn::parse::discouraged::Speculative::advance_to(input, &fork);
            }
            while input.parse().is_ok_and(|token: TokenTree| !is_punct(&token, ',')) {}
        }
        Ok(())
    };
    let result = parse_all.parse2(tokens);
    errors.ok_or_report(result);
    entries
}

fn parse_entry(input: ParseStream) -> syn::Result<Entry> {
    let is_at_end = || input.is_empty() || input.peek(Token![,]);
    let name = Ident::parse_any(input).map_err(|error| {
        Error::new(error.span(), "expected an option name, as in `retries = 3`")
    })?;
    let value = if is_at_end() {
        EntryValue::Absent
    } else if input.peek(syn::token::Paren) {
        EntryValue::List(input.parse()?)
    } else if input.parse::<Token![=]>().is_ok() && !is_at_end() {
        EntryValue::Expr(input.parse().map_err(|error| {
            Error::new(error.span(), format!("the value of `{name}` is not an expression: {error}"))
        })?)
    } else {
        return Err(create_missing_value_error(&name));
    };
    if !is_at_end() {
        let message = format!(
            "expected `,` after the option `{name}`; a duration with a unit must be a string, as in \"500ms\""
        );
        return Err(input.error(message));
    }
    Ok(Entry { name, value })
}

pub fn create_missing_value_error(name: &Ident) -> Error {
    Error::new(name.span(), format!("`{name}` needs a value: write `{name} = value`"))
}
