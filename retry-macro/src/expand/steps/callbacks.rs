//! The steps for `delay`, `on_retry`, `on_give_up` and `fallback`, and the code that calls any callback.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, parse_quote_spanned};

use super::{StepKind, Steps};
use crate::expand::values::wrap_timed_out;
use crate::parse::options::LazyOption;
use crate::syntax::exprs::is_async_closure;
use crate::syntax::tokens::{mixed_site_at, quote_hygienic};

impl Steps<'_> {
    pub(super) fn add_event_hooks(&mut self) {
        let (private, outcome) = (self.options.private_path(), self.outcome.clone());

        let output_type = quote!(::core::option::Option<_>);
        self.add_event_hook(
            LazyOption::Delay,
            StepKind::Delay,
            output_type,
            |delay| quote_hygienic!(__call.replace_delay(#delay);),
        );

        // Autoref specialization: `ErrorTypeProbe` infers the error type of a hook that ends in `Ok(())`.
        let output_type = quote!(::core::ops::ControlFlow<_>);
        self.add_event_hook(LazyOption::OnRetry, StepKind::OnRetry, output_type, |control_flow| {
            quote_hygienic! {
                {
                    use #private::ErrorTypeFallback as _;
                    #private::ErrorTypeProbe(&__hook_output, &#outcome).unify_errors();
                }
                __call.replace_outcome(&mut #outcome, #control_flow);
            }
        });

        self.add_event_hook(
            LazyOption::OnGiveUp,
            StepKind::OnGiveUp,
            quote!(()),
            |unit| quote!(let () = #unit;),
        );
    }

    fn add_event_hook(
        &mut self,
        hook: LazyOption,
        kind: StepKind,
        output_type: TokenStream,
        apply_output: impl Fn(TokenStream) -> TokenStream,
    ) {
        let Some(callback) = self.expand_callback(hook) else { return };
        let event_method = if hook == LazyOption::OnGiveUp {
            quote!(create_give_up_event)
        } else {
            quote!(create_retry_event)
        };
        let (input, outcome) = (quote_hygienic!(&__hook_input), &self.outcome);
        let hook_call = self.expand_hook_call(&callback, input, output_type, None, apply_output);
        let code = quote_hygienic! {
            if let ::core::option::Option::Some(__hook_input) = __call.#event_method(&#outcome) { #hook_call }
        };
        self.add_step(kind, is_async_closure(&callback), code);
    }

    pub(super) fn add_fallback(&mut self) {
        let Some(callback) = self.expand_callback(LazyOption::Fallback) else { return };
        let (options, outcome) = (self.options, &self.outcome);
        let (private, span) = (options.private_path(), mixed_site_at(callback.span()));
        let hook_call = if is_async_closure(&callback) {
            let annotated = options.call_private(
                quote!(annotate_async_fallback),
                quote!(&#outcome, #callback),
                span,
            );
            let mut output = self.await_in_context(quote_hygienic!(__hook(#outcome, __report)));
            if self.values.timeout.is_some() {
                output = wrap_timed_out(options, output, span);
            }
            quote_hygienic!(let (__hook, __report) = (#annotated, __call.report()); #outcome = #output;)
        } else {
            quote_spanned!(span=> #outcome = __call.run_fallback(#outcome, #callback);)
        };
        let code = quote_hygienic! {
            if !__call.is_running() {
                #hook_call
                __call.record_fallback(#private::is_failure(&#outcome));
            }
        };
        self.add_step(StepKind::Fallback, is_async_closure(&callback), code);
    }

    /// Returns the value of `hook` as a closure. Any other callable is wrapped in one, so that it is only borrowed and
    /// its argument is coerced.
    pub(super) fn expand_callback(&self, hook: LazyOption) -> Option<Expr> {
        let expr = self.options.get_lazy_option(hook)?;
        if let Expr::Closure(_) = expr {
            return Some(expr.clone());
        }
        let span = mixed_site_at(expr.span());
        let report = (hook == LazyOption::Fallback).then(|| quote_spanned!(span=> __report));
        let arguments = quote_spanned!(span=> __argument, #report);
        Some(parse_quote_spanned!(span=> |#arguments| (#expr)(#arguments)))
    }

    /// Generates a call of `callback` with `input`. `apply_output` generates the statements that use the return value,
    /// converted to `output_type`. The variable `type_marker` infers the return type before that conversion.
    pub(super) fn expand_hook_call(
        &self,
        callback: &Expr,
        input: TokenStream,
        output_type: TokenStream,
        type_marker: Option<TokenStream>,
        apply_output: impl Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (span, config) = (mixed_site_at(callback.span()), &self.values.config);
        let call_private = |callee, arguments| self.options.call_private(callee, arguments, span);
        let output = quote_spanned!(span=> __hook_output);
        let raw_output = match type_marker {
            Some(type_marker) => {
                call_private(quote!(infer_output_type), quote!(#type_marker, #output))
            }
            None => output.clone(),
        };
        let mut statements =
            apply_output(call_private(quote!(convert_hook_output::<#output_type>), raw_output));
        if !is_async_closure(callback) {
            return quote_spanned!(span=> let #output = __call.run_hook(#input, #callback); #statements);
        }
        let annotated = call_private(quote!(annotate_async_hook), quote!(#input, #callback));
        let awaited = self.await_in_context(quote_spanned!(span=> #annotated(#input)));
        if self.values.timeout.is_some() {
            statements = quote_hygienic! {
                match #output {
                    ::core::result::Result::Ok(#output) => { #statements }
                    ::core::result::Result::Err(__error) => __call.record_hook_timeout(#config, __error),
                }
            };
        }
        quote!(let #output = #awaited; #statements)
    }

    /// Generates an await of `future` in the call's context. With `timeout`, it evaluates to a `Result<_, TimedOut>`.
    fn await_in_context(&self, future: TokenStream) -> TokenStream {
        match &self.values.timeout {
            Some(timeout) => {
                quote_hygienic!(__call.in_context(__call.start_timer(#timeout).wrap(#future)).await)
            }
            None => quote_hygienic!(__call.in_context(#future).await),
        }
    }
}
