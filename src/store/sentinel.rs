//! What the Sentinels say: which server is the primary, and which replicas have failed.

use std::collections::{BTreeSet, HashMap};

use redis::{ConnectionInfo, Pipeline, RedisConnectionInfo, Value};

use super::StoreError;
use super::pool::Pool;

type Fields = HashMap<String, String>;

pub struct Sentinel {
    /// With the URL's credentials, and with none: they are the data servers', and a Sentinel
    /// that has no password refuses one.
    ways_in: [Pool; 2],
    address: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opinion {
    pub primary: (String, u16),
    /// Rises at each failover.
    pub epoch: u64,
    pub replicas: BTreeSet<String>,
    pub failed: BTreeSet<String>,
}

impl Sentinel {
    pub fn new(server: &ConnectionInfo) -> Self {
        let with = |settings| Pool::new(&server.clone().set_redis_settings(settings), 1);
        let ways_in = [with(server.redis_settings().clone().set_db(0)), with(RedisConnectionInfo::default())];
        Self { ways_in, address: server.addr().to_string() }
    }

    pub async fn opinion(&mut self, master: &str) -> Result<Opinion, StoreError> {
        let opinion = self.ask(master).await;
        if opinion.is_ok() {
            return opinion;
        }
        self.ways_in.swap(0, 1);
        self.ask(master).await.inspect_err(|_| self.ways_in.swap(0, 1)).or(opinion)
    }

    async fn ask(&self, master: &str) -> Result<Opinion, StoreError> {
        let mut questions = Pipeline::new();
        for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS"] {
            questions.cmd("SENTINEL").arg(question).arg(master);
        }
        let replies = Value::Array(self.ways_in[0].send(&questions).await?).extract_error();
        let (about, primary, replicas): (Fields, (String, u16), Vec<Fields>) =
            replies.and_then(|replies| Ok(redis::from_redis_value(replies)?)).map_err(|error| {
                StoreError::not_applied(format!("the Sentinel at {} did not name `{master}`: {error}", self.address))
            })?;

        let field = |fields: &Fields, name: &str| fields.get(name).cloned().unwrap_or_default();
        let addresses = |wanted: &dyn Fn(&Fields) -> bool| {
            let chosen = replicas.iter().filter(|replica| wanted(replica));
            chosen.map(|replica| format!("{}:{}", field(replica, "ip"), field(replica, "port"))).collect()
        };
        Ok(Opinion {
            epoch: field(&about, "config-epoch").parse().unwrap_or(0),
            // One that has never answered, such as the primary just replaced, cannot be promoted.
            replicas: addresses(&|replica| !field(replica, "runid").is_empty()),
            failed: addresses(&|replica| field(replica, "flags").contains("s_down")),
            primary,
        })
    }
}

/// Each listed Sentinel's latest opinion, or why it has none.
#[derive(Default)]
pub struct Opinions(pub Vec<Option<Result<Opinion, StoreError>>>);

impl Opinions {
    fn heard(&self) -> impl Iterator<Item = &Opinion> {
        self.0.iter().flatten().flatten()
    }

    pub fn primary(&self) -> Option<&(String, u16)> {
        self.heard().max_by_key(|opinion| opinion.epoch).map(|opinion| &opinion.primary)
    }

    pub fn failure(&self) -> Option<StoreError> {
        self.0.iter().flatten().find_map(|opinion| opinion.clone().err())
    }

    /// How many replicas of the primary at `own` have not failed; `None` with no majority to say.
    /// It takes a majority to fail one, or a Sentinel cut off with a deposed primary could.
    pub fn not_failed(&self, own: &str, linked: &[String]) -> Option<u32> {
        let is_majority = |count: usize| 2 * count > self.0.len();
        let about_own = || self.heard().filter(|opinion| format!("{}:{}", opinion.primary.0, opinion.primary.1) == own);
        let known: BTreeSet<&String> = about_own().flat_map(|opinion| &opinion.replicas).chain(linked).collect();
        let has_failed =
            |replica: &String| is_majority(about_own().filter(|opinion| opinion.failed.contains(replica)).count());
        let count = known.into_iter().filter(|replica| *replica != own && !has_failed(replica)).count();
        is_majority(about_own().count()).then_some(count as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opinion(primary: u16, epoch: u64, failed: bool) -> Option<Result<Opinion, StoreError>> {
        let replicas = BTreeSet::from(["r:1".to_owned()]);
        let failed = if failed { replicas.clone() } else { BTreeSet::new() };
        Some(Ok(Opinion { primary: ("p".into(), primary), epoch, replicas, failed }))
    }

    #[test]
    fn it_takes_a_majority_of_the_listed_sentinels_to_fail_a_replica() {
        let count = |opinions| Opinions(opinions).not_failed("p:1", &[]);
        assert_eq!(count(vec![opinion(1, 0, true), opinion(1, 0, false), None]), Some(1));
        assert_eq!(count(vec![opinion(1, 0, true), opinion(1, 0, true), None]), Some(0));
        assert_eq!(count(vec![opinion(1, 0, true), None, None]), None);
    }

    #[test]
    fn the_latest_failover_outranks_a_majority_that_has_not_heard_of_it() {
        let opinions = Opinions(vec![opinion(1, 0, false), opinion(2, 1, false), opinion(1, 0, false)]);
        assert_eq!(opinions.primary(), Some(&("p".into(), 2)));
    }
}
