//! Runs every thread of every worker as a coroutine, one at a time. The seed picks who goes on, and
//! tokio's paused clock jumps ahead when nobody can.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Wake;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::world::{ProcessId, SharedWorld};

thread_local! {
    /// Of the coroutine that is running.
    static YIELDER: Cell<*const Yielder<(), Wait>> = const { Cell::new(std::ptr::null()) };
}

pub struct Wait {
    pub until: Instant,
    /// Ends the wait early.
    pub unparker: Option<Arc<Unparker>>,
}

pub struct Unparker {
    pub is_unparked: AtomicBool,
    /// Stops the clock from jumping past the moment at which a lookup's task wakes a worker.
    pub scheduler: Arc<Notify>,
}

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.is_unparked.store(true, Relaxed);
        self.scheduler.notify_one();
    }
}

/// Lets the others run. The world must not be locked.
pub fn suspend(wait: Wait) {
    let yielder = YIELDER.get();
    // SAFETY: only coroutines call this. Each sets the pointer whenever it begins to run, and the
    // yielder lives on its stack.
    unsafe { yielder.as_ref() }.expect("this is a coroutine").suspend(wait);
    YIELDER.set(yielder);
}

struct Thread {
    process: ProcessId,
    coroutine: Coroutine<(), Wait, ()>,
    wait: Wait,
}

#[derive(Default)]
pub struct Scheduler {
    threads: Vec<Thread>,
    spare_stacks: Vec<DefaultStack>,
}

impl Scheduler {
    pub async fn run(&mut self, shared: &SharedWorld) {
        let woken = shared.lock().woken.clone();
        while !shared.lock().is_over {
            match self.pick(shared) {
                Ok(chosen) => self.resume(chosen),
                Err(next) => _ = tokio::time::timeout_at(next, woken.notified()).await,
            }
        }
    }

    /// A thread that can run now, or else the time at which something next happens.
    fn pick(&mut self, shared: &SharedWorld) -> Result<usize, Instant> {
        let now = Instant::now();
        let mut world = shared.lock();
        let mut next = world.fire_timers(now);
        for (process, work) in world.spawned.drain(..) {
            let stack = self.spare_stacks.pop().unwrap_or_default();
            let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
                YIELDER.set(yielder);
                work();
            });
            self.threads.push(Thread {
                process,
                coroutine,
                wait: Wait { until: now, unparker: None },
            });
        }
        let ended = self.threads.extract_if(.., |thread| world.processes[thread.process].has_ended);
        let ended = Vec::from_iter(ended);

        let mut ready = Vec::new();
        for (position, Thread { process, wait, .. }) in self.threads.iter().enumerate() {
            let is_unparked = wait.unparker.as_ref().is_some_and(|it| it.is_unparked.load(Relaxed));
            let due = if is_unparked { now } else { wait.until };
            let due = due.max(world.processes[*process].frozen_until);
            ready.extend((due <= now).then_some(position));
            next = next.min(due);
        }
        let chosen = world.rng.choice(ready).ok_or(next);
        // Dropping a coroutine unwinds it, and its clients then lock the world.
        drop(world);
        drop(ended);
        chosen
    }

    fn resume(&mut self, position: usize) {
        let thread = &mut self.threads[position];
        // tokio would otherwise refuse a channel's poll once the scheduler's task had made too many.
        let resumed = tokio::task::unconstrained(async { thread.coroutine.resume(()) });
        match futures_util::FutureExt::now_or_never(resumed).expect("it awaits nothing") {
            CoroutineResult::Yield(wait) => thread.wait = wait,
            CoroutineResult::Return(()) => {
                self.spare_stacks.push(self.threads.remove(position).coroutine.into_stack());
            }
        }
    }
}
