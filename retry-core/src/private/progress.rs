//! Determines whether the value of `progress` has advanced.
//!
//! This is autoref specialization: `advance_to` resolves to the inherent method of [`ProgressProbe`] for a number, and
//! otherwise to [`ProgressFallback`].

pub struct ProgressProbe<T> {
    /// For a type that is not a number, the previous value.
    min: T,
    max: Option<T>,
}

impl<T> ProgressProbe<T> {
    pub fn new(initial: T) -> Self {
        Self { min: initial, max: None }
    }
}

pub trait Number: Copy + PartialOrd {}

macro_rules! impl_number {
    ($($number:ty)*) => {$(impl Number for $number {})*};
}
impl_number!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

impl<T: Number> ProgressProbe<T> {
    /// Returns whether `value` is a new minimum or maximum. A mere change is not enough, since an attempt that restarts
    /// and fails at varying offsets makes no progress.
    pub fn advance_to(&mut self, value: T) -> bool {
        let max = self.max.get_or_insert(self.min);
        if value > *max {
            *max = value;
        } else if value < self.min {
            self.min = value;
        } else if !is_comparable(&self.min) && is_comparable(&value) {
            *self = Self::new(value);
        } else {
            return false;
        }
        true
    }
}

pub trait ProgressFallback<T> {
    fn advance_to(&mut self, value: T) -> bool;
}

impl<T: PartialEq> ProgressFallback<T> for ProgressProbe<T> {
    fn advance_to(&mut self, value: T) -> bool {
        let has_changed = value != self.min && is_comparable(&value);
        self.min = value;
        has_changed
    }
}

/// `false` for NaN, which is not equal to itself.
fn is_comparable<T: PartialEq>(value: &T) -> bool {
    T::eq(value, value)
}
