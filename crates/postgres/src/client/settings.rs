//! A connection's settings, found as libpq finds them: in the URL, then in the service file, then
//! in the `PG*` variables. No error repeats any of them, as one may be a password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tablegate_core::{Error, Result, expand_variables};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::tls::{Tls, Verify};
use crate::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Each parameter that a variable can give, with the name of the variable.
const VARIABLES: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

type Parameters = BTreeMap<String, String>;

/// Looks up an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Everything that is needed to connect.
pub(super) struct Settings {
    /// It names no server: each attempt adds one.
    pub(super) config: Config,
    pub(super) servers: Vec<Server>,
    /// The kinds of server to look for, the most wanted first.
    pub(super) targets: &'static [Target],
    pub(super) timeout: Duration,
    pub(super) tls: Tls,
    pub(super) passfile: Option<PathBuf>,
}

/// One entry of the list of hosts.
#[derive(Debug, PartialEq)]
pub(super) struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) host: String,
    /// The address to use without looking the name up.
    pub(super) address: Option<String>,
    pub(super) port: u16,
}

/// A value of `target_session_attrs`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

/// Checks a URL, unless it needs a variable that is not set yet.
pub(super) fn validate(url: &Secret) -> Result<()> {
    expand_variables(&url.0).map_or(Ok(()), |_| Settings::of(url).map(drop))
}

/// Where libpq looks for a server when it is given no host.
pub(super) fn default_socket_folder() -> &'static str {
    if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" }
}

impl Settings {
    pub(super) fn of(url: &Secret) -> Result<Self> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self::parse(&expand_variables(&url.0)?, &variable)
    }

    fn parse(url: &str, variable: Environment<'_>) -> Result<Self> {
        let mut given = url_parameters(url)?;
        let service = given.remove("service").or_else(|| variable("PGSERVICE"));
        let mut defaults =
            service.map_or(Ok(Vec::new()), |it| service_parameters(&it, variable))?;
        defaults.extend(VARIABLES.iter().filter_map(|it| Some((it.0.to_owned(), variable(it.1)?))));
        for (name, value) in defaults {
            // Only a path in the URL is relative to the project.
            let is_path = ["passfile", "sslrootcert", "sslcert", "sslkey"].contains(&&*name);
            let path = std::path::absolute(&value).ok().filter(|_| is_path && value != "system");
            given.entry(name).or_insert(path.map_or(value, |path| path.display().to_string()));
        }
        given.entry("application_name".into()).or_insert("tablegate".into());

        let servers = servers(&mut given)?;
        let (ssl_mode, tls) = tls(&mut given)?;
        let targets: &[Target] = match given.remove("target_session_attrs").as_deref() {
            None | Some("any") => &[Target::Any],
            Some("read-write") => &[Target::ReadWrite],
            Some("read-only") => &[Target::ReadOnly],
            Some("primary") => &[Target::Primary],
            Some("standby") => &[Target::Standby],
            Some("prefer-standby") => &[Target::Standby, Target::Any],
            Some(_) => {
                return Err(wrong("has an unknown `target_session_attrs`").with_help(
                    "use any, read-write, read-only, primary, standby or prefer-standby",
                ));
            }
        };
        let passfile = given.remove("passfile").map(PathBuf::from);
        let passfile = passfile.or_else(|| Some(Path::new(&variable("HOME")?).join(".pgpass")));

        // The client reads all the other parameters itself, as `name='value'`.
        let is_name = |name: &String| name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        if !given.keys().all(|name| is_name(name) && !name.is_empty()) {
            return Err(malformed());
        }
        let pairs = given.iter().map(|(name, value)| {
            format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"))
        });
        let mut config: Config = pairs.collect::<String>().parse().map_err(|_| malformed())?;
        config.ssl_mode(ssl_mode);
        if let (None, Some(user)) = (config.get_user(), variable("USER")) {
            config.user(user);
        }
        let timeout = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        Ok(Self { config, servers, targets, timeout, tls, passfile })
    }
}

fn wrong(why: &str) -> Error {
    Error::project(format!("the Postgres URL {why}"))
}

fn malformed() -> Error {
    wrong("has a parameter that is unknown or a value that is wrong").with_help(
        "the form is postgres://user:password@host:port/database?sslmode=require, and `PG*` \
         variables give what it leaves out",
    )
}

/// Only what the URL says. The client's own parser would fill in a port, and so hide `PGPORT`.
fn url_parameters(url: &str) -> Result<Parameters> {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| wrong("does not start with `postgres://`"))?;
    let (login, address) = rest.split_once('@').unwrap_or(("", rest));
    // Part of the password would be taken for a host.
    if login.contains('/') || address.contains('@') {
        return Err(wrong("is ambiguous").with_help("in a value, write `@` as %40 and `/` as %2F"));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));
    let servers = servers.split(',').map(|server| {
        let parts = server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
        let (host, port) = parts.unwrap_or((server, ""));
        (host.trim_matches(['[', ']']), port)
    });
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs = vec![("user", user), ("password", password), ("dbname", database)];
    pairs.extend([("host", &*hosts), ("port", &*ports)]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').ok_or_else(malformed)?);
    }
    pairs.retain(|(_, value)| !value.is_empty());
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(pairs.into_iter().map(|it| (decoded(it.0), decoded(it.1))).collect())
}

/// The lines of the section `[service]`, from the user's service file or else from the system's.
fn service_parameters(service: &str, variable: Environment<'_>) -> Result<Vec<(String, String)>> {
    let within = |folder, name| Some(Path::new(&variable(folder)?).join(name));
    let own = variable("PGSERVICEFILE").map(PathBuf::from);
    let files = [
        own.or_else(|| within("HOME", ".pg_service.conf")),
        within("PGSYSCONFDIR", "pg_service.conf"),
    ];
    for text in files.into_iter().filter_map(|path| std::fs::read_to_string(path?).ok()) {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == format!("[{service}]")) {
            let section = lines.take_while(|line| !line.starts_with('['));
            let pairs = section.filter_map(|line| line.split_once('='));
            return Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect());
        }
    }
    Err(Error::project("no service file defines the Postgres service that is asked for")
        .with_help("check `service` in the URL, `PGSERVICE` and `PGSERVICEFILE`"))
}

fn servers(given: &mut Parameters) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
        let list = given.remove(name);
        list.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect::<Vec<_>>()
    });
    let count = hosts.len().max(addresses.len()).max(1);
    if [&hosts, &addresses].iter().any(|list| ![0, count].contains(&list.len()))
        || ![0, 1, count].contains(&ports.len())
    {
        return Err(wrong("has lists of hosts, addresses and ports that differ in length"));
    }
    let entry = |list: &[String], at: usize| list.get(at).filter(|it| !it.is_empty()).cloned();
    let server = |at| {
        let address = entry(&addresses, at);
        let host = entry(&hosts, at).or(address.clone());
        let port = entry(&ports, if ports.len() == 1 { 0 } else { at });
        Ok(Server {
            host: host.unwrap_or_else(|| default_socket_folder().to_owned()),
            address,
            port: port.map_or(Ok(5432), |port| port.parse()).map_err(|_| malformed())?,
        })
    };
    (0..count).map(server).collect()
}

fn tls(given: &mut Parameters) -> Result<(SslMode, Tls)> {
    let [mode, mut roots, certificate, key] =
        ["sslmode", "sslrootcert", "sslcert", "sslkey"].map(|name| given.remove(name));
    let by_system = roots.take_if(|roots| roots == "system").is_some();
    let mode = mode.as_deref().unwrap_or(if by_system { "verify-full" } else { "prefer" });
    let (ssl_mode, verify) = match (mode, roots.is_some()) {
        // Anyone can get a certificate from a public authority, so there the name always counts.
        ("verify-full", _) | ("verify-ca", false) => (SslMode::Require, Verify::Name),
        _ if by_system => return Err(wrong("needs `sslmode=verify-full` for the system's roots")),
        ("verify-ca" | "require", true) => (SslMode::Require, Verify::Issuer),
        ("require", false) => (SslMode::Require, Verify::Nothing),
        ("prefer" | "allow", _) => (SslMode::Prefer, Verify::Nothing),
        ("disable", _) => (SslMode::Disable, Verify::Nothing),
        _ => {
            return Err(wrong("has an unknown `sslmode`")
                .with_help("use disable, prefer, require, verify-ca or verify-full"));
        }
    };
    if certificate.is_some() != key.is_some() {
        return Err(wrong("needs both `sslcert` and `sslkey`, or neither"));
    }
    Ok((ssl_mode, Tls { verify, roots, certificate, key }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Settings> {
        Settings::parse(url, &|_| None)
    }

    #[test]
    fn tls_parameters_are_taken_out_and_the_rest_kept() {
        let url = r"postgres://u:p?%40'\@h/d?sslrootcert=a+b%20c&connect_timeout=3&sslmode=require";
        let Settings { config, tls, timeout, .. } = parse(url).unwrap();
        assert_eq!(config.get_password(), Some(&br"p?@'\"[..]));
        assert_eq!(timeout, Duration::from_secs(3));
        assert_eq!((tls.roots.as_deref(), tls.verify), (Some("a+b c"), Verify::Issuer));
        for query in ["sslrootcert=system", "sslmode=verify-ca"] {
            assert_eq!(parse(&format!("postgres://h?{query}")).unwrap().tls.verify, Verify::Name);
        }
    }

    #[test]
    fn each_host_has_its_own_port() {
        let servers = parse("postgres://a:1,[::1],[::2]:2,%2Fsockets/d").unwrap().servers;
        let servers: Vec<_> = servers.iter().map(|it| (&*it.host, it.port)).collect();
        assert_eq!(servers, [("a", 1), ("::1", 5432), ("::2", 2), ("/sockets", 5432)]);
    }

    #[test]
    fn a_wrong_url_is_never_repeated() {
        for url in [
            "host=h password=hush",
            "postgres://u:a@hush@h/d",
            "postgres://u:a/hush@h/d",
            "postgres://u:hush/d",
            "postgres://h/d?password=a&hush=1",
            "postgres://h/d?sslmode=hush",
            "postgres://h/d?sslkey=hush",
            "postgres://h/d?service=hush",
            "postgres://u:hush@h/d?sslmode=require&sslrootcert=system",
        ] {
            let error = parse(url).map(drop).unwrap_err();
            assert!(!format!("{error:?}").contains("hush"), "{error}");
        }
    }
}
