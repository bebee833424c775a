//! Looks for topics that records are waiting for, beside the loop.

use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use super::Connector;
use crate::kafka::client::{Topics, Unready};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Lookout {
    looking: Option<Receiver<Result<Topics, Unready>>>,
    last_look: Option<Instant>,
}

impl Lookout {
    /// To be called while a topic is awaited. Now and then it gives the topics as they are.
    pub fn poll(&mut self, connector: &Connector) -> Option<Result<Topics, Unready>> {
        if let Some(looking) = &self.looking {
            let found = looking.try_recv().ok()?;
            (self.looking, self.last_look) = (None, Some(Instant::now()));
            return Some(found);
        }
        if self.last_look.is_none_or(|last| last.elapsed() >= INTERVAL) {
            let (connector, (sender, receiver)) = (connector.clone(), mpsc::channel());
            thread::spawn(move || drop(sender.send(connector.inspect())));
            self.looking = Some(receiver);
        }
        None
    }
}
