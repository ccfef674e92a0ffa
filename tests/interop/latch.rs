use seckill::lock::Client;

use crate::stage::{LONG, stages};

#[tokio::test]
async fn java_counts_down_for_rust() {
    for stage in stages().await {
        let java = stage.java("latch").await;
        let wait = async |client: Client| client.latch(&stage.name)?.wait_within(LONG).await;
        stage.java_wakes_rust(&java, (&["set 2", "count-down"], &["count-down"]), wait).await;
    }
}

#[tokio::test]
async fn rust_counts_down_for_java_whichever_side_set_the_count() {
    for stage in stages().await {
        let (java, latch) = (stage.java("latch").await, stage.client().await.latch(&stage.name).unwrap());
        let last = async || latch.count_down().await.map(|left| assert_eq!(left, 0));
        assert!(latch.try_set_count(2).await.unwrap());
        assert_eq!(java.ask("set 5").await, "false");
        java.ask("count-down").await;
        assert_eq!(latch.count().await.unwrap(), 1);
        stage.rust_wakes_java(&java, "await", last()).await;

        assert_eq!(java.ask("set 2").await, "true");
        assert!(!latch.try_set_count(5).await.unwrap());
        latch.count_down().await.unwrap();
        assert_eq!(java.ask("count").await, "1");
        stage.rust_wakes_java(&java, "await", last()).await;
    }
}
