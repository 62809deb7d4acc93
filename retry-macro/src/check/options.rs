//! Rejects the options that are incompatible with the function, or that would have no effect.

use syn::Expr;

use super::resources::is_constructed_inline;
use crate::parse::ParsedInput;
use crate::parse::options::LazyOption;
use crate::syntax::errors::Errors;
use crate::syntax::exprs::{is_async_closure, ungroup_expr};
use crate::syntax::types::ungroup_type;

/// The outer attribute expands first, and may remove `async` from the signature.
const ATTRIBUTE_ORDER_HINT: &str = "If the function is declared `async` under an attribute such as `#[tokio::main]`, \
    put `#[retry_with_backoff]` above that attribute";

/// Reports each invalid option and removes it, so that it causes no further errors.
pub fn check(input: &mut ParsedInput, errors: &mut Errors) {
    let creates_errors =
        input.options.timeout.is_some() || input.options.find_admission_option().is_some();
    if !creates_errors && let Some(wrap_error) = input.options.wrap_error.take() {
        let message = "`wrap_error` only converts the errors of `throttle`, `circuit_breaker` and `timeout`: \
            set one of them, or remove it. \
            To convert the function's own errors, use `fallback`";
        errors.add(wrap_error, message);
    }
    if !input.options.has_lazy_option(LazyOption::Throttle)
        && let Some(cost) = input.options.cost.take()
    {
        let message = "`cost` has no effect without `throttle`: \
            add a `throttle` that has a `Quota::cost`, or remove `cost`";
        errors.add(cost.name, message);
    }
    if !input.is_async()
        && let Some(timeout) = input.options.timeout.take()
    {
        let message = "`timeout` cannot interrupt a blocking function: \
            make it async, or set a timeout on the socket or client that it uses";
        errors.add(timeout.name, format!("{message}. {ATTRIBUTE_ORDER_HINT}"));
    }
    let mut valid_options = Vec::new();
    for (lazy_option, expr) in &input.options.lazy_options {
        match validate_option(input, *lazy_option, expr) {
            Ok(()) => valid_options.push((*lazy_option, expr.clone())),
            Err(message) => errors.add(expr, message),
        }
    }
    input.options.lazy_options = valid_options;
}

fn validate_option(
    input: &ParsedInput,
    lazy_option: LazyOption,
    expr: &Expr,
) -> Result<(), String> {
    let (options, name) = (&input.options, lazy_option.name());
    match lazy_option {
        LazyOption::Budget
        | LazyOption::Throttle
        | LazyOption::CircuitBreaker
        | LazyOption::Cancel
            if is_constructed_inline(expr) =>
        {
            Err(format!(
                "`{name}` creates a new `{lazy_option:?}` on every call, so no state is shared: \
            store it in a `static`, a field or an `Arc`, and pass a reference to that"
            ))
        }
        LazyOption::Throttle
            if !options.has_lazy_option(LazyOption::When)
                && !options.has_lazy_option(LazyOption::WhenOk) =>
        {
            Err(format!(
                "`{name}` needs a `when` or `when_ok` that returns a `Decision`, to detect throttling errors: \
            add one, such as `when = transient::any`"
            ))
        }
        LazyOption::Progress if is_reference(input, expr) => Err(format!(
            "`{name}` is a reference, which always equals itself, so no change would be detected: \
            pass the value, such as `*offset` or `received.len()`"
        )),
        LazyOption::Delay if is_async_closure(expr) => Err(format!(
            "`{name}` cannot be an async closure: remove `async`, and await in `on_retry` or in the caller"
        )),
        _ if is_async_closure(expr) && !input.is_async() => Err(format!(
            "`{name}` is an async closure, which a blocking function cannot await: \
            remove `async`, or make the function async. {ATTRIBUTE_ORDER_HINT}"
        )),
        _ => Ok(()),
    }
}

fn is_reference(input: &ParsedInput, expr: &Expr) -> bool {
    match ungroup_expr(expr) {
        Expr::Reference(_) => true,
        Expr::Path(path) => input.variables.iter().any(|variable| {
            path.path.is_ident(&variable.name)
                && matches!(variable.ty.as_ref().map(ungroup_type), Some(syn::Type::Reference(_)))
        }),
        _ => false,
    }
}
