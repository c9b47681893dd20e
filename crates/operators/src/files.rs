//! Thresholds applied to each input file by itself.

use tablegate_core::{Code, Result, Threshold, Warning, counted};

use crate::gate::Selection;
use crate::offences::Cause;
use crate::tally::Examples;
use crate::{Gate, Gated, Operator, Per, Tally};

impl Gate {
    /// Applies each percent threshold to the tally of each file, and adds what it finds to the
    /// result of the whole table, if that passed. A file that reaches one is a failure under [`Per::File`], and
    /// otherwise a warning with the code `diluted`.
    pub fn assess_files(&self, files: &[(&str, &Tally)], whole: &mut Gated) -> Result<()> {
        if !whole.passed() {
            return Ok(());
        }
        for (at, selection, threshold) in self.percent_thresholds() {
            let reaches = |tally: &Tally| threshold.is_reached(tally.selected(at), tally.rows_in);
            let mut reaching = files.iter().filter(|(_, tally)| reaches(tally));
            let Some(&(file, tally)) = reaching.next() else { continue };
            let others = match reaching.count() {
                0 => String::new(),
                others => format!(", as it does in {}", counted(others, "other file")),
            };
            let found = selection.reached(tally.selected(at), tally.rows_in, threshold);
            let message = format!("in {file} alone, {found}{others}");
            whole.causes.push((Cause::Selection(at), None));
            if matches!(&selection.operator, Operator::Fail(fail) if fail.per == Per::File) {
                let none = Examples::default();
                let examples = tally.selections.get(at).map_or(&none, |(_, examples)| examples);
                let counts = self.assess_without_thresholds(tally)?.report;
                whole.report.failures.push(self.failure_of(selection, message, &counts, examples));
            } else {
                let message = format!("{message}; it passes only beside other rows");
                let warning = Warning::coded(Code::Diluted, message).settled_by("per");
                whole.warnings.push(warning.on_table(self.table()));
            }
        }
        Ok(())
    }

    /// Whether it has a percent threshold, which other rows can water down.
    pub fn can_be_diluted(&self) -> bool {
        self.percent_thresholds().next().is_some()
    }

    /// The Fail operators that other rows can dilute, with their positions among the selections.
    /// A threshold of rows that one file reaches is reached by the whole table too.
    pub(crate) fn percent_thresholds(
        &self,
    ) -> impl Iterator<Item = (usize, &Selection, Threshold)> {
        self.selections.iter().enumerate().filter_map(|(at, selection)| {
            let threshold = selection.operator.threshold()?;
            matches!(threshold, Threshold::Percent(_)).then_some((at, selection, threshold))
        })
    }
}
