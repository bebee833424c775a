//! The CPU time of the processes that are measured, as Linux's /proc shows them.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

/// The unit of CPU time in /proc.
const TICK: Duration = Duration::from_millis(10);

pub struct SearchServer {
    pids: Vec<u32>,
}

impl SearchServer {
    /// The main one, which `dev/servers` started.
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
        Self { pids: pids.collect() }
    }

    pub fn opensearch(pid: u32) -> Self {
        Self { pids: vec![pid] }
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
const CHILDREN_USER_TIME: usize = 16;
const CHILDREN_SYSTEM_TIME: usize = 17;

pub fn cpu(pid: u32) -> Duration {
    let ticks = |field| stat(pid, field).expect("a measured process has ended");
    TICK * (ticks(USER_TIME) + ticks(SYSTEM_TIME))
}

/// The most that has been resident so far, in bytes. `None` once the process has ended.
pub fn peak_memory(pid: u32) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(peak.trim().parse::<usize>().ok()? * 1024)
}

pub struct Thread {
    pub name: String,
    pub cpu: Duration,
}

/// By their ids.
pub fn threads(pid: u32) -> HashMap<String, Thread> {
    let thread = |entry: fs::DirEntry| {
        let id = entry.file_name().into_string().ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?.trim_end().to_owned();
        let ticks = |field| stat(format!("{pid}/task/{id}"), field);
        let cpu = TICK * (ticks(USER_TIME)? + ticks(SYSTEM_TIME)?);
        Some((id, Thread { name, cpu }))
    };
    fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter_map(thread).collect()
}

pub fn cpu_of_ended_children() -> Duration {
    let ticks = |field| stat(std::process::id(), field).unwrap();
    TICK * (ticks(CHILDREN_USER_TIME) + ticks(CHILDREN_SYSTEM_TIME))
}

fn stat(task: impl Display, field: usize) -> Option<u32> {
    let text = fs::read_to_string(format!("/proc/{task}/stat")).ok()?;
    // The name before the state may hold spaces.
    let (_, from_state) = text.rsplit_once(") ")?;
    from_state.split(' ').nth(field - STATE)?.parse().ok()
}
