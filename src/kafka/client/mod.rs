//! What it takes to make a client: its properties, its tokens, and the facts about its topics.

mod assertion;
mod log;
mod oidc;
mod refusal;
mod settings;
mod topics;

pub use log::ClientLog;
pub use oidc::TokenFeed;
pub use settings::Settings;
pub use topics::{
    Topic, Topics, Unready, inspect, refused_properties, too_few_partitions, unreachable,
};
