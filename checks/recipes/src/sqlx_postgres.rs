recipe!("sqlx_with_postgresql");

use std::io::ErrorKind;
use std::time::Duration;

use retry_with_backoff::{Decision, NotSent, Policy, Retry, Throttle, testing};

use crate::get_env_var;

#[tokio::test]
async fn a_lock_timeout_is_retried_and_a_missing_table_or_an_attempt_timeout_is_not() {
    let url = get_env_var("POSTGRES_URL") + "?options[lock_timeout]=5";
    let pool = PgPool::connect(&url).await.unwrap();
    let (result, delays) = testing::record_async(count_visit(&pool, 1)).await;
    assert_eq!((result.is_err(), delays.len()), (true, 0));

    sqlx::query("CREATE TABLE pages (id int, visits int)").execute(&pool).await.unwrap();
    let mut lock_owner = pool.begin().await.unwrap();
    sqlx::query("LOCK pages").execute(&mut *lock_owner).await.unwrap();
    assert_eq!(testing::record_async(count_visit(&pool, 1)).await.1.len(), 10);

    let pool_without_lock_timeout = PgPool::connect(&get_env_var("POSTGRES_URL")).await.unwrap();
    let (result, delays) = testing::record_async(count_visit(&pool_without_lock_timeout, 1)).await;
    std::assert_matches!(result, Err(sqlx::Error::Io(error)) if error.kind() == ErrorKind::TimedOut);
    assert!(delays.is_empty(), "{delays:?}");
    lock_owner.commit().await.unwrap();
    count_visit(&pool, 1).await.unwrap();
}

#[tokio::test]
async fn an_unsent_query_is_an_io_error() {
    let pool = PgPool::connect(&get_env_var("POSTGRES_URL")).await.unwrap();
    let throttle = Throttle::at_most(1, Duration::from_hours(1));
    let retry = Retry::new(Policy::new().deadline(Duration::from_millis(10)))
        .when(|error| Decision::from(is_transient(error)))
        .throttle(&throttle)
        .wrap_error(sqlx::Error::Io);
    let run_query = || retry.run_async(|| sqlx::query("SELECT 1").execute(&pool));
    run_query().await.unwrap();
    let Err(sqlx::Error::Io(error)) = run_query().await else {
        panic!("expected `sqlx::Error::Io`")
    };
    assert!(error.downcast::<NotSent>().is_ok());
}
