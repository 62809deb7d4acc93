//! Argument types whose classification must not depend on the enabled features. `.ci/features` checks that each line
//! marked `rejected` produces the stream error, and that no other line produces an error.

use retry_with_backoff::retry_with_backoff;
use tokio::{fs, io, net, process};

macro_rules! define_functions {
    ($($name:ident($argument:ident: $ty:ty);)*) => {$(
        #[retry_with_backoff(sleep = drop)]
        pub fn $name($argument: $ty) -> Option<()> {
            use_argument($argument)
        }
    )*};
}

fn use_argument<T: ?Sized>(_: &mut T) -> Option<()> {
    None
}

define_functions! {
    reject_file(argument: &mut fs::File); // rejected
    reject_buf_reader(argument: &mut io::BufReader<fs::File>); // rejected
    reject_buf_writer(argument: &mut io::BufWriter<fs::File>); // rejected
    reject_stdin(argument: &mut io::Stdin); // rejected
    reject_stdout(argument: &mut io::Stdout); // rejected
    reject_stderr(argument: &mut io::Stderr); // rejected
    reject_read_half(argument: &mut io::ReadHalf<net::TcpStream>); // rejected
    reject_write_half(argument: &mut io::WriteHalf<net::TcpStream>); // rejected
    reject_take(argument: &mut io::Take<fs::File>); // rejected
    reject_chain(argument: &mut io::Chain<fs::File, fs::File>); // rejected
    reject_empty(argument: &mut io::Empty); // rejected
    reject_repeat(argument: &mut io::Repeat); // rejected
    reject_sink(argument: &mut io::Sink); // rejected
    reject_owned_read_half(argument: &mut net::tcp::OwnedReadHalf); // rejected
    reject_owned_write_half(argument: &mut net::tcp::OwnedWriteHalf); // rejected
    reject_receiver(argument: &mut net::unix::pipe::Receiver); // rejected
    reject_sender(argument: &mut net::unix::pipe::Sender); // rejected
    reject_child_stdin(argument: &mut process::ChildStdin); // rejected
    reject_child_stdout(argument: &mut process::ChildStdout); // rejected
    reject_child_stderr(argument: &mut process::ChildStderr); // rejected
    reject_async_read(argument: &mut impl io::AsyncRead); // rejected
    reject_async_seek(argument: &mut impl io::AsyncSeek); // rejected
    reject_async_write(argument: &mut dyn io::AsyncWrite); // rejected
    reject_slice_reader(argument: &mut &[u8]); // rejected
    reject_slice_writer(argument: &mut &mut [u8]); // rejected
    accept_tcp_stream(argument: &mut net::TcpStream);
    accept_duplex_stream(argument: &mut io::DuplexStream);
    accept_buf_stream(argument: &mut io::BufStream<net::TcpStream>);
    accept_connection(argument: &mut (impl io::AsyncRead + io::AsyncWrite));
    accept_vec(argument: &mut Vec<u8>);
    accept_bytes(argument: &mut [u8]);
}
