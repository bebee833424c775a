//! Asks the cluster for keys until each has a whole answer, or is itself to blame.

mod attempt;
mod blame;
mod candidates;
mod client;
mod controls;
mod explain;
mod fetch;
mod fold;
mod lookup;
mod outage;
mod pace;
mod refusal;
mod reply;
mod scroll;
#[cfg(test)]
mod tests;

pub use client::{Client, Search};
pub use explain::{Explanation, explain};
pub use fetch::{Fetch, fetch};
pub use lookup::LiveLookup;
pub use reply::{Hit, Page};
pub use scroll::scroll;
