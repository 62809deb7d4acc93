//! Generates the retry loop. An option only adds a step to it.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::spanned::Spanned;

use super::attempt::AttemptExpander;
use super::body::BodyExpander;
use super::clone_closure::CloneClosure;
use super::steps::{StepKind, Steps};
use super::values::{expand_wrap_error, wrap_timed_out};
use crate::check::CheckedInput;
use crate::parse::options::LazyOption;
use crate::syntax::tokens::{mixed_site_at, quote_hygienic};

pub fn expand(
    checked: &CheckedInput,
    steps: &Steps,
    attempt: &AttemptExpander,
    check_epilogue: &TokenStream,
) -> TokenStream {
    let Steps { outcome, prologue, epilogue, .. } = steps;
    let (options, config) = (&checked.input.options, &steps.values.config);
    let private = options.private_path();
    let expand_kinds = |kinds: &[StepKind]| expand_steps(kinds, steps, attempt);
    let admit_call =
        expand_kinds(&[StepKind::Admit, StepKind::RequestFirstPermit, StepKind::AcquirePermit]);
    let acquire_next_permit = expand_kinds(&[StepKind::ReservePermit, StepKind::AcquirePermit]);
    let classify_outcome = expand_kinds(&[StepKind::When, StepKind::WhenOk]);
    let decide_retry = expand_decision(checked, steps, attempt);
    let sleep = expand_kinds(&[StepKind::Sleep]);
    let give_up = expand_kinds(&[StepKind::OnGiveUp, StepKind::Fallback]);

    let (can_cancel, has_throttle) = (
        options.has_lazy_option(LazyOption::Cancel),
        options.has_lazy_option(LazyOption::Throttle),
    );
    let (mut retain_outcome, mut break_if_stopped) = (None, None);
    // Only these options need the outcome after the delay. Even an empty `Option` of it enlarges the future and can
    // make it `!Send`.
    if can_cancel || has_throttle {
        let permit_cost = if has_throttle {
            let cost = steps.expand_cost();
            quote!(::core::option::Option::Some(#cost))
        } else {
            quote!(::core::option::Option::None)
        };
        retain_outcome =
            Some(quote_hygienic!(__call.retain_outcome(#outcome, #can_cancel, #permit_cost)));
        break_if_stopped = Some(quote_hygienic! {
            if let ::core::option::Option::Some(__retained) = __call.take_if_stopped(__retained) { break __retained; }
        });
    }
    let declare_closure = attempt.clone_closure.as_ref().map(CloneClosure::expand_setup);
    let run_attempt = expand_attempt(checked, steps, attempt);
    let retry_loop = quote_hygienic! {
        loop {
            let __retained = {
                let mut #outcome = #run_attempt;
                #classify_outcome
                #decide_retry
                #retain_outcome
            };
            #sleep
            #acquire_next_permit
            #break_if_stopped
        }
    };
    let retry_loop = skip_if_not_sent(checked, retry_loop);
    quote_hygienic! {
        let mut __call = #private::Call::start(#config, #private::identify_function(|| ()));
        #prologue
        #declare_closure
        #admit_call
        let mut #outcome = #retry_loop;
        #give_up
        #epilogue
        #check_epilogue
        #outcome
    }
}

/// Generates the statements after the classifiers, which leave the loop unless it must wait for a retry.
fn expand_decision(
    checked: &CheckedInput,
    steps: &Steps,
    attempt: &AttemptExpander,
) -> TokenStream {
    use LazyOption::*;
    let (options, outcome) = (&checked.input.options, &steps.outcome);
    let private = options.private_path();
    let dispatch = |next_step: TokenStream| {
        quote! {
            match #next_step {
                #private::NextStep::Return => break #outcome,
                #private::NextStep::Replay => continue,
                #private::NextStep::Retry => {}
            }
        }
    };
    let step_options = [Throttle, CircuitBreaker, Progress, Cancel, Delay, Budget, OnRetry];
    if !step_options.into_iter().any(|option| options.has_lazy_option(option)) {
        return dispatch(quote_hygienic!(__call.finish_attempt()));
    }
    let expand_kinds = |kinds: &[StepKind]| expand_steps(kinds, steps, attempt);
    let record_outcome = expand_kinds(&[StepKind::RecordOutcome]);
    let leave_unless_failed = dispatch(quote_hygienic!(__call.next_step()));
    let record_progress = expand_kinds(&[StepKind::Progress]);
    let prepare_retry = expand_kinds(&[
        StepKind::Cancel,
        StepKind::Delay,
        StepKind::WithdrawRetry,
        StepKind::OnRetry,
    ]);
    quote_hygienic! {
        #record_outcome
        #leave_unless_failed
        #record_progress
        __call.plan_retry();
        #prepare_retry
        if !__call.commit_retry() { break #outcome; }
    }
}

/// Generates the steps of the given `kinds` in order, and omits those that the options do not need.
fn expand_steps(kinds: &[StepKind], steps: &Steps, attempt: &AttemptExpander) -> TokenStream {
    let mut code = TokenStream::new();
    for step in kinds.iter().filter_map(|kind| steps.get(*kind)) {
        if let Some(clone_closure) = &attempt.clone_closure
            && let Some(forwarded_step) = clone_closure.expand_forwarded_step(step, &steps.outcome)
        {
            code.extend(forwarded_step);
        } else {
            code.extend(step.code.clone());
        }
    }
    code
}

/// Generates an expression that runs one attempt in the call's context, and evaluates to its outcome.
fn expand_attempt(checked: &CheckedInput, steps: &Steps, attempt: &AttemptExpander) -> TokenStream {
    let (options, config) = (&checked.input.options, &steps.values.config);
    let mut declarations = TokenStream::new();
    if options.attempt.is_some() {
        let tracks_progress = options.has_lazy_option(LazyOption::Progress);
        declarations.extend(
            quote_hygienic!(let __attempt = __call.next_attempt(#config, #tracks_progress);),
        );
    }
    if let Some(timeout) = &steps.values.timeout {
        declarations.extend(quote_hygienic!(let __timer = __call.start_timer(#timeout);));
    }
    let result = attempt.expand_run(&|invocation| {
        if checked.input.is_async() {
            quote_hygienic!(__call.begin_attempt().in_context(#invocation).await)
        } else {
            quote_hygienic!({ let __guard = __call.begin_attempt().enter_tracked(); #invocation })
        }
    });
    let Some(timeout) = &options.timeout else { return quote!({ #declarations #result }) };
    let location = timeout.name.span();
    let variable = Ident::new("__result", mixed_site_at(location));
    // Only the circuit breaker distinguishes a timeout from the error that it is converted to.
    let record_timeout = options
        .has_lazy_option(LazyOption::CircuitBreaker)
        .then(|| quote_hygienic!(if #variable.is_err() { __call.record_timeout(#config); }));
    let outcome = wrap_timed_out(options, quote!(#variable), location);
    quote!({ #declarations let #variable = #result; #record_timeout #outcome })
}

/// With `throttle` or `circuit_breaker`, a call that was not admitted evaluates to `NotSent` instead of the loop.
fn skip_if_not_sent(checked: &CheckedInput, retry_loop: TokenStream) -> TokenStream {
    let options = &checked.input.options;
    let Some(option) = options.find_admission_option() else { return retry_loop };
    let wrap_error = expand_wrap_error(options, option.span());
    let outcome_type = BodyExpander(checked).outcome_type();
    let arguments = quote_hygienic!(__error, #wrap_error);
    let not_sent =
        options.call_private(quote!(wrap_not_sent::<#outcome_type>), arguments, option.span());
    quote_hygienic! {
        match __call.not_sent() {
            ::core::option::Option::None => #retry_loop,
            ::core::option::Option::Some(__error) => #not_sent,
        }
    }
}
