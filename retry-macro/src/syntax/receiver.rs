//! Renames `self` to `__self`, since a closure parameter or a `let` cannot be named `self`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;

use super::tokens::{
    find_macro_name, is_block, is_ident, is_punct, parse_format_captures, replace_contents,
    starts_path, to_token_vec,
};

/// Returns `__self`, which is also the name that `async_trait` uses.
pub fn new_self_alias(span: Span) -> Ident {
    Ident::new("__self", span)
}

pub fn rename_self(tokens: TokenStream) -> TokenStream {
    rename_in_slice(&to_token_vec(tokens), false).into_iter().collect()
}

fn rename_in_slice(tokens: &[TokenTree], is_in_macro_call: bool) -> Vec<TokenTree> {
    let mut output = Vec::new();
    while let Some((token, after)) = tokens[output.len()..].split_first() {
        let before = &tokens[..output.len()];
        if let Some(length) = measure_nested_item(token, after) {
            output.extend_from_slice(&tokens[before.len()..][..length]);
            continue;
        }
        output.push(match token {
            TokenTree::Group(group) => rename_in_group(group, before).into(),
            _ if !is_ident(token, "self") || starts_path(after) => token.clone(),
            _ if is_in_macro_call && is_named_argument(before, after) => token.clone(),
            _ => new_self_alias(token.span()).into(),
        });
    }
    output
}

/// Returns the token count of a nested `fn` or `use` that starts at `token`. In those, `self` is not the enclosing
/// method's receiver.
fn measure_nested_item(token: &TokenTree, after: &[TokenTree]) -> Option<usize> {
    let is_item_name =
        |next: &TokenTree| matches!(next, TokenTree::Ident(_)) || is_punct(next, '$');
    let end = if is_ident(token, "fn") && is_item_name(after.first()?) {
        after.iter().position(|token| is_block(token) || is_punct(token, ';'))
    } else if is_ident(token, "use") && !is_punct(after.first()?, '<') {
        after.iter().position(|token| is_punct(token, ';'))
    } else {
        None
    };
    end.map(|end| end + 2)
}

/// Whether `self` is the key of `self = value` among a macro's arguments, as in a `tracing` field.
fn is_named_argument(before: &[TokenTree], after: &[TokenTree]) -> bool {
    before.last().is_none_or(|token| is_punct(token, ','))
        && matches!(after, [equals, next, ..]
            if is_punct(equals, '=') && !is_punct(next, '=') && !is_punct(next, '>'))
}

fn rename_in_group(group: &Group, before: &[TokenTree]) -> Group {
    let contents = to_token_vec(group.stream());
    if before.last().is_some_and(|visibility| is_ident(visibility, "pub")) {
        return group.clone();
    }
    let Some(macro_name) = find_macro_name(before) else {
        return replace_contents(group, rename_in_slice(&contents, false));
    };
    if macro_name == "stringify" {
        return group.clone();
    }
    let is_tracing =
        matches!(before, [.., crate_name, _, _, _, _] if is_ident(crate_name, "tracing"));
    let mut arguments = rename_in_arguments(&macro_name, is_tracing, &contents);
    // The format string stays unchanged, and `self` is passed as a named argument.
    if let Some(format_string) = find_format_string(&macro_name, &contents)
        && parse_format_captures(format_string).iter().any(|name| name == "self")
    {
        let is_self_argument = |index: usize| {
            is_ident(&contents[index], "self")
                && is_named_argument(&contents[..index], &contents[index + 1..])
        };
        if !(0..contents.len()).any(is_self_argument) {
            if arguments.last().is_some_and(|last| is_punct(last, ',')) {
                arguments.pop();
            }
            let value = new_self_alias(format_string.span());
            arguments.extend(quote!(, self = #value));
        }
    }
    replace_contents(group, arguments)
}

/// `tracing` derives a field's name from its expression, so `info!(%self.id)` becomes `info!(self.id = %__self.id)`. An
/// argument without a sigil is treated as a field only if the macro's path starts with `tracing`.
fn rename_in_arguments(macro_name: &str, is_tracing: bool, tokens: &[TokenTree]) -> Vec<TokenTree> {
    let is_span = macro_name.ends_with("span");
    // An event's fields precede its message, and a span's fields follow its name.
    let (mut is_after_literal, mut output) = (false, Vec::new());
    for argument in tokens.split_inclusive(|token| is_punct(token, ',')) {
        is_after_literal |= matches!(argument[0], TokenTree::Literal(_))
            && !argument.get(1).is_some_and(|next| is_punct(next, '='));
        let sigil_length = usize::from(is_punct(&argument[0], '%') || is_punct(&argument[0], '?'));
        let is_field_token =
            |token: &&TokenTree| matches!(token, TokenTree::Ident(_)) || is_punct(token, '.');
        let name: Vec<_> =
            argument[sigil_length..].iter().take_while(is_field_token).cloned().collect();
        let is_field = (sigil_length == 1 || is_tracing && is_after_literal == is_span)
            && name.first().is_some_and(|first| is_ident(first, "self"));
        match &argument[sigil_length + name.len()..] {
            value @ [equals, ..] if is_field && is_punct(equals, '=') => {
                output.extend([name, rename_in_slice(value, true)].concat());
                continue;
            }
            rest if is_field && rest.iter().all(|token| is_punct(token, ',')) => {
                output.extend(quote!(#(#name)* =));
            }
            _ => {}
        }
        output.extend(rename_in_slice(argument, true));
    }
    output
}

/// Returns the first string literal argument, unless the macro is known not to format it.
fn find_format_string<'a>(macro_name: &str, arguments: &'a [TokenTree]) -> Option<&'a TokenTree> {
    let operand_count = match macro_name {
        "vec" | "concat" | "matches" | "dbg" | "json" => return None,
        _ if macro_name.ends_with("_eq") || macro_name.ends_with("_ne") => 2,
        _ => 0,
    };
    arguments.split(|token| is_punct(token, ',')).skip(operand_count).find_map(|argument| {
        match argument {
            [format_string @ TokenTree::Literal(literal)] if literal.to_string().contains('"') => {
                Some(format_string)
            }
            _ => None,
        }
    })
}
