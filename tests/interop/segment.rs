use serde_json::json;

use crate::harness::{Sale, Service, until};
use crate::stage::stages;

#[tokio::test]
async fn a_redisson_lock_on_a_lock_key_pauses_that_segment_alone() {
    for stage in stages().await {
        let services = [Service::start(&stage.urls(), &[]).await];
        let sale = Sale::create(&services, json!({"stock": 1000, "segments": 4})).await;
        let (users, before) = (sale.a_user_of_each_segment().await, sale.segments().await);
        let lock_key = before[0]["lock_key"].as_str().unwrap();
        let java = stage.java_on("lock", lock_key).await;

        java.ask("lock").await;
        sale.buy(&users[0], 1).await.expect("busy");
        for user in &users[1..] {
            sale.buy(user, 1).await.expect("created");
        }
        assert_eq!(sale.segments().await[0]["sold"], before[0]["sold"]);

        // A buyer who is already waiting is served at the unlock.
        let line = format!("{lock_key}:turns");
        let line_is =
            async |length| until("the line", || async { stage.ask::<u32>(&["ZCARD", &line]).await == length }).await;
        line_is(0).await;
        let unlock = async {
            line_is(1).await;
            java.ask("unlock").await;
        };
        tokio::join!(sale.buy(&users[0], 1), unlock).0.expect("created");

        let sold_before: u64 = before.iter().map(|segment| segment["sold"].as_u64().unwrap()).sum();
        sale.check_books(json!({"sold": sold_before + 4})).await;
    }
}
