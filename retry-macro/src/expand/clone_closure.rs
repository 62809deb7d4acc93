//! Generates the attempt for a body that may consume a variable.
//!
//! Only the compiler knows which variables the body consumes: those that a non-`move` closure captures by value. The
//! body therefore becomes a closure that is created once and cloned before each attempt. That copy is the retry clone.
//! A hook that uses such a variable runs inside the same closure, so it sees the same value as the body.
//!
//! `snapshots/retry_clone.snap` shows the result.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use super::body::BodyExpander;
use super::clone_diagnostic;
use super::parameters::ClosureParameters;
use super::steps::{Step, Steps};
use crate::check::{Capture, CaptureMode};
use crate::syntax::receiver;
use crate::syntax::tokens::{quote_hygienic, relocate_tokens};
use crate::syntax::uses::{Use, UseKind};

pub struct CloneClosure<'a> {
    body: BodyExpander<'a>,
    private: TokenStream,
    /// Runs an attempt or an async step.
    inner: StepClosure<'a>,
    /// Runs a synchronous step or returns `inner`, and is omitted if it has no steps. They stay outside the attempt's
    /// future, which would otherwise be `Send` only if the outcome were `Sync`.
    outer: StepClosure<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum ClosureLevel {
    Inner,
    Outer,
}

/// One of the two closures, with the steps that run inside it.
struct StepClosure<'a> {
    parameters: ClosureParameters,
    steps: Vec<&'a Step>,
}

impl<'a> CloneClosure<'a> {
    pub fn new(body: BodyExpander<'a>, steps: &'a Steps) -> Self {
        Self {
            body,
            private: body.0.input.options.private_path(),
            inner: StepClosure::new(ClosureLevel::Inner, body, steps),
            outer: StepClosure::new(ClosureLevel::Outer, body, steps),
        }
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Capture> {
        self.inner.parameters.captures.iter().chain(&self.outer.parameters.captures)
    }

    /// Generates the declaration of `__attempt_closure`, which precedes the loop.
    pub fn expand_setup(&self) -> TokenStream {
        let Self { private, inner, outer, .. } = self;
        let mut closure = self.expand_inner_closure();
        if !outer.steps.is_empty() {
            let (request, declarations, block) = (
                self.expand_request_parameter(),
                &outer.parameters.declarations,
                self.expand_dispatch(outer, closure),
            );
            closure = quote_hygienic!(|#request #declarations| #block);
        }
        let outcome_type = self.body.outcome_type();
        let outcome_witness = (!inner.steps.is_empty() || !outer.steps.is_empty()).then(
            || quote_hygienic!(let __outcome_witness = #private::TypeWitness::<#outcome_type>::OUTCOME;),
        );
        let witnesses = [&inner.parameters.witnesses, &outer.parameters.witnesses];
        quote_hygienic! {
            #outcome_witness
            #(#witnesses)*
            let mut __attempt_closure = #private::AttemptClosure(#closure);
        }
    }

    /// Generates an attempt, which consumes the closure and leaves a clone of it for the next attempt.
    pub fn expand_run(&self, drive_attempt: &dyn Fn(TokenStream) -> TokenStream) -> TokenStream {
        let no_request = quote!(::core::option::Option::None);
        let (input_names, _) = self.collect_attempt_inputs();
        let inputs = input_names.iter().map(|name| quote!(::core::option::Option::Some(#name)));
        let closure = self.expand_closure_access(quote!(replace_with_clone), quote!(mut));
        let call = self.inner.expand_call(
            self.expand_inner_access(closure),
            &no_request,
            inputs.collect(),
        );
        let outcome = self.inner.parameters.unpack_result(drive_attempt(call));
        if self.inner.steps.is_empty() { outcome } else { quote!(#outcome.unwrap()) }
    }

    /// Generates a request that runs `step` in a clone of the closure, or returns `None` if the step runs in the loop.
    pub fn expand_forwarded_step(&self, step: &Step, outcome: &Ident) -> Option<TokenStream> {
        let closure = if step.is_async { &self.inner } else { &self.outer };
        let index = closure.steps.iter().position(|candidate| candidate.kind == step.kind)?;
        let request = quote_hygienic! {
            ::core::option::Option::Some((#index, &mut __call, &mut __outcome_slot))
        };
        let closure_clone =
            self.expand_closure_access(quote!(CloneForRetry::clone_for_retry), TokenStream::new());
        let call = if step.is_async {
            let (input_names, _) = self.collect_attempt_inputs();
            let inputs = vec![quote!(::core::option::Option::None); input_names.len()];
            let future =
                closure.expand_call(self.expand_inner_access(closure_clone), &request, inputs);
            quote!(#future.await)
        } else {
            closure.expand_call(closure_clone, &request, Vec::new())
        };
        let call = closure.parameters.unpack_result(call);
        Some(if step.needs_outcome() {
            quote_hygienic!({
                let mut __outcome_slot = ::core::option::Option::Some(#outcome);
                let _ = #call;
                #outcome = __outcome_slot.unwrap();
            })
        } else {
            quote_hygienic!({
                let mut __outcome_slot = ::core::option::Option::None;
                let _ = #call;
            })
        })
    }

    /// Generates the parameter that selects a step instead of an attempt, and passes it the call and the outcome.
    fn expand_request_parameter(&self) -> TokenStream {
        let private = &self.private;
        quote_hygienic! {
            __step_request: ::core::option::Option<(usize, &mut #private::Call, &mut ::core::option::Option<_>)>,
        }
    }

    fn expand_inner_closure(&self) -> TokenStream {
        let Self { body, inner: inner @ StepClosure { parameters, steps }, .. } = self;
        let declarations = &parameters.declarations;
        let (input_names, input_types) = self.collect_attempt_inputs();
        let (rebindings, rebinds_self) = body.expand_rebindings(|capture| {
            matches!(capture.mode, CaptureMode::Copied | CaptureMode::Cloned)
        });
        let renames_self = rebinds_self || parameters.has_self();
        let has_hooks = !steps.is_empty() || !self.outer.steps.is_empty();
        let is_body_only = rebindings.is_empty()
            && input_names.is_empty()
            && !has_hooks
            && !parameters.has_reused();
        // An async closure takes its edition from its block's span, whereas an async block does not.
        if is_body_only && !(body.is_async() && body.may_consume_field()) {
            return body.expand_closure(
                declarations.clone(),
                parameters.prologue.clone(),
                renames_self,
            );
        }

        let (asyncness, await_suffix) =
            if body.is_async() { (quote!(async), quote!(.await)) } else { Default::default() };
        let attempt = body.expand_invocation(renames_self);
        let witness = has_hooks.then(|| {
            if body.0.input.options.timeout.is_some() {
                quote_hygienic!(__outcome_witness.unify_timeout_result(&__outcome);)
            } else {
                quote_hygienic!(__outcome_witness.unify_outcome(&__outcome);)
            }
        });
        let attempt = quote_hygienic!({
            #(let #input_names = #input_names.unwrap();)*
            #rebindings
            let __outcome = #attempt #await_suffix;
            #witness
            __outcome
        });
        let request = (!steps.is_empty()).then(|| self.expand_request_parameter());
        let block = self.expand_dispatch(inner, attempt);
        quote!(#asyncness |#request #declarations #(#input_names: ::core::option::Option<#input_types>),*| #block)
    }

    /// Generates a closure's block, which runs the requested step or, without a request, evaluates `value`.
    fn expand_dispatch(
        &self,
        StepClosure { parameters, steps }: &StepClosure,
        mut value: TokenStream,
    ) -> TokenStream {
        let private = &self.private;
        if !steps.is_empty() {
            let arms = steps.iter().enumerate().map(|(index, step)| {
                let mut code = self.expand_with_clones(step);
                if parameters.has_self() {
                    code = receiver::rename_self(code);
                }
                if step.needs_outcome() {
                    code = quote_hygienic! {
                        let mut __outcome = __outcome_slot.take().unwrap();
                        #code
                        *__outcome_slot = ::core::option::Option::Some(__outcome);
                    };
                }
                quote!(#index => { #code })
            });
            // If no step uses the outcome, the slot holds `()`, so that the closure imposes no bounds on the outcome
            // type.
            let witness = if steps.iter().any(|step| step.needs_outcome()) {
                quote_hygienic!(__outcome_witness)
            } else {
                quote!(#private::TypeWitness::<()>::OUTCOME)
            };
            // The attempt is the first arm, since it may be the only source for inferring the outcome type.
            value = quote_hygienic! {
                match __step_request {
                    ::core::option::Option::None => ::core::option::Option::Some(#value),
                    ::core::option::Option::Some((__step_index, __call, __outcome_slot)) => {
                        let __outcome_slot = #witness.annotate_slot(__outcome_slot);
                        match __step_index { #(#arms)* _ => {} }
                        ::core::option::Option::None
                    }
                }
            };
        }
        let (prologue, value) = (&parameters.prologue, parameters.pack_result(value));
        quote!({ #prologue #value })
    }

    /// Generates the step with immutable clones of two kinds of variable: one that the hook clearly consumes, which the
    /// body still needs, and one that is `mut`, since a modification would be lost.
    fn expand_with_clones(&self, Step { code, uses, .. }: &Step) -> TokenStream {
        let is_moved = |usage: &Use| {
            usage.is_in_move || usage.may_move_whole() && usage.kind != UseKind::ByValue
        };
        let needs_clone = |Capture { variable, .. }: &&Capture| {
            let use_needs_clone =
                |usage| variable.mutability.is_some() || variable.name != "self" && is_moved(usage);
            uses.iter_for(&variable.name).any(use_needs_clone)
        };
        let cloned: Vec<_> = self
            .body
            .captures()
            .filter(|capture| capture.may_be_consumed())
            .filter(needs_clone)
            .collect();
        let clones =
            cloned.iter().map(|capture| capture.variable.declare_immutable_clone(&self.private));
        let has_self = cloned.iter().any(|capture| capture.variable.name == "self");
        let code = if has_self { receiver::rename_self(code.clone()) } else { code.clone() };
        quote!(#(#clones)* #code)
    }

    /// Returns the names and the types of the variables that the loop creates for each attempt.
    fn collect_attempt_inputs(&self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let (options, private) = (&self.body.0.input.options, &self.private);
        let crate_path = options.crate_path();
        let mut inputs = Vec::new();
        if options.attempt.is_some() {
            inputs.push((quote_hygienic!(__attempt), quote!(#crate_path::Attempt)));
        }
        if options.timeout.is_some() {
            inputs.push((quote_hygienic!(__timer), quote!(#private::TimeoutTimer)));
        }
        inputs.into_iter().unzip()
    }

    /// Generates `callee(&__attempt_closure)`, with spans that report a missing `Clone` at the responsible argument.
    fn expand_closure_access(&self, callee: TokenStream, mutability: TokenStream) -> TokenStream {
        let (private, checked) = (&self.private, self.body.0);
        let (first_span, last_span) =
            clone_diagnostic::locate_non_clone(&checked.captures, &checked.input.uses);
        let (closure, mutability) =
            (Ident::new("__attempt_closure", last_span), relocate_tokens(mutability, first_span));
        let reference = quote_spanned!(first_span=> &#mutability #closure);
        quote!((#private::#callee(#reference).0))
    }

    fn expand_inner_access(&self, closure: TokenStream) -> TokenStream {
        if self.outer.steps.is_empty() {
            return closure;
        }
        let call =
            self.outer.expand_call(closure, &quote!(::core::option::Option::None), Vec::new());
        let inner = self.outer.parameters.unpack_result(call);
        quote!((#inner.unwrap()))
    }
}

impl<'a> StepClosure<'a> {
    fn new(level: ClosureLevel, body: BodyExpander, all_steps: &'a Steps) -> Self {
        let is_inner = level == ClosureLevel::Inner;
        let steps: Vec<_> = all_steps
            .iter()
            .filter(|step| step.is_async == is_inner && uses_consumable_capture(body, step))
            .collect();
        let is_parameter = |capture: &&Capture| {
            let is_used = is_inner && capture.is_in_body
                || steps.iter().any(|step| step.uses.contains(&capture.variable.name));
            is_used && matches!(capture.mode, CaptureMode::Reborrowed | CaptureMode::Reused)
        };
        let captures = body.0.captures.iter().chain(&all_steps.captures);
        let captures = captures.filter(is_parameter).cloned().collect();
        let name = if is_inner { "inner" } else { "outer" };
        let private = body.0.input.options.private_path();
        Self { parameters: ClosureParameters::new(captures, name, &private), steps }
    }

    fn expand_call(
        &self,
        closure: TokenStream,
        request: &TokenStream,
        attempt_inputs: Vec<TokenStream>,
    ) -> TokenStream {
        let request = (!self.steps.is_empty()).then(|| quote!(#request,));
        let arguments = self.parameters.expand_arguments();
        quote!(#closure(#request #arguments #(#attempt_inputs),*))
    }
}

fn uses_consumable_capture(body: BodyExpander, step: &Step) -> bool {
    body.captures()
        .any(|capture| capture.may_be_consumed() && step.uses.contains(&capture.variable.name))
}
