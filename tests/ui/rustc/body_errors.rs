use retry_with_backoff::retry_with_backoff;

#[retry_with_backoff]
fn wrong_type() -> Option<u32> {
    Some("seven")
}

#[retry_with_backoff]
async fn wrong_type_async() -> Option<u32> {
    Some("seven")
}

#[retry_with_backoff]
fn incomplete_expression(text: &str) -> Option<usize> {
    text.;
    Some(text.len())
}

#[retry_with_backoff]
async fn missing_ok(count: &mut u8) -> Result<(), ()> {
    *count += 1;
}

fn main() {
    incomplete_expression("");
}
