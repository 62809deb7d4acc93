use retry_with_backoff::retry_with_backoff;
use tokio::io::{AsyncRead, AsyncReadExt, DuplexStream, ReadHalf};

struct Uploader<R>(R, tokio_util::sync::CancellationToken);

impl<R: AsyncRead + Unpin> Uploader<R> {
    #[retry_with_backoff]
    async fn read_byte(reader: &mut R, read_half: &mut ReadHalf<DuplexStream>, connection: &mut DuplexStream) -> Option<u8> {
        reader.chain(read_half).chain(connection).read_u8().await.ok()
    }

    #[retry_with_backoff(cancel = &self.1)]
    async fn cancel_with_token(&self) -> Option<()> {
        None
    }
}

fn main() {}
