//! A circuit breaker against an nginx that is stopped and started again. It is a separate instance,
//! so that the outage affects no other test.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::{Client, StatusCode};
use reqwest_middleware::{ClientBuilder, Error};
use retry_with_backoff::{CircuitBreaker, NotSent, Policy, RetryMiddleware, StopReason};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::read_env_var;

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// Stops the server when it is dropped.
struct Nginx(Child);

impl Nginx {
    async fn start(address: SocketAddr) -> Self {
        let directory = read_env_var("NGINX_DIRECTORY");
        let config = include_str!("outage.conf").replace("@ADDRESS@", &address.to_string());
        std::fs::write(format!("{directory}/outage.conf"), config).unwrap();
        let arguments = ["-e", "stderr", "-p", &directory, "-c", "outage.conf"];
        let mut nginx = Self(Command::new("/usr/sbin/nginx").args(arguments).spawn().unwrap());
        while TcpStream::connect(address).await.is_err() {
            assert_eq!(nginx.0.try_wait().unwrap(), None, "nginx exited during startup");
            sleep(Duration::from_millis(10)).await;
        }
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::test]
#[ignore = "requires nginx"]
async fn breaker_opens_when_nginx_stops_and_closes_after_restart() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let breaker = Arc::new(CircuitBreaker::new(3, PROBE_INTERVAL));
    let retry = RetryMiddleware::new(Policy::new().retries(2).backoff(Duration::from_millis(20)))
        .circuit_breaker(breaker.clone());
    let client =
        ClientBuilder::new(Client::builder().no_proxy().build().unwrap()).with(retry).build();
    let send_request = async || client.get(format!("http://{address}/")).send().await;
    let assert_rejected = async || match send_request().await {
        Err(Error::Middleware(error)) => {
            assert_eq!(error.downcast::<NotSent>().unwrap().reason(), StopReason::CircuitOpen);
        }
        result => panic!("expected `NotSent`, got {result:?}"),
    };

    let nginx = Nginx::start(address).await;
    assert_eq!(send_request().await.unwrap().status(), StatusCode::OK);
    drop(nginx);
    let stopped_at = Instant::now();
    while !breaker.is_open() {
        assert!(stopped_at.elapsed() < 10 * PROBE_INTERVAL, "the breaker did not open");
        assert!(send_request().await.unwrap_err().is_connect());
    }
    assert!(stopped_at.elapsed() >= PROBE_INTERVAL);
    assert_rejected().await;

    sleep(PROBE_INTERVAL).await;
    assert!(send_request().await.unwrap_err().is_connect(), "the probe must be sent");
    assert_rejected().await;

    let _nginx = Nginx::start(address).await;
    sleep(PROBE_INTERVAL).await;
    assert!(breaker.is_open());
    for _ in 0..3 {
        assert_eq!(send_request().await.unwrap().status(), StatusCode::OK);
        assert!(!breaker.is_open());
    }
}
