//! The reqwest middleware retries only requests that are safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, RequestBuilder};
use retry_with_backoff::{Budget, RetryMiddleware, Scope, testing};

use crate::mock_client::mock_client_with_status;
use crate::server::*;
use crate::support::*;

const OK: &str = "200 OK\n\r\n";
const UNAVAILABLE: &str = "503 Down\n\r\n";
const TOO_MANY_REQUESTS: &str = "429 Slow\n\r\n";

fn build_client(middleware: RetryMiddleware) -> ClientWithMiddleware {
    ClientBuilder::new(client()).with(middleware).build()
}

fn build_request(method: Method, url: &str) -> RequestBuilder {
    build_client(RetryMiddleware::new(NO_JITTER.retries(1))).request(method, url).body("order")
}

async fn count_request_retries(request: RequestBuilder) -> usize {
    testing::record_async(request.send()).await.1.len()
}

#[tokio::test]
async fn post_is_retried_only_with_idempotency_key() {
    for response in [UNAVAILABLE, "", TOO_MANY_REQUESTS, "408 Late\n\r\n"] {
        let url = || serve(&[response, OK]);
        for method in [Method::POST, Method::PATCH, Method::from_bytes(b"LOCK").unwrap()] {
            assert_eq!(
                count_request_retries(build_request(method.clone(), &url())).await,
                0,
                "{response}"
            );
            assert_eq!(
                count_request_retries(build_request(method, &url()).header("Idempotency-Key", "7"))
                    .await,
                1
            );
        }
        for method in [Method::GET, Method::QUERY, Method::PUT, Method::DELETE] {
            assert_eq!(count_request_retries(build_request(method, &url())).await, 1);
        }
    }
}

#[tokio::test]
async fn redirected_post_is_not_retried() {
    let (_socket, closed_url) = reserve_closed_port();
    for target in [closed_url, serve(&[TOO_MANY_REQUESTS]), "/".to_owned()] {
        let redirect = format!("303 See\nlocation: {target}\r\n\r\n");
        assert_eq!(
            count_request_retries(build_request(
                Method::POST,
                &serve(&[&redirect, TOO_MANY_REQUESTS, OK])
            ))
            .await,
            0
        );
    }
}

#[tokio::test]
async fn streamed_body_is_sent_once() {
    let stream = futures::stream::iter([Ok::<_, std::io::Error>("part")]);
    let request = build_request(Method::PUT, &serve(&[UNAVAILABLE, OK]))
        .body(reqwest::Body::wrap_stream(stream));
    let (response, delays) = testing::record_async(request.send()).await;
    assert_eq!((response.unwrap().status().as_u16(), delays), (503, vec![]));
}

#[tokio::test]
async fn middleware_applies_hints_budgets_and_scopes() {
    let client =
        build_client(RetryMiddleware::new(NO_JITTER).budget(Arc::new(Budget::new(0.0, 3))));
    let url = serve(&[
        "429 Slow\nretry-after: 30\r\n\r\n",
        UNAVAILABLE,
        UNAVAILABLE,
        UNAVAILABLE,
        UNAVAILABLE,
    ]);
    let scoped = Scope::new().total_retries(1).run_async(client.get(&url).send());
    assert_eq!(testing::record_async(scoped).await.1, [secs(30)]);
    assert_eq!(count_request_retries(client.get(&url)).await, 2);
}

#[tokio::test]
async fn custom_classifier_does_not_bypass_idempotency_check() {
    let client = build_client(
        RetryMiddleware::new(NO_JITTER)
            .when(|_| false)
            .when_ok(|response| response.status() == 409),
    );
    let conflict = "409 Conflict\n\r\n";
    assert_eq!(count_request_retries(client.get(serve(&[conflict, ""]))).await, 1);
    assert_eq!(count_request_retries(client.post(serve(&[conflict, OK]))).await, 0);
}

#[tokio::test]
async fn any_classifies_middleware_error() {
    let (_socket, url) = reserve_closed_port();
    let error = ClientBuilder::new(client()).build().get(url).send().await.unwrap_err();
    assert_eq!(retry_with_backoff::transient::any(&error), true.into());
}

#[cfg(feature = "tracing")]
#[test]
fn log_omits_url_headers_and_body() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let url = serve(&["503 Down\nx-secret: s3cret\r\n\r\ns3cret"; 2]) + "s3cret?token=s3cret";
    let request = build_request(Method::PUT, &url).bearer_auth("s3cret").body("s3cret");
    let log = capture_logs(|| assert_eq!(runtime.block_on(count_request_retries(request)), 1));
    let retry_lines: Vec<_> =
        log.lines().filter(|line| line.contains("retry_with_backoff:")).map(str::trim).collect();
    assert_eq!(
        retry_lines,
        [
            r#"INFO retry_with_backoff: retrying function="retry_middleware" attempt=1 wait=1s"#,
            r#"WARN retry_with_backoff: giving up function="retry_middleware" attempt=2 reason=retries_exhausted"#,
        ]
    );
}

#[tokio::test]
async fn also_repeat_receives_request_and_outcome() {
    let client =
        build_client(RetryMiddleware::new(NO_JITTER.retries(1)).also_repeat(|request, outcome| {
            request.url().path() == "/search"
                && outcome.as_ref().is_ok_and(|response| response.status() == 429)
        }));
    for (path, response, expected) in [
        ("search", TOO_MANY_REQUESTS, 1),
        ("search", UNAVAILABLE, 0),
        ("orders", TOO_MANY_REQUESTS, 0),
    ] {
        assert_eq!(
            count_request_retries(client.post(serve(&[response, OK]) + path)).await,
            expected
        );
    }
}

#[tokio::test]
async fn status_409_is_retried_only_for_repeated_key() {
    let (conflict, final_conflict) =
        ("409 Busy\n\r\n", "409 No\nstripe-should-retry: false\r\n\r\n");
    let put =
        |responses: &[&str]| build_client(RetryMiddleware::new(NO_JITTER)).put(serve(responses));
    assert_eq!(
        count_request_retries(put(&[UNAVAILABLE, conflict, OK]).header("idempotency-key", "7"))
            .await,
        2
    );
    assert_eq!(
        count_request_retries(
            put(&[UNAVAILABLE, final_conflict, OK]).header("idempotency-key", "7")
        )
        .await,
        1
    );
    assert_eq!(count_request_retries(put(&[conflict, OK]).header("idempotency-key", "7")).await, 0);
    assert_eq!(count_request_retries(put(&[UNAVAILABLE, conflict, OK])).await, 1);
}

#[tokio::test]
async fn hooks_run_and_extensions_carry_policy_attempt_and_report() {
    use retry_with_backoff::{Attempt, Report, StopReason};
    let log = Arc::new(std::sync::Mutex::new(Vec::new()));
    let create_logger = || {
        let log = Arc::clone(&log);
        move |line: String| log.lock().unwrap().push(line)
    };
    let (log_attempt, log_retry, log_give_up) = (create_logger(), create_logger(), create_logger());
    let retry = RetryMiddleware::new(NO_JITTER)
        .budget(None::<&Budget>)
        .delay(|event| event.wait * 10)
        .on_retry(move |event| log_retry(format!("wait {:?}", event.wait)))
        .on_give_up(move |event| log_give_up(event.reason.to_string()));
    let client = mock_client_with_status(retry, move |_, extensions| {
        log_attempt(format!(
            "{:?}",
            extensions.get::<Attempt>().map(|attempt| (attempt.number(), attempt.is_last()))
        ));
        async { 503 }
    });
    let request = client.get("http://localhost/").with_extension(NO_JITTER.retries(1));
    let (response, _) = testing::record_async(request.send()).await;
    let report = *response.unwrap().extensions().get::<Report>().unwrap();
    assert_eq!(
        (report.attempts, report.waited, report.reason),
        (2, secs(10), StopReason::RetriesExhausted)
    );
    assert_eq!(*log.lock().unwrap(), ["None", "wait 10s", "Some((2, true))", "retries_exhausted"]);
}

#[tokio::test]
async fn on_retry_error_is_returned() {
    let retry = RetryMiddleware::new(NO_JITTER).on_retry(|_| Err(anyhow::anyhow!("no token")));
    assert_eq!(
        build_client(retry).get(serve(&[UNAVAILABLE])).send().await.unwrap_err().to_string(),
        "no token"
    );
}

#[tokio::test]
async fn twice_repeats_only_idempotent_requests() {
    let requests = Arc::new(CallCounter::default());
    let handler_requests = Arc::clone(&requests);
    let client = mock_client_with_status(RetryMiddleware::new(NO_JITTER), move |_, _| {
        handler_requests.increment();
        async { 200 }
    });
    testing::twice_async(client.post("http://localhost/").send()).await.unwrap();
    assert_eq!(requests.count(), 1);
    testing::twice_async(client.post("http://localhost/").header("idempotency-key", "7").send())
        .await
        .unwrap();
    assert_eq!(requests.count(), 3);
}

#[tokio::test]
async fn also_repeat_excludes_redirected_post() {
    let client = build_client(RetryMiddleware::new(NO_JITTER).also_repeat(|_, _| true));
    for status in [301, 302, 303, 307, 308] {
        for target in ["/orders/1".to_owned(), "/?done".to_owned(), serve(&[TOO_MANY_REQUESTS])] {
            let url = serve(&[
                &format!("{status} See\nlocation: {target}\r\n\r\n"),
                TOO_MANY_REQUESTS,
                OK,
            ]);
            assert_eq!(count_request_retries(client.post(url)).await, 0, "{status} to {target}");
        }
    }
    assert_eq!(
        count_request_retries(client.post(serve(&[TOO_MANY_REQUESTS, OK]) + "#fragment")).await,
        1
    );
}

/// The manual recommends disabling redirects because reqwest's errors do not report them. If this
/// test fails, revisit that recommendation.
#[tokio::test]
async fn error_after_redirect_reports_original_url() {
    let url = serve(&[&format!("303 See\nlocation: {}\r\n\r\n", serve(&[""]))]);
    let error = crate::server::client().post(&url).send().await.unwrap_err();
    assert_eq!((error.is_redirect(), error.url().unwrap().as_str()), (false, url.as_str()));
}

#[tokio::test]
async fn blank_idempotency_key_is_ignored() {
    for key in ["", "  "] {
        let request =
            build_request(Method::POST, &serve(&[UNAVAILABLE, OK])).header("idempotency-key", key);
        assert_eq!(count_request_retries(request).await, 0);
    }
}

#[tokio::test]
async fn twice_passes_lost_response_to_also_repeat() {
    for (repeats_errors, expected) in [(true, 2), (false, 1)] {
        let requests = Arc::new(CallCounter::default());
        let handler_requests = Arc::clone(&requests);
        let retry = RetryMiddleware::new(NO_JITTER)
            .also_repeat(move |_, outcome| outcome.is_err() == repeats_errors);
        let client = mock_client_with_status(retry, move |_, _| {
            handler_requests.increment();
            async { 200 }
        });
        testing::twice_async(client.post("http://localhost/").send()).await.unwrap();
        assert_eq!(requests.count(), expected);
    }
}

#[tokio::test]
async fn cancel_returns_last_response() {
    let cancel = Arc::new(retry_with_backoff::Cancel::new());
    let client = build_client(RetryMiddleware::new(NO_JITTER).cancel(cancel.clone()));
    assert_eq!(count_request_retries(client.get(serve(&[UNAVAILABLE, OK]))).await, 1);

    let middleware =
        RetryMiddleware::new(NO_JITTER.backoff(Duration::from_hours(1))).cancel(cancel.clone());
    let client = build_client(middleware.on_retry(move |_| cancel.cancel()));
    assert_eq!(client.get(serve(&[UNAVAILABLE, OK])).send().await.unwrap().status(), 503);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn status_409_for_repeated_key_is_not_throttling() {
    use retry_with_backoff::{Attempt, Throttle};
    for (status, is_throttling) in [(409, false), (503, true)] {
        let throttle = Arc::new(Throttle::new());
        let retry =
            RetryMiddleware::new(NO_JITTER.retries(6).backoff(ms(1))).throttle(throttle.clone());
        let client = mock_client_with_status(retry, move |_, extensions| {
            std::future::ready(match extensions.get::<Attempt>().map(|attempt| attempt.number()) {
                None => 502,
                Some(..=6) => status,
                Some(_) => 201,
            })
        });
        let request = client.post("http://localhost/").header("idempotency-key", "7");
        assert_eq!(request.send().await.unwrap().status(), 201);
        assert_eq!(throttle.rate().is_some(), is_throttling, "status = {status}");
    }
}

#[tokio::test]
async fn status_409_for_repeated_key_applies_retry_after() {
    let url = serve(&[UNAVAILABLE, "409 Busy\nretry-after: 9\r\n\r\n", OK]);
    let request =
        build_client(RetryMiddleware::new(NO_JITTER)).post(url).header("idempotency-key", "7");
    assert_eq!(testing::record_async(request.send()).await.1, [secs(1), secs(9)]);
}
