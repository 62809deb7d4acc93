//! The `#[retry_with_backoff]` attribute. Depend on `retry-with-backoff`, which re-exports it.
//!
//! The macro has three stages: `parse`, `check` and `expand`. `syntax` holds their helpers.
#![forbid(unsafe_code)]

mod syntax;

mod parse;

mod check;

mod expand;

#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::parse::{ImplBlock, ParseError, SpanScope};
use crate::syntax::errors::Errors;
use crate::syntax::fragments::preserve_precedence;

#[doc = include_str!("attribute.md")]
#[proc_macro_attribute]
pub fn retry_with_backoff(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    transform(options.into(), item.into(), SpanScope::PerCall).into()
}

/// The attribute's second pass, which runs after an `#[instrument]` below it has expanded.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn retry_around_span(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    transform(options.into(), item.into(), SpanScope::PerAttempt).into()
}

/// Passes the options of an `impl` block to a method. It expands, as a no-op, only if the method is not retried.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn retry_defaults(
    _: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    item
}

/// Emits the item even if there are errors, so that its callers still compile and the IDE keeps working.
fn transform(options: TokenStream, item: TokenStream, span_scope: SpanScope) -> TokenStream {
    let (options, item) = (preserve_precedence(options), preserve_precedence(item));
    let mut errors = Errors::default();
    let output = run_stages(options, &item, span_scope, &mut errors).unwrap_or(item);
    quote!(#errors #output)
}

/// Parses, checks and expands `item`. Returns `None` if an error prevents the expansion.
fn run_stages(
    options: TokenStream,
    item: &TokenStream,
    span_scope: SpanScope,
    errors: &mut Errors,
) -> Option<TokenStream> {
    if parse::is_impl_block(item) {
        let impl_block = ImplBlock::parse(options, item, errors)?;
        return Some(expand::propagate_defaults(impl_block).into_token_stream());
    }
    let input = match parse::parse(options, item, span_scope, errors) {
        Ok(input) => input,
        Err(ParseError::InvalidItem) => return None,
        Err(ParseError::InvalidBody(function)) => {
            return Some(expand::guard_invalid_body(*function).into_token_stream());
        }
    };
    let checked = check::check(input, errors)?;
    if errors.is_empty()
        && span_scope == SpanScope::PerCall
        && let Some(function) = expand::defer_past_instrument(&checked.input)
    {
        return Some(function.into_token_stream());
    }
    Some(expand::expand(&checked).into_token_stream())
}
