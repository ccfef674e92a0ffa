//! A comparison for people: a table for the terminal, and one self-contained page.

use super::chart::{self, Bar, Group};
use super::compare::{Comparison, Row};

const COLUMNS: [&str; 11] = [
    "segments",
    "batch",
    "work ms",
    "orders/s",
    "ratio",
    "p50 ms",
    "p99 ms",
    "hold ms",
    "Redis µs",
    "refused",
    "audit",
];
const LEGEND: &str = "ratio: to the single lock with the same work. hold: the mean, from grant to replicated commit.\n\
    Redis µs: the busiest primary's CPU time for each order.";

pub fn text(comparison: &Comparison) -> String {
    let line = |cells: [String; 11]| {
        let padded =
            cells.iter().zip(COLUMNS).map(|(cell, column)| format!("{cell:>0$}", column.chars().count().max(6)));
        padded.collect::<Vec<_>>().join("  ") + "\n"
    };
    let rows: String = comparison.rows.iter().map(cells).map(line).collect();
    format!("{}\n\n{}{rows}\n{LEGEND}", conditions(comparison), line(COLUMNS.map(Into::into)))
}

pub fn html(comparison: &Comparison) -> String {
    let chart = |title: &str, bar: fn(&Row) -> (f64, String)| {
        let group = |heading, has_work: bool| {
            let rows = comparison.rows.iter().filter(|row| (row.work_ms > 0) == has_work);
            let bars = rows.map(|row| (name(row), bar(row))).map(|(name, (value, label))| Bar { name, value, label });
            Group { heading, bars: bars.collect() }
        };
        chart::svg(title, &[group("No work inside the lock", false), group("1 ms of work inside the lock", true)])
    };
    let charts = [
        chart("Orders a second", |row| {
            (row.orders_per_second, format!("{:.0} ({:.1}×)", row.orders_per_second, row.ratio))
        }),
        chart("Latency at the 99th percentile", |row| (row.p99_ms, format!("{:.1} ms", row.p99_ms))),
        chart("The busiest primary's CPU time for each order", |row| {
            (row.busiest_primary_cpu_us_per_order.unwrap_or(0.0), format!("{} µs", cpu(row)))
        }),
    ];
    let row = |tag: &str, cells: [String; 11]| {
        format!("<tr>{}</tr>\n", cells.map(|cell| format!("<{tag}>{cell}</{tag}>")).concat())
    };
    let rows: String = comparison.rows.iter().map(|each| row("td", cells(each))).collect();
    format!(
        include_str!("report.html"),
        conditions = conditions(comparison).replace('&', "&amp;").replace('<', "&lt;"),
        charts = charts.join("\n"),
        table = row("th", COLUMNS.map(Into::into)) + &rows,
        legend = LEGEND,
    )
}

fn conditions(comparison: &Comparison) -> String {
    let Comparison { method, redis_version, primaries, replicas, cores, .. } = comparison;
    format!(
        "Redis {redis_version} (primaries: {primaries}, replicas: {replicas}), replicated durability, \
         {} connections, {} s for each arm, {cores} cores",
        method.connections, method.seconds
    )
}

fn name(row: &Row) -> String {
    match (row.segments, row.batch) {
        (1, 1) => "the single lock".into(),
        (1, _) => "1 segment, batched".into(),
        (segments, 1) => format!("{segments} segments, one order a hold"),
        (segments, _) => format!("{segments} segments, batched (the default)"),
    }
}

fn cpu(row: &Row) -> String {
    row.busiest_primary_cpu_us_per_order.map_or("n/a".into(), |micros| format!("{micros:.1}"))
}

fn cells(row: &Row) -> [String; 11] {
    [
        row.segments.to_string(),
        row.batch.to_string(),
        row.work_ms.to_string(),
        format!("{:.0}", row.orders_per_second),
        format!("{:.1}×", row.ratio),
        format!("{:.1}", row.p50_ms),
        format!("{:.1}", row.p99_ms),
        format!("{:.2}", row.mean_hold_ms),
        cpu(row),
        row.refused.to_string(),
        if row.audit_ok { "ok" } else { "FAILED" }.into(),
    ]
}
