//! The ways in which an alert can reach its owner.

use std::fmt::Debug;

use tablegate_core::{Alert, Code, Delivery, Report, Result};

/// A way to tell owners of their failed checks. Mail and the webhook are two.
///
/// [`message`](crate::message) puts an alert in words. Neither the `Debug` form of a channel nor
/// its errors may show a secret.
pub trait AlertChannel: Debug + Send + Sync {
    /// Its name among an alert's `deliveries`, such as `smtp`.
    fn name(&self) -> &str;

    /// Sends one alert of a run, and blocks until it has succeeded or given up.
    fn send(&self, report: &Report, alert: &Alert) -> Result<()>;
}

/// Sends an alert through a channel, and tells what became of it.
pub fn send_alert(channel: &dyn AlertChannel, report: &Report, alert: &Alert) -> Delivery {
    let sent = channel.send(report, alert);
    let mut delivery = Delivery::default();
    delivery.name = channel.name().to_owned();
    delivery.delivered = sent.is_ok();
    delivery.code = sent.is_err().then_some(Code::NotDelivered);
    delivery.error = sent.err().map(|error| error.to_string());
    delivery
}
