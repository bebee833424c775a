//! The worker: consume, enrich, produce in order, and commit only what the broker acknowledged.
//!
//! `worker` turns the loop, and `pipeline` moves records from `input` to `output`. `window` decides
//! which offsets may be committed, and is all that has to be read to check that none is early.

mod client;
mod dead_letter;
mod input;
mod job;
mod librdkafka;
mod output;
mod partitions;
mod pipeline;
mod reader;
mod startup;
mod window;
mod worker;

pub use client::{Settings, Unready, inspect};
pub use dead_letter::Origin;
pub use job::Job;
pub use reader::{Consumed, Reader};
pub use worker::run;
