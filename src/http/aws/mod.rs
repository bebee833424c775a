//! Credentials from AWS, and the signatures that are made with them.

mod chain;
mod connector;
mod keyring;
mod refusal;
mod signer;

pub use keyring::AwsKeyring;
pub use refusal::is_refused_as_unsigned;
pub use signer::{RequestSigner, presigned_url};
