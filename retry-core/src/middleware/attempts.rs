//! Sends the attempts of one request, and decides whether it is safe to repeat.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use http::{Extensions, HeaderName};
use reqwest::Request;
use reqwest_middleware::{Error, Next};

use super::{AlsoRepeat, HttpOutcome};
use crate::call::{Call, CallConfig};
use crate::retry::attempt_factory::AttemptFactory;

pub(super) struct RequestAttempts<'a> {
    /// The request for the next attempt, or `None` if it cannot be repeated.
    request: &'a mut Option<Request>,
    is_idempotent: bool,
    also_repeat: Option<&'a AlsoRepeat>,
    /// Tells the response classifier that this attempt repeats an idempotency key.
    is_repeated_key: &'a AtomicBool,
    extensions: &'a mut Extensions,
    next: Next<'a>,
}

impl<'a> RequestAttempts<'a> {
    #[inline]
    pub fn new(
        request: &'a mut Option<Request>,
        extensions: &'a mut Extensions,
        next: Next<'a>,
        also_repeat: Option<&'a AlsoRepeat>,
        is_repeated_key: &'a AtomicBool,
    ) -> Self {
        let is_idempotent = request.as_ref().is_some_and(|request| {
            request.method().is_idempotent() || has_idempotency_key(request)
        });
        Self { request, is_idempotent, also_repeat, is_repeated_key, extensions, next }
    }
}

impl AttemptFactory for RequestAttempts<'_> {
    type Output = HttpOutcome;

    #[inline]
    fn prepare(&mut self, call: &Call, config: CallConfig<'_>) {
        if call.report().attempts > 1 {
            self.is_repeated_key
                .store(self.request.as_ref().is_some_and(has_idempotency_key), Relaxed);
            self.extensions.insert(call.next_attempt(config, false));
        }
    }

    #[inline]
    fn start(&mut self) -> impl Future<Output = HttpOutcome> {
        let may_repeat = self.is_idempotent || self.also_repeat.is_some();
        let request =
            if may_repeat && let Some(copy) = self.request.as_ref().and_then(Request::try_clone) {
                copy
            } else {
                self.request.take().expect("`can_retry` is false without a request")
            };
        self.next.clone().run(request, self.extensions)
    }

    #[inline]
    fn is_timeout(&self, outcome: &HttpOutcome) -> bool {
        outcome.as_ref().is_err_and(Error::is_timeout)
    }

    fn can_retry(&self, outcome: Option<&HttpOutcome>) -> bool {
        let Some(request) = &self.request else { return false };
        self.is_idempotent
            || self.also_repeat.is_some_and(|is_safe| match outcome {
                Some(outcome) => !was_redirected(request, outcome) && is_safe(request, outcome),
                None => is_safe(
                    request,
                    &Err(Error::middleware(io::Error::from(io::ErrorKind::ConnectionReset))),
                ),
            })
    }
}

/// After a redirect, `request` has been processed and `outcome` belongs to another request.
fn was_redirected(request: &Request, outcome: &HttpOutcome) -> bool {
    /// reqwest's host for a response that a middleware constructed.
    const PLACEHOLDER_HOST: &str = "no.url.provided.local";
    let final_url = match outcome {
        Ok(response) => Some(response.url()).filter(|url| url.host_str() != Some(PLACEHOLDER_HOST)),
        Err(error) if error.is_redirect() => return true,
        Err(error) => error.url(),
    };
    let request_url = request.url();
    final_url.is_some_and(|url| {
        (url.origin(), url.path(), url.query())
            != (request_url.origin(), request_url.path(), request_url.query())
    })
}

fn has_idempotency_key(request: &Request) -> bool {
    static HEADER: HeaderName = HeaderName::from_static("idempotency-key");
    request.headers().get(&HEADER).is_some_and(|key| !key.as_bytes().trim_ascii().is_empty())
}
