//! The worker's place in its consumer group, and the group's offsets.

mod committer;
mod first_offsets;
mod membership;

pub use committer::Committer;
pub use first_offsets::{commit_first_offsets, commit_start};
pub use membership::Membership;
