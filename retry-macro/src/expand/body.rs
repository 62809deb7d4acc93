//! Generates the user's block as a closure or an async block.
//!
//! Neither is `move`, so the compiler captures a variable by value only if the body consumes it. `?` and `return` are
//! never rewritten, since macros such as `bail!` can hide them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::{drop_order, splice};
use crate::check::{Capture, CaptureMode, CheckedInput};
use crate::parse::{BodyKind, MutRefKind, Variable};
use crate::syntax::receiver;
use crate::syntax::tokens::{quote_hygienic, replace_contents};
use crate::syntax::types::infer_impl_trait;
use crate::syntax::uses::{Use, UseKind, insert_reborrows};

#[derive(Clone, Copy)]
pub struct BodyExpander<'a>(pub &'a CheckedInput);

impl<'a> BodyExpander<'a> {
    pub fn captures(self) -> impl DoubleEndedIterator<Item = &'a Capture> {
        self.0.captures.iter().filter(|capture| capture.is_in_body)
    }

    pub fn is_async(self) -> bool {
        self.0.input.is_async()
    }

    pub fn outcome_type(self) -> TokenStream {
        self.0.input.outcome_type().map_or(quote!(_), infer_impl_trait)
    }

    /// The span for the generated closure. That of the user's block preserves line coverage, Clippy lints, the user's
    /// edition rules for temporaries, and error locations.
    fn span(self) -> Span {
        if self.may_consume_field() { Span::call_site() } else { self.0.input.target.block.span() }
    }

    /// Whether the body may move a field out of a variable. Edition 2018 would capture the whole variable and require
    /// it to be `Clone`, so the closure then uses this crate's edition, although that loses Clippy's `needless_return`.
    pub fn may_consume_field(self) -> bool {
        self.captures().filter(|capture| capture.mode == CaptureMode::Owned).any(|capture| {
            let uses = || self.0.input.user_code_uses.iter_for(&capture.variable.name);
            uses().any(|usage| usage.kind != UseKind::Borrowed) && !uses().any(Use::is_whole)
        })
    }

    /// Generates a `let` for the `attempt` option and for each capture that `needs_rebinding`. Also returns whether
    /// `self` is rebound.
    pub fn expand_rebindings(
        self,
        needs_rebinding: impl Fn(&Capture) -> bool,
    ) -> (TokenStream, bool) {
        let input = &self.0.input;
        let rebound_captures: Vec<_> =
            self.captures().filter(|capture| needs_rebinding(capture)).collect();
        // In the other kinds of body, the preamble may be the only code that needs the `mut`.
        let rebindings = rebound_captures
            .iter()
            .map(|capture| capture.expand_rebinding(input.target.body_kind == BodyKind::Plain));
        let attempt_name = input.options.attempt.iter();
        let has_self = rebound_captures.iter().any(|capture| capture.variable.name == "self");
        (quote_hygienic!(#(#rebindings)* #(let #attempt_name = __attempt;)*), has_self)
    }

    /// Generates an expression that evaluates to the outcome or, in an async function, to the attempt's future. With
    /// `timeout`, that future's output is a `Result<O, TimedOut>`.
    pub fn expand_invocation(self, renames_self: bool) -> TokenStream {
        let forced_moves = self.force_reborrow_moves(renames_self);
        if !self.is_async() {
            let closure = self.expand_closure(TokenStream::new(), forced_moves, renames_self);
            return quote!((#closure)());
        }
        let block = self.expand_block(forced_moves, renames_self);
        // An async block compiles faster. But if the outcome borrows from a reused variable, only a closure produces
        // the error that explains the conflict with the next attempt.
        let has_reused = self.captures().any(|capture| capture.mode == CaptureMode::Reused);
        let future = if has_reused {
            let closure = quote_spanned!(self.span()=> async || #block);
            quote!((#closure)())
        } else {
            quote_spanned!(self.span()=> async #block)
        };
        if self.0.input.options.timeout.is_some() {
            quote_hygienic!(__timer.wrap(#future))
        } else {
            future
        }
    }

    /// Makes the attempt capture each `&mut` by value, even if it only reads. Unlike `&T`, `&mut T` is `Send` without
    /// `T: Sync`. In edition 2018, this also reduces the errors for an outcome that borrows from it.
    fn force_reborrow_moves(self, renames_self: bool) -> TokenStream {
        let private = self.0.input.options.private_path();
        let mut statements = TokenStream::new();
        for capture in self.captures().filter(|capture| capture.mode == CaptureMode::Reborrowed) {
            let variable @ Variable { name, .. } = &capture.variable;
            if name != "self" || renames_self {
                statements.extend(variable.force_move_capture(&variable.inner_name(), &private));
            } else if self.is_async() {
                statements.extend(quote!(let _ = &mut *#name;));
            }
        }
        statements
    }

    pub fn expand_closure(
        self,
        parameters: TokenStream,
        prologue: TokenStream,
        renames_self: bool,
    ) -> TokenStream {
        let (block, outcome_type) =
            (self.expand_block(prologue, renames_self), self.outcome_type());
        let span = self.span();
        if self.is_async() {
            quote_spanned!(span=> async |#parameters| #block)
        } else {
            quote_spanned!(span=> |#parameters| -> #outcome_type #block)
        }
    }

    fn expand_block(self, mut outer_prologue: TokenStream, renames_self: bool) -> TokenStream {
        let (input, private) = (&self.0.input, self.0.input.options.private_path());
        if self.is_async() {
            // An async block cannot declare its type, but its first `return` sets the target type for coercions.
            let outcome_type = self.outcome_type();
            outer_prologue.extend(
                quote!(if false { return #private::infer_return_type::<#outcome_type>(); }),
            );
        }
        let mut inner_prologue = drop_order::preserve(
            input,
            self.captures().filter(|capture| capture.may_be_consumed()),
        );
        for Capture { variable, mode, .. } in self.captures() {
            let name = &variable.name;
            match mode {
                CaptureMode::Cloned => {
                    inner_prologue.extend(variable.force_move_capture(name, &private))
                }
                // Unlike `&T`, `&mut T` is `Send` without `T: Sync`.
                CaptureMode::Reused if self.is_async() => {
                    inner_prologue.extend(variable.force_mut_capture(name))
                }
                _ => {}
            }
        }
        let mut block = splice::insert_prologues(&input.target, outer_prologue, inner_prologue);
        // The next attempt needs a reused `&mut`, so each move of it becomes a reborrow.
        let is_moved = |capture: &&Capture| {
            let is_plain_mut_ref =
                matches!(capture.variable.as_mut_ref(), Some((MutRefKind::Plain, _)));
            capture.mode == CaptureMode::Reused
                && is_plain_mut_ref
                && input.uses.iter_for(&capture.variable.name).any(Use::may_move_whole)
        };
        let reborrowed: Vec<_> =
            self.captures().filter(is_moved).map(|capture| capture.variable.name.clone()).collect();
        if !reborrowed.is_empty() {
            block = replace_contents(&block, insert_reborrows(block.stream(), &reborrowed));
        }
        if renames_self {
            block = replace_contents(&block, receiver::rename_self(block.stream()));
        }
        block.into_token_stream()
    }
}
