//! A retry budget that many calls share.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::policy::PolicyError;

/// These two bounds keep the balance's resolution at 1/10,000 of a retry or finer.
const MAX_BURST: u32 = 400_000;
const MAX_RATIO: f64 = 1_000.0;

/// Limits the ratio of retries to calls, so that an outage does not multiply the load.
///
/// Each call deposits a fraction of a retry, and each retry withdraws one. While the budget is exhausted, calls give up
/// after their first attempt. Store it in a `static` or an `Arc`.
///
/// ```
/// # use retry_with_backoff::{Budget, retry_with_backoff};
/// static BACKEND_BUDGET: Budget = Budget::new(0.1, 10);
///
/// #[retry_with_backoff(backoff = 0, budget = &BACKEND_BUDGET)]
/// fn send_request(request_count: &mut u32) -> Option<()> {
///     *request_count += 1;
///     None
/// }
/// let mut request_count = 0;
/// for _ in 0..1_000 {
///     send_request(&mut request_count);
/// }
/// assert!(request_count <= 1_000 + 100 + 10);
/// ```
#[derive(Debug)]
pub struct Budget {
    /// A fixed-point number of retries, with the finest decimal scale that fits in 32 bits.
    balance: AtomicU32,
    withdraw_amount: u32,
    deposit_amount: u32,
    capacity: u32,
}

impl Budget {
    /// Creates a budget into which every call deposits `ratio` retries. The initial balance is `burst` retries. The
    /// capacity is the greater of `burst` and `ratio` rounded up.
    ///
    /// # Panics
    /// Panics if `ratio` is outside 0 to 1,000, or `burst` exceeds 400,000. In a `static`, that is a compile error. Use
    /// [`try_new`](Self::try_new) for values read at run time.
    #[must_use]
    #[track_caller]
    pub const fn new(ratio: f64, burst: u32) -> Self {
        match Self::try_new(ratio, burst) {
            Ok(budget) => budget,
            Err(error) => panic!("{}", error.message),
        }
    }

    /// Like [`new`](Self::new), but returns an error if `ratio` or `burst` is out of range.
    ///
    /// ```
    /// # use retry_with_backoff::Budget;
    /// assert_eq!(Budget::try_new(-0.1, 10).unwrap_err().field(), "ratio");
    /// ```
    pub const fn try_new(ratio: f64, burst: u32) -> Result<Self, PolicyError> {
        if !(ratio >= 0.0 && ratio <= MAX_RATIO) {
            let message = "`ratio` must be from 0 to 1000: 0.1 allows one retry per ten calls";
            return Err(PolicyError { field: "ratio", message });
        }
        if burst > MAX_BURST {
            let message = "`burst`, the number of stored retries, must be at most 400000";
            return Err(PolicyError { field: "burst", message });
        }
        let ratio_ceiling = ratio as u32 + (ratio > ratio as u32 as f64) as u32;
        let max_stored_retries = if burst > ratio_ceiling { burst } else { ratio_ceiling };
        let withdraw_amount =
            10_u32.pow((u32::MAX / (max_stored_retries + 1 + ratio_ceiling)).ilog10());
        Ok(Self {
            balance: AtomicU32::new(burst * withdraw_amount),
            withdraw_amount,
            deposit_amount: (ratio * withdraw_amount as f64 + 0.5) as u32,
            // Includes a fractional remainder. Truncating it would allow fewer retries than `ratio`.
            capacity: (max_stored_retries + 1) * withdraw_amount - 1,
        })
    }

    /// Deposits the amount for one call. A full budget is only read, so successful calls do not contend on it.
    #[inline]
    pub(crate) fn deposit(&self) {
        self.try_update_balance(|balance| {
            (balance < self.capacity).then(|| self.capacity.min(balance + self.deposit_amount))
        });
    }

    /// Withdraws one retry. Returns `false` if the balance is insufficient.
    pub(crate) fn withdraw(&self) -> bool {
        self.try_update_balance(|balance| balance.checked_sub(self.withdraw_amount))
    }

    #[cfg(target_has_atomic = "32")]
    #[inline]
    fn try_update_balance(&self, compute_balance: impl Fn(u32) -> Option<u32>) -> bool {
        self.balance.try_update(Relaxed, Relaxed, compute_balance).is_ok()
    }

    /// Without compare-and-swap, a call that preempts another can lose one update.
    #[cfg(not(target_has_atomic = "32"))]
    fn try_update_balance(&self, compute_balance: impl Fn(u32) -> Option<u32>) -> bool {
        let Some(new_balance) = compute_balance(self.balance.load(Relaxed)) else { return false };
        self.balance.store(new_balance, Relaxed);
        true
    }
}

/// Deposits the amount for one call, if `budget` is set.
#[inline]
pub fn deposit(budget: Option<&Budget>) {
    if let Some(budget) = budget {
        budget.deposit();
    }
}
