//! A running program, usually inlay, and what it leaves behind.

use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use reqwest::blocking::Response;
use tempfile::{NamedTempFile, TempDir};

use super::{http, wait_for};

/// Killed when dropped. Its output goes to files, which never fill up as a pipe would.
pub struct Process {
    child: Mutex<Child>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    /// Held so that it is not deleted under the process.
    directory: Arc<TempDir>,
}

impl Process {
    pub fn spawn(command: &mut Command, directory: Arc<TempDir>) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .current_dir(directory.path())
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self { child: Mutex::new(child), stdout, stderr, directory }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        // A process may rightly exit without reading; its exit code tells.
        let _ = self.child.get_mut().stdin.as_mut().unwrap().write_all(bytes);
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Like the free function, but fails at once if the process ends.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        super::wait_until(what, || {
            self.assert_running(what);
            condition()
        });
    }

    #[track_caller]
    pub fn assert_running(&self, awaited: &str) {
        assert_eq!(self.exit_status(), None, "the process ended before {awaited}");
    }

    #[track_caller]
    pub fn wait_for_more_output(&self) {
        let written = || self.metric("inlay_records_total", &[("route", "output")]);
        let before = written();
        self.wait_until("more output", || written() > before);
    }

    pub fn signal(&self, signal: Signal) {
        // Once reaped, its id could be another's.
        self.assert_running(signal.as_str());
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    pub fn stop(self, signal: Signal) -> Finished {
        self.signal(signal);
        self.finish()
    }

    /// Closes stdin and waits for the end.
    pub fn finish(mut self) -> Finished {
        self.child.get_mut().stdin = None;
        Finished {
            code: wait_for("the process to exit", || self.exit_status()).code(),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: self.log(),
        }
    }

    pub fn status_of(&self, path: &str) -> u16 {
        self.get(path).status().as_u16()
    }

    pub fn metrics(&self) -> String {
        self.get("/metrics").text().unwrap()
    }

    /// The sum of the series of this name that have these labels, 0 if there is none.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let is_wanted = |series: &str| {
            let has =
                |(label, value): &(&str, &str)| series.contains(&format!("{label}=\"{value}\""));
            series.split('{').next() == Some(name) && labels.iter().all(has)
        };
        let metrics = self.metrics();
        let samples = metrics.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| is_wanted(series))
            .map(|(_, value)| value.parse::<f64>().unwrap())
            .sum()
    }

    /// The most that has been resident so far, in bytes. Linux only.
    pub fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak.expect("the process has ended").trim().parse::<usize>().unwrap() * 1024
    }

    pub fn address(&self) -> String {
        self.wait_until("its HTTP server", || self.logged_address().is_some());
        self.logged_address().unwrap()
    }

    fn get(&self, path: &str) -> Response {
        http::client().get(format!("http://{}{path}", self.address())).send().unwrap()
    }

    /// In either format of the log.
    fn logged_address(&self) -> Option<String> {
        let log = self.log();
        let line = log
            .split_inclusive('\n')
            .find(|line| line.contains("listening") && line.ends_with('\n'))?;
        let (_, rest) = line.split_once("address")?;
        let address = rest.trim_start_matches(['=', '"', ':']).split([' ', '"', '\n']).next();
        address.map(str::to_owned)
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn has_ended(&self) -> bool {
        self.exit_status().is_some()
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() {
            eprintln!("--- log of process {} ---\n{}", self.id(), self.log());
        }
    }
}

pub struct Finished {
    /// Absent if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "wrong exit code");
        self
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "the log lacks {text:?}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "the log holds {text:?}");
        self
    }

    /// Checks a lookup's row of the closing table: hit, miss, no_key, skipped, error.
    #[track_caller]
    pub fn counts(self, lookup: &str, expected: [usize; 5]) -> Self {
        let row = self.stderr.lines().rev().find_map(|line| {
            let mut words = line.split_whitespace();
            (words.next()? == lookup).then(|| words.collect::<Vec<_>>().join(" "))
        });
        assert_eq!(row, Some(expected.map(|count| count.to_string()).join(" ")));
        self
    }
}

impl Drop for Finished {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- log ---\n{}", self.stderr);
        }
    }
}
