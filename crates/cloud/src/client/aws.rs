//! From the `AWS_*` variables and the profile to the settings of a client.

use std::io;

use object_store::aws::AmazonS3Builder;
use object_store::{Certificate, ClientOptions};

use super::profile::Profile;
use super::transport::Connector;
use super::{Variables, client_options, known, retries};
use crate::Service;

/// The `AWS_*` variables, with those that the profile stands for.
pub(super) fn with_profile(environment: Variables) -> io::Result<Variables> {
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
    let options = client_options(variables);
    let authorities = variables.get("AWS_CA_BUNDLE").map(|path| certificates(path)).transpose()?;
    let options =
        authorities.into_iter().flatten().fold(options, ClientOptions::with_root_certificate);
    let builder = AmazonS3Builder::new()
        .with_client_options(options)
        .with_http_connector(Connector(Service::S3))
        .with_retry(retries(variables, Service::S3)?);
    // The later of two names for a setting wins, so `AWS_REGION` overrides `AWS_DEFAULT_REGION`
    // and `AWS_ENDPOINT_URL` overrides `AWS_ENDPOINT`.
    Ok(known(variables).fold(builder, |builder, (key, value)| builder.with_config(key, value)))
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
