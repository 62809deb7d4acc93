//! Reads and edits raw tokens, which also works on a body that does not parse.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;

/// `quote!` with mixed-site hygiene: the user's code can neither see nor shadow its variables.
macro_rules! quote_hygienic {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
pub(crate) use quote_hygienic;

pub fn to_token_vec(tokens: impl ToTokens) -> Vec<TokenTree> {
    tokens.into_token_stream().into_iter().collect()
}

pub fn is_ident(token: &TokenTree, name: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == name)
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Returns a group with the delimiter and span of `group`, and with new `contents`.
pub fn replace_contents(group: &Group, contents: impl IntoIterator<Item = TokenTree>) -> Group {
    let mut new_group = Group::new(group.delimiter(), contents.into_iter().collect());
    new_group.set_span(group.span());
    new_group
}

/// Returns a span that diagnostics show at `location`, but that lints and name resolution attribute to the macro.
pub fn mixed_site_at(location: Span) -> Span {
    Span::mixed_site().located_at(location)
}

/// Makes diagnostics show the top-level `tokens` at `location`, without changing their hygiene.
pub fn relocate_tokens(tokens: TokenStream, location: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(location));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

/// A token, with its siblings in the enclosing group.
#[derive(Clone, Copy)]
pub struct TokenCursor<'a> {
    pub before: &'a [TokenTree],
    pub token: &'a TokenTree,
    pub after: &'a [TokenTree],
}

impl TokenCursor<'_> {
    /// Whether the token is the variable `name`, and not a field, method or module of that name.
    pub fn is_variable(self, name: &Ident) -> bool {
        matches!(self.token, TokenTree::Ident(ident) if ident.unraw() == name.unraw())
            && !follows_dot(self.before)
            && !starts_path(self.after)
    }

    pub fn follows_punct(self, character: char) -> bool {
        self.before.last().is_some_and(|token| is_punct(token, character))
    }

    pub fn precedes_punct(self, character: char) -> bool {
        self.after.first().is_some_and(|token| is_punct(token, character))
    }
}

/// Whether `predicate` holds for any token in `tokens`, at any depth.
pub fn any_token(tokens: &TokenStream, predicate: &mut impl FnMut(TokenCursor) -> bool) -> bool {
    let tokens = to_token_vec(tokens);
    tokens.iter().enumerate().any(|(index, token)| {
        predicate(TokenCursor { before: &tokens[..index], token, after: &tokens[index + 1..] })
            || matches!(token, TokenTree::Group(group) if any_token(&group.stream(), predicate))
    })
}

/// Calls `visit` for every token in `tokens`, at any depth.
pub fn visit_tokens(tokens: &TokenStream, mut visit: impl FnMut(TokenCursor)) {
    any_token(tokens, &mut |cursor| {
        visit(cursor);
        false
    });
}

pub fn contains_ident(tokens: &TokenStream, name: &str) -> bool {
    any_token(tokens, &mut |cursor| is_ident(cursor.token, name))
}

/// Whether `tokens` contain `name` in a position where it can be a variable.
pub fn mentions_variable(tokens: &TokenStream, name: &Ident) -> bool {
    any_token(tokens, &mut |cursor| cursor.is_variable(name))
}

/// Substitutes each token for which `replace` returns `Some`. It does not recurse into a substituted group.
pub fn rewrite_tokens(
    tokens: TokenStream,
    replace: &mut impl FnMut(TokenCursor) -> Option<TokenStream>,
) -> TokenStream {
    let tokens = to_token_vec(tokens);
    let rewritten = tokens.iter().enumerate().map(|(index, token)| {
        let (before, after) = (&tokens[..index], &tokens[index + 1..]);
        replace(TokenCursor { before, token, after }).unwrap_or_else(|| match token {
            TokenTree::Group(group) => {
                replace_contents(group, rewrite_tokens(group.stream(), replace)).into_token_stream()
            }
            _ => token.to_token_stream(),
        })
    });
    rewritten.collect()
}

/// Returns the macro's name if `before` ends in `name!`.
pub fn find_macro_name(before: &[TokenTree]) -> Option<String> {
    let [.., name, bang] = before else { return None };
    if !is_punct(bang, '!') {
        return None;
    }
    // Parsing an `Ident` rejects keywords, as in `if !(…)`.
    let name: Ident = syn::parse2(name.clone().into()).ok()?;
    Some(name.to_string())
}

pub fn is_parenthesized(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis)
}

/// Whether `before` ends in exactly one dot, as for a field or a method. Two dots are a range operator.
pub fn follows_dot(before: &[TokenTree]) -> bool {
    before.iter().rev().take_while(|token| is_punct(token, '.')).count() == 1
}

pub fn starts_path(after: &[TokenTree]) -> bool {
    matches!(after, [TokenTree::Punct(first), second, ..]
        if first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punct(second, ':'))
}

/// Returns the identifiers that `token` would capture if it were a format string.
pub fn parse_format_captures(token: &TokenTree) -> Vec<String> {
    let TokenTree::Literal(literal) = token else { return Vec::new() };
    let (format_string, mut names) = (literal.to_string().replace("{{", ""), Vec::new());
    for (placeholder, _) in format_string.split('{').skip(1).filter_map(|rest| rest.split_once('}'))
    {
        let (argument, format_spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let parts = format_spec.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
        let widths = parts.filter_map(|part| Some(part.strip_suffix('$')?.trim_start_matches('0')));
        names.extend(widths.chain([argument.trim_end()]).map(str::to_owned));
    }
    names
}
