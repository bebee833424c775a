//! The `schema` section.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{ConfigFiles, OneOrMany};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaFiles {
    /// inlay reads every record with this `.proto` file, descriptor set or `.avsc` file.
    /// See `docs/formats.md#without-a-registry`.
    pub file: PathBuf,
    /// The records are this Protobuf message. You can leave it out if one message holds all the
    /// others.
    /// See `docs/formats.md#without-a-registry`.
    pub message: Option<String>,
    /// inlay looks in these directories for imports that are not beside the file.
    /// See `docs/formats.md#without-a-registry`.
    #[serde(default)]
    pub include: OneOrMany<String>,
    /// For Avro, save the result of `inlay schema --output` in this file. The job writes exactly
    /// that schema, or does not start.
    /// See `docs/formats.md#when-the-job-or-the-file-changes`.
    pub output_file: Option<PathBuf>,
    #[serde(skip)]
    directories: SchemaDirectories,
}

/// For each setting, that of the configuration file that has it.
#[derive(Default)]
struct SchemaDirectories {
    file: PathBuf,
    include: PathBuf,
    output_file: PathBuf,
}

impl SchemaFiles {
    pub fn located_file(&self) -> PathBuf {
        locate(&self.directories.file, &self.file)
    }

    pub fn located_includes(&self) -> impl Iterator<Item = PathBuf> {
        let written = self.include.split_at_commas();
        written.map(|path| locate(&self.directories.include, Path::new(path)))
    }

    pub fn located_output_file(&self) -> Option<PathBuf> {
        self.output_file.as_ref().map(|path| locate(&self.directories.output_file, path))
    }

    pub(super) fn set_directories(&mut self, files: &ConfigFiles) {
        self.directories = SchemaDirectories {
            file: files.directory_of("schema.file"),
            include: files.directory_of("schema.include"),
            output_file: files.directory_of("schema.output_file"),
        };
    }
}

fn locate(directory: &Path, path: &Path) -> PathBuf {
    let beside = directory.join(path);
    if !beside.exists() && path.exists() { path.to_owned() } else { beside }
}
