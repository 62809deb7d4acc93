//! Unpolled calls do not stall other waiters, and waiters are polled infrequently.

use super::*;

#[tokio::test(start_paused = true)]
async fn dropped_unpolled_or_panicking_calls_do_not_stall() {
    let (throttle, start) = (create_exhausted_throttle(secs(10)), Instant::now());
    let call = || send_async(NO_RETRIES, &throttle, &|| Ok(()));
    join_all((0..500).map(|_| timeout(secs(1), call()))).await;
    let mut unpolled_call = Box::pin(call());
    assert!(unpolled_call.as_mut().now_or_never().is_none());
    let panicking_call =
        AssertUnwindSafe(send_async(NO_RETRIES, &throttle, &|| panic!("in an attempt")))
            .catch_unwind();
    let (panic_result, outcome) = tokio::join!(panicking_call, call());
    assert_matches!((panic_result, outcome), (Err(_), Ok(())));
    assert!(start.elapsed() < secs(21), "{:?}", start.elapsed());
    assert_eq!(unpolled_call.await, Ok(()));
}

/// Returns a successful call that can be spawned.
fn create_owned_call(throttle: &Arc<Throttle>) -> impl Future<Output = CallResult> + use<> {
    let client = ThrottledClient::new(Api::CloningAttribute, NO_RETRIES, Arc::clone(throttle));
    async move { client.call(async || Ok(())).await }
}

#[test]
fn stopped_runtime_does_not_stall_other_executors() {
    let throttle = Arc::new(Throttle::at_most(1, ms(50)));
    let stopped_runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for _ in 0..1_000 {
        stopped_runtime.spawn(create_owned_call(&throttle));
    }
    stopped_runtime.block_on(async {
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
    });
    std::thread::sleep(secs(1));
    // A stall would last until this deadline.
    let (policy, start) = (NO_RETRIES.deadline(secs(60)), std::time::Instant::now());
    std::thread::scope(|threads| {
        threads.spawn(|| send_blocking(policy, &throttle, &|| Ok(())).unwrap());
        threads.spawn(|| create_retry(policy).throttle(&throttle).run(|| Ok(())).unwrap());
        block_on(send_async(policy, &throttle, &|| Ok(()))).unwrap();
    });
    assert!(start.elapsed() < secs(50));
}

/// Returns a successful call that increments `polls` on every poll.
fn count_polls(throttle: &Throttle, polls: &CallCounter) -> impl Future<Output = CallResult> {
    let mut call = Box::pin(send_with_latency(Some(throttle), || Ok(())));
    std::future::poll_fn(move |context| {
        polls.increment();
        call.poll_unpin(context)
    })
}

#[tokio::test(start_paused = true)]
async fn poll_count_is_bounded_with_slow_consumer() {
    for (call_count, period, consumer_delay, max_polls) in
        [(2_000, ms(2), ms(0), 7), (500, ms(100), ms(500), 40)]
    {
        let (throttle, polls) = (create_exhausted_throttle(period), CallCounter::default());
        let stream = futures::stream::iter(0..call_count).map(|_| count_polls(&throttle, &polls));
        let mut results = stream.buffer_unordered(call_count as usize);
        while results.next().await.is_some() {
            if !consumer_delay.is_zero() {
                sleep(consumer_delay).await;
            }
        }
        assert!(polls.count() <= max_polls * call_count, "{polls:?} for {call_count}");
    }
}

#[tokio::test(start_paused = true)]
async fn slow_consumer_causes_less_than_3x_slowdown() {
    let (throttle, start) = (Throttle::at_most(1, ms(20)), Instant::now());
    let call = || send_with_latency(Some(&throttle), || Ok(()));
    let mut stream = futures::stream::repeat_with(call).buffer_unordered(200);
    let consumer = async {
        while stream.next().await.is_some() {
            sleep(ms(200)).await;
        }
    };
    let clients = futures::stream::repeat_with(call).take(1_000).buffer_unordered(20).count();
    tokio::select! { biased; () = consumer => unreachable!("the stream is infinite"), _ = clients => {} }
    // Without the slow consumer, the clients would take 20 s.
    assert!(start.elapsed() < secs(60), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn intermittently_polled_streams_use_most_permits() {
    let (throttle, start) = (Throttle::at_most(1, ms(100)), Instant::now());
    let call = || send_with_latency(Some(&throttle), || Ok(()));
    let read_stream =
        |_| futures::stream::repeat_with(call).take(4).buffered(4).for_each(|_| sleep(secs(5)));
    join_all((0..100).map(read_stream)).await;
    // Issuing the permits takes 40 s, and consuming the last stream takes another 20 s.
    assert!(start.elapsed() < secs(90), "{:?}", start.elapsed());
}

#[test]
fn idle_runtime_does_not_stall_another_runtime() {
    let build_runtime = |is_paused| {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(is_paused)
            .build()
            .unwrap()
    };
    let (idle_runtime, throttle) = (build_runtime(false), Arc::new(Throttle::at_most(1, secs(60))));
    let call = || create_owned_call(&throttle);
    idle_runtime.block_on(async {
        call().await.unwrap();
        tokio::spawn(call());
        while throttle.waiting() == 0 {
            tokio::task::yield_now().await;
        }
    });
    let elapsed = build_runtime(true).block_on(async {
        let start = Instant::now();
        call().await.unwrap();
        start.elapsed()
    });
    assert!(elapsed < secs(61), "{elapsed:?}");
}
