//! The processes that are measured, as Linux's /proc shows them.

use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

/// The unit of CPU time in /proc.
const TICK: Duration = Duration::from_millis(10);

/// A running contender. Killed when dropped.
pub struct Worker {
    child: Child,
    directory: TempDir,
}

impl Worker {
    pub fn spawn(mut command: Command, directory: TempDir) -> Self {
        let log = fs::File::create(directory.path().join("log")).unwrap();
        command.current_dir(&directory).stdout(log.try_clone().unwrap()).stderr(log);
        Self { child: command.spawn().unwrap(), directory }
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the contender has ended");
    }

    pub fn cpu(&self) -> Duration {
        cpu(self.child.id())
    }

    /// The most that has been resident since it started, in MiB.
    pub fn peak_memory(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak.expect("the contender has ended").trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let log = fs::read_to_string(self.directory.path().join("log"));
            eprintln!("--- log of the contender ---\n{}", log.unwrap_or_default());
        }
    }
}

/// The main search server that `dev/servers` started.
pub struct SearchServer {
    /// As in `elasticsearch`.
    pub engine: String,
    pids: Vec<u32>,
}

impl SearchServer {
    pub fn find() -> Self {
        let engine = env::var("SEARCH").unwrap_or_else(|_| "elasticsearch".to_owned());
        let state = env::var("SERVERS_DIR").unwrap_or_else(|_| ".servers".to_owned());
        let file = if engine == "opensearch" { "opensearch.pid" } else { "search.pid" };
        let text = fs::read_to_string(Path::new(&state).join(file));
        let started = text.expect("no search server: run `make bench`").trim().parse().unwrap();
        // For Elasticsearch that is a launcher, and the server is its child.
        let all = fs::read_dir("/proc").expect("the benchmark needs Linux").flatten();
        let pids = all
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|pid| *pid == started || stat(*pid, PARENT) == Some(started));
        Self { engine, pids: pids.collect() }
    }

    pub fn cpu(&self) -> Duration {
        self.pids.iter().copied().map(cpu).sum()
    }
}

// Fields of /proc/PID/stat, numbered as in proc(5).
const STATE: usize = 3;
const PARENT: usize = 4;
const USER_TIME: usize = 14;
const SYSTEM_TIME: usize = 15;

fn cpu(pid: u32) -> Duration {
    let ticks = |field| stat(pid, field).expect("a measured process has ended");
    TICK * (ticks(USER_TIME) + ticks(SYSTEM_TIME))
}

fn stat(pid: u32, field: usize) -> Option<u32> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name before the state may hold spaces.
    let (_, from_state) = text.rsplit_once(") ")?;
    from_state.split(' ').nth(field - STATE)?.parse().ok()
}
