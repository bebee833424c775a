//! The `schema` section.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{ConfigFiles, OneOrMany};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaFiles {
    /// A `.proto` file, a descriptor set or an `.avsc` file. A relative path here is looked for beside the configuration file that has it, and then in the working directory.
    pub file: PathBuf,
    /// The Protobuf message of the records. It can be left out if the file has one that holds all others.
    pub message: Option<String>,
    /// Directories in which to look for imports that are not beside the file.
    #[serde(default)]
    pub include: OneOrMany<String>,
    /// For Avro, the file in which you saved what `inlay schema --output` printed. The job then writes that very schema, or does not start.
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
