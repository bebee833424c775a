//! Real clients, threads and time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::admin::{Admin, offers, partition_counts};
use super::consumer::RdConsumer;
use super::producer::RdProducer;
use super::properties::ClientProperties;
use crate::config::{Delivery, Problems};
use crate::failure::Failure;
use crate::kafka::new_topics::MissingTopic;
use crate::kafka::partitions::Inputs;
use crate::kafka::seam::{Consumer, Environment, Feature, PartitionCounts, Producer, Side};
use crate::kafka::seam::{TopicDescriptions, TopicSettings};
use crate::kafka::settings::Settings;

pub struct RdKafka {
    consumer: ClientProperties,
    producer: ClientProperties,
    output_reader: ClientProperties,
    inputs: Inputs,
    transactional_id: String,
    runtime: Handle,
    waker: Waker,
    /// Kept, so that the last one need not be dropped while the process ends.
    member: Mutex<Option<Arc<RdConsumer>>>,
    /// With the producer's properties, for the topics that are looked at every few seconds.
    idle_admin: Mutex<Option<Admin>>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl RdKafka {
    /// To be called on the loop's thread.
    pub fn new(settings: &Settings, runtime: &Handle) -> Self {
        Self {
            consumer: settings.consumer.clone(),
            producer: settings.producer.clone(),
            output_reader: settings.output_reader.clone(),
            inputs: settings.inputs.clone(),
            transactional_id: settings.transactional_id.clone(),
            runtime: runtime.clone(),
            waker: Arc::new(Unpark(thread::current())).into(),
            member: Mutex::default(),
            idle_admin: Mutex::default(),
        }
    }

    /// In the cluster that the worker writes.
    pub fn create_topics(&self, topics: &[MissingTopic]) -> Result<(), Failure> {
        if topics.is_empty() {
            return Ok(());
        }
        self.with_admin(Side::Producer, |admin| admin.create_topics(topics, &self.runtime))
    }

    /// The producer's client is kept only if it works, so that one that has lost its brokers is replaced.
    fn with_admin<T>(
        &self,
        side: Side,
        ask: impl FnOnce(&mut Admin) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        if side == Side::Consumer {
            return ask(&mut Admin::new(&self.consumer)?);
        }
        let idle = self.idle_admin.lock().take();
        let mut admin = idle.map_or_else(|| Admin::new(&self.producer), Ok)?;
        let answer = ask(&mut admin)?;
        *self.idle_admin.lock() = Some(admin);
        Ok(answer)
    }
}

impl Environment for RdKafka {
    fn member(&self, delivery: Delivery) -> Result<Arc<dyn Consumer>, Problems> {
        let member = RdConsumer::member(&self.consumer, delivery, &self.inputs, self.waker())?;
        Ok(self.member.lock().insert(Arc::new(member)).clone())
    }

    fn observer(&self) -> Result<Arc<dyn Consumer>, Problems> {
        Ok(Arc::new(RdConsumer::observer(&self.consumer, &self.inputs)?))
    }

    fn reader(&self, side: Side, group: &str) -> Result<Arc<dyn Consumer>, Failure> {
        let properties = match side {
            Side::Consumer => &self.consumer,
            Side::Producer => &self.output_reader,
        };
        properties.start_credentials(&self.runtime)?;
        Ok(Arc::new(RdConsumer::reader(properties, group, &self.inputs, self.waker())?))
    }

    fn producer(
        &self,
        delivery: Delivery,
        batch_size: usize,
    ) -> Result<Box<dyn Producer>, Problems> {
        let id = (delivery == Delivery::ExactlyOnce).then_some(self.transactional_id.as_str());
        Ok(Box::new(RdProducer::new(&self.producer, id, batch_size, &self.inputs, self.waker())?))
    }

    fn partition_counts(&self, side: Side) -> Result<PartitionCounts, Failure> {
        match side {
            Side::Consumer => partition_counts(&self.consumer, &self.runtime),
            Side::Producer => partition_counts(&self.producer, &self.runtime),
        }
    }

    fn topic_settings(
        &self,
        side: Side,
        topics: &[String],
    ) -> Result<Option<BTreeMap<String, TopicSettings>>, Failure> {
        if topics.is_empty() {
            return Ok(Some(BTreeMap::new()));
        }
        self.with_admin(side, |admin| admin.topic_settings(topics, &self.runtime))
    }

    fn describe_topics(&self, side: Side, topics: &[String]) -> Result<TopicDescriptions, Failure> {
        if topics.is_empty() {
            return Ok(TopicDescriptions::new());
        }
        self.with_admin(side, |admin| admin.describe_topics(topics))
    }

    fn offers(&self, feature: Feature) -> Result<bool, Failure> {
        offers(&self.consumer, feature)
    }

    fn cluster_id(&self, side: Side) -> Result<String, Failure> {
        self.with_admin(side, Admin::cluster_id)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        thread::spawn(work);
    }

    fn sleep(&self, duration: Duration) {
        thread::sleep(duration);
    }

    fn park(&self, longest: Duration) {
        thread::park_timeout(longest);
    }

    fn waker(&self) -> Waker {
        self.waker.clone()
    }
}
