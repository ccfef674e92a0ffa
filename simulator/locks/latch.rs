//! A latch that is counted down from several machines.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{Clients, Program};
use crate::dice;
use crate::stage::Stage;
use crate::storm::Fault;
use crate::trace::demand;

const START: u64 = 1_000;

pub async fn run(stage: &Stage<Program>) {
    let latch = |clients: &Clients| clients[0].latch("job").expect("a valid name");
    while latch(&stage.any_process().1.clients).try_set_count(START as u32).await.is_err() {
        dice::sleep(10..11).await;
    }
    // How many were acknowledged, and how many may have counted.
    let count_down = async |_| {
        let (mut sure, mut possible) = (0, 0);
        while !stage.is_calm() {
            let program = stage.any_process().1;
            let latch = latch(&program.clients);
            let mut counting = program.threads.spawn(async move { latch.count_down().await });
            let patience = if dice::chance(0.2) { dice::ms(0..20) } else { Duration::from_secs(5) };
            sure += u64::from(matches!(timeout(patience, &mut counting).await, Ok(Ok(Ok(_)))));
            possible += 1;
            counting.abort();
            dice::sleep(0..300).await;
        }
        (sure, possible)
    };
    let (counts, ()) = tokio::join!(biased; join_all((0..3).map(count_down)), stage.storm());
    let (sure, possible): (u64, u64) = counts.iter().fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1));
    dice::sleep(1_500..1_501).await;
    let counted = latch(&stage.any_process().1.clients).count().await.map(|left| START - left);
    // A clock that is set back lets a request outlive the note that it had run.
    let most = if stage.has(Fault::Clocks) { START } else { possible };
    demand!(
        counted.as_ref().is_ok_and(|it| (sure..=most).contains(it)),
        "a count down counts once",
        "{counted:?} for {sure} to {possible}"
    );
}
