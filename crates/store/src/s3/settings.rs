//! From the `AWS_*` variables and the profile to the settings of a client.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::{BackoffConfig, Certificate, ClientOptions, RetryConfig};

use super::profile::Profile;
use super::transport::Connector;

pub(super) type Variables = BTreeMap<String, String>;

const ATTEMPTS: usize = 11;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// It leaves room to retry a request that has stalled, and ends before temporary keys can expire.
const RETRY_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// S3 takes seconds to scale up after `503 SlowDown`. Ten waits come to about half a minute.
const BACKOFF: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(500),
    max_backoff: Duration::from_secs(15),
    base: 3.0,
};

/// The `AWS_*` variables, with those that the profile stands for.
pub(super) fn variables() -> io::Result<Variables> {
    let environment: Variables = std::env::vars_os()
        .filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()))
        .filter(|(key, value)| key.starts_with("AWS_") && !value.is_empty())
        .collect();
    // An environment that is complete by itself is not changed by a profile that it does not name.
    let (named, is_complete) = (environment.get("AWS_PROFILE"), has_credentials(&environment));
    if is_complete && named.is_none() {
        return Ok(environment);
    }
    let mut variables =
        match (Profile::read(named.map_or("default", |it| it), &environment)?, named) {
            (Some(profile), _) if is_complete => profile.settings(),
            (Some(profile), _) => {
                profile.settings().into_iter().chain(profile.credentials()?).collect()
            }
            (None, Some(name)) if !is_complete => {
                return Err(io::Error::other(format!(
                    "AWS_PROFILE names `{name}`, which is in neither AWS's `config` file nor its \
                 `credentials` file"
                )));
            }
            (None, _) => Variables::new(),
        };
    variables.extend(environment);
    Ok(variables)
}

fn has_credentials(variables: &Variables) -> bool {
    let is = |key: &str, value: &str| {
        variables.get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    let sources: [&[&str]; 5] = [
        &["AWS_ACCESS_KEY_ID"],
        &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
        &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
        &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
        &["AWS_METADATA_ENDPOINT"],
    ];
    sources.iter().any(|keys| keys.iter().all(|key| variables.contains_key(*key)))
        || is("AWS_EC2_METADATA_DISABLED", "false")
        || is("AWS_SKIP_SIGNATURE", "true")
}

pub(super) fn builder(variables: &Variables) -> io::Result<AmazonS3Builder> {
    // Anywhere but on EC2, asking the instance for keys is a long wait for an obscure error.
    if !has_credentials(variables) {
        return Err(io::Error::other(
            "S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
             AWS_PROFILE, or AWS_EC2_METADATA_DISABLED=false for the role of an EC2 instance",
        ));
    }
    let is_plain = |(key, url): (&String, &String)| {
        key.starts_with("AWS_ENDPOINT") && url.starts_with("http://")
    };
    let options = ClientOptions::new()
        .with_timeout(REQUEST_TIMEOUT)
        .with_allow_http(variables.iter().any(is_plain));
    let authorities = variables.get("AWS_CA_BUNDLE").map(|path| certificates(path)).transpose()?;
    let options =
        authorities.into_iter().flatten().fold(options, ClientOptions::with_root_certificate);
    let attempts = variables.get("AWS_MAX_ATTEMPTS").map_or(Ok(ATTEMPTS), |it| it.parse());
    let max_retries = (attempts.ok().and_then(|attempts| attempts.checked_sub(1)))
        .ok_or_else(|| io::Error::other("AWS_MAX_ATTEMPTS must be a whole number above 0"))?;
    let builder = AmazonS3Builder::new()
        .with_client_options(options)
        .with_http_connector(Connector)
        .with_retry(RetryConfig { max_retries, retry_timeout: RETRY_TIMEOUT, backoff: BACKOFF });
    // The later of two names for a setting wins, so `AWS_REGION` overrides `AWS_DEFAULT_REGION`
    // and `AWS_ENDPOINT_URL` overrides `AWS_ENDPOINT`.
    Ok(variables.iter().fold(builder, |builder, (key, value)| match key.to_lowercase().parse() {
        Ok(key) => builder.with_config(key, value),
        Err(_) => builder,
    }))
}

fn certificates(path: &str) -> io::Result<Vec<Certificate>> {
    let unusable = |why: &str| io::Error::other(format!("the CA bundle {path} {why}"));
    let pem = std::fs::read(path).map_err(|cause| unusable(&format!("cannot be read: {cause}")))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| unusable("holds no PEM certificates"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_client_is_built_without_a_source_of_credentials() {
        let has = |key: &str, value: &str| builder(&[(key.into(), value.into())].into()).is_ok();
        assert!(!has("AWS_REGION", "eu-west-1") && !has("AWS_EC2_METADATA_DISABLED", "true"));
        assert!(!has("AWS_WEB_IDENTITY_TOKEN_FILE", "token"));
        assert!(has("AWS_ACCESS_KEY_ID", "key") && has("AWS_EC2_METADATA_DISABLED", "false"));
    }
}
