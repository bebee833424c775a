//! The warm flights in Avro and in Protobuf.

use super::warm::YEAR;
use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::data::format::Format;
use crate::report::{Goal, Section};
use crate::support::registry::{API, Registry};
use crate::support::server::Server;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let (flights, mut server) = (bench.flights(), Server::registry());
    server.wait_until_ready();
    let registry = Registry { url: format!("http://{}{API}", server.address()) };
    let [avro, protobuf] = [Format::Avro, Format::Protobuf].map(|format| {
        let id = registry.register(format.name(), format.name(), &format.input_schema());
        (format, format.cases(id, flights.repeated().take(flights.count())))
    });
    let start = |contender: Contender, name, (format, cases): &(Format, Vec<Case>)| {
        let contender = contender.reading(name, *format, &registry.url);
        Trial::start(bench, contender, &flights.tables, YEAR, cases.clone().into_iter().cycle())
    };
    let json = Contender::inlay("inlay, JSON", serde_json::json!({"preload": {}}), &[]);
    let rows = race([
        &mut Trial::start(bench, json, &flights.tables, YEAR, flights.repeated()),
        &mut start(Contender::preloading(), "inlay, Avro", &avro),
        &mut start(Contender::STREAMS, "Kafka Streams, Avro", &avro),
        &mut start(Contender::preloading(), "inlay, Protobuf", &protobuf),
        &mut start(Contender::STREAMS, "Kafka Streams, Protobuf", &protobuf),
    ]);

    let mut section = Section::default();
    section.figures(&rows);
    for [inlay, streams] in rows[1..].as_chunks().0 {
        for (other, most) in [(&rows[0], 1.0), (streams, 0.5)] {
            let what = format!("{}: CPU against {}", inlay.name, other.name);
            section.target(
                what,
                inlay.worker_cpu.median / other.worker_cpu.median,
                Goal::AtMost(most),
                "x",
            );
        }
    }
    section
}
