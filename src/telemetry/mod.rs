//! Metrics, health, logs and the status page.

mod health;
mod http;
mod lag;
mod logs;
mod metrics;
mod missed_keys;
mod page;
mod recent;
mod status;
mod waits;

pub use health::Health;
pub use http::serve;
pub use lag::Lag;
pub use logs::{Throttle, init_logs, logs_are_json};
pub use metrics::{
    CacheMetrics, LookupMetrics, Metrics, PreloadMetrics, RegistryMetrics, RequestResult,
    SearchMetrics,
};
pub use status::StatusSource;
pub use waits::{Wait, Waits};
