#![forbid(warnings)]

use retry_with_backoff::retry_with_backoff;

#[derive(Clone)]
struct Counter(u32);

impl Counter {
    #[retry_with_backoff(backoff = 0, clone_args(self, right))]
    fn add_pair(mut self, (left, mut right): (u32, u32), _: &mut u32, #[cfg(any())] mut disabled: u8) -> Option<u32> {
        right += left;
        self.0 += right;
        Some(self.0)
    }

    #[retry_with_backoff]
    fn get_count_on_one_line(&mut self) -> Option<u32> { Some(self.0) }
}

fn main() {
    assert_eq!(Counter(1).add_pair((2, 3), &mut 0), Some(6));
    assert_eq!(Counter(1).get_count_on_one_line(), Some(1));
}
