//! Whether a table is replaced or appended to, and the settings that go with that.

use tablegate_core::{Error, Mode};

use super::build::Builder;
use super::{Step, Work};
use crate::OnRejected;
use crate::project::{Input, OnSchemaChange, Origin, Table};

#[derive(Debug, Clone, Default)]
pub(crate) struct WriteMode {
    pub(crate) mode: Mode,
    /// The input of which its query sees only the rows that are new to it.
    pub(crate) incremental: Option<String>,
    pub(crate) replace_by: Vec<String>,
    pub(crate) may_lose_columns: bool,
    /// A rejected update leaves the committed rows of its key in place.
    pub(crate) keeps_old: bool,
}

impl WriteMode {
    pub(super) fn of(table: &Table) -> Self {
        let is_stream = matches!(table.origin, Origin::Folder(_) | Origin::Publisher(_));
        Self {
            mode: table.mode.unwrap_or(if is_stream { Mode::Append } else { Mode::Replace }),
            incremental: table.incremental.clone(),
            replace_by: table.replace_by.clone(),
            may_lose_columns: table.on_schema_change == Some(OnSchemaChange::Allow),
            keeps_old: table.on_rejected == Some(OnRejected::KeepOld),
        }
    }

    /// Whether its query is computed again for the groups in which its input has changed.
    pub(crate) fn follows_groups(&self) -> bool {
        self.incremental.is_some() && !self.replace_by.is_empty()
    }

    pub(crate) fn appends(&self) -> bool {
        self.mode == Mode::Append
    }
}

/// Refuses each setting that would have no effect, and each way to repeat rows on a rerun.
pub(super) fn check(builder: &mut Builder<'_>) {
    for (_, table) in builder.written_tables().filter(|(_, it)| !it.flags.deleted && !it.incomplete)
    {
        let declared = &builder.model.tables[&table.name];
        let step = declared.step.map(|at| &builder.model.steps[at]);
        let Some(step @ Step { work: Some(work), .. }) = step else { continue };
        let (appends, name) = (declared.write_mode.appends(), &table.name);
        let is_stream = step.is_stream();
        let is_query = matches!(work, Work::Query(_));
        let reads_tables = is_query || !step.inputs.is_empty();
        let (incremental, replaces) = (table.incremental.is_some(), !table.replace_by.is_empty());
        let from_system = matches!(table.origin, Origin::Source(Input::System(_)));
        let bad_files =
            matches!(work, Work::Files { source, .. } if source.bad_file_table().is_some());
        let faults = [
            (
                declared.derived_from.is_some() && table.mode.is_some(),
                "mode",
                "is derived, so its operator sets its `mode`",
            ),
            (
                step.is_external() && table.mode == Some(Mode::Append),
                "mode",
                "is external, so nothing is appended to it",
            ),
            (
                step.is_external() && bad_files,
                "on_bad_file",
                "is external, so none of its files can be left out",
            ),
            (is_stream && !appends, "mode", "is a stream, which always appends"),
            (!is_stream && table.batching.is_some(), "batch", "takes `batch` only with `stream`"),
            (
                !appends && incremental,
                "incremental",
                "takes `incremental` only with `mode: append`",
            ),
            (!appends && replaces, "replace_by", "takes `replace_by` only with `mode: append`"),
            (
                !appends && table.on_schema_change.is_some(),
                "on_schema_change",
                "takes `on_schema_change` only with `mode: append`",
            ),
            (incremental && !is_query, "incremental", "takes `incremental` only with `sql`"),
            (
                replaces && (is_stream || matches!(work, Work::Files { .. })),
                "replace_by",
                "appends each row once, and takes no `replace_by`; see `on_changed_file`",
            ),
            (
                table.on_rejected.is_some() && !replaces,
                "on_rejected",
                "takes `on_rejected` only with `replace_by`",
            ),
            (
                incremental && declared.write_mode.keeps_old,
                "on_rejected",
                "must give the result of its full query, so it cannot keep old rows",
            ),
            (
                appends
                    && table.mode.is_some()
                    && (reads_tables || from_system)
                    && !incremental
                    && !replaces
                    && declared.derived_from.is_none(),
                "mode",
                "would append the same rows again at each run; give it `incremental: TABLE` or `replace_by: [columns]`",
            ),
        ];
        let incremental = table.incremental.as_ref().filter(|_| appends && is_query).map(|input| {
            let found = builder
                .model
                .find(input)
                .ok()
                .filter(|found| step.inputs.iter().any(|it| it == found));
            match found {
                Some(found) if builder.model.tables[found].write_mode.appends() => {
                    Ok(found.to_owned())
                }
                Some(found) => Err(Error::project(format!(
                    "`{found}` is replaced at each run, so none of its rows is new"
                ))
                .with_help("give it `mode: append`, or use `replace_by` here")),
                None => {
                    Err(Error::project(format!("the query of `{name}` does not read `{input}`"))
                        .with_nearest(input, step.inputs.iter().map(String::as_str)))
                }
            }
        });
        for (_, key, fault) in faults.into_iter().filter(|(found, ..)| *found) {
            builder
                .refuse(&table.yaml_path, Error::project(format!("`{name}` {fault}")).about(key));
        }
        builder.model.tables[name].write_mode.incremental =
            incremental.and_then(|found| builder.keep(&table.yaml_path.key("incremental"), found));
    }
}
