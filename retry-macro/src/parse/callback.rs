//! Parses the hooks that take a closure or a function.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::{Error, Expr, ExprClosure};

use super::options::LazyOption;
use crate::syntax::exprs::{is_variant_name, ungroup_expr};
use crate::syntax::tokens::contains_ident;

/// Validates the value of the option `name`. A closure is returned without parentheses and without `move`.
pub fn parse_callback(hook: LazyOption, name: &Ident, expr: &Expr) -> syn::Result<Expr> {
    let is_duration = || contains_ident(&expr.to_token_stream(), "Duration");
    let message = match ungroup_expr(expr) {
        Expr::Closure(closure) if closure.inputs.len() > 1 && hook != LazyOption::Fallback => {
            format_arity_error(hook, name)
        }
        // The closure is called immediately, so `move` could only detach it from the function's variables.
        Expr::Closure(closure) => {
            return Ok(Expr::Closure(ExprClosure { capture: None, ..closure.clone() }));
        }
        value if matches!(hook, LazyOption::When | LazyOption::WhenOk) && is_variant_name(value) => {
            let variant = value.to_token_stream().to_string().replace(' ', "");
            format!(
                "`{name}` takes a closure, such as `|error| error.kind() == {variant}` or \
                `|error| matches!(error, {variant})`"
            )
        }
        value if hook == LazyOption::Delay && (matches!(value, Expr::Lit(_)) || is_duration()) => {
            "`delay` takes a closure that computes each delay: to set the initial delay, use `backoff`"
                .to_owned()
        }
        Expr::Lit(_) => format!("`{name}` takes a closure or a function, not a literal: write `{name} = |…| …`"),
        _ => return Ok(expr.clone()),
    };
    Err(Error::new_spanned(expr, message))
}

fn format_arity_error(hook: LazyOption, name: &Ident) -> String {
    let suggestion = match hook {
        LazyOption::OnRetry | LazyOption::Delay => {
            "write `|event|`, and read `event.error()` and `event.wait`"
        }
        LazyOption::OnGiveUp => "write `|event|`, and read `event.error()` and `event.reason`",
        _ => "for the attempt number or the delay, use `on_retry`",
    };
    format!("`{name}` takes a closure with one parameter: {suggestion}")
}
