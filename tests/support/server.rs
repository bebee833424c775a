//! Brokers and search nodes of a test's own, on loopback, which it may kill and start again.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{PATIENCE, http, wait_until, wait_within};

const DEV: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dev");
const QUICK_START: &str = "-XX:TieredStopAtLevel=1";
const BROKER_STARTED: &str = "Kafka Server started";
/// What a broker logs when it leaves a partition out of a transaction's end (KAFKA-20734).
pub const MARKER_SKIPPED: &str = "Couldn't find leader endpoint for partitions";

/// Below the ephemeral range, so that no client takes it while its server is down.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(20_000..30_000).into());
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// Killed when dropped.
pub struct Server {
    pub port: u16,
    /// What it logs once it is ready. A search node is asked instead.
    ready_line: Option<&'static str>,
    command: Command,
    child: Option<Child>,
    directory: TempDir,
    /// Where the lines of the latest launch begin in its log.
    log_start: usize,
}

impl Server {
    fn new(
        port: u16,
        ready_line: Option<&'static str>,
        command: Command,
        directory: TempDir,
    ) -> Self {
        Self { port, ready_line, command, child: None, directory, log_start: 0 }
    }

    /// A Kafka node, starting. `properties` are lines that override those of a single broker.
    pub fn kafka(port: u16, controller_port: u16, properties: &str) -> Self {
        Self::kafka_with(port, controller_port, properties, &[])
    }

    /// `variables` go to `dev/kafka`.
    pub fn kafka_with(
        port: u16,
        controller_port: u16,
        properties: &str,
        variables: &[(&str, &str)],
    ) -> Self {
        let directory = TempDir::new().unwrap();
        let mut config = Command::new(format!("{DEV}/kafka"));
        config.arg("config").arg(directory.path());
        config.args([port, controller_port].map(|port| port.to_string()));
        let defaults = String::from_utf8(config.output().unwrap().stdout).unwrap();
        let file = directory.path().join("server.properties");
        fs::write(&file, defaults + properties).unwrap();

        let mut command = Command::new(format!("{DEV}/kafka"));
        // Without the optimising compiler, a restart costs its neighbours far less.
        command.env("JDK_JAVA_OPTIONS", QUICK_START).env("KAFKA_HEAP", "512m");
        command.envs(variables.iter().copied()).arg("run").arg(file);
        Self::new(port, Some(BROKER_STARTED), command, directory).launched()
    }

    /// A search node, starting.
    pub fn search() -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(format!("{DEV}/search"));
        command.env("SEARCH_HEAP", "1g").arg("run").arg(directory.path()).arg(port.to_string());
        Self::new(port, None, command, directory).launched()
    }

    /// An OpenSearch node, whichever server is the main one, starting. `variables` go to `dev/search`.
    pub fn opensearch(variables: &[(&str, &str)]) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(format!("{DEV}/search"));
        command
            .env("SEARCH", "opensearch")
            .env("SEARCH_HEAP", "1g")
            .envs(variables.iter().copied());
        command.arg("run").arg(directory.path()).arg(port.to_string());
        Self::new(port, None, command, directory).launched()
    }

    /// Two search nodes of one cluster, ready. The first is its master.
    pub fn search_pair() -> [Self; 2] {
        let transports = [free_port(), free_port()];
        let mut nodes = [("first", "master,data"), ("second", "data")].map(|(name, roles)| {
            let (directory, port) = (TempDir::new().unwrap(), free_port());
            let mut command = Command::new(format!("{DEV}/search"));
            command
                .env("SEARCH_HEAP", "512m")
                .env("SEARCH_OPTS", QUICK_START)
                .arg("run")
                .arg(directory.path())
                .arg(port.to_string());
            command.args([
                format!("node.name={name}"),
                format!("node.roles={roles}"),
                format!("transport.port={}", transports[usize::from(name == "second")]),
                format!("discovery.seed_hosts=127.0.0.1:{}", transports[0]),
                "cluster.initial_master_nodes=first".to_owned(),
            ]);
            Self::new(port, None, command, directory).launched()
        });
        nodes.iter_mut().for_each(Self::wait_until_ready);
        nodes
    }

    /// A schema registry, starting.
    pub fn registry() -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(format!("{DEV}/registry"));
        command.arg("run").arg(directory.path()).arg(port.to_string());
        Self::new(port, Some("Listening on"), command, directory).launched()
    }

    /// An Elasticsearch node that demands credentials, starting. `files` go among its configuration.
    pub fn secured_elasticsearch(files: &[(&str, &str)]) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        let config = directory.path().join("config");
        fs::create_dir_all(&config).unwrap();
        for (name, contents) in files {
            fs::write(config.join(name), contents).unwrap();
        }
        let mut command = Command::new(format!("{DEV}/search"));
        command
            .env("SEARCH", "elasticsearch")
            .env("SEARCH_HEAP", "512m")
            .env("SEARCH_OPTS", QUICK_START);
        command.arg("run").arg(directory.path()).arg(port.to_string());
        command.arg("xpack.security.enabled=true");
        Self::new(port, None, command, directory).launched()
    }

    /// For a server in a `static`, which is never dropped. It is killed and its data deleted once
    /// the returned process loses its stdin, as it does however this program ends.
    pub fn undertaker(&self) -> Child {
        let server = self.child.as_ref().expect("the server is not running");
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r _; kill -KILL "$1"; sleep 1; rm -rf "$2""#, "undertaker"]);
        shell.arg(server.id().to_string()).arg(self.directory.path());
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    fn launched(mut self) -> Self {
        self.launch();
        self
    }

    /// Starts it on the data that it had, without waiting.
    pub fn launch(&mut self) {
        assert!(self.child.is_none(), "the server is running");
        let path = self.directory.path().join("log");
        let log = File::options().create(true).append(true).open(path).unwrap();
        self.log_start = self.log().len();
        self.command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.child = Some(self.command.spawn().unwrap());
    }

    pub fn wait_until_ready(&mut self) {
        // A JVM starts on one thread, which gets little of a machine that dozens of others keep busy.
        wait_within(4 * PATIENCE, "a server to start", || {
            let ended = self.child.as_mut().unwrap().try_wait().unwrap();
            let log = &self.log()[self.log_start..];
            assert_eq!(ended, None, "the server ended:\n{log}");
            let is_ready = match self.ready_line {
                Some(line) => log.contains(line),
                None => self.is_serving(),
            };
            is_ready.then_some(())
        });
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().expect("the server is not running").id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        self.child.take().unwrap().wait().unwrap();
        // Elasticsearch outlives its launcher by a moment.
        wait_until("the port to close", || TcpStream::connect(self.address()).is_err());
    }

    /// Leaves its data and its logs behind when it is dropped, and tells where.
    pub fn keep_directory(&mut self) -> &Path {
        self.directory.disable_cleanup(true);
        self.directory.path()
    }

    fn is_serving(&self) -> bool {
        let url = format!("http://{}/_cluster/health?wait_for_status=yellow", self.address());
        // A secured node tells a stranger no more than that it is up.
        http::client()
            .get(url)
            .send()
            .is_ok_and(|reply| matches!(reply.status().as_u16(), 200 | 401))
    }

    /// Of all its launches.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.path().join("log")).unwrap()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        if self.ready_line.is_some() || thread::panicking() {
            let _ = child.kill();
        } else {
            // The launcher waits for the server, which would write into a deleted directory.
            let _ = kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM);
        }
        let _ = child.wait();
    }
}
