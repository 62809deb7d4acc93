//! The first stage: parses the function, its options, the block to retry and the variables in scope.
//!
//! It yields typed values and generates no code.

mod callback;
mod defaults;
mod duration;
mod entries;
mod function;
pub mod options;
mod suggestions;
mod target;
pub mod value;
mod variables;
mod wrappers;

use proc_macro2::TokenStream;
use syn::{ReturnType, Type};

pub use self::defaults::{ImplBlock, is_impl_block};
pub use self::function::AnnotatedFn;
use self::options::Options;
pub use self::target::{BodyKind, RetryTarget, SpanScope};
pub use self::variables::{MutRefKind, Variable};
use crate::syntax::errors::Errors;
use crate::syntax::tokens::replace_contents;
use crate::syntax::types::find_future_output;
use crate::syntax::uses::Uses;
use crate::syntax::{parse_statements, receiver};

pub struct ParsedInput {
    pub function: AnnotatedFn,
    pub target: RetryTarget,
    pub variables: Vec<Variable>,
    pub options: Options,
    /// The source of `options`, merged with the defaults of the `impl` block.
    pub option_tokens: TokenStream,
    /// The variable uses in the retried block.
    pub uses: Uses,
    /// The variable uses in the user's code, without those of an enclosing `tracing` span.
    pub user_code_uses: Uses,
}

pub enum ParseError {
    /// The item is not a function with a body. The error has been reported.
    InvalidItem,
    /// `syn` cannot parse the body. No error has been reported, since the compiler's is more precise.
    InvalidBody(Box<AnnotatedFn>),
}

pub fn parse(
    options: TokenStream,
    item: &TokenStream,
    span_scope: SpanScope,
    errors: &mut Errors,
) -> Result<ParsedInput, ParseError> {
    let Some(mut function) = errors.ok_or_report(syn::parse2::<AnnotatedFn>(item.clone())) else {
        Options::parse(options, item, errors);
        return Err(ParseError::InvalidItem);
    };
    let option_tokens = defaults::merge_defaults(options, &mut function.attributes);
    let mut options = option_tokens.clone();
    let mut target =
        RetryTarget::find(&function.body, function.signature.asyncness.is_some(), span_scope);
    let mut variables = variables::collect_variables(&function.signature, &target.preamble);
    if target.body_kind == BodyKind::AsyncTrait {
        // `async_trait` has renamed `self` in the user's block, but not in the options or in an enclosing span.
        variables.retain(|variable| variable.name != "self");
        options = receiver::rename_self(options);
        if span_scope == SpanScope::PerAttempt {
            target.block =
                replace_contents(&target.block, receiver::rename_self(target.block.stream()));
        }
    }
    let options = Options::parse(options, item, errors);
    if !target.is_whole_body() && parse_statements(function.body.stream()).is_none() {
        return Err(ParseError::InvalidBody(Box::new(function)));
    }
    let Some(uses) = Uses::from_statements(target.block.stream()) else {
        return Err(ParseError::InvalidBody(Box::new(function)));
    };
    let user_code_uses =
        target.get_code_in_span().and_then(Uses::from_statements).unwrap_or_else(|| uses.clone());
    Ok(ParsedInput { function, target, variables, options, option_tokens, uses, user_code_uses })
}

impl ParsedInput {
    pub fn is_async(&self) -> bool {
        self.target.body_kind != BodyKind::Plain || self.function.signature.asyncness.is_some()
    }

    /// The type of one attempt's outcome, or `None` if the signature does not show it.
    pub fn outcome_type(&self) -> Option<&Type> {
        let ReturnType::Type(_, ty) = &self.function.signature.output else { return None };
        match self.target.body_kind {
            BodyKind::Plain => Some(ty),
            BodyKind::ReturnsFuture | BodyKind::AsyncTrait => find_future_output(ty),
        }
    }
}
