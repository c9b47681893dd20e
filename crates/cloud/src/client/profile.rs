//! A profile of `~/.aws/config` and `~/.aws/credentials`, as the variables that mean the same.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use configparser::ini::Ini;

use super::Variables;

/// A profile's keys, each with its variable.
const SETTINGS: [(&str, &str); 4] = [
    ("region", "AWS_DEFAULT_REGION"),
    ("endpoint_url", "AWS_ENDPOINT"),
    ("ca_bundle", "AWS_CA_BUNDLE"),
    ("max_attempts", "AWS_MAX_ATTEMPTS"),
];
const STATIC_KEYS: [(&str, &str); 3] = [
    ("aws_access_key_id", "AWS_ACCESS_KEY_ID"),
    ("aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"),
    ("aws_session_token", "AWS_SESSION_TOKEN"),
];
const WEB_IDENTITY: [(&str, &str); 3] = [
    ("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    ("role_arn", "AWS_ROLE_ARN"),
    ("role_session_name", "AWS_ROLE_SESSION_NAME"),
];
/// Ways to sign in that only Amazon's own tools have.
const UNSUPPORTED: [&str; 5] =
    ["role_arn", "sso_session", "sso_start_url", "login_session", "credential_process"];

pub(super) struct Profile {
    name: String,
    keys: HashMap<String, String>,
}

impl Profile {
    /// The profile of this name, if either file has it.
    pub(super) fn read(name: &str, environment: &Variables) -> io::Result<Option<Self>> {
        let config = read_file(environment, "AWS_CONFIG_FILE", "config")?;
        let credentials = read_file(environment, "AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
        // A later section overrides an earlier one.
        let sections = [
            config.get_map_ref().get(name).filter(|_| name == "default"),
            config.get_map_ref().get(&format!("profile {name}")),
            credentials.get_map_ref().get(name),
        ];
        if sections.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut keys: HashMap<_, _> = (sections.into_iter().flatten().flatten())
            .filter_map(|(key, value)| Some((key.to_lowercase(), value.clone()?)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let services = keys.get("services").map(|services| format!("services {services}"));
        let for_s3 = services.and_then(|section| config.get(&section, "s3")).unwrap_or_default();
        let nested = for_s3.lines().filter_map(|line| line.split_once('='));
        keys.extend(nested.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())));
        Ok(Some(Self { name: name.to_owned(), keys }))
    }

    /// Where the server is, and how to speak to it.
    pub(super) fn settings(&self) -> Variables {
        self.variables(&SETTINGS)
    }

    pub(super) fn credentials(&self) -> io::Result<Variables> {
        let has = |key: &str| self.keys.contains_key(key);
        if has("web_identity_token_file") {
            return Ok(self.variables(&WEB_IDENTITY));
        }
        match UNSUPPORTED.into_iter().find(|key| has(key)) {
            None => Ok(self.variables(&STATIC_KEYS)),
            Some(key) => Err(io::Error::other(format!(
                "the AWS profile `{}` signs in by `{key}`, which is not supported: set the \
                 variables that `aws configure export-credentials --format env` prints",
                self.name
            ))),
        }
    }

    fn variables(&self, names: &[(&str, &str)]) -> Variables {
        let variable = |&(key, variable): &(&str, &str)| {
            Some((variable.to_owned(), self.keys.get(key)?.clone()))
        };
        names.iter().filter_map(variable).collect()
    }
}

/// The file that a variable names, or else the usual one. A missing file is an empty one.
fn read_file(environment: &Variables, variable: &str, usual: &str) -> io::Result<Ini> {
    let mut ini = Ini::new_cs();
    ini.set_multiline(true);
    ini.set_inline_comment_symbols(Some(&[]));
    let in_home = || Some(std::env::home_dir()?.join(".aws").join(usual));
    let Some(path) = environment.get(variable).map(PathBuf::from).or_else(in_home) else {
        return Ok(ini);
    };
    let unreadable = |cause| io::Error::other(format!("cannot read {}: {cause}", path.display()));
    match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        text => drop(
            text.map_err(|it| it.to_string()).and_then(|it| ini.read(it)).map_err(unreadable)?,
        ),
    }
    Ok(ini)
}
