//! What one server says about itself and its cluster.

use std::ops::RangeInclusive;
use std::sync::Arc;

use redis::Pipeline;
use tokio::time::Instant;

use super::info::Info;
use super::replicas::{FailureDetector, Replicas};
use super::{Node, ServerId, Slot, StoreError};

/// A primary and the slots that it is said to serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    pub host: String,
    pub port: u16,
    /// Rises at each failover and slot move, which tells a fresh report from a stale one.
    pub epoch: u64,
    pub slots: Vec<RangeInclusive<u16>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Cluster(Vec<Shard>),
    Single { is_primary: bool },
}

pub struct View {
    pub layout: Layout,
    /// `None` if the server is itself a replica.
    pub replicas: Option<Replicas>,
    /// The slots that it is handing to another primary.
    pub migrating: Vec<Slot>,
    /// `None` for a replica.
    pub server: Option<ServerId>,
    /// Its `maxmemory-policy`, if that may evict keys that have no expiry.
    pub evicts_by: Option<Arc<str>>,
    /// Its clock in ms, just before `read_at`.
    pub clock: i64,
    pub read_at: Instant,
}

impl View {
    pub async fn of(node: &Node) -> Result<Self, StoreError> {
        let sections = ["server", "replication", "cluster", "persistence", "memory"];
        let (info, (seconds, microseconds)): (String, (i64, i64)) =
            node.ask(Pipeline::new().cmd("INFO").arg(&sections).cmd("TIME")).await?;
        let info = Info(info);
        if info.get("loading") == Some("1") {
            return Err(StoreError::not_applied(format!("Redis at {} is LOADING its data", node.address())));
        }
        let view = Self::of_single(&info, seconds * 1_000 + microseconds / 1_000);
        if info.get("cluster_enabled") != Some("1") {
            return Ok(view);
        }
        let (nodes,): (String,) = node.ask(Pipeline::new().cmd("CLUSTER").arg("NODES")).await?;
        Ok(view.in_cluster(&nodes, node.address(), node.uses_tls))
    }

    fn of_single(info: &Info, clock: i64) -> Self {
        let (linked, is_online): (Vec<String>, Vec<bool>) = info.replica_links().unzip();
        let online = is_online.into_iter().filter(|is_online| *is_online).count() as u32;
        let is_primary = info.get("role") == Some("master");
        let replicas = Replicas { online, syncing: linked.len() as u32 - online, linked, ..Replicas::default() };
        Self {
            layout: Layout::Single { is_primary },
            replicas: is_primary.then_some(replicas),
            migrating: Vec::new(),
            server: ServerId::of(info),
            evicts_by: info.get("maxmemory_policy").filter(|policy| policy.starts_with("allkeys-")).map(Into::into),
            clock,
            read_at: Instant::now(),
        }
    }

    fn in_cluster(self, nodes: &str, own_address: &str, by_name: bool) -> Self {
        let members: Vec<Member> = nodes.lines().filter_map(Member::parse).collect();
        let mut shards: Vec<Shard> = members.iter().filter_map(|member| member.shard(own_address, by_name)).collect();
        shards.sort_by_key(|shard| *shard.slots[0].start());
        let myself = members.iter().find(|member| member.is("myself") && member.is("master"));
        // Should the role have changed between the two questions, it counts as a replica until the next poll.
        let replicas = myself.zip(self.replicas).map(|(myself, seen)| myself.judge_replicas(&members, seen));
        let migrating = myself.map(|myself| myself.migrating.clone()).unwrap_or_default();
        Self { layout: Layout::Cluster(shards), replicas, migrating, ..self }
    }
}

/// A line of `CLUSTER NODES`.
struct Member<'a> {
    id: &'a str,
    address: &'a str,
    flags: &'a str,
    primary: &'a str,
    epoch: u64,
    slots: Vec<RangeInclusive<u16>>,
    migrating: Vec<Slot>,
}

impl<'a> Member<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [id, address, flags, primary, _ping, _pong, epoch, _link, slots @ ..] = words.as_slice() else {
            return None;
        };
        // A slot on the move is listed once more, in brackets, and that does not parse.
        let range = |word: &&str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let last = last.parse().ok().filter(|last: &u16| usize::from(*last) < Slot::COUNT)?;
            Some(first.parse().ok()?..=last)
        };
        let migrating = |word: &&str| word.strip_prefix('[')?.split_once("->-")?.0.parse().ok().map(Slot);
        let (migrating, slots) =
            (slots.iter().filter_map(migrating).collect(), slots.iter().filter_map(range).collect());
        Some(Self { id, address, flags, primary, epoch: epoch.parse().ok()?, slots, migrating })
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.split(',').any(|own| own == flag)
    }

    /// Adds the cluster's word on this primary's replicas to what its links show.
    fn judge_replicas(&self, members: &[Self], seen: Replicas) -> Replicas {
        // The only primary is the whole quorum, so its suspicion is the cluster's decision. Redis
        // says so itself from 7.2.5 on.
        let is_the_only_voter = members.iter().all(|member| member.id == self.id || member.slots.is_empty());
        let has_failed = |replica: &Self| replica.is("fail") || (is_the_only_voter && replica.is("fail?"));
        // `noaddr` means that another server answers at its address. Redis then stops pinging it,
        // and so never marks it failed.
        let own = members.iter().filter(|member| member.primary == self.id && !member.is("noaddr"));
        let (failed, expected): (Vec<&Self>, Vec<&Self>) = own.partition(|replica| has_failed(replica));
        // A replica can be in step for seconds before gossip tells whose it is.
        let not_failed = (expected.len() as u32).max(seen.online.saturating_sub(failed.len() as u32));
        let expected = expected.iter().filter_map(|replica| replica.address.split('@').next()).map(Into::into);
        Replicas { detector: FailureDetector::NotFailed(not_failed), expected: expected.collect(), ..seen }
    }

    /// `by_name` prefers an announced host name, which is what a certificate usually has.
    fn shard(&self, own_address: &str, by_name: bool) -> Option<Shard> {
        let (host, port) = self.address.split('@').next()?.rsplit_once(':')?;
        let host = self.address.split(',').nth(1).filter(|name| by_name && !name.is_empty()).unwrap_or(host);
        // A server that has met no other does not know its own address.
        let host = if host.is_empty() && self.is("myself") { own_address.rsplit_once(':')?.0 } else { host };
        let shard = Shard { host: host.into(), port: port.parse().ok()?, epoch: self.epoch, slots: self.slots.clone() };
        (!host.is_empty() && !shard.slots.is_empty()).then_some(shard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(nodes: &str, links: &str) -> View {
        View::of_single(&Info(format!("# Replication\nrole:master\n{links}")), 0).in_cluster(
            nodes,
            "redis-a:7000",
            true,
        )
    }

    #[test]
    fn cluster_nodes_gives_the_shards_and_the_replicas_that_have_not_failed() {
        let nodes = "\
            b 10.0.0.2:7001@17001,host-b master - 0 1 2 connected 100-16383\n\
            a :7000@17000 myself,master - 0 0 5 connected 0-98 99 [99->-b] [100-<-b]\n\
            c 10.0.0.3:7002@17002 slave,fail? a 0 1 5 disconnected\n\
            d 10.0.0.4:7003@17003 slave,fail a 0 1 5 disconnected\n\
            e 10.0.0.5:7004@17004 slave b 0 1 2 connected\n\
            f :0@0 slave,noaddr a 0 1 5 disconnected\n";
        let view = view(nodes, "");
        let shards = vec![
            Shard { host: "redis-a".into(), port: 7000, epoch: 5, slots: vec![0..=98, 99..=99] },
            Shard { host: "host-b".into(), port: 7001, epoch: 2, slots: vec![100..=16383] },
        ];
        assert_eq!((view.layout, view.migrating), (Layout::Cluster(shards), vec![Slot(99)]));
        assert_eq!(view.replicas.unwrap().detector, FailureDetector::NotFailed(1));
    }

    #[test]
    fn a_replica_in_step_counts_before_gossip_has_assigned_it() {
        let nodes = "a 10.0.0.1:7000@17000 myself,master - 0 0 1 connected 0-16383\nb 10.0.0.2:7001@17001 slave - 0 1 0 connected";
        let links = "slave0:ip=10.0.0.2,port=7001,state=online,offset=28,lag=0";
        assert_eq!(view(nodes, links).replicas.unwrap().detector, FailureDetector::NotFailed(1));
    }

    #[test]
    fn the_only_primary_of_a_cluster_needs_no_second_opinion() {
        let nodes = "a 10.0.0.1:7000@17000 myself,master - 0 0 1 connected 0-16383\nb 10.0.0.2:7001@17001 slave,fail? a 0 1 1 disconnected";
        assert_eq!(view(nodes, "").replicas.unwrap().detector, FailureDetector::NotFailed(0));
    }
}
