//! Inserts generated code into the function body, at the positions that `RetryTarget` records.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use crate::parse::RetryTarget;
use crate::syntax::group_path::{edit_group, get_group};
use crate::syntax::tokens::{is_ident, replace_contents, to_token_vec};

/// Returns the retried block, with `outer_prologue` at its start and `inner_prologue` directly before the user's code.
pub fn insert_prologues(
    target: &RetryTarget,
    outer_prologue: TokenStream,
    inner_prologue: TokenStream,
) -> Group {
    let RetryTarget { block, user_code_path, .. } = target;
    if user_code_path.is_empty() {
        return prepend_statements(block, quote!(#outer_prologue #inner_prologue));
    }
    let user_block = prepend_statements(&get_group(block, user_code_path), inner_prologue);
    let block = edit_group(block, user_code_path, &|_| to_token_vec(user_block.stream()));
    replace_contents(&block, outer_prologue.into_iter().chain(block.stream()))
}

fn prepend_statements(block: &Group, statements: TokenStream) -> Group {
    if statements.is_empty() {
        return block.clone();
    }
    // The label suppresses `unused_braces` for a one-line body.
    replace_contents(block, quote_spanned!(block.span()=> #statements '__body: #block))
}

/// Returns `body` with `code` instead of the retried block's statements. `edit_preamble` is applied to the statements
/// that contain the preamble.
pub fn replace_target(
    target: &RetryTarget,
    body: &Group,
    code: &TokenStream,
    edit_preamble: &dyn Fn(Vec<TokenTree>) -> Vec<TokenTree>,
) -> Group {
    let preamble = &target.hoisted_preamble;
    let code = if preamble.is_empty() { code.clone() } else { quote!(#(#preamble)* { #code }) };
    let body = edit_group(body, &target.block_path, &|_| to_token_vec(&code));
    let Some([parent_path @ .., future_index]) = target.future_path.as_deref() else { return body };
    // The future must own the option values, which are evaluated outside it.
    let body = edit_group(&body, parent_path, &|mut tokens| {
        if is_ident(&tokens[future_index - 1], "async") {
            tokens.splice(*future_index..*future_index, quote!(move));
        }
        tokens
    });
    edit_group(&body, &target.preamble_path, edit_preamble)
}
