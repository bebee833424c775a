//! Reads the files that the `schema` section names, and the files that those import.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::codec::{Decoder, Format, Parsed, ProtoFile, SchemaDocument};
use crate::config::{self, Problem, SchemaFiles};

const MAX_FILE_SIZE: u64 = 16 << 20;
const FILE: &str = "schema.file";
const MESSAGE: &str = "schema.message";
pub const OUTPUT_FILE: &str = "schema.output_file";

pub struct LoadedSchema {
    pub(super) decoder: Decoder,
    /// Of the file that defines the record.
    pub(super) name: String,
    /// What `output_file` holds.
    pub(super) printed: Option<Parsed>,
    /// Each file that the input's schema was read from.
    pub(super) paths: Vec<PathBuf>,
}

/// Finds the files that an import may name.
struct Imports {
    /// The files of a descriptor set, which come first.
    set: Vec<ProtoFile>,
    directories: Vec<PathBuf>,
    opened: Vec<PathBuf>,
}

impl LoadedSchema {
    pub fn load(config: &SchemaFiles) -> Result<Self, Problem> {
        let path = config.located_file();
        let message = config.message.as_deref();
        let mut imports = Imports::new(config, &path)?;
        let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let in_file = |reason| Problem::new(FILE, reason);
        let document = if extension == "avsc" {
            Ok(avro(read_text(&path).map_err(in_file)?))
        } else if extension == "proto" {
            let text = read_text(&path).map_err(in_file)?;
            ProtoFile { name: name.clone(), text }.link(&mut |import| imports.open(import))
        } else {
            imports.set = read_set(&path).map_err(in_file)?;
            let chosen = ProtoFile::choose(&imports.set, message);
            let root = chosen.map_err(|reason| Problem::new(MESSAGE, reason))?.clone();
            name.clone_from(&root.name);
            root.link(&mut |import| imports.open(import))
        };
        let parsed =
            document.and_then(Parsed::new).map_err(|reason| in_file(unusable(&path, &reason)))?;
        let decoder = Decoder::for_message(&Arc::new(parsed), message)
            .map_err(|reason| Problem::new(MESSAGE, reason))?;
        let printed = config.located_output_file().map(|file| {
            read_printed(&file, decoder.format())
                .map_err(|reason| Problem::new(OUTPUT_FILE, reason))
        });
        imports.opened.push(path);
        Ok(Self { decoder, name, printed: printed.transpose()?, paths: imports.opened })
    }

    /// A few characters that stand for the input's schema.
    pub fn fingerprint(&self) -> String {
        self.decoder.document().fingerprint()
    }
}

impl Imports {
    fn new(config: &SchemaFiles, file: &Path) -> Result<Self, Problem> {
        let mut directories = Vec::from_iter(file.parent().map(Path::to_owned));
        for directory in config.located_includes() {
            if !directory.is_dir() {
                let message = format!(
                    "{} is not a directory; name the one that the imports start from, as for `protoc -I`",
                    directory.display()
                );
                return Err(Problem::new("schema.include", message));
            }
            directories.push(directory);
        }
        Ok(Self { set: Vec::new(), directories, opened: Vec::new() })
    }

    fn open(&mut self, name: &str) -> Result<Option<String>, String> {
        if !ProtoFile::is_name(name) {
            return Err(format!(
                "it imports {name:?}; name a file as `protoc` wants it, from its directory in schema.include and without `..`"
            ));
        }
        if let Some(file) = self.set.iter().find(|file| file.name == name) {
            return Ok(Some(file.text.clone()));
        }
        let mut paths = self.directories.iter().map(|directory| directory.join(name));
        let Some(path) = paths.find(|path| path.exists()) else { return Ok(None) };
        let text = read_text(&path)?;
        self.opened.push(path);
        Ok(Some(text))
    }
}

fn avro(text: String) -> Arc<SchemaDocument> {
    SchemaDocument { format: Format::Avro, text, references: Vec::new() }.into()
}

fn read_printed(path: &Path, input: Format) -> Result<Parsed, String> {
    if input != Format::Avro {
        return Err(
            "is only for Avro; remove it, and fix a Protobuf field with its `type` and `number`"
                .into(),
        );
    }
    Parsed::new(avro(read_text(path)?)).map_err(|reason| unusable(path, &reason))
}

fn read_set(path: &Path) -> Result<Vec<ProtoFile>, String> {
    ProtoFile::all_in_set(&read(path, |path| fs::read(path))?).ok_or_else(|| {
        format!(
            "{} is not a descriptor set, as `protoc --include_imports --descriptor_set_out` writes one; the name of any other file has to end in .proto or .avsc",
            path.display()
        )
    })
}

fn read_text(path: &Path) -> Result<String, String> {
    Ok(read(path, config::read_text)?.replace("\r\n", "\n"))
}

fn read<T>(path: &Path, read: fn(&Path) -> io::Result<T>) -> Result<T, String> {
    let contents = path.metadata().and_then(|metadata| match metadata.len() {
        _ if !metadata.is_file() => Err(io::Error::other("it is not a file")),
        ..=MAX_FILE_SIZE => read(path),
        _ => Err(io::Error::other(format!("it has over {} MiB", MAX_FILE_SIZE >> 20))),
    });
    contents.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn unusable(path: &Path, reason: &str) -> String {
    format!("{} cannot be used: {reason}", path.display())
}
