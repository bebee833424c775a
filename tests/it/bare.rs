//! The shared job for records that have no frame, with its schema in files.

use std::fs;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixture::{Pipeline, Things};
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::record::Record;

pub const EVENT_PROTO: &str =
    "syntax = \"proto3\";\npackage shop;\nmessage Event {\n  string k = 1;\n  int32 n = 2;\n}\n";

pub struct Files(TempDir);

impl Files {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = Self(TempDir::new().unwrap());
        for (name, text) in files {
            directory.write(name, text);
        }
        directory
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self.path(name)
    }

    /// Runs Google's compiler in this directory.
    pub fn protoc(&self, arguments: &str, input: &[u8]) -> Vec<u8> {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/dev/python"))
            .args(["-B", "-m", "grpc_tools.protoc"])
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .stdin(stdin)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Protobuf's text format, on one line.
    pub fn protoc_text(&self, arguments: &str, message: &[u8]) -> String {
        let text = String::from_utf8(self.protoc(arguments, message)).unwrap();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }
}

pub struct Bare {
    pub pipeline: Pipeline,
    pub dead: Topic,
    pub files: Files,
    /// The first of the files.
    file: String,
}

impl Bare {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::with(Things::new(), files)
    }

    pub fn with(things: Things, given: &[(&str, &str)]) -> Self {
        let (pipeline, files) = (Pipeline::with(things, 1, 1), Files::new(given));
        Self {
            dead: pipeline.kafka.create("dead", 1),
            file: files.path(given[0].0),
            pipeline,
            files,
        }
    }

    pub fn inlay(&self) -> Inlay {
        let inlay = self.pipeline.inlay().set("kafka/dead_letter", &*self.dead.name);
        inlay.set("schema/file", &*self.file)
    }

    pub fn send(&self, values: &[&[u8]]) {
        self.pipeline.send(values.iter().map(|value| Record::new(*value)));
    }

    pub fn values(&self) -> Vec<Vec<u8>> {
        self.pipeline.outputs().into_iter().map(|record| record.value.unwrap()).collect()
    }

    /// Each dead letter's kind and message.
    pub fn rejections(&self) -> Vec<String> {
        let told = |letter: Record| {
            ["inlay.error.kind", "inlay.error.message"]
                .map(|name| letter.header(name).unwrap())
                .join(": ")
        };
        self.pipeline.kafka.read(&self.dead).into_iter().map(told).collect()
    }
}

/// A job that needs no server.
pub fn setting(file: &str, set: Value) -> Inlay {
    Inlay::new(json!({"schema": {"file": file}, "output": {"set": set}}))
}

/// What `inlay schema --output` prints.
#[track_caller]
pub fn printed(inlay: &Inlay) -> String {
    inlay.execute(&["schema", "--output"], "").exits(0).stdout.clone()
}
