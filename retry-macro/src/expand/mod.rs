//! The last stage: replaces the retried block with a loop. The core makes every retry decision.
//!
//! # Generated variables
//!
//! The fragments of the expansion communicate through these variables. `O` is the outcome type, and `N` is the index
//! of a capture. All but `__self` have mixed-site hygiene, so the user's code can neither see nor shadow them.
//!
//! | variable | type | declared in |
//! |---|---|---|
//! | `__call` | `Call`, or `&mut Call` inside the retry clone | `retry_loop` |
//! | `__outcome` | `O` | `retry_loop` |
//! | `__retained` | `Option<O>` with `cancel` or `throttle`, otherwise `()` | `retry_loop` |
//! | `__attempt` | `Attempt` | `retry_loop` |
//! | `__timer` | `TimeoutTimer` | `retry_loop` |
//! | `__result` | `Result<O, TimedOut>` | `retry_loop` |
//! | `__CONFIG` | `CallConfig<'static>`, if the policy and the name are literals | `values` |
//! | `__policy` | `Policy` | `values` |
//! | `__timeout` | `Option<Duration>` | `values` |
//! | `__cost` | `u32` | `values` |
//! | `__name` | `&'static str` | `values` |
//! | `__wrap_error` | `impl Fn(io::Error) -> E` | `values` |
//! | `__hook_input` | `&E`, `&T`, `RetryEvent` or `GiveUpEvent` | `steps::classifiers`, `steps::callbacks` |
//! | `__hook_output` | `impl HookOutput<_>` | `steps::callbacks` |
//! | `__when_output_type`, `__when_ok_output_type` | `OutputType<_>` | `steps::classifiers` |
//! | `__progress` | `&mut ProgressProbe<_>` | `steps::progress` |
//! | `__budget`, `__throttle`, `__circuit_breaker` | a reference to the option's value | `steps::resources` |
//! | `__cancel` | `Pin<&mut impl Future>`, or a reference in a blocking function | `steps::cancel` |
//! | `__cloneN` | a clone of the capture, or a reference to it | `steps::cancel` |
//! | `__stream_probeN` | `StreamProbe<_, 0>` | `capture_checks` |
//! | `__attempt_closure` | `AttemptClosure<_>` | `clone_closure` |
//! | `__step_request` | `Option<(usize, &mut Call, &mut Option<O>)>` | `clone_closure` |
//! | `__outcome_slot` | `Option<O>`, or `&mut Option<O>` inside the retry clone | `clone_closure` |
//! | `__outcome_witness` | `TypeWitness<O>` | `clone_closure` |
//! | `__inner_witnessN`, `__outer_witnessN` | `TypeWitness<_>` | `parameters` |
//! | `__self` | the type of `self` | `captures`, `parameters` |
//!
//! `values` declares `__policy`, `__timeout`, `__cost` and `__name` as a `const`, a closure or a variable, depending on their
//! [`EvalTime`](crate::parse::value::EvalTime).

mod attempt;
mod body;
mod capture_checks;
mod captures;
mod clone_closure;
mod clone_diagnostic;
mod drop_order;
mod parameters;
mod paths;
mod retry_loop;
mod splice;
mod steps;
mod values;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{ImplItem, ItemImpl, parse_quote};

use self::attempt::AttemptExpander;
use self::capture_checks::CaptureChecks;
use self::steps::Steps;
use self::values::OptionValues;
use crate::check::CheckedInput;
use crate::parse::{AnnotatedFn, BodyKind, ImplBlock, ParsedInput};
use crate::syntax::mutability;
use crate::syntax::tokens::replace_contents;

pub fn expand(checked: &CheckedInput) -> AnnotatedFn {
    let input = &checked.input;
    let values = OptionValues::new(input);
    let steps = Steps::new(checked, &values);
    let attempt = AttemptExpander::new(checked, &steps);
    let CaptureChecks { prologue, epilogue } = CaptureChecks::new(checked);

    // A returned future may outlive `self`, so the options are evaluated before it is created.
    let (before_future, before_loop) = match input.target.body_kind {
        BodyKind::ReturnsFuture => (Some(&values.declarations), None),
        BodyKind::Plain | BodyKind::AsyncTrait => (None, Some(&values.declarations)),
    };
    let retry_loop = retry_loop::expand(checked, &steps, &attempt, &epilogue);
    let code = restore_move(input, quote!(#prologue #before_loop #retry_loop));

    let (mut mut_arguments, mut mut_locals) = (Vec::<Ident>::new(), Vec::new());
    for variable in attempt.find_variables_needing_mut() {
        let names = if variable.is_argument { &mut mut_arguments } else { &mut mut_locals };
        names.push(variable.name.clone());
    }
    let mut function = input.function.clone();
    mutability::add_to_signature(&mut function.signature, &mut_arguments);
    let body = splice::replace_target(&input.target, &function.body, &code, &|statements| {
        mutability::add_to_lets(statements, &mut_locals)
    });
    let statements = body.stream();
    function.body = replace_contents(&body, quote!(#before_future #statements));
    function
}

/// Wraps `code` in a `move` block if one was removed from a `tracing` span, which preserves the drop order.
fn restore_move(input: &ParsedInput, code: TokenStream) -> TokenStream {
    if !input.target.is_move_removed() || input.variables.len() < 2 {
        code
    } else if input.is_async() {
        quote!(async move { #code }.await)
    } else {
        quote!((move || { #code })())
    }
}

/// If `#[instrument]` is below the attribute, it must expand first. Returns the function with the attribute's second
/// pass inserted after it.
pub fn defer_past_instrument(input: &ParsedInput) -> Option<AnnotatedFn> {
    let instrument_index = input.function.find_instrument_index()?;
    let (private, options) = (input.options.private_path(), &input.option_tokens);
    let mut function = input.function.clone();
    function
        .attributes
        .insert(instrument_index + 1, parse_quote!(#[#private::retry_around_span(#options)]));
    Some(function)
}

/// Appends `#[retry_defaults(…)]` to each method that may have the attribute.
pub fn propagate_defaults(impl_block: ImplBlock) -> ItemImpl {
    let ImplBlock { mut item, defaults, options, method_indexes } = impl_block;
    let private = options.private_path();
    for index in method_indexes {
        if let ImplItem::Fn(method) = &mut item.items[index] {
            method.attrs.push(parse_quote!(#[#private::retry_defaults(#(#defaults),*)]));
        }
    }
    item
}

/// Keeps a body that `syn` cannot parse, so that the compiler reports the syntax error. If the compiler accepts the
/// body, a `const` panic prevents the function from building without retries.
pub fn guard_invalid_body(mut function: AnnotatedFn) -> AnnotatedFn {
    let message = "`retry_with_backoff` cannot parse this function body: \
        run `cargo update syn`, or move the unsupported syntax to another function";
    let statements = function.body.stream();
    let guarded_body = quote!(if false { const { ::core::panic!(#message) }; } #statements);
    function.body = replace_contents(&function.body, guarded_body);
    function
}
