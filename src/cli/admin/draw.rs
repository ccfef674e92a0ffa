//! `seckill product verify-draw`. It works from what the API shows, and shares no code with serving.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use data_encoding::HEXLOWER;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::failure::explain;
use super::output::Output;
use crate::client::Client;
use crate::ledger::{OrderId, ProductId, Status, UserId, VariantId};
use crate::sale::OrderView;

/// A round may not have seen an entry that came this many ms before it served.
const ON_ITS_WAY: i64 = 3_000;
/// After this, a round that was under way while the feed was read has ended.
const ROUND_ENDED: Duration = Duration::from_secs(3);
const MOST_LISTED: usize = 20;

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    pub seed: String,
    pub seed_matches_its_hash: bool,
    pub entries: usize,
    pub drawn: usize,
    pub served: usize,
    /// The first of them.
    pub jumps: Vec<Jump>,
}

#[derive(Serialize)]
pub struct Jump {
    pub passed_over: OrderId,
    pub served: OrderId,
}

/// Times are in ms.
struct Entry {
    id: OrderId,
    user: UserId,
    variant: Option<VariantId>,
    quantity: u64,
    priority: bool,
    drawn: bool,
    /// Its place in the feed, where one user's entries come oldest first.
    number: usize,
    came: i64,
    /// It was served or cancelled.
    has_left: bool,
    /// From when it first had units, until it last gave them back.
    owning: Option<Range<i64>>,
}

pub async fn verify(client: &Client, id: &ProductId, output: Output) -> Result<()> {
    let line = client.product(id).await.map_err(explain)?.line.context("the product has no line")?;
    let hash = line.seed_hash.context("the product has no opens_at, so its line has no draw")?;
    let seed = line.seed.context("the draw has not been made yet")?.text().to_owned();

    let (mut entries, mut cursor) = (HashMap::new(), String::new());
    read_on(client, id, &mut cursor, &mut entries).await?;
    let mut jumps = find_jumps(&seed, &entries);
    if !jumps.is_empty() {
        tokio::time::sleep(ROUND_ENDED).await;
        read_on(client, id, &mut cursor, &mut entries).await?;
        let earlier: HashSet<OrderId> = jumps.iter().map(|jump| jump.passed_over).collect();
        jumps = find_jumps(&seed, &entries);
        jumps.retain(|jump| earlier.contains(&jump.passed_over));
    }
    jumps.truncate(MOST_LISTED);

    let seed_matches_its_hash = HEXLOWER.encode(&Sha256::digest(&seed)) == hash;
    let count = |is: fn(&&Entry) -> bool| entries.values().filter(is).count();
    let (drawn, served) = (count(|entry| entry.drawn), count(|entry| entry.owning.is_some()));
    let ok = seed_matches_its_hash && jumps.is_empty();
    output.draw(&Report { ok, seed, seed_matches_its_hash, entries: entries.len(), drawn, served, jumps })?;
    ensure!(ok, "the sale of product `{id}` did not follow its draw");
    Ok(())
}

async fn read_on(
    client: &Client,
    id: &ProductId,
    cursor: &mut String,
    entries: &mut HashMap<OrderId, Entry>,
) -> Result<()> {
    loop {
        let page = client.events(id, cursor).await.map_err(explain)?;
        *cursor = page.next;
        page.events.into_iter().for_each(|event| note(entries, &event.order));
        if page.remaining == 0 {
            return Ok(());
        }
    }
}

fn note(entries: &mut HashMap<OrderId, Entry>, order: &OrderView) {
    let (number, time) = (entries.len(), order.updated_at.0);
    let entry = entries.entry(order.order_id).or_insert_with(|| Entry {
        id: order.order_id,
        user: order.user_id.clone(),
        variant: order.items.first().map(|item| item.variant.clone()),
        quantity: order.quantity,
        priority: order.priority,
        drawn: order.drawn == Some(true),
        number,
        came: order.created_at.0,
        has_left: false,
        owning: None,
    });
    match (order.status, &mut entry.owning) {
        (Status::Waiting | Status::Missed, _) => return,
        (Status::Held | Status::Confirmed, owning) => owning.get_or_insert(time..time).end = i64::MAX,
        (Status::Cancelled | Status::Expired, Some(owning)) => owning.end = owning.end.min(time),
        (Status::Cancelled | Status::Expired, None) => {}
    }
    entry.has_left = true;
}

/// An entry was jumped if it still waits or has missed the sale, and one behind it was served as many units of the same
/// variant, or more, while its user had none.
///
/// The feed has no stock and no limits, so others may rightly have been passed over.
fn find_jumps(seed: &str, entries: &HashMap<OrderId, Entry>) -> Vec<Jump> {
    let lot =
        |entry: &Entry| entry.drawn.then(|| Sha256::new().chain_update(seed).chain_update(&*entry.user).finalize());
    let mut in_order: Vec<&Entry> = entries.values().collect();
    in_order.sort_by_cached_key(|it| (!it.priority, !it.drawn, lot(it).map(<[u8; 32]>::from), it.came, it.number));
    let mut owned_until: HashMap<&UserId, i64> = HashMap::new();
    for (user, own) in in_order.iter().filter_map(|entry| Some((&entry.user, entry.owning.as_ref()?))) {
        owned_until.entry(user).and_modify(|end| *end = own.end.max(*end)).or_insert(own.end);
    }

    // By variant, then by quantity, then by when they were served.
    let mut served_behind: HashMap<&Option<VariantId>, BTreeMap<u64, BTreeMap<i64, &Entry>>> = HashMap::new();
    let mut jumps = Vec::new();
    for entry in in_order.into_iter().rev() {
        let fitted_from = [(!entry.drawn).then_some(entry.came), owned_until.get(&entry.user).copied()];
        let from = fitted_from.into_iter().flatten().max().map_or(i64::MIN, |time| time.saturating_add(ON_ITS_WAY));
        let behind = served_behind.entry(&entry.variant).or_default();
        let as_large = behind.range(entry.quantity..).filter(|_| !entry.has_left);
        let mut jumpers = as_large.flat_map(|(_, by_time)| by_time.range(from..));
        // The feed gives milliseconds, and the line knows which came first within one.
        let is_a_tie = |other: &Entry| !entry.drawn && !other.drawn && entry.came == other.came;
        let jumper = jumpers.find(|(_, other)| !is_a_tie(other)).map(|(_, other)| other.id);
        drop(jumpers);
        jumps.extend(jumper.map(|served| Jump { passed_over: entry.id, served }));
        if let Some(owning) = &entry.owning {
            behind.entry(entry.quantity).or_default().insert(owning.start, entry);
        }
    }
    jumps.reverse();
    jumps
}
