//! Runs the programs that `make test-deploy` puts on the path.

use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::support::process::{Finished, Process};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// In an empty directory of its own.
pub fn spawn(program: &str, arguments: &[&str]) -> Process {
    let directory = Arc::new(TempDir::new().unwrap());
    let mut command = Command::new(program);
    // The developer's own clusters must stay out of reach.
    command.env("KUBECONFIG", directory.path().join("none")).env("NO_PROXY", "*");
    Process::spawn(command.args(arguments), directory)
}

pub fn run(program: &str, arguments: &[&str], stdin: &str) -> Finished {
    let mut process = spawn(program, arguments);
    process.write(stdin.as_bytes());
    process.finish()
}
