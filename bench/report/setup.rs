//! The machine of this run, and the versions and settings of the peers.

use std::{env, fs, thread};

use super::{Section, count};
use crate::Bench;
use crate::contender::java::version_of;
use crate::contender::{Contender, HEAP_MIB, bento, java};

pub fn machine(bench: &Bench) -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (product, version) = bench.search.product();
    format!(
        "All figures come from one run on {} cores ({}), which each contender shares with Kafka and {} {}.\n",
        thread::available_parallelism().unwrap(),
        model.map_or(env::consts::ARCH, |(_, model)| model),
        if product == "opensearch" { "OpenSearch" } else { "Elasticsearch" },
        Vec::from_iter(version.iter().map(u32::to_string)).join("."),
    )
}

pub fn peers() -> String {
    let flink = format!(
        "{}, connector {}",
        version_of("flink-runtime"),
        version_of("flink-connector-kafka")
    );
    let clients = version_of("kafka-clients");
    let peers = [
        (Contender::BENTO_PER_RECORD, bento::version()),
        (Contender::BENTO_FOLDED, bento::version()),
        (Contender::BENTO_CACHED, bento::version()),
        (Contender::FLINK_FOLDED, &flink),
        (Contender::FLINK_CACHED, &flink),
        (Contender::LOOP_FOLDED, &clients),
        (Contender::LOOP_CACHED, &clients),
        (Contender::STREAMS, &version_of("kafka-streams")),
    ];
    let row = |(peer, version): (Contender, &str)| {
        let tuning = peer.tuning().unwrap();
        [peer.name.to_owned(), version.to_owned(), count(tuning.batch), count(tuning.threads)]
    };

    let mut section = Section::default();
    section.table(["Peer", "Version", "Records in a batch", "Threads"], &peers.map(row));
    section.text(format!(
        "The Java peers run on {} with the parallel collector, Kafka's clients {clients}, Elastic's REST client {} and Jackson {}.\n\
         Their heap is at most {HEAP_MIB} MiB, and Bento has as much (`GOMEMLIMIT`, with `GOGC=off`). A peer's peak memory depends on that choice.",
        java::version(),
        version_of("elasticsearch-rest-client"),
        version_of("jackson-databind"),
    ));
    section.for_the_manual()
}
