//! Holds `docs/configuration.md` to the configuration's schema: each setting has a row and an example.
//!
//! The page's prose and examples are written by hand, and its tables come from the doc comments.

use std::collections::BTreeSet;
use std::{env, fs, ptr};

use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
const TABLE_START: &str = "<!-- Generated table: ";
const TABLE_END: &str = "<!-- End of table -->";

/// A map of settings in the schema.
struct Section<'s> {
    definition: &'s Value,
    /// What the keys of its settings start with, such as `lookups.cache.`, for each place that has it.
    prefixes: Vec<String>,
}

impl Section<'_> {
    fn settings(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.definition["properties"].as_object().unwrap().iter()
    }

    fn marker(&self) -> String {
        format!("{TABLE_START}{}* -->\n", self.prefixes[0])
    }

    fn table(&self, schema: &Value) -> String {
        let mut table = String::from("\n| Setting | Default | Meaning |\n|---|---|---|\n");
        let required = self.definition["required"].as_array();
        for (name, setting) in self.settings() {
            let default = match &setting["default"] {
                _ if required.is_some_and(|names| names.contains(&name.as_str().into())) => {
                    "required".to_owned()
                }
                Value::Null => String::new(),
                Value::String(text) => format!("`{text}`"),
                other => format!("`{other}`"),
            };
            let description = setting["description"].as_str();
            let description = description.unwrap_or_else(|| panic!("{name} has no doc comment"));
            // A doc comment's last line may name the page that explains the setting.
            let (meaning, label) = match description.split_once("\nSee `docs/") {
                Some((meaning, page)) => {
                    (meaning, format!("[`{name}`]({})", page.trim_end_matches("`.")))
                }
                None => (description, format!("`{name}`")),
            };
            let mut meaning = meaning.replace('\n', " ");
            let choices = choices(schema, setting);
            if !choices.iter().all(|choice| meaning.contains(choice)) {
                meaning += &format!(" The choices are {}.", choices.join(", "));
            }
            table += &format!("| {label} | {default} | {meaning} |\n");
        }
        table + "\n"
    }
}

fn referenced<'s>(schema: &'s Value, node: &Value) -> Option<&'s Value> {
    schema.pointer(node["$ref"].as_str()?.strip_prefix('#')?)
}

fn choices(schema: &Value, setting: &Value) -> Vec<String> {
    let mut wrapped = [&setting["allOf"][0], &setting["anyOf"][0]].into_iter();
    let values = wrapped.find_map(|node| referenced(schema, node)?["enum"].as_array());
    values.into_iter().flatten().map(|value| value.to_string().replace('"', "`")).collect()
}

fn sections(schema: &Value) -> Vec<Section<'_>> {
    let mut found = Vec::new();
    find_sections(schema, schema, "", &mut found);
    found
}

/// Follows every keyword, so that no list or alternative can hide a setting.
fn find_sections<'s>(
    schema: &'s Value,
    node: &'s Value,
    prefix: &str,
    found: &mut Vec<Section<'s>>,
) {
    let node = referenced(schema, node).unwrap_or(node);
    for alternative in node.as_array().into_iter().flatten() {
        find_sections(schema, alternative, prefix, found);
    }
    for (keyword, value) in node.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "definitions" | "default" => {}
            "properties" => {
                match found.iter_mut().find(|known| ptr::eq(known.definition, node)) {
                    Some(known) => known.prefixes.push(prefix.to_owned()),
                    None => found.push(Section { definition: node, prefixes: vec![prefix.into()] }),
                }
                for (name, setting) in value.as_object().unwrap() {
                    find_sections(schema, setting, &format!("{prefix}{name}."), found);
                }
            }
            _ => find_sections(schema, value, prefix, found),
        }
    }
}

/// The entries of a list have no key of their own, as in `lookups.copy.from`.
fn find_keys(example: &Value, prefix: &str, found: &mut BTreeSet<String>) {
    for entry in example.as_array().into_iter().flatten() {
        find_keys(entry, prefix, found);
    }
    for (name, value) in example.as_object().into_iter().flatten() {
        found.insert(format!("{prefix}{name}"));
        find_keys(value, &format!("{prefix}{name}."), found);
    }
}

/// `tests/it/config.rs` shows that the examples are valid.
#[test]
fn the_reference_has_a_row_and_an_example_for_every_setting() {
    let schema = super::schema();
    let sections = sections(&schema);
    let page = fs::read_to_string(PAGE).unwrap();

    let mut expected = page.clone();
    for section in &sections {
        let marker = section.marker();
        let start = expected.find(&marker).unwrap_or_else(|| panic!("the page lacks {marker}"));
        let start = start + marker.len();
        let end = start + expected[start..].find(TABLE_END).unwrap();
        expected.replace_range(start..end, &section.table(&schema));
    }
    assert_eq!(page.matches(TABLE_START).count(), sections.len(), "a table has no section");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &expected).unwrap();
    } else {
        assert!(page == expected, "run `UPDATE_DOCS=1 cargo test --lib reference`");
    }

    let mut shown = BTreeSet::new();
    for rest in page.split("```yaml\n").skip(1) {
        let (yaml, _) = rest.split_once("```").unwrap();
        for example in yaml.split("---\n") {
            find_keys(&serde_yaml_ng::from_str(example).unwrap(), "", &mut shown);
        }
    }
    for section in &sections {
        for (name, _) in section.settings() {
            let keys =
                Vec::from_iter(section.prefixes.iter().map(|start| format!("{start}{name}")));
            assert!(keys.iter().any(|key| shown.contains(key)), "{} has no example", keys[0]);
        }
    }
}

#[test]
fn sections_are_found_in_lists_long_forms_and_alternatives() {
    let schema = super::schema();
    let prefixes = BTreeSet::from_iter(sections(&schema).into_iter().flat_map(|it| it.prefixes));
    for prefix in
        ["", "kafka.output_cluster.aws.", "lookups.copy.", "output.routes.", "output.format."]
    {
        assert!(prefixes.contains(prefix), "{prefix}");
    }
}
