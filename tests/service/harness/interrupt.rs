use seckill::sandbox::{Proxy, Stopped};

/// Only the call for a segment's books has seven keys and no argument but its mark and the size of a page.
pub const SUMMARY_CALL: &str = "*12\r\n$7\r\nEVALSHA";

/// Runs `request` until it first sends `text`, and keeps that from the server.
pub async fn stop_at(proxy: &Proxy, request: impl Future, text: &str) -> Stopped {
    let mut stops = proxy.stop_at(text);
    tokio::select! {
        stopped = stops.recv() => stopped.unwrap(),
        _ = request => panic!("the request ended without sending `{text}`"),
    }
}

/// Runs `request`, and all of `meanwhile` at the moment that it first sends `text`.
pub async fn interrupt<T>(proxy: &Proxy, request: impl Future<Output = T>, text: &str, meanwhile: impl Future) -> T {
    let mut request = Box::pin(request);
    let stopped = stop_at(proxy, &mut request, text).await;
    meanwhile.await;
    drop(stopped);
    request.await
}
