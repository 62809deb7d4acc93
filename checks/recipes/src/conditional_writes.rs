recipe!("conditional_writes_and_deletes");

use std::sync::{Arc, Mutex};

use reqwest::{Method, header::HeaderMap};
use retry_with_backoff::{Policy, RetryMiddleware, testing};

type Resource = Arc<Mutex<Option<String>>>;

/// Serves one resource, and returns its URL. The first request is applied, but its response is truncated.
async fn serve_resource(initial_body: Option<&str>) -> (String, Resource) {
    let resource = Arc::new(Mutex::new(initial_body.map(str::to_owned)));
    let server_resource = Arc::clone(&resource);
    let handle_request = async move |method: Method, headers: HeaderMap, body: String| {
        let mut stored_body = server_resource.lock().unwrap();
        let status = match (method, stored_body.is_some()) {
            (Method::PUT, true) if headers.contains_key(IF_NONE_MATCH) => {
                StatusCode::PRECONDITION_FAILED
            }
            (Method::PUT, _) => {
                *stored_body = Some(body);
                StatusCode::CREATED
            }
            (_, false) => StatusCode::NOT_FOUND,
            (Method::DELETE, true) => {
                *stored_body = None;
                StatusCode::NO_CONTENT
            }
            (_, true) => return (StatusCode::OK, stored_body.clone().unwrap()),
        };
        (status, String::new())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port =
        crate::proxy::start_proxy(listener.local_addr().unwrap().port(), vec![1], || ()).await;
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle_request)).into_future());
    (format!("http://127.0.0.1:{port}/"), resource)
}

#[tokio::test]
async fn a_retried_put_distinguishes_its_own_write_from_another_client_s() {
    let client = crate::create_client_builder().build().unwrap();
    for (initial_body, expected) in [(None, true), (Some("other body"), false)] {
        let (url, resource) = serve_resource(initial_body).await;
        let (result, delays) =
            testing::record_async(create_resource(&client, &url, "own body")).await;
        assert_eq!((result.unwrap(), delays.len()), (expected, 1));
        assert_eq!(resource.lock().unwrap().as_deref(), initial_body.or(Some("own body")));
    }
}

#[tokio::test]
async fn a_retried_delete_succeeds() {
    let (client, (url, resource)) =
        (crate::create_client_builder().build().unwrap(), serve_resource(Some("own body")).await);
    let (result, delays) = testing::record_async(delete_resource(&client, &url)).await;
    result.unwrap();
    assert_eq!((resource.lock().unwrap().as_deref(), delays.len()), (None, 1));
}

#[tokio::test]
async fn the_middleware_returns_412_or_404_for_a_write_that_was_applied() {
    let client =
        reqwest_middleware::ClientBuilder::new(crate::create_client_builder().build().unwrap());
    let client = client.with(RetryMiddleware::new(Policy::new())).build();

    let (url, resource) = serve_resource(None).await;
    let request = client.put(url).header(IF_NONE_MATCH, "*").body("own body");
    assert_eq!(testing::record_async(request.send()).await.0.unwrap().status(), 412);
    assert_eq!(resource.lock().unwrap().as_deref(), Some("own body"));

    let (url, resource) = serve_resource(Some("own body")).await;
    assert_eq!(testing::record_async(client.delete(url).send()).await.0.unwrap().status(), 404);
    assert_eq!(resource.lock().unwrap().as_deref(), None);
}
