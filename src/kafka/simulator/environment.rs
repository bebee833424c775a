//! One simulated process: its threads, its clients, and their requests over a network that fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

use parking_lot::MutexGuard;
use tokio::time::Instant;

use super::consumer::ModelConsumer;
use super::producer::ModelProducer;
use super::scheduler::{Unparker, Wait, suspend};
use super::world::{ProcessId, SharedWorld, World};
use crate::config::{Delivery, Problems};
use crate::failure::Failure;
use crate::kafka::partitions::Inputs;
use crate::kafka::seam::{Code, Consumer, Environment, Feature, PartitionCounts, Producer, Side};
use crate::kafka::seam::{TopicDescription, TopicDescriptions, TopicSettings, unreachable};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(6);
/// A worker that makes more calls without sleeping would keep a real core busy.
const MOST_CALLS_AWAKE: u32 = 50_000;

#[derive(Clone)]
pub struct ModelEnvironment {
    pub world: SharedWorld,
    pub process: ProcessId,
    pub inputs: Inputs,
    unparker: Arc<Unparker>,
    calls_awake: Arc<AtomicU32>,
}

impl ModelEnvironment {
    pub fn new(world: &SharedWorld, process: ProcessId, inputs: Inputs) -> Self {
        let scheduler = world.lock().woken.clone();
        let unparker = Arc::new(Unparker { is_unparked: false.into(), scheduler });
        Self { world: world.clone(), process, inputs, unparker, calls_awake: Arc::default() }
    }

    /// Begins each call through the seam, at any of which the process may freeze or die.
    pub fn enter(&self) -> MutexGuard<'_, World> {
        let calls = self.calls_awake.fetch_add(1, Relaxed);
        assert!(calls < MOST_CALLS_AWAKE, "#{} never sleeps", self.process);
        let mut world = self.world.lock();
        let process = &mut world.processes[self.process];
        let Some(ambush) = &mut process.ambush else { return world };
        if ambush.calls_left > 0 {
            ambush.calls_left -= 1;
            return world;
        }
        let freeze = process.ambush.take().and_then(|ambush| ambush.freeze);
        process.has_ended = freeze.is_none();
        process.frozen_until = Instant::now() + freeze.unwrap_or_default();
        world.note(|| format!("#{} is struck, to wake after {freeze:?}", self.process));
        drop(world);
        self.sleep_until(Instant::now());
        self.world.lock()
    }

    pub fn sleep_until(&self, until: Instant) {
        self.calls_awake.store(0, Relaxed);
        suspend(Wait { until, unparker: None });
    }

    /// Has the brokers do `effect`. That may succeed, fail, or take effect and then time out.
    pub fn request<T>(
        &self,
        name: &str,
        effect: impl FnOnce(&mut World) -> Result<T, Code>,
    ) -> Result<T, Code> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let mut world = self.enter();
        let arrival = world.processes[self.process].online_at() + world.latency();
        let reply_time = world.latency();
        let is_refused = world.spoils(self.process, 100, &format!("{name} is refused"));
        let is_lost = world.spoils(self.process, 200, &format!("{name} is lost"));
        let is_reply_lost =
            world.spoils(self.process, 100, &format!("the reply to {name} is lost"));
        drop(world);

        self.sleep_until(arrival.min(deadline));
        if is_refused {
            return Err(Code::NotCoordinator);
        }
        if arrival < deadline && !is_lost {
            let result = effect(&mut self.world.lock());
            if !is_reply_lost {
                self.sleep_until(Instant::now() + reply_time);
                return result;
            }
        }
        self.sleep_until(deadline);
        Err(Code::OperationTimedOut)
    }

    pub fn request_descriptions(&self, names: &[String]) -> Result<TopicDescriptions, Code> {
        self.request("DescribeTopics", |world| {
            let describe = |name: &String| {
                let topic = world.topics.0.get(name.as_str())?;
                Some(TopicDescription { id: topic.uuid, partitions: topic.logs.len() as i32 })
            };
            Ok(names.iter().map(|name| (name.clone(), describe(name))).collect())
        })
    }

    /// A busy machine oversleeps, which also spares the simulator many idle turns.
    fn end_of_sleep(&self, duration: Duration) -> Instant {
        Instant::now() + duration + self.enter().millis(0..40)
    }
}

fn failure(code: Code) -> Failure {
    unreachable("kafka", "simulated", code)
}

impl Environment for ModelEnvironment {
    fn member(&self, _: Delivery) -> Result<Arc<dyn Consumer>, Problems> {
        let consumer = ModelConsumer::new(self);
        self.enter().processes[self.process].consumer = Some(consumer.id);
        Ok(Arc::new(consumer))
    }

    fn observer(&self) -> Result<Arc<dyn Consumer>, Problems> {
        Ok(Arc::new(ModelConsumer::new(self)))
    }

    fn reader(&self, _: Side, group: &str) -> Result<Arc<dyn Consumer>, Failure> {
        Ok(Arc::new(ModelConsumer::reader(self, group)))
    }

    fn producer(&self, delivery: Delivery, _: usize) -> Result<Box<dyn Producer>, Problems> {
        Ok(Box::new(ModelProducer::new(self, delivery)))
    }

    fn partition_counts(&self, _: Side) -> Result<PartitionCounts, Failure> {
        let counts = self.request("Metadata", |world| {
            let topics = world.topics.0.iter();
            Ok(topics.map(|(name, topic)| (name.to_string(), topic.logs.len() as i32)).collect())
        });
        counts.map_err(failure)
    }

    fn topic_settings(
        &self,
        _: Side,
        names: &[String],
    ) -> Result<Option<BTreeMap<String, TopicSettings>>, Failure> {
        let settings = self.request("DescribeConfigs", |world| {
            let of = |name: &String| Some((name.clone(), world.topics.0.get(&**name)?.settings()));
            Ok(names.iter().filter_map(of).collect())
        });
        settings.map(Some).map_err(failure)
    }

    fn describe_topics(&self, _: Side, names: &[String]) -> Result<TopicDescriptions, Failure> {
        self.request_descriptions(names).map_err(failure)
    }

    fn offers(&self, _: Feature) -> Result<bool, Failure> {
        Ok(true)
    }

    fn cluster_id(&self, _: Side) -> Result<String, Failure> {
        Ok("simulated".into())
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        self.enter().spawned.push((self.process, work));
    }

    fn sleep(&self, duration: Duration) {
        self.sleep_until(self.end_of_sleep(duration));
    }

    fn park(&self, longest: Duration) {
        let until = self.end_of_sleep(longest);
        if !self.unparker.is_unparked.load(Relaxed) && !longest.is_zero() {
            self.calls_awake.store(0, Relaxed);
        }
        suspend(Wait { until, unparker: Some(self.unparker.clone()) });
        self.unparker.is_unparked.store(false, Relaxed);
    }

    fn waker(&self) -> Waker {
        self.unparker.clone().into()
    }
}
