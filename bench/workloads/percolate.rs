//! Which of 1,000 saved rules match each record. Only OpenSearch can be had with a percolator, so it has a node of its own.

use std::cell::OnceCell;

use crate::Bench;
use crate::contender::Contender;
use crate::data::Alerts;
use crate::process::SearchServer;
use crate::report::Section;
use crate::support::search::Search;
use crate::support::server::Server;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let mut node = Server::opensearch(&[]);
    node.wait_until_ready();
    let bench = Bench {
        options: bench.options.clone(),
        search: Search::new(&format!("http://{}", node.address())),
        server: SearchServer::opensearch(node.id()),
        customers: OnceCell::new(),
        flights: OnceCell::new(),
    };
    let alerts = Alerts::index(&bench.search);
    let start = |name, settings: &[_], records| {
        let contender = Contender::inlay(name, Alerts::lookup(), settings);
        Trial::start(&bench, contender, &alerts.tables, records, Alerts::events())
    };
    let rows = race([
        &mut start("A search per record", &[("elasticsearch.fold", "false")], 4_000),
        &mut start("Percolated together", &[], 20_000),
    ]);
    let mut section = Section::default();
    section.target_speed(&rows[1], &rows[0], 3.0);
    section.figures(&rows);
    section
}
