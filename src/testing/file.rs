//! Reads a file of tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::config::yaml::{self, Mistake, YamlNode};
use crate::config::{self, Problems};
use crate::record::json::{self, Json, Shape};
use crate::record::{Kind, OwnedHeader, OwnedRecord};
use crate::rules::{Lookup, Rules};
use crate::search::{GivenAnswers, GivenDocument, GivenIndex, GivenIndices};
use crate::suggest::did_you_mean;

const EXAMPLE: &str = "{name: it gains a model, in: {id: 1}, out: {id: 1, model: A}}";
const RESULTS_EXAMPLE: &str = "aggregations: {history: {spent: {value: 12.5}}}";

pub struct TestFile {
    pub name: String,
    pub indices: Arc<GivenIndices>,
    pub tests: Vec<TestCase>,
}

pub struct TestCase {
    pub name: String,
    pub line: usize,
    pub record: OwnedRecord,
    pub given: GivenAnswers,
    pub expected: Expected,
}

/// What is not given is not compared.
pub struct Expected {
    /// As JSON.
    pub out: Option<String>,
    pub key: Option<Option<Vec<u8>>>,
    pub headers: Vec<OwnedHeader>,
    /// Sorted.
    pub topics: Option<Vec<String>>,
    /// Holds `None` for any kind.
    pub rejected: Option<Option<Kind>>,
    pub dropped: bool,
}

impl Expected {
    pub fn is_rejected_as(&self, kind: Kind) -> bool {
        self.rejected.is_some_and(|expected| expected.is_none_or(|expected| expected == kind))
    }

    pub fn disposition(&self) -> String {
        match self.rejected {
            Some(Some(kind)) => format!("rejected as {}", kind.name()),
            Some(None) => "rejected".into(),
            None if self.dropped => "dropped".into(),
            None => "written out".into(),
        }
    }
}

impl TestFile {
    /// Fails with the first mistake of each test.
    pub fn read_all(paths: &[PathBuf], rules: &Rules) -> Result<Vec<Self>, Problems> {
        let (mut files, mut problems) = (Vec::new(), Problems::default());
        for path in paths {
            let mut mistakes = Vec::new();
            match config::read_text(path) {
                Ok(text) => files.extend(
                    Self::read(path, &text, rules, &mut mistakes)
                        .map_err(|mistake| mistakes.push(mistake)),
                ),
                Err(error) => problems
                    .add(path.display().to_string(), format!("cannot read this file: {error}")),
            }
            for Mistake { line, message, .. } in mistakes {
                problems.add(format!("{}:{line}", path.display()), message);
            }
        }
        problems.into_result().map(|_| files)
    }

    fn read(
        path: &Path,
        text: &str,
        rules: &Rules,
        mistakes: &mut Vec<Mistake>,
    ) -> Result<Self, Mistake> {
        let root = yaml::parse(text)?;
        let [given, written] = root.fields(["indices", "tests"], "tests: […]")?;
        let mut indices = BTreeMap::new();
        for (name, index) in entries(given, "planes: {documents: […]}")? {
            indices.insert(name.text()?.to_owned(), read_index(name.text()?, index)?);
        }
        let written = written.map(YamlNode::elements).filter(|tests| !tests.is_empty());
        let written = written.ok_or_else(|| {
            root.mistake(format!("the file has no test; add `tests: [{EXAMPLE}]`"))
        })?;
        let read = |test| read_test(test, rules).map_err(|mistake| mistakes.push(mistake)).ok();
        let tests = written.into_iter().filter_map(read).collect();
        Ok(Self {
            name: path.display().to_string(),
            indices: GivenIndices::new(indices, &rules.lookups).into(),
            tests,
        })
    }
}

fn entries<'n>(
    map: Option<&'n YamlNode>,
    example: &str,
) -> Result<Vec<(&'n YamlNode, &'n YamlNode)>, Mistake> {
    map.map_or(Ok(Vec::new()), |map| map.entries(example))
}

fn texts(list: &YamlNode) -> Result<Vec<String>, Mistake> {
    list.elements().into_iter().map(|element| element.text().map(String::from)).collect()
}

fn read_index(name: &str, index: &YamlNode) -> Result<GivenIndex, Mistake> {
    let [documents, mappings, aliases] =
        index.fields(["documents", "mappings", "aliases"], "documents: [{id: 1}]")?;
    let mut given =
        GivenIndex { aliases: aliases.map_or(Ok(Vec::new()), texts)?, ..GivenIndex::default() };
    if let Some(node) = mappings {
        let example = "properties: {id: {type: keyword}}";
        let top_level = [
            "properties",
            "dynamic",
            "dynamic_templates",
            "date_detection",
            "numeric_detection",
            "dynamic_date_formats",
            "runtime",
            "enabled",
            "_source",
            "_routing",
            "_meta",
        ];
        let [properties, ..] = node.fields(top_level, example)?;
        entries(properties, example)?;
        given.mappings = serde_json::from_str(&node.json)
            .map_err(|error| node.mistake(format!("this is not an index mapping: {error}")))?;
    }
    for (node, document) in
        documents.map(|list| read_documents(list, name)).transpose()?.into_iter().flatten()
    {
        if given.documents.iter().any(|other| other.id == document.id) {
            return Err(node.mistake(format!(
                "the id {} is taken; give each document its own `_id`",
                document.id
            )));
        }
        given.documents.push(document);
    }
    Ok(given)
}

/// A member such as `_id` stands for the hit's own. Without one, the id is the position, from 1.
fn read_documents<'n>(
    list: &'n YamlNode,
    index: &str,
) -> Result<Vec<(&'n YamlNode, GivenDocument)>, Mistake> {
    let mut documents = Vec::new();
    for (node, number) in list.elements().into_iter().zip(1..) {
        let text = json_of(node)?;
        let object = Json::parse(text).ok().filter(|json| json.shape() == Shape::Object);
        let object = object.ok_or_else(|| {
            node.mistake("a document is a map, as in `{id: 1}`, or a JSON object in quotes")
        })?;
        let mut document = GivenDocument {
            id: format!(r#""{number}""#),
            index: json::quote(index),
            score: None,
            distance: None,
            source: String::new(),
        };
        let mut members = Vec::new();
        for member in object.children() {
            let value = member.value.original_text();
            let as_string = || match Shape::of(value) {
                Shape::String => value.to_owned(),
                _ => json::quote(value),
            };
            match &*member.plain_name() {
                "_id" => document.id = as_string(),
                "_index" => document.index = as_string(),
                "_score" => document.score = Some(value.to_owned()),
                "_distance" => document.distance = Some(value.to_owned()),
                _ => members.push(format!("{}:{value}", member.name)),
            }
        }
        document.source = format!("{{{}}}", members.join(","));
        documents.push((node, document));
    }
    Ok(documents)
}

/// Text stands for the JSON that it holds, and anything else for itself.
fn json_of(node: &YamlNode) -> Result<&str, Mistake> {
    if node.shape() == Shape::String { node.text() } else { Ok(&node.json) }
}

/// `None` for null.
fn bytes_of(node: &YamlNode) -> Result<Option<Vec<u8>>, Mistake> {
    Ok((node.shape() != Shape::Null).then_some(json_of(node)?.into()))
}

/// `None` for null.
fn bytes_of_base64(node: &YamlNode) -> Result<Option<Vec<u8>>, Mistake> {
    let decode = |text: Vec<u8>| {
        let fix = "write the bytes in padded Base64, as in `AAAAKg==`";
        BASE64_STANDARD.decode(text).map_err(|_| node.mistake(fix))
    };
    bytes_of(node)?.map(decode).transpose()
}

fn read_key(
    text: Option<&YamlNode>,
    base64: Option<&YamlNode>,
) -> Result<Option<Vec<u8>>, Mistake> {
    match (text, base64) {
        (Some(_), Some(node)) => {
            Err(node.mistake("a record has one key; remove `key` or `key_base64`"))
        }
        (Some(node), None) => bytes_of(node),
        (None, Some(node)) => bytes_of_base64(node),
        (None, None) => Ok(None),
    }
}

fn read_headers(
    map: Option<&YamlNode>,
    read_value: fn(&YamlNode) -> Result<Option<Vec<u8>>, Mistake>,
) -> Result<Vec<OwnedHeader>, Mistake> {
    let header = |(name, value): (&YamlNode, _)| Ok((name.text()?.to_owned(), read_value(value)?));
    entries(map, "{tenant: north}")?.into_iter().map(header).collect()
}

fn read_test(test: &YamlNode, rules: &Rules) -> Result<TestCase, Mistake> {
    let names = [
        "name",
        "in",
        "key",
        "key_base64",
        "headers",
        "headers_base64",
        "topic",
        "timestamp",
        "now",
        "hits",
        "counts",
        "aggregations",
        "out",
        "out_key",
        "out_headers",
        "topics",
        "rejected",
        "dropped",
    ];
    let [
        name,
        input,
        key,
        key_base64,
        headers,
        headers_base64,
        topic,
        timestamp,
        now,
        hits,
        counts,
        aggregations,
        results @ ..,
    ] = test.fields(names, EXAMPLE)?;
    let missing =
        |key: &str| test.mistake(format!("the test has no `{key}`; add it, as in `{EXAMPLE}`"));
    let read_timestamp =
        |node: &YamlNode| config::timestamp(node.text()?).map_err(|fix| node.mistake(fix));
    let record = OwnedRecord {
        value: bytes_of(input.ok_or_else(|| missing("in"))?)?,
        refusal: None,
        key: read_key(key, key_base64)?,
        headers: [read_headers(headers, bytes_of)?, read_headers(headers_base64, bytes_of_base64)?]
            .concat(),
        topic: topic.map(YamlNode::text).transpose()?.map(String::from),
        timestamp: timestamp.map(read_timestamp).transpose()?,
        now: now.map(read_timestamp).transpose()?,
    };
    let name = name.ok_or_else(|| missing("name"))?.text()?.to_owned();
    let given = GivenAnswers {
        hits: by_lookup(hits, "hits: {plane: [{model: A}]}", rules, read_hits)?,
        counts: by_lookup(counts, "counts: {history: 3}", rules, read_count)?,
        aggregations: by_lookup(aggregations, RESULTS_EXAMPLE, rules, read_results)?,
    };
    Ok(TestCase { name, line: test.line, record, given, expected: read_expected(test, results)? })
}

/// Reads a map whose keys are names of lookups.
fn by_lookup<T>(
    map: Option<&YamlNode>,
    example: &str,
    rules: &Rules,
    read: fn(&YamlNode, &Lookup) -> Result<T, Mistake>,
) -> Result<BTreeMap<String, T>, Mistake> {
    let mut values = BTreeMap::new();
    for (key, value) in entries(map, example)? {
        let name = key.text()?;
        let Some(lookup) = rules.lookups.iter().find(|lookup| lookup.name == name) else {
            let hint = did_you_mean(name, rules.lookups.iter().map(|lookup| lookup.name.as_str()));
            let message = format!("the configuration under -c has no lookup named `{name}`{hint}");
            return Err(key.mistake(message));
        };
        values.insert(name.to_owned(), read(value, lookup)?);
    }
    Ok(values)
}

fn read_hits(list: &YamlNode, lookup: &Lookup) -> Result<Vec<GivenDocument>, Mistake> {
    Ok(read_documents(list, &lookup.index)?.into_iter().map(|(_, document)| document).collect())
}

fn read_count(node: &YamlNode, lookup: &Lookup) -> Result<usize, Mistake> {
    if !lookup.aggregates() {
        return Err(node.mistake("this lookup copies no `_count`; give its `hits` instead"));
    }
    node.json.parse().map_err(|_| node.mistake("a count is a whole number, such as 3"))
}

fn read_results(map: &YamlNode, lookup: &Lookup) -> Result<String, Mistake> {
    let names = || lookup.aggregations.iter().map(|aggregation| aggregation.name.as_str());
    for (key, _) in map.entries(RESULTS_EXAMPLE)? {
        let name = key.text()?;
        if !names().any(|known| known == name) {
            let hint = did_you_mean(name, names());
            return Err(key.mistake(format!("the lookup has no aggregation named `{name}`{hint}")));
        }
    }
    Ok(map.json.clone())
}

fn read_expected(test: &YamlNode, results: [Option<&YamlNode>; 6]) -> Result<Expected, Mistake> {
    let [out, key, headers, topics, rejected, dropped] = results;
    let is_written = [out, key, headers, topics].iter().any(Option::is_some);
    let ways = [is_written, rejected.is_some(), dropped.is_some()];
    if ways.iter().filter(|is_given| **is_given).count() != 1 {
        return Err(test.mistake("say what becomes of the record in one way: `out` (with any of `out_key`, `out_headers` and `topics`), `rejected`, or `dropped`"));
    }
    if let Some(node) = dropped.filter(|node| node.json != "true") {
        return Err(node.mistake("write `dropped: true`, or give `out` instead"));
    }
    let read_out = |node: &YamlNode| match Json::parse(json_of(node)?) {
        Ok(json) => Ok(json.original_text().to_owned()),
        Err(error) => {
            Err(node.mistake(format!("this text is not JSON: {error}; write the record as a map")))
        }
    };
    let mut topics = topics.map(texts).transpose()?;
    topics.iter_mut().for_each(|topics| topics.sort_unstable());
    Ok(Expected {
        out: out.map(read_out).transpose()?,
        key: key.map(bytes_of).transpose()?,
        headers: read_headers(headers, bytes_of)?,
        topics,
        rejected: rejected.map(read_kind).transpose()?,
        dropped: dropped.is_some(),
    })
}

fn read_kind(node: &YamlNode) -> Result<Option<Kind>, Mistake> {
    let name = node.text()?;
    match Kind::ALL.into_iter().find(|kind| kind.name() == name) {
        None if name != "true" => {
            let kinds = Kind::ALL.map(Kind::name).join(", ");
            Err(node.mistake(format!(
                "`{name}` is not a kind of rejection; write `true`, or one of {kinds}"
            )))
        }
        kind => Ok(kind),
    }
}
