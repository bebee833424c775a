//! A configuration in a directory of its own, from which to start the binary.

use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::process::{Finished, Process};

/// Keeps a worker from the developer's profiles, and from a cloud's metadata address.
pub const WITHOUT_AWS: [(&str, &str); 3] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
];

pub struct Inlay {
    config: Value,
    variables: Vec<(String, String)>,
    directory: Arc<TempDir>,
    /// In bytes.
    memory_cap: Option<usize>,
}

impl Inlay {
    pub fn new(config: Value) -> Self {
        let directory = Arc::new(TempDir::new().unwrap());
        // Any free port, so that workers can run side by side.
        Self { config, variables: Vec::new(), directory, memory_cap: None }
            .set("http/listen", "127.0.0.1:0")
    }

    /// Sets a key such as `lookups/0/on_miss`. Slashes, because Kafka's property names hold dots.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        let place =
            path.split('/').fold(&mut self.config, |parent, step| match step.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[step],
            });
        *place = value.into();
        self
    }

    pub fn config(&self) -> &Value {
        &self.config
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Has the kernel refuse any allocation past half as much again. It counts address space, of
    /// which the allocator keeps more than is resident, so the test has to check the peak too.
    pub fn capped_at(self, bytes: usize) -> Self {
        Self { memory_cap: Some(bytes + bytes / 2), ..self }
    }

    /// Puts a file in the working directory.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.directory.path().join(name), contents).unwrap();
        self
    }

    /// The lines of a file in the working directory, none if it was never made.
    pub fn lines_of(&self, name: &str) -> Vec<String> {
        let bytes = fs::read(self.directory.path().join(name)).unwrap_or_default();
        str::from_utf8(&bytes).unwrap().lines().map(str::to_owned).collect()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        let yaml = serde_yaml_ng::to_string(&self.config).unwrap();
        fs::write(self.directory.path().join("config.yaml"), yaml).unwrap();

        let mut command = Command::new(env!("CARGO_BIN_EXE_inlay"));
        if let Some(bytes) = self.memory_cap {
            command = Command::new("sh");
            // The cap also counts each thread's whole stack, so those are kept small.
            // The worker is asked for as many threads as a large node has cores.
            let script =
                format!(r#"ulimit -s 1024 && ulimit -d {} && exec "$0" "$@""#, bytes / 1024);
            command
                .args(["-c", &script, env!("CARGO_BIN_EXE_inlay")])
                .env("TOKIO_WORKER_THREADS", "64");
        }
        // The developer's own settings must not redirect a test.
        for (name, _) in env::vars_os() {
            if ["INLAY__", "AWS_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(WITHOUT_AWS);
        // Reading the system's certificates takes longer than most runs, and no test needs them.
        command.env("SSL_CERT_FILE", "/dev/null");
        command.env("NO_PROXY", "*").envs(self.variables.iter().cloned());
        Process::spawn(command.args(arguments), self.directory.clone())
    }

    pub fn execute(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Finished {
        let mut process = self.spawn(arguments);
        process.write(stdin.as_ref());
        process.finish()
    }

    pub fn enrich(&self, stdin: impl AsRef<[u8]>) -> Finished {
        self.execute(&["enrich"], stdin)
    }

    pub fn run_to_end(&self) -> Finished {
        self.spawn(&["run", "--exit-at-end"]).finish()
    }

    /// Starts a worker and waits until it is ready.
    pub fn start(&self) -> Process {
        let worker = self.spawn(&["run"]);
        worker.wait_until("readiness", || worker.status_of("/readyz") == 200);
        worker
    }
}
