//! Helpers for tokens and syntax trees. They are independent of retry logic.

pub mod errors;
pub mod exprs;
pub mod fragments;
pub mod group_path;
pub mod mutability;
pub mod receiver;
pub mod tokens;
pub mod types;
pub mod uses;

/// Parses the contents of a block, or returns `None` on a syntax error.
pub fn parse_statements(tokens: proc_macro2::TokenStream) -> Option<syn::Block> {
    let statements = |input: syn::parse::ParseStream| {
        input.call(syn::Attribute::parse_inner)?;
        input.call(syn::Block::parse_within)
    };
    let stmts = syn::parse::Parser::parse2(statements, tokens).ok()?;
    Some(syn::Block { brace_token: Default::default(), stmts })
}
