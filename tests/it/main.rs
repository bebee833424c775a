//! Runs the real binary against a real broker and a real search server.
//!
//! `make up` starts both. `INLAY_TEST_BROKERS` and `INLAY_TEST_SEARCH_URL` name others.

#[path = "../support/mod.rs"]
mod support;

mod bare;
mod fixture;
mod flights;
mod framed;

mod aggregates;
mod apicurio;
mod aws;
mod backpressure;
mod bare_records;
mod caching;
mod changing_indices;
mod compatibility;
mod config;
mod connect;
mod date_formats;
mod dead_letters;
mod delivery;
mod differential;
mod event_hubs;
mod evolution;
mod exactly_once;
mod examples;
mod failover;
mod faults;
mod files;
mod folding;
mod following;
mod formats;
mod functions;
mod group;
mod init;
mod isolation;
mod language;
mod mapping;
mod messages;
mod narrowest;
mod network;
mod objects_per_hit;
mod offsets;
mod output;
mod output_cluster;
mod passthrough;
mod percolation;
mod preloading;
mod query;
mod referenced_schemas;
mod refusals;
mod registry;
mod released_subjects;
mod round_trips;
mod routing;
mod sampling;
mod schema_changes;
mod schema_files;
mod scores;
mod serverless;
mod start;
mod status;
mod telemetry;
mod tenants;
mod testing;
mod tools;
mod topic_patterns;
mod tutorial;
mod values;
mod waiting;
