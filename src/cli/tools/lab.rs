use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use super::output::OutputFile;
use crate::cli::signals::stop_requested;
use crate::measure::lab::{Cell, Fault, Lab, Recipe, Run};

/// The cell whose timeline is printed as an example, after a grid of several cells.
const EXAMPLE_CELL: (Recipe, Fault) = (Recipe::SetPx, Fault::SlowWork);

const LEGEND: &str = "\
oversold  the one unit was sold twice
stuck     the second instance never got the lock
stalled   the second instance waited out a lease, although the first had unlocked
*         a holder deleted another's lock
locks/s   one client alone, on servers without replicas";

#[derive(clap::Args)]
pub struct Flags {
    /// Only these recipes. One recipe and one fault print that cell's timeline
    #[arg(long, value_name = "NAME", value_enum, value_delimiter = ',')]
    recipe: Vec<Recipe>,

    /// Only these faults
    #[arg(long, value_name = "NAME", value_enum, value_delimiter = ',')]
    fault: Vec<Fault>,

    /// Write the results as JSON, with every timeline
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    cell: Cell,
    locks_per_second: Option<u64>,
}

pub async fn run(flags: Flags) -> Result<()> {
    let json = flags.json.map(OutputFile::reserve).transpose()?;
    let (recipes, faults) = (chosen(&flags.recipe), chosen(&flags.fault));
    let rows = tokio::select! {
        rows = observe(&recipes, &faults) => rows?,
        () = stop_requested()? => bail!("stopped before the end"),
    };

    print_grid(&rows, &faults);
    for reason in rows.iter().filter_map(|row| row.cell.reason.as_deref()).collect::<BTreeSet<_>>() {
        println!("n/a       {reason}");
    }
    let is_shown = |cell: &&Cell| rows.len() == 1 || (cell.recipe, cell.fault) == EXAMPLE_CELL;
    rows.iter().map(|row| &row.cell).filter(is_shown).for_each(print_timelines);
    if rows.len() > 1 {
        println!("\nFor the timeline of any cell: seckill lab --recipe NAME --fault NAME");
    }
    if let Some(file) = json {
        file.write(&format!("{:#}\n", json!({"rows": rows})))?;
    }
    ensure!(rows.iter().any(|row| row.locks_per_second.is_some()), "no recipe could be run");
    Ok(())
}

/// The named values, in the order of their declaration. Naming none means all.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    T::value_variants().iter().filter(|value| named.is_empty() || named.contains(value)).cloned().collect()
}

/// The rows are sorted by recipe, and then by fault.
async fn observe(recipes: &[Recipe], faults: &[Fault]) -> Result<Vec<Row>> {
    let lab = Lab::open(recipes).await?;
    let (mut cells, mut rows) = (Vec::new(), Vec::new());
    for &fault in faults {
        eprintln!("trying {fault}");
        cells.extend(lab.observe(recipes, fault).await?);
    }
    eprintln!("timing each recipe\n");
    for &recipe in recipes {
        let locks_per_second = lab.locks_per_second(recipe).await?;
        rows.extend(cells.extract_if(.., |cell| cell.recipe == recipe).map(|cell| Row { cell, locks_per_second }));
    }
    Ok(rows)
}

fn print_grid(rows: &[Row], faults: &[Fault]) {
    let print_row = |recipe: &str, cells: Vec<String>, speed: &str| {
        let width = |fault: &Fault| fault.to_string().len().max("oversold*".len());
        let cells: String =
            cells.iter().zip(faults).map(|(cell, fault)| format!("{cell:0$}  ", width(fault))).collect();
        println!("{recipe:<18}{cells}{speed:>9}");
    };
    print_row("recipe", faults.iter().map(Fault::to_string).collect(), "locks/s");
    for rows in rows.chunks(faults.len()) {
        let text =
            |Row { cell, .. }: &Row| format!("{}{}", cell.result, if cell.deleted_anothers_lock { "*" } else { "" });
        let speed = rows[0].locks_per_second.map_or("-".into(), |speed| speed.to_string());
        print_row(&rows[0].cell.recipe.to_string(), rows.iter().map(text).collect(), &speed);
    }
    println!("\n{LEGEND}");
}

/// Prints the worst run, and also the first in which a holder deleted another's lock, if that is a different run.
fn print_timelines(cell: &Cell) {
    let starred = cell.runs.iter().position(|run| run.deleted_anothers_lock);
    for (_, run) in cell.runs.iter().enumerate().filter(|(index, _)| *index == 0 || Some(*index) == starred) {
        let Run { after, result, timeline, .. } = run;
        println!("\n{} under {}, after A's {after}: {result}", cell.recipe, cell.fault);
        for event in timeline {
            println!("{:>6} ms  {:<3}  {}", event.ms, event.who, event.what);
        }
    }
}
