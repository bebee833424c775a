//! Several `-c` files, and variables for a lookup.

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, enriched, lines, plain};
use crate::support::inlay::Inlay;

fn lookup(things: &Things, name: &str, target: &str) -> Value {
    let (index, copy) = (things.search.name("things"), format!("$.v => /{target}"));
    json!({"name": name, "index": index, "coordinates": "/k => k", "copy": copy})
}

fn with_files(shared: &str, job: &str) -> Inlay {
    Inlay::new(json!({})).file("shared.yaml", shared).file("job.yaml", job)
}

#[test]
fn maps_merge_and_other_values_replace_wherever_the_flags_stand() {
    let things = Things::new();
    let shared = json!({
        "elasticsearch": {"url": things.proxy.url(), "bearer_token": "t", "headers": {"a": "1", "b": "1"}},
        "lookups": [lookup(&things, "one", "x"), lookup(&things, "two", "y")],
    });
    let job = json!({
        "elasticsearch": {"bearer_token": null, "headers": {"b": "2", "c": "2"}},
        "lookups": [lookup(&things, "thing", "v")],
    });
    let inlay = with_files(&format!("\u{feff}{shared}\r\n"), &job.to_string())
        .env("INLAY__ELASTICSEARCH__HEADERS__C", "3");
    for arguments in [
        ["enrich", "-c", "shared.yaml", "-c", "job.yaml"],
        ["-c", "shared.yaml", "enrich", "--config", "job.yaml"],
        ["-c", "shared.yaml", "-c", "job.yaml", "enrich"],
    ] {
        inlay.execute(&arguments, plain(1)).exits(0).prints(&lines([enriched(1)]));
        let request = things.proxy.requests().pop().unwrap();
        let headers = ["a", "b", "c", "authorization"].map(|name| request.header(name));
        assert_eq!(headers, [Some("1"), Some("2"), Some("3"), None]);
    }
    let arguments = ["enrich", "-c", "shared.yaml", "-c", "job.yaml", "--rejects", "shared.yaml"];
    inlay.execute(&arguments, "").exits(2).says("would be emptied");
}

#[test]
fn a_mistake_is_named_with_the_file_that_has_it() {
    const JOB: &str = "lookups: [{name: a, index: a, coordinates: /k => k, copy: $.v => /v}]\n";
    const SHARED: &str = "elasticsearch: {url: 'http://127.0.0.1:1'}\n";
    for (shared, job, message) in [
        ("batch: {lingr: 1s}", "batch: {linger: 1s}", "error: shared.yaml: batch.lingr: "),
        (
            "batch: {linger: soon}",
            "batch: {linger: later}",
            "error: job.yaml: batch.linger: `later`",
        ),
        ("log: [", "", "error: shared.yaml: this is not a YAML map"),
        ("", "output: {set: {to: /a, from: 01}}", "error: job.yaml: line 2: YAML reads 01"),
        ("output: {set: ['no(/a) => /b']}", "", "error: shared.yaml: output.set[0]: "),
        ("", "log:\u{a0}{}", "error: job.yaml: line 2 has a no-break space"),
    ] {
        let inlay = with_files(&format!("{SHARED}{shared}"), &format!("{JOB}{job}"));
        for command in [&["enrich"][..], &["check", "--offline"]] {
            let arguments = [command, &["-c", "shared.yaml", "-c", "job.yaml"]].concat();
            inlay.execute(&arguments, "").exits(2).says(message);
        }
    }
    let inlay = with_files(SHARED, JOB).env("INLAY__LOOKUPS__A__ON_MISS", "shrug");
    let check = |job| inlay.execute(&["check", "--offline", "-c", "shared.yaml", "-c", job], "");
    check("job.yaml").exits(2).says("error: lookups[0].on_miss: `shrug`");
    check("absent.yaml").exits(2).says("error: absent.yaml: cannot read");
}

#[test]
fn a_mistake_is_named_with_the_variable_that_made_it() {
    let pipeline = Pipeline::new(1);
    let things = &pipeline.things;
    let lookups = [lookup(things, "thing", "v"), lookup(things, "Ship-to", "w")];
    let absent = things.search.name("absent");
    for (variable, value, key, how) in [
        ("INLAY__LOOKUPS__SHIP_TO__INDEX", &*absent, "lookups[1].index", "by"),
        ("INLAY__LOOKUPS__THING__COORDINATES", "/k[ => k", "lookups[0].coordinates[0]", "by"),
        ("INLAY__KAFKA__OUTPUT", &absent, "kafka.output", "by"),
        ("INLAY__BATCH__LINGR", "1s", "batch.lingr", "by"),
        ("INLAY__KAFKA__PRODUCER__ENABLE_IDEMPOTENCE", "false", "kafka.producer.enable", "by"),
        ("INLAY__SCHEMA_REGISTY__URL", "x", "schema_registy", "in part by"),
    ] {
        let inlay = (pipeline.inlay().set("lookups", lookups.clone()).env(variable, value))
            .set("log/formt", "json");
        let checked = inlay.execute(&["check"], "").exits(2);
        let noted = Vec::from_iter(checked.stderr.lines().filter(|line| line.contains("(set ")));
        let (start, end) = (format!("error: {key}"), format!(" (set {how} {variable})"));
        let is_right =
            matches!(noted[..], [line] if line.starts_with(&start) && line.ends_with(&end));
        assert!(is_right, "{variable}\n{}", checked.stderr);
    }
}

#[test]
fn a_later_kafka_property_wins_in_either_spelling() {
    let shared = "kafka: {brokers: b, group: g, input: i, output: o, producer: {compression_type: nonsense}}\noutput: {}";
    let inlay = with_files(shared, "kafka: {producer: {compression.type: gzip}}");
    inlay.execute(&["check", "--offline", "-c", "shared.yaml", "-c", "job.yaml"], "").exits(0);
    inlay.execute(&["check", "--offline", "-c", "job.yaml", "-c", "shared.yaml"], "").exits(2);
}

#[test]
fn a_schema_s_path_starts_from_the_file_that_has_it() {
    let elsewhere = tempfile::tempdir().unwrap();
    let shared = elsewhere.path().join("shared.yaml");
    std::fs::write(&shared, "schema: {file: a.proto}").unwrap();
    let proto = |name: &str| format!("syntax = \"proto3\"; message {name} {{ string k = 1; }}");
    std::fs::write(elsewhere.path().join("a.proto"), proto("Meant")).unwrap();
    with_files("", "schema: {message: Meant}\noutput: {}")
        .file("a.proto", proto("Other"))
        .execute(&["check", "--offline", "-c", shared.to_str().unwrap(), "-c", "job.yaml"], "")
        .exits(0);
}

#[test]
fn init_connects_as_the_files_say_and_prints_only_the_rest() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..200);
    let shared = json!({
        "kafka": {"brokers": pipeline.kafka.brokers, "dead_letter": "{input}.dead"},
        "elasticsearch": {"url": pipeline.things.proxy.url(), "bearer_token": "hunter2"},
    });
    let inlay = with_files(&shared.to_string(), "");
    let (topic, index) = (&pipeline.input.name, pipeline.things.search.name("things"));
    let arguments = ["init", "-c", "shared.yaml", "--topic", topic, "--index", &index];
    let job = inlay.execute(&arguments, "").exits(0).stdout.clone();
    let request = pipeline.things.proxy.requests().pop().unwrap();
    assert_eq!(request.header("authorization"), Some("Bearer hunter2"));
    for shared in ["brokers:", "url:", "dead_letter:", "hunter2"] {
        assert!(!job.contains(shared), "{job}");
    }
    let arguments = ["check", "-c", "shared.yaml", "-c", "job.yaml", "--sample", "9"];
    inlay.file("job.yaml", job).execute(&arguments, "").exits(0);
}

#[test]
fn a_variable_overrides_one_setting_of_the_lookup_with_its_name() {
    let things = Things::new();
    let mut moved = lookup(&things, "Ship-to", "w");
    moved["index"] = json!(things.search.name("absent"));
    (things.inlay().set("lookups", [lookup(&things, "thing", "v"), moved]))
        .env("INLAY__LOOKUPS__SHIP_TO__INDEX", &things.search.name("things"))
        .env("INLAY__LOOKUPS__SHIP_TO__CACHE__TTL", "1m")
        .env("INLAY__LOOKUPS__THING__ON_MISS", "drop")
        .enrich(lines([1, 101].map(plain)))
        .exits(0)
        .prints(&lines([r#"{"n":1,"k":"key-1","v":1,"w":1}"#]));
}

#[test]
fn a_variable_that_fits_no_single_lookup_is_refused() {
    let things = Things::new();
    let lookups = ["a-b", "a_b", "thing"].map(|name| lookup(&things, name, "v"));
    for (variable, message) in [
        ("INLAY__LOOKUPS__0__INDEX", "no lookup has the name 0; use one of A_B, A_B, THING"),
        ("INLAY__LOOKUPS__A_B__INDEX", "several lookups are written as A_B"),
        ("INLAY__LOOKUPS__THING", "names no setting"),
        ("INLAY__LOOKUPS", "names no setting"),
        ("INLAY__LOOKUPS__THING__FILTER", "a variable cannot set"),
    ] {
        let inlay = things.inlay().set("lookups", lookups.clone()).env(variable, "x");
        inlay.enrich("").exits(2).says(&format!("{variable}: {message}"));
    }
}
