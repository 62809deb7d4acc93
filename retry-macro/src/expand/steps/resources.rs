//! The steps for `budget`, `throttle` and `circuit_breaker`, and access to any resource that calls share.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

use super::cancel::CancelSignal;
use super::{StepKind, Steps};
use crate::check::{ResourceOrigin, find_resource_origin};
use crate::parse::options::LazyOption;
use crate::syntax::tokens::{any_token, find_macro_name, is_ident, mixed_site_at, quote_hygienic};

impl Steps<'_> {
    pub(super) fn add_budget(&mut self) {
        let budget = self.resolve_resource(LazyOption::Budget, quote!(resolve_budget), "__budget");
        if let Some(budget) = &budget {
            let private = self.options.private_path();
            self.prologue.extend(quote!(#private::deposit(#budget);));
        }
        let budget = budget.unwrap_or(quote!(::core::option::Option::None));
        self.add_sync_step(
            StepKind::WithdrawRetry,
            quote_hygienic!(__call.withdraw_retry(#budget);),
        );
    }

    /// The steps for `throttle` and `circuit_breaker`, and the `RecordOutcome` step, which every loop has.
    pub(super) fn add_controls(&mut self, cancel: Option<&CancelSignal>) {
        let throttle =
            self.resolve_resource(LazyOption::Throttle, quote!(resolve_throttle), "__throttle");
        let breaker = self.resolve_resource(
            LazyOption::CircuitBreaker,
            quote!(resolve_circuit_breaker),
            "__circuit_breaker",
        );
        let (config, controls) = (&self.values.config, self.expand_controls(&throttle, &breaker));
        let code = quote_hygienic!(__call.record_outcome(#config, #controls, |_| true););
        self.add_sync_step(StepKind::RecordOutcome, code);

        if throttle.is_some() || breaker.is_some() {
            let is_cancelled = cancel.map_or(quote!(false), |cancel| cancel.is_cancelled.clone());
            let code = quote_hygienic!(__call.admit(#config, #controls, || #is_cancelled););
            self.add_sync_step(StepKind::Admit, code);
        }
        if throttle.is_some() {
            let controls = self.expand_controls(&throttle, &None);
            let private = self.options.private_path();
            let mode = if self.checked.input.is_async() { quote!(Async) } else { quote!(Blocking) };
            let code = quote_hygienic!(__call.request_first_permit(#config, #controls, #private::WaitMode::#mode););
            self.add_sync_step(StepKind::RequestFirstPermit, code);
            let code = quote_hygienic!(__call.reserve_permit(#config, #controls););
            self.add_sync_step(StepKind::ReservePermit, code);
            self.add_permit_wait(cancel);
        }
    }

    /// Generates an expression of type `Controls`.
    fn expand_controls(
        &self,
        throttle: &Option<TokenStream>,
        breaker: &Option<TokenStream>,
    ) -> TokenStream {
        let private = self.options.private_path();
        if throttle.is_none() && breaker.is_none() {
            return quote!(#private::Controls::NONE);
        }
        let (unset, cost) = (quote!(::core::option::Option::None), self.expand_cost());
        let [throttle, breaker] =
            [throttle, breaker].map(|option| option.as_ref().unwrap_or(&unset));
        quote!(#private::Controls { throttle: #throttle, circuit_breaker: #breaker, cost: #cost })
    }

    pub fn expand_cost(&self) -> TokenStream {
        let private = self.options.private_path();
        self.values.cost.clone().unwrap_or(quote!(#private::Controls::DEFAULT_COST))
    }

    /// If `lazy_option` is set, generates a call of `resolver`, which returns an optional reference to the resource.
    fn resolve_resource(
        &mut self,
        lazy_option: LazyOption,
        resolver: TokenStream,
        variable_name: &str,
    ) -> Option<TokenStream> {
        let expr = self.options.get_lazy_option(lazy_option)?;
        let reference = self.borrow_resource(expr, variable_name);
        Some(self.options.call_private(resolver, reference, expr.span()))
    }

    /// Generates a reference to a budget, a throttle, a circuit breaker or a cancel signal.
    ///
    /// `expr` is evaluated at each use, so that it can borrow from a `&mut self` that the body also uses. If repeating
    /// it could declare a `static` more than once, it is instead evaluated once, into `variable_name`.
    pub(super) fn borrow_resource(&mut self, expr: &Expr, variable_name: &str) -> TokenStream {
        let (resource, span) = (self.require_shared(expr, true), mixed_site_at(expr.span()));
        let may_declare_static = any_token(&resource, &mut |cursor| {
            is_ident(cursor.token, "static") || find_macro_name(cursor.before).is_some()
        });
        if !may_declare_static {
            return quote_spanned!(span=> &(#resource));
        }
        let variable = Ident::new(variable_name, span);
        self.prologue.extend(quote_spanned!(span=> let #variable = &(#resource);));
        variable.into_token_stream()
    }

    /// Returns `expr` with a compile-time check that it does not create a new resource at each use. A function call is
    /// checked only if it `must_be_handle`, since one that returns a `cancel` future is valid.
    pub(super) fn require_shared(&mut self, expr: &Expr, must_be_handle: bool) -> TokenStream {
        let span = mixed_site_at(expr.span());
        match find_resource_origin(expr) {
            ResourceOrigin::Item(item) => {
                let reference = quote_spanned!(span=> &#item);
                let assertion = self.options.call_private(quote!(require_static), reference, span);
                self.prologue.extend(quote!(#assertion;));
            }
            ResourceOrigin::Call(call) if must_be_handle => {
                let handle = self.options.call_private(
                    quote!(require_handle),
                    call.to_token_stream(),
                    call.span(),
                );
                return quote_spanned!(span=> &#handle);
            }
            _ => {}
        }
        expr.to_token_stream()
    }
}
