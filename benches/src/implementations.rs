// Defines `$name` with each retry implementation: up to six retries of `$operation` on transient errors, with jitter
// and exponential backoff from `$base_seconds`. The crates that `builds` generates also include this file.

pub fn is_transient(error: &u32) -> bool {
    *error < 400
}

macro_rules! define_function {
    (blocking $implementation:ident, $($rest:tt)*) => { define_function!(@$implementation [] [] $($rest)*); };
    (async $implementation:ident, $($rest:tt)*) => { define_function!(@$implementation [async] [.await] $($rest)*); };

    (@baseline [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        $($async)? fn $name() -> Result<u64, u32> {
            $operation $($await)*
        }
    };
    (@manual_loop [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        $($async)? fn $name() -> Result<u64, u32> {
            let mut retry_count = 0_u32;
            loop {
                match $operation $($await)* {
                    Err(error) if is_transient(&error) && retry_count < 6 => {}
                    outcome => return outcome,
                }
                let millis = $base_seconds * ((1000 << retry_count) + rand::random_range(0..1000));
                define_function!(@sleep $($async)?)(std::time::Duration::from_millis(millis)) $($await)*;
                retry_count += 1;
            }
        }
    };
    (@sleep) => { std::thread::sleep };
    (@sleep async) => { tokio::time::sleep };
    (@attribute_without_when [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        #[retry_with_backoff::retry_with_backoff(retries = 6, backoff = $base_seconds)]
        $($async)? fn $name() -> Result<u64, u32> {
            $operation $($await)*
        }
    };
    (@attribute [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        #[retry_with_backoff::retry_with_backoff(retries = 6, backoff = $base_seconds, when = is_transient)]
        $($async)? fn $name() -> Result<u64, u32> {
            $operation $($await)*
        }
    };
    (@attribute_with_throttle [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        #[retry_with_backoff::retry_with_backoff(
            retries = 6, backoff = $base_seconds, throttle = &THROTTLE, wrap_error = |_| 0,
            when = |error| retry_with_backoff::Decision::from(is_transient(error)),
        )]
        $($async)? fn $name() -> Result<u64, u32> {
            $operation $($await)*
        }
    };
    (@closure [] [] $name:ident, $base_seconds:literal, $operation:expr) => {
        fn $name() -> Result<u64, u32> {
            define_function!(@retry $base_seconds).run(|| $operation)
        }
    };
    (@closure [async] [.await] $name:ident, $base_seconds:literal, $operation:expr) => {
        async fn $name() -> Result<u64, u32> {
            define_function!(@retry $base_seconds).run_async(|| $operation).await
        }
    };
    (@retry $base_seconds:literal) => {
        retry_with_backoff::Retry::new(const {
            retry_with_backoff::Policy::new().retries(6).backoff(std::time::Duration::from_secs($base_seconds))
        })
        .when(is_transient)
    };
    (@backon [] [] $name:ident, $base_seconds:literal, $operation:expr) => {
        fn $name() -> Result<u64, u32> {
            backon::BlockingRetryable::retry(|| $operation, create_backon_builder::<$base_seconds>()).when(is_transient).call()
        }
    };
    (@backon [async] [.await] $name:ident, $base_seconds:literal, $operation:expr) => {
        async fn $name() -> Result<u64, u32> {
            backon::Retryable::retry(|| $operation, create_backon_builder::<$base_seconds>()).when(is_transient).await
        }
    };
    (@backon_macros [$($async:tt)?] [$($await:tt)*] $name:ident, $base_seconds:literal, $operation:expr) => {
        #[backon_macros::backon(backoff = create_backon_builder::<$base_seconds>, when = is_transient)]
        $($async)? fn $name() -> Result<u64, u32> {
            $operation $($await)*
        }
    };
    (create_backon_builder) => {
        fn create_backon_builder<const BASE_SECONDS: u64>() -> backon::ExponentialBuilder {
            backon::ExponentialBuilder::new()
                .with_max_times(6)
                .with_min_delay(std::time::Duration::from_secs(BASE_SECONDS))
                .with_jitter()
        }
    };
    (@tokio_retry [async] [.await] $name:ident, $base_seconds:literal, $operation:expr) => {
        async fn $name() -> Result<u64, u32> {
            let delays = tokio_retry::strategy::ExponentialBackoff::from_millis(2).factor($base_seconds * 500);
            let delays = delays.map(tokio_retry::strategy::jitter).take(6);
            tokio_retry::RetryIf::start(delays, || $operation, is_transient).await
        }
    };
}
