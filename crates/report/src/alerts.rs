use std::path::Path;

use serde::{Deserialize, Serialize};
use tablegate_core::{Alert, Delivery, Error, Report, Result};

use crate::{AlertChannel, Smtp, Webhook, send_alert};

/// Where alerts are sent: a project's `alerts:` key.
///
/// `${VAR}` in a setting reads the environment when an alert is sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// Mails each alert to its owner.
    pub(crate) smtp: Option<Smtp>,
    /// Posts each alert to a URL.
    pub(crate) webhook: Option<Webhook>,
    /// How long to wait for each reply of a mail server, and for a whole webhook request.
    pub(crate) timeout_seconds: f64,
    /// How often to try again after a fault that may pass.
    pub(crate) retries: u32,
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "alerts"), expect(dead_code))]
pub(crate) enum Channel<'a> {
    Smtp(&'a Smtp),
    Webhook(&'a Webhook),
}

/// Mail or the webhook, with the time-out and the retries that they share.
#[derive(Debug)]
struct Configured<'a> {
    channel: Channel<'a>,
    alerts: &'a Alerts,
    base: &'a Path,
}

impl AlertChannel for Configured<'_> {
    fn name(&self) -> &str {
        match self.channel {
            Channel::Smtp(_) => "smtp",
            Channel::Webhook(_) => "webhook",
        }
    }

    fn send(&self, report: &Report, alert: &Alert) -> Result<()> {
        self.alerts.validate()?;
        self.alerts.deliver(self.channel, self.base, report, alert)
    }
}

impl Default for Alerts {
    fn default() -> Self {
        Self { smtp: None, webhook: None, timeout_seconds: 10.0, retries: 2 }
    }
}

impl Alerts {
    /// No channel yet, a time-out of 10 seconds and 2 retries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Mails each alert to its owner.
    #[must_use]
    pub fn smtp(self, smtp: Smtp) -> Self {
        Self { smtp: Some(smtp), ..self }
    }

    /// Posts each alert to a webhook.
    #[must_use]
    pub fn webhook(self, webhook: Webhook) -> Self {
        Self { webhook: Some(webhook), ..self }
    }

    /// Sets how long to wait for each reply of a mail server, and for a whole webhook request.
    #[must_use]
    pub fn timeout_seconds(self, timeout_seconds: f64) -> Self {
        Self { timeout_seconds, ..self }
    }

    /// Sets how often to try again after a fault that may pass.
    #[must_use]
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Checks the settings, without reading the environment or the network.
    pub fn validate(&self) -> Result<()> {
        let own = faults([
            (self.smtp.is_none() && self.webhook.is_none(), "alerts", "needs `smtp` or `webhook`"),
            (
                !(0.001..=600.0).contains(&self.timeout_seconds),
                "timeout_seconds",
                "must be from 0.001 to 600",
            ),
            (self.retries > 10, "retries", "must be at most 10"),
        ]);
        let smtp = self.smtp.as_ref().and_then(|smtp| smtp.validate().err());
        let webhook = self.webhook.as_ref().and_then(|webhook| webhook.validate().err());
        Error::all(own.chain(smtp).chain(webhook))
    }

    /// Sends one alert of a run, and tells what became of it on each channel: `smtp`, `webhook`.
    ///
    /// It blocks until each has succeeded or given up. A `ca_file` is relative to `base`.
    pub fn send(&self, base: &Path, report: &Report, alert: &Alert) -> Vec<Delivery> {
        let channels =
            self.smtp.iter().map(Channel::Smtp).chain(self.webhook.iter().map(Channel::Webhook));
        let channels = channels.map(|channel| Configured { channel, alerts: self, base });
        channels.map(|channel| send_alert(&channel, report, alert)).collect()
    }

    #[cfg(not(feature = "alerts"))]
    fn deliver(&self, _: Channel<'_>, _: &Path, _: &Report, _: &Alert) -> Result<()> {
        Err(Error::project("this build lacks the cargo feature `alerts`"))
    }
}

/// An error for each `(is wrong, key, why)` that is. None quotes a value, which may be a secret.
pub(crate) fn faults<const N: usize>(
    checks: [(bool, &'static str, &'static str); N],
) -> impl Iterator<Item = Error> {
    let wrong = checks.into_iter().filter(|(is_wrong, ..)| *is_wrong);
    wrong.map(|(_, key, why)| Error::project(format!("`{key}` {why}")).about(key))
}

/// Whether a setting can be judged only once the environment has been read.
pub(crate) fn has_variable(setting: &str) -> bool {
    setting.contains("${")
}
