//! Generates the steps of the loop. A step is a block of statements that operates on `__call` and `__outcome`.

mod callbacks;
mod cancel;
mod classifiers;
mod progress;
mod resources;
mod wait;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::Type;
use syn::spanned::Spanned;

use super::values::OptionValues;
use crate::check::{Capture, CaptureMode, CheckedInput};
use crate::parse::Variable;
use crate::parse::options::{LazyOption, Options};
use crate::syntax::tokens::mixed_site_at;
use crate::syntax::uses::Uses;

/// Identifies a step. `retry_loop` defines the order in which the steps run.
#[derive(Clone, Copy, PartialEq)]
pub enum StepKind {
    Admit,
    RequestFirstPermit,
    ReservePermit,
    AcquirePermit,
    When,
    WhenOk,
    RecordOutcome,
    Progress,
    Cancel,
    Delay,
    WithdrawRetry,
    OnRetry,
    Sleep,
    OnGiveUp,
    Fallback,
}

pub struct Step {
    pub kind: StepKind,
    pub code: TokenStream,
    pub is_async: bool,
    /// The variable uses in `code`. They are collected only if a capture is consumable or copied, since nothing else
    /// depends on them.
    pub uses: Uses,
}

impl Step {
    pub fn needs_outcome(&self) -> bool {
        use StepKind::*;
        matches!(self.kind, When | WhenOk | Delay | OnRetry | OnGiveUp | Fallback)
    }
}

pub struct Steps<'a> {
    checked: &'a CheckedInput,
    options: &'a Options,
    steps: Vec<Step>,
    pub values: &'a OptionValues,
    /// `__outcome`, located at the return type so that errors about that type are reported there.
    pub outcome: Ident,
    /// Statements before the first attempt.
    pub prologue: TokenStream,
    /// The variables that `prologue` declares and the steps modify.
    pub captures: Vec<Capture>,
    /// Type checks after the loop, where the types of the hooks have been inferred.
    pub epilogue: TokenStream,
}

impl<'a> Steps<'a> {
    pub fn new(checked: &'a CheckedInput, values: &'a OptionValues) -> Self {
        let options = &checked.input.options;
        let outcome_location =
            checked.input.outcome_type().map_or(Span::call_site(), Spanned::span);
        let mut steps = Self {
            checked,
            options,
            steps: Vec::new(),
            values,
            outcome: Ident::new("__outcome", mixed_site_at(outcome_location)),
            prologue: TokenStream::new(),
            captures: Vec::new(),
            epilogue: TokenStream::new(),
        };
        steps.add_classifiers();
        steps.add_outcome_check();
        steps.add_event_hooks();
        steps.add_fallback();
        steps.add_progress();
        steps.add_budget();
        let cancel = options.get_lazy_option(LazyOption::Cancel).map(|expr| steps.add_cancel(expr));
        steps.add_sleep(cancel.as_ref());
        steps.add_controls(cancel.as_ref());
        steps
    }

    pub fn iter(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter()
    }

    pub fn get(&self, kind: StepKind) -> Option<&Step> {
        self.iter().find(|step| step.kind == kind)
    }

    fn add_sync_step(&mut self, kind: StepKind, code: TokenStream) {
        self.add_step(kind, false, code);
    }

    fn add_step(&mut self, kind: StepKind, is_async: bool, code: TokenStream) {
        let captures = &self.checked.captures;
        let needs_uses = captures
            .iter()
            .any(|capture| capture.may_be_consumed() || capture.mode == CaptureMode::Copied);
        let uses = if needs_uses {
            Uses::from_statements(code.clone()).unwrap_or_default()
        } else {
            Uses::default()
        };
        // Every attempt starts from the value of a copied variable, so a hook must not be able to modify it.
        let immutable_clones = captures
            .iter()
            .filter(|capture| {
                capture.mode == CaptureMode::Copied && uses.contains(&capture.variable.name)
            })
            .map(|capture| capture.variable.declare_immutable_clone(&self.options.private_path()));
        let code = quote!({ #(#immutable_clones)* #code });
        self.steps.push(Step { kind, code, is_async, uses });
    }

    /// Declares a variable in the prologue. `ty` must be a kind of `&mut`, so that the retry clone can reborrow it.
    fn declare_variable(&mut self, name: &str, ty: Type, initializer: TokenStream) {
        let name = Ident::new(name, Span::mixed_site());
        self.prologue.extend(quote!(let mut #name = #initializer;));
        let mutability = Some(Default::default());
        let variable =
            Variable { name, mutability, attributes: Vec::new(), ty: Some(ty), is_argument: false };
        self.captures.push(Capture {
            variable,
            mode: CaptureMode::Reborrowed,
            checks: Vec::new(),
            is_in_body: false,
        });
    }
}
