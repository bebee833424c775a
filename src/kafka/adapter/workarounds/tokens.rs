//! rdkafka 0.40 sets an OAuth token only from inside `poll`, without extensions, and never for an
//! admin client. librdkafka 2.16 fetches one by itself only if libcurl was there when it was built.
//! See <https://github.com/fede1024/rust-rdkafka/issues/757>.

use std::ffi::{CStr, CString, c_char};

use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::IsError;

/// `extensions` are names and values in turn.
pub fn set_token<C: ClientContext>(
    client: &Client<C>,
    token: &str,
    principal: &str,
    expires_at_millis: i64,
    extensions: &[String],
) -> Result<(), String> {
    let c_string =
        |text: &str| CString::new(text).map_err(|_| "it holds a NUL character".to_owned());
    let (token, principal) = (c_string(token)?, c_string(principal)?);
    let extensions = extensions.iter().map(|text| c_string(text)).collect::<Result<Vec<_>, _>>()?;
    let mut pointers: Vec<_> = extensions.iter().map(|text| text.as_ptr()).collect();
    let mut reason = [0 as c_char; 256];
    // SAFETY: all strings outlive the call, which copies them, and `reason` is ended by a NUL.
    unsafe {
        let error = rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            expires_at_millis,
            principal.as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            reason.as_mut_ptr(),
            reason.len(),
        );
        if error.is_error() {
            return Err(CStr::from_ptr(reason.as_ptr()).to_string_lossy().into_owned());
        }
    }
    Ok(())
}
