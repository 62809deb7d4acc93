//! The second stage: rejects what cannot be retried, and selects a capture mode for each variable.

mod captures;
mod function;
mod options;
mod resources;
mod streams;

pub use captures::{Capture, CaptureMode, TypeCheck, format_ambiguous_mut_error};
pub use resources::{ResourceOrigin, find_resource_origin};

use crate::parse::ParsedInput;
use crate::syntax::errors::Errors;

pub struct CheckedInput {
    pub input: ParsedInput,
    pub captures: Vec<Capture>,
}

/// Returns `None` if no loop can be generated. After any other error the function still expands, which avoids cascading
/// errors.
pub fn check(mut input: ParsedInput, errors: &mut Errors) -> Option<CheckedInput> {
    let can_retry = function::check(&input, errors);
    options::check(&mut input, errors);
    can_retry.then(|| CheckedInput { captures: captures::check(&input, errors), input })
}
