//! Finds the block to retry. It is the whole body, unless the function returns a future or another attribute has
//! already wrapped the user's code.

use proc_macro2::{Group, TokenStream, TokenTree};
use syn::{Local, Stmt};

use super::wrappers::{
    find_async_trait_body, find_instrumented_body, find_instrumented_future, find_tail_async_block,
};
use crate::syntax::group_path::{GroupPath, edit_group, get_group};
use crate::syntax::parse_statements;
use crate::syntax::tokens::{is_block, is_ident, is_punct, mentions_variable, to_token_vec};

/// What a `tracing` span from `#[instrument]` covers. The attributes must nest in source order, although the outer one
/// expands first.
#[derive(Clone, Copy, PartialEq)]
pub enum SpanScope {
    PerCall,
    PerAttempt,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BodyKind {
    /// A blocking function or an `async fn`.
    Plain,
    /// A function that is not `async` and ends in an async block.
    ReturnsFuture,
    /// The output of `#[async_trait]`, which has moved `self` and the arguments into the returned async block.
    AsyncTrait,
}

/// The block to retry, and its position in the function body.
pub struct RetryTarget {
    pub body_kind: BodyKind,
    pub block: Group,
    /// The path from the body to `block`.
    pub block_path: GroupPath,
    /// The path from `block` to the user's code. It is empty unless `block` includes a `tracing` span.
    pub user_code_path: GroupPath,
    /// The path from the body to the async block that the function returns.
    pub future_path: Option<GroupPath>,
    /// Whether the user's code was in a `move` block, which drops its captures in the order of their first use.
    pub is_in_move: bool,
    /// The `let` statements that run before `block` and are in scope in it.
    pub preamble: Vec<Local>,
    /// The path from the body to the group that contains `preamble`.
    pub preamble_path: GroupPath,
    /// The tokens of `preamble`, if it was moved out of `block` so that it runs only once.
    pub hoisted_preamble: Vec<TokenTree>,
    /// The statements that end in the returned future, if there is one.
    pub outer_statements: TokenStream,
}

impl RetryTarget {
    pub fn find(body: &Group, is_async_fn: bool, span_scope: SpanScope) -> Self {
        let user_body_path = find_instrumented_body(body).unwrap_or_default();
        let mut target = if !is_async_fn
            && let Some(future_path) = extend_path(body, &user_body_path, find_tail_async_block)
        {
            match extend_path(body, &future_path, find_async_trait_body) {
                Some(block_path) => {
                    Self::from_async_trait(body, &user_body_path, future_path, block_path)
                }
                None => Self::from_returned_future(body, user_body_path, future_path),
            }
        } else {
            Self::from_plain_body(body, user_body_path)
        };
        if span_scope == SpanScope::PerAttempt {
            target.include_span(body);
        }
        target
    }

    fn new(body_kind: BodyKind, body: &Group, block_path: GroupPath) -> Self {
        Self {
            body_kind,
            block: get_group(body, &block_path),
            block_path,
            user_code_path: GroupPath::new(),
            future_path: None,
            is_in_move: false,
            preamble: Vec::new(),
            preamble_path: GroupPath::new(),
            hoisted_preamble: Vec::new(),
            outer_statements: TokenStream::new(),
        }
    }

    fn from_plain_body(body: &Group, block_path: GroupPath) -> Self {
        let is_in_move = (0..block_path.len()).any(|depth| {
            let ancestor = get_group(body, &block_path[..depth]);
            ancestor.stream().into_iter().any(|token| is_ident(&token, "move"))
        });
        Self { is_in_move, ..Self::new(BodyKind::Plain, body, block_path) }
    }

    /// The preamble precedes the returned future.
    fn from_returned_future(
        body: &Group,
        user_body_path: GroupPath,
        future_path: GroupPath,
    ) -> Self {
        let block_path = extend_path(body, &future_path, find_instrumented_future)
            .unwrap_or_else(|| future_path.clone());
        let outer_statements = get_group(body, &user_body_path).stream();
        Self {
            future_path: Some(future_path),
            is_in_move: true,
            preamble: parse_lets(outer_statements.clone()),
            preamble_path: user_body_path,
            outer_statements,
            ..Self::new(BodyKind::ReturnsFuture, body, block_path)
        }
    }

    /// The preamble is inside the returned future, where `async_trait` redeclares the arguments.
    fn from_async_trait(
        body: &Group,
        user_body_path: &[usize],
        future_path: GroupPath,
        block_path: GroupPath,
    ) -> Self {
        let preamble_path = block_path[..block_path.len() - 1].to_vec();
        Self {
            future_path: Some(future_path),
            preamble: parse_lets(get_group(body, &preamble_path).stream()),
            preamble_path,
            outer_statements: get_group(body, user_body_path).stream(),
            ..Self::new(BodyKind::AsyncTrait, body, block_path)
        }
    }

    /// Widens `block` to the whole body or returned future, so that each attempt creates its own `tracing` span.
    fn include_span(&mut self, body: &Group) {
        let depth = self.future_path.as_ref().map_or(0, Vec::len);
        let path_in_span = self.block_path.split_off(depth);
        let mut block = get_group(body, &self.block_path);
        if self.body_kind == BodyKind::AsyncTrait {
            (block, self.hoisted_preamble) =
                hoist_declarations(&block, &self.preamble_path[depth..]);
            self.preamble = parse_lets(self.hoisted_preamble.iter().cloned().collect());
            self.preamble_path = self.block_path.clone();
        }
        self.block = remove_move_keywords(&block, &path_in_span);
        let user_code_path = match self.body_kind {
            BodyKind::Plain => find_instrumented_body(&self.block),
            BodyKind::ReturnsFuture => find_instrumented_future(&self.block),
            BodyKind::AsyncTrait => find_async_trait_body(&self.block),
        };
        self.user_code_path = user_code_path.unwrap_or_default();
    }

    /// Whether the user's code was in the `move` block of a `tracing` span, whose `move` has been removed.
    pub fn is_move_removed(&self) -> bool {
        self.is_in_move && self.body_kind == BodyKind::Plain && !self.user_code_path.is_empty()
    }

    pub fn is_whole_body(&self) -> bool {
        self.block_path.is_empty()
    }

    /// Returns the user's code, if `block` wraps it in a `tracing` span.
    pub fn get_code_in_span(&self) -> Option<TokenStream> {
        (!self.user_code_path.is_empty())
            .then(|| get_group(&self.block, &self.user_code_path).stream())
    }
}

/// Appends the path that `find_path` returns for the group at `path`.
fn extend_path(
    body: &Group,
    path: &[usize],
    find_path: fn(&Group) -> Option<GroupPath>,
) -> Option<GroupPath> {
    Some([path, &find_path(&get_group(body, path))?].concat())
}

/// Removes and returns the `let`s with which `async_trait` moves the arguments into its future. A `let` that
/// destructures an argument stays if the `tracing` span records the whole argument.
fn hoist_declarations(block: &Group, path: &[usize]) -> (Group, Vec<TokenTree>) {
    let tokens = to_token_vec(get_group(block, path).stream());
    let start =
        tokens.iter().position(is_block).map_or(0, |fake_return_index| fake_return_index + 1);
    let span_tokens = edit_group(block, path, &|_| Vec::new()).stream();
    let (mut retained, mut hoisted) = (tokens[..start].to_vec(), Vec::new());
    for statement in tokens[start..].split_inclusive(|token| is_punct(token, ';')) {
        if let [keyword, .., initializer, _] = statement
            && is_ident(keyword, "let")
            && !is_ident(&statement[1], "__ret")
            && !is_recorded_in_span(initializer, &span_tokens)
        {
            hoisted.extend_from_slice(statement);
        } else {
            retained.extend_from_slice(statement);
        }
    }
    (edit_group(block, path, &|_| retained.clone()), hoisted)
}

/// Whether `initializer` is a block that evaluates to a variable which `span_tokens` mention.
fn is_recorded_in_span(initializer: &TokenTree, span_tokens: &TokenStream) -> bool {
    if let TokenTree::Group(group) = initializer
        && let Some(TokenTree::Ident(argument)) = group.stream().into_iter().last()
    {
        mentions_variable(span_tokens, &argument)
    } else {
        false
    }
}

/// `#[instrument]` awaits or calls its `move` blocks immediately, so they work without `move`. With it, they would
/// consume every owned argument.
fn remove_move_keywords(group: &Group, path: &[usize]) -> Group {
    let mut group = group.clone();
    // Innermost first, since a removal shifts the indexes that lead to deeper groups.
    for depth in (0..path.len()).rev() {
        group = edit_group(&group, &path[..depth], &|mut tokens| {
            tokens.retain(|token| !is_ident(token, "move"));
            tokens
        });
    }
    group
}

fn parse_lets(statements: TokenStream) -> Vec<Local> {
    let Some(block) = parse_statements(statements) else { return Vec::new() };
    let into_local =
        |statement| if let Stmt::Local(local) = statement { Some(local) } else { None };
    block.stmts.into_iter().filter_map(into_local).collect()
}
