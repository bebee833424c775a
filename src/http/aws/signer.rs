//! Signature Version 4: in the headers of a request to the search cluster, or in a URL.

use std::iter;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SignatureLocation, SigningInstructions,
    SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HOST, HeaderName};

use super::{AwsKeyring, refusal};
use crate::config::{AwsService, Problem, SearchAws};
use crate::failure::Failure;
use crate::http::Reply;
use crate::http::credentials::sensitive_header;

/// What AWS's own signers escape in a query.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct RequestSigner {
    pub keyring: Arc<AwsKeyring>,
    service: AwsService,
}

impl RequestSigner {
    /// `key` is that of the setting.
    pub fn new(key: String, aws: &SearchAws) -> Self {
        Self { keyring: AwsKeyring::new(key, aws.without_service()).into(), service: aws.service }
    }

    pub fn sign(
        &self,
        request: &mut reqwest::Request,
        credentials: &Credentials,
    ) -> Result<(), Failure> {
        // AWS wants only these signed, and a proxy may change the others.
        let headers = request.headers().iter().filter_map(|(name, value)| {
            let is_signed = name == HOST || name.as_str().starts_with("x-amz-");
            Some((name.as_str(), value.to_str().ok().filter(|_| is_signed)?))
        });
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers,
            SignableBody::Bytes(body),
        );
        let mut settings = SigningSettings::default();
        // Serverless demands this header, and a domain takes it.
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let service = self.service.name();
        let signed = signable
            .ok()
            .and_then(|signable| signature(signable, &self.keyring, credentials, service, settings))
            .ok_or_else(|| unusable(&self.keyring))?;
        for header in signed.into_parts().0 {
            let value = sensitive_header(header.value()).map_err(|_| unusable(&self.keyring))?;
            request.headers_mut().insert(HeaderName::from_static(header.name()), value);
        }
        Ok(())
    }

    /// `None` if AWS let the request through to the search server.
    pub fn refusal_in(&self, reply: &Reply) -> Option<Problem> {
        refusal::of_search(&self.keyring.key, self.service, reply)
    }
}

/// `url`, which must have a query, with a signature that allows a GET from now and for `life`.
pub fn presigned_url(
    url: &str,
    service: &str,
    life: Duration,
    keyring: &AwsKeyring,
    credentials: &Credentials,
) -> Result<String, Failure> {
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(life);
    let signed = SignableRequest::new("GET", url, iter::empty(), SignableBody::empty())
        .ok()
        .and_then(|signable| signature(signable, keyring, credentials, service, settings))
        .ok_or_else(|| unusable(keyring))?;
    let (_, mut parameters) = signed.into_parts();
    // AWS's own signers put the signature last.
    parameters.sort_by_key(|(name, _)| *name == "X-Amz-Signature");
    let mut url = url.to_owned();
    for (name, value) in parameters {
        url += &format!("&{name}={}", utf8_percent_encode(&value, ESCAPED));
    }
    Ok(url)
}

fn signature(
    request: SignableRequest<'_>,
    keyring: &AwsKeyring,
    credentials: &Credentials,
    service: &str,
    settings: SigningSettings,
) -> Option<SigningInstructions> {
    let identity = credentials.clone().into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(&keyring.settings.region)
        .name(service)
        .time(SystemTime::now())
        .settings(settings)
        .build();
    let (instructions, _) = sign(request, &parameters.ok()?.into()).ok()?.into_parts();
    Some(instructions)
}

fn unusable(keyring: &AwsKeyring) -> Failure {
    let message = "cannot sign with these credentials; each of their values must be one line of text, with no line break after it";
    Failure::needs_fix(&keyring.key, message)
}
