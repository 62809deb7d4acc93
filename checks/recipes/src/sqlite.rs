recipe!("rusqlite");

use std::time::Duration;

use retry_with_backoff::testing;

#[test]
fn a_locked_database_is_retried_and_a_unique_violation_is_not() {
    let path = std::env::temp_dir().join(format!("recipes-{}.sqlite", std::process::id()));
    let [lock_owner, mut connection] = [(); 2].map(|()| Connection::open(&path).unwrap());
    connection.busy_timeout(Duration::ZERO).unwrap();
    lock_owner.execute_batch("CREATE TABLE users (name TEXT UNIQUE); BEGIN EXCLUSIVE").unwrap();
    let mut insert_user = || {
        let (result, delays) = testing::record(|| add_user(&mut connection, "a"));
        (result.is_ok(), delays.len())
    };
    assert_eq!(insert_user(), (false, 10));
    lock_owner.execute_batch("COMMIT").unwrap();
    assert_eq!([insert_user(), insert_user()], [(true, 0), (false, 0)]);
    std::fs::remove_file(path).unwrap();
}
