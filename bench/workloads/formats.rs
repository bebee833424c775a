//! The warm flights in Avro and in Protobuf.

use super::warm::{JAVA_ROUND, YEAR};
use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::data::format::Format;
use crate::report::Section;
use crate::support::registry::{API, Registry};
use crate::support::server::Server;
use crate::trial::{Trial, race};

/// Encoding more of them would take longer than the rounds.
const MOST_FLIGHTS: usize = 50_000;

pub fn run(bench: &Bench) -> Section {
    let (flights, mut server) = (bench.flights(), Server::registry());
    server.wait_until_ready();
    let registry = Registry { url: format!("http://{}{API}", server.address()) };
    let [avro, protobuf] = [Format::Avro, Format::Protobuf].map(|format| {
        let id = registry.register(format.name(), format.name(), &format.input_schema());
        (format, format.cases(id, flights.repeated().take(flights.count().min(MOST_FLIGHTS))))
    });
    let start = |contender: Contender, name, (format, cases): &(Format, Vec<Case>), records| {
        let contender = contender.reading(name, *format, &registry.url);
        Trial::start(bench, contender, &flights.tables, records, cases.clone().into_iter().cycle())
    };
    let rows = race([
        &mut start(Contender::preloading(), "inlay, Avro", &avro, YEAR),
        &mut start(Contender::STREAMS, "Kafka Streams, Avro", &avro, JAVA_ROUND),
        &mut start(Contender::preloading(), "inlay, Protobuf", &protobuf, YEAR),
        &mut start(Contender::STREAMS, "Kafka Streams, Protobuf", &protobuf, JAVA_ROUND),
    ]);

    let mut section = Section::default();
    section.figures(&rows);
    for [inlay, streams] in rows.as_chunks().0 {
        section.compare(inlay, streams);
        section.target_cpu(inlay, streams, 0.5);
    }
    section
}
