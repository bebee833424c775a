//! Runs a user's tests of a configuration, with no server.

mod diff;
mod file;

use std::future::poll_fn;
use std::sync::Arc;

use tokio::runtime::Handle;

pub use file::TestFile;

use crate::budget::Budget;
use crate::config::{Limits, OutputFormat, TopicNames};
use crate::enrich::{self, Chunk, Disposition, Enricher};
use crate::record::json;
use crate::record::{Headers, OwnedRecord};
use crate::registry::{LoadedSchema, LocalSchema, SchemaSource};
use crate::rules::{Labels, Rules};
use crate::search::{GivenIndices, Offline};
use crate::telemetry::Metrics;
use file::{Expected, TestCase};

pub struct TestRunner {
    pub rules: Rules,
    /// `None` without a `kafka` section.
    pub topics: Option<TopicNames>,
    /// `None` without a `schema` section.
    pub schema: Option<Arc<LoadedSchema>>,
    pub format: OutputFormat,
    pub limits: Limits,
}

impl TestRunner {
    /// Gives a line for each way in which the test fails.
    pub async fn run(
        &self,
        test: &TestCase,
        indices: &Arc<GivenIndices>,
    ) -> anyhow::Result<Vec<String>> {
        let mut record = test.record.clone();
        record.topic = record.topic.or_else(|| self.topics.as_ref()?.inputs.first().cloned());
        let answers = Arc::new(Offline { indices: indices.clone(), given: test.given.clone() });
        let budget = Budget::new(self.limits.memory());
        let rules = self.rules.clone();
        let mut schemas = None;
        if let Some(input) = &self.schema {
            let types = answers.field_types();
            let (changes, bounds) = (rules.changes(&types).into(), enrich::bounds(self.limits));
            rules.set_mapped_types(types)?;
            let local = LocalSchema::new(input.clone(), &self.format, changes, bounds)?;
            if let Err(misfit) = local.encode_input(&mut record) {
                return Ok(vec![misfit.message]);
            }
            schemas = Some(Arc::new(SchemaSource::Local(local.into())));
        } else if rules.typing().needs_mapped_types() {
            rules.set_mapped_types(indices.copied_types())?;
        }
        let record = Arc::new(record);
        let metrics = Metrics::new()?;
        let enricher =
            Enricher::new(&rules, answers, budget, self.limits, &metrics, Handle::current())
                .with_schemas(schemas.clone());
        let mut enrichment = Arc::new(enricher).start(record.clone());
        let local = schemas.as_deref().and_then(SchemaSource::local);
        Ok(match poll_fn(|context| enrichment.poll_chunk(context)).await {
            Ok(chunk) => self.compare(&test.expected, &record, &chunk, local),
            Err(undecided) => vec![undecided.to_string()],
        })
    }

    fn compare(
        &self,
        expected: &Expected,
        record: &OwnedRecord,
        chunk: &Chunk,
        schema: Option<&LocalSchema>,
    ) -> Vec<String> {
        let disposition = match chunk.disposition(0) {
            Disposition::Rejected(rejection) if expected.is_rejected_as(rejection.kind) => {
                return Vec::new();
            }
            Disposition::Rejected(rejection) => format!("rejected as {rejection}"),
            Disposition::Dropped if expected.dropped => return Vec::new(),
            Disposition::Dropped => "dropped".to_owned(),
            _ if expected.dropped || expected.rejected.is_some() => "written out".to_owned(),
            Disposition::Output(value) | Disposition::Unmatched(value) => {
                let value = value.or(record.value.as_deref());
                let out = expected.out.as_deref();
                let lines = out.map(|out| compare_value(out, value, schema)).unwrap_or_default();
                return [lines, self.compare_labels(expected, record, chunk)].concat();
            }
        };
        vec![
            format!("- the record is {}", expected.disposition()),
            format!("+ the record is {disposition}"),
        ]
    }

    fn compare_labels(
        &self,
        expected: &Expected,
        record: &OwnedRecord,
        chunk: &Chunk,
    ) -> Vec<String> {
        let no_labels = Labels::default();
        let labels = chunk.labels(0).unwrap_or(&no_labels);
        let as_json = |text: Option<&[u8]>| {
            text.map_or("null".into(), |text| json::quote(&String::from_utf8_lossy(text)))
        };
        let mut lines = Vec::new();
        if let Some(key) = &expected.key {
            let found = labels.key.as_ref().map(String::as_bytes).or(record.key.as_deref());
            diff::compare("key", &as_json(key.as_deref()), &as_json(found), &mut lines);
        }
        for (name, value) in &expected.headers {
            let set = labels.headers.iter().rfind(|(own, _)| **own == **name);
            let found = as_json(set.map(|(_, value)| value.as_bytes()).or(record.last(name)));
            let wanted = as_json(value.as_deref());
            diff::compare(&format!("header {name}"), &wanted, &found, &mut lines);
        }
        if let Some(topics) = &expected.topics {
            let is_unmatched = matches!(chunk.disposition(0), Disposition::Unmatched(_));
            let found = self.topics_of(record, labels, is_unmatched);
            if found != *topics {
                lines.push(format!("- topics: {}", topics.join(", ")));
                lines.push(format!("+ topics: {}", found.join(", ")));
            }
        }
        lines
    }

    /// Sorted. Without a `kafka` section, the two usual topics go by the names of their settings.
    fn topics_of(&self, record: &OwnedRecord, labels: &Labels, is_unmatched: bool) -> Vec<String> {
        let usual = match (&self.topics, is_unmatched) {
            (Some(TopicNames { unmatched: Some(topic), .. }), true)
            | (Some(TopicNames { output: topic, .. }), _) => &topic.written,
            (None, true) => "unmatched",
            (None, false) => "output",
        };
        let routes = self.rules.output.as_ref().map_or(&[][..], |output| &output.routes);
        let own = labels.route.map_or(usual, |route| &routes[route.0].topic);
        let written = labels.copies.iter().map(|route| routes[route.0].topic.as_str()).chain([own]);
        let input = record.topic.as_deref().unwrap_or("{input}");
        let mut topics: Vec<_> = written.map(|topic| topic.replace("{input}", input)).collect();
        topics.sort_unstable();
        topics
    }
}

/// Under a schema both are compared as a reader sees them, so a test need not spell out unset fields.
fn compare_value(out: &str, value: Option<&[u8]>, schema: Option<&LocalSchema>) -> Vec<String> {
    let found = match (value, schema) {
        (Some(value), Some(schema)) => match schema.decode_output(value) {
            Ok(json) => json,
            Err(rejection) => {
                return vec![format!("the output cannot be decoded: {}", rejection.message)];
            }
        },
        _ => String::from_utf8_lossy(value.unwrap_or(b"null")).into_owned(),
    };
    let wanted = schema.and_then(|schema| schema.as_read(out));
    let mut lines = Vec::new();
    diff::compare("", wanted.as_deref().unwrap_or(out), &found, &mut lines);
    lines
}
