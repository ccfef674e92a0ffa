//! What every exclusive lock with a token promises, on each back end.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Error, Lock};
use tokio::time::{sleep, timeout};

use crate::harness::{LockServer, stop_at, without_timers};
use seckill::sandbox::{Postgres, Proxy, RedisServer, ZooKeeper};

/// No test lasts as long, so a hold that is left behind fails it.
const LONG_LEASE: Duration = Duration::from_secs(60);
const SHORT_LEASE: Duration = Duration::from_millis(1_500);
const PATIENCE: Duration = Duration::from_secs(20);

macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {
        on_every_back_end!(on_redis, RedisServer: $($test)*);
        on_every_back_end!(on_zookeeper, ZooKeeper: $($test)*);
        on_every_back_end!(on_postgres, Postgres: $($test)*);
    };
    ($module:ident, $server:ident: $($test:ident)*) => {
        mod $module {
            use crate::harness::LockServer;
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(&*super::$server::shared().await, stringify!($test)).await;
                }
            )*
        }
    };
}

on_every_back_end!(
    holders_never_overlap_and_each_has_a_higher_token,
    a_held_lock_is_refused_to_all_until_its_guard_is_dropped,
    a_release_wakes_a_waiter_without_its_polling,
    a_cancelled_acquire_leaves_nothing_behind,
    a_cancelled_waiter_holds_nobody_up,
    a_cancelled_release_still_releases,
    a_living_holder_outlasts_its_lease,
    a_holder_that_is_cut_off_is_told_and_its_client_recovers,
    an_evicted_holder_is_told_and_cannot_release_the_next,
    a_silent_server_is_unavailable_and_not_taken,
    a_late_acquire_has_no_effect,
    a_loss_is_reported_although_a_reply_is_lost,
    a_blocked_holder_knows_by_the_clock_that_its_lease_has_ended,
    a_guard_that_is_dropped_outside_the_runtime_releases,
    a_guard_whose_runtime_is_gone_says_so,
    names_stay_text,
);

async fn holders_never_overlap_and_each_has_a_higher_token(server: &impl LockServer, name: &str) {
    let (holder, tokens) = (Mutex::new(None), Mutex::new(Vec::new()));
    let locks = join_all((0..3).map(|_| server.lock(name, LONG_LEASE))).await;
    let contend = async |contender: usize| {
        for _ in 0..10 {
            let guard = locks[contender % 3].acquire_within(PATIENCE).await.unwrap();
            assert_eq!(holder.lock().replace(contender), None);
            tokens.lock().push(guard.token());
            sleep(Duration::from_millis(1)).await;
            assert_eq!(holder.lock().take(), Some(contender));
            guard.release().await.unwrap();
        }
    };
    join_all((0..9).map(contend)).await;
    assert!(tokens.lock().len() == 90 && tokens.lock().is_sorted_by(|a, b| a < b));
}

async fn a_held_lock_is_refused_to_all_until_its_guard_is_dropped(server: &impl LockServer, name: &str) {
    let (lock, rival) = (server.lock(name, LONG_LEASE).await, server.lock(name, LONG_LEASE).await);
    let guard = lock.try_acquire().await.unwrap().unwrap();
    assert!(lock.try_acquire().await.unwrap().is_none() && rival.try_acquire().await.unwrap().is_none());
    let (asked, wait) = (Instant::now(), Duration::from_millis(200));
    assert!(matches!(rival.acquire_within(wait).await, Err(Error::TimedOut)) && asked.elapsed() >= wait);

    let token = guard.token();
    drop(guard);
    assert!(timeout(PATIENCE, rival.acquire_within(Duration::MAX)).await.unwrap().unwrap().token() > token);
}

async fn a_release_wakes_a_waiter_without_its_polling(server: &impl LockServer, name: &str) {
    let locks = [server.lock(name, LONG_LEASE).await, server.lock(name, LONG_LEASE).await];
    let hand_over = async |from: usize| {
        let guard = locks[from].try_acquire().await.unwrap().unwrap();
        let mut waiting = pin!(locks[1 - from].acquire_within(PATIENCE));
        // Each refusal is a round trip, which gives the waiter the time for one of its own.
        let refusals = async {
            for _ in 0..5 {
                assert!(locks[from].try_acquire().await.unwrap().is_none());
            }
        };
        tokio::select! {
            biased;
            _ = &mut waiting => panic!("it did not wait"),
            () = refusals => guard.release().await.unwrap(),
        }
        waiting.await.unwrap().release().await.unwrap();
    };
    // The first two open each client's connection for messages.
    hand_over(0).await;
    hand_over(1).await;
    without_timers(async {
        for round in 0..10 {
            hand_over(round % 2).await;
        }
    })
    .await;
}

async fn a_cancelled_acquire_leaves_nothing_behind(server: &impl LockServer, name: &str) {
    let (lock, rival) = (server.lock(name, LONG_LEASE).await, server.lock(name, LONG_LEASE).await);
    // Cancels it at each await in turn, both before the server's answer has come and after.
    for polls in 1.. {
        let mut was_granted = false;
        for is_answered in [false, true] {
            let mut acquiring = Box::pin(lock.acquire_within(PATIENCE));
            for poll in 1..=polls {
                was_granted = (&mut acquiring).now_or_never().map(Result::unwrap).is_some();
                if was_granted {
                    break;
                } else if poll < polls || is_answered {
                    sleep(Duration::from_millis(20)).await;
                }
            }
            drop(acquiring);
            rival.acquire_within(PATIENCE).await.unwrap().release().await.unwrap();
        }
        if was_granted {
            break;
        }
    }
}

async fn a_cancelled_waiter_holds_nobody_up(server: &impl LockServer, name: &str) {
    let (lock, waiter) = (server.lock(name, LONG_LEASE).await, server.lock(name, LONG_LEASE).await);
    let guard = lock.try_acquire().await.unwrap().unwrap();
    assert!(timeout(Duration::from_millis(200), waiter.acquire_within(PATIENCE)).await.is_err());
    guard.release().await.unwrap();
    lock.acquire_within(PATIENCE).await.unwrap().release().await.unwrap();
}

async fn a_cancelled_release_still_releases(server: &impl LockServer, name: &str) {
    let lock = server.lock(name, LONG_LEASE).await;
    drop(lock.try_acquire().await.unwrap().unwrap().release());
    assert!(lock.acquire_within(PATIENCE).await.unwrap().release().now_or_never().is_none());
    lock.acquire_within(PATIENCE).await.unwrap().release().await.unwrap();
}

async fn a_living_holder_outlasts_its_lease(server: &impl LockServer, name: &str) {
    let (lock, rival) = (server.lock(name, SHORT_LEASE).await, server.lock(name, SHORT_LEASE).await);
    let guard = lock.try_acquire().await.unwrap().unwrap();
    assert!(matches!(rival.acquire_within(2 * SHORT_LEASE).await, Err(Error::TimedOut)));
    assert!(!guard.is_lost());
    guard.release().await.unwrap();
}

async fn a_holder_that_is_cut_off_is_told_and_its_client_recovers<S: LockServer>(server: &S, name: &str) {
    let link = Proxy::start(server.port()).await.unwrap();
    let (lock, rival) = (S::lock_at(link.port, name, SHORT_LEASE).await.unwrap(), server.lock(name, LONG_LEASE).await);
    let old = lock.try_acquire().await.unwrap().unwrap();
    link.cut();
    let new = rival.acquire_within(PATIENCE).await.unwrap();
    // The time is for the watchdog's task to be scheduled: its deadline came before the server's.
    timeout(SHORT_LEASE / 3, old.lost()).await.unwrap();
    assert!(new.token() > old.token());

    link.lead_to(server.port());
    assert!(matches!(lock.acquire_within(SHORT_LEASE).await, Err(Error::TimedOut)));
    drop(old);
    let token = new.token();
    new.release().await.unwrap();
    assert!(lock.acquire_within(PATIENCE).await.unwrap().token() > token);
}

async fn an_evicted_holder_is_told_and_cannot_release_the_next(server: &impl LockServer, name: &str) {
    let (lock, rival) = (server.lock(name, SHORT_LEASE).await, server.lock(name, LONG_LEASE).await);
    let old = lock.try_acquire().await.unwrap().unwrap();
    server.evict(name).await;
    let new = rival.try_acquire().await.unwrap().unwrap();
    timeout(PATIENCE, old.lost()).await.unwrap();
    assert!(new.token() > old.token());
    assert!(matches!(old.release().await, Err(Error::Lost)));
    new.release().await.unwrap();
}

async fn a_silent_server_is_unavailable_and_not_taken<S: LockServer>(server: &S, name: &str) {
    let link = Proxy::start(server.port()).await.unwrap();
    let lock = S::lock_at(link.port, name, LONG_LEASE).await.unwrap();
    link.cut();
    let refusal = timeout(PATIENCE, lock.try_acquire()).await.unwrap();
    assert!(matches!(refusal, Err(Error::Unavailable(_))), "{refusal:?}");
}

async fn a_late_acquire_has_no_effect<S: LockServer>(server: &S, name: &str) {
    let proxy = Proxy::start(server.port()).await.unwrap();
    let (lock, rival) = (S::lock_at(proxy.port, name, LONG_LEASE).await.unwrap(), server.lock(name, LONG_LEASE).await);
    lock.try_acquire().await.unwrap().unwrap().release().await.unwrap();
    let mut acquiring = Box::pin(lock.acquire_within(2 * PATIENCE));
    let late = stop_at(&proxy, &mut acquiring, S::ACQUIRE).await;
    acquiring.await.unwrap().release().await.unwrap();
    late.deliver().await;
    rival.try_acquire().await.unwrap().unwrap().release().await.unwrap();

    // This one is cancelled. Its release may come before or after it.
    let cancelled = stop_at(&proxy, lock.acquire_within(PATIENCE), S::ACQUIRE).await;
    sleep(Duration::from_millis(200)).await;
    cancelled.deliver().await;
    rival.acquire_within(PATIENCE).await.unwrap().release().await.unwrap();
}

async fn a_loss_is_reported_although_a_reply_is_lost<S: LockServer>(server: &S, name: &'static str) {
    let proxy = Proxy::start(server.port()).await.unwrap();
    let guard = S::lock_at(proxy.port, name, LONG_LEASE).await.unwrap().try_acquire().await.unwrap().unwrap();
    server.evict(name).await;
    proxy.lose_reply_to(name);
    assert!(matches!(guard.release().await, Err(Error::Lost)) && proxy.has_lost_it());
}

async fn a_blocked_holder_knows_by_the_clock_that_its_lease_has_ended(server: &impl LockServer, name: &str) {
    let guard = server.lock(name, SHORT_LEASE).await.try_acquire().await.unwrap().unwrap();
    std::thread::sleep(SHORT_LEASE);
    assert!(guard.is_lost());
}

async fn a_guard_that_is_dropped_outside_the_runtime_releases(server: &impl LockServer, name: &str) {
    let lock = server.lock(name, LONG_LEASE).await;
    let guard = lock.try_acquire().await.unwrap().unwrap();
    std::thread::spawn(|| drop(guard)).join().unwrap();
    lock.acquire_within(PATIENCE).await.unwrap().release().await.unwrap();
}

async fn a_guard_whose_runtime_is_gone_says_so<S: LockServer>(server: &S, name: &'static str) {
    let port = server.port();
    let acquire = move || {
        let acquiring = async { S::lock_at(port, name, LONG_LEASE).await?.acquire_within(PATIENCE).await };
        tokio::runtime::Runtime::new().unwrap().block_on(acquiring)
    };
    let guard = std::thread::spawn(acquire).join().unwrap().unwrap();
    assert!(guard.is_lost());
    let error = guard.release().await.unwrap_err().to_string();
    assert!(error.contains("runtime that this was made on has shut down"), "{error}");
}

async fn names_stay_text<S: LockServer>(server: &S, _: &str) {
    let longest = "长".repeat(333);
    let names = ["a", "A", "a/b", "a%2Fb", "a/../a", "..", "a\n", "a b", "'; DROP TABLE x; --", "\\", "🔒", &longest];
    let mut guards = Vec::new();
    for name in names {
        let lock = server.lock(name, LONG_LEASE).await;
        assert_eq!(lock.name(), name);
        guards.push(lock.try_acquire().await.unwrap().expect(name));
        assert!(lock.try_acquire().await.unwrap().is_none(), "{name}");
    }
    for guard in guards {
        guard.release().await.unwrap();
    }
    assert!(matches!(S::lock_at(server.port(), "", LONG_LEASE).await, Err(Error::InvalidInput(_))));
}
