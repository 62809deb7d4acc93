//! Rejects the functions that cannot be retried.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ReturnType, Stmt, Type};

use crate::parse::{BodyKind, ParsedInput};
use crate::syntax::errors::Errors;
use crate::syntax::exprs::ungroup_expr;
use crate::syntax::parse_statements;
use crate::syntax::tokens::{is_ident, visit_tokens};
use crate::syntax::types::{find_future_output, is_stream, ungroup_type};

/// Returns whether the function can be retried.
pub fn check(input: &ParsedInput, errors: &mut Errors) -> bool {
    let (function, mut function_errors) = (&input.function, Errors::default());
    if let Some(constness) = function.signature.constness {
        function_errors.add(constness, "a `const fn` cannot wait between attempts: remove `const`");
    }
    if let Some(variadic) = &function.signature.variadic {
        let message = "a C-variadic function cannot be retried, since a retry would read the next argument: \
            read the arguments here, and pass them to a retried function";
        function_errors.add(variadic.dots, message);
    }
    for attribute in
        function.attributes.iter().filter(|attribute| attribute.path().is_ident("track_caller"))
    {
        let message = "`#[track_caller]` has no effect on a retried body, which runs in a closure: \
            put it on a wrapper function that passes `Location::caller()` as an argument";
        function_errors.add(attribute, message);
    }
    check_outcome(input, &mut function_errors);
    if input.target.body_kind == BodyKind::ReturnsFuture {
        check_early_returns(input, &mut function_errors);
    }
    let can_retry = function_errors.is_empty();
    errors.append(function_errors);
    can_retry
}

fn check_outcome(input: &ParsedInput, errors: &mut Errors) {
    let signature = &input.function.signature;
    let infallible_message = "the return type cannot represent a failure, so there is nothing to retry: \
        return a `Result` or an `Option`";
    if matches!(signature.output, ReturnType::Default) {
        errors.add(&signature.ident, infallible_message);
    }
    let Some(outcome) = input.outcome_type() else { return };
    match ungroup_type(outcome) {
        Type::Tuple(unit) if unit.elems.is_empty() => {
            errors.add(&signature.ident, infallible_message)
        }
        Type::Never(_) => errors.add(outcome, infallible_message),
        _ if find_future_output(outcome).is_some() => {
            let message = "the attribute would retry the construction of the returned future, not its execution: \
                end the body with `async move { … }` or `Box::pin(async move { … })`";
            errors.add(outcome, message);
        }
        _ if is_stream(outcome) => {
            let message = "the attribute cannot retry the items of a returned `Stream`: put it on the async \
                function that fetches one item or page, and build the stream from that with `stream::try_unfold`";
            errors.add(outcome, message);
        }
        _ => {}
    }
}

/// Only the future in tail position is retried, so an early `return` is rejected unless its future is immediately
/// ready.
fn check_early_returns(input: &ParsedInput, errors: &mut Errors) {
    let Some(mut block) = parse_statements(input.target.outer_statements.clone()) else { return };
    if let Some(Stmt::Expr(Expr::Return(_), _)) = block.stmts.last() {
        block.stmts.pop();
    }
    EarlyReturnChecker(errors).visit_block_mut(&mut block);
}

struct EarlyReturnChecker<'a>(&'a mut Errors);

impl EarlyReturnChecker<'_> {
    fn reject_return(&mut self, keyword: impl quote::ToTokens) {
        let message = "the future in this early `return` would not be retried: \
            move the branch into the final async block";
        self.0.add(keyword, message);
    }
}

impl VisitMut for EarlyReturnChecker<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            // A `return` in these does not return from the function.
            Expr::Closure(_) | Expr::Async(_) => {}
            Expr::Return(return_expr)
                if !return_expr.expr.as_deref().is_some_and(is_ready_future) =>
            {
                self.reject_return(return_expr.return_token)
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        if let syn::Item::Macro(item) = item {
            self.visit_macro_mut(&mut item.mac);
        }
    }

    fn visit_macro_mut(&mut self, macro_call: &mut syn::Macro) {
        let arguments = &macro_call.tokens;
        if let Ok(mut array) = syn::parse2(quote::quote!([#arguments])) {
            return self.visit_expr_mut(&mut array);
        }
        let mut first_return = None;
        visit_tokens(arguments, |cursor| {
            if first_return.is_none() && is_ident(cursor.token, "return") {
                first_return = Some(cursor.token.clone());
            }
        });
        if let Some(keyword) = first_return {
            self.reject_return(keyword);
        }
    }
}

/// Whether `future` is `ready(…)`, `future::ok(…)` or `future::err(…)`, optionally boxed.
fn is_ready_future(future: &Expr) -> bool {
    match ungroup_expr(future) {
        Expr::MethodCall(call) => call.args.is_empty() && is_ready_future(&call.receiver),
        Expr::Call(call) => {
            let Expr::Path(callee) = &*call.func else { return false };
            match callee.path.segments.last().map(|last| last.ident.to_string()).as_deref() {
                Some("pin") => call.args.iter().all(is_ready_future),
                name => matches!(name, Some("ready" | "ok" | "err")),
            }
        }
        _ => false,
    }
}
