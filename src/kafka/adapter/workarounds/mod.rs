//! Everything that works around librdkafka 2.16 or the rdkafka crate 0.40.
//! Each file says what goes wrong without it, so that it can be tried again after an upgrade,
//! and links to the upstream issue if one is known.
#![allow(unsafe_code)]

mod api_versions;
mod brokers;
mod commits;
mod dropping;
mod fetch_size;
mod groups;
mod messages;
mod resets;
mod tokens;
mod topics;
mod transactions;

pub use api_versions::ApiVersions;
pub use brokers::{add_brokers, knows_a_broker};
pub use commits::Commit;
pub use dropping::DroppedBeside;
pub use fetch_size::set_fetch_size;
pub use groups::{
    is_abandoned_offset_fetch, is_interrupted_revoke, log_rejoins, member_id,
    rejoin_after_rebalance,
};
pub use messages::{RecordHeaders, leader_epoch};
pub use resets::OffsetReset;
pub use tokens::set_token;
pub use topics::describe_topics;
pub use transactions::send_offsets_to_transaction;
