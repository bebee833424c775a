//! Finds out how each record of a batch is read and written: from the Schema Registry, or from the
//! files that stand in for one.

mod apicurio;
mod bare;
mod check;
mod client;
mod framings;
mod loading;
mod local;
mod mappings;
mod negotiation;
mod outputs;
mod proposal;
mod register;
mod remote;
mod schemas;
mod source;
mod trust;

pub use check::DerivedSchema;
pub use client::RegistryClient;
pub use framings::{Framing, Framings, RawRecord};
pub use loading::LoadedSchema;
pub use local::{DerivedFile, LocalSchema};
pub use outputs::RegistryJob;
pub use remote::Registry;
pub use source::SchemaSource;
