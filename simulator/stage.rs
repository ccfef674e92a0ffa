//! One run's machines and servers, and how each fault strikes them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use seckill::sandbox::simulation::Threads;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::machine::Machine;
use crate::redis::cluster::address;
use crate::storm::{Fault, GROUPS, Storm};
use crate::trace::{self, note};
use crate::world::{Ambush, Deployment, SharedWorld, Weather, World};
use crate::{dice, redis_faults};

/// A machine, and the program that runs on it.
pub type Process<P> = (Arc<Machine>, Rc<P>);
type Launch<P> = Box<dyn Fn(&Threads, &[String]) -> P>;

pub struct Stage<P> {
    pub world: SharedWorld,
    pub faults: Vec<Fault>,
    ambush: Ambush,
    /// No fault begins after this.
    pub calm_at: Instant,
    processes: RefCell<Vec<Process<P>>>,
    machines_started: Cell<usize>,
    launch: Launch<P>,
}

impl<P> Stage<P> {
    /// `launch` starts the program on a machine, given every server's URL.
    pub fn new(deployment: Deployment, storm: Storm, launch: Launch<P>) -> Self {
        let world = World::start(deployment);
        note!("{deployment:?} Redis as {:?}, in a {storm:?}", world.borrow().map.shards);
        let Storm { faults, ambush, seconds, has_one_instance } = storm;
        trace::count("deployments", &format!("{deployment:?}"));
        world.borrow_mut().weather.most_latency = dice::pick(&[0, 1, 3, 12]);
        let (calm_at, (processes, machines_started)) =
            (Instant::now() + Duration::from_secs(seconds), Default::default());
        let stage = Self { world, faults, ambush, calm_at, processes, machines_started, launch };
        if stage.has(Fault::Clocks) && dice::chance(0.5) {
            trace::fault("clocks that differ");
            stage
                .world
                .borrow_mut()
                .servers
                .iter_mut()
                .for_each(|server| server.clock_offset = dice::range(-2_000..2_000));
        }
        let instances = if has_one_instance { 1 } else { dice::pick(&[2, 2, 3]) };
        *stage.processes.borrow_mut() = (0..instances).map(|_| stage.start_process()).collect();
        stage
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    pub fn is_calm(&self) -> bool {
        Instant::now() >= self.calm_at
    }

    pub fn any_process(&self) -> Process<P> {
        dice::pick(&self.processes.borrow())
    }

    pub fn first_process(&self) -> Process<P> {
        self.processes.borrow()[0].clone()
    }

    pub fn all_processes(&self) -> Vec<Process<P>> {
        self.processes.borrow().clone()
    }

    fn start_process(&self) -> Process<P> {
        let id = self.machines_started.replace(self.machines_started.get() + 1);
        let (machine, threads) = Machine::start(id, self.world.borrow().network.clone());
        let servers = 0..self.world.borrow().servers.len();
        let urls: Vec<String> = servers.map(|server| format!("redis://{}", address(server))).collect();
        (machine, Rc::new((self.launch)(&threads, &urls)))
    }

    /// Strikes until it is time for calm, and returns once all is whole and every late message has arrived.
    pub async fn storm(&self) {
        let [ambush, network, machines, redis] = GROUPS.map(|group| self.keep_striking(group));
        tokio::join!(biased; ambush, network, machines, redis);
        let last_arrival = self.world.borrow().last_arrival();
        sleep_until(last_arrival).await;
        let world = &mut *self.world.borrow_mut();
        // Forwards only, so that no hold is left with its end far ahead.
        let ahead = if self.has(Fault::Clocks) { 60_000 } else { 0 };
        world.servers.iter_mut().for_each(|server| server.clock_offset = ahead);
        note!("all is whole again");
    }

    async fn keep_striking(&self, kinds: &[(Fault, f64)]) {
        let faults: Vec<Fault> = kinds.iter().map(|(fault, _)| *fault).filter(|fault| self.has(*fault)).collect();
        let share_aimed = if self.ambush.kinds.is_empty() { 0.0 } else { dice::pick(&[0.0, 0.5, 1.0]) };
        while !faults.is_empty() {
            dice::sleep(0..dice::pick(&[20, 700, 700]) * u64::from(faults != [Fault::Ambush]) + 1).await;
            let (fault, world) = (dice::pick(&faults), &self.world);
            let (machine, server) = match fault != Fault::Ambush && dice::chance(share_aimed) {
                true => self.next_aimed_request().await.unwrap_or_default(),
                false => (self.any_process().0.id, dice::range(0..world.borrow().servers.len())),
            };
            if self.is_calm() {
                return;
            }
            self.strike(fault, machine, server).await;
        }
    }

    /// Its machine and its server. `None` if the calm comes first.
    pub async fn next_aimed_request(&self) -> Option<(usize, usize)> {
        let (waiter, request) = oneshot::channel();
        self.world.borrow_mut().tripwires.push((dice::pick(&self.ambush.kinds), waiter));
        timeout_at(self.calm_at, request).await.ok()?.ok()
    }

    async fn strike(&self, fault: Fault, machine: usize, server: usize) {
        let world = &self.world;
        let shard = world.borrow().map.shards.iter().position(|members| members.contains(&server)).expect("a member");
        let process = self.processes.borrow().iter().position(|(own, _)| own.id == machine).unwrap_or(0);
        match fault {
            Fault::Ambush => self.ambush().await,
            Fault::LateMessages | Fault::LostMessages => self.bad_weather(fault).await,
            Fault::Partition => self.partition(machine, server).await,
            Fault::Pause => self.pause(process).await,
            Fault::Crash => self.crash(process).await,
            Fault::ReplicaLag => redis_faults::lag_replica(world, shard).await,
            Fault::Promotion => redis_faults::promote_replica(world, shard).await,
            Fault::Restart if dice::chance(0.5) => redis_faults::restart_primary(world, shard).await,
            Fault::Restart => redis_faults::restart_replica(world, shard).await,
            Fault::SlotMove => redis_faults::move_slot(world, shard).await,
            Fault::ScriptFlush => redis_faults::flush_scripts(world, shard),
            Fault::FullMemory => redis_faults::fill_memory(world, shard).await,
            Fault::Clocks => redis_faults::jump_clock(world, shard),
            Fault::OldSnapshot => self.restart_from_a_snapshot(shard).await,
            Fault::EmptyRedis => self.empty_redis(shard).await,
            Fault::StalePromotion => self.promote_a_stale_replica(shard).await,
            Fault::LostMove => self.fail_over_after_a_move(shard).await,
            Fault::LostKey => self.lose_a_key(shard),
            Fault::LostBlockKey => self.lose_a_key_of_the_blocks(shard),
            Fault::Blackout => self.black_out(shard).await,
            Fault::Minority => redis_faults::strand_with_a_deposed_primary(world, shard, machine).await,
            Fault::Rollback => self.roll_back_in_place(shard).await,
            Fault::SuddenStalePromotion => self.promote_a_stale_replica_after_a_commit().await,
            Fault::StalledNewcomer => self.restart_beside_a_stalled_newcomer(shard).await,
            Fault::SuddenFlush => self.flush_after_a_commit().await,
            Fault::FlushAfterAPromotion => self.flush_after_a_promotion(shard).await,
            Fault::LateSurvivor => self.black_out_all_but_one(shard).await,
        }
    }

    async fn ambush(&self) {
        self.world.borrow_mut().weather.ambush = Some(self.ambush.clone());
        sleep_until(self.calm_at).await;
        self.world.borrow_mut().weather.ambush = None;
    }

    async fn bad_weather(&self, fault: Fault) {
        let (fair, spell) = (self.world.borrow().weather.clone(), dice::ms(200..2_800));
        let share = || dice::pick(&[0.0, 0.02, 0.08, 0.25]);
        let mut weather = Weather { hits_only_scripts: dice::chance(0.7), ..fair.clone() };
        if fault == Fault::LateMessages {
            (weather.late_requests, weather.late_replies) = (dice::pick(&[0.02, 0.08, 0.25]), share());
            weather.most_lateness = dice::pick(&[60, 400, 900, 1_300, 2_500, 2_500, 5_000, 10_000]);
            weather.burst_at = dice::chance(0.25).then(|| Instant::now() + spell);
        } else {
            (weather.lost_requests, weather.lost_replies) = (share(), share());
        }
        self.world.borrow_mut().weather = weather;
        sleep(spell).await;
        let weather = &mut self.world.borrow_mut().weather;
        *weather = Weather { ambush: weather.ambush.take(), ..fair };
    }

    async fn partition(&self, machine: usize, server: usize) {
        let (machine, length) =
            (dice::chance(0.7).then_some(machine), dice::ms(100..dice::pick(&[2_500, 2_500, 6_000])));
        trace::fault("partition");
        note!("redis {server} is cut off from machine {machine:?} for {length:?}");
        self.world.borrow_mut().weather.partitions.insert((machine, server), Instant::now() + length);
        sleep(length).await;
    }

    async fn pause(&self, index: usize) {
        let machine = Arc::clone(&self.processes.borrow()[index].0);
        trace::fault("instance paused");
        note!("machine {} is about to pause", machine.id);
        machine.stop_after(dice::range(0..dice::pick(&[10, 60])));
        dice::sleep(20..2_200).await;
        note!("machine {} runs again", machine.id);
        machine.resume();
    }

    async fn crash(&self, index: usize) {
        let machine = Arc::clone(&self.processes.borrow()[index].0);
        machine.stop_after(dice::range(0..60));
        dice::sleep(0..200).await;
        self.end_process(index);
        dice::sleep(0..dice::pick(&[500, 500, 7_000])).await;
        self.replace_process(index);
    }

    pub fn end_process(&self, index: usize) {
        let (machine, world) = (&self.processes.borrow()[index].0, &mut *self.world.borrow_mut());
        machine.stop_after(0);
        trace::fault("instance crashed");
        note!("machine {} crashes", machine.id);
        world.hang_up_machine(machine.id);
        world.losses.has_lost_a_witness = true;
    }

    pub fn replace_process(&self, index: usize) {
        let replacement = self.start_process();
        self.processes.borrow_mut()[index] = replacement;
    }

    /// Returns its machine.
    pub fn add_process(&self) -> usize {
        let newcomer = self.start_process();
        let machine = newcomer.0.id;
        note!("machine {machine} joins");
        self.processes.borrow_mut().push(newcomer);
        machine
    }
}
