//! A comparison for people: a table for the terminal, and one self-contained page.

use super::chart::{self, Bar, Group};
use super::compare::{Comparison, ROUNDS, Row};
use super::findings::{findings, grouped};

type Column = (&'static str, fn(&Row) -> String);

const COLUMNS: [Column; 12] = [
    ("segments", |row| row.segments.to_string()),
    ("batch", |row| row.batch.to_string()),
    ("work ms", |row| row.work_ms.to_string()),
    ("orders/s", |row| row.orders_per_second.round().to_string()),
    ("ratio", |row| format!("{:.1}×", row.ratio)),
    ("p50 ms", |row| format!("{:.1}", row.p50_ms)),
    ("p99 ms", |row| format!("{:.1}", row.p99_ms)),
    ("hold ms", |row| format!("{:.2}", row.mean_hold_ms)),
    ("Redis µs", cpu),
    ("refused", |row| row.refused.to_string()),
    ("audit", |row| if row.audit_ok { "ok" } else { "FAILED" }.into()),
    ("mean batch", |row| format!("{:.1}", row.mean_batch)),
];
const LEGEND: &str = "ratio: to the single lock with the same work. p50, p99: half, and 99 in 100, were answered within this.\n\
    hold: the mean, from grant to replicated commit. Redis µs: the busiest primary's CPU time for each order.";

pub fn text(comparison: &Comparison) -> String {
    let line = |cell: &dyn Fn(&Column) -> String| {
        COLUMNS.map(|column| format!("{:>1$}", cell(&column), column.0.chars().count().max(6))).join("  ") + "\n"
    };
    let rows: String = comparison.rows.iter().map(|row| line(&|(_, cell)| cell(row))).collect();
    let (head, findings) = (line(&|(name, _)| (*name).into()), findings(comparison).join("\n"));
    format!("{}\n\n{head}{rows}\n{LEGEND}\n\n{findings}", machine(comparison))
}

pub fn html(comparison: &Comparison) -> String {
    let chart = |title: &str, bar: fn(&Row) -> (f64, String)| {
        let group = |heading, has_work: bool| {
            let rows = comparison.rows.iter().filter(|row| (row.work_ms > 0) == has_work);
            let bars =
                rows.map(|row| (row.design(), bar(row))).map(|(name, (value, label))| Bar { name, value, label });
            Group { heading, bars: bars.collect() }
        };
        chart::svg(title, &[group("No work in the lock", false), group("1 ms of work in the lock", true)])
    };
    let rates = chart("Orders a second", |row| {
        (row.orders_per_second, format!("{} ({})", grouped(row.orders_per_second), gain_or_loss(row.ratio)))
    });
    let costs = [
        chart("The wait of the slowest 1%", |row| (row.p99_ms, format!("{:.1} ms", row.p99_ms))),
        chart("Redis CPU for an order", |row| {
            (row.busiest_primary_cpu_us_per_order.unwrap_or(0.0), format!("{} µs", cpu(row)))
        }),
    ];
    // On a narrow screen each cell stands alone, under its `data-name`.
    let cells = |row| COLUMNS.map(|(name, cell)| format!("<td data-name=\"{name}\">{}</td>", cell(row))).concat();
    let findings = findings(comparison);
    format!(
        include_str!("report.html"),
        headline = findings[0],
        findings = findings[1..].iter().map(|sentence| format!("<li>{sentence}</li>\n")).collect::<String>(),
        rates = rates,
        costs = costs.join("\n"),
        head = COLUMNS.map(|(name, _)| format!("<th>{name}</th>")).concat(),
        rows = comparison.rows.iter().map(|row| format!("<tr>{}</tr>\n", cells(row))).collect::<String>(),
        legend = LEGEND,
        machine = machine(comparison).replace('&', "&amp;").replace('<', "&lt;"),
        connections = comparison.method.connections,
        seconds = comparison.method.seconds,
        rounds = ROUNDS,
    )
}

/// A ratio below 1 looks like a gain at a glance, so a loss is put in words.
fn gain_or_loss(ratio: f64) -> String {
    let percent_fewer = ((1.0 - ratio) * 100.0).round();
    if percent_fewer >= 1.0 { format!("lost by {percent_fewer}%") } else { format!("{ratio:.1}×") }
}

fn machine(Comparison { processor, cores, redis_version, primaries, replicas, .. }: &Comparison) -> String {
    format!("{processor}, cores: {cores}. Redis {redis_version}, primaries: {primaries}, replicas: {replicas}.")
}

fn cpu(row: &Row) -> String {
    row.busiest_primary_cpu_us_per_order.map_or("n/a".into(), |micros| format!("{micros:.1}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_design_that_lost_is_labelled_so() {
        assert_eq!([17.42, 1.0, 0.999, 0.87].map(gain_or_loss), ["17.4×", "1.0×", "1.0×", "lost by 13%"]);
    }
}
