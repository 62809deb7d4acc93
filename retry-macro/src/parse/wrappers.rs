//! Recognizes the code that wraps the user's block: a returned future, or the output of `async_trait` or
//! `#[instrument]`.

use proc_macro2::{Group, TokenTree};

use crate::syntax::group_path::{GroupPath, find_group, get_group};
use crate::syntax::tokens::{is_block, is_ident, is_punct, to_token_vec};

/// Returns the index of the block that ends the statement `let name …;`.
fn find_let_block(tokens: &[TokenTree], name: &str) -> Option<usize> {
    let start =
        tokens.windows(2).position(|pair| is_ident(&pair[0], "let") && is_ident(&pair[1], name))?;
    let length = tokens[start..].iter().position(|token| is_punct(token, ';'))?;
    let last_index = start + length - 1;
    is_block(&tokens[last_index]).then_some(last_index)
}

pub fn find_async_trait_body(future: &Group) -> Option<GroupPath> {
    // The user could also declare `__ret`, so this requires the `return __ret` that `async_trait` generates first.
    find_group(future, |tokens| {
        let Some(TokenTree::Group(first_block)) = tokens.iter().find(|token| is_block(token))
        else {
            return None;
        };
        let starts_with_return = is_ident(&tokens[0], "if")
            && matches!(&to_token_vec(first_block.stream())[..], [pound, _, keyword, value, _]
                if is_punct(pound, '#') && is_ident(keyword, "return") && is_ident(value, "__ret"));
        if starts_with_return { find_let_block(tokens, "__ret") } else { None }
    })
}

pub fn find_instrumented_future(future: &Group) -> Option<GroupPath> {
    find_group(future, |tokens| find_let_block(tokens, "__tracing_instrument_future"))
}

/// `#[instrument]` puts the user's block after an `if false` that declares `__tracing_attr_fake_return`.
pub fn find_instrumented_body(body: &Group) -> Option<GroupPath> {
    let mut path = find_group(body, |tokens| {
        let [.., TokenTree::Group(fake_return), user_block] = tokens else { return None };
        let declared_name = fake_return.stream().into_iter().nth(1)?;
        (is_ident(&declared_name, "__tracing_attr_fake_return") && is_block(user_block))
            .then(|| tokens.len() - 1)
    })?;
    while matches!(&to_token_vec(get_group(body, &path).stream())[..], [token] if is_block(token)) {
        path.push(0);
    }
    Some(path)
}

/// Returns the path to the tail expression if it is `async { … }`, optionally boxed or instrumented.
pub fn find_tail_async_block(group: &Group) -> Option<GroupPath> {
    const FUTURE_ADAPTERS: [&str; 5] =
        ["boxed", "boxed_local", "fuse", "instrument", "in_current_span"];
    let tokens = to_token_vec(group.stream());
    let mut tail = &tokens[..];
    loop {
        tail = match tail {
            [rest @ .., end] if is_punct(end, ';') || is_punct(end, ',') => rest,
            [rest @ .., dot, method, TokenTree::Group(_)]
                if is_punct(dot, '.')
                    && FUTURE_ADAPTERS.iter().any(|name| is_ident(method, name)) =>
            {
                rest
            }
            [.., type_name, _, _, pin, TokenTree::Group(argument)]
                if is_ident(type_name, "Box") && is_ident(pin, "pin") =>
            {
                return Some([vec![tail.len() - 1], find_tail_async_block(argument)?].concat());
            }
            [.., keyword, block] if is_block(block) => {
                let is_async = is_ident(keyword, "async") || is_ident(keyword, "move");
                return is_async.then(|| vec![tail.len() - 1]);
            }
            _ => return None,
        };
    }
}
