use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::harness::{Reply, Shop, key_of, tally};

#[tokio::test]
async fn one_user_can_buy_every_segment_empty() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 40, "segments": 8})).await;
    for _ in 0..40 {
        sale.buy("ann", 1).await.expect("created");
    }
    sale.buy("ann", 1).await.expect("sold_out");
    sale.check_stock(json!({"sold": 40})).await;
}

#[tokio::test]
async fn an_order_gets_all_of_its_scattered_units_or_none() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 8, "segments": 8})).await;
    sale.buy("ann", 9).await.expect("not_enough_stock");
    sale.check_stock(json!({"available": 8})).await;
    sale.buy("ann", 8).await.expect("created");
    sale.check_stock(json!({"sold": 8})).await;
}

#[tokio::test]
async fn of_two_large_orders_one_wins() {
    let shop = Shop::open().await;
    for _ in 0..15 {
        let sale = shop.sale(json!({"stock": 5, "segments": 5})).await;
        let replies = join_all(["ann", "bob"].map(|user| sale.buy(user, 3))).await;
        assert_eq!(tally(&replies), [("created", 1), ("not_enough_stock", 1)]);
        sale.check_stock(json!({"sold": 3, "available": 2})).await;
    }
}

#[tokio::test]
async fn three_hundred_buyers_empty_256_segments_and_none_is_refused_while_their_units_remain() {
    // Unoptimised and beside other tests, so how fast it goes is left to docs/benchmarks.md.
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(json!({"stock": 700, "segments": 256})).await;
    let mut rng = StdRng::seed_from_u64(5);
    let quantities: Vec<u64> = (0..300).map(|_| rng.random_range(1..=7)).collect();
    let replies = join_all(quantities.iter().enumerate().map(|(user, quantity)| sale.buy(user, *quantity))).await;

    let left = sale.read("").await["available"].as_u64().unwrap();
    for (reply, quantity) in replies.iter().zip(&quantities).filter(|(reply, _)| reply.status != 201) {
        assert!(matches!(reply.outcome(), "sold_out" | "not_enough_stock") && *quantity > left, "{}", reply.text);
    }
    let sold: u64 = replies.iter().filter_map(|reply: &Reply| reply.body["quantity"].as_u64()).sum();
    sale.check_stock(json!({"sold": sold, "available": 700 - sold})).await;
}

#[tokio::test]
async fn units_left_in_escrow_by_a_dead_instance_are_still_sold() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 6, "segments": 3})).await;
    // What a crash between debit and credit leaves, around the ring so that every segment is empty.
    for (index, donor) in sale.segments().await.iter().enumerate() {
        shop.ask::<()>(donor, &["HSET", &key_of(donor, "stock"), "available", "0"]).await;
        shop.ask::<()>(donor, &["HSET", &key_of(donor, "transfers"), &format!("sent:{}", (index + 1) % 3), "2"]).await;
    }
    sale.check_stock(json!({"available": 6})).await;
    sale.buy("ann", 6).await.expect("created");
    sale.check_stock(json!({"sold": 6})).await;
}

#[tokio::test]
async fn units_behind_a_held_lock_are_passed_over_and_never_called_sold_out() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 3000, "segments": 3})).await;
    let user = &sale.a_user_of_each_segment().await[0];
    let segments = sale.segments().await;
    let available = |index: usize| segments[index]["available"].as_u64().unwrap();
    let (locked, free) = if available(1) > available(2) { (1, 2) } else { (2, 1) };
    let lock = key_of(&segments[locked], "lock");
    shop.ask::<()>(&segments[locked], &["HSET", &lock, "another-client:1", "1"]).await;

    sale.buy(user, available(0) + available(free)).await.expect("created");
    sale.buy(user, 1).await.expect("busy");
    shop.ask::<()>(&segments[locked], &["DEL", &lock]).await;
    sale.buy(user, available(locked)).await.expect("created");
    sale.check_stock(json!({"sold": 3000})).await;
}

#[tokio::test]
async fn transfers_go_on_though_another_instance_keeps_their_lock() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(json!({"stock": 8, "segments": 8})).await;
    let first = &sale.segments().await[0];
    shop.ask::<()>(first, &["HSET", &key_of(first, "transfer_turn"), "another-instance:1", "1"]).await;
    let replies = join_all(["ann", "bob"].map(|user| sale.buy(user, 4))).await;
    assert_eq!(tally(&replies), [("created", 2)]);
}
