//! `inlay init`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use url::Url;

use super::sample::{self, Sample};
use super::setup::Setup;
use crate::codec::{Frame, IdKind, VALUE_HEADERS};
use crate::config::{self, ConfigFiles, Problem, Problems};
use crate::init::{ProposedLookup, SampledRecords, SchemaPlan, Servers, TopicPlan, Trials};
use crate::kafka::Side;
use crate::record::json::Json;
use crate::search::Profile;
use crate::{enrich, record};

const COMMAND: &str = "inlay init";
const SAMPLE_SIZE: usize = 1000;

#[derive(clap::Args)]
pub struct InitArgs {
    /// The topic to enrich
    #[arg(long, required_unless_present = "file")]
    topic: Option<String>,
    /// A file of records, in place of a topic
    #[arg(long, conflicts_with_all = ["topic", "brokers", "registry", "schema"])]
    file: Option<PathBuf>,
    /// The index to look values up in
    #[arg(long)]
    index: String,
    /// Kafka's bootstrap brokers [default: kafka.brokers from --config, or localhost:9092]
    #[arg(long)]
    brokers: Option<String>,
    /// The URL of Elasticsearch or OpenSearch [default: elasticsearch.url from --config, or http://localhost:9200]
    #[arg(long)]
    url: Option<String>,
    /// The Schema Registry, for Avro, Protobuf or JSON Schema records
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Whose serializers wrote the records, as for schema_registry.framing
    #[arg(long, requires = "registry", value_parser = ["confluent", "apicurio", "apicurio_content_id"])]
    framing: Option<String>,
    /// The .proto file, descriptor set or .avsc file, for records without a registry
    #[arg(long, value_name = "FILE", conflicts_with = "registry")]
    schema: Option<String>,
    /// The records' Protobuf message in the --schema file
    #[arg(long, value_name = "NAME", requires = "schema")]
    message: Option<String>,
    /// A directory in which to look for the imports of the --schema file
    #[arg(long, value_name = "DIRECTORY", requires = "schema")]
    include: Vec<String>,
}

pub fn run(files: &ConfigFiles, arguments: &InitArgs) -> anyhow::Result<ExitCode> {
    let index = &arguments.index;
    let shared = config::FileSettings::read(files)?;
    let unless_shared = |key: &str, default: &'static str| (!shared.has(key)).then_some(default);
    let brokers = arguments.brokers.as_deref().or(unless_shared("kafka.brokers", "localhost:9092"));
    let local = unless_shared("elasticsearch.url", "http://localhost:9200");
    let url = arguments.url.as_deref().or(local.filter(|_| !shared.has("elasticsearch.cloud_id")));
    let shares_dead_letter = shared.has("kafka.dead_letter");
    let schema = arguments.schema.as_deref().map(|file| SchemaPlan {
        file,
        message: arguments.message.as_deref(),
        include: &arguments.include,
    });
    let (registry, framing) = (arguments.registry.as_deref(), arguments.framing.as_deref());
    let servers = Servers { brokers, url, shares_dead_letter, registry, framing, schema };
    let mut topics = arguments.topic.as_deref().map(|input| TopicPlan {
        input,
        has_output: true,
        has_dead_letter: true,
    });
    let mut unused = Vec::from_iter(topics.is_none().then_some("kafka"));
    let has_registry = servers.registry.is_some() || shared.has("schema_registry");
    unused.extend((!has_registry).then_some("schema_registry"));
    unused.extend((servers.schema.is_none() && !shared.has("schema")).then_some("schema"));
    unused.push("lookups");
    // With an `output`, a configuration needs no lookup.
    let (config, problems) = config::load_text(
        files,
        &(servers.print(topics) + "output: {}"),
        "the arguments",
        &unused,
    )?;
    let mut setup = Setup::new(config, problems)?;

    let sample = match (&arguments.file, &mut topics) {
        (Some(file), _) => Sample::of_file(file, SAMPLE_SIZE, &setup)?,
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
    let schemas = setup.take_schemas_to_read()?;
    let has_schema = schemas.is_some();
    let decoding = enrich::as_json(&sample.records, schemas.as_ref(), setup.limits);
    let texts = setup.runtime.block_on(decoding)?;
    if let Some((schemas, topic)) = schemas.zip(arguments.topic.as_ref())
        && texts.iter().all(Option::is_none)
    {
        setup.runtime.block_on(schemas.check_records(topic, &sample.records))?;
    }
    // A path that is guessed could be one that the schema refuses.
    let may_guess = topics.is_some() && !has_schema && sample.records.is_empty();
    let objects = if may_guess { Vec::new() } else { objects(&texts, &sample, setup.limits)? };
    let records = SampledRecords::of(&objects, arguments.topic.as_deref());
    let profile = setup.runtime.block_on(Profile::read(setup.searcher().transport(), index))?;
    let profile = profile.ok_or_else(|| {
        Problems::from(Problem::new("--index", format!("the index `{index}` does not exist")))
    })?;
    if profile.fields.values().all(|values| values.is_empty()) {
        bail!(
            "the index `{index}` has no documents, so there is nothing to look up; fill it first"
        );
    }
    let trials = Trials { index, searcher: setup.searcher(), metrics: &setup.metrics };
    let Some(proposal) =
        setup.runtime.block_on(ProposedLookup::find(&records, &profile, &trials))?
    else {
        bail!(
            "no value of the {} records equals an id, keyword, integer or address in `{index}`; if keys need `ignore_case` or another `op`, such as `near`, write the lookup by hand and try it with `inlay explain`",
            records.count
        );
    };

    let (url, registry) = (url.map(without_credentials), servers.registry.map(without_credentials));
    let sections =
        Servers { url: url.as_deref(), registry: registry.as_deref(), ..servers }.print(topics);
    let lookup = proposal.print(has_schema);
    let heading = format!(
        "# Proposed from {} records. After a change, run `inlay check --sample 1000`.",
        records.count
    );
    write!(io::stdout(), "{heading}\n\n{sections}{lookup}")?;
    if let Some(warning) = proposal.warning() {
        writeln!(io::stderr(), "warning: {warning}")?;
    }
    if profile.indices > 1 {
        writeln!(
            io::stderr(),
            "warning: `{index}` stands for {} indices, and a record may hit in any of them; if each is a tenant's, add a coordinate `… => _index`",
            profile.indices
        )?;
    }
    if url.as_deref() != servers.url || registry != arguments.registry {
        let fix = "add `username` to its section, and `password_file` or a variable such as INLAY__ELASTICSEARCH__PASSWORD";
        writeln!(io::stderr(), "warning: the credentials in a URL were not printed; {fix}")?;
    }
    if let Some(TopicPlan { input, has_output: false, .. }) = topics {
        let output = format!("{input}{}", TopicPlan::OUTPUT_SUFFIX);
        writeln!(
            io::stderr(),
            "warning: the topic `{output}` does not exist; create it, as `inlay run --create-topics` does, or change kafka.output"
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
    if !objects.is_empty() {
        return Ok(objects);
    }
    let source = &sample.source;
    let first = sample.records.first().and_then(|record| Some((record, record.value.as_deref()?)));
    let Some((record, value)) = first else {
        bail!("{}; send some records first", sample::nothing_in(source));
    };
    let headers = record.envelope().headers;
    // Only a frame of Apicurio's is found with its setting, and refused without.
    let find = |long_ids| Frame::find(value, headers, &VALUE_HEADERS, long_ids);
    match (find(None), find(Some(IdKind::Global))) {
        (Ok(Some(_)), _) => bail!(
            "the records of {source} start with a schema id, in Confluent's wire format; name the producers' registry with --registry"
        ),
        (_, Ok(Some(_))) => bail!(
            "the records of {source} were written by Apicurio's serializers; name the producers' registry with --registry, and add --framing apicurio"
        ),
        _ => bail!(
            "no record of {source} is a JSON object; for Protobuf or Avro without a registry, name its file with --schema"
        ),
    }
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
