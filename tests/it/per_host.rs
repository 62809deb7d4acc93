//! The keys and the eviction rules of `PerHostMiddleware`.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use reqwest_middleware::ClientWithMiddleware;
use retry_with_backoff::{CircuitBreaker, PerHostMiddleware, Quota, RetryMiddleware, Throttle};
use tokio::time::{Instant, sleep, timeout};

use crate::mock_client::mock_client_with_status;
use crate::support::*;

/// Its mock server sleeps for the seconds in the URL's query, and returns 500 for `down.test`.
struct Crawler {
    client: ClientWithMiddleware,
    /// The argument of each call to the constructor of the middleware.
    created_hosts: Arc<Mutex<Vec<String>>>,
}

impl Crawler {
    fn new(configure: impl Fn(RetryMiddleware) -> RetryMiddleware + Send + Sync + 'static) -> Self {
        let created_hosts = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&created_hosts);
        let per_host = PerHostMiddleware::new(move |host| {
            log.lock().unwrap().push(host.to_owned());
            configure(RetryMiddleware::new(NO_JITTER))
        });
        let client = mock_client_with_status(per_host, |request, _| {
            let status = if request.url().host_str() == Some("down.test") { 500 } else { 200 };
            let latency_seconds = request.url().query().map_or(0, |query| query.parse().unwrap());
            sleep(secs(latency_seconds)).map(move |()| status)
        });
        Self { client, created_hosts }
    }

    /// Returns `None` if the request was not sent.
    async fn get_status(&self, url: &str) -> Option<u16> {
        Some(self.client.get(url).send().await.ok()?.status().as_u16())
    }

    fn count_creations(&self, host: &str) -> usize {
        self.created_hosts.lock().unwrap().iter().filter(|created| *created == host).count()
    }
}

#[tokio::test(start_paused = true)]
async fn key_is_host_and_port_without_credentials() {
    let crawler = Crawler::new(|retry| retry);
    for url in [
        "http://user:secret@a.test/1",
        "http://A.TEST:80/2",
        "https://a.test:80/",
        "http://user:secret@a.test:8080/",
        "https://a.test/",
        "http://www.a.test/",
        "http://[::1]:81/",
    ] {
        // `RequestBuilder` would move the credentials to a header.
        let request = reqwest::Request::new(http::Method::GET, url.parse().unwrap());
        crawler.client.execute(request).await.unwrap();
    }
    let expected = ["a.test", "a.test:8080", "a.test", "www.a.test", "[::1]:81"];
    assert_eq!(*crawler.created_hosts.lock().unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn each_host_has_its_own_throttle() {
    let crawler = Crawler::new(|retry| retry.throttle(Arc::new(Throttle::at_most(1, secs(10)))));
    let start = Instant::now();
    let requests = ["http://a.test/1", "http://a.test/2", "http://b.test/1"]
        .map(|url| crawler.get_status(url).map(|_| start.elapsed().as_secs()));
    assert_eq!(futures::future::join_all(requests).await, [0, 10, 0]);
}

#[tokio::test(start_paused = true)]
async fn each_host_has_its_own_breaker_until_eviction() {
    let crawler =
        Crawler::new(|retry| retry.circuit_breaker(Arc::new(CircuitBreaker::new(1, secs(10)))));
    for _ in 0..2 {
        let start = Instant::now();
        assert_eq!(crawler.get_status("http://down.test/").await, Some(500));
        assert_eq!(start.elapsed().as_secs(), 31, "a probe would not retry");
        assert_eq!(crawler.get_status("http://down.test/").await, None);
        assert_eq!(crawler.get_status("http://a.test/").await, Some(200));
        sleep(secs(60)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn entry_is_evicted_after_longest_of_minute_periods_probe_interval_and_pause() {
    for (period, probe_interval, pause, expected) in
        [(5, 5, 0, 60), (300, 200, 0, 300), (200, 300, 0, 300), (5, 5, 300, 300)]
    {
        for (idle_time, creation_count) in [(secs(expected) - ms(1), 1), (secs(expected), 2)] {
            let quotas = [Quota::calls(9, secs(1)), Quota::cost(9, secs(period))];
            let throttle = Arc::new(Throttle::with_quotas(&quotas));
            let breaker = Arc::new(CircuitBreaker::new(1, secs(probe_interval)));
            let handle = throttle.clone();
            let crawler = Crawler::new(move |retry| {
                retry.throttle(handle.clone()).circuit_breaker(breaker.clone())
            });
            // The idle time starts when this request completes.
            crawler.get_status("http://a.test/?100").await;
            throttle.pause_for(secs(pause));
            sleep(idle_time).await;
            crawler.get_status("http://a.test/").await;
            let case = (period, probe_interval, pause, idle_time);
            assert_eq!(crawler.count_creations("a.test"), creation_count, "{case:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn throttle_without_quota_does_not_prevent_eviction() {
    let crawler = Crawler::new(|retry| retry.throttle(Arc::new(Throttle::new())));
    crawler.get_status("http://a.test/").await;
    sleep(secs(60)).await;
    crawler.get_status("http://a.test/").await;
    assert_eq!(crawler.count_creations("a.test"), 2);
}

#[tokio::test(start_paused = true)]
async fn request_in_flight_prevents_eviction_until_it_is_dropped() {
    let crawler = Crawler::new(|retry| retry);
    let (slow_result, _) = tokio::join!(
        timeout(secs(500), crawler.get_status("http://a.test/?9999")),
        sleep(secs(200)).then(|()| crawler.get_status("http://a.test/"))
    );
    assert_eq!((slow_result.is_err(), crawler.count_creations("a.test")), (true, 1));
    for (idle_seconds, creation_count) in [(59, 1), (60, 2)] {
        sleep(secs(idle_seconds)).await;
        crawler.get_status("http://a.test/").await;
        assert_eq!(crawler.count_creations("a.test"), creation_count);
    }
}

#[test]
fn debug_output_shows_host_count() {
    let per_host = PerHostMiddleware::new(|_| RetryMiddleware::new(NO_JITTER));
    assert_eq!(format!("{per_host:?}"), "PerHostMiddleware { host_count: 0, .. }");
}
