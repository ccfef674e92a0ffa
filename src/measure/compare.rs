//! Segmented stock against the single lock. Every arm is the same server code, with another product.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use super::cpu::CpuTimes;
use super::load::{Load, Tally};
use crate::client::{Client, ClientError};
use crate::http::Code;
use crate::ledger::{BatchSize, ProductId, SegmentCount, Settings, Stock};
use crate::sandbox::Instance;
use crate::store::{Policy, Store};
use crate::threads::Threads;

/// The arms take turns this many times, so that a machine's slow minute is shared among them.
pub const ROUNDS: u32 = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Segments, batch, and milliseconds of work in the lock. `None` is the default. The first arm
/// with each amount of work is its single lock.
const ARMS: [(Option<u64>, Option<u64>, u64); 8] = [
    (Some(1), Some(1), 0),
    (None, Some(1), 0),
    (Some(1), None, 0),
    (None, None, 0),
    (Some(1), Some(1), 1),
    (Some(4), Some(1), 1),
    (Some(16), Some(1), 1),
    (Some(64), Some(1), 1),
];

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Method {
    /// Of measured load for each arm.
    pub seconds: f64,
    pub connections: usize,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub method: Method,
    pub redis_version: String,
    pub primaries: usize,
    pub replicas: u32,
    pub cores: usize,
    pub processor: String,
    pub rows: Vec<Row>,
}

#[derive(Debug, Default, Serialize)]
pub struct Row {
    pub segments: u64,
    pub batch: u64,
    pub work_ms: u64,
    pub orders_per_second: f64,
    /// To the single lock with the same work.
    pub ratio: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub mean_hold_ms: f64,
    pub mean_batch: f64,
    pub busiest_primary_cpu_us_per_order: Option<f64>,
    pub acknowledged: u64,
    pub refused: u64,
    /// The audit is clean, and the product has exactly the orders that were acknowledged.
    pub audit_ok: bool,
}

impl Row {
    pub fn design(&self) -> String {
        match (self.segments, self.batch) {
            (1, 1) => "the single lock".into(),
            (1, _) => "1 segment with batching".into(),
            (segments, 1) => format!("{segments} segments"),
            (segments, _) => format!("{segments} segments with batching (the default)"),
        }
    }
}

struct Arm {
    product: ProductId,
    settings: Settings,
    work_ms: u64,
    server: SocketAddr,
    admin: Client,
    tally: Tally,
    cpu: CpuTimes,
}

/// Removes its products also when it fails, or when `stop` completes first.
pub async fn compare(
    redis: &str,
    policy: Policy,
    method: Method,
    stop: impl Future<Output = ()>,
) -> Result<Comparison> {
    let store = Store::open(redis.parse()?, policy, Threads::current());
    store.wait_until_reachable(CONNECT_TIMEOUT).await?;
    let binary = std::env::current_exe()?;
    let instances = [
        Instance::start(&binary, redis, &[]).await?,
        Instance::start(&binary, redis, &["--simulate-work", "1ms"]).await?,
    ];

    let run_id: u32 = rand::random();
    let arm = |(index, (segments, batch, work_ms)): (usize, (Option<u64>, Option<u64>, u64))| {
        let instance = &instances[usize::from(work_ms > 0)];
        let (segments, batch) = (segments.map(SegmentCount::clamped), batch.map(BatchSize::clamped));
        Ok(Arm {
            product: format!("compare-{run_id:08x}-{index}").parse()?,
            settings: Settings { segments, batch, ..Settings::with_stock(Stock::MAX) },
            work_ms,
            server: instance.address,
            admin: super::admin_of(instance)?,
            tally: Tally::default(),
            cpu: CpuTimes::default(),
        })
    };
    let mut arms: Vec<Arm> = ARMS.into_iter().enumerate().map(arm).collect::<Result<_>>()?;

    let result = tokio::select! {
        result = run(&mut arms, &store, method) => result,
        () = stop => Err(anyhow::anyhow!("stopped before the end")),
    };
    futures_util::future::join_all(arms.iter().map(Arm::remove_product)).await;
    result
}

async fn run(arms: &mut [Arm], store: &Store, method: Method) -> Result<Comparison> {
    let mut names = Vec::new();
    for arm in arms.iter() {
        let product = arm.admin.create(&arm.product, &arm.settings).await.context("cannot create a product")?;
        names.push(format!(
            "segments {}, batch {}, work {} ms",
            product.segments.get(),
            product.batch.get(),
            arm.work_ms
        ));
    }
    for round in 1..=ROUNDS {
        for (arm, name) in arms.iter_mut().zip(&names) {
            eprintln!("round {round} of {ROUNDS}: {name}");
            arm.measure_once(store, method).await?;
        }
    }
    eprintln!("auditing");
    let mut rows: Vec<Row> = Vec::new();
    for arm in arms.iter() {
        let single_lock = rows.iter().find(|row| row.work_ms == arm.work_ms).map(|row| row.orders_per_second);
        rows.push(arm.row(single_lock).await?);
    }
    let topology = store.topology();
    let server = topology.primaries().first().context("Redis is gone")?.info(&["server"]).await?;
    Ok(Comparison {
        method,
        redis_version: server.get("redis_version").unwrap_or("unknown").to_owned(),
        primaries: topology.primaries().len(),
        replicas: topology.primaries().iter().filter_map(|primary| primary.health().ok()).sum(),
        cores: std::thread::available_parallelism()?.get(),
        processor: processor(),
        rows,
    })
}

/// Its model where the system tells it, and else its kind.
fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or(std::env::consts::ARCH, |(_, model)| model.trim()).into()
}

impl Arm {
    async fn measure_once(&mut self, store: &Store, method: Method) -> Result<()> {
        let duration = Duration::from_secs_f64(method.seconds) / ROUNDS;
        let load = Load { server: self.server, product: &self.product, connections: method.connections, duration };
        let before = CpuTimes::read(store).await?;
        load.run(&mut self.tally).await?;
        self.cpu.add_spent(&before, &CpuTimes::read(store).await?);
        Ok(())
    }

    async fn row(&self, single_lock: Option<f64>) -> Result<Row> {
        let Tally { acknowledged, refused, unknown, measured, ref latencies, .. } = self.tally;
        let product = self.admin.product(&self.product).await?;
        let audit = self.admin.audit(&self.product).await?;
        let metrics = self.admin.metrics().await?;
        let orders_per_second = latencies.len() as f64 / measured.as_secs_f64();
        Ok(Row {
            segments: product.segments.get(),
            batch: product.batch.get(),
            work_ms: self.work_ms,
            orders_per_second,
            ratio: single_lock.map_or(1.0, |single_lock| orders_per_second / single_lock),
            p50_ms: latencies.value_at_quantile(0.5) as f64 / 1e3,
            p99_ms: latencies.value_at_quantile(0.99) as f64 / 1e3,
            mean_hold_ms: self.mean_of(&metrics, "seckill_lock_hold_seconds")? * 1e3,
            mean_batch: self.mean_of(&metrics, "seckill_batch_size")?,
            busiest_primary_cpu_us_per_order: self.cpu.busiest().map(|seconds| seconds * 1e6 / acknowledged as f64),
            acknowledged,
            refused,
            audit_ok: audit.ok && (acknowledged..=acknowledged + unknown).contains(&product.sold),
        })
    }

    fn mean_of(&self, metrics: &str, histogram: &str) -> Result<f64> {
        let value = |part: &str| {
            let series = format!("{histogram}_{part}{{product=\"{}\"}} ", self.product);
            let text = metrics.lines().find_map(|line| line.strip_prefix(&series));
            anyhow::Ok(text.with_context(|| format!("/metrics lacks {series}"))?.parse::<f64>()?)
        };
        Ok(value("sum")? / value("count")?)
    }

    async fn remove_product(&self) {
        match self.admin.delete(&self.product, crate::sale::Deletion::FORCED).await {
            Err(ClientError::Refused(problem)) if problem.code == Code::ProductNotFound => {}
            Err(error) => tracing::warn!("product {} may be left in Redis: {error}", self.product),
            Ok(()) => {}
        }
    }
}
