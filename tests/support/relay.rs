//! Stands before a single broker, and can make it claim that the cluster has no brokers.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use super::wait_until;

const HOST: &str = "127.0.0.1";

pub struct Relay {
    port: u16,
    is_armed: Arc<AtomicBool>,
}

impl Relay {
    pub fn new(broker_port: u16) -> Self {
        let listener = TcpListener::bind((HOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), is_armed: Arc::default() };
        let (list, is_armed) = (broker_list(relay.port), relay.is_armed.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(broker) = TcpStream::connect((HOST, broker_port)) else { continue };
                let (list, is_armed) = (list.clone(), is_armed.clone());
                thread::spawn(move || {
                    thread::scope(|scope| {
                        scope.spawn(|| {
                            let _ = io::copy(&mut &client, &mut &broker);
                            broker.shutdown(Shutdown::Both)
                        });
                        let _ = pass_replies(&broker, &client, &list, &is_armed);
                        client.shutdown(Shutdown::Both)
                    })
                });
            }
        });
        relay
    }

    /// What the broker has to advertise.
    pub fn address(&self) -> String {
        format!("{HOST}:{}", self.port)
    }

    pub fn empty_the_next_broker_list(&self) {
        self.is_armed.store(true, SeqCst);
        wait_until("a metadata request", || !self.is_armed.load(SeqCst));
    }
}

/// As a Metadata reply spells it: one entry, for node 1, with no rack and no tags.
fn broker_list(port: u16) -> Vec<u8> {
    let (start, port) = ([2, 0, 0, 0, 1, HOST.len() as u8 + 1], u32::from(port).to_be_bytes());
    [&start, HOST.as_bytes(), &port, &[0, 0]].concat()
}

fn pass_replies(
    mut broker: &TcpStream,
    mut client: &TcpStream,
    list: &[u8],
    is_armed: &AtomicBool,
) -> io::Result<()> {
    const EMPTY_LIST: [u8; 1] = [1];
    loop {
        let mut length = [0; 4];
        broker.read_exact(&mut length)?;
        let mut reply = vec![0; u32::from_be_bytes(length) as usize];
        broker.read_exact(&mut reply)?;
        if let Some(at) = reply.windows(list.len()).position(|bytes| bytes == list)
            && is_armed.swap(false, SeqCst)
        {
            reply.splice(at..at + list.len(), EMPTY_LIST);
        }
        client.write_all(&[&(reply.len() as u32).to_be_bytes(), &reply[..]].concat())?;
    }
}
