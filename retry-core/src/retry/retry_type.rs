//! Macros that write `Retry` with one option replaced, so that its parameters and fields are listed once.

/// The type of `Self` in an impl that declares all parameters of `Retry`. With `When = F`, that parameter is replaced.
macro_rules! retry_type {
    () => { retry_type!(None = ()) };
    ($name:ident = $ty:ty) => {
        $crate::Retry<
            'a,
            retry_type!(@select When $name $ty),
            retry_type!(@select WhenOk $name $ty),
            retry_type!(@select OnRetry $name $ty),
            retry_type!(@select OnGiveUp $name $ty),
            retry_type!(@select DelayFn $name $ty),
            retry_type!(@select SleepFn $name $ty),
            retry_type!(@select CancelSignal $name $ty),
            retry_type!(@select AttemptTimeout $name $ty),
            retry_type!(@select ThrottleHandle $name $ty),
            retry_type!(@select BudgetHandle $name $ty),
            retry_type!(@select WrapError $name $ty),
            retry_type!(@select BreakerHandle $name $ty),
            retry_type!(@select AttemptCost $name $ty),
        >
    };
    (@select When When $ty:ty) => { $ty };
    (@select WhenOk WhenOk $ty:ty) => { $ty };
    (@select OnRetry OnRetry $ty:ty) => { $ty };
    (@select OnGiveUp OnGiveUp $ty:ty) => { $ty };
    (@select DelayFn DelayFn $ty:ty) => { $ty };
    (@select SleepFn SleepFn $ty:ty) => { $ty };
    (@select CancelSignal CancelSignal $ty:ty) => { $ty };
    (@select AttemptTimeout AttemptTimeout $ty:ty) => { $ty };
    (@select ThrottleHandle ThrottleHandle $ty:ty) => { $ty };
    (@select BudgetHandle BudgetHandle $ty:ty) => { $ty };
    (@select WrapError WrapError $ty:ty) => { $ty };
    (@select BreakerHandle BreakerHandle $ty:ty) => { $ty };
    (@select AttemptCost AttemptCost $ty:ty) => { $ty };
    (@select $parameter:ident $name:ident $ty:ty) => { $parameter };
}

/// `Retry { $field: $value, ..$retry }`, which Rust allows only if no type changes. `$value` can use the field's old
/// value under the name `$field`.
macro_rules! replace_field {
    ($retry:expr, |$field:ident| $value:expr) => {{
        let retry = $retry;
        replace_field!(@fields retry, $field, $value, when when_ok on_retry on_give_up delay sleep cancel timeout throttle budget wrap_error circuit_breaker cost)
    }};
    (@fields $retry:ident, $field:ident, $value:expr, $($field_name:ident)*) => {{
        macro_rules! select_value {
            ($field) => {{
                let $field = $retry.$field;
                let _ = &$field;
                $value
            }};
            ($other:ident) => {
                $retry.$other
            };
        }
        Retry { policy: $retry.policy, name: $retry.name, lifetime: PhantomData, $($field_name: select_value!($field_name)),* }
    }};
}
