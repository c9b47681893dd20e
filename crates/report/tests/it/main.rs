//! The crate as its users see it.
#![cfg(test)]

#[cfg(feature = "alerts")]
mod delivery;
mod html;
mod settings;
mod wording;

use serde_json::{from_value, json};
use tablegate_core::{Alert, Report};

fn report() -> Report {
    let report = json!({"outcome": "failed", "run_id": "r1", "today": "2025-03-04",
                        "started_at": "2025-03-04T05:06:07Z"});
    from_value(report).unwrap()
}

fn alert(owner: &str, table: &str) -> Alert {
    let alert = json!({
        "owner": owner,
        "failures": [{
            "message": format!("{table}: unique email failed (1 of 2)"),
            "sample": {"columns": ["uid", "email"], "rows": [["1", "***"], [null, "***"]]},
        }],
        "downstream": ["mailing", "to_lake"],
        "downstream_owners": {"mailing": "crm@example.com"},
    });
    from_value(alert).unwrap()
}
