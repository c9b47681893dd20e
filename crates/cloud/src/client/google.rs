//! From the `GOOGLE_*` variables to the settings of a client.

use std::io;

use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::transport::Connector;
use super::{Variables, client_options, known, retries};
use crate::Service;

/// Where `gcloud auth application-default login` leaves its file, below the home folder.
const LOGIN: &str = ".config/gcloud/application_default_credentials.json";

pub(super) fn builder(variables: &Variables) -> io::Result<GoogleCloudStorageBuilder> {
    let is_credential = |(key, value): (Key, &String)| match key {
        Key::ServiceAccount | Key::ServiceAccountKey | Key::ApplicationCredentials => true,
        Key::SkipSignature => value == "true",
        _ => false,
    };
    let has_credentials = known(variables).any(is_credential)
        || variables.get("GOOGLE_USE_METADATA_SERVER").is_some_and(|it| it == "true")
        || std::env::home_dir().is_some_and(|home| home.join(LOGIN).is_file());
    // Anywhere but on Google Cloud, asking the instance for keys is a long wait for an obscure error.
    if !has_credentials {
        return Err(io::Error::other(
            "Google Cloud Storage needs credentials: set GOOGLE_APPLICATION_CREDENTIALS to a key \
             file, or GOOGLE_USE_METADATA_SERVER=true for the account of a Google Cloud instance",
        ));
    }
    let builder = GoogleCloudStorageBuilder::new()
        .with_client_options(client_options(variables))
        .with_http_connector(Connector(Service::Google))
        .with_retry(retries(variables, Service::Google)?);
    Ok(known(variables).fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}
