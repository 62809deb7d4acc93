//! Must not compile: each function must produce exactly one error, the same as a hand-written loop.

use retry_with_backoff::retry_with_backoff;

struct Connection;
struct Guard<'a>(&'a mut Connection);

impl<'a> Guard<'a> {
    #[retry_with_backoff]
    fn new(connection: &'a mut Connection) -> Option<Self> {
        Some(Guard(connection))
    }
}

impl Connection {
    #[retry_with_backoff]
    fn lock(&mut self) -> Option<Guard<'_>> {
        Guard::new(self)
    }
}

fn main() {}
