//! Work that runs beside the loop, so that the loop keeps polling and stays in its group.

use std::sync::mpsc::{self, Receiver};

use super::seam::Environment;

/// Dropping it abandons the result, and not the work.
pub struct Task<T>(Receiver<T>);

impl<T: Send + 'static> Task<T> {
    pub fn start(environment: &dyn Environment, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let waker = environment.waker();
        environment.spawn(Box::new(move || {
            let _ = sender.send(work());
            waker.wake();
        }));
        Self(receiver)
    }

    /// Gives the result once, when the work is done.
    pub fn try_result(&self) -> Option<T> {
        self.0.try_recv().ok()
    }
}
