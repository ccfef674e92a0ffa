//! Tables for people, and the API's JSON for scripts.

mod for_staff;

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use serde_json::json;

use super::draw::Report;
use crate::http::{ProductList, SinkList};
use crate::ledger::{ProductId, Timestamp};
use crate::numeral::grouped;
use crate::sale::sinks::SinkId;
use crate::sale::{AuditReport, LineView, OrderView, ProductView, RestoreReport, VariantView};

#[derive(Clone, Copy)]
pub enum Output {
    Table,
    Json,
}

#[derive(PartialEq, Eq)]
pub enum Reader {
    Listening,
    /// As `head` is once it has its lines, which is no failure.
    Gone,
}

impl Output {
    pub fn product(self, product: &ProductView) -> Result<()> {
        let or = |text: Option<String>, absent: &str| text.unwrap_or_else(|| absent.into());
        let hold = product.hold_seconds.map(|hold| humantime::format_duration(Duration::from_secs(hold.get())));
        let rows = [
            ("Product", product.id.to_string()),
            ("State", name_of(product.state)),
            ("Total", grouped(product.total)),
            ("Available", grouped(product.available)),
            ("Held", grouped(product.held)),
            ("Sold", grouped(product.sold)),
            ("Paused", yes_or_no(product.paused)),
            ("Limit per user", or(product.limit_per_user.map(|limit| grouped(limit.get())), "none")),
            ("Hold", or(hold.map(|hold| hold.to_string()), "none")),
            ("Amendable", yes_or_no(product.amendable)),
            ("Opens at", time(product.opens_at)),
            ("Closes at", time(product.closes_at)),
            ("Segments", grouped(product.segments.get())),
            ("Batch", grouped(product.batch.get())),
        ];
        let lost: Vec<String> = product.lost_segments.iter().map(ToString::to_string).collect();
        let lost = (!lost.is_empty()).then(|| ("Lost segments", format!("{} (not in the counts)", lost.join(", "))));
        let early = product.priority_opens_at.map(|early| ("Priority opens at", time(Some(early))));
        let line = product.line.iter().flat_map(line_rows);
        let codes = product.takes_codes.then(|| ("Priority codes", grouped(product.priority_codes.count() as u64)));
        let claim = product.priority_claim.as_ref().map(|claim| ("Priority claim", claim.to_string()));
        let head = ["VARIANT", "TOTAL", "AVAILABLE", "HELD", "SOLD", "LIMIT PER USER"];
        let variants = product.variants.iter().map(|it| {
            let [total, available, held, sold] = [it.total, it.available, it.held, it.sold].map(grouped);
            [it.id.to_string(), total, available, held, sold, or(it.limit_per_user.map(|it| grouped(it.get())), "-")]
        });
        let pools = product.pools.iter().map(|it| {
            let [total, available, held, sold] = [it.total, it.available, it.held, it.sold].map(grouped);
            [it.id.to_string(), total, available, held, sold]
        });
        let own_rules: Vec<_> = product.variants.iter().filter_map(own_rules).collect();
        let parts = [
            fields(rows.into_iter().chain(early).chain(codes).chain(claim).chain(line).chain(lost)),
            table_below(["POOL", "TOTAL", "AVAILABLE", "HELD", "SOLD"], pools),
            table_below(head, variants),
            if own_rules.is_empty() { String::new() } else { format!("\n\n{}", table(own_rules, &[])) },
        ];
        self.show(product, parts.concat())
    }

    pub fn order(self, order: &OrderView) -> Result<()> {
        let rows = [
            ("Order", order.order_id.to_string()),
            ("Product", order.product_id.to_string()),
            ("User", order.user_id.to_string()),
            ("Status", status_of(order)),
            ("Quantity", grouped(order.quantity)),
            ("Version", order.version.to_string()),
            ("Created at", time(Some(order.created_at))),
            ("Updated at", time(Some(order.updated_at))),
            ("Expires at", time(order.expires_at)),
            ("Reference", order.reference.as_deref().unwrap_or("-").into()),
            // As JSON, which escapes the control characters that a terminal would act on.
            ("Metadata", if order.metadata.is_empty() { "-".into() } else { order.metadata.to_json() }),
        ];
        let items = order.items.iter().map(|item| [item.variant.to_string(), grouped(item.quantity)]);
        let came = |drawn| if drawn { "in the draw" } else { "after the draw" };
        let priority = if order.priority { ", with priority" } else { "" };
        let entry = order.drawn.map(|drawn| ("Entered", [came(drawn), priority].concat()));
        let ahead = order.ahead.flatten().map(|ahead| ("Ahead of it", grouped(ahead)));
        self.show(
            order,
            fields(rows.into_iter().chain(entry).chain(ahead)) + &table_below(["VARIANT", "QUANTITY"], items),
        )
    }

    pub fn products(self, list: &ProductList) -> Result<()> {
        if list.products.is_empty() {
            return self.show(list, "There are no products.".into());
        }
        let head = ["PRODUCT", "STATE", "TOTAL", "AVAILABLE", "HELD", "SOLD", "OPENS AT", "CLOSES AT"].map(Into::into);
        let rows = list.products.iter().map(|product| {
            let [total, available, held, sold] =
                [product.total, product.available, product.held, product.sold].map(grouped);
            let (opens, closes) = (time(product.opens_at), time(product.closes_at));
            let damage = if product.lost_segments.is_empty() { "" } else { " (segments lost)" };
            [product.id.to_string(), name_of(product.state) + damage, total, available, held, sold, opens, closes]
        });
        self.show(list, table([head].into_iter().chain(rows), &[2, 3, 4, 5]))
    }

    pub fn deletion(self, id: &ProductId) -> Result<()> {
        self.show(&json!({"id": id, "deleted": true}), format!("Deleted product {id}."))
    }

    pub fn restore(self, report: &RestoreReport) -> Result<()> {
        let RestoreReport { product, added, raised, doubted_segments } = report;
        let rows = [
            ("Restored", product.id.to_string()),
            ("Orders added", grouped(added.orders)),
            ("Changes added", grouped(added.changes)),
            ("Restocks added", grouped(added.restocks)),
            ("Total", grouped(product.total)),
            ("Available", grouped(product.available)),
            ("Held", grouped(product.held)),
            ("Sold", grouped(product.sold)),
        ];
        let mut text = fields(rows) + "\n";
        for raise in raised {
            let of = raise
                .variant
                .as_deref()
                .or(raise.pool.as_deref())
                .map(|name| format!(" of `{name}`"))
                .unwrap_or_default();
            text +=
                &format!("\nThe orders exceeded the total{of}, which has risen by {} to match.", grouped(raise.units));
        }
        if !doubted_segments.is_empty() {
            let segments: Vec<String> = doubted_segments.iter().map(ToString::to_string).collect();
            text += &format!("\nOrders or restocks may be missing from these segments: {}.", segments.join(", "));
        }
        self.show(report, text + "\nIt is paused. `seckill product resume` lets it sell again.")
    }

    pub fn sinks(self, list: &SinkList) -> Result<()> {
        if list.sinks.is_empty() {
            return self.show(list, "There are no sinks.".into());
        }
        let head = ["SINK", "KIND", "TARGET", "LAG", "LAST SEEN"].map(Into::into);
        let rows = list.sinks.iter().map(|sink| {
            let lag = sink.lag.map_or("unknown".into(), grouped);
            [sink.id.to_string(), name_of(sink.kind), sink.target.clone(), lag, time(Some(sink.checked_at))]
        });
        self.show(list, table([head].into_iter().chain(rows), &[3]))
    }

    pub fn forgotten_sink(self, id: &SinkId) -> Result<()> {
        self.show(&json!({"id": id, "forgotten": true}), format!("Forgot sink {id}."))
    }

    pub fn audit(self, id: &ProductId, report: &AuditReport) -> Result<()> {
        if report.ok {
            return self.show(report, format!("The books of product {id} add up."));
        }
        let head = ["SEGMENT", "VIOLATION", "DETAIL"].map(Into::into);
        let rows = report.violations.iter().map(|it| [it.segment.to_string(), name_of(it.code), it.detail.clone()]);
        self.show(report, table([head].into_iter().chain(rows), &[0]))
    }

    pub fn draw(self, report: &Report) -> Result<()> {
        let rows = [
            ("Seed", report.seed.clone()),
            ("Matches its hash", yes_or_no(report.seed_matches_its_hash)),
            ("Entries", grouped(report.entries as u64)),
            ("In the draw", grouped(report.drawn as u64)),
            ("Served", grouped(report.served as u64)),
            ("Served in order", yes_or_no(report.jumps.is_empty())),
        ];
        let jumps = report.jumps.iter().map(|jump| [jump.passed_over.to_string(), jump.served.to_string()]);
        self.show(report, fields(rows) + &table_below(["PASSED OVER", "SERVED FROM BEHIND IT"], jumps))
    }

    fn show(self, value: &impl Serialize, for_people: String) -> Result<()> {
        let text = match self {
            Self::Table => for_people,
            Self::Json => serde_json::to_string(value)?,
        };
        print((text + "\n").as_bytes()).map(drop)
    }
}

pub fn print(bytes: &[u8]) -> Result<Reader> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        written => written.map(|()| Reader::Listening).context("cannot write the output"),
    }
}

fn status_of(order: &OrderView) -> String {
    let remarks =
        [(order.refunded, " (refunded)"), (order.written_off, " (not restocked)"), (order.superseded, " (superseded)")];
    remarks.into_iter().filter(|(applies, _)| *applies).fold(name_of(order.status), |text, (_, remark)| text + remark)
}

/// `None` for a variant that has none.
fn own_rules(variant: &VariantView) -> Option<[String; 2]> {
    let uses = variant.uses.iter().map(|(pool, units)| format!("uses {} of {pool}", grouped(units.get())));
    let times = [("opens at", variant.opens_at), ("closes at", variant.closes_at)];
    let times = times.into_iter().filter(|(_, at)| at.is_some()).map(|(what, at)| format!("{what} {}", time(at)));
    let flags = [("is paused", variant.paused), ("is only for staff", variant.staff_only)];
    let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(text, _)| text.to_owned());
    let rules: Vec<String> = uses.chain(times).chain(flags).collect();
    (!rules.is_empty()).then(|| [variant.id.to_string(), rules.join(", ")])
}

fn line_rows(line: &LineView) -> [(&'static str, String); 8] {
    [
        ("Waiting", grouped(line.waiting)),
        ("Entries from", time(line.entries_from)),
        ("Entries until", time(line.entries_until)),
        ("Entries per user", grouped(line.entries_per_user.get())),
        ("Served a second", line.per_second.map_or("no limit".into(), |pace| grouped(pace.get()))),
        ("Capacity", grouped(line.capacity.get())),
        ("Seed's hash", line.seed_hash.as_deref().unwrap_or("-").into()),
        ("Seed", line.seed.as_ref().map_or("-", |seed| seed.text()).into()),
    ]
}

fn fields(rows: impl IntoIterator<Item = (&'static str, String)>) -> String {
    table(rows.into_iter().map(|(name, value)| [name.into(), value]), &[])
}

/// A name and its numbers in each row, after an empty line. Nothing if there are no rows.
fn table_below<const N: usize>(head: [&str; N], rows: impl ExactSizeIterator<Item = [String; N]>) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    format!("\n\n{}", table([head.map(Into::into)].into_iter().chain(rows), &Vec::from_iter(1..N)))
}

fn yes_or_no(flag: bool) -> String {
    if flag { "yes" } else { "no" }.into()
}

fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, number_columns: &[usize]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if number_columns.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// The API's word for a state or a code.
fn name_of(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

fn time(time: Option<Timestamp>) -> String {
    time.map_or("-".into(), |time| time.to_string().replace(".000Z", "Z"))
}
