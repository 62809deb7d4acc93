//! Determines where a budget, a throttle, a circuit breaker or a cancel signal comes from.

use quote::ToTokens;
use syn::Expr;

use crate::syntax::exprs::{is_const_name, ungroup_expr};
use crate::syntax::tokens::contains_ident;

/// Whether `expr` calls a constructor such as `Budget::new(…)`, optionally inside an `Arc` or followed by method calls.
pub fn is_constructed_inline(expr: &Expr) -> bool {
    match strip_some(expr) {
        Expr::Reference(reference) => is_constructed_inline(&reference.expr),
        Expr::Const(_) => !contains_ident(&expr.to_token_stream(), "static"),
        Expr::MethodCall(call) => is_constructed_inline(&call.receiver),
        Expr::Call(call) => {
            let Expr::Path(path) = &*call.func else { return false };
            let type_segment = path.path.segments.iter().nth_back(1);
            match type_segment.map(|segment| segment.ident.to_string()).as_deref() {
                Some("Budget" | "Throttle" | "CircuitBreaker" | "Cancel") => true,
                Some("Arc" | "Rc" | "Box") => call.args.iter().any(is_constructed_inline),
                _ => false,
            }
        }
        _ => false,
    }
}

/// The syntactic origin of a budget, a throttle, a circuit breaker or a cancel signal, which selects the type check to generate.
pub enum ResourceOrigin<'a> {
    /// A `static` or a `const`, or a field of one.
    Item(&'a Expr),
    Call(&'a Expr),
    Other,
}

pub fn find_resource_origin(expr: &Expr) -> ResourceOrigin<'_> {
    match strip_some(expr) {
        Expr::Reference(reference) => find_resource_origin(&reference.expr),
        call @ (Expr::Call(_) | Expr::MethodCall(_)) => ResourceOrigin::Call(call),
        place_expr => match find_root_expr(place_expr) {
            root if is_const_name(root) => ResourceOrigin::Item(root),
            _ => ResourceOrigin::Other,
        },
    }
}

fn find_root_expr(place_expr: &Expr) -> &Expr {
    match ungroup_expr(place_expr) {
        Expr::Field(field) => find_root_expr(&field.base),
        Expr::Index(index) => find_root_expr(&index.expr),
        Expr::Unary(dereference) => find_root_expr(&dereference.expr),
        other => other,
    }
}

/// Returns the `x` of `Some(x)`, or else `expr` itself.
fn strip_some(expr: &Expr) -> &Expr {
    match ungroup_expr(expr) {
        Expr::Call(call) if matches!(&*call.func, Expr::Path(path) if path.path.is_ident("Some")) => {
            call.args.first().map_or(expr, ungroup_expr)
        }
        other => other,
    }
}
