//! reqwest with TLS and HTTP/2, against a real nginx.

use std::fs;

use reqwest::{Certificate, Client, Version};
use retry_with_backoff::{retry_with_backoff, testing, transient};

use crate::get_env_var;
use crate::proxy::{Direction, start_corrupting_proxy, start_proxy};

#[retry_with_backoff(when = transient::any)]
async fn download_file(client: &Client, port: u16) -> anyhow::Result<Vec<u8>> {
    let response = client.get(format!("https://127.0.0.1:{port}/download")).send().await?;
    assert_eq!(response.version(), Version::HTTP_2);
    Ok(transient::error_for_status(response)?.bytes().await?.into())
}

fn read_nginx_file(name: &str) -> Vec<u8> {
    fs::read(format!("{}/{name}", get_env_var("NGINX_DIRECTORY"))).unwrap()
}

fn create_client(root_certificate: Option<Certificate>) -> Client {
    crate::create_client_builder().tls_certs_only(root_certificate).build().unwrap()
}

fn get_nginx_port() -> u16 {
    get_env_var("NGINX_TLS_PORT").parse().unwrap()
}

#[tokio::test]
async fn an_untrusted_certificate_gets_one_attempt() {
    let (result, delays) =
        testing::record_async(download_file(&create_client(None), get_nginx_port())).await;
    let error = format!("{:#}", result.unwrap_err());
    assert!(error.contains("certificate") && delays.is_empty(), "{error}");
}

#[tokio::test]
async fn a_truncated_http2_download_is_retried_and_completes() {
    // Truncates the handshake, then the body.
    let proxy_port = start_proxy(get_nginx_port(), vec![100, 300_000], || ()).await;
    let client =
        create_client(Some(Certificate::from_pem(&read_nginx_file("certificate.pem")).unwrap()));
    let (body, delays) = testing::record_async(download_file(&client, proxy_port)).await;
    assert!(body.unwrap() == read_nginx_file("public/download"));
    assert_eq!(delays.len(), 2);
}

#[tokio::test]
async fn a_corrupted_tls_record_is_retried() {
    #[retry_with_backoff(when = transient::any)]
    async fn send_padded_request(client: &Client, port: u16) -> reqwest::Result<Vec<u8>> {
        // The headers are long enough to contain the corrupted byte.
        let padded = (0..6)
            .fold(client.get(format!("https://127.0.0.1:{port}/download")), |request, index| {
                request.header("x-padding", format!("{index}{}", "X".repeat(2_000)))
            });
        Ok(padded.send().await?.error_for_status()?.bytes().await?.into())
    }
    for (is_native, is_http1) in [(false, false), (false, true), (true, false), (true, true)] {
        for direction in [Direction::ToClient, Direction::ToServer] {
            let root_certificate =
                Certificate::from_pem(&read_nginx_file("certificate.pem")).unwrap();
            let client = crate::create_client_builder().tls_certs_only([root_certificate]);
            let client = if is_native { client.tls_backend_native() } else { client };
            let client = if is_http1 { client.http1_only() } else { client }.build().unwrap();
            let port = start_corrupting_proxy(get_nginx_port(), direction).await;
            let (body, delays) = testing::record_async(send_padded_request(&client, port)).await;
            let case = format!("native {is_native}, HTTP/1 {is_http1}, direction {direction:?}");
            assert!(
                body.expect(&case) == read_nginx_file("public/download") && delays.len() == 1,
                "{case}"
            );
        }
    }
}
