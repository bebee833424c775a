//! Mistakes whose message has to name the real cause.

use std::process::Command;

use serde_json::json;

use crate::fixture::{Pipeline, Things, k_mapped_as, lines, plain};
use crate::support::inlay::Inlay;
use crate::support::process::Finished;

const START: &str = "elasticsearch: {url: 'http://localhost:9200'}\nlookups:\n  - name: a\n    index: i\n    coordinates: /k => k\n";

fn check(rest: &str) -> Finished {
    Inlay::new(json!({}))
        .file("own.yaml", format!("{START}{rest}"))
        .execute(&["check", "--offline", "-c", "own.yaml"], "")
}

#[test]
fn a_number_that_yaml_would_change_is_refused_and_one_that_it_would_respell_is_warned_of() {
    let finished = check(
        "    filter: {range: {zip: {gte: 01234, lt: '05678'}}}
    copy:
      - {from: $.a, to: /a, default: 12345678901234567.89}
      - {from: $.a, to: /e, default: 4e845175}
      - {from: $.b, to: /b, default: 9.90}
      - {from: $.c, to: /c, default: 9.9}
batch: {max_records: 010}",
    );
    let finished = finished
        .exits(2)
        .says("error: line 6: YAML reads 01234 as the number 1234")
        .says("error: line 8: YAML reads 12345678901234567.89")
        .says("error: line 9: YAML reads 4e845175")
        .says("warning: line 10: YAML reads 9.90");
    assert!(finished.stdout.contains("3 errors, 1 warning"));
}

#[test]
fn a_no_break_space_is_named_with_its_line() {
    check("\u{a0}\u{a0}\u{a0}\u{a0}outcome: /o")
        .exits(2)
        .says("line 6 has a no-break space")
        .never_says("indent");
    check("    outcome:\u{a0}/o").exits(2).says("line 6 has a no-break space");
}

#[test]
fn a_key_that_means_something_else_is_not_suggested() {
    check("    on_hit: drop").exits(2).says("unknown key").never_says("did you mean");
}

#[test]
fn the_input_is_not_suggested_for_a_missing_output() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("kafka/output", format!("{}2", pipeline.input.name));
    inlay
        .execute(&["check"], "")
        .exits(2)
        .never_says(&format!("did you mean `{}`", pipeline.input.name));
}

#[test]
fn a_dead_letter_topic_that_is_also_the_output_is_warned_of() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("kafka/dead_letter", &*pipeline.output.name);
    inlay
        .execute(&["check", "--offline"], "")
        .exits(0)
        .says("warning: kafka.dead_letter: is also kafka.output");
}

#[test]
fn a_bad_date_is_told_the_format_of_its_field() {
    let things = Things::holding(k_mapped_as(json!({"type": "date", "format": "dd.MM.yyyy"})), []);
    things.inlay().enrich(r#"{"k":"2025-03-01"}"#).exits(3).says("bad_key").says("dd.MM.yyyy");
}

#[test]
fn nan_is_explained() {
    let input = lines([r#"{"k":NaN}"#, r#"{"k":-Infinity}"#]);
    assert_eq!(
        Things::new()
            .inlay()
            .enrich(input)
            .exits(3)
            .stderr
            .matches("JSON has no NaN or Infinity")
            .count(),
        2
    );
}

#[test]
fn a_broken_pipe_on_the_rejects_is_a_failure() {
    let things = Things::new();
    let directory = tempfile::tempdir().unwrap();
    let pipe = directory.path().join("rejects");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut process = things.inlay().spawn(&["enrich", "--rejects", pipe.to_str().unwrap()]);
    drop(std::fs::File::open(&pipe).unwrap());
    process.write(lines(["oops".to_owned(), plain(1)]).as_bytes());
    process.finish().exits(1).says("--rejects");
}

#[test]
fn a_miss_through_an_alias_names_the_index_behind_it() {
    let things = Things::new();
    things.search.add_alias("current", "things");
    let explain = |index| {
        let inlay = things.inlay().set("lookups/0/index", things.search.name(index));
        inlay.execute(&["explain", r#"{"k":"unknown"}"#], "").stdout.clone()
    };
    let behind = format!("stands for the index `{}`", things.search.name("things"));
    assert!(explain("current").contains(&behind));
    assert!(!explain("things").contains(&behind));
}

#[test]
fn a_path_that_two_coordinates_read_is_named_once() {
    let things = Things::holding(k_mapped_as(json!({"type": "date"})), [json!({"k": 1})]);
    let between = json!([
        {"path": "/a", "field": "k", "op": "lte"},
        {"path": "/a", "field": "k", "op": "gte"},
        "/b => k",
    ]);
    let inlay = things.inlay().set("lookups/0/coordinates", between);
    let inlay = inlay.set("lookups/0/on_miss", "dead_letter");
    inlay.enrich(r#"{"b":1}"#).says("there is no value for `/a` or `/b`, and");
    inlay
        .enrich(r#"{"a":"2025-04-01 10:00:00","b":1}"#)
        .says("refuses the value of `/a` or `/b` for");
}
