//! Checks the manual: its guides work, its links lead somewhere, and the errors that it quotes exist.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use regex::Regex;
use serde_json::{Value, json};

use crate::fixture::parse;
use crate::support::inlay::Inlay;
use crate::support::kafka::{Kafka, Topic};
use crate::support::record::Record;
use crate::support::registry::Registry;
use crate::support::search::Search;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn each_guide_passes_its_tests_and_one_of_them_is_the_record_that_it_shows() {
    for_each_guide(|guide| {
        let inlay = Inlay::new(json!({})).file("job.yaml", guide.config());
        let finished =
            inlay.file("t.yaml", &guide.tests).execute(&["test", "-c", "job.yaml", "t.yaml"], "");
        assert_eq!(finished.code, Some(0), "{}", finished.stdout);

        let shown = blocks(&guide.page, "text").into_iter().find_map(|block| {
            block.strip_prefix("before").and_then(|rest| rest.split_once("\nafter"))
        });
        let (before, after) = shown.expect("the guide shows no record before and after");
        let is_shown = |test: &Value| {
            let is_same = |key: &str, shown| leading_json(&text(&test[key])) == leading_json(shown);
            is_same("in", before) && is_same("out", after)
        };
        assert!(list(&yaml(&guide.tests)["tests"]).iter().any(is_shown), "no test has {before}");
    });
}

#[test]
fn each_guide_gives_the_same_results_from_topic_to_topic() {
    for_each_guide(|guide| {
        let (kafka, search, file) = (Kafka::from_env(), Search::from_env(), yaml(&guide.tests));
        create_indices(&search, &file["indices"]);
        let mut config = on_test_servers(yaml(guide.config()), &kafka, &search);
        let input = create_topic(&kafka, &mut config["kafka"]["input"]);
        let written = create_written_topics(&kafka, &mut config);

        // The header tells which test a result belongs to.
        let record = |test: &Value| {
            let bytes = |key: &str| (!test[key].is_null()).then(|| text(&test[key]).into_bytes());
            Record { key: bytes("key"), value: bytes("in"), ..Record::default() }
                .with_header("test", bytes("name").as_deref())
        };
        kafka.producer(&[]).send(&input, list(&file["tests"]).iter().map(record));
        Inlay::new(config).run_to_end().exits(0);

        let mut results = Vec::new();
        for topic in &written {
            let name = topic.name.replace(&kafka.name(""), "");
            results.extend(kafka.read(topic).into_iter().map(|record| (name.clone(), record)));
        }
        for test in list(&file["tests"]) {
            let is_own =
                |(_, record): &&(_, Record)| record.header("test") == test["name"].as_str();
            assert_expected(test, &Vec::from_iter(results.iter().filter(is_own)));
        }
    });
}

/// The examples' own tests run these files, one of them between Debezium and a real sink.
#[test]
fn a_guide_that_shows_an_examples_job_shows_it_unchanged() {
    for (guide, job) in
        [("debezium", "debezium/avro.yaml"), ("fuzzy-matching", "screening/config.yaml")]
    {
        assert_eq!(Guide::read(guide).config(), read(format!("{ROOT}/examples/{job}")));
    }
}

#[test]
fn each_relative_link_leads_to_a_file_and_a_heading() {
    let code = Regex::new(r"(?ms)^ *```.*?^ *```").unwrap();
    let heading = Regex::new(r"(?m)^#+ (.*)$").unwrap();
    let inline_code_or_link = Regex::new(r"`[^`\n]*`|\]\(([^)\s]+)\)").unwrap();
    // GitHub makes an anchor of the rest of a heading.
    let not_in_anchor = Regex::new(r"\]\(.*?\)|[^\w -]").unwrap();
    let prose = |file: &Path| code.replace_all(&read(file), "").into_owned();
    let has_anchor = |file: &Path, anchor: &str| {
        heading.captures_iter(&prose(file)).any(|found| {
            not_in_anchor.replace_all(&found[1], "").to_lowercase().replace(' ', "-") == anchor
        })
    };

    let (mut links, mut broken) = (0, Vec::new());
    for page in files(Path::new(ROOT), "md") {
        for found in inline_code_or_link.captures_iter(&prose(&page)) {
            let link = found.get(1).map(|link| link.as_str());
            let Some(link) = link.filter(|link| !link.contains("://")) else { continue };
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let mut target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if target.is_dir() && !anchor.is_empty() {
                target.push("README.md");
            }
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0 && broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn the_manual_names_only_the_version_in_cargo_toml() {
    let version = env!("CARGO_PKG_VERSION");
    let named = Regex::new(r"(?:inlay[-:]|image\.tag=)(\d+\.\d+\.\d+)").unwrap();
    let mut mentions = 0;
    for page in files(Path::new(ROOT), "md").iter().filter(|page| !page.ends_with("CHANGELOG.md")) {
        for found in named.captures_iter(&read(page)) {
            assert_eq!(&found[1], version, "{}", page.display());
            mentions += 1;
        }
    }
    assert!(mentions > 0);
    assert!(read(format!("{ROOT}/CHANGELOG.md")).contains(&format!("\n## {version}\n")));
}

/// The page quotes errors in blocks of `text`, with `…` for the parts that vary.
#[test]
fn each_error_that_the_troubleshooting_page_quotes_is_in_the_source() {
    let (continuation, mut source) = (Regex::new(r"\\\n\s*").unwrap(), String::new());
    for file in files(&Path::new(ROOT).join("src"), "rs") {
        let code = read(file);
        let without_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        source += &continuation.replace_all(without_tests, "");
    }
    for (escape, plain) in [("\\\"", "\""), ("\\'", "'"), ("\\\\", "\\"), ("{{", "{"), ("}}", "}")]
    {
        source = source.replace(escape, plain);
    }

    let page = read(format!("{ROOT}/docs/troubleshooting.md"));
    let quotes = blocks(&page, "text");
    let pieces = quotes.iter().flat_map(|quote| quote.split(['\n', '…'])).map(str::trim);
    let missing = Vec::from_iter(pieces.filter(|piece| !source.contains(piece)));
    assert!(!quotes.is_empty() && missing.is_empty(), "no message has {missing:#?}");
}

struct Guide {
    page: String,
    /// A file for `inlay test`.
    tests: String,
}

impl Guide {
    fn read(name: &str) -> Self {
        Self {
            page: read(format!("{ROOT}/docs/guides/{name}.md")),
            tests: read(format!("{ROOT}/tests/guides/{name}.yaml")),
        }
    }

    fn config(&self) -> &str {
        blocks(&self.page, "yaml").first().expect("the guide has no configuration")
    }
}

/// Each guide gets a thread of its name, so that a failure names the guide.
fn for_each_guide(check: fn(Guide)) {
    let pages = files(&Path::new(ROOT).join("docs/guides"), "md");
    assert!(!pages.is_empty());
    thread::scope(|scope| {
        for page in &pages {
            let name = page.file_stem().unwrap().to_str().unwrap();
            let thread = thread::Builder::new().name(name.to_owned());
            thread.spawn_scoped(scope, move || check(Guide::read(name))).unwrap();
        }
    });
}

/// Keeps only settings that name no host and no credentials, since some guides are for clouds.
fn on_test_servers(mut config: Value, kafka: &Kafka, search: &Search) -> Value {
    let kept = ["input", "output", "unmatched", "dead_letter", "delivery", "partitioning", "start"];
    config["kafka"].as_object_mut().unwrap().retain(|key, _| kept.contains(&key.as_str()));
    config["kafka"]["brokers"] = json!(kafka.brokers);
    config["kafka"]["group"] = json!(kafka.name("group"));
    config["elasticsearch"] = json!({"url": search.url});
    if let Some(registry) = config.get_mut("schema_registry") {
        *registry = json!({"url": Registry::from_env().url});
    }
    for lookup in config["lookups"].as_array_mut().unwrap() {
        lookup["index"] = json!(search.name(&text(&lookup["index"])));
    }
    config
}

fn create_indices(search: &Search, indices: &Value) {
    for (name, index) in indices.as_object().unwrap() {
        search.create(name, json!({"mappings": index.get("mappings").unwrap_or(&json!({}))}));
        let with_id = |(document, position): (&Value, usize)| {
            let mut document = parse(&text(document));
            let id = document.as_object_mut().unwrap().shift_remove("_id");
            (text(&id.unwrap_or(json!(position))), document.to_string())
        };
        search.bulk_by_id(name, list(&index["documents"]).iter().zip(1..).map(with_id));
        for alias in list(&index["aliases"]) {
            search.add_alias(&text(alias), name);
        }
    }
}

/// Also gives the setting the topic's private name.
fn create_topic(kafka: &Kafka, setting: &mut Value) -> Topic {
    let topic = kafka.create(&text(setting), 1);
    *setting = json!(topic.name);
    topic
}

fn create_written_topics(kafka: &Kafka, config: &mut Value) -> Vec<Topic> {
    let usual = ["output", "unmatched", "dead_letter"].map(|key| format!("/kafka/{key}"));
    let routes = 0..list(&config["output"]["routes"]).len();
    let settings = usual.into_iter().chain(routes.map(|n| format!("/output/routes/{n}/topic")));
    settings.filter_map(|path| Some(create_topic(kafka, config.pointer_mut(&path)?))).collect()
}

/// `results` has each record that the test's input became, after the name of its topic.
fn assert_expected(test: &Value, results: &[&(String, Record)]) {
    let name = &test["name"];
    assert_eq!(results.is_empty(), test["dropped"] == true, "{name}");
    if let Some(topics) = test.get("topics") {
        let mut expected = Vec::from_iter(list(topics).iter().map(text));
        let mut found = Vec::from_iter(results.iter().map(|(topic, _)| topic.clone()));
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{name}");
    }
    for (_, record) in results {
        let kind = record.header("inlay.error.kind");
        if test["rejected"] == true {
            assert!(kind.is_some(), "{name}");
        } else {
            assert_eq!(kind, test["rejected"].as_str(), "{name}");
        }
        if let Some(out) = test.get("out") {
            let found = if record.value.is_some() { record.text() } else { "null" };
            assert_eq!(parse(found), parse(&text(out)), "{name}");
        }
        if let Some(key) = test.get("out_key") {
            let found = record.key.as_deref().unwrap_or(b"null");
            assert_eq!(String::from_utf8_lossy(found), text(key), "{name}");
        }
    }
}

/// The contents of a page's code blocks in this language.
fn blocks<'p>(page: &'p str, language: &str) -> Vec<&'p str> {
    let all = page.split("```").skip(1).step_by(2);
    all.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Those with this extension at any depth, outside hidden directories and those of builds.
fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() && !name.starts_with('.') && name != "target" {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found
}

fn read(file: impl AsRef<Path>) -> String {
    let file = file.as_ref();
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn yaml(text: &str) -> Value {
    serde_yaml_ng::from_str(text).unwrap()
}

/// Notes may follow the value.
fn leading_json(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter().next().unwrap().unwrap()
}

/// As in a test file, a string stands for its contents and any other value for its JSON.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// As in a test file, one value will do for a list.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}
