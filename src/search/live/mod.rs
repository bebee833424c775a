//! Asks the cluster for keys until each has a whole answer, or is found to cause its own failure.

mod aggregates;
mod ambiguity;
mod attempt;
mod buckets;
mod candidates;
mod client;
mod control_keys;
mod explain;
mod fetch;
mod fold;
mod isolate;
mod lookup;
mod outage;
mod paging;
mod pending;
mod percolation;
mod refusal;
mod reply;
mod sizer;
#[cfg(test)]
mod tests;

pub use ambiguity::count_keys_with_several_documents;
pub use client::{Search, SearchClient, SharedClient};
pub use explain::{Explanation, explain};
pub use fetch::fetch;
pub use lookup::LiveLookup;
pub use paging::{Paging, UNIQUE_ORDER, read_pages};
pub use pending::Fetch;
pub use reply::{Hit, Page};
