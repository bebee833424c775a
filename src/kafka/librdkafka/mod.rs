//! Everything that works around librdkafka 2.16 or the rdkafka crate 0.40.
//! Each file says what goes wrong without it, so that it can be tried again after an upgrade.
#![allow(unsafe_code)]

mod brokers;
mod calls;
mod headers;
mod repeats;
mod resets;
mod tokens;
mod topic_ids;

pub use brokers::{add_brokers, knows_a_broker};
pub use calls::BlockingCalls;
pub use headers::Headers;
pub use repeats::{Place, Repeats};
pub use resets::Reset;
pub use tokens::set_token;
pub use topic_ids::{TopicId, topic_ids};
