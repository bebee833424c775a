//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;

use super::{Health, Metrics};
use crate::config::{Problem, Problems};

/// Binds the address, and serves in the background until the process ends.
pub async fn serve(
    address: SocketAddr,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Problems::from(Problem::new(
            "http.listen",
            format!("cannot listen on {address}: {error}; choose another address"),
        ))
    })?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let probe = |check: fn(&Health) -> bool, failure: &'static str| {
        let health = health.clone();
        get(async move || {
            if check(&health) {
                (StatusCode::OK, "ok\n")
            } else {
                (StatusCode::SERVICE_UNAVAILABLE, failure)
            }
        })
    };
    let router = Router::new()
        .route(
            "/metrics",
            get(async move || {
                ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics.render())
            }),
        )
        .route("/healthz", probe(Health::is_alive, "the loop has stopped turning\n"))
        .route("/readyz", probe(Health::is_ready, "starting or stopping\n"));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(())
}
