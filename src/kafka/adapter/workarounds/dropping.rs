//! Dropping a consumer can block for ever in librdkafka 2.16, and an admin client for a tenth of a second.
//! See <https://github.com/fede1024/rust-rdkafka/issues/509>.

use std::ops::Deref;
use std::thread;

/// A client that is dropped on a thread of its own.
pub struct DroppedBeside<T: Send + 'static>(Option<T>);

impl<T: Send> DroppedBeside<T> {
    pub fn new(client: T) -> Self {
        Self(Some(client))
    }
}

impl<T: Send> Deref for DroppedBeside<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send> Drop for DroppedBeside<T> {
    fn drop(&mut self) {
        let client = self.0.take();
        thread::spawn(move || drop(client));
    }
}
