//! A workload is a file here, an entry in [`ALL`], and a pair of markers in docs/performance.md.

mod aggregates;
mod cold;
mod cores;
mod enrich;
mod formats;
mod freshness;
mod large;
mod million;
mod percolate;
mod ranges;
mod rebalance;
mod refresh;
mod scaling;
mod shaped;
mod signing;
mod steady;
mod transactions;
mod warm;

use crate::Bench;
use crate::report::Section;

type Workload = fn(&Bench) -> Section;

pub const ALL: &[(&str, Workload)] = &[
    ("enrich", enrich::run),
    ("cold", cold::run),
    ("warm", warm::run),
    ("shaped", shaped::run),
    ("formats", formats::run),
    ("cores", cores::run),
    ("million", million::run),
    ("freshness", freshness::run),
    ("steady", steady::run),
    ("ranges", ranges::run),
    ("aggregates", aggregates::run),
    ("percolate", percolate::run),
    ("large", large::run),
    ("transactions", transactions::run),
    ("refresh", refresh::run),
    ("signing", signing::run),
    ("scaling", scaling::run),
    ("rebalance", rebalance::run),
];
