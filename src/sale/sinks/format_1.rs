//! The migration of webhooks' places from format 1.
//!
//! Format 1 has no index of its places, and keys each by its URL's hash. So they are found by one
//! search of the catalog's primary, before anybody first asks which sinks there are.

use std::sync::LazyLock;

use serde::Deserialize;

use super::place::{Message, Place, decode_cursors};
use super::{SinkId, script};
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script, Slot, Store};

static SEARCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("search.lua")));
static END_SEARCH: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("end_search.lua")));
static ADOPT: LazyLock<Script> = LazyLock::new(|| script(include_str!("adopt.lua")));

const KEY_PREFIX: &str = "seckill:{catalog}:reader:";
/// It exists once the search is over.
const SEARCHED: &str = "seckill:{catalog}:sinks:format";

#[derive(Deserialize)]
struct Stored {
    cursors: Vec<(String, String)>,
    undelivered: Vec<Message>,
}

/// In a Redis that is shared with millions of other keys the search outlasts a request, so it goes on without its caller.
pub async fn adopt_all(store: &Store) -> Result<(), SaleError> {
    let searching = store.threads().run(search(store.clone()));
    searching.await?
}

async fn search(store: Store) -> Result<(), SaleError> {
    let primary = || store.topology().owner(Slot::of(SEARCHED)).map(|node| node.address().to_owned());
    let (mut cursor, first_primary) = (0, primary());
    loop {
        let call = Call::script(&SEARCH, &[SEARCHED]).arg(cursor).arg(format!("{KEY_PREFIX}*"));
        let Some((next, keys)) = store.run::<Option<(u64, Vec<String>)>>(call, Ack::Primary).await? else {
            return Ok(());
        };
        // A cursor of `SCAN` means nothing to another server.
        if cursor != 0 && primary() != first_primary {
            return Err(SaleError::Unavailable("the catalog's primary has changed".into()));
        }
        for (key, id) in keys.iter().filter_map(|key| Some((key, key.strip_prefix(KEY_PREFIX)?.parse().ok()?))) {
            adopt(&store, key, &id).await?;
        }
        if next == 0 {
            return Ok(store.run(Call::script(&END_SEARCH, &[SEARCHED]), Ack::Barrier).await?);
        }
        cursor = next;
    }
}

async fn adopt(store: &Store, key: &str, id: &SinkId) -> Result<(), SaleError> {
    let Some(bytes) = store.run::<Option<Vec<u8>>>(Call::plain("GET", key), Ack::Barrier).await? else { return Ok(()) };
    let damaged = |_| SaleError::Unreadable(format!("the webhook's place {key} is damaged; mend or delete that key"));
    let Stored { cursors, undelivered } = serde_json::from_slice(&bytes).map_err(damaged)?;
    let place = Place { cursors: decode_cursors(cursors), undelivered };
    Ok(store.run(place.push_to(id.call(&ADOPT, &[key])), Ack::Barrier).await?)
}
