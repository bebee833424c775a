//! The warm flights in Avro and in Protobuf.

use super::warm::{JAVA, NATIVE};
use crate::Bench;
use crate::contender::Contender;
use crate::data::format::Format;
use crate::report::{Goal, Section};
use crate::support::registry::{API, Registry};
use crate::support::server::Server;
use crate::trial::Trial;

pub fn run(bench: &Bench) -> Section {
    let (flights, mut server) = (bench.flights(), Server::registry());
    server.wait_until_ready();
    let registry = Registry { url: format!("http://{}{API}", server.address()) };
    let start = |contender| Trial::start(bench, contender, &flights.tables);
    let json = Contender::inlay("inlay, JSON", serde_json::json!({"preload": {}}), &[]);
    let mut rows = vec![start(json).measure(NATIVE, flights.repeated())];
    let mut section = Section::default();
    for (format, names) in [
        (Format::Avro, ["inlay, Avro", "Kafka Streams, Avro"]),
        (Format::Protobuf, ["inlay, Protobuf", "Kafka Streams, Protobuf"]),
    ] {
        let id = registry.register(format.name(), format.name(), &format.input_schema());
        let cases = format.cases(id, flights.repeated().take(flights.count()));
        let measure = |contender: Contender, name, size| {
            start(contender.reading(name, format, &registry.url))
                .measure(size, cases.iter().cloned().cycle())
        };
        let inlay = measure(Contender::preloading(), names[0], NATIVE);
        let streams = measure(Contender::STREAMS, names[1], JAVA);
        for (other, most) in [(&rows[0], 1.0), (&streams, 0.5)] {
            let what = format!("{}: CPU against {}", inlay.name, other.name);
            section.target(what, inlay.worker_cpu / other.worker_cpu, Goal::AtMost(most), "x");
        }
        rows.extend([inlay, streams]);
    }
    section.figures(&Vec::from_iter(&rows));
    section
}
