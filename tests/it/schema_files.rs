//! The files of the `schema` section, and what is derived from them. No server is needed.

use serde_json::{Value, json};

use crate::bare::{EVENT_PROTO, Files, printed, setting};
use crate::framed::schema_with;
use crate::support::inlay::Inlay;
use crate::support::process::Finished;

fn proto3(body: &str) -> String {
    format!("syntax = \"proto3\";\n{body}\n")
}

/// The number of the field of this name.
fn number_in(text: &str, name: &str) -> u32 {
    let (_, rest) = text.split_once(&format!(" {name} = ")).unwrap_or_else(|| panic!("{text}"));
    rest.split(';').next().unwrap().parse().unwrap()
}

#[test]
fn a_protobuf_number_follows_from_the_name_alone() {
    let files = Files::new(&[("a.proto", EVENT_PROTO)]);
    let number =
        number_in(&printed(&setting(&files.path("a.proto"), json!("/k => /model"))), "model");
    let grown = files.write("b.proto", proto3("message B { bool first = 9; string k = 1; }"));
    let longer = setting(&grown, json!(["/k => /other", "/k => /model"]));
    assert_eq!(number_in(&printed(&longer), "model"), number);

    // Under a registry the next free number would be taken, and remembered.
    let chosen = json!({"from": "/k", "to": "/model", "number": 40});
    for other_use in [format!("reserved {number};"), format!("bool taken = {number};")] {
        let file =
            files.write("c.proto", proto3(&format!("message C {{ string k = 1; {other_use} }}")));
        let refused = setting(&file, json!("/k => /model")).execute(&["check"], "");
        refused.exits(2).says(&format!("`model` would get the number {number}"));
        assert_eq!(number_in(&printed(&setting(&file, chosen.clone())), "model"), 40);
    }
    let gained = files.write("d.proto", proto3("message D { string k = 1; string model = 2; }"));
    setting(&gained, chosen).execute(&["check"], "").exits(2).says("has the number 2 already");
}

#[test]
fn files_saved_on_windows_give_the_same_schema() {
    let root = proto3("import \"row.proto\";\n// A comment.\nmessage Event {\n  Row row = 1;\n}");
    let row = proto3("message Row {\n  string k = 1;\n}");
    let avsc = format!("{:#}", schema_with(&[]));
    let derived = |save: fn(&str) -> String| {
        let (root, row, avsc) = (save(&root), save(&row), save(&avsc));
        let files = Files::new(&[("e.proto", &root), ("row.proto", &row), ("e.AVSC", &avsc)]);
        [("e.proto", "/row/k => /row/again"), ("e.AVSC", "/k => /k"), ("e.AVSC", "/k => /again")]
            .map(|(name, set)| printed(&setting(&files.path(name), json!(set))))
    };
    assert_eq!(
        derived(|text| format!("\u{feff}{text}\n\n").replace('\n', "\r\n")),
        derived(str::to_owned)
    );
}

#[test]
fn a_relative_path_is_beside_the_configuration_or_else_in_the_working_directory() {
    let config = "schema: {file: e.proto, include: lib}\noutput: {set: /k => /again}";
    let beside = proto3("import \"row.proto\"; message Beside { string k = 1; Row row = 2; }");
    let row = proto3("message Row {}");
    let files = Files::new(&[("job.yaml", config), ("lib/row.proto", &row)]);
    let inlay = Inlay::new(json!({})).file("e.proto", EVENT_PROTO);
    let print =
        || inlay.execute(&["schema", "--output", "-c", &files.path("job.yaml")], "").exits(0);
    assert!(print().stdout.contains("message Event"));
    files.write("e.proto", beside);
    assert!(print().stdout.contains("message Beside"));
}

#[test]
fn each_mistake_is_named_with_its_fix() {
    let files = Files::new(&[
        ("two.proto", &proto3("package p; message A { message N {} } message B { message N {} }")),
        ("none.proto", &proto3("enum E { Z = 0; }")),
        ("typo.proto", &proto3("message A {\n  strng k = 1;\n}")),
        ("of-typo.proto", &proto3("import \"typo.proto\"; message B {}")),
        ("cut.proto", &proto3("message A {")),
        ("lost.proto", &proto3("import \"a/b.proto\"; message A {}")),
        ("up.proto", &proto3("import \"../b.proto\"; message A {}")),
        ("circle.proto", &proto3("import \"circle.proto\"; message A {}")),
        ("deep.proto", &proto3(&format!("option (a) = {};", "{a:".repeat(100_000)))),
        ("edition.proto", "edition = \"2023\";\nmessage A {}"),
        ("empty.proto", ""),
        ("e.avsc", &schema_with(&[]).to_string()),
        (
            "bad.avsc",
            r#"{"type": "record", "name": "R", "fields": [{"name": "a", "type": "Row"}]}"#,
        ),
        ("e.json", "{}"),
        ("huge.avsc", &" ".repeat((16 << 20) + 1)),
    ]);
    let mistakes = [
        ("gone.proto", json!({}), "schema.file: cannot read"),
        ("", json!({}), "it is not a file"),
        ("huge.avsc", json!({}), "over 16 MiB"),
        (
            "two.proto",
            json!({}),
            "schema.message: is required, since there are several messages; name one of `p.A`",
        ),
        ("two.proto", json!({"message": "p.a"}), "did you mean `p.A`?"),
        ("two.proto", json!({"message": "N"}), "name one of `p.A.N`, `p.B.N`"),
        (
            "two.proto",
            json!({"message": "A", "include": "nowhere"}),
            "schema.include: nowhere is not a directory",
        ),
        (
            "two.proto",
            json!({"message": "A", "output_file": "x"}),
            "schema.output_file: is only for Avro",
        ),
        ("none.proto", json!({}), "defines no message"),
        ("empty.proto", json!({}), "defines no message"),
        (
            "typo.proto",
            json!({}),
            "typo.proto cannot be used: line 3:3: name 'strng' is not defined",
        ),
        ("of-typo.proto", json!({}), "cannot be used: typo.proto:3:3: "),
        ("cut.proto", json!({}), "cut.proto cannot be used: "),
        ("lost.proto", json!({}), "`lost.proto` imports `a/b.proto`, which is not found"),
        ("up.proto", json!({}), "line 2:8: an import has to be a relative path"),
        ("circle.proto", json!({}), "`circle.proto` imports itself"),
        ("deep.proto", json!({}), "deep.proto cannot be used: "),
        ("edition.proto", json!({}), "Protobuf editions"),
        ("e.avsc", json!({"message": "Event"}), "schema.message: picks a Protobuf message"),
        (
            "e.avsc",
            json!({"output_file": "gone.avsc"}),
            "schema.output_file: cannot read gone.avsc",
        ),
        ("bad.avsc", json!({}), "the type \"Row\" is not defined"),
        ("e.json", json!({}), "has to end in .proto or .avsc"),
    ];
    let check = |inlay: Inlay| inlay.execute(&["check", "--offline"], "").exits(2);
    for (name, mut schema, message) in mistakes {
        schema["file"] = json!(files.path(name));
        check(Inlay::new(json!({"schema": schema, "output": {}}))).says(message);
    }
    let sound = || setting(&files.path("e.avsc"), json!("/k => /again"));
    check(sound().set("schema_registry/url", "http://127.0.0.1:1"))
        .says("cannot be used with `schema_registry`");
    check(sound().set("output/format", json!({"subject": "s"}))).says("has no registry");
    let arguments = ["schema", "--output", "--directory", &files.path("")];
    sound().execute(&arguments, "").exits(2).says("e.avsc is one of the input's schema files");
}

fn test(file: &str, copy: Value, tests: Value) -> Finished {
    let lookup =
        json!({"name": "thing", "index": "things", "coordinates": "/k => k", "copy": copy});
    let indices = json!({"things": {"documents": [{"k": "a", "v": 1, "text": "x"}]}});
    Inlay::new(json!({"schema": {"file": file}, "lookups": [lookup]}))
        .file("tests.yaml", json!({"indices": indices, "tests": tests}).to_string())
        .execute(&["test", "tests.yaml"], "")
}

#[test]
fn a_test_takes_its_records_through_the_schema() {
    let avsc = schema_with(&[("n", json!(["null", "int"]))]).to_string();
    let files = Files::new(&[("e.proto", EVENT_PROTO), ("e.avsc", &avsc)]);
    for file in ["e.proto", "e.avsc"].map(|name| files.path(name)) {
        let passing = json!([
            {"name": "unset fields go unsaid", "in": {"k": "a"}, "out": {"k": "a", "v": 1}},
            {"name": "a miss", "in": {"k": "b", "n": 2}, "out": {"k": "b", "n": 2, "v": null}},
            {"name": "own hits", "in": {"k": "c"}, "hits": {"thing": [{"rare": 0.5}]}, "out": {"k": "c", "rare": 0.5}},
            {"name": "a tombstone", "in": null, "out": "null"},
        ]);
        let finished = test(&file, json!(["$.v => /v", "$.rare => /rare"]), passing).exits(0);
        assert!(finished.stdout.ends_with("4 passed, 0 failed.\n"), "{}", finished.stdout);
        let misfit =
            json!([{"name": "text is no number", "in": {"k": "a"}, "rejected": "wrong_type"}]);
        test(&file, json!("$.text => /n"), misfit).exits(0);

        let failing = json!([
            {"name": "a wrong value", "in": {"k": "a"}, "out": {"k": "a", "v": 2}},
            {"name": "a missing value", "in": {"k": "a"}, "out": {"k": "a"}},
            {"name": "a stray member", "in": {"k": "a", "typo": 1}, "rejected": true},
        ]);
        let finished = test(&file, json!("$.v => /v"), failing).exits(1);
        for line in ["- /v: 2", "+ /v: 1", "does not fit schema.file", "0 passed, 3 failed."] {
            assert!(finished.stdout.contains(line), "{}", finished.stdout);
        }
    }
}
