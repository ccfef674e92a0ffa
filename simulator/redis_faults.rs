//! Ways for Redis to fail. Each returns once Redis is whole again.
//!
//! None loses a write that was acknowledged: a restart keeps the data, and only a healthy replica
//! is promoted. `forgetting.rs` has the faults that do.

use std::ops::Range;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::dice;
use crate::redis::cluster::slot_of;
use crate::redis::keyspace::Item;
use crate::redis::server::State;
use crate::trace::{self, note};
use crate::world::{Deployment, SharedWorld, World};

/// An instance may not know of a replica whose sync ended less than this long ago, in ms.
const KNOWN_TO_ALL_AFTER: i64 = 4_000;

pub fn primary_of(world: &SharedWorld, shard: usize) -> usize {
    world.borrow().map.shards[shard][0]
}

pub fn replicas_of(world: &SharedWorld, shard: usize) -> Vec<usize> {
    world.borrow().map.shards[shard][1..].to_vec()
}

pub fn kill(world: &mut World, server: usize) {
    note!("redis {server} is killed");
    world.servers[server].state = State::Down;
    world.servers[server].scripts.clear();
    world.servers[server].replication_id += 1;
    world.close_connections_of(server);
    world.links[server] = None;
    drop_links(world, server);
}

fn drop_links(world: &mut World, primary: usize) {
    world.links.iter_mut().for_each(|link| _ = link.take_if(|link| link.primary == primary));
}

pub async fn boot(world: &SharedWorld, server: usize) {
    if world.borrow().servers[server].state == State::Down {
        world.borrow_mut().servers[server].started_at = Some(trace::elapsed_ms());
    }
    world.borrow_mut().servers[server].state = State::Loading;
    dice::sleep(0..300).await;
    note!("redis {server} is up");
    world.borrow_mut().servers[server].state = State::Up;
}

pub async fn sync(world: &SharedWorld, replicas: &[usize], primary: usize) {
    let duration = dice::ms(0..300);
    replicas.iter().for_each(|replica| world.borrow_mut().connect_replica(*replica, primary, duration));
    sleep(duration + Duration::from_millis(1)).await;
}

pub fn mark_failed(world: &mut World, server: usize, has_failed: bool) {
    note!("redis {server} is marked {}", if has_failed { "failed" } else { "well" });
    _ = if has_failed { world.map.failed.insert(server) } else { world.map.failed.remove(&server) };
    world.gossip(0..world.servers.len(), 0);
}

pub async fn restart_primary(world: &SharedWorld, shard: usize) {
    let primary = primary_of(world, shard);
    trace::fault("primary restarted");
    // Without an append-only file it comes back from a snapshot, if only from one that lacks nothing.
    let has_no_log = world.borrow().servers[primary].has_no_log;
    world.borrow_mut().losses.has_forgotten |= has_no_log;
    kill(&mut world.borrow_mut(), primary);
    dice::sleep(0..700).await;
    boot(world, primary).await;
    sync(world, &replicas_of(world, shard), primary).await;
}

pub async fn restart_replica(world: &SharedWorld, shard: usize) {
    let primary = primary_of(world, shard);
    let Some(&replica) = replicas_of(world, shard).last() else { return };
    trace::fault("replica restarted");
    kill(&mut world.borrow_mut(), replica);
    dice::sleep(100..800).await;
    mark_failed(&mut world.borrow_mut(), replica, true);
    dice::sleep(0..800).await;
    boot(world, replica).await;
    mark_failed(&mut world.borrow_mut(), replica, false);
    sync(world, &[replica], primary).await;
}

pub fn stall(world: &mut World, replica: usize, until: Instant) {
    trace::fault("replica lagged");
    note!("redis {replica} gets no writes for {:?}", until - Instant::now());
    world.links[replica].iter_mut().for_each(|link| link.stalled_until = link.stalled_until.max(until));
}

pub async fn lag_replica(world: &SharedWorld, shard: usize) {
    let Some(&replica) = replicas_of(world, shard).first() else { return };
    let lag = dice::ms(20..900);
    stall(&mut world.borrow_mut(), replica, Instant::now() + lag);
    sleep(lag).await;
}

/// The primary runs ahead of one replica, which then takes its place. In a cluster the old primary
/// may live on for a while, and take writes that are lost when it learns the truth.
pub async fn promote_replica(world: &SharedWorld, shard: usize) {
    let old = primary_of(world, shard);
    let replicas = replicas_of(world, shard);
    if replicas.is_empty() || !are_all_healthy(world, &replicas) {
        return;
    }
    let (new, is_deposed_alive) =
        (dice::pick(&replicas), world.borrow().deployment == Deployment::Cluster && dice::chance(0.6));
    stall(&mut world.borrow_mut(), new, Instant::now() + Duration::from_secs(60));
    if is_deposed_alive && dice::chance(0.5) {
        world.borrow_mut().links[new] = None;
    }
    dice::sleep(0..900).await;
    trace::fault(if is_deposed_alive { "promotion, with the old primary alive" } else { "promotion" });
    if is_deposed_alive {
        drop_links(&mut world.borrow_mut(), old)
    } else {
        kill(&mut world.borrow_mut(), old)
    }
    dice::sleep(0..400).await;

    replace_primary(world, shard, new).await;
}

/// One machine reaches only this primary, and neither hears that the rest of the cluster has replaced it.
pub async fn strand_with_a_deposed_primary(world: &SharedWorld, shard: usize, machine: usize) {
    let (old, replicas) = (primary_of(world, shard), replicas_of(world, shard));
    if replicas.is_empty() || !are_all_healthy(world, &replicas) {
        return;
    }
    trace::fault("minority with a deposed primary");
    note!("machine {machine} and redis {old} are cut off from the rest");
    let (length, servers) = (dice::range(2_000..3_500), world.borrow().servers.len());
    let end = Instant::now() + Duration::from_millis(length);
    let others = (0..servers).filter(|server| *server != old).map(|server| ((Some(machine), server), end));
    world.borrow_mut().weather.partitions.extend(others);
    drop_links(&mut world.borrow_mut(), old);
    replace_primary_for(world, shard, dice::pick(&replicas), length..length + 1).await;
}

fn are_all_healthy(world: &SharedWorld, replicas: &[usize]) -> bool {
    let known_since = trace::elapsed_ms() as i64 - KNOWN_TO_ALL_AFTER;
    replicas.iter().all(|it| world.borrow().links[*it].as_ref().is_some_and(|it| it.online_since < Some(known_since)))
}

pub async fn replace_primary(world: &SharedWorld, shard: usize, new: usize) {
    replace_primary_for(world, shard, new, 200..1_500).await;
}

/// The old primary comes back as a replica after `absence`, in ms.
async fn replace_primary_for(world: &SharedWorld, shard: usize, new: usize, absence: Range<u64>) {
    let (old, mut others) = (primary_of(world, shard), replicas_of(world, shard));
    others.retain(|replica| *replica != new);
    take_over(&mut world.borrow_mut(), shard, new);
    sync(world, &others, new).await;
    dice::sleep(absence).await;
    step_down(&mut world.borrow_mut(), old);
    boot(world, old).await;
    mark_failed(&mut world.borrow_mut(), old, false);
    sync(world, &[old], new).await;
}

fn take_over(world: &mut World, shard: usize, new: usize) {
    note!("redis {new} is promoted");
    let members = &mut world.map.shards[shard];
    let (old, position) = (members[0], members.iter().position(|member| *member == new).expect("a member"));
    members.swap(0, position);
    world.map.failed.insert(old);
    world.map.failed.remove(&new);
    world.map.raise_epoch(shard);
    let (map, server) = (world.map.clone(), &mut world.servers[new]);
    (server.is_replica, server.replication_id) = (false, server.replication_id + 1);
    server.map.iter_mut().for_each(|own| *own = map.clone());
    world.gossip(0..world.servers.len(), dice::pick(&[0, 300, 1_000]));
}

fn step_down(world: &mut World, old: usize) {
    note!("redis {old} learns that it is a replica");
    let (map, server) = (world.map.clone(), &mut world.servers[old]);
    (server.is_replica, server.replication_id) = (true, server.replication_id + 1);
    server.map.iter_mut().for_each(|own| *own = map.clone());
}

/// One key at a time, as `redis-cli --cluster reshard` does.
pub async fn move_slot(world: &SharedWorld, shard: usize) {
    hand_over_a_slot(world, shard).await;
    // Redis does not wait for the target's replicas, so a failover at once is one of the ways to forget.
    sleep(Duration::from_millis(20)).await;
}

pub fn next_shard(world: &SharedWorld, shard: usize) -> usize {
    (shard + 1) % world.borrow().map.shards.len()
}

pub async fn hand_over_a_slot(world: &SharedWorld, shard: usize) {
    let source = primary_of(world, shard);
    let slots: Vec<u16> = world.borrow().servers[source].keyspace.items.keys().map(|key| slot_of(key)).collect();
    if world.borrow().deployment != Deployment::Cluster || slots.is_empty() {
        return;
    }
    let (slot, to_shard) = (dice::pick(&slots), next_shard(world, shard));
    let target = world.borrow().map.shards[to_shard][0];
    trace::fault("slot moved");
    note!("slot {slot} begins to move from redis {source} to redis {target}");
    world.borrow_mut().servers[source].migrating = Some((slot, target));
    let pace = dice::pick(&[2, 30, 200]);
    while move_a_key(&mut world.borrow_mut(), slot, source, target) {
        dice::sleep(0..pace).await;
    }
    let world = &mut *world.borrow_mut();
    note!("slot {slot} has moved");
    world.map.moved.insert(slot, to_shard);
    world.map.raise_epoch(to_shard);
    world.servers[source].migrating = None;
    [source, target].into_iter().for_each(|server| world.servers[server].map = Some(world.map.clone()));
    world.gossip(0..world.servers.len(), 300);
}

fn move_a_key(world: &mut World, slot: u16, source: usize, target: usize) -> bool {
    let items = &world.servers[source].keyspace.items;
    let Some((key, item)) = items.iter().find(|(key, _)| slot_of(key) == slot) else { return false };
    // A key takes along what is left of its life, and not its end.
    let expires_at = item.expires_at.map(|end| end - world.clock(source) + world.clock(target));
    let (key, item) = (key.clone(), Item { expires_at, ..item.clone() });
    for (server, item) in [(target, Some(item)), (source, None)] {
        world.servers[server].keyspace.put(&key, item);
        world.replicate(server);
    }
    true
}

pub fn flush_scripts(world: &SharedWorld, shard: usize) {
    let primary = primary_of(world, shard);
    trace::fault("scripts flushed");
    note!("redis {primary} forgets its scripts");
    world.borrow_mut().servers[primary].scripts.clear();
}

pub async fn fill_memory(world: &SharedWorld, shard: usize) {
    let primary = primary_of(world, shard);
    trace::fault("memory full");
    note!("redis {primary} is out of memory");
    world.borrow_mut().servers[primary].is_full = true;
    dice::sleep(10..700).await;
    world.borrow_mut().servers[primary].is_full = false;
}

pub fn jump_clock(world: &SharedWorld, shard: usize) {
    let (primary, size) = (primary_of(world, shard), dice::pick(&[100, 1_500, 8_000]));
    let jump = dice::range(-size..size);
    trace::fault("clock jumped");
    note!("the clock of redis {primary} jumps by {jump} ms");
    world.borrow_mut().servers[primary].clock_offset += jump;
}
