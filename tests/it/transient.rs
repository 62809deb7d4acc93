//! Classifiers for I/O errors and error source chains.

use std::error::Error;
use std::io::{self, ErrorKind::*};
use std::sync::Arc;

use retry_with_backoff::{Decision, transient};

use crate::support::*;

#[test]
fn connection_errors_are_transient_and_request_errors_are_not() {
    for kind in
        [ConnectionRefused, ConnectionReset, ConnectionAborted, TimedOut, BrokenPipe, UnexpectedEof]
    {
        assert!(transient::io(&kind.into()), "{kind}");
    }
    for kind in [NotFound, PermissionDenied, InvalidInput, InvalidData, AlreadyExists, Other] {
        assert!(!transient::io(&kind.into()), "{kind}");
    }
}

#[derive(Debug, thiserror::Error)]
enum Wrapper {
    #[error("wrapped")]
    Boxed(#[source] Box<io::Error>),
    #[error("wrapped")]
    Shared(#[source] Arc<io::Error>),
    #[error("wrapped")]
    Erased(#[source] Arc<dyn Error + Send + Sync>),
    #[error(transparent)]
    Io(io::Error),
    #[error(transparent)]
    Timeout(retry_with_backoff::TimedOut),
}

#[test]
fn any_finds_io_error_in_every_wrapper() {
    for (kind, expected) in [(ConnectionReset, Decision::Retry), (NotFound, Decision::Stop)] {
        let error = || io::Error::from(kind);
        let boxed = || Box::<dyn Error + Send + Sync>::from(error());
        let decisions = [
            transient::any(&error()),
            transient::any(&io::Error::other(io::Error::other(error()))),
            transient::io(&io::Error::other(Wrapper::Boxed(error().into()))).into(),
            transient::any(&Wrapper::Shared(error().into())),
            transient::any(&Wrapper::Erased(Arc::new(error()))),
            transient::any(&anyhow::Error::from(error()).context("a").context("b")),
            transient::any(&eyre::Report::from(error()).wrap_err("a")),
            transient::any(&boxed()),
            transient::any(&*boxed()),
            transient::any(&(boxed() as Box<dyn Error>)),
            transient::any(&(boxed() as Box<dyn Error + Send>)),
        ];
        assert_eq!(decisions, [expected; 11]);
    }
}

#[cfg(unix)]
#[test]
fn any_classifies_transparent_wrapper() {
    let classify_wrapped = |code| transient::any(&Wrapper::Io(io::Error::from_raw_os_error(code)));
    assert_eq!(
        [classify_wrapped(libc::ECONNRESET), classify_wrapped(libc::ENOENT)],
        [Decision::Retry, Decision::Stop]
    );
    assert_eq!(transient::any(&Wrapper::Timeout(retry_with_backoff::TimedOut)), Decision::Retry);
}

#[test]
fn any_stops_on_unknown_error() {
    #[derive(Debug, thiserror::Error)]
    #[error("again")]
    struct UnknownError;
    #[derive(Debug)]
    struct CyclicError;
    impl std::fmt::Display for CyclicError {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            UnknownError.fmt(f)
        }
    }
    impl Error for CyclicError {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }
    assert_eq!([transient::any(&UnknownError), transient::any(&CyclicError)], [Decision::Stop; 2]);
    for message in ["connection reset", "no user named x (os error 104)"] {
        assert_eq!(transient::any(&anyhow::anyhow!(message)), Decision::Stop);
    }
}

#[cfg(unix)]
#[test]
fn transient_os_errors_are_retried_through_serde_json() {
    struct FailingReader(Option<io::Error>);
    impl io::Read for FailingReader {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            self.0.take().map_or(Ok(0), Err)
        }
    }
    let classify_all = |error: &dyn Fn() -> io::Error| {
        let reader = io::Read::chain(&b"[1,\n"[..], FailingReader(Some(error())));
        let json_error = serde_json::from_reader::<_, Vec<u8>>(reader).unwrap_err();
        [
            transient::any(&error()),
            transient::any(&Wrapper::Io(error())),
            transient::any(&json_error),
        ]
    };
    let network_codes = [libc::EADDRNOTAVAIL, libc::EHOSTDOWN, libc::ENETRESET, libc::ENOTCONN];
    let resource_codes = [libc::ETXTBSY, libc::EBUSY, libc::ESTALE, libc::ENOBUFS];
    for code in network_codes.into_iter().chain(resource_codes) {
        assert_eq!(
            classify_all(&|| io::Error::from_raw_os_error(code)),
            [Decision::Retry; 3],
            "{code}"
        );
    }
    for kind in [ConnectionReset, ExecutableFileBusy, ResourceBusy, StaleNetworkFileHandle] {
        assert_eq!(classify_all(&|| kind.into()), [Decision::Retry; 3], "{kind}");
    }
    assert_eq!(classify_all(&|| io::Error::from_raw_os_error(libc::EACCES)), [Decision::Stop; 3]);
    assert_eq!(
        transient::any(&serde_json::from_str::<Vec<u8>>("[1,").unwrap_err()),
        Decision::Stop
    );
}

#[test]
fn socket_reset_and_not_connected_are_retried() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    io::Write::write_all(&mut client, b"unread").unwrap();
    // Closing with unread data sends a reset.
    listener.accept().unwrap().0.peek(&mut [0]).unwrap();
    let error = serde_json::from_reader::<_, Vec<u8>>(&client).unwrap_err();
    assert_eq!(
        (error.io_error_kind(), transient::any(&error)),
        (Some(ConnectionReset), Decision::Retry)
    );

    let error = std::net::UdpSocket::bind("127.0.0.1:0").unwrap().peer_addr().unwrap_err();
    assert_eq!((error.kind(), transient::io(&error)), (NotConnected, true));
}

#[tokio::test(start_paused = true)]
async fn tokio_and_tower_timeouts_and_load_shed_are_retried() {
    use std::future::pending;
    use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
    #[derive(Debug, thiserror::Error)]
    #[error(transparent)]
    struct TransparentError(tokio::time::error::Elapsed);
    let create_elapsed_error =
        async || tokio::time::timeout(secs(1), pending::<()>()).await.unwrap_err();
    let pending_service = tower::service_fn(|()| pending::<Result<(), BoxError>>());
    let mut load_shed_service =
        ServiceBuilder::new().load_shed().concurrency_limit(1).service(pending_service);
    let _first = load_shed_service.ready().await.unwrap().call(());
    let errors: [BoxError; 4] = [
        create_elapsed_error().await.into(),
        TransparentError(create_elapsed_error().await).into(),
        ServiceBuilder::new()
            .timeout(secs(1))
            .service(pending_service)
            .oneshot(())
            .await
            .unwrap_err(),
        load_shed_service.oneshot(()).await.unwrap_err(),
    ];
    assert_eq!(errors.each_ref().map(transient::any), [Decision::Retry; 4], "{errors:?}");
}

#[test]
fn user_error_is_not_classified_by_message() {
    #[derive(Debug, thiserror::Error)]
    enum UserError {
        #[error("{0}")]
        Permanent(&'static str),
        #[error("operation timed out")]
        TimedOut,
    }
    assert_eq!(transient::any(&UserError::TimedOut), Decision::Stop);
    for message in [
        "dns error",
        "tcp connect error",
        "request timed out",
        "deadline has elapsed",
        "service overloaded",
        "the attempt timed out",
        "timed out",
        "unexpected EOF",
        "failed to lookup address information: no such customer",
        "HTTP status server error (503 Service Unavailable)",
    ] {
        assert_eq!(
            [
                transient::any(&UserError::Permanent(message)),
                transient::any(&anyhow::anyhow!(message))
            ],
            [Decision::Stop; 2],
            "{message}"
        );
    }
}

#[test]
fn dns_failure_is_retried() {
    // A label of over 63 bytes fails before any query is sent.
    let lookup = || std::net::ToSocketAddrs::to_socket_addrs(&("x".repeat(300), 80)).unwrap_err();
    assert_eq!(
        [transient::any(&lookup()), transient::any(&Wrapper::Io(lookup()))],
        [Decision::Retry; 2]
    );
}

/// Without the `reqwest` feature, the classifier cannot downcast to hyper's error type.
#[tokio::test]
async fn hyper_incomplete_message_is_retried() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let close_connection = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        tokio::io::AsyncReadExt::read(&mut socket, &mut [0; 1024]).await.unwrap()
    };
    let request = reqwest::Client::builder().no_proxy().build().unwrap().get(url).send();
    let error = tokio::join!(request, close_connection).0.unwrap_err();
    assert!(format!("{error:?}").contains("IncompleteMessage"), "{error:?}");
    assert_eq!(transient::any(&error), Decision::Retry);
}

#[cfg(target_os = "linux")]
#[test]
fn executable_file_busy_is_retried() {
    let path = format!("{}/busy-executable-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    std::fs::copy("/bin/true", &path).unwrap();
    let _writer = std::fs::File::options().append(true).open(&path).unwrap();
    let result = std::process::Command::new(&path).status();
    std::fs::remove_file(&path).unwrap();
    let error = result.unwrap_err();
    assert_eq!((error.raw_os_error(), transient::io(&error)), (Some(libc::ETXTBSY), true));
}
