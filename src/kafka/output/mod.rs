//! The producer's side: what a record becomes, sending it, and getting going again after a failure.
//!
//! One recovery serves every failure, whether a delivery timed out, a transaction was aborted or a
//! commit's result is unknown: a new producer, and back to what is committed. It costs some lookups
//! twice, and needs no output to be kept.

mod acks;
mod bisector;
mod connector;
mod error;
mod outgoing;
mod router;
mod sink;
mod watcher;

pub use acks::PendingAcks;
pub use bisector::RefusalBisector;
pub use connector::{Connected, Connector, SinkState};
pub use error::WriteError;
pub use outgoing::Outgoing;
pub use router::{OutputRouter, Routed, TIMESTAMP_HEADER};
pub use sink::Sink;
pub use watcher::TopicWatcher;
