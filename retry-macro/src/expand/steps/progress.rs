//! The step for `progress`.

use quote::{ToTokens, quote_spanned};
use syn::parse_quote;
use syn::spanned::Spanned;

use super::{StepKind, Steps};
use crate::parse::options::LazyOption;
use crate::syntax::tokens::{any_token, contains_ident, is_punct, mixed_site_at};

impl Steps<'_> {
    pub(super) fn add_progress(&mut self) {
        let Some(expr) = self.options.get_lazy_option(LazyOption::Progress) else { return };
        let (span, private) = (mixed_site_at(expr.span()), self.options.private_path());
        let tokens = expr.to_token_stream();
        let is_async = contains_ident(&tokens, "await");
        let value = if !is_async {
            quote_spanned!(span=> { let __guard = __call.enter_tracked(); #expr })
        } else if any_token(&tokens, &mut |cursor| is_punct(cursor.token, '?')) {
            // Inside an async block, `?` could not return from the function.
            tokens
        } else {
            quote_spanned!(span=> __call.in_context(async { #expr }).await)
        };
        let probe = quote_spanned!(span=> &mut #private::ProgressProbe::new(#value));
        self.declare_variable("__progress", parse_quote!(&mut _), probe);
        // Autoref specialization: `ProgressProbe` orders numbers, and `ProgressFallback` compares any other type.
        let code = quote_spanned! {span=>
            let __current_progress = #value;
            __call.record_progress({
                use #private::ProgressFallback as _;
                (*__progress).advance_to(__current_progress)
            });
        };
        self.add_step(StepKind::Progress, is_async, code);
    }
}
