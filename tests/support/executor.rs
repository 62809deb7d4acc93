//! A minimal executor, shared by the `it` and `costs` binaries.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

/// Busy-polls `future` until it is ready. Unlike `block_on`, this does not allocate and can run
/// inside another executor.
pub fn poll_to_completion<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}
