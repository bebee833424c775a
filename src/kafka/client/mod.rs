//! What it takes to make a client: its properties, its tokens, and the facts about its topics.

mod assertion;
mod log;
mod metadata;
mod observer;
mod oidc;
mod refusal;
mod settings;
mod topics;

pub use log::{ClientLog, ErrorCollector};
pub use metadata::{Admin, Unready, partition_counts, refused_properties, unreachable};
pub use observer::Observer;
pub use oidc::TokenFeed;
pub use settings::Settings;
pub use topics::{Inspection, Topic, WrittenTopics, inspect, too_few_partitions};
