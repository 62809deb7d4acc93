//! Converts the option values that are not literals.

use core::ops::Deref;
use core::time::Duration;

use crate::policy::Policy;

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a duration",
    note = "pass a `Duration`, a number of seconds, or a string literal such as \"250ms\""
)]
pub trait IntoDuration {
    fn into_duration(self, option_name: &'static str) -> Duration;
}

impl IntoDuration for Duration {
    #[inline]
    fn into_duration(self, _: &'static str) -> Duration {
        self
    }
}

macro_rules! impl_into_duration {
    ($($number:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl IntoDuration for $number {
            #[inline]
            #[track_caller]
            fn into_duration(self, option_name: &'static str) -> Duration {
                let seconds = self as f64;
                assert!(seconds >= 0.0, "`{option_name}` must be a non-negative number of seconds, not {seconds}");
                Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
            }
        }
    )*};
}
impl_into_duration!(u8 u16 u32 u64 usize i32 i64 f32 f64);

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a duration",
    note = "pass a `Duration`, a number of seconds, an `Option` of either, or a string literal such as \"250ms\""
)]
pub trait IntoOptionalDuration {
    fn into_optional_duration(self, option_name: &'static str) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl<D: IntoDuration> IntoOptionalDuration for D {
    #[inline]
    #[track_caller]
    fn into_optional_duration(self, option_name: &'static str) -> Option<Duration> {
        Some(self.into_duration(option_name))
    }
}

#[diagnostic::do_not_recommend]
impl<D: IntoDuration> IntoOptionalDuration for Option<D> {
    #[inline]
    #[track_caller]
    fn into_optional_duration(self, option_name: &'static str) -> Option<Duration> {
        Some(self?.into_duration(option_name))
    }
}

/// A retry count, or an `Option` of one. The compiler infers `Marker`, which keeps the impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a retry count",
    note = "pass an integer, or an `Option` of one"
)]
pub trait IntoOptionalCount<Marker> {
    fn into_optional_count(self, option_name: &'static str) -> Option<u32>;
}

#[diagnostic::do_not_recommend]
impl<N: Integer> IntoOptionalCount<()> for N {
    #[inline]
    #[track_caller]
    fn into_optional_count(self, option_name: &'static str) -> Option<u32> {
        Some(to_count(self, option_name))
    }
}

#[diagnostic::do_not_recommend]
impl<N: IntoOptionalCount<()>> IntoOptionalCount<Option<()>> for Option<N> {
    #[inline]
    #[track_caller]
    fn into_optional_count(self, option_name: &'static str) -> Option<u32> {
        self?.into_optional_count(option_name)
    }
}

impl Policy {
    #[doc(hidden)]
    #[inline]
    pub fn __set_if_some<T>(self, value: Option<T>, setter: impl FnOnce(Self, T) -> Self) -> Self {
        value.map_or(self, |value| setter(self, value))
    }
}

#[diagnostic::on_unimplemented(
    message = "`retries` and `cost` take an integer, not `{Self}`",
    note = "convert the value, as in `value as u32`"
)]
pub trait Integer: Default + Ord {
    fn to_u32(self) -> Option<u32>;
}

#[diagnostic::do_not_recommend]
impl<N: TryInto<u32> + Default + Ord> Integer for N {
    #[inline]
    fn to_u32(self) -> Option<u32> {
        self.try_into().ok()
    }
}

/// Converts any integer to a `u32`, saturating at `u32::MAX`.
#[inline]
#[track_caller]
pub fn to_count<N: Integer>(count: N, option_name: &'static str) -> u32 {
    assert!(count >= N::default(), "`{option_name}` is negative: pass an integer of at least 0");
    count.to_u32().unwrap_or(u32::MAX)
}

#[diagnostic::on_unimplemented(
    message = "`policy` takes a `Policy`, not `{Self}`",
    note = "a `Retry` runs closures: pass its `Policy` to the attribute, and write its hooks as options, such as `when = …`"
)]
pub trait AsPolicy {
    fn as_policy(&self) -> Policy;
}

impl AsPolicy for Policy {
    #[inline]
    fn as_policy(&self) -> Policy {
        *self
    }
}

#[diagnostic::do_not_recommend]
impl<P: Deref<Target: AsPolicy>> AsPolicy for P {
    #[inline]
    fn as_policy(&self) -> Policy {
        P::Target::as_policy(self)
    }
}
