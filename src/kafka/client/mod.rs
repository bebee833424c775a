//! What it takes to make a client: its properties, its tokens, and the facts about its topics.

mod assertion;
mod log;
mod metadata;
mod oidc;
mod refusal;
mod settings;
mod topics;

pub use log::{ClientLog, ErrorCollector};
pub use metadata::{Unready, partition_counts, refused_properties, unreachable};
pub use oidc::TokenFeed;
pub use settings::Settings;
pub use topics::{Inspection, Topic, Topics, inspect, too_few_partitions};
