//! Generates the statements around the loop that check the captures' types, and preserve their drop order and lints.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};

use super::body::BodyExpander;
use super::drop_order;
use crate::check::{Capture, CaptureMode, CheckedInput, TypeCheck, format_ambiguous_mut_error};
use crate::parse::Variable;
use crate::parse::options::Options;
use crate::syntax::tokens::mixed_site_at;

#[derive(Default)]
pub struct CaptureChecks {
    /// Statements before the loop, where no variable has been moved yet.
    pub prologue: TokenStream,
    /// Statements after the loop. A probe is resolved only here, since doing so before the body could affect the
    /// inference of the variable's type.
    pub epilogue: TokenStream,
}

impl CaptureChecks {
    pub fn new(checked: &CheckedInput) -> Self {
        let (input, body) = (&checked.input, BodyExpander(checked));
        let mut capture_checks = Self::default();
        if input.target.is_in_move {
            let owned_captures = body.captures().filter(|capture| capture.variable.is_owned());
            capture_checks.prologue.extend(drop_order::preserve(input, owned_captures));
        }
        for (index, Capture { variable, mode, checks, .. }) in body.captures().enumerate() {
            // The body modifies its own binding, so the `mut` in the signature would trigger `unused_mut`.
            if variable.mutability.is_some() && *mode != CaptureMode::Reused {
                capture_checks.prologue.extend(variable.force_mut_capture(&variable.name));
            }
            for check in checks {
                capture_checks.add_check(*check, variable, index, &input.options);
            }
        }
        capture_checks
    }

    fn add_check(
        &mut self,
        check: TypeCheck,
        variable: &Variable,
        index: usize,
        options: &Options,
    ) {
        let Variable { name, attributes, .. } = variable;
        let span = mixed_site_at(name.span());
        let reference = quote_spanned!(span=> &#name);
        // Autoref specialization: `StreamProbe` derefs until a bound holds, or else to `StreamFallback`.
        let probe = format_ident!("__stream_probe{index}", span = span);
        let stream_kind = quote_spanned!(span=> #probe.__retry_with_backoff_stream_kind());
        match check {
            TypeCheck::SafeToRelease => {
                let assertion =
                    options.call_private(quote!(require_safe_to_release), reference, span);
                self.prologue.extend(quote!(#(#attributes)* if false { #assertion; }));
            }
            TypeCheck::NotAStream => {
                let initializer = options.call_private(quote!(probe_stream), reference, span);
                self.prologue.extend(quote!(#(#attributes)* let #probe = #initializer;));
                let assertion = options.call_private(quote!(require_non_stream), stream_kind, span);
                self.epilogue.extend(quote!(#(#attributes)* if false { #assertion; }));
            }
            // The bound holds only for a stream, which already has the error of `NotAStream`.
            TypeCheck::NeedsArgumentMode => {
                let message = format_ambiguous_mut_error(&variable.source_name());
                let private = options.private_path();
                self.epilogue.extend(quote_spanned! {span=> #(#attributes)* {
                    #[diagnostic::on_unimplemented(message = #message, label = "declared `mut`")]
                    trait HasArgumentMode {}
                    #[diagnostic::do_not_recommend]
                    impl HasArgumentMode for #private::StreamKind {}
                    let _: &dyn HasArgumentMode = &#stream_kind;
                }});
            }
        }
    }
}
