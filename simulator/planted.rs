//! The bugs that the search must find. To add one, put a switch at the rule that it breaks, and its name here.
//!
//! In Rust a switch is `planted!("NAME")`. In Lua it is a comment, `-- planted NAME: OLD => NEW`, and the
//! model of Redis puts `NEW` for `OLD` in the line of code above it. A bug that has to get past two guards
//! has a switch at each.
//!
//! The number is a seed that found the bug, as `make planted-bugs` prints it. It only shortens the search, to that
//! seed's variations and its theme, so 0 will do.

use crate::run::Workload;

#[rustfmt::skip]
const IN_THE_SALE: &[(&str, u64)] = &[
    ("absent-means-deleted", 12_884_902_076), // An instance lets go of a product that Redis has only forgotten.
    ("any-change-fails-a-payment", 564), // A confirm's version conflicts with a change that left the items alone.
    ("any-read-is-witnessed", 8), // A mark counts as seen though it has not passed the barrier.
    ("audit-does-not-await-a-healing", 5_062_249), // An audit calls a segment missing that is about to be put back.
    ("audit-reads-sent-first", 8_589_934_653), // The audit reads what was sent before what was received.
    ("backup-cuts-through-a-transfer", 98_784_249_997), // A backup has a transfer's credit and not its debit.
    ("barrier-does-not-write", 344), // The barrier only reads, so its `WAIT` covers nothing.
    ("block-does-not-wait", 12_884_902_217), // A block answers before the other instances have heard of it.
    ("blocked-entry-is-served", 8_589_936_265), // A blocked user's entry gets units at its turn.
    ("blocks-are-not-put-back", 442), // A block that Redis has lost stays lost.
    ("calls-carry-no-mark", 444), // A call does not check that the segment has what its instance has seen.
    ("catalog-is-not-put-back", 188), // Only segments are healed.
    ("catalog-news-without-barrier", 7_388), // An instance takes one primary's word that a product is new, or unknown.
    ("catalog-swap-does-not-compare", 8_678), // A stale change of the catalog replaces a newer one.
    ("change-is-not-pinned", 300_318), // A change that is run again after an unknown commit can undo a later one.
    ("commit-does-not-wait", 12_884_901_888), // A commit or a debit is acknowledged before the replicas have it.
    ("commit-ignores-the-lock", 100_056), // A commit applies though its grant has ended.
    ("commit-ignores-the-rules", 167_503_724_668), // A commit applies under rules that have changed since its read.
    ("creation-overwrites", 30_064_771_316), // A slow creator resets a segment that is selling.
    ("credit-is-not-cumulative", 6), // A credit counts each time that it is delivered.
    ("cursor-is-judged-from-memory", 104_292), // An instance that cannot reach the catalog calls a newer creation's cursor invalid.
    ("debit-in-doubt-is-credited", 163_208_757_248), // A debit is credited though its commit was not confirmed.
    ("deletion-does-not-stop-sales", 52), // A deletion counts the orders while the sale goes on.
    ("deletion-does-not-wait-for-sinks", 42_949_673_556), // A deletion erases the events that were made while it stopped the sale.
    ("deletion-is-not-witnessed", 100_764), // A deleted product comes back with a snapshot.
    ("deletion-lets-orders-change", 103_079_215_700), // An order is confirmed or cancelled after the sinks were found to have all.
    ("doubt-outlasts-a-halt", 721_016), // A commit in doubt at a halt keeps its segment's queue from being answered.
    ("dropped-link-lowers-the-count", 8), // A deposed primary acknowledges writes, since its replicas have left.
    ("erasure-leaves-no-tombstone", 244), // A slow creator can bring back a segment of a deleted product.
    ("escrow-is-never-settled", 128_849_019_269), // Only the instance that began a transfer finishes it.
    ("escrow-settled-without-barrier", 566_935_687_896), // A debit is credited before it is durable.
    ("feed-without-barrier", 30_064_771_096), // The feed tells of changes that a failover can undo.
    ("flush-is-believed", 59_582), // An instance that has not heard of a product takes a flushed catalog's word.
    ("full-redis-refuses-payments", 8_589_934_609), // A full Redis refuses confirms and cancels too.
    ("gap-is-waited-on-for-ever", 55_834_574_928), // A product that cannot be healed is never halted.
    ("guess-does-not-wait", 0), // A guess is acknowledged before the replicas have it.
    ("guess-ignores-changed-orders", 4_294_967_409), // A guess does not check that an order or an account is as it was read.
    ("guess-ignores-the-clock", 103_600), // A guess commits however late it arrives.
    ("guess-ignores-the-lock", 21_474_836_605), // A guess commits between a holder's read and its commit.
    ("guess-ignores-the-rules", 157), // A guess commits under rules that have changed.
    ("guess-ignores-the-stock", 112), // A guess takes units that are not there.
    ("guess-in-doubt-is-settled-early", 4_294_967_746), // A buyer is refused while their lost guess can still arrive.
    ("guess-takes-all-for-new", 336), // A guess does not check that its buyers are new.
    ("halt-is-an-ordinary-change", 73_468), // Rules that Redis has lost can outrank a halt.
    ("halted-product-sells", 84), // The segments that are whole sell on after a halt.
    ("holds-are-not-announced", 2_400), // Only its own instance watches a hold.
    ("holds-are-not-swept", 0), // Nobody ends a hold that nobody touches.
    ("journal-keeps-only-acknowledged-commits", 4_294_967_592), // A commit whose `WAIT` fell short leaves a gap.
    ("late-acquire-revives-a-commit", 264), // A commit checks only the lock's owner, and a late acquire can grant that owner again.
    ("late-confirm-skips-the-account", 258), // A confirm that revives an order is decided without its user's account.
    ("late-save-counts", 101_620), // A webhook's place is set back by a save that was given up on.
    ("line-close-cuts-a-round-short", 426), // A stored round's winner is refused after the close.
    ("line-closes-before-its-round-ends", 55_834_676_744), // A line is closed while its last round is still being served.
    ("line-counts-a-pool-for-each-variant", 1_113), // A round's winners are each measured against the whole pool.
    ("line-entry-behind-the-scan", 205_546), // An entry is served though only the last survey saw it.
    ("line-forgets-a-winners-units", 4_294_967_361), // Each entry of a round is measured against all the free units.
    ("line-is-never-full", 4_295_067_300), // A proof gives a segment room in a line that has none.
    ("line-keeps-spare-entries", 208), // A winner's other entries wait on, and get another turn.
    ("line-pause-cuts-a-round-short", 429), // A change of rules answers while a round is still being served.
    ("line-room-outlives-its-proof", 85_341), // A request that was held up still has the room that an old proof gave it.
    ("line-round-begins-under-new-rules", 2_444), // A round is stored though the rules that chose it have changed.
    ("line-round-ends-unfinished", 12_885_102_010), // A round is ended though some of its winners were not reached.
    ("line-round-is-left-unfinished", 51_539_608_760), // A turn begins without finishing the stored round.
    ("line-scan-misses-a-move", 135_741), // A survey is believed though an entry changed lanes between its pages.
    ("line-seed-is-shown-early", 206_034), // The seed shows once the first segment has ended its part of the draw.
    ("line-sleeps-through-new-rules", 3_356), // An idle line is not looked at again once new rules have reached its segments.
    ("line-stale-server", 204_764), // A turn whose instance stalled goes on after a later turn has begun.
    ("look-up-without-barrier", 202_056), // A look-up reports an order that a failover can undo.
    ("lost-halt-is-not-stored-again", 8_149), // A catalog that has gone back to before a halt sells again.
    ("lost-key-goes-unnoticed", 533), // A segment sells on without one of its keys.
    ("lost-rules-stay-lost", 12_766), // A segment that has gone back keeps its older rules.
    ("lost-sink-is-not-awaited", 31_358), // A deletion does not wait for a sink that Redis has forgotten.
    ("marks-ignore-their-terms", 18_590), // A late witness takes the same number of another history for its own.
    ("new-instance-sells-before-the-blocks", 408_574), // An instance that has just started takes nobody for blocked.
    ("new-url-drops-the-undelivered", 4), // A new URL takes over the cursors of the old one, and not its undelivered events.
    ("no-account-without-a-limit", 0), // A user's units are stored only while there is a limit.
    ("no-grace-for-a-new-primary", 180_388_628_522), // A new primary opens before the other instances have had their second.
    ("objection-is-lifted-at-once", 47_484), // A segment sells once it has what the first witness wanted.
    ("objection-stops-nobody", 300_647_711_016), // An instance that has seen less sells from a segment that is being healed.
    ("old-roll-call-halts", 8_509), // An instance halts on an answer from before a witness came.
    ("older-rules-are-taken", 103_617), // A segment takes rules of a lower version.
    ("one-answer-opens-a-primary", 11_421), // A promoted replica opens once any instance has compared it.
    ("one-replica-is-enough", 64), // A write waits for one replica, though another may be promoted.
    ("only-the-poll-sees-a-restart", 554_805), // A new connection is taken to lead to the server that was admitted.
    ("opening-goes-by-a-slow-clock", 100_081), // An instance says `not_open` by its lagging idea of Redis's clock.
    ("overtaken-creation-stays", 45_468), // A lost creation keeps its segments once its id has gone to another.
    ("payment-ignores-changed-items", 51_539_607_597), // A confirm pays for items that have changed since its version.
    ("pools-are-not-counted", 104), // An order takes nothing from its variants' pools.
    ("proof-lives-too-long", 12_884_901_896), // An instance refuses from a proof of any age.
    ("proof-passes-are-swapped", 13_558), // A proof reads what came back before what was taken.
    ("proof-sums-available", 38_654_705_697), // A proof adds up `available`, and misses units between segments.
    ("proof-without-barrier", 100_026), // A proof counts orders that a failover can undo.
    ("refused-request-still-commits", 106_442), // A request that was told `busy` stays in its batch.
    ("replay-is-answered-from-memory", 12_884_901_896), // A retry gets the order as its instance remembers it, unchecked.
    ("restore-hides-a-loss", 193), // A restore whose sources fall short needs no `accept_loss`.
    ("restore-takes-the-last-source", 17_179_869_606), // An order goes back to the version in the backup.
    ("retry-is-not-looked-up", 12_884_901_908), // A winner's retry is told that the sale has sold out.
    ("rule-change-does-not-wait", 16), // A change of rules answers while older proofs are in use.
    ("same-ruling-is-not-stored", 34_359_940_408), // A block that seems to be there already loses to an unblocking put back.
    ("second-payment-is-taken", 4_294_967_304), // A second payment of a confirmed order is taken for a repeat of the first.
    ("server-is-not-admitted", 36_510), // An instance sells from a new primary before anybody has compared it.
    ("short-wait-is-success", 55_834_574_848), // A `WAIT` that falls short counts as confirmed.
    ("snapshot-halts-a-later-product", 1_564), // A product that is being created after the restart is halted for it.
    ("snapshot-is-trusted", 84), // A primary that came back from a snapshot with no witness sells on.
    ("stale-list-is-believed", 2_100_892), // A stale replica's list of instances is taken for all that there are.
    ("standby-keeps-the-orphans", 13_438), // A deleted product's events stay with a sink that has lost its place to another.
    ("swap-ignores-the-limits", 12_885_002_061), // A change of items is checked against no limit.
    ("torn-blocks-are-believed", 111_993), // Blocks that have lost one of their keys can never be read again.
    ("transfers-mix-up-variants", 6), // All variants share one total of what was sent.
    ("twin-is-told-to-wait", 42_949_774_577), // A change is told `must_wait` though its twin has made it.
    ("unconfirmed-commit-is-witnessed", 8), // A commit that a failover may undo counts as seen.
    ("unfinished-creation-is-forgotten", 30_064_773_304), // The segments of a creation that Redis has lost stay for ever.
    ("unknown-is-taken-for-not-applied", 321), // A commit without an answer is said to have done nothing.
    ("unwanted-commits-come-back", 1_118), // A healing brings back a commit that nobody was told of.
    ("variant-sells-against-its-rules", 8_590_036_076), // A variant sells while it is paused, or after its close.
    ("write-off-restocks", 4_294_967_400), // The units of a lost parcel go back on sale.
];

#[rustfmt::skip]
const IN_THE_LOCKS: &[(&str, u64)] = &[
    ("acquire-has-no-deadline", 55), // An acquire that outlives its owner's note takes the lock for nobody.
    ("cancelled-acquire-keeps-the-lock", 107), // An acquire that is dropped in flight gives nothing back.
    ("count-down-counts-twice", 187), // A count down that is sent again counts again.
    ("grant-is-not-replicated", 100_179), // A failover forgets a grant, and its token repeats.
    ("is-lost-ignores-the-clock", 115), // A paused holder believes that it still has the lock.
    ("late-acquire-ignores-the-note", 55), // An acquire that arrives after its release takes the lock for nobody.
    ("lost-release-says-done", 191), // The release of a lock that was lost succeeds.
    ("release-is-not-retried", 47), // A release that fails once leaves the lock to its lease.
    ("resent-release-says-lost", 51), // A release that is sent again does not know that the first one worked.
    ("token-has-no-floor", 15), // A fencing token repeats after Redis has forgotten it.
];

#[derive(Clone, Copy)]
pub struct Bug {
    pub name: &'static str,
    /// The workload that finds it.
    pub workload: Workload,
    pub seed: u64,
}

pub fn all() -> impl Iterator<Item = Bug> {
    let lists = [(IN_THE_SALE, Workload::Sale), (IN_THE_LOCKS, Workload::Locks)];
    lists.into_iter().flat_map(|(list, workload)| list.iter().map(move |&(name, seed)| Bug { name, workload, seed }))
}

pub fn named(name: &str) -> Result<Bug, &'static str> {
    all().find(|bug| bug.name == name).ok_or("simulator/planted.rs lists no such bug")
}

/// The script with this bug's switches thrown.
pub fn in_lua(source: &str, bug: &str) -> String {
    let (switch, mut lines) = (format!("-- planted {bug}: "), Vec::<String>::new());
    for line in source.lines() {
        if let Some((old, new)) = line.trim_start().strip_prefix(&switch).and_then(|edit| edit.split_once(" => ")) {
            let code = lines.iter_mut().rfind(|line| !line.trim_start().starts_with("--"));
            let code = code.filter(|code| code.contains(old));
            let code = code.unwrap_or_else(|| panic!("the line above the switch of {bug} lacks `{old}`"));
            *code = code.replacen(old, new, 1);
        }
        lines.push(line.into());
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use super::*;

    fn sources(path: &Path) -> Vec<String> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
            Err(_) => fs::read_to_string(path).into_iter().collect(),
        }
    }

    #[test]
    fn the_list_names_every_switch_and_each_switch_in_lua_fits_its_line() {
        let (sources, mut switches) = (sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")), BTreeSet::new());
        for source in &sources {
            let after =
                |opening, end| source.split(opening).skip(1).filter_map(move |rest: &str| rest.split(end).next());
            switches.extend(after("planted!(\"", '"'));
            for bug in after("-- planted ", ':') {
                assert_ne!(in_lua(source, bug), in_lua(source, "none"), "{bug}");
                switches.insert(bug);
            }
        }
        assert_eq!(switches, all().map(|bug| bug.name).collect());
    }
}
