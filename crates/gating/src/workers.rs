//! The threads or the cluster of a run, and the copies of rows that they need.

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use tablegate_append::TableFiles;
use tablegate_classifiers::Registry;
use tablegate_connectors::FileTable;
use tablegate_connectors::internal::{Partitioned, memory_table};
use tablegate_core::{Error, Result};
use tablegate_sql::{Batches, Read, Relation, Resources, Session, schema_of};

use crate::{Executor, Gating, Projection, Recipe, Rows, RunClock, Scratch};

/// A query's rows are held in memory up to this size.
const HELD_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// It holds the tables that `references` looks in.
    pub session: &'a Session,
    pub executor: Option<&'a dyn Executor>,
    pub scratch: &'a Scratch,
    pub clock: &'a RunClock,
    /// Is told how many rows of a table have been judged.
    pub on_rows: &'a (dyn Fn(&str, u64) + Sync),
}

impl<'a> Workers<'a> {
    pub fn resources(&self) -> &'a Resources {
        self.session.resources()
    }

    /// Writes rows to the scratch transaction. `name` need not be a table of the project.
    pub fn spool(&self, name: &str, rows: &mut Rows, schema: SchemaRef) -> Result<TableFiles> {
        let gate = Recipe::new(name, schema.clone(), self.clock).bind(&Registry::default())?;
        let (scratch, written) = (self.scratch.transaction()?, [name]);
        let workers = Self { executor: self.executor.filter(|_| rows.are_portable()), ..*self };
        let gating = Gating::new(workers, &scratch, &written);
        let _copied =
            gate.finish(gating.rows(rows, &gate, &Projection::all(schema))?, &gating.sink)?;
        let staged =
            scratch.table(name).ok_or_else(|| Error::store(format!("`{name}` was not staged")))?;
        Ok(TableFiles::of(scratch.store(), &staged))
    }

    /// Makes files of rows that could be read only once, or not twice in the same order.
    pub fn materialize(&self, name: &str, rows: &mut Rows, schema: SchemaRef) -> Result<()> {
        if !matches!(rows, Rows::Files(_)) {
            *rows = Rows::Files(self.spool(name, rows, schema)?.relation().files);
        }
        Ok(())
    }

    /// The rows of a query in their order: in memory if they are few and there is no cluster.
    pub(crate) fn hold(&self, name: &str, frame: DataFrame) -> Result<Relation> {
        let schema = schema_of(&frame)?;
        if self.executor.is_some() {
            return Ok(self.spool(name, &mut Rows::Frame(frame.into()), schema)?.relation());
        }
        Ok(self
            .held(name, schema, self.session.prepare(frame)?.read_ahead(HELD_BYTES)?, HELD_BYTES)?
            .into())
    }

    /// Lets a stream of batches be read a second time. It stays in memory if there is room.
    pub fn keep_readable(&self, name: &str, rows: &mut Rows, schema: SchemaRef) -> Result<()> {
        if let Rows::Batches(batches) = rows {
            let batches = std::mem::replace(batches, Box::new(std::iter::empty()));
            *rows =
                Rows::Files(self.held(name, schema, batches, self.resources().pool_bytes() / 4)?);
        }
        Ok(())
    }

    fn held(
        &self,
        name: &str,
        schema: SchemaRef,
        mut batches: Batches,
        room: usize,
    ) -> Result<FileTable> {
        let (mut held, mut bytes) = (Vec::new(), 0);
        while bytes <= room {
            self.resources().keep_going()?;
            let Some(batch) = batches.next().transpose()? else {
                return Ok(memory_table(schema, held));
            };
            bytes += batch.get_array_memory_size();
            held.push(batch);
        }
        self.stage(name, &schema, Box::new(held.into_iter().map(Ok).chain(batches)))
    }

    /// The files, or a copy of them if a cluster cannot read them.
    pub fn stage_for_cluster(&self, table: &str, files: FileTable) -> Result<FileTable> {
        if self.executor.is_none() || files.is_portable() {
            return Ok(files);
        }
        let schema = files.schema();
        Ok(self.spool(table, &mut Rows::Files(files), schema)?.relation().files)
    }

    pub(crate) fn portable(&self, table: &str, read: Read) -> Result<Read> {
        if read.partition.is_portable() {
            return Ok(read);
        }
        let staged = self.stage(table, &read.partition.scan()?.schema(), read.batches())?;
        Ok(Read::split(&staged, &self.resources().scan().compact(), 1)?.swap_remove(0))
    }

    /// Writes rows where executors can read them.
    pub(crate) fn stage(
        &self,
        table: &str,
        schema: &SchemaRef,
        batches: Batches,
    ) -> Result<FileTable> {
        let scratch = self.scratch.transaction()?;
        let mut writer = scratch.staging().writer(table, schema)?;
        for batch in batches {
            writer.write(&self.resources().keep_going().and(batch)?)?;
        }
        let (schema, root) = (writer.schema(), scratch.store().root());
        let paths = writer.finish()?.into_iter().map(|file| root.join(file.path()));
        Ok(FileTable::parquet(paths.collect(), schema))
    }
}
