//! `make bench`: inlay and its peers, topic to topic on real servers. docs/performance.md has the method.

mod contender;
mod data;
mod floor;
mod group;
mod options;
mod process;
mod report;
#[path = "../tests/support/mod.rs"]
mod support;
mod topics;
mod trial;
mod workloads;

use std::cell::OnceCell;
use std::env;
use std::time::Instant;

use clap::Parser;

use data::{Customers, Flights};
use options::Options;
use process::SearchServer;
use support::search::Search;

/// What the workloads share. Data is indexed when it is first asked for.
struct Bench {
    options: Options,
    search: Search,
    server: SearchServer,
    customers: OnceCell<Customers>,
    flights: OnceCell<Flights>,
}

impl Bench {
    fn customers(&self) -> &Customers {
        let count = self.options.scaled(Customers::COUNT);
        self.customers.get_or_init(|| Customers::index(&self.search, count))
    }

    fn flights(&self) -> &Flights {
        self.flights.get_or_init(|| Flights::index(&self.search))
    }
}

fn main() {
    if env::args().nth(1).as_deref() == Some(floor::ARGUMENT) {
        floor::run();
    }
    let bench = Bench {
        options: Options::parse(),
        search: Search::from_env(),
        server: SearchServer::find(),
        customers: OnceCell::new(),
        flights: OnceCell::new(),
    };
    let start = Instant::now();
    let mut sections = Vec::new();
    for (name, run) in workloads::ALL.iter().filter(|(name, _)| bench.options.selects(name)) {
        println!("== {name}, after {} s", start.elapsed().as_secs());
        let section = run(&bench);
        println!("\n{section}");
        sections.push((*name, section));
    }
    println!("== done, after {} s", start.elapsed().as_secs());
    report::publish(&bench, &sections);
}
