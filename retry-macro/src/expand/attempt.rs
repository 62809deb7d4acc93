//! Generates one attempt: the body, with its bindings of the captured variables.

use proc_macro2::TokenStream;
use quote::quote;

use super::body::BodyExpander;
use super::clone_closure::CloneClosure;

use super::steps::Steps;
use crate::check::{Capture, CaptureMode, CheckedInput};
use crate::parse::{MutRefKind, Variable};

pub struct AttemptExpander<'a> {
    body: BodyExpander<'a>,
    /// Present if the body may consume a variable.
    pub clone_closure: Option<CloneClosure<'a>>,
}

impl<'a> AttemptExpander<'a> {
    pub fn new(checked: &'a CheckedInput, steps: &'a Steps) -> Self {
        let body = BodyExpander(checked);
        let may_consume = body.captures().any(Capture::may_be_consumed);
        Self { body, clone_closure: may_consume.then(|| CloneClosure::new(body, steps)) }
    }

    /// Returns the variables that are not declared `mut`, but that the generated code assigns or borrows mutably.
    pub fn find_variables_needing_mut(&self) -> impl Iterator<Item = &Variable> {
        let parameters = self.clone_closure.iter().flat_map(CloneClosure::parameters);
        let body_captures = self
            .body
            .captures()
            .filter(|capture| capture.mode != CaptureMode::Reused || self.body.is_async());
        let needs_mut = |capture: &&Capture| {
            capture.mode == CaptureMode::Reused
                || matches!(
                    capture.as_reborrow(),
                    Some((MutRefKind::Pinned | MutRefKind::Optional, _))
                )
        };
        parameters
            .chain(body_captures)
            .filter(needs_mut)
            .map(|capture| &capture.variable)
            .filter(|variable| variable.mutability.is_none())
    }

    /// Generates an expression that runs one attempt. `drive_attempt` wraps the invocation of the body, which is a
    /// future in an async function.
    pub fn expand_run(&self, drive_attempt: &dyn Fn(TokenStream) -> TokenStream) -> TokenStream {
        if let Some(clone_closure) = &self.clone_closure {
            return clone_closure.expand_run(drive_attempt);
        }
        let (rebindings, renames_self) =
            self.body.expand_rebindings(|capture| self.needs_rebinding(capture));
        let result = drive_attempt(self.body.expand_invocation(renames_self));
        quote!({ #rebindings #result })
    }

    fn needs_rebinding(&self, capture: &Capture) -> bool {
        let variable = &capture.variable;
        if variable.name == "self"
            && let Some((MutRefKind::Plain, _)) = capture.as_reborrow()
        {
            // Rebinding `self` renames it, so that is done only if the body may assign or move the reference.
            let mut uses = self.body.0.input.uses.iter_for(&variable.name);
            return variable.mutability.is_some()
                || uses.any(|usage| usage.is_in_move || usage.may_move_whole());
        }
        matches!(capture.mode, CaptureMode::Reborrowed | CaptureMode::Copied)
    }
}
