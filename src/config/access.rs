//! The settings by which any HTTP server is reached, whichever section they stand in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Properties, Secret};

pub struct Access<'c> {
    pub section: &'static str,
    pub username: Option<&'c str>,
    pub password: SecretSetting<'c>,
    pub api_key: SecretSetting<'c>,
    pub bearer_token: SecretSetting<'c>,
    pub ca_file: Option<&'c Path>,
    pub cert_file: Option<&'c Path>,
    pub key_file: Option<&'c Path>,
    pub headers: &'c Properties,
    /// Of requests and replies, unless `headers` names another.
    pub media_type: &'static str,
    pub timeout: Duration,
}

/// A setting such as `password`, with its `password_file`.
#[derive(Clone, Copy, Default)]
pub struct SecretSetting<'c> {
    pub inline: Option<&'c Secret>,
    pub file: Option<&'c Path>,
}

impl<'c> SecretSetting<'c> {
    pub fn new(inline: &'c Option<Secret>, file: &'c Option<PathBuf>) -> Self {
        Self { inline: inline.as_ref(), file: file.as_deref() }
    }
}

impl Access<'_> {
    /// The key of one of its settings.
    pub fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.section)
    }
}
