//! What one server's polls add up to over time.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::node::Status;
use super::replicas::{ReplicaCount, Replicas};
use super::view::View;
use super::{Node, ServerId, StoreError};

/// A slot's move, or a wait for a replica, that lasts longer than this needs an operator.
const STUCK_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Poller {
    count: ReplicaCount,
    was_down: bool,
    /// At the last poll that was answered.
    last_server: Option<Option<ServerId>>,
    migrations: Stuck<u16>,
    absent_replicas: Stuck<String>,
}

impl Poller {
    pub async fn look(&mut self, node: &Node) -> Result<View, StoreError> {
        let view = match View::of(node).await {
            // A poll whose connection was cut asks again before it declares the server down.
            Err(StoreError::Unknown(_)) if !self.was_down => View::of(node).await,
            view => view,
        };
        match &view {
            Ok(_) if self.was_down => tracing::info!(node = node.address(), "Redis answers again"),
            Err(error) if !self.was_down => tracing::warn!("{error}"),
            _ => {}
        }
        self.was_down = view.is_err();
        // Another server may be behind the address now, while some connections still lead to the old one.
        if let Ok(View { server, .. }) = &view
            && self.last_server.replace(server.clone()).is_some_and(|last| last != *server)
        {
            node.disconnect();
        }
        view
    }

    pub fn status(&mut self, address: &str, view: &Result<View, StoreError>) -> Status {
        let view = match view {
            Ok(view) => view,
            Err(error) => return Status::without_answer(Some(Err(StoreError::not_applied(error)))),
        };
        if view.replicas.is_none() {
            // Should this replica be promoted, it takes no call until its own count is known.
            self.count = ReplicaCount::default();
        }
        for slot in self.migrations.observe(view.migrating.iter().map(|slot| slot.0)) {
            tracing::warn!(
                "slot {slot} has been moving away from Redis at {address} for {STUCK_AFTER:?}, and what is in it is \
                unavailable until the move ends; if its tool has died, run `redis-cli --cluster fix`"
            );
        }
        Status {
            health: view.replicas.as_ref().map(|seen| self.count_replicas(address, seen)),
            server: view.server.clone().filter(|_| view.replicas.is_some()),
            polled_at: view.read_at,
            clock: view.clock,
            evicts_by: view.evicts_by.clone(),
            migrating: view.migrating.iter().map(|slot| (*slot, self.migrations.is_stuck(&slot.0))).collect(),
        }
    }

    fn count_replicas(&mut self, address: &str, seen: &Replicas) -> Result<u32, StoreError> {
        let count = self.count.observe(seen, Instant::now());
        let count =
            count.ok_or_else(|| StoreError::not_applied(format!("too few Sentinels name {address} as the primary")))?;
        let absent = seen.expected.iter().filter(|replica| seen.online < count && !seen.linked.contains(replica));
        for replica in self.absent_replicas.observe(absent.cloned()) {
            tracing::warn!(
                "writes to Redis at {address} cannot be confirmed: its replica {replica} has had no link for \
                {STUCK_AFTER:?} and is not marked failed. Bring it back, or bring back a majority of the primaries \
                or Sentinels, or remove it with `CLUSTER FORGET` or `SENTINEL RESET`"
            );
        }
        Ok(count)
    }
}

/// Notices what stays in a set for too long. Each member has its first sighting, and whether it is stuck.
#[derive(Default)]
struct Stuck<T>(BTreeMap<T, (Instant, bool)>);

impl<T: Ord + Clone> Stuck<T> {
    /// Takes the set as it is now, and returns those that have just become stuck.
    fn observe(&mut self, members: impl Iterator<Item = T>) -> Vec<T> {
        let (before, mut newly_stuck) = (std::mem::take(&mut self.0), Vec::new());
        for member in members {
            let (since, was_stuck) = before.get(&member).copied().unwrap_or((Instant::now(), false));
            let is_stuck = since.elapsed() >= STUCK_AFTER;
            newly_stuck.extend((is_stuck && !was_stuck).then(|| member.clone()));
            self.0.insert(member, (since, is_stuck));
        }
        newly_stuck
    }

    fn is_stuck(&self, member: &T) -> bool {
        self.0.get(member).is_some_and(|(_, is_stuck)| *is_stuck)
    }
}
