//! The validation error of `Policy`, `Budget`, `Quota` and `CircuitBreaker`.

use core::fmt;

/// The error for a setting that is out of range.
///
/// ```
/// # use retry_with_backoff::Policy;
/// let error = Policy::new().try_factor(0.5).unwrap_err();
/// assert_eq!(error.field(), "factor");
/// assert_eq!(error.to_string(), "`factor` must be a finite number of at least 1");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolicyError {
    pub(crate) field: &'static str,
    /// The complete message, including the field name, because a `const` panic cannot format.
    pub(crate) message: &'static str,
}

impl PolicyError {
    /// `Result::unwrap` is not `const`.
    #[track_caller]
    pub(crate) const fn unwrap<T: Copy>(result: Result<T, Self>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => panic!("{}", error.message),
        }
    }

    /// The name of the setting.
    pub const fn field(&self) -> &'static str {
        self.field
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message)
    }
}

impl core::error::Error for PolicyError {}
