//! A request to Redis can arrive after its sender gave up on it.

use std::time::Duration;

use futures_util::future::join_all;
use seckill::sandbox::{Proxy, RedisServer, Stopped};
use serde_json::{Value, json};

use crate::harness::{Sale, Service, key_of, single_redis, stop_at, until};

/// One instance behind a proxy, and one beside it.
struct Late {
    redis: RedisServer,
    proxy: Proxy,
    far: [Service; 1],
    near: [Service; 1],
}

impl Late {
    async fn start(request_timeout: &str) -> Self {
        let redis = single_redis().await;
        let proxy = Proxy::start(redis.port).await.unwrap();
        let far = [Service::start(&proxy.url(), &["--request-timeout", request_timeout]).await];
        let near = [Service::start(&redis.url(), &["--request-timeout", "20s"]).await];
        // Loads the scripts, since a call that Redis turns away is sent again whole.
        Sale::create(&far, json!({"stock": 1, "segments": 1, "batch": 1})).await.buy("ann", 1).await.expect("created");
        Self { redis, proxy, far, near }
    }

    /// Stops the far instance's first acquire of this lock, lets the resend through, and stops all after it.
    fn stop_all_but_the_resend(&self, lock: &str) -> tokio::sync::mpsc::UnboundedReceiver<Stopped> {
        let (lock, mut calls) = (lock.to_owned(), 0..);
        self.proxy.stop_where(move |request| {
            (String::from_utf8_lossy(request).contains(&lock) && calls.next() != Some(1)).then_some(0)
        })
    }

    async fn forget_the_notes(&self) {
        for note in self.redis.ask::<Vec<String>>(&["KEYS", "*:note:*"]).await.unwrap() {
            self.redis.ask::<()>(&["DEL", &note]).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_commit_is_refused_after_a_late_acquire_of_the_same_owner() {
    let late = Late::start("20s").await;
    let near = Sale::create(&late.near, json!({"stock": 1, "segments": 1, "batch": 1})).await;
    let (far, lock) = (Sale::named(&near.id, &late.far), key_of(&near.segments().await[0], "lock"));
    far.read("").await;
    let mut stops = late.stop_all_but_the_resend(&lock);
    let overtake = async {
        let (acquire, commit) = (stops.recv().await.unwrap(), stops.recv().await.unwrap());
        // As a failover can. That leaves the stamp alone to stop the commit, which is still in time.
        late.redis.ask::<()>(&["DEL", &lock]).await.unwrap();
        late.forget_the_notes().await;
        // A rival order would also stop it by taking its event's number. A withdrawal has no event.
        near.restock(-1, "recall").await.expect("ok");
        acquire.deliver().await;
        commit.deliver().await;
        drop(stops);
    };
    tokio::join!(far.buy("ann", 1), overtake).0.expect("sold_out");
    near.check_stock(json!({"total": 0, "sold": 0})).await;
}

#[tokio::test]
async fn a_commit_is_refused_once_a_retry_would_have_settled_it() {
    let late = Late::start("500ms").await;
    let near = Sale::create(&late.near, json!({"stock": 1, "segments": 1, "batch": 1})).await;
    let (far, lock) = (Sale::named(&near.id, &late.far), key_of(&near.segments().await[0], "lock"));
    let mut buying = Box::pin(far.buy("ann", 1));
    let commit = stop_at(&late.proxy, &mut buying, "available").await;
    // As if its renewals had got through, and its release had not.
    let _everything_else = late.proxy.stop_at("EVALSHA");
    late.redis.ask::<()>(&["PERSIST", &lock]).await.unwrap();
    let retry_after = buying.await.expect("outcome_unknown").headers["retry-after"].to_str().unwrap().parse().unwrap();
    tokio::time::sleep(Duration::from_secs(retry_after)).await;
    commit.deliver().await;
    near.check_stock(json!({"sold": 0})).await;
}

#[tokio::test]
async fn a_request_that_was_in_an_unknown_commit_is_never_told_that_it_did_nothing() {
    let late = Late::start("2s").await;
    let near = Sale::create(&late.near, json!({"stock": 2, "segments": 2, "batch": 1})).await;
    let far = Sale::named(&near.id, &late.far);
    let donor = near.donors_lock("ann").await;
    let mut buying = Box::pin(far.buy("ann", 2));
    let acquire = stop_at(&late.proxy, &mut buying, ":lock").await;
    late.proxy.lose_reply_to("EVALSHA");
    let _no_transfer = late.proxy.stop_at(&donor);
    drop(acquire);
    buying.await.expect("outcome_unknown");
    assert!(late.proxy.has_lost_it());
}

#[tokio::test]
async fn a_late_creation_does_not_bring_back_a_deleted_product() {
    let late = Late::start("2s").await;
    let (far, near) = (Sale::named("gone", &late.far), Sale::named("gone", &late.near));
    let mut creating = Box::pin(far.admin("PUT", "", json!({"stock": 1})));
    let creation = stop_at(&late.proxy, &mut creating, "creating").await;
    creating.await.expect("outcome_unknown");
    near.admin("PUT", "", json!({"stock": 1})).await.expect("created");
    near.admin("DELETE", "", Value::Null).await.expect("ok");
    creation.deliver().await;
    assert!(!late.redis.ask::<bool>(&["HEXISTS", "seckill:{catalog}:products", "gone"]).await.unwrap());
}

#[tokio::test]
async fn the_largest_batch_is_whole_and_fits_a_managed_proxy() {
    let late = Late::start("20s").await;
    let settings = json!({"stock": 1000, "segments": 1, "batch": 1000, "hold_seconds": 600});
    let far = Sale::create(&late.far, settings).await;
    let lock = key_of(&far.segments().await[0], "lock");
    let mut too_long = late.proxy.stop_where(|request| {
        let counts = |line: &str| line.strip_prefix('*').and_then(|count| count.parse::<u32>().ok());
        String::from_utf8_lossy(request).lines().filter_map(counts).any(|count| count > 3_999).then_some(0)
    });
    late.redis.ask::<()>(&["HSET", &lock, "someone:1", "1"]).await.unwrap();
    let largest_read = || async {
        let log: String = format!("{:?}", late.redis.ask::<redis::Value>(&["SLOWLOG", "GET", "20"]).await.unwrap());
        log.split("... (").skip(1).filter_map(|rest| rest.split(' ').next()?.parse::<u32>().ok()).max()
    };
    let unlock = async {
        late.redis.ask::<()>(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]).await.unwrap();
        until("the whole crowd to be in one batch", || async { largest_read().await > Some(1_980) }).await;
        late.redis.ask::<()>(&["DEL", &lock]).await.unwrap();
        too_long.recv().await
    };
    tokio::select! {
        _ = join_all((0..1_000).map(|user| far.buy(user, 1))) => {}
        _ = unlock => panic!("a command had over 3,999 arguments"),
    }
    far.check_stock(json!({"held": 1000})).await;
}
