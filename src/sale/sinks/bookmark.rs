//! Opening and saving a webhook's place.
//!
//! The lock only keeps two sinks from posting at once. Safety rests on the stamp: whoever opens the
//! place gets a new one, and a save counts only if it shows that stamp and a higher number than the last.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;
use std::time::Duration;

use rand::RngExt;
use tokio::time::Instant;

use super::entry::{self, Entry, FORMAT};
use super::place::{self, CursorChanges, Message, Place};
use super::{SinkId, SinkView, Sinks, script, succession, text_or_empty};
use crate::lock::RedisLock;
use crate::random;
use crate::sale::deadline::WRITE_LIFETIME;
use crate::sale::error::SaleError;
use crate::store::{Ack, Script, Store};

static OPEN: LazyLock<Script> = LazyLock::new(|| script(include_str!("open.lua")));
static SAVE: LazyLock<Script> = LazyLock::new(|| script(include_str!("save.lua")));

/// How long a dead sink keeps the next from taking over.
const LEASE: Duration = Duration::from_secs(2);

pub struct Bookmark {
    pub lock: RedisLock<()>,
    id: SinkId,
    target: String,
    sinks: Sinks,
    made_at: Instant,
}

/// Where a URL begins that has no place yet.
pub enum Beginning {
    /// Where the furthest-behind webhook stands, which then retires. If there is none, at the start.
    AsSuccessor,
    At(Place),
}

pub struct Opened {
    pub claim: Claim,
    pub place: Place,
    /// The webhook that this one has just taken over from.
    pub predecessor: Option<SinkView>,
}

/// The right to save a place, until somebody opens it again.
pub struct Claim {
    store: Store,
    id: SinkId,
    target: String,
    stamp: String,
    /// The numbers of the last save that was sent, and of the last that Redis confirmed.
    sent: u64,
    confirmed: u64,
}

impl Sinks {
    /// `target` is all of the URL that may be shown.
    pub fn bookmark(&self, url: &str, target: &str) -> Bookmark {
        let id = SinkId::of(url);
        let lock = self.catalog.resources.locks.lock(&(id.entry_key() + ":lock")).expect("the key has a hash tag");
        Bookmark {
            lock: lock.with_lease(LEASE),
            id,
            target: target.into(),
            sinks: self.clone(),
            made_at: Instant::now(),
        }
    }
}

impl Bookmark {
    pub async fn has_a_place(&self) -> Result<bool, SaleError> {
        let all = entry::read_all(&self.sinks.catalog.resources.store).await?;
        Ok(all.iter().any(|entry| entry.id == self.id && entry.has_a_place))
    }

    /// Stores a first place before it is used, so deletions wait for this sink from now on. `remembered` are
    /// the events that this sink last had to deliver, which an older copy of its place may lack.
    pub async fn open(&self, beginning: &Beginning, remembered: &[Message]) -> Result<Opened, SaleError> {
        let (catalog, store) = (&self.sinks.catalog, &self.sinks.catalog.resources.store);
        let remembered = self.orphans_among(remembered).await?;
        catalog.refresh().await?;
        let mut others = entry::read_all(store).await?;
        let own = others.extract_if(.., |entry| entry.id == self.id).find(|own| own.has_a_place);
        if let Some(Entry { format, .. }) = own.as_ref().filter(|own| own.format != FORMAT) {
            let cause = format!("the webhook's place has format {format}, and this seckill reads format {FORMAT}");
            return Err(SaleError::Unreadable(cause));
        }
        for old in others.iter().filter(|other| other.was_replaced() && !other.was_seen_this_week()) {
            self.sinks.forget(&old.id).await?;
        }

        let is_back = own.as_ref().is_some_and(|own| self.was_made_after_the_succession_of(own));
        let predecessor = match beginning {
            Beginning::AsSuccessor if own.as_ref().is_none_or(|own| is_back && own.was_replaced()) => {
                succession::furthest_behind(catalog, &others).await?
            }
            _ => None,
        };
        let its_keys: Vec<String> =
            predecessor.iter().flat_map(|it| [it.id.entry_key(), it.id.cursors_key()]).collect();
        let call = self.id.call(&OPEN, &its_keys.iter().map(String::as_str).collect::<Vec<_>>()).arg(&self.target);
        let call = call.arg(random::draw(RngExt::random::<u64>)).arg(is_back);
        let call = call.arg(text_or_empty(predecessor.map(|it| &it.id)));
        let call =
            if let Beginning::At(first) = beginning { first.push_to(call) } else { Place::default().push_to(call) };
        let (stamp, undelivered, inherited, cursors, has_succeeded): (_, Vec<u8>, Vec<u8>, _, bool) =
            store.run(call.with_deadline(Instant::now() + WRITE_LIFETIME), Ack::Barrier).await?;

        let inherited = [place::decode_messages(&inherited)?, remembered].concat();
        let undelivered = self.join(place::decode_messages(&undelivered)?, inherited).await?;
        let (id, target) = (self.id.clone(), self.target.clone());
        Ok(Opened {
            claim: Claim { store: store.clone(), id, target, stamp, sent: 0, confirmed: 0 },
            place: Place { cursors: place::decode_cursors(cursors), undelivered },
            predecessor: predecessor.filter(|_| has_succeeded).map(Entry::view),
        })
    }

    /// The events of deleted products, which no sink can read again.
    pub async fn orphans_among(&self, messages: &[Message]) -> Result<Vec<Message>, SaleError> {
        if !messages.is_empty() {
            self.sinks.catalog.check_not_just_flushed(Instant::now()).await?;
        }
        self.join(Vec::new(), messages.into()).await
    }

    /// If so, somebody wants this URL again. A standby from before the succession is only a leftover.
    fn was_made_after_the_succession_of(&self, own: &Entry) -> bool {
        own.succeeded_at.is_some_and(|at| at.plus_millis(self.made_at.elapsed().as_millis() as i64) <= own.now)
    }

    /// A URL that comes back goes on from its own cursors, which lead to all that it missed but the events
    /// of products deleted meanwhile. Those it takes from what the other webhook had not delivered.
    async fn join(&self, mut own: Vec<Message>, inherited: Vec<Message>) -> Result<Vec<Message>, SaleError> {
        let mut was_deleted = HashMap::new();
        let mut seen: HashSet<_> = own.iter().map(|message| (message.order, message.version)).collect();
        for message in inherited {
            let creation = message.order.creation;
            let is_gone = match was_deleted.get(&creation) {
                Some(is_gone) => *is_gone,
                None => self.sinks.was_deleted(creation).await?,
            };
            was_deleted.insert(creation, is_gone);
            if is_gone && seen.insert((message.order, message.version)) {
                own.push(message);
            }
        }
        own.sort_by_key(|message| message.version);
        Ok(own)
    }
}

impl Claim {
    /// `cursors` and `undelivered` must have every change since the last save that gave `Ok(true)`.
    /// `Ok(false)` means that the place must be opened again.
    pub async fn save(
        &mut self,
        cursors: &CursorChanges,
        undelivered: Option<&[Message]>,
        lag: Option<u64>,
    ) -> Result<bool, SaleError> {
        self.sent += 1;
        let call = self.id.call(&SAVE, &[]).arg((&self.target, &self.stamp, self.confirmed, self.sent));
        let call = call.arg(text_or_empty(lag)).arg(undelivered.is_some());
        let call = place::push_cursors(call.arg(place::encode_messages(undelivered.unwrap_or_default())), cursors);
        let is_saved = self.store.run(call, Ack::Barrier).await.map_err(SaleError::of_write)?;
        if is_saved {
            self.confirmed = self.sent;
        }
        Ok(is_saved)
    }
}
