//! Comparing a segment with what this instance has seen, and putting back the commits that it lacks.

use std::sync::{Arc, LazyLock};

use rand::RngExt;
use redis::Value;

use super::guard::guarded_write;
use super::keys::key_of;
use super::packer::pack_commit;
use super::{Stored, codec};
use crate::ledger::Mark;
use crate::random;
use crate::sale::error::SaleError;
use crate::sale::terms::FORMAT;
use crate::sale::witness::Commit;
use crate::store::{Ack, Call, Script, Store};

static COMPARE: LazyLock<Script> = LazyLock::new(|| even_when_full(include_str!("compare.lua")));
static REPLAY: LazyLock<Script> = LazyLock::new(|| even_when_full(include_str!("replay.lua")));
static CREATE_AGAIN: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("create_again.lua")));

/// In one call, so that it neither holds up Redis nor passes the limit of Lua's `unpack`.
const MOST_OFFERS: usize = 500;
const MOST_OFFERED_BYTES: usize = 512 * 1024;

fn even_when_full(source: &str) -> Script {
    Script::new(format!("#!lua flags=allow-oom\n{}", guarded_write(source)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Whole,
    /// An objection stands.
    Short,
    /// It has some of its keys, and lacks others.
    Damaged,
    /// Nothing is left of it, and nobody has objected.
    Missing,
}

/// What a comparison found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub condition: Condition,
    /// Empty if it has no counters.
    pub mark: Mark,
    /// The furthest mark of all who object.
    pub wanted: Mark,
    pub objection: String,
    /// 0 if it has no rules.
    pub rules_version: u64,
}

impl Stored {
    /// Objects if the segment has less than this instance has seen. Otherwise it lifts the objection that is named, once
    /// that has been met.
    pub fn compare_call(&self, objection_to_lift: &str) -> Call {
        let [offers, lock] = ["offers", "lock"].map(|name| key_of(&self.blueprint, self.index, name));
        let call = Call::script(&COMPARE, &[&self.keys.all()[..], &[&offers, &lock]].concat());
        self.with_mark(call).arg((FORMAT, random::draw(RngExt::random::<u64>), objection_to_lift))
    }

    pub fn finding_of(&self, reply: Value, ack: Ack) -> Result<Finding, SaleError> {
        let (condition, mark, wanted, objection, rules_version): (String, Value, Value, _, _) = codec::parse(reply)?;
        let condition = match condition.as_str() {
            "whole" => Condition::Whole,
            "short" => Condition::Short,
            "damaged" => Condition::Damaged,
            _ => Condition::Missing,
        };
        let (mark, wanted) = (codec::decode_mark(&mark)?, codec::decode_mark(&wanted)?);
        if condition == Condition::Whole && ack == Ack::Barrier && !self.seen().note(&mark) {
            return Err(self.forgotten());
        }
        Ok(Finding { condition, mark, wanted, objection, rules_version })
    }

    /// The call that gives the segment this instance's rules, if Redis has lost them.
    pub fn call_to_mend_rules(&self, finding: &Finding) -> Option<Call> {
        let is_behind = |version| (1..version).contains(&finding.rules_version) && !planted!("lost-rules-stay-lost");
        self.rules.get(|rules| is_behind(rules.version).then(|| self.set_rules_call(rules)))
    }

    /// Hands Redis each commit of this instance that the objection wants.
    pub async fn offer_commits(&self, store: &Store, Finding { mark, wanted, .. }: &Finding) -> Result<(), SaleError> {
        let mut commits = self.witness.journal.commits_of(self.blueprint.edition(), self.index);
        // The journal also has commits that a failover undid before anybody was told of them.
        let is_wanted = |after: &Mark| wanted.includes(after) || planted!("unwanted-commits-come-back");
        commits
            .retain(|commit| wanted.commits().is_some() && is_wanted(&commit.after) && !mark.includes(&commit.after));

        if mark.is_empty() {
            let is_the_first = |commit: &Arc<Commit>| commit.before.ends_with(Mark::FIRST_TERM.as_bytes());
            if wanted.is_of_a_new_segment() || commits.first().is_some_and(is_the_first) {
                let call = Call::script(&CREATE_AGAIN, &self.keys.all());
                store.run::<()>(self.rules.get(|rules| self.with_opening(call, rules)), Ack::Primary).await?;
            }
        }
        let mut rest = &commits[..];
        while !rest.is_empty() {
            let bytes_before = rest.iter().scan(0, |bytes, it| Some(std::mem::replace(bytes, *bytes + it.size())));
            let count = bytes_before.take(MOST_OFFERS).take_while(|bytes| *bytes < MOST_OFFERED_BYTES).count();
            self.replay(store, rest.split_off(..count).expect("they were just counted")).await?;
        }
        Ok(())
    }

    /// Offers these commits, and applies some of all that are on offer. Returns how many.
    pub async fn replay(&self, store: &Store, offers: &[Arc<Commit>]) -> Result<u64, SaleError> {
        let key = key_of(&self.blueprint, self.index, "offers");
        let call = Call::script(&REPLAY, &[&self.keys.all()[..], &[&key]].concat()).arg("");
        let call = offers.iter().fold(call, |call, commit| call.arg(&commit.before[..]).arg(pack_commit(commit)));
        Ok(store.run(call, Ack::Primary).await?)
    }
}
