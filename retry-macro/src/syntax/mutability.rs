//! Adds `mut` to a variable's declaration. Redeclaring the variable instead would change the drop order.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{FnArg, Pat, Signature};

use super::tokens::{is_ident, is_punct, rewrite_tokens, to_token_vec};

pub fn add_to_signature(signature: &mut Signature, names: &[Ident]) {
    for input in &mut signature.inputs {
        match input {
            FnArg::Receiver(receiver) if names.iter().any(|name| name == "self") => {
                receiver.mutability = Some(syn::Token![mut](receiver.self_token.span));
            }
            FnArg::Receiver(_) => {}
            FnArg::Typed(argument) => {
                *argument.pat =
                    Pat::Verbatim(add_to_pattern(argument.pat.to_token_stream(), names));
            }
        }
    }
}

pub fn add_to_lets(mut statements: Vec<TokenTree>, names: &[Ident]) -> Vec<TokenTree> {
    for start in (1..statements.len()).rev() {
        if is_ident(&statements[start - 1], "let") {
            let is_end = |token| [':', '=', ';'].into_iter().any(|end| is_punct(token, end));
            let end = start + statements[start..].iter().position(is_end).unwrap_or(0);
            let pattern = statements[start..end].iter().cloned().collect();
            statements.splice(start..end, to_token_vec(add_to_pattern(pattern, names)));
        }
    }
    statements
}

fn add_to_pattern(pattern: TokenStream, names: &[Ident]) -> TokenStream {
    rewrite_tokens(pattern, &mut |cursor| {
        let is_bound =
            names.iter().any(|name| cursor.is_variable(name)) && !cursor.precedes_punct(':');
        let is_mutable = cursor.before.last().is_some_and(|token| is_ident(token, "mut"));
        let name = cursor.token;
        (is_bound && !is_mutable).then(|| quote_spanned!(name.span()=> mut #name))
    })
}
