//! Ways for Redis to come back with less than was acknowledged. Each returns once its servers run again, so the next can
//! strike in the middle of the healing.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};

use crate::dice;
use crate::redis::keyspace::Keyspace;
use crate::redis_faults::{
    boot, hand_over_a_slot, kill, mark_failed, next_shard, primary_of, promote_replica, replace_primary, replicas_of,
    stall, sync,
};
use crate::stage::Stage;
use crate::storm::are_witnesses_prompt;
use crate::trace::{self, MILLISECOND, Moment, note};
use crate::world::Deployment;

/// With a poll and a few round trips, a witness that is this late has still reached Redis within a second. In ms.
const LATEST_WITNESS: u64 = 600;
/// An instance is a witness only once it has read every product, which takes it a few round trips.
const START_UP: Moment = 200 * MILLISECOND;
/// On a new Redis those reads begin only once the primaries have been admitted.
const FIRST_ADMISSION: Moment = 1_300 * MILLISECOND;

impl<P> Stage<P> {
    /// One shard, or else all at once.
    fn shards_with(&self, shard: usize) -> Vec<usize> {
        if dice::chance(0.7) { vec![shard] } else { (0..self.world.borrow().map.shards.len()).collect() }
    }

    fn snapshot(&self, shard: usize) -> Keyspace {
        self.world.borrow().servers[primary_of(&self.world, shard)].keyspace.clone()
    }

    pub async fn restart_from_a_snapshot(&self, shard: usize) {
        let go_back = async |shard| {
            let snapshot = self.snapshot(shard);
            dice::sleep(1..dice::pick(&[60, 300, 1_500])).await;
            trace::fault("restart from a snapshot");
            self.restart_with(shard, snapshot).await;
        };
        join_all(self.shards_with(shard).into_iter().map(go_back)).await;
    }

    pub async fn empty_redis(&self, shard: usize) {
        dice::sleep(0..1_000).await;
        let empty = async |shard| {
            if dice::chance(0.5) {
                trace::fault("restart with no data");
                return self.restart_with(shard, Keyspace::default()).await;
            }
            let primary = primary_of(&self.world, shard);
            self.flush(primary);
            self.hold_up_a_witness(primary);
        };
        join_all(self.shards_with(shard).into_iter().map(empty)).await;
    }

    /// So soon that only the instance which made the commit knows of it, and that instance is late.
    pub async fn flush_after_a_commit(&self) {
        let Some((machine, primary)) = self.next_aimed_request().await else { return };
        dice::sleep(20..40).await;
        self.flush(primary);
        self.hold_up(machine, primary, dice::ms(LATEST_WITNESS / 2..LATEST_WITNESS));
        sleep_until(self.calm_at).await;
    }

    /// The journals then have two commits for one number, and callers were told of only the later.
    pub async fn flush_after_a_promotion(&self, shard: usize) {
        dice::sleep(500..1_000).await;
        promote_replica(&self.world, shard).await;
        dice::sleep(1_000..2_000).await;
        self.flush(primary_of(&self.world, shard));
        sleep_until(self.calm_at).await;
    }

    fn flush(&self, primary: usize) {
        trace::fault("flush");
        note!("redis {primary} is flushed");
        let keyspace = self.world.borrow().servers[primary].keyspace.clone();
        self.delete(primary, keyspace.items.keys());
    }

    /// Older keys are loaded into the running server, so no connection breaks and no admission follows.
    pub async fn roll_back_in_place(&self, shard: usize) {
        let snapshot = self.snapshot(shard);
        dice::sleep(1..dice::pick(&[60, 300, 1_500])).await;
        // Loading takes the server long enough for the answers to earlier commits to arrive.
        while self.world.borrow().has_just_committed() {
            dice::sleep(1..10).await;
        }
        trace::fault("rollback in place");
        let (primary, newer) = (primary_of(&self.world, shard), self.snapshot(shard));
        note!("redis {primary} goes back to {} keys", snapshot.items.len());
        self.delete(primary, newer.items.keys());
        let world = &mut *self.world.borrow_mut();
        snapshot.items.into_iter().for_each(|(key, item)| world.servers[primary].keyspace.put(&key, Some(item)));
        world.replicate(primary);
    }

    /// As an eviction does.
    pub fn lose_a_key(&self, shard: usize) {
        let names = ["stock", "users", "orders", "transfers", "events", "holds", "line"].map(|name| format!(":{name}"));
        let mut keys: Vec<_> = self.snapshot(shard).items.into_keys().collect();
        keys.retain(|key| names.iter().any(|name| key.ends_with(name.as_bytes())));
        let has_orders = keys.iter().any(|key| key.ends_with(b":events"));
        // A segment that loses its last key is lost whole, as in a flush, and can be healed.
        let segment_of = |key: &Vec<u8>| key.rsplitn(2, |byte| *byte == b':').last().map(Vec::from);
        let segments: Vec<_> = keys.iter().map(segment_of).collect();
        keys.retain(|key| segments.iter().filter(|it| **it == segment_of(key)).count() > 1);
        if has_orders && !keys.is_empty() {
            let key = dice::pick(&keys);
            trace::fault("key lost");
            note!("{} is lost", key.escape_ascii());
            self.delete(primary_of(&self.world, shard), [&key]);
            let losses = &mut self.world.borrow_mut().losses;
            (losses.has_torn_a_segment, losses.needs_a_halt) = (true, losses.needs_a_halt || !key.ends_with(b":stock"));
        }
    }

    pub fn lose_a_key_of_the_blocks(&self, shard: usize) {
        let key = format!("seckill:{{catalog}}:{}", dice::pick(&["blocks", "block_log", "block_sum"])).into_bytes();
        if self.snapshot(shard).items.contains_key(&key) {
            trace::fault("key lost");
            note!("{} is lost", key.escape_ascii());
            self.delete(primary_of(&self.world, shard), [&key]);
        }
    }

    /// Once the replica has been marked failed, its primary acknowledges writes without it.
    pub async fn promote_a_stale_replica(&self, shard: usize) {
        let Some(&stale) = replicas_of(&self.world, shard).first() else { return };
        note!("redis {stale} loses its link");
        self.world.borrow_mut().links[stale] = None;
        let is_in_a_cluster = self.world.borrow().deployment == Deployment::Cluster;
        dice::sleep(if is_in_a_cluster { 1_000..1_500 } else { 5_300..5_400 }).await;
        mark_failed(&mut self.world.borrow_mut(), stale, true);
        dice::chance(0.5).then(|| self.add_process());
        dice::sleep(100..dice::pick(&[500, 1_500])).await;
        trace::fault("promotion of a stale replica");
        self.fail_over(shard, stale).await;
    }

    /// So soon that only the instance which made the commit knows of it. That instance is late, and may be one that the
    /// replica has never heard of. Or all are late but one that has just started.
    pub async fn promote_a_stale_replica_after_a_commit(&self) {
        dice::sleep(1_000..1_001).await;
        let has_a_segment = |shard: &usize| self.snapshot(*shard).items.keys().any(|key| key.ends_with(b":stock"));
        let shards = 0..self.world.borrow().map.shards.len();
        let Some(shard) = shards.into_iter().find(has_a_segment) else { return };
        let (old, stale) = (primary_of(&self.world, shard), replicas_of(&self.world, shard)[0]);
        note!("redis {stale} loses its link");
        self.world.borrow_mut().links[stale] = None;
        dice::sleep(1_000..1_200).await;
        mark_failed(&mut self.world.borrow_mut(), stale, true);
        self.add_process();
        let mut late = Vec::new();
        while late.is_empty()
            && let Some((machine, server)) = self.next_aimed_request().await
        {
            late.extend((server == old).then_some(machine));
        }
        dice::sleep(5..40).await;
        // A commit that got no answer would justify a halt.
        while self.world.borrow().has_just_committed() && !self.is_calm() {
            dice::sleep(1..10).await;
        }
        trace::fault("promotion of a stale replica");
        self.kill_for_good(old);
        if dice::chance(0.4) {
            late = self.all_processes().iter().map(|(machine, _)| machine.id).collect();
            self.add_process();
        }
        let delays = if are_witnesses_prompt(&self.faults) { LATEST_WITNESS / 2..LATEST_WITNESS } else { 2_000..3_000 };
        late.into_iter().for_each(|machine| self.hold_up(machine, stale, dice::ms(delays.clone())));
        replace_primary(&self.world, shard, stale).await;
        sleep_until(self.calm_at).await;
    }

    /// The replica of the slot's new primary gets none of its keys, or only the first few.
    pub async fn fail_over_after_a_move(&self, shard: usize) {
        let target = next_shard(&self.world, shard);
        let Some(&replica) = replicas_of(&self.world, target).first().filter(|_| target != shard) else { return };
        let is_torn = dice::chance(0.3);
        let lag = async {
            if is_torn {
                dice::sleep(0..100).await;
            }
            stall(&mut self.world.borrow_mut(), replica, Instant::now() + Duration::from_secs(60));
        };
        tokio::join!(biased; lag, hand_over_a_slot(&self.world, shard));
        dice::sleep(0..300).await;
        trace::fault("failover just after a move");
        self.world.borrow_mut().losses.has_torn_a_segment |= is_torn;
        self.fail_over(target, replica).await;
    }

    /// A power cut takes every instance, and the primary has only a snapshot.
    pub async fn black_out(&self, shard: usize) {
        dice::sleep(300..1_000).await;
        let snapshot = self.snapshot(shard);
        dice::sleep(1..1_000).await;
        trace::fault("blackout");
        let has_a_segment = snapshot.items.keys().any(|key| key.ends_with(b":events"));
        let has_a_beat = snapshot.items.keys().any(|key| snapshot.field(key, b"beat_at").is_some());
        self.world.borrow_mut().losses.needs_a_halt |= has_a_segment && has_a_beat;
        let has_the_record = |keys: &Keyspace| keys.field(b"seckill:{catalog}:products", b"p").is_some();
        let loses_the_record = has_the_record(&self.snapshot(shard)) && !has_the_record(&snapshot);
        self.world.borrow_mut().losses.has_lost_the_product |= loses_the_record;
        let count = self.all_processes().len();
        (0..count).for_each(|index| self.end_process(index));
        self.restart_with(shard, snapshot).await;
        (0..count).for_each(|index| self.replace_process(index));
    }

    /// The one instance that is left comes back after the new ones have judged the snapshot.
    pub async fn black_out_all_but_one(&self, shard: usize) {
        dice::sleep(300..1_000).await;
        let snapshot = self.snapshot(shard);
        dice::sleep(300..2_000).await;
        trace::fault("blackout with a late survivor");
        let (survivor, others, delay) =
            (self.first_process().0.id, 1..self.all_processes().len(), dice::ms(2_500..4_000));
        others.clone().for_each(|index| self.end_process(index));
        let servers = 0..self.world.borrow().servers.len();
        servers.for_each(|server| self.hold_up(survivor, server, delay));
        self.restart_with(shard, snapshot).await;
        others.for_each(|index| self.replace_process(index));
        sleep_until(self.calm_at.max(Instant::now() + delay)).await;
    }

    /// An instance that has just started hears first that no witness has come, and hears no more until they have.
    pub async fn restart_beside_a_stalled_newcomer(&self, shard: usize) {
        dice::sleep(500..1_000).await;
        let (snapshot, primary) = (self.snapshot(shard), primary_of(&self.world, shard));
        dice::sleep(1..300).await;
        trace::fault("restart beside a stalled newcomer");
        self.boot_with(primary, snapshot).await;
        for (witness, _) in self.all_processes() {
            self.hold_up(witness.id, primary, dice::ms(LATEST_WITNESS / 2..LATEST_WITNESS));
        }
        let newcomer = self.add_process();
        dice::sleep(50..LATEST_WITNESS / 2).await;
        self.hold_up(newcomer, primary, dice::ms(1_300..2_000));
        sync(&self.world, &replicas_of(&self.world, shard), primary).await;
        sleep_until(self.calm_at).await;
    }

    async fn restart_with(&self, shard: usize, keyspace: Keyspace) {
        let primary = primary_of(&self.world, shard);
        self.boot_with(primary, keyspace).await;
        self.hold_up_a_witness(primary);
        sync(&self.world, &replicas_of(&self.world, shard), primary).await;
    }

    async fn boot_with(&self, primary: usize, keyspace: Keyspace) {
        let world = &self.world;
        kill(&mut world.borrow_mut(), primary);
        note!("redis {primary} will come back with {} keys", keyspace.items.len());
        world.borrow_mut().servers[primary].keyspace = keyspace;
        world.borrow_mut().losses.has_forgotten = true;
        let reads_begin_at = if world.borrow().losses.began_admitted { 0 } else { FIRST_ADMISSION };
        world.borrow_mut().losses.came_before_the_witnesses |= trace::moment() < reads_begin_at + START_UP;
        dice::sleep(1..400).await;
        boot(world, primary).await;
    }

    async fn fail_over(&self, shard: usize, new: usize) {
        self.kill_for_good(primary_of(&self.world, shard));
        dice::sleep(0..400).await;
        self.hold_up_a_witness(new);
        replace_primary(&self.world, shard, new).await;
    }

    /// With all that its replica lacks.
    fn kill_for_good(&self, primary: usize) {
        kill(&mut self.world.borrow_mut(), primary);
        self.world.borrow_mut().losses.has_forgotten = true;
    }

    fn delete<'a>(&self, server: usize, keys: impl IntoIterator<Item = &'a Vec<u8>>) {
        let world = &mut *self.world.borrow_mut();
        keys.into_iter().for_each(|key| world.servers[server].keyspace.put(key, None));
        world.replicate(server);
        world.losses.has_forgotten = true;
    }

    fn hold_up_a_witness(&self, server: usize) {
        let (machine, delay) =
            (self.any_process().0.id, dice::ms(0..=dice::pick(&[0, LATEST_WITNESS, LATEST_WITNESS])));
        self.hold_up(machine, server, delay);
    }

    fn hold_up(&self, machine: usize, server: usize, delay: Duration) {
        note!("machine {machine} reaches redis {server} only in {delay:?}");
        let (partitions, end) = (&mut self.world.borrow_mut().weather.partitions, Instant::now() + delay);
        partitions.entry((Some(machine), server)).and_modify(|earlier| *earlier = end.max(*earlier)).or_insert(end);
    }
}
