//! Runs a real sale, breaks something under it, and compares what buyers were told with what is stored.

mod crowd;
mod draw;
mod forgetting;
mod instance_faults;
mod network_faults;
mod probes;
mod redis_faults;
mod shop;
mod stage;
mod verdict;
mod webhooks;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use tokio::time::sleep;

use crowd::Crowd;
use probes::Probes;
use stage::{Deployment, Stage};
use verdict::Verdict;

/// How long the sale goes on once the fault is over.
const AFTERMATH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Drill {
    /// A primary is killed, and rejoins as a replica
    KillPrimary,
    /// A primary freezes, is replaced, and wakes
    FreezePrimary,
    /// A primary dies with writes that its replica lacks
    PrimaryAhead,
    /// A primary is killed and restarts before any failover
    RestartPrimary,
    /// A replica is killed, is marked failed, and rejoins
    KillReplica,
    /// All of Redis is killed and restarted
    KillAllRedis,
    /// An instance is killed while it holds a lock
    KillHolder,
    /// An instance is killed with units debited and not credited
    KillMidTransfer,
    /// An instance freezes with a lock, and wakes after its lease
    FreezeHolder,
    /// Each instance in turn gets SIGTERM and is replaced
    RollingRestart,
    /// Redis applies commits and their replies are lost
    LoseReplies,
    /// Random requests reach Redis seconds late, also after their connections have closed
    LateRequests,
    /// Every connection to Redis is cut, again and again
    CutConnections,
    /// The segments' slots move to other primaries
    MoveSlots,
    /// Redis forgets its scripts, again and again
    FlushScripts,
    /// A primary runs out of memory
    OutOfMemory,
    /// A primary dies ahead of its replica, and Sentinels replace it
    SentinelFailover,
    /// A primary is killed during a line's draw, and then the instance that serves the line
    KillDraw,
    /// The sink that posts webhooks is killed again and again, while its endpoint refuses some
    KillWebhookSink,
    /// A replica is left behind, the sale goes on without it, and then it is promoted
    StaleReplica,
    /// A primary restarts from an older copy of its data
    RestartFromSnapshot,
    /// Every primary is flushed
    WipeRedis,
    /// Redis goes back and every instance is replaced. The sink halts the sales, and its table restores them
    RestoreFromSink,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub drill: Drill,
    pub seed: u64,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub audit_ok: bool,
    /// Whatever was left at the end could be bought, in one order.
    pub rest_sold: bool,
    /// For the drills with a check of their own: that exactly the first of the draw were served,
    /// that every event was posted in order, or that there was a loss to heal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_check_ok: Option<bool>,
    /// The longest that a buyer whose segment had stock went unserved.
    pub recovery_ms: u64,
    /// From a replica's promotion to its first sale.
    pub after_promotion_ms: Option<u64>,
    /// Like `recovery_ms`, on the primaries that were left alone.
    pub healthy_pause_ms: Option<u64>,
}

/// Which server a fault hit, and when a replica took over.
#[derive(Default)]
struct Damage {
    /// The one primary that was hit, if only one was.
    victim: Option<String>,
    promoted_at: Option<Instant>,
    own_check_ok: Option<bool>,
}

impl Row {
    pub fn kept_promises(&self) -> bool {
        self.verdict.is_clean() && self.ended_well()
    }

    pub fn ended_well(&self) -> bool {
        self.audit_ok && self.rest_sold && self.own_check_ok != Some(false)
    }
}

impl Drill {
    pub async fn run(self, seed: u64, serve_flags: &[&str]) -> Result<Row> {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut stage = Stage::set_up(self.deployment(), serve_flags, &mut rng).await?;
        let shop = stage.shop.clone();
        let (crowd, probes) = (Crowd::open(&shop, rng.random()).await?, Probes::open(&shop).await?);

        let over = AtomicBool::new(false);
        let fault = async {
            sleep(Duration::from_millis(rng.random_range(500..2_000))).await;
            let damage = self.strike(&mut stage, &crowd, &probes, &mut rng).await?;
            sleep(AFTERMATH).await;
            over.store(true, Ordering::Relaxed);
            Ok(damage)
        };
        let (damage, visits, probed) = tokio::try_join!(fault, crowd.run(&over), probes.probe(&over))?;

        let is_sound = async || anyhow::Ok(shop.audit(&crowd.product).await? && shop.audit(&probes.product).await?);
        let is_damaged = !is_sound().await?;
        let mut verdict = Verdict::on(&visits, &shop.orders(&crowd.product, is_damaged).await?, crowd::STOCK);
        verdict += Verdict::on(&probed.visits, &shop.orders(&probes.product, is_damaged).await?, probes::STOCK);
        let rest_sold = !is_damaged && crowd.buy_the_rest().await?;
        let audit_ok = !is_damaged && is_sound().await?;

        let millis = |duration: Duration| duration.as_millis() as u64;
        let is_hit = |node: &str| damage.victim.as_deref().is_none_or(|victim| victim == node);
        let outage = probed.longest_gap(is_hit).context("no probe was on the broken primary")?;
        Ok(Row {
            drill: self,
            seed,
            verdict,
            audit_ok,
            rest_sold,
            own_check_ok: damage.own_check_ok,
            recovery_ms: millis(outage.end - outage.start),
            after_promotion_ms: damage.promoted_at.and_then(|at| probed.wait_after(at, is_hit)).map(millis),
            healthy_pause_ms: probed.longest_gap(|node| !is_hit(node)).map(|gap| millis(gap.end - gap.start)),
        })
    }

    fn deployment(self) -> Deployment {
        match self {
            Self::RestartPrimary | Self::KillAllRedis => Deployment::SyncedCluster,
            Self::LoseReplies | Self::LateRequests => Deployment::BehindProxy,
            Self::SentinelFailover => Deployment::Sentinels,
            Self::RestoreFromSink => Deployment::Replicated,
            _ => Deployment::Cluster,
        }
    }

    async fn strike(self, stage: &mut Stage, crowd: &Crowd, probes: &Probes, rng: &mut StdRng) -> Result<Damage> {
        let undamaged = |()| Damage::default();
        match self {
            Self::KillPrimary => stage.kill_primary().await,
            Self::FreezePrimary => stage.freeze_primary().await,
            Self::PrimaryAhead | Self::SentinelFailover => stage.kill_primary_ahead_of_its_replica().await,
            Self::KillWebhookSink => stage.kill_webhook_sinks(&crowd.product, rng).await,
            Self::KillDraw => stage.kill_during_the_draw(rng).await,
            Self::RestartPrimary => stage.restart_primary().await,
            Self::StaleReplica => stage.promote_a_stale_replica().await,
            Self::RestartFromSnapshot => stage.restart_from_a_snapshot().await,
            Self::WipeRedis => stage.wipe_redis().await,
            Self::RestoreFromSink => stage.restore_from_the_sink([&crowd.product, &probes.product]).await,
            Self::KillReplica => stage.kill_replica().await,
            Self::OutOfMemory => stage.exhaust_memory().await,
            Self::KillAllRedis => stage.kill_all_redis().await.map(undamaged),
            Self::LoseReplies => stage.lose_replies().await.map(undamaged),
            Self::LateRequests => stage.delay_requests(rng).await.map(undamaged),
            Self::CutConnections => stage.keep_asking_all(&["CLIENT", "KILL", "TYPE", "normal"]).await.map(undamaged),
            Self::FlushScripts => stage.keep_asking_all(&["SCRIPT", "FLUSH"]).await.map(undamaged),
            Self::MoveSlots => stage.move_slots(&crowd.segments).await.map(undamaged),
            Self::KillHolder => stage.kill_holder(&crowd.segments).await.map(undamaged),
            Self::KillMidTransfer => stage.kill_mid_transfer(&crowd.segments).await.map(undamaged),
            Self::FreezeHolder => stage.freeze_holder(&crowd.segments).await.map(undamaged),
            Self::RollingRestart => stage.restart_instances_one_by_one().await.map(undamaged),
        }
    }
}
