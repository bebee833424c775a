//! The `schema` section.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::OneOrMany;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaFiles {
    /// A `.proto` file, a descriptor set or an `.avsc` file. A relative path here is looked for beside the configuration, and then in the working directory.
    pub file: PathBuf,
    /// The Protobuf message of the records. It can be left out if the file has one that holds all others.
    pub message: Option<String>,
    /// Directories in which to look for imports that are not beside the file.
    #[serde(default)]
    pub include: OneOrMany<String>,
    /// For Avro, the file in which you saved what `inlay schema --output` printed. The job then writes that very schema, or does not start.
    pub output_file: Option<PathBuf>,
    /// That of the configuration.
    #[serde(skip)]
    pub(super) directory: PathBuf,
}

impl SchemaFiles {
    /// Where a path of this section leads.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let beside = self.directory.join(path);
        if !beside.exists() && path.exists() { path.to_owned() } else { beside }
    }
}
