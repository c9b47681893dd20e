//! The tables that `references` looks in, which a step needs besides its inputs.

use tablegate_core::Error;

use super::build::Builder;

/// Gives each step its targets, and puts a function's output after any other that it looks in.
pub(super) fn add(builder: &mut Builder<'_>) {
    for at in 0..builder.model.steps.len() {
        let (outputs, errors) = (builder.model.steps[at].outputs.clone(), builder.errors.len());
        let (mut targets, mut edges) = (Vec::new(), Vec::new());
        for (reader, table) in outputs.iter().enumerate() {
            let yaml_path = builder.model.tables[table].yaml_path.key("classifiers");
            for name in Vec::from_iter(builder.model.named_targets(table).map(str::to_owned)) {
                let Some(target) = builder.live_table(&format!("`{table}`"), &name, &yaml_path)
                else {
                    continue;
                };
                let maker = builder.model.tables[&target].derived_from.as_ref().unwrap_or(&target);
                match outputs.iter().position(|output| output == maker) {
                    Some(own) if own == reader => {
                        let error = Error::project(format!(
                            "`references` cannot look in `{target}`, whose rows depend on its verdicts"
                        ));
                        let help = "the expectation `foreignkey` can look in its own table";
                        builder.refuse(&yaml_path, error.with_help(help).about(name));
                    }
                    Some(sibling) => edges.push((reader, sibling)),
                    None if targets.contains(&target) => {}
                    None => targets.push(target),
                }
            }
        }
        let order = tablegate_metaflags::order(&outputs, edges);
        let step = &mut builder.model.steps[at];
        match order {
            Ok(order) => step.outputs = order.into_iter().map(|at| outputs[at].clone()).collect(),
            Err(cycle) => builder.errors.push(cycle),
        }
        step.targets = targets;
        step.work.take_if(|_| builder.errors.len() > errors);
    }
}
