use futures::future::BoxFuture;
use retry_with_backoff::retry_with_backoff;

struct Pages;

impl Iterator for Pages {
    type Item = Result<u8, u16>;

    #[retry_with_backoff]
    fn next(&mut self) -> Option<Self::Item> {
        None
    }
}

#[retry_with_backoff(when = |()| true)]
async fn read_line() -> Option<Result<impl Sized, u16>> {
    Some(Ok(1))
}

type PageFuture = BoxFuture<'static, Option<std::io::Result<u8>>>;

#[retry_with_backoff]
fn fetch_page() -> PageFuture {
    Box::pin(async { None })
}

fn main() {}
