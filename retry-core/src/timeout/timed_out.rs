//! The error of an attempt that timed out.

use std::{fmt, io};

/// The error of an attempt that exceeded `timeout`. The operation may still have taken effect.
///
/// Its message says whether the attempt's timeout or the call's deadline expired. Both cases compare equal to the
/// constant of the same name.
///
/// ```
/// # use retry_with_backoff::retry_with_backoff;
/// # use std::io;
/// #[retry_with_backoff(timeout = "1h", deadline = "1ms")]
/// async fn never_complete() -> io::Result<()> {
///     std::future::pending().await
/// }
/// let error = futures::executor::block_on(never_complete()).unwrap_err();
/// assert_eq!(error.kind(), io::ErrorKind::TimedOut);
/// assert_eq!(error.to_string(), "the attempt timed out because the deadline passed");
/// ```
#[derive(Clone, Copy)]
pub struct TimedOut {
    pub(super) is_deadline: bool,
}

/// The [`TimedOut`](struct@TimedOut) error as a value. It cannot be used as a pattern, which would match only one of
/// the two cases.
///
/// ```
/// # use retry_with_backoff::TimedOut;
/// assert_eq!((TimedOut.to_string().as_str(), TimedOut.is_deadline()), ("the attempt timed out", false));
/// ```
#[expect(non_upper_case_globals, reason = "it is used like a unit struct")]
pub const TimedOut: TimedOut = TimedOut { is_deadline: false };

impl TimedOut {
    /// Whether the call's deadline expired, as opposed to the attempt's timeout. The [constant](const@TimedOut) has an
    /// example.
    pub const fn is_deadline(self) -> bool {
        self.is_deadline
    }
}

impl PartialEq for TimedOut {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for TimedOut {}

impl fmt::Debug for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_deadline { "TimedOut(deadline)" } else { "TimedOut" })
    }
}

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = if self.is_deadline { " because the deadline passed" } else { "" };
        write!(f, "the attempt timed out{cause}")
    }
}

impl std::error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(timed_out: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, timed_out)
    }
}
