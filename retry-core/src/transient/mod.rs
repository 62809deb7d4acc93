//! Classifiers of transient failures, for `when` and `when_ok`.
//!
//! They classify the failure, not the operation. After a timeout, a lost connection or a 5xx status, the operation may
//! still have taken effect, so use them only on idempotent operations.

#[cfg(feature = "std")]
mod cause;
mod codes;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "http")]
pub(crate) mod http_error;
#[cfg(feature = "std")]
mod messages;
#[cfg(feature = "reqwest")]
mod reqwest;
#[cfg(feature = "reqwest")]
mod reqwest_causes;
#[cfg(feature = "std")]
mod search;

pub use codes::{aws_error_code, grpc, mysql, sqlite, sqlstate};
#[cfg(feature = "std")]
pub use search::{AnyError, any, io};

#[cfg(feature = "http")]
pub use self::http::http;
#[cfg(feature = "reqwest")]
pub use self::reqwest::{error_for_status, reqwest_error, reqwest_response};
