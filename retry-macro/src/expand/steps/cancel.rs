//! The step for `cancel`, and the signal that interrupts a wait.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprReference, parse_quote};

use super::{StepKind, Steps};
use crate::check::CaptureMode;
use crate::parse::Variable;
use crate::syntax::exprs::ungroup_expr;
use crate::syntax::tokens::{mixed_site_at, quote_hygienic, rewrite_tokens};
use crate::syntax::uses::Uses;

/// The expressions through which other steps use the `cancel` option.
pub struct CancelSignal {
    /// A future in an async function, and otherwise a `&impl BlockingCancel`.
    pub signal: TokenStream,
    /// A `bool` that is evaluated without waiting.
    pub is_cancelled: TokenStream,
}

impl Steps<'_> {
    pub(super) fn add_cancel(&mut self, expr: &Expr) -> CancelSignal {
        let options = self.options;
        let (signal, predicate) = if self.checked.input.is_async() {
            (self.expand_cancel_future(expr), quote!(is_cancelled_now))
        } else {
            let reference = self.borrow_resource(expr, "__cancel");
            let signal = options.call_private(quote!(resolve_cancel), reference, expr.span());
            (quote!(&#signal), quote!(is_cancelled))
        };
        let is_cancelled = options.call_private(predicate, signal.clone(), expr.span());
        let code = quote_hygienic!(if __call.is_running() { __call.record_cancel(#is_cancelled); });
        self.add_sync_step(StepKind::Cancel, code);
        CancelSignal { signal, is_cancelled }
    }

    fn expand_cancel_future(&mut self, expr: &Expr) -> TokenStream {
        let (private, span) = (self.options.private_path(), mixed_site_at(expr.span()));
        let uses = Uses::from_expr(expr);
        let value = self.require_shared(expr, matches!(ungroup_expr(expr), Expr::Reference(_)));
        let value = self.substitute_clones(&uses, value);
        // A common error is to pass a token instead of its future. `CancelProbe` reports it, by autoref specialization.
        if let Expr::Path(_)
        | Expr::Field(_)
        | Expr::Reference(ExprReference { mutability: None, .. }) = ungroup_expr(expr)
        {
            self.prologue.extend(quote_spanned! {span=>
                if false { use #private::CancelFallback as _; #private::CancelProbe(&#value).check_cancel_type(); }
            });
        }
        // Method call syntax auto-dereferences, so `&Arc<Cancel>` works too.
        let future = quote_spanned! {span=>
            { use {::core::future::IntoFuture as _, #private::OptionalCancelIntoFuture as _}; (#value).into_future() }
        };
        // A future that lives for the whole call would conflict with the body's mutable borrow, so it is recreated
        // for each wait where that loses no cancellation.
        let has_borrow_conflict = self.checked.captures.iter().any(|capture| {
            matches!(capture.mode, CaptureMode::Reborrowed | CaptureMode::Reused)
                && uses.contains(&capture.variable.name)
        });
        if has_borrow_conflict && is_level_triggered(expr) {
            return future;
        }
        self.declare_variable(
            "__cancel",
            parse_quote!(Pin<&mut _>),
            quote!(::core::pin::pin!(#future)),
        );
        quote_hygienic!(__cancel.as_mut())
    }

    /// Replaces each consumable variable in `future` with a clone, since the future outlives the attempt that consumes
    /// the original.
    fn substitute_clones(&mut self, uses: &Uses, mut future: TokenStream) -> TokenStream {
        let private = self.options.private_path();
        for (index, capture) in self.checked.captures.iter().enumerate() {
            let Variable { name, attributes, .. } = &capture.variable;
            if capture.may_be_consumed() && uses.contains(name) {
                let clone_name = format_ident!("__clone{index}", span = mixed_site_at(name.span()));
                let value = capture.variable.clone_or_borrow(&private);
                self.prologue.extend(quote!(#(#attributes)* let #clone_name = #value;));
                future = rewrite_tokens(future, &mut |cursor| {
                    (cursor.is_variable(name) && !cursor.precedes_punct(':'))
                        .then(|| clone_name.to_token_stream())
                });
            }
        }
        future
    }
}

/// Whether a future from `expr` also observes a cancellation that happened before the future was created.
fn is_level_triggered(expr: &Expr) -> bool {
    match ungroup_expr(expr) {
        Expr::MethodCall(call) => call.method == "cancelled",
        other => matches!(other, Expr::Reference(_) | Expr::Field(_)),
    }
}
