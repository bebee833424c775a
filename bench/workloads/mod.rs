//! A workload is a file here, an entry in [`ALL`], and for the manual a pair of markers in docs/performance.md.

mod aggregates;
mod backlog;
mod cold;
mod enrich;
mod formats;
mod freshness;
mod large;
mod million;
mod misses;
mod percolate;
mod ranges;
mod rebalance;
mod refresh;
mod scaling;
mod signing;
mod skewed;
mod steady;
mod transactions;
mod warm;

use crate::Bench;
use crate::report::Section;

type Workload = fn(&Bench) -> Section;

pub const ALL: &[(&str, Workload)] = &[
    ("enrich", enrich::run),
    ("cold", cold::run),
    ("freshness", freshness::run),
    ("million", million::run),
    ("ranges", ranges::run),
    ("aggregates", aggregates::run),
    ("percolate", percolate::run),
    ("warm", warm::run),
    ("formats", formats::run),
    ("steady", steady::run),
    ("backlog", backlog::run),
    ("skewed", skewed::run),
    ("misses", misses::run),
    ("large", large::run),
    ("transactions", transactions::run),
    ("refresh", refresh::run),
    ("signing", signing::run),
    ("scaling", scaling::run),
    ("rebalance", rebalance::run),
];
