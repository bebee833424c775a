//! `inlay enrich`: its inputs, formats, flags and exit codes.

use serde_json::{Value, json};

use crate::fixture::{DOCUMENTS, KEYS, MIB, Things, compact, enriched, key, lines, parse, plain};
use crate::support::inlay::Inlay;

const MISS: usize = DOCUMENTS;

#[test]
fn records_come_out_in_order_across_many_batches() {
    let things = Things::new();
    let numbers = || 0..KEYS * 8;
    let inlay = things.inlay().set("batch/max_records", 17).set("elasticsearch/concurrency", 4);
    inlay.enrich(lines(numbers().map(plain))).exits(0).prints(&lines(numbers().map(enriched)));
}

#[test]
fn several_files_are_read_in_the_order_given() {
    let things = Things::new();
    // The first has no final line break, and must not run into the second.
    let inlay =
        things.inlay().file("b.jsonl", plain(0)).file("a.jsonl", lines([plain(1), plain(2)]));
    inlay
        .execute(&["enrich", "b.jsonl", "a.jsonl"], plain(9))
        .exits(0)
        .prints(&lines([0, 1, 2].map(enriched)));
}

#[test]
fn empty_input_gives_empty_output() {
    Things::new().inlay().enrich("").exits(0).prints("").counts("thing", [0; 5]);
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_are_skipped() {
    let input = format!("\u{feff}{}\r\n\r\n \t\n{}\r\n\n", plain(1), plain(MISS));
    Things::new().inlay().enrich(input).exits(0).prints(&lines([1, MISS].map(enriched)));
}

#[test]
fn utf16_is_read_in_either_byte_order() {
    let things = Things::new();
    let other = r#"{"k":"Zoë 東京 🦀"}"#;
    let text = format!("\u{feff}{}\r\n{other}\r\n", plain(1));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let input: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
        things.inlay().enrich(input).exits(0).prints(&lines([&enriched(1), other]));
    }
}

#[test]
fn a_record_that_gains_nothing_keeps_every_byte() {
    let input = lines([r#"{ "k" : "none",	"z": 1.0E+2, "a": "\u00e9\/", "z": [ ] }"#]);
    Things::new().inlay().enrich(&input).exits(0).prints(&input);
}

#[test]
fn the_last_of_two_members_with_one_name_is_the_key() {
    let finished = Things::new().inlay().enrich(r#"{"k":"key-1","k":"key-2"}"#).exits(0);
    assert_eq!(parse(&finished.stdout)["v"], 2);
}

#[test]
fn the_json_format_reads_pretty_values_and_the_elements_of_arrays() {
    let [first, second, third, fourth] = [0, MISS, 2, 3].map(|n| parse(&plain(n)));
    let text = format!("{first:#}\n{:#} [] {fourth}", json!([second, third]));
    let things = Things::new();
    let inlay = things.inlay().file("records.json", &text);

    for (arguments, stdin) in
        [(&["enrich", "records.json"][..], ""), (&["enrich", "--format", "json"], &text)]
    {
        let finished = inlay.execute(arguments, stdin).exits(0);
        let output: Vec<String> = finished.stdout.lines().map(compact).collect();
        assert_eq!(output, [0, MISS, 2, 3].map(enriched));
    }
}

#[test]
fn the_format_flag_overrides_the_extension() {
    let things = Things::new();
    let inlay = things.inlay().file("records.json", lines([format!("[{}]", plain(0)), plain(1)]));
    inlay
        .execute(&["enrich", "--format", "jsonl", "records.json"], "")
        .exits(3)
        .says("not_an_object")
        .prints(&lines([enriched(1)]));
}

#[test]
fn a_json_file_that_breaks_off_is_not_a_success() {
    let text = format!(r#"[{}, {{"k":"#, plain(0));
    Things::new()
        .inlay()
        .execute(&["enrich", "--format", "json"], text)
        .exits(3)
        .says("invalid_json")
        .prints(&lines([enriched(0)]));
}

#[test]
fn rejects_hold_line_kind_message_and_the_original() {
    let things = Things::new();
    let inlay = things.inlay().set("limits/record_size", "1KiB");
    let oversize = json!({"k": "x".repeat(2_000)}).to_string();
    let (first, last) = (plain(0), plain(1));
    let input: [&[u8]; 7] = [
        first.as_bytes(),
        b"",
        b"{\"k\": ",
        b"{\"k\":\"\xff\"}",
        oversize.as_bytes(),
        b"{\"k\": []}",
        last.as_bytes(),
    ];
    inlay
        .execute(&["enrich", "--rejects", "rejects.jsonl"], input.join(&b'\n'))
        .exits(3)
        .prints(&lines([0, 1].map(enriched)));

    assert_eq!(
        rejects(&inlay),
        [
            json!({"line": 3, "kind": "invalid_json", "record": "{\"k\": "}),
            json!({"line": 4, "kind": "invalid_json", "record_base64": "eyJrIjoi/yJ9"}),
            json!({"line": 5, "kind": "too_large"}),
            json!({"line": 6, "kind": "bad_key", "record": "{\"k\": []}"}),
        ]
    );
}

#[test]
fn without_a_rejects_file_the_line_is_logged_and_its_contents_are_not() {
    let input = "\n".repeat(4_320) + r#"{"k":["confidential"]}"#;
    Things::new()
        .inlay()
        .enrich(input)
        .exits(3)
        .prints("")
        .says("4321")
        .says("bad_key")
        .never_says("confidential");
}

#[test]
#[cfg(target_os = "linux")]
fn an_endless_line_is_refused_without_being_held() {
    let things = Things::new();
    let inlay = things.inlay().set("limits/record_size", "1MiB");
    let mut process = inlay.spawn(&["enrich"]);
    process.write(br#"{"k":""#);
    for _ in 0..256 {
        process.write(&vec![b'x'; MIB]);
    }
    let peak = process.peak_memory();
    process.write(format!("\"}}\n{}", plain(1)).as_bytes());

    process.finish().exits(3).says("too_large").prints(&lines([enriched(1)]));
    assert!(peak < 128 * MIB, "{peak} bytes were resident");
}

#[test]
fn deep_nesting_passes_where_nothing_has_to_read_it() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let record = |tail| lines([format!(r#"{{"deep":{deep},"k":"{}"{tail}}}"#, key(1))]);
    let finished = Things::new().inlay().enrich(record("")).exits(0);
    assert!(finished.stdout == record(r#","v":1"#));
}

#[test]
fn unmatched_records_go_to_stdout_unless_a_file_is_named() {
    let things = Things::new();
    let inlay = things.inlay().set("lookups/0/on_miss", "unmatched");
    let input = lines([0, MISS, 1].map(plain));
    inlay.enrich(&input).exits(0).prints(&lines([0, MISS, 1].map(enriched)));

    inlay
        .execute(&["enrich", "--unmatched", "unmatched.jsonl"], &input)
        .exits(0)
        .prints(&lines([0, 1].map(enriched)));
    assert_eq!(inlay.lines_of("unmatched.jsonl"), [plain(MISS)]);
}

#[test]
fn the_run_ends_with_a_count_of_outcomes_per_lookup() {
    let things = Things::new();
    let lookup = |name, coordinate| json!({"name": name, "index": things.search.name("things"), "coordinates": coordinate});
    let inlay = things
        .inlay()
        .set("lookups", [lookup("first", "/other => k"), lookup("second", "/k => k")]);
    let input =
        lines([0, 0, 1, 2, MISS, MISS, MISS].map(plain)) + &lines(["{}", "{}", r#"{"k":{}}"#]);
    inlay
        .enrich(input)
        .exits(3)
        .counts("first", [0, 0, 10, 0, 0])
        .counts("second", [4, 3, 2, 0, 1]);
}

#[test]
fn wrong_usage_exits_2_and_names_the_argument() {
    let things = Things::new();
    let inlay = things.inlay();
    inlay.execute(&["enrich", "absent.jsonl"], "").exits(2).says("absent.jsonl");
    inlay.execute(&["enrich", "--format", "xml"], "").exits(2).says("xml");
}

/// The lines of the rejects file, less what is free in wording.
fn rejects(inlay: &Inlay) -> Vec<Value> {
    let essentials = |line: &String| {
        let mut reject = parse(line);
        assert!(
            reject["message"].as_str().is_some_and(|text| !text.is_empty()),
            "no message: {line}"
        );
        let names = ["line", "kind", "record", "record_base64"];
        reject.as_object_mut().unwrap().retain(|name, _| names.contains(&name.as_str()));
        reject
    };
    inlay.lines_of("rejects.jsonl").iter().map(essentials).collect()
}
