//! Batches that are decided on a guess, and committed without the lock.

use futures_util::future::join_all;
use seckill::sandbox::{Proxy, RedisServer};
use serde_json::{Value, json};

use crate::harness::{Sale, Service, interrupt, key_of, single_redis, stop_at, tally, until};

/// Only a commit has this.
const COMMIT: &str = "XADD";

struct Pair {
    redis: RedisServer,
    proxy: Proxy,
    services: [Service; 2],
}

impl Pair {
    async fn start() -> Self {
        let redis = single_redis().await;
        let (proxy, flags) = (Proxy::start(redis.port).await.unwrap(), ["--request-timeout", "20s"]);
        let services = [Service::start(&proxy.url(), &flags).await, Service::start(&redis.url(), &flags).await];
        Self { redis, proxy, services }
    }

    /// One segment, behind the proxy and beside it. Its first unit is sold, so the next batch needs no read.
    async fn sale(&self, mut settings: Value) -> (Sale<'_>, Sale<'_>) {
        settings["segments"] = 1.into();
        let gated = Sale::create(&self.services[..1], settings).await;
        gated.buy("first", 1).await.expect("created");
        let free = Sale::named(&gated.id, &self.services[1..]);
        (gated, free)
    }
}

#[tokio::test]
async fn orders_confirms_cancels_and_returning_buyers_take_no_lock() {
    let pair = Pair::start().await;
    let (sale, _) = pair.sale(json!({"stock": 900, "hold_seconds": 600, "limit_per_user": 2})).await;
    for user in 0..70 {
        let [paid, unpaid] = [sale.buy(user, 1).await.expect("created"), sale.buy(user, 1).await.expect("created")];
        sale.buy(user, 1).await.expect("limit_reached");
        sale.confirm(&paid, Value::Null).await.expect("ok");
        sale.cancel(&unpaid, Value::Null).await.expect("ok");
    }
    sale.check_stock(json!({"sold": 70, "held": 1})).await;
    assert_eq!(pair.redis.ask::<Vec<String>>(&["KEYS", "redisson_lock_token:*"]).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_new_buyer_costs_one_script() {
    let pair = Pair::start().await;
    let (sale, _) = pair.sale(json!({"stock": 5})).await;
    let stock = key_of(&sale.segments().await[0], "stock");
    let mut reads = pair.proxy.stop_where(move |request| {
        let request = String::from_utf8_lossy(request);
        (request.contains(&stock) && !request.contains(COMMIT)).then_some(0)
    });
    tokio::select! {
        reply = sale.buy("ann", 1) => drop(reply.expect("created")),
        _ = reads.recv() => panic!("it read the segment"),
    }
}

#[tokio::test]
async fn a_payment_and_a_retry_cost_one_script_on_the_instance_that_made_the_order() {
    let pair = Pair::start().await;
    let (sale, _) = pair.sale(json!({"stock": 5, "hold_seconds": 600})).await;
    let order = sale.buy_with_key("ann", 1, "k").await.expect("created");
    let mut reads = pair.proxy.stop_where(|request| {
        let request = String::from_utf8_lossy(request);
        // Only a guess names the lock.
        (request.contains(":orders") && !request.contains(":lock") && request.contains("ann")).then_some(0)
    });
    let pay_and_retry = async {
        sale.confirm(&order, json!({"metadata": {"payment": "pi_1"}})).await.expect("ok");
        assert_eq!(sale.buy_with_key("ann", 1, "k").await.expect("ok").body["status"], "confirmed");
    };
    tokio::select! {
        () = pay_and_retry => {}
        _ = reads.recv() => panic!("it read the segment"),
    }
    let right = format!(r#"seckill_guesses_total{{product="{}",outcome="right"}}"#, sale.id);
    assert_eq!(sale.service().metric(&right).await, Some(4.0));
}

#[tokio::test]
async fn an_instance_answers_nothing_from_its_memory_of_an_order() {
    let pair = Pair::start().await;
    let (sale, other) = pair.sale(json!({"stock": 5, "hold_seconds": 600})).await;
    let order = sale.buy_with_key("ann", 1, "k").await.expect("created");
    other.cancel(&order, Value::Null).await.expect("ok");
    assert_eq!(sale.buy_with_key("ann", 1, "k").await.expect("ok").body["status"], "cancelled");
}

#[tokio::test]
async fn a_guess_is_declined_if_anything_that_it_rests_on_has_changed() {
    let pair = Pair::start().await;
    let proxy = &pair.proxy;

    let (gated, free) = pair.sale(json!({"stock": 2})).await;
    interrupt(proxy, gated.buy("ann", 1), COMMIT, free.buy("bob", 1)).await.expect("sold_out");

    let (gated, free) = pair.sale(json!({"stock": 9, "limit_per_user": 2})).await;
    for user in ["ann", "first"] {
        let rest = async { free.buy(user, if user == "ann" { 2 } else { 1 }).await.expect("created") };
        interrupt(proxy, gated.buy(user, 1), COMMIT, rest).await.expect("limit_reached");
    }

    let (gated, free) = pair.sale(json!({"stock": 9, "hold_seconds": 600})).await;
    let order = gated.buy("ann", 1).await;
    let cancel = free.cancel(&order, Value::Null);
    interrupt(proxy, gated.confirm(&order, Value::Null), COMMIT, cancel).await.expect("order_cancelled");
    let pause = free.admin("PATCH", "", json!({"paused": true}));
    interrupt(proxy, gated.buy("bob", 1), COMMIT, pause).await.expect("paused");
    gated.check_stock(json!({"held": 1, "sold": 0})).await;
}

#[tokio::test]
async fn a_guess_yields_to_the_holder_of_the_lock() {
    let pair = Pair::start().await;
    let (gated, free) = pair.sale(json!({"stock": 3})).await;
    gated.restock(-1, "loads-the-scripts").await.expect("ok");
    // The withdrawal has read the last unit under the lock, when the buyer comes.
    let (mut withdrawal, mut buying) = (Box::pin(gated.restock(-1, "recall")), Box::pin(free.buy("ann", 1)));
    let commit = stop_at(&pair.proxy, &mut withdrawal, "withdrawn").await;
    let series = format!(r#"seckill_guesses_total{{product="{}",outcome="lock_taken"}}"#, free.id);
    tokio::select! {
        reply = &mut buying => panic!("{reply:?}"),
        () = until("the guess to yield", || async { free.service().metric(&series).await >= Some(1.0) }) => drop(commit),
    }
    let replies = <[_; 2]>::from(tokio::join!(withdrawal, buying));
    assert!(tally(&replies).contains(&("sold_out", 1)), "{replies:?}");
    free.check_stock(json!({"available": 0})).await;
}

#[tokio::test]
async fn a_guess_that_arrives_after_its_buyer_was_refused_makes_no_order() {
    let pair = Pair::start().await;
    let (gated, free) = pair.sale(json!({"stock": 2})).await;
    let mut buying = Box::pin(gated.buy("ann", 1));
    let guess = stop_at(&pair.proxy, &mut buying, COMMIT).await;
    let rival = free.buy("bob", 1).await.expect("created");
    buying.await.expect("sold_out");
    free.cancel(&rival, json!({"refund": true})).await.expect("ok");
    guess.deliver().await;
    free.check_stock(json!({"sold": 1, "available": 1})).await;
}

#[tokio::test]
async fn a_crowd_that_cannot_buy_is_refused_without_a_batch_and_a_winner_still_replays() {
    let pair = Pair::start().await;
    for (change, code) in
        [(json!({"paused": true}), "paused"), (json!({"opens_at": "2999-01-01T00:00:00Z"}), "not_open")]
    {
        let (sale, _) = pair.sale(json!({"stock": 9})).await;
        sale.buy_with_key("ann", 1, "k").await.expect("created");
        sale.admin("PATCH", "", change).await.expect("ok");
        let series = format!(r#"seckill_batch_size_count{{product="{}"}}"#, sale.id);
        let batches = sale.service().metric(&series).await.unwrap();
        assert_eq!(tally(&join_all((0..50).map(|user| sale.buy_with_key(user, 1, "k"))).await), [(code, 50)]);
        sale.buy_with_key("ann", 1, "k").await.expect("ok");
        assert_eq!(sale.service().metric(&series).await, Some(batches));
        sale.admin("PATCH", "", json!({"paused": false, "opens_at": null})).await.expect("ok");
        sale.buy("bob", 1).await.expect("created");
    }
}

#[tokio::test]
async fn a_buyer_is_not_refused_while_their_unanswered_guess_could_still_commit() {
    let pair = Pair::start().await;
    let (gated, free) = pair.sale(json!({"stock": 9, "limit_per_user": 1})).await;
    free.buy("ann", 1).await.expect("created");
    pair.proxy.lose_reply_to(COMMIT);
    let sent = std::time::Instant::now();
    gated.buy("ann", 1).await.expect("limit_reached");
    // A guess lives for 500 ms, by the instance's idea of Redis's clock. A slow machine only makes this longer.
    assert!(pair.proxy.has_lost_it() && sent.elapsed().as_millis() > 250, "{:?}", sent.elapsed());
}
