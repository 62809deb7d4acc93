//! The steps that classify an attempt's outcome: `when` and `when_ok`.

use quote::{ToTokens, quote, quote_spanned};
use syn::ReturnType;
use syn::spanned::Spanned;

use super::{StepKind, Steps};
use crate::parse::options::LazyOption;
use crate::syntax::exprs::is_async_closure;
use crate::syntax::tokens::{contains_ident, mixed_site_at, quote_hygienic};
use crate::syntax::types::infer_impl_trait;

impl Steps<'_> {
    pub(super) fn add_classifiers(&mut self) {
        let (options, config) = (self.options, &self.values.config);
        let crate_path = options.crate_path();
        let (outcome, span) = (&self.outcome, self.outcome.span());
        let outcome_ref = quote_spanned!(span=> &#outcome);
        let result = options.call_private(quote!(as_result), outcome_ref.clone(), span);
        if !options.has_lazy_option(LazyOption::When) {
            let is_failure = options.call_private(quote!(is_failure), outcome_ref, span);
            let code = quote_hygienic! {
                if #is_failure { __call.record_error(#config, #crate_path::Decision::Retry); }
            };
            self.add_sync_step(StepKind::When, code);
        }

        let throttle = options.get_lazy_option(LazyOption::Throttle);
        let classifiers = [
            (
                LazyOption::When,
                StepKind::When,
                quote!(Err),
                quote!(record_error),
                quote_hygienic!(__when_output_type),
            ),
            (
                LazyOption::WhenOk,
                StepKind::WhenOk,
                quote!(Ok),
                quote!(record_value),
                quote_hygienic!(__when_ok_output_type),
            ),
        ];
        for (hook, kind, variant, record_method, type_marker) in classifiers {
            let callback = self.expand_callback(hook);
            // `throttle` needs a classifier that returns a `Decision`. An absent one counts as returning `bool`.
            let type_marker = throttle.is_some().then_some(type_marker);
            if let Some(type_marker) = &type_marker {
                let default_type = callback.is_none().then(|| quote!(::<fn(bool)>));
                self.prologue
                    .extend(quote!(let #type_marker = ::core::marker::PhantomData #default_type;));
            }
            let Some(callback) = callback else { continue };
            let hook_call = self.expand_hook_call(
                &callback,
                quote_hygienic!(__hook_input),
                quote!(#crate_path::Decision),
                type_marker,
                |decision| quote_hygienic!(__call.#record_method(#config, #decision);),
            );
            let code = quote_hygienic! {
                if let ::core::result::Result::#variant(__hook_input) = #result { #hook_call }
            };
            self.add_step(kind, is_async_closure(&callback), code);
        }
        if let Some(throttle) = throttle {
            let span = mixed_site_at(throttle.span());
            let type_markers = quote_spanned!(span=> __when_output_type, __when_ok_output_type);
            let assertion =
                options.call_private(quote!(require_throttling_detection), type_markers, span);
            self.epilogue.extend(quote!(#assertion;));
        }
    }

    /// Rejects an `Option<Result<..>>` without `when_ok`. Only the compiler can resolve an alias, so this uses autoref
    /// specialization: `OutcomeProbe` with `OutcomeFallback`.
    pub(super) fn add_outcome_check(&mut self) {
        let (input, options, outcome) = (&self.checked.input, self.options, &self.outcome);
        if options.has_lazy_option(LazyOption::WhenOk) {
            return;
        }
        // If an alias hides the future's output, the outcome type would not be inferred until the function's end.
        let ty = match (input.outcome_type(), &input.function.signature.output) {
            (Some(ty), _) => infer_impl_trait(ty),
            (None, ReturnType::Type(_, ty)) if !contains_ident(&ty.to_token_stream(), "impl") => {
                quote!(<#ty as ::core::future::Future>::Output)
            }
            _ => return,
        };
        let span = outcome.span();
        let probe = options.call_private(quote!(OutcomeProbe::<#ty>::new), quote!(&#outcome), span);
        let outcome_kind = quote_spanned!(span=> #probe.__retry_with_backoff_outcome_kind());
        let assertion = options.call_private(quote!(require_one_failure_case), outcome_kind, span);
        self.epilogue.extend(quote!(if false { #assertion; }));
    }
}
