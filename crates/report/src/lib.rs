//! Alerts to the owners of failed data quality checks.
//!
//! [`message`] words an [`Alert`](tablegate_core::Alert), and [`Alerts`] sends it by mail and to a
//! webhook. Neither masks anything: the samples in an alert are masked before they get here.
//! Implement [`AlertChannel`] to send alerts in another way.
//!
//! ```
//! use tablegate_report::{Alerts, Smtp, Webhook};
//!
//! let alerts = Alerts::new()
//!     .smtp(Smtp::new("mail.example.com", "gate@example.com").login("gate", "${SMTP_PASSWORD}"))
//!     .webhook(Webhook::new("${SLACK_WEBHOOK_URL}"));
//! alerts.validate()?;
//! # Ok::<(), tablegate_core::Error>(())
//! ```

mod alerts;
mod channel;
#[cfg(feature = "alerts")]
mod delivery;
pub mod html;
mod junit;
mod message;
pub mod openlineage;
mod smtp;
mod webhook;

pub use alerts::Alerts;
pub use channel::{AlertChannel, send_alert};
pub use junit::*;
pub use message::{Message, message};
pub use smtp::{Security, Smtp};
pub use webhook::Webhook;
