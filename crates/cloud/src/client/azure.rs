//! From the `AZURE_*` variables to the settings of a client.

use std::io;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::transport::Connector;
use super::{Variables, client_options, known, retries};
use crate::Service;

pub(super) fn builder(variables: &Variables) -> io::Result<MicrosoftAzureBuilder> {
    // A connection string names one account in full, so no other variable may change a part of it.
    let all = match variables.get("AZURE_STORAGE_CONNECTION_STRING") {
        None => variables.clone(),
        Some(written) => {
            let is_of_client = |(name, _): &(String, String)| !matches!(name.to_lowercase().parse(), Ok(key) if !matches!(key, Key::Client(_)));
            variables
                .clone()
                .into_iter()
                .filter(is_of_client)
                .chain(of_connection_string(written))
                .collect()
        }
    };
    let is_credential = |(key, value): (Key, &String)| match key {
        Key::AccessKey | Key::SasKey | Key::Token | Key::ClientId | Key::MsiEndpoint => true,
        Key::UseAzureCli | Key::UseEmulator | Key::SkipSignature => value == "true",
        _ => false,
    };
    let is_managed = all.get("AZURE_USE_MANAGED_IDENTITY").is_some_and(|it| it == "true");
    // Anywhere but on Azure, asking the instance for keys is a long wait for an obscure error.
    if !is_managed && !known(&all).any(is_credential) {
        return Err(io::Error::other(
            "Azure Blob Storage needs credentials: set AZURE_STORAGE_CONNECTION_STRING, or \
             AZURE_STORAGE_ACCOUNT_NAME with AZURE_STORAGE_ACCOUNT_KEY or \
             AZURE_USE_MANAGED_IDENTITY=true",
        ));
    }
    let builder = MicrosoftAzureBuilder::new()
        .with_client_options(client_options(&all))
        .with_http_connector(Connector(Service::Azure))
        .with_retry(retries(&all, Service::Azure)?);
    // App Service and Container Apps say where their identities are served.
    let served = std::env::var("IDENTITY_ENDPOINT").into_iter();
    let builder = served.fold(builder, MicrosoftAzureBuilder::with_msi_endpoint);
    Ok(known(&all).fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}

/// The variables that a text such as `AccountName=shop;AccountKey=...` stands for.
fn of_connection_string(text: &str) -> Variables {
    let parts = || text.split(';').filter_map(|part| part.trim().split_once('='));
    let part =
        |name: &str| parts().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.to_owned());
    let endpoint = part("BlobEndpoint").or_else(|| {
        Some(format!("https://{}.blob.{}", part("AccountName")?, part("EndpointSuffix")?))
    });
    let in_host = || Some(part("BlobEndpoint")?.split_once("://")?.1.split('.').next()?.to_owned());
    let variables = [
        ("ACCOUNT_NAME", part("AccountName").or_else(in_host)),
        ("ACCOUNT_KEY", part("AccountKey")),
        ("SAS_TOKEN", part("SharedAccessSignature")),
        ("ENDPOINT", endpoint),
    ];
    let named =
        |(name, value): (&str, Option<String>)| Some((format!("AZURE_STORAGE_{name}"), value?));
    variables.into_iter().filter_map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_keeps_its_padding_and_its_cloud() {
        let found =
            of_connection_string("AccountName=shop;AccountKey=YQ==;EndpointSuffix=example.net");
        assert_eq!(
            Vec::from_iter(found.values()),
            ["YQ==", "shop", "https://shop.blob.example.net"]
        );
        let signed = "BlobEndpoint=https://shop.blob.example.net;SharedAccessSignature=sv=1&sig=a";
        assert_eq!(of_connection_string(signed)["AZURE_STORAGE_ACCOUNT_NAME"], "shop");
        assert!(builder(&[("AZURE_STORAGE_ACCOUNT_NAME".into(), "shop".into())].into()).is_err());
    }
}
