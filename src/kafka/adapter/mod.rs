//! The [seam](super::seam) on librdkafka: all use of the rdkafka crate, and every workaround for it.

mod admin;
mod assertion;
mod callbacks;
mod consumer;
mod defaults;
mod environment;
mod fetch_size;
mod group_offsets;
mod kerberos;
mod lists;
mod log;
mod msk;
mod oidc;
mod producer;
mod properties;
mod reader;
mod refusal;
#[cfg(test)]
mod tests;
mod tokens;
mod workarounds;

pub use environment::RdKafka;
pub use properties::{ClientProperties, Clients};
pub use reader::{Consumed, Reader};
pub use workarounds::RecordHeaders;
