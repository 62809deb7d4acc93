//! Models of server-side rate limiters.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    None,
    /// A token bucket whose capacity is this many seconds of the rate.
    TokenBucket(f64),
    /// A counter that resets at this interval, in seconds.
    FixedWindow(f64),
    /// A counter over a sliding window of this many seconds.
    SlidingWindow(f64),
    /// A sliding window that also counts throttled requests.
    StrictSlidingWindow(f64),
    /// The maximum number of requests in flight.
    Concurrency(usize),
}

/// The Retry-After hint that accompanies a throttling error.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    None,
    /// The time until the request would be accepted, rounded up to whole seconds.
    Accurate,
    /// A constant number of seconds.
    Fixed(f64),
}

#[derive(Clone, Debug)]
pub struct Service {
    pub limit: Limit,
    /// The rate limit, in requests per second.
    pub rate: f64,
    pub rate_change: Option<RateChange>,
    pub hint: Hint,
    /// The fraction of requests that are throttled regardless of the load.
    pub spurious_error_ratio: f64,
    pub outage: Option<Outage>,
}

/// Multiplies the service's rate by `factor` from `start_seconds` on.
#[derive(Clone, Copy, Debug)]
pub struct RateChange {
    pub start_seconds: f64,
    pub factor: f64,
}

/// An interval in which requests are throttled regardless of the load.
#[derive(Clone, Debug)]
pub struct Outage {
    pub interval_seconds: Range<f64>,
    /// The fraction of requests that are throttled during the outage.
    pub error_ratio: f64,
    /// The outage recurs with this period.
    pub period_seconds: f64,
}

impl Service {
    /// Returns the fraction of requests that are throttled at `now` regardless of the load.
    pub fn error_ratio_at(&self, now: f64) -> f64 {
        if let Some(outage) = &self.outage
            && outage.interval_seconds.contains(&(now % outage.period_seconds))
        {
            outage.error_ratio
        } else {
            self.spurious_error_ratio
        }
    }

    fn rate_at(&self, now: f64) -> f64 {
        match self.rate_change {
            Some(change) if now >= change.start_seconds => self.rate * change.factor,
            _ => self.rate,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    /// The number of tokens that the request consumes from a token bucket.
    pub token_cost: f64,
    /// The server's processing time, if it accepts the request.
    pub processing_seconds: f64,
    pub is_permanently_throttled: bool,
}

/// The state of a service's rate limiter.
#[derive(Default)]
pub struct LimiterState {
    /// The token bucket's capacity minus its available tokens.
    used_tokens: f64,
    refilled_at: f64,
    /// The time at which each occupied slot expires, in ascending order.
    expiry_times: VecDeque<f64>,
}

impl LimiterState {
    /// Accepts `request` at `now`, or returns the seconds until the limit of `service` would accept it.
    pub fn try_accept(&mut self, service: &Service, request: Request, now: f64) -> Result<(), f64> {
        let rate = service.rate_at(now);
        let window_capacity = |seconds: f64| (rate * seconds).round().max(1.0) as usize;
        match service.limit {
            Limit::None => Ok(()),
            Limit::TokenBucket(seconds) => {
                self.acquire_tokens(request.token_cost, rate, (rate * seconds).max(2.0), now)
            }
            Limit::FixedWindow(seconds) => {
                // The job starts one third of the way through a window.
                let window_end = ((now / seconds + 1.0 / 3.0).floor() + 2.0 / 3.0) * seconds;
                self.acquire_slot(window_capacity(seconds), now, window_end)
            }
            Limit::SlidingWindow(seconds) => {
                self.acquire_slot(window_capacity(seconds), now, now + seconds)
            }
            Limit::StrictSlidingWindow(seconds) => {
                let result = self.acquire_slot(window_capacity(seconds), now, now + seconds);
                if result.is_err() {
                    self.expiry_times.push_back(now + seconds);
                }
                result
            }
            Limit::Concurrency(capacity) => {
                self.acquire_slot(capacity, now, now + request.processing_seconds)
            }
        }
    }

    fn acquire_tokens(&mut self, cost: f64, rate: f64, capacity: f64, now: f64) -> Result<(), f64> {
        self.used_tokens = (self.used_tokens - (now - self.refilled_at) * rate).max(0.0);
        self.refilled_at = now;
        if self.used_tokens + cost > capacity {
            return Err((self.used_tokens + cost - capacity) / rate);
        }
        self.used_tokens += cost;
        Ok(())
    }

    fn acquire_slot(&mut self, capacity: usize, now: f64, expires_at: f64) -> Result<(), f64> {
        let expiry_times = &mut self.expiry_times;
        expiry_times.drain(..expiry_times.partition_point(|time| *time <= now));
        if let Some(excess) = expiry_times.len().checked_sub(capacity) {
            return Err(expiry_times[excess] - now);
        }
        expiry_times.insert(expiry_times.partition_point(|time| *time <= expires_at), expires_at);
        Ok(())
    }
}
