#![deny(unused)]

use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff(clone_args(unchanged))]
fn unused_arguments(owned: String, borrowed: &mut u32, mut unchanged: u32) -> Option<u32> {
    Some(unchanged)
}

#[retry_with_backoff]
fn unused_function() -> Option<()> {
    None
}

fn main() {
    unused_arguments(String::new(), &mut 0, 0);
}
