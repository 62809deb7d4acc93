//! The real errors of reqwest's connectors, whose types are private.

use reqwest::{ClientBuilder, Proxy};
use retry_with_backoff::{Decision, transient};

use crate::proxy::start_proxy;
use crate::server::{reserve_closed_port, serve};
use crate::{create_client_builder, get_env_var};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct TransparentError(reqwest::Error);

async fn assert_decision(client: ClientBuilder, port: u16, expected: Decision) {
    let error =
        client.build().unwrap().get(format!("https://127.0.0.1:{port}/")).send().await.unwrap_err();
    assert_eq!(transient::any(&error), expected, "{error:?}");
    assert_eq!(transient::any(&TransparentError(error)), expected);
}

fn get_nginx_port() -> u16 {
    get_env_var("NGINX_TLS_PORT").parse().unwrap()
}

#[tokio::test]
async fn a_truncated_native_tls_handshake_is_retried_and_a_rejected_one_is_not() {
    for byte_limit in [0, 3, 100] {
        assert_decision(
            create_client_builder().tls_backend_native(),
            start_proxy(get_nginx_port(), vec![byte_limit], || ()).await,
            Decision::Retry,
        )
        .await;
    }
    assert_decision(create_client_builder().tls_backend_native(), get_nginx_port(), Decision::Stop)
        .await;
}

#[tokio::test]
async fn an_unavailable_proxy_is_retried_and_an_authentication_error_is_not() {
    let (_socket, closed_url) = reserve_closed_port();
    let to_socks_url = |url: &str| url.replace("http", "socks5");
    let disconnecting_port = start_proxy(get_nginx_port(), vec![0], || ()).await;
    for (proxy, expected) in [
        (to_socks_url(&closed_url), Decision::Retry),
        (format!("socks5://127.0.0.1:{disconnecting_port}"), Decision::Retry),
        (closed_url.clone(), Decision::Retry),
        (serve(&[""]), Decision::Retry),
        (serve(&["502 Down\n\r\n"]), Decision::Retry),
        (serve(&["407 Proxy Authentication Required\n\r\n"]), Decision::Stop),
    ] {
        assert_decision(
            create_client_builder().proxy(Proxy::all(proxy).unwrap()),
            get_nginx_port(),
            expected,
        )
        .await;
    }
}
