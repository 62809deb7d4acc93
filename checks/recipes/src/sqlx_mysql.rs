recipe!("sqlx_with_mysql_or_mariadb");

use retry_with_backoff::{Policy, Retry, testing};
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use crate::get_env_var;

#[tokio::test]
async fn mariadb_s_snapshot_conflict_is_retried_and_a_missing_table_is_not() {
    let pool = MySqlPool::connect(&get_env_var("MARIADB_URL")).await.unwrap();
    let (result, delays) = testing::record_async(count_visit(&pool, 1)).await;
    assert_eq!((result.is_err(), delays.len()), (true, 0));

    sqlx::query("CREATE TABLE pages AS SELECT 1 AS id, 0 AS visits").execute(&pool).await.unwrap();
    let mut reader = pool.begin().await.unwrap();
    sqlx::query("SELECT * FROM pages").execute(&mut *reader).await.unwrap();
    count_visit(&pool, 1).await.unwrap();
    let update = sqlx::query("UPDATE pages SET visits = visits + 1");
    let conflict = update.execute(&mut *reader).await.unwrap_err();
    assert!(conflict.to_string().contains("1020") && is_transient(&conflict), "{conflict}");
}

/// Creates an account with the resource limit `limit`, and returns its connection options.
async fn create_account(name: &str, limit: &str) -> MySqlConnectOptions {
    let options: MySqlConnectOptions = get_env_var("MARIADB_URL").parse().unwrap();
    let sql = format!("CREATE USER {name} WITH {limit}; GRANT ALL ON tests.* TO {name}");
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut options.connect().await.unwrap()).await.unwrap();
    options.username(name)
}

fn get_error_number(error: &sqlx::Error) -> u16 {
    error.as_database_error().unwrap().downcast_ref::<MySqlDatabaseError>().number()
}

#[tokio::test]
async fn an_account_s_connection_limit_is_retried() {
    let options = create_account("one_connection", "MAX_USER_CONNECTIONS 1").await;
    let first_connection = options.connect().await.unwrap();
    let pool = MySqlPool::connect_lazy_with(options.clone());
    let (result, delays) = testing::record_async(count_visit(&pool, 1)).await;
    assert_eq!((get_error_number(&result.unwrap_err()), delays.len()), (1226, 10));

    // The server frees the slot asynchronously, so this retry needs the real clock.
    first_connection.close().await.unwrap();
    let retry = Retry::new(Policy::new().backoff(std::time::Duration::from_millis(100)));
    retry.when(is_transient).run_async(|| MySqlConnection::connect_with(&options)).await.unwrap();
}

#[tokio::test]
async fn an_hourly_connection_quota_is_not_retried() {
    let options = create_account("hourly_connections", "MAX_CONNECTIONS_PER_HOUR 1").await;
    options.connect().await.unwrap();
    let pool = MySqlPool::connect_lazy_with(options);
    let (result, delays) = testing::record_async(count_visit(&pool, 1)).await;
    assert_eq!((get_error_number(&result.unwrap_err()), delays.len()), (1226, 0));
}

#[tokio::test]
async fn an_hourly_query_quota_rejects_rollback_and_is_not_retried() {
    const QUERY_QUOTA: usize = 5;
    let limit = format!("MAX_QUERIES_PER_HOUR {QUERY_QUOTA}");
    let mut connection = create_account("hourly_queries", &limit).await.connect().await.unwrap();
    sqlx::raw_sql("BEGIN").execute(&mut connection).await.unwrap();
    for _ in 0..QUERY_QUOTA {
        let _ = sqlx::raw_sql("SELECT 1").execute(&mut connection).await;
    }
    let error = sqlx::raw_sql("ROLLBACK").execute(&mut connection).await.unwrap_err();
    assert_eq!((get_error_number(&error), is_transient(&error)), (1226, false));
}
