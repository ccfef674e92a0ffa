use std::process::Stdio;
use std::slice;

use serde_json::{Value, json};

use crate::harness::{Certificate, Ran, Sale, Service, Shop, Terminal, cart, key_of, single_redis};
use seckill::sandbox::Proxy;

fn has_row(table: &str, cells: &str) -> bool {
    table.lines().any(|line| line.split_whitespace().eq(cells.split(' ')))
}

#[tokio::test]
async fn a_sale_is_run_from_the_terminal_with_values_as_people_type_them() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let (terminal, sale) = (Terminal::at(&service), Sale::named("101", slice::from_ref(&service)));
    assert_eq!(terminal.run("list").await.printed(), "There are no products.\n");

    let create = "create 101 --stock 1,000 --hold 15m --limit-per-user 2 --opens-at 2020-11-11T00:00+08:00";
    let table = terminal.run(create).await.printed();
    assert!(has_row(&table, "Total 1,000") && has_row(&table, "Hold 15m"), "{table}");
    let product = terminal.run(&format!("{create} --json")).await.json();
    assert_eq!((&product["stock"], &product["hold_seconds"]), (&json!(1_000), &json!(900)));
    assert_eq!(product["opens_at"], "2020-11-10T16:00:00.000Z");
    terminal.run("create 101 --stock 5").await.failed(1, "product_exists");

    assert!(has_row(&terminal.run("pause 101").await.printed(), "State paused"));
    sale.buy("ann", 2).await.expect("paused");
    assert_eq!(terminal.run("--json resume 101").await.json()["state"], "open");
    sale.buy("ann", 2).await.expect("created");

    for (words, total) in [("2,000", 3_000), ("2,000", 5_000), ("-1,500", 3_500), ("-500", 3_000)] {
        assert_eq!(terminal.run(&format!("restock 101 {words} --json")).await.json()["total"], total);
    }
    for _ in 0..2 {
        assert_eq!(terminal.run("restock 101 +7 --idempotency-key van-1 --json").await.json()["total"], 3_007);
    }
    let refused = terminal.run("restock 101 -9,000").await.failed(1, "not_enough_stock");
    assert!(!refused.stderr.contains("may have happened"));
    assert!(has_row(&terminal.run("list").await.printed(), "101 open 3,007 3,005 2 0 2020-11-10T16:00:00Z -"));
    assert_eq!(terminal.run("list --json").await.json()["products"][0]["held"], 2);

    assert_eq!(terminal.run("export 101").await.json(), sale.orders().await[0]);
    let csv = sale.admin("GET", "/orders?format=csv", Value::Null).await.text;
    assert_eq!(terminal.run("export 101 --format csv").await.printed(), csv);

    terminal.run("delete 101").await.failed(1, "add --force");
    assert_eq!(terminal.run("delete 101 --force").await.printed(), "Deleted product 101.\n");
    terminal.run("show 101").await.failed(1, "product_not_found");
}

#[tokio::test]
async fn an_id_is_only_text_whatever_it_looks_like() {
    let shop = Shop::open().await;
    let (terminal, id) = (Terminal::at(&shop.services[0]), "秒杀/../a?force=true#%41");
    terminal.run(&format!("create {id} --stock 1")).await.printed();
    assert_eq!(terminal.run(&format!("show {id} --json")).await.json()["id"], id);
}

#[tokio::test]
async fn what_could_mean_two_things_is_refused_with_an_example() {
    let terminal = Terminal::at_a_server_that_says("").await;
    for (words, example) in [
        ("create a --stock 1,5", "1000 or 1,000"),
        ("create a --stock 1.000", "1000 or 1,000"),
        ("create a --stock -1", "from 0 to 1,000,000,000,000"),
        ("create a --stock 1 --hold 15", "15m"),
        ("create a --stock 1 --hold 1500ms", "whole seconds"),
        ("create a --stock 1 --opens-at 2027-11-11T00:00:00", "2027-11-11T00:00:00+08:00"),
        ("create a --stock 1 --opens-at 2027-11-11T00:00Z --closes-at 2027-11-11T07:00+08:00", "must be after"),
        ("restock a -1,5", "1000 or 1,000"),
        ("restock a 0", "not 0"),
        ("export a --json --format csv", "different things"),
        ("list --server localhost:8080", "http://127.0.0.1:8080"),
        ("list --server http://ann:hunter2@127.0.0.1", "with no user"),
        ("list --admin-token hunter2é", "printable ASCII"),
    ] {
        assert!(!terminal.run(words).await.failed(2, example).stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn the_audit_tells_a_violation_from_not_having_run() {
    let mut redis = single_redis().await;
    let mut service = Service::start(&redis.url(), &[]).await;
    let terminal = Terminal::at(&service);
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 200, "segments": 2})).await;
    let audit = format!("audit {}", sale.id);
    assert_eq!(terminal.run(&format!("{audit} --json")).await.json(), json!({"ok": true, "violations": []}));

    sale.a_user_of_each_segment().await;
    redis.ask::<()>(&["DEL", &key_of(&sale.segments().await[1], "stock")]).await.unwrap();
    sale.until_halted().await;
    assert!(terminal.run(&audit).await.failed(1, "do not add up").stdout.contains("1  segment_missing"));
    terminal.run(&format!("export {}", sale.id)).await.failed(1, "segment 1");
    let pause = terminal.run(&format!("pause {}", sale.id)).await;
    assert!(pause.status == Some(0) && pause.stdout.contains("1 (not in the counts)"), "{pause:?}");
    let partial = terminal.run(&format!("export {} --partial", sale.id)).await;
    assert!(partial.status == Some(0) && partial.stderr.contains("left out: 1"), "{partial:?}");

    terminal.run("audit another").await.failed(3, "product_not_found");
    terminal.run(&format!("{audit} --admin-token wrong")).await.failed(3, "SECKILL_ADMIN_TOKEN");
    redis.process.kill();
    terminal.run(&audit).await.failed(3, "unavailable");
    service.instance.process.kill();
    terminal.run(&audit).await.failed(3, "cannot reach http://127.0.0.1:");
    terminal.run("list").await.failed(1, "cannot reach http://127.0.0.1:");
}

#[tokio::test]
async fn a_restock_whose_answer_is_lost_counts_once() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 10})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    proxy.lose_reply_to("/restock");
    let terminal = Terminal::at(&shop.services[0]).by_way_of(proxy.port);
    assert_eq!(terminal.run(&format!("restock {} 5 --json", sale.id)).await.json()["total"], 15);
    assert!(proxy.has_lost_it());
}

#[tokio::test]
async fn a_restock_that_stays_in_doubt_gives_its_key() {
    let ran = Terminal::at_a_server_that_says("").await.run("restock a 5").await.failed(1, "may have happened");
    let key = ran.stderr.split_once("--idempotency-key ").unwrap().1.split(' ').next().unwrap();
    assert_eq!(key.len(), 32);
}

#[tokio::test]
async fn an_export_that_is_cut_off_fails() {
    let cut = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\n{}\n\r\n";
    Terminal::at_a_server_that_says(cut).await.run("export a").await.failed(1, "cut off");
}

#[tokio::test]
async fn a_redirect_does_not_pass_for_a_deletion() {
    let moved = "HTTP/1.1 303 See Other\r\nlocation: /login\r\ncontent-length: 0\r\n\r\n";
    Terminal::at_a_server_that_says(moved).await.run("delete a").await.failed(1, "redirects to /login");
}

#[tokio::test]
async fn a_closed_pipe_ends_the_output_quietly() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 10})).await;
    sale.buy("ann", 1).await.expect("created");
    for action in ["export", "show", "audit"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = Terminal::at(&shop.services[0]).command(&format!("{action} {}", sale.id));
        let output = command.stdout(closed).stderr(Stdio::piped()).spawn().unwrap().wait_with_output().await.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[tokio::test]
async fn an_https_server_is_used_only_if_its_certificate_is_trusted() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 10})).await;
    let (ours, strangers) = (Certificate::of("127.0.0.1"), Certificate::of("127.0.0.1"));
    let port = ours.serve_in_front_of(shop.services[0].instance.address.port()).await;
    let mut show =
        Terminal::at(&shop.services[0]).command(&format!("show {} --json --server https://127.0.0.1:{port}", sale.id));
    assert_eq!(Ran::of(show.env("SSL_CERT_FILE", ours.path())).await.json()["total"], 10);
    Ran::of(show.env("SSL_CERT_FILE", strangers.path())).await.failed(1, "invalid peer certificate");
}

#[tokio::test]
async fn a_sale_of_sizes_is_made_from_a_spreadsheet_and_updated() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let (terminal, file) = (Terminal::at(&shop.services[0]), folder.path().join("sizes.csv"));
    let create = format!("create sizes --variants-file {}", file.display());
    std::fs::write(&file, "ID;Stock\r\n042;10\r\n43;1.000\r\n").unwrap();
    terminal.run(&create).await.failed(2, "line 3: stock `1.000`");
    terminal.run("show sizes").await.failed(1, "product_not_found");
    std::fs::write(&file, "\u{feff}Drop;;\r\n;;\r\nID;Stock;Limit_per_user\r\n042;10;\r\n43;1,000;2\r\n").unwrap();
    let table = terminal.run(&create).await.printed();
    assert!(has_row(&table, "042 10 10 0 0 -") && has_row(&table, "43 1,000 1,000 0 0 2"), "{table}");

    terminal.run("update sizes --variant-limit 42=1").await.failed(2, "no variant `42`");
    let update = "update sizes --add-variant 44 --variant-limit 44=1 --variant-limit 43=none --hold 15m --amendable";
    let table = terminal.run(update).await.printed();
    assert!(["Hold 15m", "Amendable yes", "43 1,000 1,000 0 0 -"].iter().all(|row| has_row(&table, row)), "{table}");
    assert!(has_row(&terminal.run("update sizes --hold none").await.printed(), "Hold none"));
    assert!(has_row(&terminal.run("restock sizes 5 --variant 44").await.printed(), "44 5 5 0 0 1"));
    terminal.run("update sizes").await.failed(2, "required");
    terminal.run("create twice --variant 42=1 --variant 42=2").await.failed(2, "twice");
    terminal.run("create both --variant 42=1 --stock 2").await.failed(2, "cannot be used with");
}

#[tokio::test]
async fn a_doubtful_file_names_the_flag_that_reads_it() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let (terminal, file) = (Terminal::at(&shop.services[0]), folder.path().join("export.csv"));
    std::fs::write(&file, "Artikel;Menge;Preis\nMützen;;\nrot;10,00;19\nblau;5,00;19\nbunt;15,00;24\n").unwrap();
    let create = format!("create caps --variants-file {}", file.display());
    terminal.run(&create).await.failed(2, "the columns are `Artikel`, `Menge`, `Preis`").failed(2, "--columns");
    let create = format!("{create} --columns id=Artikel,stock=Menge");
    terminal.run(&create).await.failed(2, "line 5: `bunt` may be a row of totals").failed(2, "--as-is");
    terminal.run("show caps").await.failed(1, "product_not_found");

    let ran = terminal.run(&format!("{create} --as-is --json")).await;
    assert!(ran.stderr.contains("line 2: 1 row with an empty stock cell is ignored"), "{ran:?}");
    assert_eq!(ran.json()["total"], 30);
    terminal.run("create plain --stock 1 --as-is").await.failed(2, "cannot be used with");
}

#[tokio::test]
async fn an_order_is_shown_changed_confirmed_and_refunded() {
    let shop = Shop::open().await;
    let (terminal, sale) = (Terminal::at(&shop.services[0]), Sale::named("support", &shop.services));
    terminal.run("create support --variant 42=3 --variant 43=3 --hold 10m").await.printed();
    let order = sale.order("ann", cart(&[("42", 1)])).await.expect("created");
    let run =
        async |verb: &str, flags: &str| terminal.run(format!("order {verb} {} {flags}", order.order_id()).trim()).await;

    assert!(has_row(&run("show", "").await.printed(), "Status held"));
    let changed = run("change", "--item 42 --item 43=2 --expires-in 2h --json").await.json();
    assert_eq!(changed["items"], cart(&[("42", 1), ("43", 2)])["items"]);
    assert!(changed["expires_at"].as_str() > order.body["expires_at"].as_str());
    run("confirm", "--version 1").await.failed(1, "version_conflict");
    let table = run("confirm", "--version 2 --metadata payment=pi=1").await.printed();
    assert!(has_row(&table, r#"Metadata {"payment":"pi=1"}"#) && has_row(&table, "43 2"), "{table}");
    run("change", "--item 43").await.failed(1, r#"needs {"refund": true}"#).failed(1, "add --refund");
    assert!(!run("change", "--expires-in 1h").await.failed(1, "order_confirmed").stderr.contains("--refund"));
    run("cancel", "").await.failed(1, "add --refund");
    assert!(has_row(&run("change", "--item 43 --refund --clear-metadata").await.printed(), "Metadata -"));
    assert!(has_row(&run("cancel", "--refund").await.printed(), "Status cancelled (refunded)"));
    terminal.run("order show 7").await.failed(2, "32 letters and digits");
}

#[tokio::test]
async fn a_line_is_made_and_paced_from_the_terminal() {
    let shop = Shop::open().await;
    let terminal = Terminal::at(&shop.services[0]);
    terminal.run("create raffle --stock 5 --line").await.failed(2, "--limit-per-user");
    terminal.run("create raffle --stock 5 --per-second 9").await.failed(2, "need --line");
    let create = "create raffle --stock 5 --limit-per-user 1 --line --capacity 2,000 --opens-at 2999-01-01T00:00Z";
    let table = terminal.run(create).await.printed();
    assert!(["Capacity 2,000", "Waiting 0", "Seed -"].iter().all(|row| has_row(&table, row)), "{table}");
    let table = terminal.run("update raffle --per-second 50 --capacity none").await.printed();
    assert!(has_row(&table, "Served a second 50") && has_row(&table, "Capacity 1,000,000"), "{table}");
}
