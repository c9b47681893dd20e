//! The code that loads drivers and talks to them.

mod connect;
mod dialect;
mod driver;
mod positions;
mod postgres;
mod read;
mod secrets;
mod session;
mod sqlite;
mod types;
mod write;

use tablegate_core::Result;

use self::connect::Settings;
pub(crate) use self::read::open;
pub(crate) use self::write::deliver;
use crate::DatabaseTable;

/// Whether two names mean one table. Letter case is ignored, as some databases ignore it.
pub(crate) fn are_one(a: &DatabaseTable, b: &DatabaseTable) -> Result<bool> {
    let last = |it: &DatabaseTable| it.name.0.last().map(|part| part.text.to_lowercase());
    let settings = Settings::of(&a.database, &a.base)?;
    if last(a) != last(b) || settings != Settings::of(&b.database, &b.base)? {
        return Ok(false);
    }
    let session = settings.open_existing()?.session()?;
    let [a, b] = [a, b].map(|it| session.in_full(&it.name).map(|part| part.to_lowercase()));
    Ok(a == b)
}
