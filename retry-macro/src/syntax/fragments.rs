//! Preserves the precedence of `macro_rules!` fragments. The compiler ignores the invisible group around a fragment
//! once a procedural macro has rebuilt it, which would change the value of `$sum * 2`.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Type};

use super::tokens::{
    TokenCursor, any_token, find_macro_name, is_block, is_parenthesized, is_punct, mixed_site_at,
    rewrite_tokens, to_token_vec,
};

/// Parenthesizes each fragment that could otherwise associate with the adjacent tokens.
pub fn preserve_precedence(tokens: TokenStream) -> TokenStream {
    if !any_token(&tokens, &mut |cursor| is_fragment(cursor.token)) {
        return tokens;
    }
    rewrite_tokens(tokens, &mut |cursor| {
        let TokenTree::Group(group) = cursor.token else { return None };
        if find_macro_name(cursor.before).is_some_and(|name| name == "stringify") {
            return Some(group.to_token_stream());
        }
        (is_fragment(cursor.token) && !is_delimited(cursor) && needs_parentheses(group, cursor))
            .then(|| {
                let mut parenthesized =
                    Group::new(Delimiter::Parenthesis, preserve_precedence(group.stream()));
                parenthesized.set_span(mixed_site_at(group.span()));
                parenthesized.into_token_stream()
            })
    })
}

fn is_fragment(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::None)
}

/// Whether separators delimit the fragment. It is then left unchanged, since a macro that receives it may stringify it.
fn is_delimited(cursor: TokenCursor) -> bool {
    let is_joint = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint);
    let follows_separator = match cursor.before {
        [.., first, last] if is_joint(first) => is_punct(first, '=') && is_punct(last, '>'),
        [.., last] => [',', ';', '=', ':'].into_iter().any(|separator| is_punct(last, separator)),
        [] => true,
    };
    follows_separator
        && (cursor.after.is_empty() || cursor.precedes_punct(',') || cursor.precedes_punct(';'))
}

fn needs_parentheses(fragment: &Group, cursor: TokenCursor) -> bool {
    use Expr::*;
    let contents = fragment.stream();
    match syn::parse2(contents.clone()) {
        // `-1` must remain a literal for any macro that receives it.
        Ok(_) if syn::parse2::<syn::Lit>(contents.clone()).is_ok() => cursor.precedes_punct('.'),
        Ok(Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | RawAddr(_) | Unary(_)) => {
            true
        }
        Ok(Assign(_) | Break(_) | Return(_)) => true,
        // `api.send` followed by `()` would parse as a method call.
        Ok(Field(_)) if cursor.after.first().is_some_and(is_parenthesized) => true,
        // The braces of a struct literal could parse as the block of an `if`.
        Ok(Struct(_) | Field(_) | MethodCall(_) | Index(_) | Try(_)) => {
            to_token_vec(contents).iter().any(is_block)
        }
        Ok(_) => false,
        // `&dyn Error + Send` does not parse without parentheses.
        Err(_) => matches!(syn::parse2(contents), Ok(Type::TraitObject(_) | Type::ImplTrait(_))),
    }
}
