//! `inlay test`. The case files compare its answers with a server's.

use serde_json::json;

use crate::support::inlay::Inlay;
use crate::support::process::Finished;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const THINGS: &str =
    "indices:\n  things: {documents: [{k: a, v: 1}, {k: twin, v: 1}, {k: twin, v: 2}]}\n";

/// Its server does not exist, and neither does its password.
fn job() -> Inlay {
    Inlay::new(json!({
        "elasticsearch": {"url": "http://127.0.0.1:1", "username": "me", "password_file": "/absent"},
        "lookups": [{"name": "thing", "index": "things", "coordinates": "/k => k", "copy": "$.v => /v"}],
    }))
}

fn run(job: Inlay, file: impl AsRef<[u8]>) -> Finished {
    job.file("t.yaml", file).execute(&["test", "t.yaml"], "")
}

#[test]
fn each_example_passes_its_own_tests() {
    for example in ["flights", "orders", "security", "changes", "screening"] {
        let directory = format!("{ROOT}/examples/{example}");
        let config =
            format!("{}/config.yaml", if example == "flights" { ROOT } else { &directory });
        let finished =
            job().execute(&["test", "-c", &config, &format!("{directory}/tests.yaml")], "");
        assert!(finished.stdout.ends_with(" passed, 0 failed.\n"), "{}", finished.stdout);
        finished.exits(0);
    }
}

#[test]
fn each_test_gets_a_line_and_each_failure_its_differences() {
    let tests = "tests:
  - {name: right, in: {k: a}, out: {v: 1.0, k: a}, topics: output}
  - {name: wrong, in: {k: a}, key: x, out: {k: a, v: 2}, out_key: y, out_headers: {h: 1}, topics: [other]}
  - {name: rejected, in: '[1]', out: {}}
  - {name: kept, in: {k: b}, dropped: true}
";
    let expected = r#"ok      right
FAILED  wrong (t.yaml:5)
          - /v: 2
          + /v: 1
          - key: "y"
          + key: "x"
          - header h: "1"
          + header h: null
          - topics: other
          + topics: output
FAILED  rejected (t.yaml:6)
          - the record is written out
          + the record is rejected as not_an_object: a record must be an object, not an array, unless every lookup has `each: /*`
FAILED  kept (t.yaml:7)
          - the record is dropped
          + the record is written out
1 passed, 3 failed.
"#;
    let file = format!("{THINGS}{tests}");
    run(job(), &file).exits(1).prints(expected);
    run(job(), format!("\u{feff}{}", file.replace('\n', "\r\n"))).exits(1).prints(expected);
}

#[test]
fn what_only_a_server_can_decide_needs_hits() {
    for (job, key, reason) in [
        (job(), "twin", "documents tie"),
        (job().set("lookups/0/filter", json!({"term": {"v": 1}})), "a", "`filter`"),
        (
            job().set("lookups/0/coordinates", json!({"path": "/k", "field": "k", "op": "text"})),
            "a",
            "(text)",
        ),
        (job().set("lookups/0/index", "others"), "a", "`indices` has nothing that `others` names"),
    ] {
        let test =
            |hits| format!("  - {{name: t, in: {{k: {key}}}, out: {{k: {key}, v: 7}}, {hits}}}\n");
        let finished =
            run(job, format!("{THINGS}tests:\n{}{}", test(""), test("hits: {thing: [{v: 7}]}")))
                .exits(1);
        for text in [reason, "add `hits: {thing: […]}`", "1 passed, 1 failed."] {
            assert!(finished.stdout.contains(text), "{}", finished.stdout);
        }
    }
}

#[test]
fn a_part_number_is_no_date_and_a_lower_case_normalizer_is_matched() {
    let normalized = "mappings: {properties: {k: {type: keyword, normalizer: lowercase}}},";
    for (mappings, stored, key) in [("", "1234-56", "1234-56"), (normalized, "Ab", "aB")] {
        let indices =
            format!("indices: {{things: {{{mappings} documents: [{{k: {stored}, v: 1}}]}}}}");
        run(
            job(),
            format!("{indices}\ntests: [{{name: t, in: {{k: {key}}}, out: {{k: {key}, v: 1}}}}]"),
        )
        .exits(0);
    }
}

#[test]
fn a_mistake_gets_its_line_and_its_fix() {
    let laughs: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (file, message) in [
        ("", "t.yaml:1: the file has no test"),
        ("tests:\n  - name: a\n    in: {k: 1\n    out: {}", "t.yaml:4: this is not YAML"),
        (
            "tests:\n  - name: a\n    in: {}\n    ouy: {}",
            "t.yaml:4: `ouy`: unknown key; did you mean `out`?",
        ),
        ("tests:\n\n  - name: a\n    out: {}", "t.yaml:3: the test has no `in`"),
        ("tests:\n  - {name: a, in: {}}", "t.yaml:2: say what becomes of the record"),
        ("tests:\n  - name: a\n    in: {}\n    name: b", "t.yaml:4: `name` is there twice"),
        ("tests:\n  - {name: a, in: {}, rejected: bad}", "one of invalid_json"),
        ("tests:\n  - {name: a, in: {}, out: {}, hits: {thng: []}}", "did you mean `thing`?"),
        ("tests:\n  - {name: a, in: {}, out: {}, timestamp: noon}", "t.yaml:2: write milliseconds"),
        ("indices:\n  things:\n    documents: [7]", "t.yaml:3: a document is a map"),
        (&"- ".repeat(1000), "nests too deeply"),
        (&format!("- &a0 [{}]\n{laughs}", "x".repeat(1000)), "too large at this point"),
    ] {
        run(job(), file).exits(2).says(message).prints("");
    }
}

#[test]
fn a_number_as_java_prints_it_and_a_list_with_a_bad_value_need_no_server() {
    let file = r#"
indices:
  things:
    mappings: {properties: {k: {type: keyword}, n: {type: long}}}
    documents: [{k: "12345678", n: 12345678, v: 1}]
tests:
  - {name: found, in: '{"k":1.2345678E7,"list":["-",1.2345678E7]}', out: {k: 12345678, list: ["-", 12345678], v: 1}}
"#;
    for coordinates in
        [json!("/k => k"), json!("/k => n"), json!([{"path": "/list", "field": "n", "op": "any"}])]
    {
        let finished = run(job().set("lookups/0/coordinates", coordinates), file);
        assert!(finished.stdout.ends_with("1 passed, 0 failed.\n"), "{}", finished.stdout);
    }
}
