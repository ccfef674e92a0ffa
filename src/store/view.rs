//! What one server says about itself and its cluster.

use std::ops::RangeInclusive;

use super::replicas::Marks;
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

    fn replicas(&self) -> Replicas {
        let link = |line: &str| {
            let fields = line.strip_prefix("slave")?.split_once(':')?.1;
            let field = |name: &str| fields.split(',').find_map(|field| field.strip_prefix(name));
            Some((format!("{}:{}", field("ip=")?, field("port=")?), field("state=")? == "online"))
        };
        let (linked, is_online): (Vec<String>, Vec<bool>) = self.0.lines().filter_map(link).unzip();
        let online = is_online.into_iter().filter(|is_online| *is_online).count() as u32;
        Replicas { online, syncing: linked.len() as u32 - online, linked, marks: Marks::Nobody }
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
#[derive(Debug)]
pub struct Replicas {
    pub online: u32,
    /// Still in a full sync.
    pub syncing: u32,
    /// The addresses of both kinds.
    pub linked: Vec<String>,
    pub marks: Marks,
}

pub struct View {
    pub layout: Layout,
    /// `None` if the server is itself a replica.
    pub replicas: Option<Replicas>,
}

impl View {
    pub async fn of(node: &Node) -> Result<Self, StoreError> {
        let info = node.info(&["replication", "cluster"]).await?;
        if info.get("cluster_enabled") != Some("1") {
            let is_primary = info.get("role") == Some("master");
            let replicas = is_primary.then(|| info.replicas());
            return Ok(Self { layout: Layout::Single { is_primary }, replicas });
        }
        let nodes = node.ask_text("CLUSTER", &["NODES"]).await?;
        Ok(Self::of_cluster(&nodes, &info, node.address(), node.uses_tls))
    }

    fn of_cluster(nodes: &str, info: &Info, own_address: &str, by_name: bool) -> Self {
        let members: Vec<Member> = nodes.lines().filter_map(Member::parse).collect();
        let mut claims: Vec<Claim> = members.iter().filter_map(|member| member.claim(own_address, by_name)).collect();
        claims.sort_by_key(|claim| *claim.slots[0].start());
        let myself = members.iter().find(|member| member.is("myself") && member.is("master"));
        let replicas = myself.map(|myself| {
            let mine = || members.iter().filter(|member| member.primary == myself.id);
            let failed = mine().filter(|member| member.is("fail")).count() as u32;
            let seen = info.replicas();
            // A replica can be in step for seconds before gossip tells whose it is.
            let not_failed = (mine().count() as u32).max(seen.online) - failed;
            Replicas { marks: Marks::NotFailed(not_failed), ..seen }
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

    /// `by_name` prefers an announced host name, which is what a certificate usually has.
    fn claim(&self, own_address: &str, by_name: bool) -> Option<Claim> {
        let (host, port) = self.address.split('@').next()?.rsplit_once(':')?;
        let host = self.address.split(',').nth(1).filter(|name| by_name && !name.is_empty()).unwrap_or(host);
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
        let view = View::of_cluster(nodes, &Info::new(String::new()), "redis-a:7000", true);
        let claims = vec![
            Claim { host: "redis-a".into(), port: 7000, epoch: 5, slots: vec![0..=98, 99..=99] },
            Claim { host: "host-b".into(), port: 7001, epoch: 2, slots: vec![100..=16383] },
        ];
        assert_eq!(view.layout, Layout::Cluster(claims));
        assert_eq!(view.replicas.unwrap().marks, Marks::NotFailed(1));
    }

    #[test]
    fn a_replica_in_step_counts_before_gossip_has_assigned_it() {
        let nodes = "a 10.0.0.1:7000@17000 myself,master - 0 0 1 connected 0-16383\nb 10.0.0.2:7001@17001 slave - 0 1 0 connected";
        let info = Info::new("slave0:ip=10.0.0.2,port=7001,state=online,offset=28,lag=0".into());
        assert_eq!(View::of_cluster(nodes, &info, "a:7000", false).replicas.unwrap().marks, Marks::NotFailed(1));
    }
}
