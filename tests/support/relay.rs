//! Stands before a broker, and delays, drops or falsifies what passes.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::wait_until;

const HOST: &str = "127.0.0.1";
/// After a lost packet nothing more gets through, until the connection is found to be dead.
const SILENCE: Duration = Duration::from_secs(2);
const OFFSET_FETCH: [u8; 2] = 9_u16.to_be_bytes();
const NOT_COORDINATOR: [u8; 2] = 16_u16.to_be_bytes();

pub struct Relay {
    port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    /// In each direction.
    delay: Mutex<Duration>,
    /// One request or reply in so many is lost, and none if this is 0.
    drop_one_in: AtomicUsize,
    passed: AtomicUsize,
    struck: AtomicUsize,
    empties_broker_list: AtomicBool,
    refuses_offsets: AtomicBool,
    /// How many requests and replies have held each text.
    sightings: Mutex<HashMap<String, Arc<AtomicUsize>>>,
}

impl Relay {
    pub fn new(broker_port: u16) -> Self {
        let listener = TcpListener::bind((HOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), faults: Arc::default() };
        let (port, faults) = (relay.port, relay.faults.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(broker) = TcpStream::connect((HOST, broker_port)) else { continue };
                let faults = faults.clone();
                thread::spawn(move || {
                    let forger = Forger { port, faults: &faults, offset_fetches: Mutex::default() };
                    thread::scope(|scope| {
                        scope.spawn(|| {
                            pass(&client, &broker, &faults, |frame| forger.note_request(frame))
                        });
                        pass(&broker, &client, &faults, |frame| forger.falsify_reply(frame));
                    });
                });
            }
        });
        relay
    }

    /// What the broker has to advertise.
    pub fn address(&self) -> String {
        format!("{HOST}:{}", self.port)
    }

    pub fn set_round_trip(&self, time: Duration) {
        *self.faults.delay.lock() = time / 2;
    }

    pub fn drop_one_in(&self, count: usize) {
        self.faults.drop_one_in.store(count, SeqCst);
    }

    pub fn heal(&self) {
        self.set_round_trip(Duration::ZERO);
        self.drop_one_in(0);
        self.faults.refuses_offsets.store(false, SeqCst);
    }

    /// How many requests and replies were delayed or dropped: the proof that a fault struck.
    pub fn struck(&self) -> usize {
        self.faults.struck.load(SeqCst)
    }

    /// Counts the requests and replies that hold this text, from now on.
    pub fn count(&self, text: &str) -> Arc<AtomicUsize> {
        self.faults.sightings.lock().entry(text.to_owned()).or_default().clone()
    }

    /// Answers each request for a group's offsets as a broker does that is not its coordinator.
    pub fn refuse_offsets(&self) {
        self.faults.refuses_offsets.store(true, SeqCst);
    }

    /// For a single broker.
    pub fn empty_the_next_broker_list(&self) {
        self.faults.empties_broker_list.store(true, SeqCst);
        wait_until("a metadata request", || !self.faults.empties_broker_list.load(SeqCst));
    }
}

/// Falsifies the replies on one connection.
struct Forger<'a> {
    /// Of the relay.
    port: u16,
    faults: &'a Faults,
    /// The correlation ids of the OffsetFetch requests that await a reply.
    offset_fetches: Mutex<HashSet<Vec<u8>>>,
}

impl Forger<'_> {
    fn note_request(&self, request: &[u8]) {
        if request.starts_with(&OFFSET_FETCH) {
            self.offset_fetches.lock().insert(request[4..8].to_vec());
        }
    }

    fn falsify_reply(&self, reply: &mut Vec<u8>) {
        const EMPTY_LIST: [u8; 1] = [1];
        let is_offset_fetch = self.offset_fetches.lock().remove(&reply[..4]);
        if is_offset_fetch && self.faults.refuses_offsets.load(SeqCst) {
            // From version 8, the reply ends with the group's error code and two empty lists of tags.
            let end = reply.len();
            reply[end - 4..end - 2].copy_from_slice(&NOT_COORDINATOR);
        }
        if self.faults.empties_broker_list.load(SeqCst)
            && let list = broker_list(self.port)
            && let Some(at) = reply.windows(list.len()).position(|bytes| bytes == list)
            && self.faults.empties_broker_list.swap(false, SeqCst)
        {
            reply.splice(at..at + list.len(), EMPTY_LIST);
        }
    }
}

/// As a Metadata reply spells it: one entry, for node 1, with no rack and no tags.
fn broker_list(port: u16) -> Vec<u8> {
    let (start, port) = ([2, 0, 0, 0, 1, HOST.len() as u8 + 1], u32::from(port).to_be_bytes());
    [&start, HOST.as_bytes(), &port, &[0, 0]].concat()
}

/// Reading and writing are apart, so that delays overlap as they do on a long line.
fn pass(
    from: &TcpStream,
    mut to: &TcpStream,
    faults: &Faults,
    handle: impl Fn(&mut Vec<u8>) + Send,
) {
    let (line, far_end) = mpsc::channel::<(Instant, Vec<u8>)>();
    let _ = to.set_nodelay(true);
    thread::scope(|scope| {
        scope.spawn(move || read_frames(from, &line, faults, handle));
        for (due, frame) in far_end {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&[&(frame.len() as u32).to_be_bytes(), &frame[..]].concat()).is_err() {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}

fn read_frames(
    mut from: &TcpStream,
    line: &mpsc::Sender<(Instant, Vec<u8>)>,
    faults: &Faults,
    handle: impl Fn(&mut Vec<u8>),
) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        from.read_exact(&mut frame)?;
        for (text, count) in faults.sightings.lock().iter() {
            let is_there = frame.windows(text.len()).any(|bytes| bytes == text.as_bytes());
            count.fetch_add(usize::from(is_there), SeqCst);
        }
        let (one_in, delay) = (faults.drop_one_in.load(SeqCst), *faults.delay.lock());
        if one_in > 0 && faults.passed.fetch_add(1, SeqCst).is_multiple_of(one_in) {
            faults.struck.fetch_add(1, SeqCst);
            thread::sleep(SILENCE);
            return Ok(());
        }
        faults.struck.fetch_add(usize::from(!delay.is_zero()), SeqCst);
        handle(&mut frame);
        line.send((Instant::now() + delay, frame)).map_err(io::Error::other)?;
    }
}
