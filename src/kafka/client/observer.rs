//! A consumer that reads and sets the group's offsets, and never joins the group.

use std::ops::Deref;
use std::sync::Arc;
use std::thread;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::{ErrorCollector, Settings, refused_properties};
use crate::config::Problems;

pub struct Observer(Option<Arc<BaseConsumer<ErrorCollector>>>);

impl Observer {
    pub fn connect(settings: &Settings) -> Result<Self, Problems> {
        let mut config = settings.consumer.anonymous();
        config.set("group.id", &settings.config.group);
        config.set("enable.auto.commit", "false");
        let consumer: BaseConsumer<_> =
            config.create_with_context(ErrorCollector::default()).map_err(refused_properties)?;
        settings.consumer.token_feed().supply(consumer.client());
        Ok(Self(Some(Arc::new(consumer))))
    }
}

impl Deref for Observer {
    type Target = Arc<BaseConsumer<ErrorCollector>>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl Drop for Observer {
    /// Dropping a consumer can block for ever.
    fn drop(&mut self) {
        let consumer = self.0.take();
        thread::spawn(move || drop(consumer));
    }
}
