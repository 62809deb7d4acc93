//! The steps that wait: for the delay before a retry, and for a throttle permit. `cancel` interrupts both.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::cancel::CancelSignal;
use super::{StepKind, Steps};
use crate::parse::options::LazyOption;
use crate::syntax::tokens::{mixed_site_at, quote_hygienic};

impl Steps<'_> {
    pub(super) fn add_sleep(&mut self, cancel: Option<&CancelSignal>) {
        let (private, is_async) = (self.options.private_path(), self.checked.input.is_async());
        let custom_sleep = self.expand_callback(LazyOption::Sleep);
        let code = if is_async {
            let delay = match custom_sleep {
                Some(sleep) => quote_hygienic!(__call.sleep_with(#sleep)),
                None => quote_hygienic!(__call.sleep()),
            };
            match cancel {
                Some(CancelSignal { signal, .. }) => {
                    quote_hygienic!(let __delay = #delay; __call.with_cancel(__delay, #signal).await;)
                }
                None => quote!(#delay.await;),
            }
        } else {
            let sleep = match custom_sleep {
                Some(sleep) => quote!(#private::annotate_sleep(#sleep)),
                None => quote!(#private::Unset),
            };
            let (signal, span) = self.expand_blocking_signal(cancel);
            quote_spanned!(span=> __call.sleep_blocking(&mut #sleep, #signal);)
        };
        self.add_step(StepKind::Sleep, is_async, code);
    }

    pub(super) fn add_permit_wait(&mut self, cancel: Option<&CancelSignal>) {
        let is_async = self.checked.input.is_async();
        let acquire_permit = if is_async {
            let signal = cancel
                .map_or(quote!(::core::future::pending::<()>()), |cancel| cancel.signal.clone());
            quote_hygienic!(__call.acquire_permit(#signal).await)
        } else {
            let (signal, span) = self.expand_blocking_signal(cancel);
            quote_spanned!(span=> __call.acquire_permit_blocking(#signal))
        };
        let code = quote_hygienic!(if __call.has_reservation() { #acquire_permit; });
        self.add_step(StepKind::AcquirePermit, is_async, code);
    }

    /// Returns the signal argument of a blocking wait, and the span for the call. All such calls are located at the
    /// `cancel` option, so that the compiler deduplicates their errors if the signal has the wrong type.
    fn expand_blocking_signal(&self, cancel: Option<&CancelSignal>) -> (TokenStream, Span) {
        let private = self.options.private_path();
        let signal = cancel.map_or(quote!(&#private::Unset), |cancel| cancel.signal.clone());
        let location = self
            .options
            .get_lazy_option(LazyOption::Cancel)
            .map_or(Span::call_site(), Spanned::span);
        (signal, mixed_site_at(location))
    }
}
