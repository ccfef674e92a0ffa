use super::*;

fn naming(columns: &str) -> Options {
    Options { columns: Some(columns.parse().unwrap()), as_is: false }
}

const AS_IS: Options = Options { columns: None, as_is: true };

/// Each variant as `id=stock`, or `id=stock/limit`.
#[track_caller]
fn variants(text: &str, options: &Options) -> String {
    let reading = read(text.as_bytes(), options).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
    let limit = |it: &VariantSettings| it.limit_per_user.map_or(String::new(), |limit| format!("/{}", limit.get()));
    let each =
        reading.variants.iter().map(|it| format!("{}={}{}", it.id, it.stock.map_or(0, |it| it.get()), limit(it)));
    each.collect::<Vec<_>>().join(" ")
}

fn notes(text: &str, options: &Options) -> Vec<String> {
    read(text.as_bytes(), options).unwrap().notes.iter().map(Remark::to_string).collect()
}

#[track_caller]
fn errors(text: &str, options: &Options) -> Vec<Remark> {
    read(text.as_bytes(), options).expect_err(text)
}

#[track_caller]
fn expect_refusal(text: &str, options: &Options, start: &str) {
    let errors = errors(text, options);
    assert!(errors[0].to_string().starts_with(start), "{text}: {errors:?}");
}

/// A file from rows such as `S=10, M=10`.
fn file_of(rows: &str) -> String {
    format!("id\tstock\n{}\n", rows.replace(", ", "\n").replace('=', "\t"))
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    for text in [
        "id,stock,limit_per_user\n042,1000,\nsocks,5,2\n",
        "\u{feff}ID;Stock;Limit per user\r\n042;1,000;\r\nsocks;5;2",
        "Sneaker drop, week 3\t\t\n\n id \tSTOCK\tlimit_per_user\n\t\t\n042\t1 000\nsocks\t5.0\t2\n\n",
        "sep=,\r,stock,name,id,limit_per_user\r0,\"1,000\",Shoe,=\"042\"\r1,5,Socks, \"socks\",2,\r",
        "id;stock;limit-per-user\n042;1.000,00;\nsocks;5,00;2,00",
        "id;stock;limit_per_user\n042;1000,0000;\nsocks;5,0000;2",
        "ｉｄ|stock|limit_per_user\n042|１０００|\nsocks|5.0000|２",
        "id,note,stock,limit_per_user\n042,\"wide,\n\"\"very\"\" wide\",1000,\nsocks,12\" long,5,2",
    ] {
        assert_eq!(variants(text, &Options::default()), "042=1000 socks=5/2", "{text}");
    }
    let utf16: Vec<u8> = "\u{feff}id\tstock\r\n袜\t5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(&*read(&utf16, &Options::default()).unwrap().variants[0].id, "袜");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line_even_as_it_is() {
    for (text, start) in [
        ("id;stock\r\n\r\n\r\n42;1.000", "line 4: stock `1.000`"),
        ("id,stock,note\n41,1,\"two\r\nlines\"\n\n42,x", "line 5: stock `x`"),
        ("id;stock\n41;0,000\n42;100,000\n43;25,000", "line 3: stock `100,000`: its comma"),
        ("id;stock\n42;5\n43;1,0000", "line 3: stock `1,0000`"),
        ("id,stock\n42,1,000", "line 2: it has more cells"),
        ("id,stock\n42,1\n43,\n", "line 3: stock ``"),
        ("id,stock\n42,-1", "line 2: stock `-1`"),
        ("id,stock,limit_per_user\n42,1,0", "line 2: limit_per_user `0`"),
        ("id,stock\n,5", "line 2: the id must not be empty"),
        ("id,stock\n42,1\n\n42,2", "line 4: `42` is on line 2 too"),
        ("id,stock,stock\n42,1,1", "line 1: there are two"),
        ("title\nid,stock\n", "line 2: no variant"),
        ("id,stock,note\n42,100,\"wide fit\n43,150,\n44,80,\n", "line 2: a quote is opened"),
        ("id,stock,note\n42,100,\"wide\n43,150,\n44,80,\"slim\"\n", "line 2: a quote is opened"),
        ("id,stock,a,b\n42,100,\"one\ntwo\",\"wide\n43,150", "line 3: a quote is opened"),
        ("id,stock\n42,100\n43,\"15", "line 3: a quote is opened"),
        ("\"Drop\nid,stock\n42,100", "line 1: a quote is opened"),
        ("id, stock\n42, \"1,000\"", "line 2: a quote is not closed within"),
        ("\n\n", "it is empty"),
    ] {
        expect_refusal(text, &Options::default(), start);
        expect_refusal(text, &AS_IS, start);
    }
    let errors = read(b"id,stock\n42,1\ngr\xf6\xdfer,2", &AS_IS).unwrap_err();
    assert!(errors[0].to_string().starts_with("line 3: it is not UTF-8"), "{errors:?}");
}

#[test]
fn every_error_is_given_at_once_and_quotes_its_cell_harmlessly() {
    let errors =
        errors(&format!("id,stock\n4-Mar,1\n42,\u{1b}[2J{}\n43,2\nTotal,9", "x".repeat(999)), &Options::default());
    let found: Vec<_> = errors.iter().map(|error| (error.line, error.remedy)).collect();
    assert_eq!(found, [(Some(2), Some(Remedy::AsIs)), (Some(3), None), (Some(5), Some(Remedy::AsIs))]);
    assert!(errors[1].text.len() < 200 && !errors[1].text.contains(char::is_control), "{errors:?}");
}

#[test]
fn a_row_of_totals_is_found_in_any_language() {
    // No list has `Cyfanswm` or `Samtals`, so only their sums give them away.
    for (rows, lines) in [
        ("42=100, 43=150, Cyfanswm=250", &[4][..]),
        ("S=10, M=10, Cyfanswm=20", &[4]),
        ("S=10, M=10, L=20, ჯამი=40", &[5]),
        ("coch=10, glas=10, gwyrdd=20, cyfanswm=40", &[5]),
        ("tee-s=1, tee-m=2, socks=4, Samtals (3)=7", &[5]),
        ("A1=1, A2=2, ***=3", &[4]),
        ("Samtals=30, adult=10, child=20", &[2]),
        ("L=1, M=2, Samtals=7, XL=4", &[4]),
        ("42=1, 43=2, Samtals=3, Printed by Ann=0", &[4]),
        ("tee=3, tee-s=1, tee-m=2, cap=9, cap-s=4, cap-m=5", &[2, 5]),
        ("41=1, 42=2, Merched=3, 45=4, 46=5, Dynion=9, Cyfanswm=12", &[4, 7, 8]),
        ("adult=1, child=2, Llawr=3, box=4, stall=5, Oriel=9", &[4, 7]),
        // These are no sums, or sums of one row.
        ("42=100, 43=150, Summe:=240", &[4]),
        ("42=100, 合计=100", &[3]),
        ("42=100, Grand Total=90, 43=1", &[3]),
        ("42=100, 43=150, Итого по складу=240", &[4]),
        ("Tee Red=5, Tee Total=5, Cap Red=7", &[3]),
    ] {
        let errors = errors(&file_of(rows), &Options::default());
        assert_eq!(errors.iter().filter_map(|error| error.line).collect::<Vec<_>>(), lines, "{rows}: {errors:?}");
        assert!(errors.iter().all(|error| error.text.contains("row of totals")), "{errors:?}");
        assert_eq!(variants(&file_of(rows), &AS_IS), rows.replace(", ", " "));
        assert_eq!(notes(&file_of(rows), &AS_IS).len(), lines.len());
    }
}

#[test]
fn ordinary_variants_need_no_option_even_if_they_add_up() {
    for rows in [
        "S=10, M=10, L=20",
        "XS=40, S=10, M=10, L=20",
        "S=5, M=5, L=10, XL=20, 2XL=40, XXXL=80",
        "Small=10, Medium=10, Extra Large=20",
        "小=1, 中=2, 大=3",
        "S码=1, M码=2, XL码=3",
        "42=10, 43=10, 44.5=20",
        "TEE-S=10, TEE-M=10, TEE-L=20",
        "tee-red=10, tee-blue=10, tee-green=20",
        "Red / S=1, Red / M=1, Blue / S=2, Blue / M=4",
        "Block A=1, Block B=2, Block C=3",
        "128GB=1, 256GB=2, 1TB=3",
        "X7K2=1, 9QP4=2, B55Z=3",
        "shoe=100, socks=100",
        "40=10, 41=10, 42=10, socks=20",
        "adult=100, child=50, senior=50, vip=10",
        "red=0, blue=0, green=0",
        "Total Recall=5, Alien=9, summer=7",
        "3-4=1, 5/6=2, 13-14=4, 6-pack=8, 2-XL=16, 10.5=32, 10-12-14=64, 15 Pro=128, may=256, 12E3=512, #1=999",
        "45720=1, 45721=5",
    ] {
        assert_eq!(variants(&file_of(rows), &Options::default()), rows.replace(", ", " "));
    }
}

#[test]
fn an_id_that_a_spreadsheet_changed_is_doubted() {
    let dates = "4-Mar|Mar-04|04. Mrz|4-févr.|04.мар|4.III|3月4日|03월 04일|2027年3月4日|4-Mar-27|March 4, 2027|3/4/2027|\
        3/4/27|04.03.27|4. 3. 2027|2027-03-04|2027/3/4|2027-03-04 00:00:00|2027-03-04T00:00:00|3/4/2027 12:00:00 AM";
    let others = [("4.00638E+12", "a rounded"), ("4,00638E+12", "a rounded"), ("#BEZUG!", "an error")];
    for (id, became) in dates.split('|').map(|date| (date, "a date")).chain(others) {
        let text = format!("id\tstock\nS\t1\n{id}\t5");
        expect_refusal(
            &text,
            &Options::default(),
            &format!("line 3: a spreadsheet may have turned the id into {became}"),
        );
        assert_eq!(variants(&text, &AS_IS), format!("S=1 {id}=5"));
    }
    // The range that survived gives away Welsh months, and the numbers of days.
    for rows in ["4-Maw=1, 8-Gor=2, 13-14=4", "45720=1, 45783=2, 13-14=4"] {
        assert_eq!(errors(&file_of(rows), &Options::default()).len(), 2, "{rows}");
    }
}

#[test]
fn a_number_that_its_comma_split_is_doubted() {
    for text in [
        "id,stock,note\n42,100,new\nsocks,1,000",
        "id,stock,note\n42,100,\nsocks,2,500.00",
        "id,stock,\n42,100,\nsocks,12,500",
        "id,stock,limit_per_user\n42,100,2\nsocks,1,500",
        "id,stock,limit_per_user\n42,100,2\nsocks,100,050",
        "id,stock,limit_per_user,note\n42,100,2\nsocks,5000,1,200",
        "id,price,stock\n42,99,5\nsocks,1,299,",
    ] {
        for options in [Options::default(), naming("id=id,stock=stock")] {
            if options.columns.is_none() || !text.contains("limit") {
                let errors = errors(text, &options);
                assert!(errors.iter().any(|it| it.line == Some(3) && it.text.contains("split")), "{text}: {errors:?}");
            }
        }
    }
    assert_eq!(errors("id,stock,note\n42,100,new\nsocks,1,000", &Options::default()).len(), 1);
    assert_eq!(
        variants("id,stock,limit_per_user\n42,100,100\n43,500,200", &Options::default()),
        "42=100/100 43=500/200"
    );
    assert_eq!(variants("stock,id\n5,100\n7,200", &Options::default()), "100=5 200=7");
    assert_eq!(variants("id,stock,price\n42,5,120\n43,7,99.50", &naming("id=id,stock=stock")), "42=5 43=7");
}

#[test]
fn a_quote_that_is_closed_by_chance_is_doubted() {
    let text = "id,stock,note\n42,100,\"wide\n43,150,12\"\n44,80,";
    expect_refusal(text, &Options::default(), "line 2: a cell in quotes runs over");
    expect_refusal(&text.replace("100", ""), &naming("id=id,stock=stock"), "line 2: a cell in quotes runs over");
}

#[test]
fn a_column_that_may_hold_a_limit_is_not_dropped_in_silence() {
    for (text, column) in [
        ("id,stock,per customer\n42,100,1\n43,150,2", "the column `per customer`"),
        ("id,stock,每人限购\n42,100,２\n43,150,不限\n44,1,", "the column `每人限购`"),
        ("id,stock,\n42,100,1", "column 3, which has no name,"),
        ("id,stock,Max\n42,100,one", "the column `Max`"),
    ] {
        expect_refusal(text, &Options::default(), &format!("line 1: {column} may hold a limit"));
        assert_eq!(errors(text, &Options::default())[0].remedy, Some(Remedy::Columns));
        assert!(notes(text, &naming("id=id,stock=stock")).is_empty());
    }
    let text = "No.,id,stock,price\n1,42,100,19.99\n2,43,150,24.50";
    assert_eq!(
        notes(text, &Options::default()),
        ["line 1: the column `No.` is ignored", "line 1: the column `price` is ignored"]
    );
    let text = "id,stock,limit_per_user\n42,100,1";
    assert_eq!(notes(text, &naming("id=id,stock=stock")), ["line 1: the column `limit_per_user` is ignored"]);
}

#[test]
fn an_export_is_read_by_the_names_of_its_columns() {
    let export = "Stock report\nID,Text,SKU,\"Qty, net\",Each\n1,\"<p>Soft,\nwarm</p>\",,,\n2,,cap-s,12,1\n3,,cap-m,30,\n4,,pic\n";
    let listing = "line 2: no column is called `stock`; the columns are `ID`, `Text`, `SKU`, `Qty, net`, `Each`";
    expect_refusal(export, &Options::default(), listing);
    let options = naming("stock=qty, net, id = SKU ,limit_per_user=Each");
    assert_eq!(variants(export, &options), "cap-s=12/1 cap-m=30");
    assert_eq!(notes(export, &options), ["line 3: 2 rows with an empty stock cell are ignored, and this is the first"]);

    expect_refusal(&format!("{export}5,,Alles,42,"), &options, "line 8: `Alles` may be a row of totals");
    expect_refusal(export, &naming("id=SKU,stock=Each,limit_per_user=Most"), "line 2: no column is called `Most`");
    expect_refusal(export, &naming("id=SKU,stock=sku"), "line 2: the id, the stock, the limit and the uses");
    expect_refusal(
        "Größe;Menge\nS;1",
        &Options::default(),
        "line 1: no column is called `id` or `stock`; the columns are `Größe`, `Menge`",
    );
    for text in ["", "SKU,Qty", "id=SKU", "id=a,stock=b,id=c", "id=a,stock=b,limit=c"] {
        assert!(text.parse::<ColumnNames>().is_err(), "{text}");
    }
}

#[test]
fn a_file_has_bounds() {
    let rows = |count: usize| (0..count).fold("id,stock\n".to_owned(), |text, row| format!("{text}sku-{row},{row}\n"));
    assert_eq!(read(rows(500).as_bytes(), &Options::default()).unwrap().variants.len(), 500);
    expect_refusal(&rows(5_000), &Options::default(), "line 502: a product has at most 500");
    expect_refusal(&"\n".repeat(MOST_BYTES + 1), &Options::default(), "it is over 8 MiB");
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_text_gives_variants_or_an_error_on_one_of_its_lines(rows in "([-0-9aé月 .:/\u{feff}]{0,9},[0-9]{1,3}[,;\"\r]{0,2}\n){0,5}") {
        let text = format!("id,stock\n{rows}");
        let lines = 1..=text.matches(['\r', '\n']).count();
        match read(text.as_bytes(), &Options::default()) {
            Ok(reading) => assert!(!reading.variants.is_empty()),
            Err(errors) => assert!(errors.iter().all(|error| lines.contains(&error.line.unwrap()))),
        }
    }
}

#[test]
fn a_variant_that_uses_pools_needs_no_stock() {
    let text = "id;stock;Uses\nadult;;hall\nstudent;100;hall = 1\nfamily;;\"hall=4 + parking\"\nguests;40;\n";
    let variants = read(text.as_bytes(), &Options::default()).unwrap().variants;
    let expected = serde_json::json!([
        {"id": "adult", "uses": {"hall": 1}},
        {"id": "student", "stock": 100, "uses": {"hall": 1}},
        {"id": "family", "uses": {"hall": 4, "parking": 1}},
        {"id": "guests", "stock": 40},
    ]);
    assert_eq!(serde_json::json!(variants), expected);
    for cell in ["hall=0", "hall=4 parking=1", "hall + hall", "=4"] {
        let errors = read(format!("id,stock,uses\nfamily,,{cell}").as_bytes(), &Options::default()).unwrap_err();
        assert!(errors[0].to_string().starts_with("line 2: uses"), "{errors:?}");
    }
    let unread = Options { columns: "id=id,stock=stock".parse().ok(), as_is: false };
    assert!(read(text.as_bytes(), &unread).unwrap_err()[0].text.contains("would use no pool"));
}
