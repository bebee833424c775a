//! Writes the tables of `docs/configuration.md` from the schema, and fails if they differ.

use std::{env, fs};

use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const MARKER: &str =
    "<!-- The rest is generated from src/config: UPDATE_DOCS=1 cargo test --lib reference -->\n";

/// Each table's heading, and the definition that it lists.
const TABLES: [(&str, &str); 19] = [
    ("`kafka`", "Kafka"),
    ("`kafka.output_cluster`", "OutputCluster"),
    ("`kafka.aws` and `kafka.output_cluster.aws`", "Aws"),
    ("`schema_registry`", "SchemaRegistry"),
    ("`schema`", "SchemaFiles"),
    ("`elasticsearch`", "Elasticsearch"),
    ("`elasticsearch.aws`", "SearchAws"),
    ("An entry of `lookups`", "Lookup"),
    ("An entry of `coordinates`, long form", "Coordinate"),
    ("An entry of `copy`, long form", "CopyEntry"),
    ("A lookup's `cache`", "Cache"),
    ("A lookup's `preload`", "Preload"),
    ("`output`", "Output"),
    ("An entry of `set`, long form", "SetEntry"),
    ("An entry of `routes`", "RouteEntry"),
    ("`batch`", "Batch"),
    ("`limits`", "Limits"),
    ("`http`", "Http"),
    ("`log`", "Log"),
];

fn table(definitions: &Value, heading: &str, definition: &Value) -> String {
    let row = |(key, property): (&String, &Value)| {
        let is_required = definition["required"]
            .as_array()
            .is_some_and(|keys| keys.contains(&key.as_str().into()));
        let default = match &property["default"] {
            _ if is_required => "required".to_owned(),
            Value::Null => String::new(),
            Value::String(text) => format!("`{text}`"),
            other => format!("`{other}`"),
        };
        let reference = ["/allOf/0/$ref", "/anyOf/0/$ref"]
            .iter()
            .find_map(|pointer| property.pointer(pointer)?.as_str());
        let choices =
            reference.and_then(|name| definitions[name.rsplit('/').next()?]["enum"].as_array());
        let choices = choices.map(|choices| {
            format!(
                " One of {}.",
                choices
                    .iter()
                    .map(|choice| choice.to_string().replace('"', "`"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        });
        let meaning =
            property["description"].as_str().unwrap_or_else(|| panic!("{key} has no doc comment"));
        format!(
            "| `{key}` | {default} | {}{} |\n",
            meaning.replace('\n', " "),
            choices.unwrap_or_default()
        )
    };
    let rows: String = definition["properties"].as_object().unwrap().iter().map(row).collect();
    format!("\n## {heading}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}")
}

#[test]
fn the_reference_lists_every_setting_as_the_code_has_it() {
    let definitions = &super::schema()["definitions"];
    let sections = definitions
        .as_object()
        .unwrap()
        .values()
        .filter(|definition| definition["properties"].is_object());
    assert_eq!(sections.count(), TABLES.len(), "a section has no table");

    let page = fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();
    let tables = TABLES.map(|(heading, name)| table(definitions, heading, &definitions[name]));
    let expected = format!("{introduction}{MARKER}{}", tables.concat());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == expected,
        "the page is out of date; see its marker"
    );
}
