//! Classifies expressions by their syntax.

use syn::Expr;

/// Strips parentheses, and the invisible group around an `$expr` fragment.
pub fn ungroup_expr(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungroup_expr(&group.expr),
        Expr::Paren(paren) => ungroup_expr(&paren.expr),
        _ => expr,
    }
}

fn get_last_ident(expr: &Expr) -> Option<String> {
    let Expr::Path(path) = ungroup_expr(expr) else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

/// Whether `expr` is a path in `SCREAMING_SNAKE_CASE`, which by convention names a `const` or a `static`.
pub fn is_const_name(expr: &Expr) -> bool {
    get_last_ident(expr)
        .is_some_and(|name| name.contains(char::is_uppercase) && !name.contains(char::is_lowercase))
}

/// Whether `expr` is a path in `UpperCamelCase`, which by convention names an enum variant.
pub fn is_variant_name(expr: &Expr) -> bool {
    get_last_ident(expr).is_some_and(|name| name.starts_with(char::is_uppercase))
        && !is_const_name(expr)
}

pub fn is_async_closure(expr: &Expr) -> bool {
    matches!(expr, Expr::Closure(closure) if closure.asyncness.is_some())
}
