//! Metrics, health and logs.

mod health;
mod http;
mod logs;
mod metrics;

pub use health::Health;
pub use http::serve;
pub use logs::{Throttle, init_logs, logs_are_json};
pub use metrics::{
    CacheMetrics, LookupMetrics, Metrics, PreloadMetrics, RegistryMetrics, RequestResult,
    SearchMetrics,
};
