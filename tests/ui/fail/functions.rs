use retry_with_backoff::retry_with_backoff;

trait Source {
    #[retry_with_backoff]
    fn no_body(&self) -> Option<()>;
}

#[retry_with_backoff]
struct NotAFunction;

#[retry_with_backoff]
const fn const_function() -> Option<()> {
    None
}

#[retry_with_backoff]
#[track_caller]
fn tracks_caller() -> Option<()> {
    None
}

#[retry_with_backoff]
fn no_return_type() {}

#[retry_with_backoff]
async fn returns_unit() -> () {}

#[retry_with_backoff(timeout = 1)]
fn blocking_with_timeout() -> Option<()> {
    None
}

#[retry_with_backoff]
fn forwards_future() -> impl Future<Output = Option<()>> {
    std::future::ready(None)
}

#[retry_with_backoff]
fn returns_early(use_replica: bool) -> std::pin::Pin<Box<dyn Future<Output = Option<()>>>> {
    if use_replica {
        return Box::pin(async { None });
    }
    Box::pin(async { None })
}

#[retry_with_backoff]
unsafe extern "C" fn read_first_variadic(_count: u32, mut arguments: ...) -> Option<i32> {
    Some(unsafe { arguments.next_arg() })
}

#[retry_with_backoff]
fn list_pages() -> impl futures::Stream<Item = Result<(), u16>> {
    futures::stream::empty()
}

#[retry_with_backoff(wrap_error = |error| error.kind())]
fn unused_wrap_error() -> Result<(), std::io::ErrorKind> {
    Ok(())
}

struct Cache;

#[retry_with_backoff(retries = 3)]
impl Cache {
    fn unannotated_method(&self) {}
}

macro_rules! generate_methods {
    () => {};
}

#[retry_with_backoff(retries = 3)]
impl Cache {
    generate_methods!();
}

fn main() {
    let _ = (NotAFunction, const_function(), tracks_caller(), no_return_type(), returns_unit(), blocking_with_timeout());
}
