//! `.ci/coverage` checks that the coverage report matches the execution count in each trailing comment.

use futures::executor::block_on;
use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff]
fn increment_blocking(value: u32) -> Option<u32> {
    if value > 100 {
        return value.checked_mul(2); // runs 0
    }
    value.checked_add(1) // runs 1
}

#[retry_with_backoff]
async fn increment_async(value: u32) -> Option<u32> {
    if value > 100 {
        return value.checked_mul(2); // runs 0
    }
    value.checked_add(1) // runs 1
}

#[retry_with_backoff(retries = 2, backoff = 0, clone_args(input), when = |()| !input.is_empty())]
fn parse_cloned_argument(mut input: String) -> Option<u32> {
    if input.len() > 100 {
        input.clear(); // runs 0
    }
    input.parse().ok() // runs 3
}

#[retry_with_backoff(retries = 2, backoff = 0)]
async fn parse_cloned_argument_async(input: String, call_count: &mut u32) -> Option<u32> {
    if input.len() > 100 {
        *call_count += 1; // runs 0
    }
    input.parse().ok() // runs 3
}

#[retry_with_backoff]
async fn move_field(pair: (String, u32)) -> Option<String> {
    if pair.1 > 100 {
        return None; // runs 0
    }
    Some(pair.0) // runs 1
}

#[retry_with_backoff(reuse_args)]
async fn pop_reused_argument(mut queue: Vec<u8>) -> Option<u8> {
    if queue.is_empty() {
        queue.push(0); // runs 0
    }
    queue.pop() // runs 1
}

#[async_trait::async_trait]
trait Increment {
    #[retry_with_backoff]
    async fn increment_boxed(&self, value: u32) -> Option<u32> {
        if value > 100 {
            return value.checked_mul(2); // runs 0
        }
        value.checked_add(1) // runs 1
    }
}

impl Increment for () {}

fn main() {
    assert_eq!(block_on(pop_reused_argument(vec![7])), Some(7));
    assert!(block_on(move_field(Default::default())).is_some());
    assert_eq!(
        [increment_blocking(1), block_on(increment_async(1)), block_on(().increment_boxed(1))],
        [Some(2); 3]
    );
    assert_eq!(
        [
            parse_cloned_argument("x".into()),
            block_on(parse_cloned_argument_async("x".into(), &mut 0))
        ],
        [None; 2]
    );
}
