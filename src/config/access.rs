//! The settings by which any HTTP server is reached, whichever section they stand in.

use std::path::Path;

use super::{Properties, Secret};

pub struct Access<'c> {
    pub section: &'static str,
    pub username: Option<&'c str>,
    /// Each secret as it is written, and as a file.
    pub password: (Option<&'c Secret>, Option<&'c Path>),
    pub api_key: (Option<&'c Secret>, Option<&'c Path>),
    pub bearer_token: (Option<&'c Secret>, Option<&'c Path>),
    pub ca_file: Option<&'c Path>,
    pub cert_file: Option<&'c Path>,
    pub key_file: Option<&'c Path>,
    pub headers: &'c Properties,
}

impl Access<'_> {
    /// The key of one of its settings.
    pub fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.section)
    }
}
