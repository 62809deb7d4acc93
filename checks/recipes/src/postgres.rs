recipe!("tokio_postgres");

use std::process::Command;
use std::time::Duration;

use retry_with_backoff::{Scope, testing};

use crate::get_env_var;
use crate::server::reserve_closed_port;

#[tokio::test]
async fn a_refused_connection_is_retried_and_an_unknown_database_is_not() {
    let (socket, _) = reserve_closed_port();
    let closed_port_config =
        format!("host=127.0.0.1 port={} user=tests", socket.local_addr().unwrap().port());
    let missing_database_config =
        get_env_var("POSTGRES_CONFIG").replace("dbname=postgres", "dbname=missing");
    for (config, expected_retries) in [(closed_port_config, 5), (missing_database_config, 0)] {
        let (result, delays) = testing::record_async(connect(&config)).await;
        assert_eq!((result.is_err(), delays.len()), (true, expected_retries));
    }
}

#[tokio::test]
async fn a_lock_timeout_is_retried() {
    let config =
        get_env_var("POSTGRES_CONFIG") + " options='-c search_path=locks -c lock_timeout=5'";
    let (lock_owner, mut client) =
        (connect(&config).await.unwrap(), connect(&config).await.unwrap());
    let schema_sql = "CREATE SCHEMA locks; CREATE TABLE accounts AS SELECT generate_series(1, 2) AS id, 0::bigint AS balance";
    lock_owner.batch_execute(schema_sql).await.unwrap();
    lock_owner.batch_execute("BEGIN; LOCK accounts").await.unwrap();

    let (result, delays) = testing::record_async(transfer_funds(&mut client, 1, 2, 5)).await;
    assert_eq!(
        (result.unwrap_err().code(), delays.len()),
        (Some(&SqlState::LOCK_NOT_AVAILABLE), 10)
    );
    lock_owner.batch_execute("COMMIT").await.unwrap();
    transfer_funds(&mut client, 1, 2, 5).await.unwrap();
}

#[tokio::test]
async fn a_disconnect_during_startup_is_retried() {
    let port = get_env_var("POSTGRES_PORT");
    let proxy_port = crate::proxy::start_proxy(port.parse().unwrap(), vec![0, 9], || ()).await;
    let config = get_env_var("POSTGRES_CONFIG")
        .replace(&format!("port={port}"), &format!("port={proxy_port}"));
    let (result, delays) = testing::record_async(connect(&config)).await;
    assert_eq!((result.is_ok(), delays.len()), (true, 2));
}

#[tokio::test]
#[ignore = "restarts the server, so it must run alone"]
async fn every_connect_call_succeeds_while_the_server_restarts() {
    let config = get_env_var("POSTGRES_CONFIG");
    let scope =
        Scope::new().policy(|policy| policy.retries(10_000).max_delay(Duration::from_millis(5)));
    let mut disconnect_count = 0;
    for mode in ["fast", "immediate"] {
        let mut restart = Command::new(get_env_var("POSTGRES_RESTART")).arg(mode).spawn().unwrap();
        let mut previous = scope.run_async(connect(&config)).await.unwrap();
        loop {
            let has_exited = restart.try_wait().unwrap().is_some();
            let next = scope.run_async(connect(&config)).await.unwrap();
            disconnect_count += u32::from(previous.batch_execute("SELECT 1").await.is_err());
            previous = next;
            if has_exited {
                break;
            }
        }
        assert!(restart.wait().unwrap().success());
    }
    assert!(disconnect_count > 0);
}
