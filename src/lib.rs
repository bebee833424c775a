//! inlay enriches Kafka records from Elasticsearch.
//!
//! It is a program, and [`main`] is all that this library offers. Each module below imports only
//! from those listed after it.

mod cli;

mod file;
mod init;
mod kafka;
mod testing;

mod enrich;

mod registry;
mod search;

mod http;
mod telemetry;

mod failure;
mod rules;

mod codec;
mod config;

mod record;

mod allocator;
mod budget;
mod suggest;

pub use cli::main;
