//! What one server says about itself and its cluster.

use std::ops::RangeInclusive;

use super::{Node, Slot, StoreError};

/// The reply to `INFO`.
pub struct Info(String);

impl Info {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
    }

    /// The replicas with a link to this server: those in step, and those still in a full sync.
    fn linked_replicas(&self) -> (u32, u32) {
        let links = || self.0.lines().filter(|line| line.starts_with("slave") && line.contains(",state="));
        let online = links().filter(|line| line.contains(",state=online")).count();
        (online as u32, (links().count() - online) as u32)
    }
}

/// A primary and the slots that it is said to serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub host: String,
    pub port: u16,
    /// Rises at each failover and slot move, which tells a fresh claim from a stale one.
    pub epoch: u64,
    pub slots: Vec<RangeInclusive<u16>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Cluster(Vec<Claim>),
    Single { is_primary: bool },
}

/// A primary's replicas, as that primary sees them.
#[derive(Clone, Copy, Debug)]
pub struct Replicas {
    pub online: u32,
    pub syncing: u32,
    /// Those that the cluster has not marked failed; `None` outside a cluster.
    pub not_failed: Option<u32>,
}

pub struct View {
    pub layout: Layout,
    /// `None` if the server is itself a replica.
    pub replicas: Option<Replicas>,
}

impl View {
    pub async fn of(node: &Node) -> Result<Self, StoreError> {
        let info = node.info(&["replication", "cluster"]).await?;
        let (online, syncing) = info.linked_replicas();
        if info.get("cluster_enabled") != Some("1") {
            let is_primary = info.get("role") == Some("master");
            let replicas = is_primary.then_some(Replicas { online, syncing, not_failed: None });
            return Ok(Self { layout: Layout::Single { is_primary }, replicas });
        }
        let nodes = node.ask_text("CLUSTER", &["NODES"]).await?;
        Ok(Self::of_cluster(&nodes, node.address(), online, syncing))
    }

    fn of_cluster(nodes: &str, own_address: &str, online: u32, syncing: u32) -> Self {
        let members: Vec<Member> = nodes.lines().filter_map(Member::parse).collect();
        let mut claims: Vec<Claim> = members.iter().filter_map(|member| member.claim(own_address)).collect();
        claims.sort_by_key(|claim| *claim.slots[0].start());
        let myself = members.iter().find(|member| member.is("myself") && member.is("master"));
        let replicas = myself.map(|myself| {
            let mine = members.iter().filter(|member| member.primary == myself.id && !member.is("fail"));
            Replicas { online, syncing, not_failed: Some(mine.count() as u32) }
        });
        Self { layout: Layout::Cluster(claims), replicas }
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
        let slots = slots.iter().filter_map(range).collect();
        Some(Self { id, address, flags, primary, epoch: epoch.parse().ok()?, slots })
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.split(',').any(|own| own == flag)
    }

    fn claim(&self, own_address: &str) -> Option<Claim> {
        let (host, port) = self.address.split('@').next()?.rsplit_once(':')?;
        // A server that has met no other does not know its own address.
        let host = if host.is_empty() && self.is("myself") { own_address.rsplit_once(':')?.0 } else { host };
        let claim = Claim { host: host.into(), port: port.parse().ok()?, epoch: self.epoch, slots: self.slots.clone() };
        (!host.is_empty() && !claim.slots.is_empty()).then_some(claim)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_nodes_gives_the_claims_and_the_replicas_that_have_not_failed() {
        let nodes = "\
            b 10.0.0.2:7001@17001,host-b master - 0 1 2 connected 100-16383\n\
            a :7000@17000 myself,master - 0 0 5 connected 0-98 99 [99->-b]\n\
            c 10.0.0.3:7002@17002 slave,fail? a 0 1 5 disconnected\n\
            d 10.0.0.4:7003@17003 slave,fail a 0 1 5 disconnected\n\
            e 10.0.0.5:7004@17004 slave b 0 1 2 connected\n";
        let view = View::of_cluster(nodes, "redis-a:7000", 0, 0);
        let claims = vec![
            Claim { host: "redis-a".into(), port: 7000, epoch: 5, slots: vec![0..=98, 99..=99] },
            Claim { host: "10.0.0.2".into(), port: 7001, epoch: 2, slots: vec![100..=16383] },
        ];
        assert_eq!(view.layout, Layout::Cluster(claims));
        assert_eq!(view.replicas.unwrap().not_failed, Some(1));
    }
}
