//! Marker types that the public traits and `Retry` share.

/// The type of a [`Retry`](crate::Retry) option that is not set.
///
/// ```
/// # use retry_with_backoff::{Policy, Retry, hooks::Unset, testing};
/// // No `when`, and a `when_ok`.
/// fn create_polling_retry() -> Retry<'static, Unset, impl FnMut(&u8) -> bool> {
///     Retry::new(Policy::new()).when_ok(|percent: &u8| *percent < 100)
/// }
/// assert_eq!(testing::record(|| create_polling_retry().run(|| Some(99))).1.len(), 5);
/// ```
// When a method of the layer's service is unavailable, the compiler quotes the definition below and omits the trait's
// `on_unimplemented` message. The fix is therefore in a comment on that line.
#[derive(Clone, Copy, Debug)]
pub struct Unset; // `WrapsError` needs `wrap_error`, `CopyRequest` needs `copy_with`, and `cost` needs `throttle`.

/// Seals a trait: other crates cannot name this type, so they cannot implement an item whose signature contains it.
pub struct Seal;
