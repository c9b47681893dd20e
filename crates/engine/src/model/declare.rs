//! Every table that a project names, with its flags and checks.

use std::collections::{HashMap, HashSet};

use tablegate_append::Role;
use tablegate_core::{Error, Mode};
use tablegate_metaflags::{Flags, Kind};
use tablegate_operators::{DataQuality, Operator};
use tablegate_yaml::YamlPath;

use super::DeclaredTable;
use super::build::Builder;
use crate::model::write_mode::WriteMode;
use crate::project::{Batching, Function, Origin, Table};

impl<'a> Builder<'a> {
    /// Names every table, so that queries can be read in any order.
    pub(super) fn declare_all(&mut self) {
        let project = self.model.project;
        if let Some(alerts) = &project.alerts {
            self.keep(&project.modules[0].yaml_path.key("alerts"), alerts.validate());
        }
        let is_note = |table: &Table| matches!(table.origin, Origin::Elsewhere);
        for (module, table) in self.written_tables().filter(|(_, table)| !is_note(table)) {
            self.declare(&table.name, &table.flags, module, &table.yaml_path);
            self.annotate(table);
        }
        for (at, module) in project.modules.iter().enumerate() {
            if let Some(owner) = &module.owner {
                self.keep(
                    &module.yaml_path.key("owner"),
                    tablegate_metaflags::validate_owner(owner),
                );
            }
            module.functions.iter().for_each(|function| self.declare_outputs(function, at));
        }
        let mut seen = HashSet::new();
        let (early, late): (Vec<_>, Vec<_>) =
            (self.written_tables().filter(|(_, table)| is_note(table)))
                .partition(|(_, table)| self.model.tables.contains_key(&table.name));
        let mut note = |builder: &mut Self, module: usize, table: &'a Table| {
            if !seen.insert(&table.name) || !builder.model.tables.contains_key(&table.name) {
                builder.declare(&table.name, &table.flags, module, &table.yaml_path);
                if !table.flags.deleted && !table.incomplete {
                    let error = Error::project(format!(
                        "nothing says where the rows of `{}` come from",
                        table.name
                    ));
                    builder.refuse(
                        &table.yaml_path,
                        error.with_help("give it `source`, `stream`, `external` or `sql`"),
                    );
                }
            }
            builder.annotate(table);
        };
        early.into_iter().for_each(|(module, table)| note(self, module, table));
        self.declare_derived();
        late.into_iter().for_each(|(module, table)| note(self, module, table));

        for (name, table) in &self.model.tables {
            if table.flags.owner.is_none() && table.derived_from.is_none() {
                let error = Error::project(format!("the {} `{name}` has no owner", table.kind))
                    .with_help(
                        "set `owner` to an email address, on it or in the file that declares it",
                    );
                self.errors.push(error.at(table.yaml_path.place()));
            }
        }
    }

    fn declare(&mut self, name: &str, flags: &Flags, module: usize, yaml_path: &YamlPath) -> bool {
        if let Some(first) = self.model.tables.get(name) {
            let place = first.yaml_path.place().map(|place| format!(", first at {place}"));
            let error = Error::project(format!(
                "the table `{name}` is declared twice{}",
                place.unwrap_or_default()
            ));
            self.refuse(yaml_path, error.with_help("give one of them another name").about(name));
            return false;
        }
        if name.trim().is_empty() {
            self.refuse(yaml_path, Error::project("a table needs a name"));
        }
        let declared = DeclaredTable {
            kind: Kind::Table,
            flags: self.with_owner(flags, module),
            columns: &[],
            extractors: &[],
            checks: Vec::new(),
            bad_record_threshold: None,
            has_origin: false,
            role: Role::Own,
            derived_from: None,
            derived: Vec::new(),
            write_mode: WriteMode::default(),
            batching: Batching::default(),
            step: None,
            module,
            yaml_path: yaml_path.clone(),
        };
        self.model.tables.insert(name.to_owned(), declared).is_none()
    }

    pub(super) fn with_owner(&self, flags: &Flags, module: usize) -> Flags {
        let mut flags = flags.clone();
        flags.owner = flags.owner.or_else(|| self.model.project.modules[module].owner.clone());
        flags
    }

    fn declare_outputs(&mut self, function: &Function, module: usize) {
        let nowhere = YamlPath::default();
        self.keep(&nowhere, function.flags.validate());
        for output in &function.outputs {
            self.declare(output, &function.flags, module, &nowhere);
        }
        for check in &function.checks {
            let (name, table) = (&function.name, check.table());
            let outputs = function.outputs.iter().map(String::as_str);
            if !outputs.clone().any(|output| output == table) {
                let error = Error::project(format!(
                    "`{name}` has a check on `{table}`, which it does not output"
                ));
                self.refuse(&nowhere, error.with_nearest(table, outputs));
            } else {
                self.keep(&nowhere, check.validate());
                if check.operators().iter().any(Operator::needs_files) {
                    self.refuse(&nowhere, has_no_files(table));
                }
                self.model.tables[table].checks.push(check.clone());
            }
        }
    }

    fn declare_derived(&mut self) {
        let files = self
            .written_tables()
            .filter_map(|(_, table)| Some((&table.name, table.origin.files()?)));
        let files: HashMap<_, _> = files.collect();
        for at in 0..self.model.tables.len() {
            let Some((name, table)) = self.model.tables.get_index(at) else { continue };
            let of_operators =
                table.checks.iter().flat_map(DataQuality::operators).filter_map(|operator| {
                    let role = match operator {
                        Operator::Filter(_) => Role::Quarantine,
                        Operator::Summary(_) => Role::Summary,
                        _ => Role::Copy,
                    };
                    Some((operator.derived_table(name)?, role, operator.mode()))
                });
            let mut derived: Vec<_> = of_operators.collect();
            if let Some(source) = files.get(name) {
                derived.extend(
                    source.bad_record_table().map(|it| (it.to_owned(), Role::BadRecords, None)),
                );
                // A bad file is tried again at each run, so the list is of those that are bad now.
                derived.extend(
                    source
                        .bad_file_table()
                        .map(|it| (it.to_owned(), Role::BadFiles, Some(Mode::Replace))),
                );
            }
            let (parent, module, yaml_path, own_mode) =
                (name.clone(), table.module, table.yaml_path.clone(), table.write_mode.mode);
            let mut flags = Flags::default();
            flags.deleted = table.flags.deleted;
            for (name, role, mode) in derived {
                if self.declare(&name, &flags, module, &yaml_path) {
                    let table = &mut self.model.tables[&name];
                    (table.flags.owner, table.derived_from) = (None, Some(parent.clone()));
                    (table.role, table.write_mode.mode) = (role, mode.unwrap_or(own_mode));
                    self.model.tables[at].derived.push(name);
                }
            }
        }
    }

    /// Adds what a `Table` says to the table of its name.
    fn annotate(&mut self, table: &'a Table) {
        self.check_parts(table);
        let before = self.errors.len();
        let check = self.check_of(table);
        if table.incomplete || self.errors.len() > before {
            self.wrong.insert(&table.name);
        }
        let declared = &mut self.model.tables[&table.name];
        let (flags, given) = (&mut declared.flags, &table.flags);
        flags.owner = given.owner.clone().or(flags.owner.take());
        flags.description = given.description.clone().or(flags.description.take());
        flags.tags.extend(given.tags.iter().cloned());
        flags.tags.sort();
        flags.tags.dedup();
        flags.deprecated |= given.deprecated;
        // Flags and rules may be added to a table that is declared elsewhere, and take nothing from it.
        let is_addition = declared.has_origin;
        if is_addition
            && (table.mode.is_some() || !declared.columns.is_empty() && !table.columns.is_empty())
        {
            let error = Error::project(format!(
                "the `columns` or the `mode` of `{}` are declared twice",
                table.name
            ));
            return self.refuse(&table.yaml_path, error.with_help("keep them beside its source"));
        }
        declared.has_origin |= !matches!(table.origin, Origin::Elsewhere);
        if declared.columns.is_empty() {
            declared.columns = &table.columns;
        }
        if !is_addition {
            declared.yaml_path = table.yaml_path.clone();
        }
        if let Origin::Features { extractors, .. } = &table.origin {
            declared.kind = Kind::Featureset;
            declared.extractors = extractors;
        }
        let has_own_rows = declared.derived_from.is_none();
        if given.deleted && !flags.deleted {
            let error =
                Error::project(format!("`{}` is deleted, and is still written", table.name));
            self.refuse(
                &table.yaml_path,
                error.with_help("remove the operator or function that writes it"),
            );
        } else if is_addition {
            declared.checks.extend(check);
        } else if has_own_rows {
            declared.checks.extend(check);
            declared.bad_record_threshold =
                table.origin.files().and_then(|it| it.bad_record_threshold());
            (declared.write_mode, declared.batching) =
                (WriteMode::of(table), table.batching.unwrap_or_default());
        } else if check.is_some()
            || table.columns.iter().any(|c| c.data_type.is_some() || c.flags.deleted)
        {
            let error = Error::project(format!(
                "an operator writes `{}`, so it takes flags and expectations only",
                table.name
            ));
            self.refuse(
                &table.yaml_path,
                error.with_help("read it in a table of its own, with `sql`"),
            );
        }
    }

    fn check_of(&mut self, table: &Table) -> Option<DataQuality> {
        if table.classifiers.is_empty() && table.operators.is_empty() {
            return None;
        }
        let before = self.errors.len();
        let mut check = DataQuality::on(&table.name);
        for (classifier, yaml_path) in &table.classifiers {
            self.keep(yaml_path, classifier.validate());
            check = check.classifier(classifier.clone());
        }
        check = table
            .operators
            .iter()
            .fold(check, |check, (operator, _)| check.operator(operator.clone()));
        if table.incomplete {
            return Some(check);
        }
        for (at, (operator, yaml_path)) in table.operators.iter().enumerate() {
            self.keep(yaml_path, check.validate_operator(at));
            if operator.needs_files() && table.origin.files().is_none() {
                self.refuse(yaml_path, has_no_files(&table.name));
            }
            if matches!(table.origin, Origin::External(_)) && operator.changes_table() {
                let error = format!(
                    "`{}` would change `{}`, which is external",
                    operator.name(),
                    table.name
                );
                let help = "use `select`, or make it a `source`, which is copied";
                self.refuse(yaml_path, Error::project(error).with_help(help));
            }
        }
        if self.errors.len() == before {
            self.keep(&table.yaml_path, check.validate());
        }
        Some(check)
    }

    fn check_parts(&mut self, table: &Table) {
        self.keep(&table.yaml_path, table.flags.validate());
        if let Origin::Features { extractors, .. } = &table.origin {
            for extractor in extractors {
                self.keep(&extractor.yaml_path, extractor.flags.validate());
            }
        }
        let mut ids = HashMap::new();
        for column in &table.columns {
            self.keep(&column.yaml_path, column.flags.validate());
            if let Some((id, first)) =
                column.id.and_then(|id| Some((id, ids.insert(id, &column.name)?)))
            {
                let error = Error::project(format!(
                    "`{first}` and `{}` both have the id {id}",
                    column.name
                ));
                self.refuse(
                    &column.yaml_path.key("id"),
                    error.with_help("ids are unique in a featureset"),
                );
            }
        }
    }
}

fn has_no_files(table: &str) -> Error {
    Error::project(format!(
        "the rows of `{table}` do not come from files, so it takes no `per: file`"
    ))
    .with_help("put this `fail` on the table that reads the files")
    .about("per")
}
