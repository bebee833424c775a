//! Everything that works around librdkafka 2.16 or the rdkafka crate 0.40.
//! Each file says what goes wrong without it, so that it can be tried again after an upgrade.
#![allow(unsafe_code)]

mod brokers;
mod calls;
mod commits;
mod fetch_size;
mod groups;
mod headers;
mod repeats;
mod resets;
mod tokens;
mod topics;

pub use brokers::{add_brokers, knows_a_broker};
pub use calls::BlockingCalls;
pub use commits::Commit;
pub use fetch_size::set_fetch_size;
pub use groups::{is_interrupted_revoke, log_rejoins, member_id, rejoin_after_rebalance};
pub use headers::Headers;
pub use repeats::{Place, Repeats};
pub use resets::Reset;
pub use tokens::set_token;
pub use topics::{TopicDescriptions, TopicId, describe_topics};
