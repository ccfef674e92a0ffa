//! What a comparison found, in sentences.

use super::compare::{Comparison, Row};

/// The first sentence is the headline.
pub fn findings(Comparison { rows, .. }: &Comparison) -> Vec<String> {
    let (plain, with_work): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.work_ms == 0);
    let &[single, segments_alone, batches_alone, both] = &plain[..] else {
        unreachable!("four arms have no work in the lock")
    };
    let (winner, best_with_work) = (fastest(&plain), fastest(&with_work));
    let mut sentences = vec![
        format!(
            "The fastest design is {}: {} orders a second, {:.1} times the single lock's {}.",
            winner.design(),
            grouped(winner.orders_per_second),
            winner.ratio,
            grouped(single.orders_per_second),
        ),
        format!(
            "Batching alone {}. One commit served {:.0} orders on average, where the single lock serves one.",
            against("the single lock", batches_alone.ratio),
            batches_alone.mean_batch,
        ),
        format!("Splitting into segments alone {}.", against("the single lock", segments_alone.ratio)),
        format!(
            "Doing both {}. Its mean batch was {:.0}.",
            against("batching alone", both.orders_per_second / batches_alone.orders_per_second),
            both.mean_batch,
        ),
        format!(
            "With work in the lock and no batching, the fastest is {}, at {:.1} times the single lock.",
            best_with_work.design(),
            best_with_work.ratio,
        ),
    ];
    if rows.iter().all(|row| row.audit_ok) {
        let orders = grouped(rows.iter().map(|row| row.acknowledged as f64).sum());
        sentences.push(format!("All {orders} acknowledged orders were found in the audit afterwards."));
    } else {
        sentences.insert(0, "An audit FAILED, so do not trust these figures.".into());
    }
    sentences
}

/// A loss is put in words, since "0.87 times" reads like a gain.
fn against(rival: &str, ratio: f64) -> String {
    match ((ratio - 1.0) * 100.0).round() as i64 {
        loss @ ..0 => format!("lost to {rival}, with {}% fewer orders", -loss),
        0 => format!("tied with {rival}"),
        gain @ 1..100 => format!("beat {rival}, with {gain}% more orders"),
        _ => format!("beat {rival}, with {ratio:.1} times the orders"),
    }
}

fn fastest<'a>(rows: &[&'a Row]) -> &'a Row {
    rows.iter().max_by(|a, b| a.orders_per_second.total_cmp(&b.orders_per_second)).expect("each group has arms")
}

/// Rounded, with commas between the thousands.
pub fn grouped(number: f64) -> String {
    match number.round() as u64 {
        small @ ..1_000 => small.to_string(),
        large => format!("{},{:03}", grouped((large / 1_000) as f64), large % 1_000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Segments, batch, work and orders a second.
    fn comparison(arms: [(u64, u64, u64, f64); 6]) -> Comparison {
        let row = |(segments, batch, work_ms, orders_per_second)| Row {
            segments,
            batch,
            work_ms,
            orders_per_second,
            ratio: orders_per_second / arms[if work_ms == 0 { 0 } else { 4 }].3,
            mean_batch: batch as f64 / segments as f64,
            acknowledged: 200_001,
            audit_ok: true,
            ..Row::default()
        };
        Comparison { rows: arms.map(row).into(), ..Comparison::default() }
    }

    #[test]
    fn the_sentences_follow_the_run_also_where_the_default_loses() {
        let run = [(1, 1, 0, 2e3), (4, 1, 0, 3e3), (1, 256, 0, 5e4), (4, 256, 0, 4e4), (1, 1, 1, 4e2), (16, 1, 1, 5e3)];
        let mut comparison = comparison(run);
        let text = findings(&comparison).join(" ");
        for expected in [
            "The fastest design is 1 segment with batching: 50,000 orders a second, 25.0 times the single lock's 2,000.",
            "Batching alone beat the single lock, with 25.0 times the orders. One commit served 256 orders",
            "Splitting into segments alone beat the single lock, with 50% more orders.",
            "Doing both lost to batching alone, with 20% fewer orders. Its mean batch was 64.",
            "the fastest is 16 segments, at 12.5 times",
            "All 1,200,006 acknowledged",
        ] {
            assert!(text.contains(expected), "{expected}\n{text}");
        }
        comparison.rows[5].audit_ok = false;
        assert!(findings(&comparison)[0].contains("FAILED"));
    }
}
