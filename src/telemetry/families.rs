//! Every metric family that `/metrics` serves.

const SECONDS: &[f64] = &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5];
const ORDERS: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1000.0];

pub const FAMILIES: &[Family] = &[
    counter("seckill_purchases_total", "Purchases answered, by outcome: created, replayed or an error code."),
    histogram("seckill_purchase_duration_seconds", SECONDS, "Time from a purchase's arrival to its answer."),
    histogram(
        "seckill_lock_wait_seconds",
        SECONDS,
        "Time that a batch's oldest request waited for the lock, or for its guess.",
    ),
    histogram(
        "seckill_lock_hold_seconds",
        SECONDS,
        "Time from a lock's grant, or a guess, to its acknowledged commit.",
    ),
    histogram("seckill_batch_size", ORDERS, "Requests served by one commit."),
    counter("seckill_order_changes_total", "Orders that this instance confirmed, cancelled or expired."),
    counter("seckill_guesses_total", "Commits tried without the lock, by outcome: right, wrong or lock_taken."),
    counter("seckill_balance_breaches_total", "Batches refused because their units did not add up."),
    counter(
        "seckill_healings_total",
        "Times that this instance found a product's lost writes or record, and saw them put back.",
    ),
    gauge("seckill_halted_products", "Products that wait for a restore. Every instance reports the same."),
    counter("seckill_transfers_total", "Transfers of stock from one segment to another."),
    histogram("seckill_redis_round_trip_seconds", SECONDS, "Time of a round trip to a primary, with its WAIT."),
    counter("seckill_redis_errors_total", "Round trips to a Redis primary that failed."),
    gauge("seckill_redis_up", "1 if this instance reaches the Redis primary."),
    gauge("seckill_redis_healthy_replicas", "Replicas that a write to the Redis primary must reach."),
    gauge("seckill_product_info", "Always 1; its labels give a product's segments and batch."),
    gauge("seckill_product_units", "A product's units, by state. Every instance reports the same."),
    gauge("seckill_pool_units", "A pool's units, by state. Every instance reports the same."),
    gauge("seckill_segment_units", "A segment's units, by state. Every instance reports the same."),
    counter("seckill_segment_ordered_units_total", "Units ever ordered from a segment, alike on every instance."),
    gauge("seckill_unreadable_segments", "A product's segments that are missing or out of reach."),
    gauge("seckill_line_waiting", "Entries that wait in a product's line. Every instance reports the same."),
    gauge(
        "seckill_line_has_work",
        "1 if the sale is open and an entry fits the free units, or the line cannot be read.",
    ),
    counter("seckill_line_served_total", "Entries that this instance served."),
    counter("seckill_sink_events_total", "Events that this sink stored or delivered."),
    counter("seckill_sink_failures_total", "Reads, writes and deliveries of this sink that failed."),
    gauge("seckill_sink_lag", "Events that this sink has yet to store or deliver. Absent while that is unknown."),
    gauge("seckill_webhook_failing_orders", "Orders whose next event has been refused and is being tried again."),
    gauge("seckill_queue_depth", "Requests waiting for a segment on this instance."),
];

pub struct Family {
    pub name: &'static str,
    pub kind: Kind,
    help: &'static str,
}

pub enum Kind {
    Counter,
    Gauge,
    Histogram(&'static [f64]),
}

const fn counter(name: &'static str, help: &'static str) -> Family {
    Family { name, kind: Kind::Counter, help }
}

const fn gauge(name: &'static str, help: &'static str) -> Family {
    Family { name, kind: Kind::Gauge, help }
}

const fn histogram(name: &'static str, buckets: &'static [f64], help: &'static str) -> Family {
    Family { name, kind: Kind::Histogram(buckets), help }
}

impl Family {
    pub fn header(&self) -> String {
        let Self { name, help, .. } = self;
        let kind = match self.kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram(_) => "histogram",
        };
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
    }
}
