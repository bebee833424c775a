//! `inlay init`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use url::Url;

use super::sample::{self, Sample};
use super::setup::Setup;
use crate::config::{self, DottedNames, Problem, Problems};
use crate::init::{self, KeysByPath, Pair, Servers, TopicPlan};
use crate::kafka::Side;
use crate::record::json::Json;
use crate::search::{Profile, Purpose, Searcher};
use crate::{enrich, record, rules};

const COMMAND: &str = "inlay init";
const SAMPLE_SIZE: usize = 1000;

#[derive(clap::Args)]
pub struct InitArgs {
    /// The topic to enrich
    #[arg(long, required_unless_present = "file")]
    topic: Option<String>,
    /// A file of records, in place of a topic
    #[arg(long, conflicts_with_all = ["topic", "brokers", "registry"])]
    file: Option<PathBuf>,
    /// The index to look values up in
    #[arg(long)]
    index: String,
    /// Kafka's brokers
    #[arg(long, default_value = "localhost:9092")]
    brokers: String,
    /// The search cluster
    #[arg(long, default_value = "http://localhost:9200")]
    url: String,
    /// The Schema Registry, for Avro, Protobuf or JSON Schema records
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
}

pub fn run(arguments: &InitArgs) -> anyhow::Result<ExitCode> {
    let InitArgs { brokers, url, index, .. } = arguments;
    let servers = Servers { brokers, url, registry: arguments.registry.as_deref() };
    let mut topics = arguments.topic.as_deref().map(|input| TopicPlan {
        input,
        has_output: true,
        has_dead_letter: true,
    });
    let mut unused = Vec::from_iter(topics.is_none().then_some("kafka"));
    unused.extend(servers.registry.is_none().then_some("schema_registry"));
    // With an `output`, a configuration needs no lookup.
    let (config, problems) =
        config::load_text(&(servers.print(topics) + "output: {}"), "the arguments", &unused)?;
    let mut setup = Setup::new(config, problems)?;

    let sample = match (&arguments.file, &mut topics) {
        (Some(file), _) => Sample::of_file(file, SAMPLE_SIZE, setup.limits)?,
        (None, topics) => {
            let plan = topics.as_mut().expect("there is a file or a topic");
            let mut reader = setup.reader(COMMAND, Side::Consumer)?;
            // The environment can name one.
            let output_cluster = setup.kafka_for(COMMAND)?.config.output_cluster.as_ref();
            let output_reader =
                output_cluster.map(|_| setup.reader(COMMAND, Side::Producer)).transpose()?;
            let written = output_reader.as_ref().unwrap_or(&reader);
            let exists = |suffix| {
                written.topics().any(|topic| topic.strip_prefix(plan.input) == Some(suffix))
            };
            (plan.has_output, plan.has_dead_letter) =
                (exists(TopicPlan::OUTPUT_SUFFIX), exists(TopicPlan::DEAD_LETTER_SUFFIX));
            Sample::of_topics(&mut reader, &[plan.input.to_owned()], SAMPLE_SIZE)?
        }
    };
    let registry = setup.take_registry_to_read();
    let decoding = enrich::as_json(&sample.records, registry.as_ref(), setup.limits);
    let texts = setup.runtime.block_on(decoding)?;
    let records = objects(&texts, &sample, setup.limits)?;
    let profile = setup.runtime.block_on(Profile::read(setup.searcher().transport(), index))?;
    let profile = profile.ok_or_else(|| {
        Problems::from(Problem::new("--index", format!("the index `{index}` does not exist")))
    })?;
    if profile.fields.values().all(|values| values.is_empty()) {
        bail!(
            "the index `{index}` has no documents, so there is nothing to look up; fill it first"
        );
    }
    let pairs = setup.runtime.block_on(pairs_that_hit(&setup, index, &records, &profile))?;
    if pairs.is_empty() {
        bail!(
            "no value of the {} records equals an id, keyword, integer or address in `{index}`; if keys need `ignore_case` or another `op`, such as `near`, write the lookup by hand and try it with `inlay explain`",
            records.len()
        );
    }

    let (url, registry) = (without_credentials(url), servers.registry.map(without_credentials));
    let sections = Servers { url: &url, registry: registry.as_deref(), ..servers }.print(topics);
    let lookup = init::print_lookup(index, &pairs, &records, &profile.documents);
    let heading = format!(
        "# Proposed from {} records. After a change, run `inlay check --sample 1000`.",
        records.len()
    );
    write!(io::stdout(), "{heading}\n\n{sections}{lookup}")?;
    if profile.indices > 1 {
        writeln!(
            io::stderr(),
            "warning: `{index}` stands for {} indices, and a record may hit in any of them; if each is a tenant's, add a coordinate `… => _index`",
            profile.indices
        )?;
    }
    if url != arguments.url || registry != arguments.registry {
        let fix = "add `username` to its section, and `password_file` or a variable such as INLAY__ELASTICSEARCH__PASSWORD";
        writeln!(io::stderr(), "warning: the credentials in a URL were not printed; {fix}")?;
    }
    if let Some(TopicPlan { input, has_output: false, .. }) = topics {
        let output = format!("{input}{}", TopicPlan::OUTPUT_SUFFIX);
        writeln!(
            io::stderr(),
            "warning: the topic `{output}` does not exist; create it, or change kafka.output"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Fails if there are none.
fn objects<'t>(
    texts: &'t [Option<String>],
    sample: &Sample,
    limits: config::Limits,
) -> anyhow::Result<Vec<Json<'t>>> {
    let parse = |text: &'t String| record::parse(text.as_bytes(), limits.memory_per_record()).ok();
    let objects: Vec<_> = texts.iter().flatten().filter_map(parse).collect();
    let is_framed = |value: &Vec<u8>| value.first() == Some(&0);
    match sample.records.first().and_then(|record| record.value.as_ref()) {
        _ if !objects.is_empty() => Ok(objects),
        None => bail!("{}; send some first", sample::nothing_in(&sample.source)),
        Some(value) if is_framed(value) => {
            bail!(
                "the records of {} are framed by a Schema Registry; name the producers' registry with --registry",
                sample.source
            )
        }
        Some(_) => bail!("no record of {} is a JSON object", sample.source),
    }
}

async fn pairs_that_hit(
    setup: &Setup,
    index: &str,
    records: &[Json<'_>],
    profile: &Profile,
) -> anyhow::Result<Vec<Pair>> {
    let paths = KeysByPath::of(records);
    let pairs = init::likely_pairs(&paths, &profile.fields);
    let mut trials = Vec::new();
    for (position, pair) in pairs.iter().enumerate() {
        let lookup = serde_json::from_value(pair.as_trial(position, index))?;
        trials.push((format!("the field `{}`", pair.field), lookup));
    }
    let mut problems = Problems::default();
    let rules = rules::compile(trials, None, DottedNames::Exact, &mut problems);
    problems.into_result()?;
    let (transport, defaults) = (setup.searcher().transport(), config::Elasticsearch::default());
    let searcher = Searcher::new(transport, &defaults, &rules.lookups, &setup.metrics);
    searcher.start(Purpose::Explain).await?.into_result()?;
    init::try_pairs(pairs, &paths, &searcher).await
}

fn without_credentials(urls: &str) -> String {
    let strip = |written: &str| match Url::parse(written.trim()) {
        Ok(mut url) if written.contains('@') => {
            let _ = (url.set_username(""), url.set_password(None));
            url.into()
        }
        _ => written.to_owned(),
    };
    Vec::from_iter(urls.split(',').map(strip)).join(",")
}
