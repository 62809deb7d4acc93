//! Classification of reqwest's errors and responses, using loopback servers.

use std::io;
use std::net::TcpListener;

use anyhow::Context;
use retry_with_backoff::{Decision, HttpError, retry_with_backoff, testing, transient};

use crate::server::*;
use crate::support::*;

#[retry_with_backoff(
    jitter = none,
    when = transient::reqwest_error,
    when_ok = transient::reqwest_response,
)]
async fn fetch_response(url: &str) -> reqwest::Result<reqwest::Response> {
    client().get(url).send().await
}

#[retry_with_backoff(when = transient::reqwest_error)]
async fn fetch_text(url: &str) -> reqwest::Result<String> {
    client().get(url).send().await?.error_for_status()?.text().await
}

/// Returns a listener that never responds, and its URL.
fn bind_unresponsive_server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    (listener, url)
}

fn create_http2_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap()
}

#[tokio::test]
async fn attribute_applies_hints_and_does_not_retry_404() {
    let url = serve(&["429 Slow\nretry-after: 7\r\n\r\n", "", "503 Down\n\r\n", "404 Gone\n\r\n"]);
    let (response, delays) = testing::record_async(fetch_response(&url)).await;
    assert_eq!((response.unwrap().status().as_u16(), delays), (404, [7, 2, 4].map(secs).to_vec()));
}

#[tokio::test]
async fn error_statuses_and_truncated_bodies_are_retried() {
    let url = serve(&[
        "503 Down\n\r\n",
        "200 OK\ncontent-length: 9\r\n\r\ncut",
        "200 OK\n\r\nwhole",
        "404 Gone\n\r\n",
    ]);
    let (body, delays) = testing::record_async(fetch_text(&url)).await;
    assert_eq!((body.unwrap().as_str(), delays.len()), ("whole", 2));
    for permanent in [url.as_str(), "not a URL"] {
        let (body, delays) = testing::record_async(fetch_text(permanent)).await;
        assert!(body.is_err() && delays.is_empty());
    }
}

#[tokio::test]
async fn connection_refused_and_timeout_are_transient() {
    let (_socket, url) = reserve_closed_port();
    assert!(is_transient(client().get(url).send().await.unwrap_err()));

    let (_listener, url) = bind_unresponsive_server();
    let request = client().get(url).timeout(ms(5));
    assert!(is_transient(request.send().await.unwrap_err()));
}

#[derive(Debug, thiserror::Error)]
enum TransparentError {
    #[error(transparent)]
    Reqwest(#[from] reqwest::Error),
    #[error(transparent)]
    Status(#[from] HttpError),
}

/// Classifies `error`, and asserts that each wrapper type yields the same decision.
fn is_transient(error: reqwest::Error) -> bool {
    let decision = transient::reqwest_error(&error);
    let wrapped = TransparentError::from(error);
    assert_eq!(transient::any(&wrapped), decision.into(), "{wrapped:?}");
    let TransparentError::Reqwest(error) = wrapped else {
        unreachable!("`From` wraps it in this variant")
    };
    assert_eq!(transient::any(&anyhow::Error::from(error).context("loading")), decision.into());
    decision
}

#[tokio::test]
async fn any_classifies_status_and_body_errors() {
    #[retry_with_backoff(jitter = none, when = transient::any)]
    async fn fetch_with_anyhow(url: &str) -> anyhow::Result<u8> {
        transient::error_for_status(client().get(url).send().await?)?
            .json()
            .await
            .context("reading")
    }
    #[retry_with_backoff(jitter = none, when = transient::any)]
    async fn fetch_with_thiserror(url: &str) -> Result<u8, TransparentError> {
        Ok(transient::error_for_status(client().get(url).send().await?)?.json().await?)
    }
    let responses = [
        "429 Slow\nretry-after: 30\r\n\r\n",
        "200 OK\ncontent-length: 9\r\n\r\n1",
        "",
        "200 OK\n\r\nnot JSON",
    ];
    let expected = [30, 2, 4].map(secs);
    assert_eq!(testing::record_async(fetch_with_anyhow(&serve(&responses))).await.1, expected);
    assert_eq!(testing::record_async(fetch_with_thiserror(&serve(&responses))).await.1, expected);
}

#[tokio::test]
async fn http_error_omits_url_headers_and_body() {
    let url =
        serve(&["503 s3cret\nx-secret: s3cret\r\nretry-after: 2\r\n\r\ns3cret"]) + "?token=s3cret";
    let error = transient::error_for_status(client().get(url).send().await.unwrap()).unwrap_err();
    assert!(!format!("{error:?}").contains("s3cret"));
    let chain = format!("{:#}", anyhow::Error::from(error));
    assert_eq!(
        chain,
        "HTTP status 503 Service Unavailable: the server requested a retry delay of 2s"
    );
}

#[tokio::test]
async fn permanent_errors_are_not_retried() {
    let https_url = reserve_closed_port().1.replace("http", "https");
    let redirect_loop = "302 Again\nlocation: /\r\n\r\n";
    for url in [https_url, serve(&["!SSH-2.0\r\n\r\n"]), serve(&[redirect_loop; 11])] {
        assert!(!is_transient(client().get(&url).send().await.unwrap_err()), "{url}");
    }
    let http2 = create_http2_client();
    assert!(!is_transient(http2.get(serve(&["400 Not HTTP/2\n\r\n"])).send().await.unwrap_err()));
}

#[tokio::test]
async fn request_body_error_is_not_retried() {
    let (_listener, url) = bind_unresponsive_server();
    for client in [client(), create_http2_client()] {
        let body = futures::stream::iter([
            Ok("start"),
            Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
        ]);
        let request = client.put(&url).body(reqwest::Body::wrap_stream(body));
        assert!(!is_transient(request.send().await.unwrap_err()));
    }
}

#[tokio::test]
async fn custom_resolver_error_is_retried() {
    struct FailingResolver;
    impl reqwest::dns::Resolve for FailingResolver {
        fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
            Box::pin(async { Err("no answer".into()) })
        }
    }
    let client =
        reqwest::Client::builder().no_proxy().dns_resolver(FailingResolver).build().unwrap();
    assert!(is_transient(client.get("http://localhost/").send().await.unwrap_err()));
    assert_eq!(transient::any(&anyhow::anyhow!("dns error")), Decision::Stop);
}

#[tokio::test]
async fn truncated_http2_body_is_retried_except_on_protocol_error() {
    use h2::Reason;
    for (reset, expected) in
        [(None, true), (Some(Reason::INTERNAL_ERROR), true), (Some(Reason::PROTOCOL_ERROR), false)]
    {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let (headers_sender, headers_received) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let mut connection =
                h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
            let (_, mut respond) = connection.accept().await.unwrap().unwrap();
            let mut body = respond.send_response(http::Response::new(()), false).unwrap();
            tokio::select! { _ = connection.accept() => {}, _ = headers_received => {} }
            if let Some(reason) = reset {
                body.send_reset(reason);
                connection.accept().await;
            }
        });
        let client = create_http2_client();
        let response = client.get(url).send().await.unwrap();
        headers_sender.send(()).unwrap();
        assert_eq!(is_transient(response.text().await.unwrap_err()), expected, "{reset:?}");
    }
}

#[tokio::test]
async fn transparent_wrapper_preserves_status_decision() {
    for (status_line, expected) in [
        ("502 Down", Decision::Retry),
        ("429 Slow", Decision::Throttled),
        ("404 Gone", Decision::Stop),
    ] {
        let response =
            client().get(serve(&[&format!("{status_line}\n\r\n")])).send().await.unwrap();
        let error = response.error_for_status().unwrap_err();
        assert_eq!(
            [transient::any(&error), transient::any(&TransparentError::from(error))],
            [expected; 2]
        );
    }
}

#[tokio::test]
async fn classification_survives_anyhow_and_custom_debug() {
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct DerivedDebug(anyhow::Error);
    #[derive(thiserror::Error)]
    #[error(transparent)]
    struct CustomDebug(DerivedDebug);
    impl std::fmt::Debug for CustomDebug {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "failed: {self}")
        }
    }
    let (_listener, url) = bind_unresponsive_server();
    let timed_request = client().get(url).timeout(ms(5));
    let fetch_status =
        async |response| client().get(serve(&[response])).send().await.unwrap().error_for_status();
    let elapsed = tokio::time::timeout(ms(1), std::future::pending::<()>()).await;
    for (error, expected) in [
        (anyhow::Error::from(timed_request.send().await.unwrap_err()), Decision::Retry),
        (elapsed.unwrap_err().into(), Decision::Retry),
        (retry_with_backoff::TimedOut.into(), Decision::Retry),
        (fetch_status("502 Down\n\r\n").await.unwrap_err().into(), Decision::Retry),
        (fetch_status("404 Gone\n\r\n").await.unwrap_err().into(), Decision::Stop),
    ] {
        let wrapped = DerivedDebug(error);
        assert_eq!(transient::any(&wrapped), expected, "{wrapped}");
        assert_eq!(transient::any(&CustomDebug(wrapped)), expected);
    }
    assert_eq!(
        transient::any(&DerivedDebug(anyhow::anyhow!("deadline has elapsed"))),
        Decision::Stop
    );
}

/// Returns the URL of an HTTP/2 server that responds to one request with a GOAWAY frame.
async fn serve_goaway(reason: h2::Reason, last_stream_id: u32) -> String {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    const PREFACE_LENGTH: usize = 24;
    const HEADERS_FRAME_TYPE: u8 = 1;
    const EMPTY_SETTINGS: &[u8] = b"\0\0\0\x04\0\0\0\0\0";
    const GOAWAY_HEADER: &[u8] = b"\0\0\x08\x07\0\0\0\0\0";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_exact(&mut [0; PREFACE_LENGTH]).await.unwrap();
        let mut header = [0; 9];
        while header[3] != HEADERS_FRAME_TYPE {
            socket.read_exact(&mut header).await.unwrap();
            let length = u32::from_be_bytes([0, header[0], header[1], header[2]]);
            socket.read_exact(&mut vec![0; length as usize]).await.unwrap();
        }
        let payload = [last_stream_id, reason.into()].map(u32::to_be_bytes).concat();
        socket.write_all(&[EMPTY_SETTINGS, GOAWAY_HEADER, &payload].concat()).await.unwrap();
        socket.shutdown().await.unwrap();
        socket.read_to_end(&mut Vec::new()).await
    });
    url
}

#[tokio::test]
async fn goaway_is_retried_except_for_configuration_errors() {
    use h2::Reason;
    // The request is on stream 1, which the server may have processed only if `last_stream_id` is 1.
    for (reason, last_stream_id, expected) in [
        (Reason::PROTOCOL_ERROR, 0, true),
        (Reason::PROTOCOL_ERROR, 1, true),
        (Reason::FLOW_CONTROL_ERROR, 0, true),
        (Reason::SETTINGS_TIMEOUT, 0, true),
        (Reason::COMPRESSION_ERROR, 0, true),
        (Reason::from(0xff), 0, true),
        (Reason::INADEQUATE_SECURITY, 0, false),
        (Reason::HTTP_1_1_REQUIRED, 0, false),
    ] {
        let client = create_http2_client();
        let url = serve_goaway(reason, last_stream_id).await;
        let error = client.get(url).send().await.unwrap_err();
        let case = format!("{reason:?}, last_stream_id = {last_stream_id}: {error:?}");
        assert_eq!(is_transient(error), expected, "{case}");
    }
}
