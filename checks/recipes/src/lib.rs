//! The manual's recipes, run against the real crates and servers. `.ci/services` runs these.
#![cfg(test)]

macro_rules! recipe {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
    };
}

#[expect(clippy::result_large_err, reason = "the recipe returns the AWS SDK's own error type")]
mod aws;
mod conditional_writes;
mod connectors;
mod download;
mod error_body;
mod github;
mod grpc;
mod idempotency_keys;
mod late_408;
mod metrics;
mod nginx;
mod pause;
mod permanent_429;
mod postgres;
mod proxy;
mod readme;
mod semaphore;
#[path = "../../../tests/it/server.rs"]
#[expect(dead_code, reason = "`server::client` is unused here")]
mod server;
mod sqlite;
#[cfg(feature = "sqlx-mysql")]
mod sqlx_mysql;
#[cfg(feature = "sqlx-postgres")]
mod sqlx_postgres;
mod ureq_client;

fn create_client_builder() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "the ring provider compiles much faster than the default")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_backend_rustls()
}

fn get_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `bash .ci/services`"))
}
