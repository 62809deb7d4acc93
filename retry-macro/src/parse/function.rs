//! Parses the annotated function into its attributes, signature and body.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Signature, Token, Visibility};

use crate::syntax::tokens::{is_punct, replace_contents, to_token_vec};

#[derive(Clone)]
pub struct AnnotatedFn {
    pub attributes: Vec<Attribute>,
    /// The visibility, and `default`.
    qualifiers: TokenStream,
    pub signature: Signature,
    /// `#![…]` attributes, which must remain at the start of the body.
    inner_attributes: TokenStream,
    /// Stored as tokens, so that the compiler receives the body unchanged.
    pub body: Group,
}

impl Parse for AnnotatedFn {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility: Visibility = input.parse()?;
        let default: Option<Token![default]> = input.parse()?;
        let signature: Signature = input.parse().map_err(|error| {
            syn::Error::new(
                error.span(),
                "`retry_with_backoff` applies only to a function, a method or an `impl` block",
            )
        })?;
        let Some(body) = find_brace_group(input.parse()?) else {
            let message =
                "this function has no body to retry: put the attribute on each implementation";
            return Err(syn::Error::new(signature.ident.span(), message));
        };
        let mut statements = to_token_vec(body.stream());
        let attribute_count = (statements.as_chunks().0.iter())
            .take_while(|[pound, bang, _]| is_punct(pound, '#') && is_punct(bang, '!'))
            .count();
        Ok(Self {
            attributes,
            qualifiers: quote!(#visibility #default),
            signature,
            inner_attributes: statements.drain(..3 * attribute_count).collect(),
            body: replace_contents(&body, statements),
        })
    }
}

/// Returns the brace group, also from inside the invisible group of a `$body:block` fragment.
fn find_brace_group(token: TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else { return None };
    match group.delimiter() {
        Delimiter::Brace => Some(group),
        Delimiter::None => find_brace_group(group.stream().into_iter().next()?),
        _ => None,
    }
}

impl AnnotatedFn {
    /// Returns the index of `#[tracing::instrument]` among the attributes that have not yet expanded.
    pub fn find_instrument_index(&self) -> Option<usize> {
        self.attributes.iter().position(|attribute| {
            attribute.path().segments.last().is_some_and(|name| name.ident == "instrument")
        })
    }
}

impl ToTokens for AnnotatedFn {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, qualifiers, signature, inner_attributes, body } = self;
        let body =
            replace_contents(body, inner_attributes.clone().into_iter().chain(body.stream()));
        tokens.extend(quote!(#(#attributes)* #qualifiers #signature #body));
    }
}
