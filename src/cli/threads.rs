//! How many threads work, and what happens if one panics.

use std::num::NonZero;
use std::{env, io, panic, process, thread};

use tokio::runtime::{Builder, Runtime};

/// Each thread keeps memory of its own in the allocator, and one loop cannot feed more than these.
const MOST_THREADS: usize = 4;

pub fn runtime() -> io::Result<Runtime> {
    let asked_for = env::var("TOKIO_WORKER_THREADS").ok().and_then(|count| count.parse().ok());
    let threads = asked_for.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
    Builder::new_multi_thread().worker_threads(threads.min(MOST_THREADS)).enable_all().build()
}

/// Otherwise a worker would go on without the task that refreshes a copy or reports its lag.
/// Nothing is committed before it is safe, so it may end at any moment.
pub fn exit_on_panic() {
    panic::set_hook(Box::new(|panic| {
        super::report(&anyhow::anyhow!("this is a bug in inlay: it {panic}"), ToString::to_string);
        process::exit(super::FAILED.into());
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_a_background_task_ends_the_process() {
        const IS_CHILD: &str = "INLAY_TEST_PANICS";
        if env::var_os(IS_CHILD).is_some() {
            exit_on_panic();
            let runtime = runtime().unwrap();
            assert_eq!(runtime.metrics().num_workers(), MOST_THREADS);
            let _ = runtime.block_on(runtime.spawn(async { panic!("in the background") }));
            return;
        }
        let mut child = process::Command::new(env::current_exe().unwrap());
        child.args(["a_panic_in_a_background_task", "--nocapture"]);
        let output = child.env(IS_CHILD, "").env("TOKIO_WORKER_THREADS", "64").output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("in the background"));
    }
}
