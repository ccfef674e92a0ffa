use std::time::Duration;

/// The locks poll once a second.
const MOST_MILLISECONDS: u32 = 900;
const REAL_TIME_FOR_EACH: Duration = Duration::from_millis(40);

/// Runs `work` on a clock that creeps, and stops short of any poll or retry. So only a message ends a wait, apart from
/// Redlock's back-off of a few milliseconds.
pub async fn without_timers(work: impl Future<Output = ()>) {
    let creep = async {
        for _ in 0..MOST_MILLISECONDS {
            // While a blocking task runs, tokio does not skip ahead to the next timer.
            tokio::task::spawn_blocking(|| std::thread::sleep(REAL_TIME_FOR_EACH)).await.unwrap();
            tokio::time::advance(Duration::from_millis(1)).await;
        }
    };
    tokio::time::pause();
    tokio::select! {
        biased;
        () = creep => panic!("something waited for a timer"),
        () = work => tokio::time::resume(),
    }
}
