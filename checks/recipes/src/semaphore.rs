recipe!("concurrency_limits");

use std::cell::RefCell;

use tokio::time::{Instant, sleep_until};

/// The server blocks for 30 s, so every semaphore permit is held and the other calls queue.
#[tokio::test(start_paused = true)]
async fn calls_that_waited_for_the_semaphore_do_not_exceed_the_quota() {
    let (send_times, recovers_at) =
        (RefCell::new(Vec::new()), Instant::now() + Duration::from_secs(30));
    let request = async || {
        send_times.borrow_mut().push(Instant::now());
        sleep_until(recovers_at).await;
        Ok(String::new())
    };
    futures::future::try_join_all((0..300).map(|_| send_limited(request))).await.unwrap();
    let send_times = send_times.into_inner();
    assert_eq!(
        (send_times.len(), send_times.iter().filter(|time| **time < recovers_at).count()),
        (300, 4)
    );
    assert!(send_times.windows(11).all(|window| window[10] - window[0] >= Duration::from_secs(1)));
}
