//! The first pass of `is_unique` and `references`, which marks rows for the gate.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::config::ConfigOptions;
use datafusion::prelude::DataFrame;
use tablegate_append::TableFiles;
use tablegate_classifiers::ColumnPath;
use tablegate_connectors::internal::memory_table;
use tablegate_core::{Code, Error, Result};
use tablegate_expectations::internal::comparable_keys;
use tablegate_expectations::register_functions;
use tablegate_sql::{Marks, Numbered, Read, Relation, Session, running_error};

use crate::key_rule::find;
use crate::suspects::{self, Found};
use crate::{BoundGate, KeyRule, Projection, Workers};

/// A generous guess at what one key takes in a hash table.
const KEY_BYTES: usize = 512;
/// What a hash table may take on an executor, whose own limit the run does not know.
const EXECUTOR_BYTES: usize = 128 << 20;

/// A read, and where it has the gate's columns.
type Placed<'a> = (Read, &'a Projection);

pub struct FirstPass<'a> {
    pub workers: Workers<'a>,
    /// The committed rows that stay, with the columns that must be unique.
    pub committed: Option<&'a TableFiles>,
}

impl FirstPass<'_> {
    /// The reads, each with a last column of marks for each of the gate's keys.
    pub fn marked(
        &self,
        reads: &[Read],
        gate: &BoundGate,
        input: &Projection,
    ) -> Result<Vec<Read>> {
        let staged = input.after_read();
        let place =
            |read: &Read| match self.workers.executor.is_none() || read.partition.is_portable() {
                true => Ok((read.clone(), input)),
                false => Ok((self.workers.portable(gate.table(), read.clone())?, &staged)),
            };
        let mut placed = reads.iter().map(place).collect::<Result<Vec<_>>>()?;
        for key in gate.keys() {
            let marks = self.mark(gate.table(), key, &placed)?;
            placed.iter_mut().zip(marks).for_each(|((read, _), own)| read.marks.push(own));
        }
        Ok(placed.into_iter().map(|(read, _)| read).collect())
    }

    /// The marks of a key for each read.
    fn mark(&self, table: &str, key: &KeyRule, reads: &[Placed<'_>]) -> Result<Vec<Marks>> {
        // With a lost column, every key has a null part.
        let Some(ours) = self.ours(key, reads) else {
            return Ok(vec![Marks::default(); reads.len()]);
        };
        let own_names: Vec<_> = key.parts.iter().map(|part| part.name().to_owned()).collect();
        let theirs = match &key.target {
            Some((target, columns)) => {
                Some(narrowed(target, self.workers.session.relation(target)?, columns)?)
            }
            None => {
                let committed =
                    self.committed.map(|it| self.repeated(it, key, &ours)).transpose()?;
                committed.map(|it| narrowed(table, it, &own_names)).transpose()?
            }
        };

        let (mut own_parts, mut their_parts) = (Vec::new(), Vec::new());
        for (part, path) in key.parts.iter().enumerate() {
            let own = renamed_path(path)?;
            let other = theirs.as_ref().map_or(&own, |(_, paths)| &paths[part]);
            let [own, other] = comparable_keys(&own, other, self.workers.clock.zone.name())?;
            own_parts.push(format!("{own} AS k{part}"));
            their_parts.push(format!("{other} AS k{part}"));
        }
        let each = |write: fn(usize) -> String| Vec::from_iter((0..key.parts.len()).map(write));
        let parts = each(|part| format!("k{part}")).join(", ");
        let mut own_rows = format!("SELECT {}, p FROM ours", own_parts.join(", "));
        if key.parts.iter().any(ColumnPath::has_elements) {
            // A null element must not mark its row as one that failed.
            own_rows = format!("SELECT k0, p FROM ({own_rows}) WHERE k0 IS NOT NULL");
        }
        let their_rows = format!("SELECT {}, -1 AS p FROM theirs", their_parts.join(", "));
        let rows = match theirs {
            Some(_) => format!("{own_rows} UNION ALL {their_rows}"),
            None => own_rows.clone(),
        };
        let firsts = |rows: &str| {
            format!(
                "SELECT lowest AS p FROM (SELECT min(p) AS lowest FROM ({rows}) GROUP BY {parts}) \
                 WHERE lowest >= 0"
            )
        };
        let spilling = match key.target {
            None => firsts(&rows),
            Some(_) => format!(
                "SELECT p FROM (SELECT p, min(p) OVER (PARTITION BY {parts} ORDER BY p \
                 ROWS UNBOUNDED PRECEDING) AS lowest FROM ({rows})) WHERE lowest >= 0"
            ),
        };
        // A join cannot spill, but it sorts nothing, and only the target is held.
        let join = format!(
            "SELECT o.p FROM ({their_rows}) t RIGHT ANTI JOIN ({own_rows}) o ON {}",
            each(|part| format!("t.k{part} = o.k{part}")).join(" AND ")
        );
        let joins =
            key.target.is_some() && theirs.as_ref().is_some_and(|(it, _)| self.is_small(it));

        let session = self.workers.session.only([])?;
        theirs.into_iter().try_for_each(|(relation, _)| session.register("theirs", relation))?;
        register_functions(session.context()?);
        session.context()?.register_table("ours", Arc::new(ours)).map_err(running_error)?;
        let name = format!("keys of {table}");
        let write =
            |sql: &str, frugal| self.workers.hold(&name, self.frame(&session, sql, frugal)?);
        let marks = |quick: &str, spilling: &str| {
            let written = match write(&Marks::sql(quick), false) {
                // A sort that merges what it spilled takes all the memory that is free.
                Err(error) if error.code() == Code::OutOfMemory => {
                    session.register("found", write(spilling, true)?)?;
                    write(&Marks::sql("SELECT p FROM found"), true)
                }
                written => written,
            };
            Marks::share(&written?.files, reads.len())
        };

        if key.target.is_some() || self.workers.executor.is_some() {
            return marks(if joins { &join } else { &spilling }, &spilling);
        }
        let keys = self.frame(&session, &format!("SELECT {parts} FROM ({rows})"), false)?;
        let repeats = match suspects::find(&session, keys)? {
            Found::TooMany => return marks(&spilling, &spilling),
            Found::None => vec![Marks::default(); reads.len()],
            Found::Some(count, is_suspect) => {
                session.context()?.register_udf(is_suspect);
                let chosen = format!("SELECT * FROM ({rows}) WHERE tg_is_suspect({parts})");
                let chosen = write(&chosen, false)?;
                if chosen.files.statistics().is_none_or(|known| known.rows != count) {
                    return Err(Error::compute(format!(
                        "the keys of `{table}` changed while they were being read"
                    )));
                }
                session.register("suspects", chosen)?;
                let repeats = format!(
                    "SELECT p FROM (SELECT p FROM suspects WHERE p >= 0 UNION ALL {}) \
                     GROUP BY p HAVING count(*) = 1",
                    firsts("SELECT * FROM suspects")
                );
                marks(&repeats, &repeats)?
            }
        };
        Ok(repeats.into_iter().map(Marks::inverted).collect())
    }

    /// The committed rows whose key a new row repeats. It is all of them if the new keys are many, or
    /// if the key is inside a column or a cluster is to do the work.
    fn repeated(&self, committed: &TableFiles, key: &KeyRule, ours: &Numbered) -> Result<Relation> {
        let Some(keys) = key.row_keys().filter(|_| self.workers.executor.is_none()) else {
            return Ok(committed.relation());
        };
        let reads =
            ours.reads.clone().into_iter().flat_map(|read| Read { number: None, ..read }.batches());
        Ok(match keys.shared(committed, Box::new(reads), self.workers.resources())? {
            Some(rows) => memory_table(keys.schema, rows).into(),
            None => committed.relation(),
        })
    }

    /// The key's columns, each once, and then each row's position.
    fn ours(&self, key: &KeyRule, reads: &[Placed<'_>]) -> Option<Numbered> {
        let resources = self.workers.resources();
        let fields: BTreeMap<_, _> = key.columns().map(|(at, it)| (at, renamed(at, &it))).collect();
        let columns: Vec<_> = fields.keys().copied().collect();
        let reads = reads.iter().enumerate().map(|(number, (read, input))| {
            let found =
                Some(input.narrowed(&columns).read()).filter(|it| it.len() == columns.len())?;
            let partition = read.partition.clone().read_as(resources.scan().projection(found));
            Some(Read {
                partition,
                rows: read.rows.clone(),
                number: Some(number),
                marks: Vec::new(),
            })
        });
        let fields = fields.into_values().chain([Field::new("p", DataType::Int64, false).into()]);
        Some(Numbered {
            reads: reads.collect::<Option<_>>()?,
            schema: Schema::new(Vec::from_iter(fields)).into(),
            threads: resources.thread_count(),
            cluster: self.workers.executor.and(self.workers.session.cluster()).cloned(),
        })
    }

    fn is_small(&self, target: &Relation) -> bool {
        let pool = self.workers.resources().pool_bytes();
        let room = if self.workers.executor.and(self.workers.session.cluster()).is_some() {
            EXECUTOR_BYTES.min(pool)
        } else {
            pool
        };
        target.files.statistics().is_some_and(|known| known.rows <= (room / KEY_BYTES) as u64)
    }

    /// A `frugal` plan has one operator of each kind. Several compete for memory, and one that is
    /// left too little for a single batch has nothing to spill.
    fn frame(&self, session: &Session, sql: &str, frugal: bool) -> Result<DataFrame> {
        let mut state = session.context()?.state();
        let ConfigOptions { execution, optimizer, .. } = state.config_mut().options_mut();
        if frugal {
            optimizer.repartition_sorts = false;
            execution.target_partitions = 1;
            execution.skip_partial_aggregation_probe_rows_threshold = 1;
            execution.skip_partial_aggregation_probe_ratio_threshold = 0.0;
        }
        // Each sort sets this aside at once, and there are up to three for each thread.
        let share = self.workers.resources().pool_bytes() / 12 / execution.target_partitions;
        execution.sort_spill_reservation_bytes = execution.sort_spill_reservation_bytes.min(share);
        let plan = session.block_on(Box::pin(state.create_logical_plan(sql)))?;
        Ok(DataFrame::new(state, plan.map_err(running_error)?))
    }
}

/// The column at a position, under a name that clashes with none of the query's.
fn renamed(at: usize, field: &Field) -> FieldRef {
    Field::new(format!("c{at}"), field.data_type().clone(), true).into()
}

/// The same path, into the [`renamed`] column.
fn renamed_path(path: &ColumnPath) -> Result<ColumnPath> {
    let at = path.column_index();
    ColumnPath::whole(at, &renamed(at, path.column())).join(path.suffix())
}

/// Only the columns of a table that hold these parts of a key, and the path to each part in those.
fn narrowed(name: &str, table: Relation, parts: &[String]) -> Result<(Relation, Vec<ColumnPath>)> {
    let parts = parts.iter().map(|part| renamed_path(&find(name, &table.schema, part)?));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let fields = parts.iter().map(|part| (part.column_index(), Arc::clone(part.column())));
    let (columns, fields): (Vec<_>, Vec<_>) =
        BTreeMap::from_iter(fields).into_iter().map(|(at, it)| (table.columns[at], it)).unzip();
    let relation = Relation { columns, schema: Schema::new(fields).into(), ..table };
    Ok((relation, parts))
}
