//! From a URL to a connection. No error repeats any of the URL.
//!
//! The servers are tried here and not by the client, whose time limit does not cover a server that
//! accepts a connection and then says nothing, and which has one password for all hosts.

use std::net::IpAddr;
use std::path::Path;

use tablegate_connector_api::Runtime;
use tablegate_core::{Error, Result};
use tokio_postgres::config::{LoadBalanceHosts, SslMode};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Server, Settings, Target, default_socket_folder};
use super::{OrFailure, failure, passfile};
use crate::Secret;

/// A connection that makes progress only while its runtime blocks, so rows never pile up.
pub(super) fn connect(url: &Secret, base: &Path) -> Result<(Runtime, Client)> {
    let mut settings = Settings::of(url)?;
    if settings.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        settings.servers.sort_by_cached_key(|_| uuid::Uuid::new_v4());
    }
    settings.passfile = settings.passfile.map(|path| base.join(path));
    let dialer = Dialer { connector: settings.tls.connector(base)?, settings };
    let runtime = Runtime::current_thread()?;
    let mut failed = Error::input("the URL names no server");
    for &target in dialer.settings.targets {
        for server in &dialer.settings.servers {
            match runtime.block_on(Box::pin(dialer.connect(server, target))) {
                Ok(client) => return Ok((runtime, client)),
                Err(error) => failed = error,
            }
        }
    }
    Err(failed)
}

/// Tells one database of one running server from every other, however a URL spells it.
pub(super) async fn database_id(client: &Client) -> Result<String> {
    let sql = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()";
    client.query_one(sql, &[]).await.and_then(|row| row.try_get(0)).or_failure()
}

struct Dialer {
    settings: Settings,
    connector: MakeRustlsConnect,
}

impl Dialer {
    /// Tries each address of one server.
    async fn connect(&self, server: &Server, target: Target) -> Result<Client> {
        let mut config = self.settings.config.clone();
        config.host(&server.host).port(server.port);
        let password = self.stored_password(server);
        if let Ok(Some(password)) = &password {
            config.password(password);
        }
        let mut failed = Error::input("the host has no address");
        for address in self.in_time(addresses(server)).await? {
            let mut config = config.clone();
            if let Some(address) = address {
                config.hostaddr(address);
            }
            match self.in_time(self.log_in(config, target)).await {
                Ok(client) => return Ok(client),
                Err(error) => failed = error,
            }
        }
        // A password file that cannot be used matters only if the login then fails.
        Err(match password {
            Err(unused) => failed.with_help(unused.to_string()),
            Ok(_) => failed,
        })
    }

    fn stored_password(&self, server: &Server) -> Result<Option<String>> {
        let Settings { config, passfile, .. } = &self.settings;
        let (Some(path), None) = (passfile, config.get_password()) else { return Ok(None) };
        let host = if server.host == default_socket_folder() { "localhost" } else { &server.host };
        let user = config.get_user().unwrap_or_default();
        let database = config.get_dbname().unwrap_or(user);
        passfile::password(path, [host, &server.port.to_string(), database, user])
    }

    async fn log_in(&self, mut config: Config, target: Target) -> Result<Client> {
        let first = config.connect(self.connector.clone()).await;
        let (client, connection) = match first {
            Err(error) if config.get_ssl_mode() == SslMode::Prefer => {
                let plain = config.ssl_mode(SslMode::Disable).connect(self.connector.clone()).await;
                plain.map_err(|_| failure(error))?
            }
            first => first.or_failure()?,
        };
        tokio::spawn(connection);
        let condition = match target {
            Target::Any => return Ok(client),
            Target::ReadWrite => "NOT current_setting('transaction_read_only')::boolean",
            Target::ReadOnly => "current_setting('transaction_read_only')::boolean",
            Target::Primary => "NOT pg_is_in_recovery()",
            Target::Standby => "pg_is_in_recovery()",
        };
        match client.query_opt(&format!("SELECT WHERE {condition}"), &[]).await.or_failure()? {
            Some(_) => Ok(client),
            None => Err(Error::input("the server is not what `target_session_attrs` asks for")),
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.settings.timeout;
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            Err(Error::input(format!("the server did not answer in {} s", limit.as_secs())))
        })
    }
}

/// A Unix socket has one way in, and no address.
async fn addresses(server: &Server) -> Result<Vec<Option<IpAddr>>> {
    let name = server.address.as_ref().unwrap_or(&server.host);
    if name.starts_with('/') {
        return Ok(vec![None]);
    }
    let found = tokio::net::lookup_host((name.as_str(), server.port)).await;
    let found = found.map_err(|cause| Error::input("the host was not found").with_detail(cause))?;
    Ok(found.map(|socket| Some(socket.ip())).collect())
}
