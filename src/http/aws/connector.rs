//! Carries the requests of AWS's crates, which would otherwise bring a second TLS library.

use std::time::Duration;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use reqwest::redirect::Policy;
use url::Url;

use crate::http::SendErrorKind;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Credentials take a few kilobytes.
const MAX_REPLY_SIZE: usize = 1 << 20;

pub fn client() -> SharedHttpClient {
    http_client_fn(|settings, _| {
        // The limits for an instance's role are short, since most machines have nobody to answer.
        let limits = settings.connect_timeout().zip(settings.read_timeout());
        let timeout = limits.map_or(TIMEOUT, |(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { timeout })
    })
}

#[derive(Clone, Copy, Debug)]
struct Connector {
    timeout: Duration,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connector = *self;
        HttpConnectorFuture::new(async move {
            connector.send(request).await.map_err(ConnectorError::io)
        })
    }
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, BoxError> {
        let url = Url::parse(request.uri())?;
        let origin = url.origin().ascii_serialization();
        let broken = |error| format!("{origin} {}", SendErrorKind::of(&error, self.timeout));

        let mut client = reqwest::Client::builder().redirect(Policy::none()).timeout(self.timeout);
        // The roles of containers and instances are served without TLS, and no proxy may see them.
        if url.scheme() == "http" {
            client = client.no_proxy();
        }
        let mut builder = client.build().map_err(broken)?.request(request.method().parse()?, url);
        for (name, value) in request.headers() {
            builder = builder.header(name, value);
        }
        let body = request.body().bytes().unwrap_or_default().to_vec();
        let mut response = builder.body(body).send().await.map_err(broken)?;

        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_SIZE {
                let kind = SendErrorKind::ReplyTooLarge(MAX_REPLY_SIZE);
                return Err(format!("{origin} {kind}").into());
            }
        }
        let status = response.status().as_u16().try_into()?;
        let mut reply = HttpResponse::new(status, SdkBody::from(body));
        for (name, value) in response.headers() {
            if let Ok(value) = value.to_str() {
                reply.headers_mut().try_append(name.to_string(), value.to_owned())?;
            }
        }
        Ok(reply)
    }
}
