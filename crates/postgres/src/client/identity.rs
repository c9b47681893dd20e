//! Tells whether two names, at two URLs, mean one table.

use tablegate_core::Result;

use super::OrFailure;
use super::connect::{connect, database_id};
use super::names::TableName;
use crate::PostgresTable;

impl PostgresTable {
    pub(crate) fn is(&self, other: &Self) -> Result<bool> {
        if TableName::parse(&self.name)?.table != TableName::parse(&other.name)?.table {
            return Ok(false);
        }
        Ok(self.database_and_schema()? == other.database_and_schema()?)
    }

    fn database_and_schema(&self) -> Result<(String, Option<String>)> {
        let (runtime, client) = connect(&self.url, &self.base)?;
        runtime.block_on(async {
            let name = TableName::parse(&self.name)?.qualified(&client).await.or_failure()?;
            Ok((database_id(&client).await?, name.schema))
        })
    }
}
