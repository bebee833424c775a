//! `make bench`: inlay and its peers, topic to topic on real servers. docs/performance.md has the method.

mod contender;
mod data;
mod floor;
mod group;
mod options;
mod process;
mod report;
mod spread;
#[path = "../tests/support/mod.rs"]
mod support;
mod topics;
mod trial;
mod workloads;

use std::cell::OnceCell;
use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use contender::{bento, java};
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

fn main() -> ExitCode {
    if env::args().nth(1).as_deref() == Some(floor::ARGUMENT) {
        floor::run();
    }
    let options = Options::parse();
    if let Err(missing) = bento::program().and(java::check_built()) {
        eprintln!("{missing}");
        return ExitCode::FAILURE;
    }
    let bench = Bench {
        options,
        search: Search::from_env(),
        server: SearchServer::find(),
        customers: OnceCell::new(),
        flights: OnceCell::new(),
    };
    let start = Instant::now();
    let (mut sections, mut failed) = (Vec::new(), Vec::new());
    for (name, run) in workloads::ALL.iter().filter(|(name, _)| bench.options.selects(name)) {
        println!("== {name}, after {} s", start.elapsed().as_secs());
        // A run is long, so neither a failure nor an interruption may lose the other figures.
        match panic::catch_unwind(AssertUnwindSafe(|| run(&bench))) {
            Ok(section) => {
                println!("\n{section}");
                sections.push((*name, section));
            }
            Err(_) => failed.push(*name),
        }
        report::write(report::DRAFTS, &bench, &sections);
    }
    println!("== done, after {} s", start.elapsed().as_secs());

    let is_published = bench.options.are_standard() && sections.len() == workloads::ALL.len();
    let directory = if is_published { report::MANUAL } else { report::DRAFTS };
    report::write(directory, &bench, &sections);
    println!("Wrote {directory}/{}", report::PAGE);
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: these workloads failed: {}", failed.join(", "));
    ExitCode::FAILURE
}
