//! Sits between `object_store` and its HTTP client, for two things that it has no setting for:
//! which failures are retried, and listings with keys that are not valid paths.

use std::io;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Service;

/// Marks a request for a listing whose keys are to come back percent-encoded. Otherwise
/// `object_store` fails the whole listing for one key with `//`, and drops a key's last `/`.
#[derive(Clone)]
pub struct EncodedKeys;

#[derive(Debug)]
pub(super) struct Connector(pub(super) Service);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport(ReqwestConnector::default().connect(options)?, self.0)))
    }
}

#[derive(Debug)]
struct Transport(HttpClient, Service);

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let wants_encoded_keys = request.extensions().get::<EncodedKeys>().is_some();
        let response = self.0.execute(request).await.map_err(repeatable)?;
        // S3 answers 409 while another write to the key is under way, and asks for a retry.
        // `object_store` would report that the object exists, which it may never do.
        if response.status() == 409 && self.1 == Service::S3 {
            let conflict = io::Error::other("the server answered 409 Conflict");
            return Err(HttpError::new(HttpErrorKind::Request, conflict));
        }
        if !wants_encoded_keys || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let listing = body.bytes().await.map_err(repeatable)?;
        let element = if self.1 == Service::Azure { "Name" } else { "Key" };
        Ok(HttpResponse::from_parts(
            head,
            encode_keys(&String::from_utf8_lossy(&listing), element).into(),
        ))
    }
}

/// Gives a stalled or broken request the kind of error that is always retried. Each of our requests
/// may be sent twice: whoever creates an object and is told that it exists looks whose it is.
fn repeatable(error: HttpError) -> HttpError {
    match error.kind() {
        HttpErrorKind::Timeout | HttpErrorKind::Interrupted => {
            HttpError::new(HttpErrorKind::Request, error)
        }
        _ => error,
    }
}

fn encode_keys(listing: &str, element: &str) -> String {
    let (start, end) = (format!("<{element}>"), format!("</{element}>"));
    let encoded = listing.split(&start).map(|part| {
        let Some((key, rest)) = part.split_once(&end) else { return part.to_owned() };
        let key = quick_xml::escape::unescape(key).unwrap_or(key.into());
        format!("{}{end}{rest}", utf8_percent_encode(&key, NON_ALPHANUMERIC))
    });
    encoded.collect::<Vec<_>>().join(&start)
}
