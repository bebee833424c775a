//! Serves the status page, `/status`, `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use tokio::net::TcpListener;

use super::recent::{READING_INTERVAL, Reading};
use super::{Health, StatusSource, page};
use crate::config::{Problem, Problems};

/// Binds the address, and serves in the background until the process ends.
pub async fn serve(address: SocketAddr, worker: StatusSource) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        let message = format!("cannot listen on {address}: {error}; choose another address");
        Problems::from(Problem::new("http.listen", message))
    })?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let worker = Arc::new(worker);
    worker.recent.add(Reading::of(&worker.metrics));
    tokio::spawn(keep_reading(worker.clone()));
    let probe = |check: fn(&Health) -> bool, failure: &'static str| {
        let health = worker.health.clone();
        get(async move || {
            if check(&health) {
                (StatusCode::OK, "ok\n")
            } else {
                (StatusCode::SERVICE_UNAVAILABLE, failure)
            }
        })
    };
    let router = Router::new()
        .route("/", get(status_page))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .route("/healthz", probe(Health::is_alive, "the worker's main loop is stuck\n"))
        .route("/readyz", probe(Health::is_ready, "starting or stopping\n"))
        .with_state(worker);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(())
}

async fn keep_reading(worker: Arc<StatusSource>) {
    loop {
        tokio::time::sleep(READING_INTERVAL).await;
        worker.recent.add(Reading::of(&worker.metrics));
    }
}

async fn status_page(State(worker): State<Arc<StatusSource>>) -> impl IntoResponse {
    let policy = (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'");
    ([policy], Html(page::render(&worker.status())))
}

async fn status(State(worker): State<Arc<StatusSource>>) -> impl IntoResponse {
    let json = serde_json::to_string(&worker.status()).expect("it has only text keys");
    ([(header::CONTENT_TYPE, "application/json")], json)
}

async fn metrics(State(worker): State<Arc<StatusSource>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], worker.metrics.render())
}
