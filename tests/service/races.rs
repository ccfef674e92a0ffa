//! Races that chance would seldom bring about. One instance is stopped half-way through a request,
//! while another acts.

use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::{SUMMARY_CALL, Sale, Service, interrupt, key_of, single_redis, stop_at, until};
use seckill::sandbox::{Proxy, RedisServer, Signal, primary_and_replica};

struct Race {
    redis: RedisServer,
    proxy: Proxy,
    services: [Service; 2],
}

impl Race {
    async fn on(redis: RedisServer) -> Self {
        let (proxy, flags) = (Proxy::start(redis.port).await.unwrap(), ["--request-timeout", "20s"]);
        let services = [Service::start(&proxy.url(), &flags).await, Service::start(&redis.url(), &flags).await];
        Self { redis, proxy, services }
    }

    /// One product, behind the proxy and beside it.
    async fn sale(&self, stock: u64) -> (Sale<'_>, Sale<'_>) {
        let gated = Sale::create(&self.services[..1], json!({"stock": stock, "segments": 2})).await;
        // Loads the scripts, since a call that Redis turns away is sent again whole.
        gated.read("/audit").await;
        let free = Sale::named(&gated.id, &self.services[1..]);
        (gated, free)
    }

    /// What a crash between debit and credit leaves, in both directions.
    async fn leave_all_in_escrow(&self, segments: &[Value]) {
        for (donor, field) in segments.iter().zip(["sent:1", "sent:0"]) {
            let units = available(donor).to_string();
            self.redis.ask::<()>(&["HSET", &key_of(donor, "stock"), "available", "0"]).await.unwrap();
            self.redis.ask::<()>(&["HSET", &key_of(donor, "transfers"), field, &units]).await.unwrap();
        }
    }
}

fn available(segment: &Value) -> u64 {
    segment["available"].as_u64().unwrap()
}

#[tokio::test]
async fn a_proof_counts_units_that_come_back_behind_its_scan() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(200).await;
    let (users, segments) = (free.a_user_of_each_segment().await, free.segments().await);
    let order = free.buy(&users[0], available(&segments[0])).await.expect("created");
    // Each segment is empty when the scan reaches it, but the product never is.
    let swap = async {
        free.cancel(&order, json!({"refund": true})).await.expect("ok");
        free.buy(&users[1], available(&segments[1])).await.expect("created");
    };
    let product = interrupt(&race.proxy, gated.read(""), &key_of(&segments[1], "stock"), swap).await;
    assert_eq!(product["available"], available(&segments[0]));
}

#[tokio::test]
async fn each_pass_of_a_proof_waits_for_the_replica() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let race = Race::on(primary).await;
    let (gated, _) = race.sale(2).await;
    let stock = key_of(&gated.segments().await[0], "stock");
    for signals in [[Signal::CONT, Signal::STOP], [Signal::STOP, Signal::CONT]] {
        let mut passes = race.proxy.stop_at(&stock);
        let freeze_for_one_pass = async {
            for signal in signals {
                let _stopped = passes.recv().await;
                replica.process.signal(signal).unwrap();
            }
            std::future::pending().await
        };
        tokio::select! {
            reply = gated.admin("GET", "", Value::Null) => drop(reply.expect("unavailable")),
            () = freeze_for_one_pass => {}
        }
    }
}

#[tokio::test]
async fn a_retry_whose_twin_takes_the_last_units_meanwhile_gets_the_order() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(2).await;
    let twin = async { free.buy_with_key("ann", 2, "k").await.expect("created") };
    let donor = free.donors_lock("ann").await;
    interrupt(&race.proxy, gated.buy_with_key("ann", 2, "k"), &donor, twin).await.expect("ok");
}

#[tokio::test]
async fn a_transfer_in_the_middle_of_an_audit_is_no_violation() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(200).await;
    let (users, segments) = (free.a_user_of_each_segment().await, free.segments().await);
    let transfer = async { free.buy(&users[1], available(&segments[1]) + 1).await.expect("created") };
    let audit = interrupt(&race.proxy, gated.read("/audit"), &key_of(&segments[1], "stock"), transfer).await;
    assert_eq!(audit["violations"], json!([]));
}

#[tokio::test]
async fn an_order_made_after_the_audit_read_the_counters_is_no_violation() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(200).await;
    let users = free.a_user_of_each_segment().await;
    // Only the call for a page of history has seven keys, its mark and two arguments.
    let history = "*13\r\n$7\r\nEVALSHA";
    let order = async { free.buy(&users[0], 1).await.expect("created") };
    assert_eq!(interrupt(&race.proxy, gated.read("/audit"), history, order).await["violations"], json!([]));
}

#[tokio::test]
async fn a_product_that_is_deleted_under_an_audit_is_not_reported_as_damaged() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(2).await;
    let stock = key_of(&free.segments().await[0], "stock");
    let deletion = async { free.admin("DELETE", "", Value::Null).await.expect("ok") };
    interrupt(&race.proxy, gated.admin("GET", "/audit", Value::Null), &stock, deletion)
        .await
        .expect("product_not_found");
}

#[tokio::test]
async fn an_instance_that_missed_a_new_creation_does_not_call_its_cursor_invalid() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(2).await;
    race.proxy.cut();
    free.admin("DELETE", "", Value::Null).await.expect("ok");
    free.admin("PUT", "", json!({"stock": 2})).await.expect("created");
    let page = free.admin("GET", "/events", Value::Null).await;
    let next_page = format!("/events?after={}", page.body["next"].as_str().unwrap());
    gated.admin("GET", &next_page, Value::Null).await.expect("unavailable");
}

#[tokio::test]
async fn a_hold_does_not_wait_for_its_announcement_past_the_request_timeout() {
    let race = Race::on(single_redis().await).await;
    let sale = Sale::create(&race.services[1..], json!({"stock": 2, "hold_seconds": 60})).await;
    let hasty = [Service::start(&race.proxy.url(), &["--request-timeout", "50ms"]).await];
    let hasty = Sale::named(&sale.id, &hasty);
    until("the product is known", async || hasty.admin("GET", "", Value::Null).await.status == 200).await;
    let _never_delivered = race.proxy.stop_at(":active\r\n$27\r\nseckill:{catalog}:creations");
    hasty.buy("ann", 1).await.expect("unavailable");
}

#[tokio::test]
async fn a_buyer_who_waits_for_another_segments_lock_does_not_hold_their_own() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(200).await;
    let (users, segments) = (free.a_user_of_each_segment().await, free.segments().await);
    let [own, donors] = [0, 1].map(|index| key_of(&segments[index], "lock"));
    let look = async { assert!(!race.redis.ask::<bool>(&["EXISTS", &own]).await.unwrap(), "it holds its own lock") };
    interrupt(&race.proxy, gated.buy(&users[0], available(&segments[0]) + 1), &donors, look).await.expect("created");
}

#[tokio::test]
async fn escrow_is_settled_although_buyers_keep_arriving() {
    let race = Race::on(single_redis().await).await;
    // With a batch of 1 each purchase takes the lock, whose token then counts them.
    let gated = Sale::create(&race.services[..1], json!({"stock": 2000, "segments": 2, "batch": 1})).await;
    let free = Sale::named(&gated.id, &race.services[1..]);
    let (users, segments) = (free.a_user_of_each_segment().await, free.segments().await);
    race.leave_all_in_escrow(&segments).await;
    let lock = key_of(&segments[0], "lock");
    let token = format!("redisson_lock_token:{lock}");
    let grants = || async { race.redis.ask::<u64>(&["GET", &token]).await.unwrap() };
    let is_free = || async { !race.redis.ask::<bool>(&["EXISTS", &lock]).await.unwrap() };
    // Whenever a round takes or returns its turn, one more buyer finds the home segment short.
    let mut steps = race.proxy.stop_at(":transfer_turn");
    let crowd = async {
        let mut newcomers = JoinSet::new();
        for _ in 0..20 {
            let (_stopped, before) = (steps.recv().await, grants().await);
            let purchase = json!({"product_id": gated.id, "user_id": users[0]});
            newcomers.spawn(gated.service().request("POST /purchase").json(&purchase).send());
            until("the newcomer's hold", || async { grants().await > before && is_free().await }).await;
        }
    };
    tokio::select! {
        reply = gated.buy(&users[0], 1) => drop(reply.expect("created")),
        () = crowd => panic!("ten rounds left the units in escrow"),
    }
}

#[tokio::test]
async fn escrow_is_not_settled_on_the_word_of_a_primary_alone() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let race = Race::on(primary).await;
    let (gated, free) = race.sale(2).await;
    let segments = free.segments().await;
    race.leave_all_in_escrow(&segments).await;
    let freeze = async { replica.process.signal(Signal::STOP).unwrap() };
    interrupt(&race.proxy, gated.buy("ann", 1), SUMMARY_CALL, freeze).await.expect("unavailable");
    let fields: Vec<String> = race.redis.ask(&["HKEYS", &key_of(&segments[0], "transfers")]).await.unwrap();
    assert_eq!(fields, ["sent:1"]);
}

#[tokio::test]
async fn nothing_sells_between_a_deletions_count_of_the_orders_and_its_erasure() {
    let race = Race::on(single_redis().await).await;
    let (gated, free) = race.sale(2).await;
    let latecomer = async { assert!(free.buy("ann", 1).await.expect("unavailable").text.contains("being deleted")) };
    interrupt(&race.proxy, gated.admin("DELETE", "", Value::Null), r#""phase":"erasing""#, latecomer)
        .await
        .expect("ok");
}

#[tokio::test]
async fn a_proof_goes_on_when_the_request_that_began_it_is_dropped() {
    let race = Race::on(single_redis().await).await;
    let (gated, _) = race.sale(2).await;
    let stock = key_of(&gated.segments().await[0], "stock");
    let first_pass = stop_at(&race.proxy, gated.read(""), &stock).await;
    // A request on another connection gives the instance time to notice that its client has gone.
    gated.service().call("GET /healthz", Value::Null).await.expect("ok");
    let mut second_pass = race.proxy.stop_at(&stock);
    drop(first_pass);
    assert!(tokio::time::timeout(std::time::Duration::from_secs(20), second_pass.recv()).await.is_ok());
}
