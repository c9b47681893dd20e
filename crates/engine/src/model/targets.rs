//! The tables that `references` looks in, which a step needs besides its inputs.

use tablegate_classifiers::Classifier;
use tablegate_core::Error;
use tablegate_operators::DataQuality;

use super::Model;
use super::build::Builder;

impl Model<'_> {
    /// The tables that a table's classifiers name, as they spell them.
    pub(crate) fn named_targets(&self, table: &str) -> impl Iterator<Item = &str> {
        let rules = self.tables[table].checks.iter().flat_map(DataQuality::classifiers);
        rules.filter_map(Classifier::target).map(|(table, _)| table)
    }

    /// The same, as the project spells them.
    pub(crate) fn targets(&self, table: &str) -> impl Iterator<Item = &str> {
        self.named_targets(table).filter_map(|name| self.find(name).ok())
    }
}

impl Builder<'_> {
    /// Gives each step its targets, and puts a function's output after any other that it looks in.
    pub(super) fn add_targets(&mut self) {
        for at in 0..self.model.steps.len() {
            let (outputs, errors) = (self.model.steps[at].outputs.clone(), self.errors.len());
            let (mut targets, mut edges) = (Vec::new(), Vec::new());
            for (reader, table) in outputs.iter().enumerate() {
                let spot = self.model.tables[table].spot.key("classifiers");
                for name in Vec::from_iter(self.model.named_targets(table).map(str::to_owned)) {
                    let Some(target) = self.live_table(&format!("`{table}`"), &name, &spot) else {
                        continue;
                    };
                    let maker = self.model.tables[&target].derived_from.as_ref().unwrap_or(&target);
                    match outputs.iter().position(|output| output == maker) {
                        Some(own) if own == reader => {
                            let error = Error::project(format!(
                                "`references` cannot look in `{target}`, whose rows depend on its verdicts"
                            ));
                            let help = "the expectation `foreignkey` can look in its own table";
                            self.refuse(&spot, error.with_help(help).about(name));
                        }
                        Some(sibling) => edges.push((reader, sibling)),
                        None if targets.contains(&target) => {}
                        None => targets.push(target),
                    }
                }
            }
            let order = tablegate_metaflags::order(&outputs, edges);
            let step = &mut self.model.steps[at];
            match order {
                Ok(order) => {
                    step.outputs = order.into_iter().map(|at| outputs[at].clone()).collect()
                }
                Err(cycle) => self.errors.push(cycle),
            }
            step.targets = targets;
            step.work.take_if(|_| self.errors.len() > errors);
        }
    }
}
