//! Asks the cluster for keys until each has a whole answer, or is found to cause its own failure.

mod attempt;
mod candidates;
mod client;
mod control_keys;
mod explain;
mod fetch;
mod fold;
mod isolate;
mod lookup;
mod outage;
mod pending;
mod refusal;
mod reply;
mod scroll;
mod sizer;
#[cfg(test)]
mod tests;

pub use client::{Search, SearchClient};
pub use explain::{Explanation, explain};
pub use fetch::fetch;
pub use lookup::LiveLookup;
pub use pending::Fetch;
pub use reply::{Hit, Page};
pub use scroll::scroll;
