use retry_with_backoff::{retry_with_backoff, transient};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, IsolationLevel, NoTls};

use crate::read_env_var;

const ACCOUNT_COUNT: i32 = 3;
const WORKER_COUNT: i32 = 8;
const TRANSFERS_PER_WORKER: i32 = 25;

async fn connect_client() -> Client {
    let (client, connection) =
        tokio_postgres::connect(&read_env_var("POSTGRES_CONFIG"), NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

fn is_transient(error: &Error) -> bool {
    error.code().is_some_and(|state| transient::sqlstate(state.code()))
}

/// Performs a read-modify-write, so a lost update would corrupt the balances.
#[retry_with_backoff(
    retries = 100, backoff = "2ms", max_delay = "200ms", jitter = full, when = is_transient,
    on_retry = |event| retried_states.extend(event.error().and_then(Error::code).cloned()),
)]
async fn transfer_funds(
    client: &mut Client,
    id: i32,
    retried_states: &mut Vec<SqlState>,
) -> Result<(), Error> {
    let builder = client.build_transaction().isolation_level(IsolationLevel::Serializable);
    let transaction = builder.start().await?;
    transaction.execute("INSERT INTO transfers VALUES ($1)", &[&id]).await?;
    for (account, delta) in compute_deltas(id) {
        let row = transaction
            .query_one("SELECT balance FROM accounts WHERE id = $1", &[&account])
            .await?;
        let balance = row.get::<_, i32>(0) + delta;
        transaction
            .execute("UPDATE accounts SET balance = $2 WHERE id = $1", &[&account, &balance])
            .await?;
    }
    transaction.commit().await
}

/// Returns `(account, delta)` pairs sorted by account. That lock order avoids deadlocks, which PostgreSQL takes a
/// second to detect.
fn compute_deltas(id: i32) -> [(i32, i32); 2] {
    let mut deltas = [(id % ACCOUNT_COUNT, -id), ((id + 1) % ACCOUNT_COUNT, id)];
    deltas.sort();
    deltas
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "requires PostgreSQL"]
async fn conflicting_transfers_all_commit_and_a_duplicate_is_not_retried() {
    let mut client = connect_client().await;
    let schema = format!(
        "DROP TABLE IF EXISTS accounts, transfers;
        CREATE TABLE transfers (id int PRIMARY KEY);
        CREATE TABLE accounts AS SELECT generate_series(0, {ACCOUNT_COUNT} - 1) AS id, 1000 AS balance"
    );
    client.batch_execute(&schema).await.unwrap();

    let run_worker = async |worker_index| {
        let (mut client, mut retried_states) = (connect_client().await, Vec::new());
        for id in worker_index * TRANSFERS_PER_WORKER..(worker_index + 1) * TRANSFERS_PER_WORKER {
            transfer_funds(&mut client, id, &mut retried_states).await.unwrap();
        }
        retried_states
    };
    let workers = (0..WORKER_COUNT).map(|worker_index| tokio::spawn(run_worker(worker_index)));
    let retried_states = futures::future::try_join_all(workers).await.unwrap().concat();
    println!(
        "{} transfers took {} retries",
        WORKER_COUNT * TRANSFERS_PER_WORKER,
        retried_states.len()
    );
    assert!(retried_states.contains(&SqlState::T_R_SERIALIZATION_FAILURE));

    let mut retried_states = Vec::new();
    let duplicate_error = transfer_funds(&mut client, 1, &mut retried_states).await.unwrap_err();
    assert_eq!(
        (duplicate_error.code(), retried_states),
        (Some(&SqlState::UNIQUE_VIOLATION), vec![])
    );

    let mut expected = [1000; ACCOUNT_COUNT as usize];
    for (account, delta) in (0..WORKER_COUNT * TRANSFERS_PER_WORKER).flat_map(compute_deltas) {
        expected[account as usize] += delta;
    }
    let rows = client.query("SELECT balance FROM accounts ORDER BY id", &[]).await.unwrap();
    assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i32>>(), expected);
}
