recipe!("production_example");

use std::time::Duration;

use tokio::io::AsyncWriteExt;

use crate::server::reserve_closed_port;

#[tokio::test]
async fn the_budget_covers_200_calls_during_a_brief_outage() {
    let (socket, _) = reserve_closed_port();
    let address = socket.local_addr().unwrap().to_string();
    let spawn_call = |_| {
        let address = address.clone();
        tokio::task::spawn_blocking(move || read_greeting(&address))
    };
    let calls: Vec<_> = (0..200).map(spawn_call).collect();
    tokio::time::sleep(Duration::from_millis(300)).await;
    let listener = socket.listen(200).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            client.write_all(b"hello").await.unwrap();
        }
    });
    for call in calls {
        assert_eq!(call.await.unwrap().unwrap(), b"hello");
    }
}

#[test]
fn a_call_to_an_unresponsive_server_returns_at_its_deadline() {
    let unresponsive_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = unresponsive_server.local_addr().unwrap().to_string();
    let start = std::time::Instant::now();
    let result = Scope::new().deadline(Duration::from_millis(200)).run(|| read_greeting(&address));
    assert!(result.is_err() && start.elapsed() < Duration::from_secs(3), "{result:?}");
}
