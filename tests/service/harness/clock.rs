use std::sync::mpsc;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `work` with tokio's clock stopped. No poll or retry can then fall due, so only a message ends a wait.
pub async fn without_timers(work: impl Future<Output = ()>) {
    let (_until_the_end, ended) = mpsc::channel::<()>();
    // While a blocking task runs, tokio does not skip ahead to the next timer.
    let patience = tokio::task::spawn_blocking(move || ended.recv_timeout(PATIENCE));
    tokio::time::pause();
    tokio::select! {
        () = work => tokio::time::resume(),
        _ = patience => panic!("something waited for a timer"),
    }
}
