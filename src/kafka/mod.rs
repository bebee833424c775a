//! The worker: consume, enrich, produce in order, and commit only what the broker acknowledged.
//!
//! `worker` turns the loop, and `pipeline` moves records from `input` to `output`. `window` decides
//! which offsets may be committed, and is all that has to be read to check that none is early.

mod client;
mod dead_letter;
mod input;
mod librdkafka;
mod output;
mod partitions;
mod pipeline;
mod sample;
mod window;
mod worker;

pub use client::{Settings, Topic, Unready, inspect};
pub use sample::newest_values;
pub use worker::{Job, run};
