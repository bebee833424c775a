//! Plays Azure Event Hubs, or an old Kafka, before a real broker of one node.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub const MAX_REQUEST_SIZE: usize = 1_046_528;

const PRODUCE: i16 = 0;
const FETCH: i16 = 1;
const METADATA: i16 = 3;
const OFFSET_COMMIT: i16 = 8;
const OFFSET_FETCH: i16 = 9;
const FIND_COORDINATOR: i16 = 10;
const API_VERSIONS: i16 = 18;
const TXN_OFFSET_COMMIT: i16 = 28;
const DESCRIBE_CONFIGS: i16 = 32;
const CONSUMER_GROUP_HEARTBEAT: i16 = 68;

/// A request, and the newest version that is offered of it, if any is.
#[derive(Clone, Copy)]
pub struct Limit(i16, Option<i16>);

pub const NO_SETTINGS: &[Limit] = &[Limit(DESCRIBE_CONFIGS, None)];
pub const NO_TRANSACTIONS: &[Limit] = &[Limit(TXN_OFFSET_COMMIT, None)];
/// Before Kafka 2.5, a transaction takes offsets from a worker that the group has dropped.
pub const OLD_TRANSACTIONS: &[Limit] = &[Limit(TXN_OFFSET_COMMIT, Some(2))];
/// The new group protocol is built on them.
pub const NO_TOPIC_IDS: &[Limit] = &[
    Limit(PRODUCE, Some(8)),
    Limit(FETCH, Some(11)),
    Limit(METADATA, Some(9)),
    Limit(OFFSET_COMMIT, Some(8)),
    Limit(OFFSET_FETCH, Some(7)),
    Limit(CONSUMER_GROUP_HEARTBEAT, None),
];

pub struct Gateway {
    broker: String,
    port: u16,
    limits: Vec<Limit>,
    /// A request on a connection that was idle for longer is lost, with the connection.
    pub idle_limit: Mutex<Duration>,
    pub lost_writes: AtomicUsize,
    /// In bytes, whether or not it was let through.
    pub largest_request: AtomicUsize,
}

impl Gateway {
    pub fn new(broker: &str, limits: &[&[Limit]]) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway = Arc::new(Self {
            broker: broker.to_owned(),
            port: listener.local_addr().unwrap().port(),
            limits: limits.concat(),
            idle_limit: Duration::MAX.into(),
            lost_writes: AtomicUsize::default(),
            largest_request: AtomicUsize::default(),
        });
        let serving = gateway.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let gateway = serving.clone();
                thread::spawn(move || gateway.serve(&client));
            }
        });
        gateway
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// A broker answers a connection's requests one at a time, so nothing is lost by waiting for each.
    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let broker = TcpStream::connect(&self.broker)?;
        loop {
            let idle_since = Instant::now();
            let request = read_frame(client)?;
            let (kind, version) = (number_at(&request, 0), number_at(&request, 2));
            self.largest_request.fetch_max(request.len(), SeqCst);
            if idle_since.elapsed() > *self.idle_limit.lock() {
                self.lost_writes.fetch_add(usize::from(kind == PRODUCE), SeqCst);
                return Ok(());
            }
            if request.len() > MAX_REQUEST_SIZE || self.newest(kind, version) != Some(version) {
                return Ok(());
            }
            write_frame(&broker, &request)?;
            let mut reply = read_frame(&broker)?;
            match kind {
                API_VERSIONS => reply = self.with_limits(&reply, version),
                METADATA | FIND_COORDINATOR => self.put_own_port(&mut reply),
                _ => {}
            }
            write_frame(client, &reply)?;
        }
    }

    /// The newest version of a request that is offered, up to this one.
    fn newest(&self, kind: i16, version: i16) -> Option<i16> {
        match self.limits.iter().find(|limit| limit.0 == kind) {
            Some(Limit(_, newest)) => newest.map(|newest| newest.min(version)),
            None => Some(version),
        }
    }

    /// After its id and its error, the reply has one byte for the number of entries plus one.
    /// Each entry is a request, its oldest and its newest version, and a byte for no tags.
    fn with_limits(&self, reply: &[u8], version: i16) -> Vec<u8> {
        const ENTRY_SIZE: usize = 7;
        let (head, count) = (&reply[..6], usize::from(reply[6]) - 1);
        assert!(version >= 3 && count < 127, "the list has another form");
        let (entries, rest) = reply[7..].split_at(count * ENTRY_SIZE);
        let mut kept = Vec::new();
        for entry in entries.chunks(ENTRY_SIZE) {
            if let Some(newest) = self.newest(number_at(entry, 0), number_at(entry, 4)) {
                kept.extend([&entry[..4], &newest.to_be_bytes(), &entry[6..]].concat());
            }
        }
        [head, &[(kept.len() / ENTRY_SIZE + 1) as u8], &kept, rest].concat()
    }

    fn put_own_port(&self, reply: &mut [u8]) {
        let (host, port) = self.broker.rsplit_once(':').unwrap();
        let address = |port: u16| [host.as_bytes(), &u32::from(port).to_be_bytes()].concat();
        let (real, own) = (address(port.parse().unwrap()), address(self.port));
        if let Some(at) = reply.windows(real.len()).position(|bytes| bytes == real) {
            reply[at..at + own.len()].copy_from_slice(&own);
        }
    }
}

fn number_at(bytes: &[u8], at: usize) -> i16 {
    i16::from_be_bytes([bytes[at], bytes[at + 1]])
}

fn read_frame(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame)?;
    Ok(frame)
}

fn write_frame(mut stream: &TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}
