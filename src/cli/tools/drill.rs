use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::json;

use super::output::OutputFile;
use crate::cli::flags::DurabilityFlag;
use crate::cli::signals::stop_requested;
use crate::measure::drill::{Drill, Row};

const HEADING: &str = "drill                   seed  acknowledged  lost  doubled  oversold  false sold out  \
    recovery ms  after promotion  healthy pause  audit";

#[derive(clap::Args)]
pub struct Flags {
    /// Without any, all of them
    #[arg(value_name = "NAME", value_enum)]
    drills: Vec<Drill>,

    /// Chooses the victim, the moment and the buyers [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,

    /// Run each drill this many times, with the seed one higher each time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,

    /// The instances' durability. With `primary` a failover loses writes, which are healed or halt the sale
    #[arg(long, value_enum, default_value = "replicated", ignore_case = true)]
    durability: DurabilityFlag,

    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub async fn run(flags: Flags) -> Result<()> {
    let json = flags.json.map(OutputFile::reserve).transpose()?;
    let drills = if flags.drills.is_empty() { Drill::value_variants() } else { &flags.drills };
    let first_seed = u64::from(flags.seed.unwrap_or_else(|| rand::random_range(0..100_000)));
    let serve_flags = ["--durability", &name_of(&flags.durability)];

    let (mut rows, mut unfinished) = (Vec::new(), 0);
    let run_all = async {
        println!("{HEADING}");
        for seed in (first_seed..).take(flags.repeat.into()) {
            for drill in drills {
                match drill
                    .run(seed, &serve_flags)
                    .await
                    .with_context(|| format!("{} with seed {seed}", name_of(drill)))
                {
                    Ok(row) => println!("{}", line(rows.push_mut(row))),
                    // If the very first drill cannot run, the machine is probably at fault, so the rest are not tried.
                    Err(error) if rows.is_empty() => return Err(error),
                    Err(error) => {
                        eprintln!("error: {error:#}");
                        unfinished += 1;
                    }
                }
            }
        }
        Ok(())
    };
    tokio::select! {
        result = run_all => result?,
        () = stop_requested()? => bail!("stopped before the end"),
    }

    if let Some(file) = json {
        file.write(&format!("{:#}\n", json!({"rows": rows})))?;
    }
    let broken = rows.iter().filter(|row| !row.kept_promises()).count();
    ensure!(broken == 0, "a promise was broken in {broken} of {} drills", rows.len());
    ensure!(unfinished == 0, "{unfinished} drills could not be run to their end");
    println!("\nEvery promise was kept.");
    Ok(())
}

fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn line(row: &Row) -> String {
    let (verdict, millis) = (row.verdict, |time: Option<u64>| time.map_or("-".into(), |time| time.to_string()));
    format!(
        "{:<21} {:>6} {:>13} {:>5} {:>8} {:>9} {:>15} {:>12} {:>16} {:>14}  {}",
        name_of(&row.drill),
        row.seed,
        verdict.acknowledged,
        verdict.lost,
        verdict.doubled,
        verdict.oversold,
        format!("{} of {}", verdict.false_sold_out, verdict.sold_out),
        row.recovery_ms,
        millis(row.after_promotion_ms),
        millis(row.healthy_pause_ms),
        if row.ended_well() { "ok" } else { "FAILED" },
    )
}
