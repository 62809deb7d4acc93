recipe!("tonic");

use std::sync::Mutex;
use std::time::Duration;

use retry_with_backoff::testing;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response};
use tonic_health::pb::health_server::{Health, HealthServer};

/// Returns each status as an error, then succeeds.
struct FlakyService(Mutex<std::vec::IntoIter<Status>>);

#[tonic::async_trait]
impl Health for FlakyService {
    type WatchStream = tonic::Streaming<HealthCheckResponse>;

    async fn check(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        self.0.lock().unwrap().next().map_or(Ok(Response::new(Default::default())), Err)
    }

    async fn watch(
        &self,
        _: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        Err(Status::unimplemented("only `check` is used"))
    }
}

fn create_pushback_status(pushback: &str) -> Status {
    let mut status = Status::unavailable("restarting");
    status.metadata_mut().insert("grpc-retry-pushback-ms", pushback.parse().unwrap());
    status
}

async fn run_health_check(failures: Vec<Status>, byte_limits: Vec<u64>) -> (bool, Vec<Duration>) {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port =
        crate::proxy::start_proxy(incoming.local_addr().unwrap().port(), byte_limits, || ()).await;
    let url = format!("http://127.0.0.1:{port}");
    let service = HealthServer::new(FlakyService(failures.into_iter().into()));
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    let mut client = HealthClient::new(Channel::from_shared(url).unwrap().connect_lazy());
    let (result, delays) =
        testing::record_async(check_health(&mut client, Default::default())).await;
    (result.is_ok(), delays)
}

#[tokio::test]
async fn unavailable_is_retried_no_sooner_than_its_pushback() {
    let (is_ok, delays) =
        run_health_check(vec![create_pushback_status("30000"), Status::unavailable("")], vec![])
            .await;
    assert!(
        is_ok && delays.len() == 2 && delays[0].as_secs() >= 30 && delays[1].as_secs() < 1,
        "{delays:?}"
    );
}

#[tokio::test]
async fn a_negative_pushback_or_another_code_is_not_retried() {
    for status in [
        create_pushback_status("-1"),
        Status::not_found(""),
        Status::unknown(""),
        Status::internal(""),
        Status::cancelled(""),
    ] {
        assert_eq!(run_health_check(vec![status], vec![]).await, (false, vec![]));
    }
}

#[tokio::test]
async fn a_connection_lost_at_any_offset_of_the_response_is_retried() {
    let mut retry_count = 0;
    for byte_limit in 0..200 {
        let (is_ok, delays) = run_health_check(vec![], vec![byte_limit]).await;
        assert!(is_ok, "truncated after {byte_limit} bytes");
        retry_count += delays.len();
    }
    assert!(
        (100..200).contains(&retry_count),
        "{retry_count} truncations were inside the response"
    );
}

#[tokio::test]
async fn a_graceful_goaway_is_retried() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    /// An empty SETTINGS frame, then a GOAWAY with `NO_ERROR` and last stream ID 0.
    const GOAWAY_FRAMES: &[u8] = b"\0\0\0\x04\0\0\0\0\0\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            // Reads past the preface and SETTINGS, into the request's HEADERS frame.
            socket.read_exact(&mut [0; 100]).await.unwrap();
            socket.write_all(GOAWAY_FRAMES).await.unwrap();
            tokio::spawn(async move { socket.read_to_end(&mut Vec::new()).await });
        }
    });
    let create_channel = || Channel::from_shared(url.clone()).unwrap().connect_lazy();
    let status =
        HealthClient::new(create_channel()).check(HealthCheckRequest::default()).await.unwrap_err();
    assert_eq!((status.code(), classify_status(&status)), (Code::Internal, Decision::Retry));
}

#[tokio::test]
async fn an_exhausted_quota_is_retried_and_an_oversized_message_is_not() {
    for message in [
        "grpc: received message larger than max (5242880 vs. 4194304)",
        "gRPC message exceeds maximum size 4194304: 5242880",
        "Received message exceeds the maximum configured message size.",
        "Sending message exceeds the maximum configured message size.",
    ] {
        let failures = ["quota", message].map(Status::resource_exhausted).into();
        let (is_ok, delays) = run_health_check(failures, vec![]).await;
        assert_eq!((is_ok, delays.len()), (false, 1), "{message}");
    }
}

#[tokio::test]
async fn a_message_over_tonic_s_size_limit_is_not_retried() {
    use tonic::codec::CompressionEncoding::Gzip;
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let service = HealthServer::new(FlakyService(Mutex::default()));
    let service = service.accept_compressed(Gzip).max_decoding_message_size(1_000);
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    let client = HealthClient::new(Channel::from_shared(url).unwrap().connect_lazy());
    let compressing_client = client.clone().send_compressed(Gzip);
    for (mut client, expected) in
        [(client, Code::OutOfRange), (compressing_client, Code::ResourceExhausted)]
    {
        let request = HealthCheckRequest { service: "a".repeat(10_000) };
        let (result, delays) = testing::record_async(check_health(&mut client, request)).await;
        assert_eq!((result.unwrap_err().code(), delays.len()), (expected, 0));
    }
}
