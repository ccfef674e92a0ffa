//! Judges a sale whose Redis has forgotten: it has healed, or it is halted and can be restored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::backups;
use super::call::{Amendment, Call, Request, Units, integer, text, units_of};
use super::shop::Shop;
use crate::dice;
use crate::storm::{Fault, are_witnesses_prompt};
use crate::trace::{self, MILLISECOND, demand, note};

/// For the last witness to notice, and then to give up on a gap. In ms.
const SETTLING_TIME: u64 = 4_000;

pub enum Aftermath {
    /// Every promise must have held throughout.
    Unharmed,
    /// The sale can go on, but what callers were told meanwhile has been judged as far as it can be.
    Sellable,
    /// Promise 8 needs a witness, and none was left.
    Unwitnessed,
}

pub async fn judge(shop: &Shop, old_cursor: &str) -> Aftermath {
    if !shop.stage.world.borrow().losses.has_forgotten {
        return Aftermath::Unharmed;
    }
    dice::sleep(SETTLING_TIME..=SETTLING_TIME).await;
    let (shown, were_prompt) = (shop.settle(Request::Show).await, are_witnesses_prompt(&shop.stage.faults));
    let (may_halt, needs_a_halt, all_have_lived) = {
        let losses = &shop.stage.world.borrow().losses;
        let needs_a_halt = losses.needs_a_halt && !losses.has_lost_the_product;
        let lacks_a_witness = losses.came_before_the_witnesses || !were_prompt;
        (losses.has_a_gap || losses.has_torn_a_segment || lacks_a_witness, needs_a_halt, !losses.has_lost_a_witness)
    };
    if shown.body["state"] == "halted" {
        trace::reached("a halt");
        demand!(may_halt, "nothing is lost while the witnesses live", "{}", shop.settle(Request::Audit).await.body);
        check_a_later_product_is_spared(shop).await;
        if shop.cast.starts_over {
            return Aftermath::Unwitnessed;
        }
        if were_prompt {
            check_no_oversell(shop);
        }
        check_it_stands_still(shop).await;
        restore(shop, old_cursor, all_have_lived).await;
        return Aftermath::Sellable;
    }
    demand!(!needs_a_halt, "a loss is noticed", "the product is {}", shown.body);
    let can_lose_a_halt = shop.cast.starts_over || shop.stage.has(Fault::Crash) || shop.stage.has(Fault::Blackout);
    let was_halted = shop.calls.borrow().iter().any(Call::met_a_halt);
    demand!(!was_halted || can_lose_a_halt, "only a restore ends a halt", "the product is {}", shown.body);
    if !all_have_lived {
        return Aftermath::Unwitnessed;
    }
    trace::reached("a loss that was healed");
    check_the_segments_agree_on_the_rules(shop);
    if were_prompt {
        return Aftermath::Unharmed;
    }
    // Until a late witness came, the other instances may have told of the older state.
    check_all_is_kept(shop, &told(shop)).await;
    Aftermath::Sellable
}

/// A product that nobody had asked for by the last restart can have lost nothing in it, with or without a witness.
async fn check_a_later_product_is_spared(shop: &Shop) {
    let restarted_at = shop.stage.world.borrow().servers.iter().filter_map(|server| server.started_at).max();
    let asked_at = shop.calls.borrow().iter().filter(|it| it.request == Request::Create).map(|it| it.sent).min();
    if asked_at.map(|moment| moment / MILLISECOND) > restarted_at {
        let audit = shop.settle(Request::Audit).await.body;
        demand!(!audit.to_string().contains("from a snapshot"), "no false alarm", "{audit}");
    }
}

/// The next change of rules would hide what a segment has lost, so this looks into the servers. A line changes its rules
/// by itself, and may be in the middle of that.
fn check_the_segments_agree_on_the_rules(shop: &Shop) {
    let world = shop.stage.world.borrow();
    let of_primaries =
        world.primaries().flat_map(|keys| keys.items.keys().map(|key| keys.field(key, b"rules_version")));
    let versions: BTreeSet<_> = of_primaries.flatten().map(|version| String::from_utf8_lossy(version)).collect();
    demand!(
        versions.len() == 1 || shop.product.has_line(),
        "the rules bind",
        "the segments have versions {versions:?}"
    );
}

/// Every order in every answer so far. One that is shown as missed may not be stored so yet.
fn told(shop: &Shop) -> Vec<Value> {
    let calls = shop.calls.borrow();
    calls.iter().flat_map(Call::orders).filter(|order| order["status"] != "missed").cloned().collect()
}

async fn check_all_is_kept(shop: &Shop, told: &[Value]) {
    let export = shop.settle(Request::Export).await;
    let kept: BTreeMap<&str, &Value> = export.orders().into_iter().map(|it| (text(it, "order_id"), it)).collect();
    // An order can have gone two ways before the halt. Then the way on which it was paid counts.
    let progress =
        |order: &Value| (order["status"] == "confirmed" || order["refunded"] == true, integer(order, "version"));
    let lost =
        told.iter().find(|order| kept.get(text(order, "order_id")).is_none_or(|kept| progress(kept) < progress(order)));
    demand!(lost.is_none(), "acknowledged means kept", "the export lacks {lost:?}");
}

/// By the confirmed orders that nobody ever asked to change, against all the units that anybody asked to add.
fn check_no_oversell(shop: &Shop) {
    let (calls, mut left) = (shop.calls.borrow(), shop.product.stock.clone());
    let (mut sold, mut restocks) = (BTreeMap::<&str, Units>::new(), BTreeMap::new());
    let confirmed = calls.iter().flat_map(Call::orders).filter(|order| order["status"] == "confirmed");
    sold.extend(confirmed.map(|order| (text(order, "order_id"), shop.product.demand(&units_of(order)))));
    for call in calls.iter() {
        match &call.request {
            Request::Cancel { order, .. } | Request::Amend(Amendment { order, .. }) => drop(sold.remove(&**order)),
            Request::Restock { key, variant, units } => _ = restocks.insert(key, (variant.clone(), 0.max(*units))),
            _ => {}
        }
    }
    let taken = sold.into_values().flatten().map(|(variant, units)| (variant, -units));
    restocks.into_values().chain(taken).for_each(|(variant, units)| *left.entry(variant).or_default() += units);
    demand!(left.values().all(|units| *units >= 0), "no oversell", "confirmed orders leave {left:?}");
}

async fn check_it_stands_still(shop: &Shop) {
    for number in 0..4 {
        let variant = shop.product.stock.keys().next().expect("a product has a variant").clone();
        let restock = shop.settle(Request::Restock { key: format!("halted {number}"), variant, units: 1 }).await;
        demand!(restock.met_a_halt(), "a halted product takes no writes", "a restock got {}", restock.body);
        let (user, units) = (format!("halted {number}"), shop.product.any_cart());
        let purchase = shop.settle(Request::Buy { key: user.clone(), user, units, priority: false }).await;
        demand!(purchase.met_a_halt(), "a halted product takes no writes", "a purchase got {}", purchase.body);
    }
    let audit = shop.settle(Request::Audit).await.body;
    demand!(audit["violations"][0]["code"] == "writes_lost", "the audit tells of a halt", "{audit}");
}

/// From any backup that was made during the sale, if there is one.
async fn restore(shop: &Shop, old_cursor: &str, all_have_lived: bool) {
    shop.is_being_restored.store(true, Relaxed);
    let (told, left) = (told(shop), shop.settle_with(Request::Export, "?partial=true").await);
    let mut backups = shop.calls.borrow().clone();
    backups.retain(|call| call.request == Request::Backup && call.succeeded());
    let backup = if backups.is_empty() { Value::Null } else { dice::pick(&backups).body };
    let lines = backups::text_of(&backup);
    if !lines.is_empty() {
        let cut = settle_restore(shop, &lines[..dice::range(1..lines.len() - 1)], true).await;
        demand!(cut["code"] == "invalid_request", "a cut-off file changes nothing", "it got {cut}");
    }
    send_restore(shop, &lines, false, dice::range(0..100)).await;
    dice::sleep(1_000..1_001).await;
    let mut report = settle_restore(shop, &lines, false).await;
    if report["code"] == "sources_fall_short" {
        trace::reached("a restore that accepted a loss");
        report = settle_restore(shop, &lines, true).await;
    } else if all_have_lived {
        trace::reached("a restore that lost nothing");
        check_all_is_kept(shop, &told).await;
    }
    let shown = shop.settle(Request::Show).await.body;
    demand!(shown["paused"] == true && shown["state"] != "halted", "a restore ends paused", "{report} left {shown}");
    let sources = backups::orders_in(&backup).into_values().chain(left.orders()).filter(|it| it["status"] != "missed");
    check_all_is_kept(shop, &sources.cloned().collect::<Vec<_>>()).await;
    let audit = shop.settle(Request::Audit).await.body;
    demand!(audit["ok"] == true, "the audit is clean", "after {report}: {audit}");
    let page = shop.settle_with(Request::Feed, &format!("?after={old_cursor}")).await;
    demand!(old_cursor.is_empty() || page.code() == "cursor_invalid", "a restore voids the cursors", "{}", page.body);
}

/// Hangs up after `patience`, in ms.
async fn send_restore(shop: &Shop, lines: &str, accepts_loss: bool, patience: u64) -> Value {
    let route = format!("POST /products/p/restore?accept_loss={accepts_loss}");
    let mut answering = shop.stage.any_process().1.call(&route, lines.into(), true, || ());
    let answer = timeout(Duration::from_millis(patience), &mut answering).await;
    answering.abort();
    let (_, bytes) = answer.ok().and_then(Result::ok).flatten().unwrap_or_default();
    note!("{route}, with {} lines  {}", lines.lines().count(), String::from_utf8_lossy(&bytes).trim());
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// An instance that has only now found the catalog to be behind first puts it back, and answers 503 meanwhile.
async fn settle_restore(shop: &Shop, lines: &str, accepts_loss: bool) -> Value {
    let answer = send_restore(shop, lines, accepts_loss, 10_000).await;
    if answer["code"] != "unavailable" {
        return answer;
    }
    dice::sleep(2_000..2_001).await;
    send_restore(shop, lines, accepts_loss, 10_000).await
}
