//! The functions that generated SQL calls. Their names all begin with `tg_`.
//!
//! None keeps anything between calls, and whatever they find is in their results, so a plan can
//! run wherever they are registered.

mod aggregate;
mod dates;
mod days;
pub(crate) mod keys;
pub(crate) mod library;
mod members;
mod numbers;
mod offenders;
pub(crate) mod path;
mod profile;
mod scalar;
mod text;

use std::sync::{Arc, LazyLock};

use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::prelude::SessionContext;
pub(crate) use offenders::{EXAMPLES, OFFENDERS, Offenders};
pub(crate) use profile::profilers;
pub(crate) use scalar::{Function, Settings, Takes};

/// A view holds this many bytes within itself.
const INLINE: usize = 12;

pub(crate) static SCALARS: LazyLock<Vec<Arc<ScalarUDF>>> = LazyLock::new(|| {
    let both = |function: &'static Function| [false, true].map(|safe| function.udf(safe));
    library::all()
        .flat_map(both)
        .chain([keys::lacks(), path::udf()])
        .chain(members::all())
        .map(Arc::new)
        .collect()
});

pub(crate) static AGGREGATES: LazyLock<Vec<Arc<AggregateUDF>>> = LazyLock::new(|| {
    let all = [&OFFENDERS, &days::ROWS_BY_DAY, &keys::REPEATS, &keys::KEY_SET, &profile::PROFILE];
    all.map(|aggregate| Arc::new(aggregate.udaf())).to_vec()
});

/// Registers the functions that the SQL of [`Suite::explain`](crate::Suite::explain) calls.
///
/// A [`Suite`](crate::Suite) does not need this. It is for running that SQL yourself, and for the
/// other processes of a cluster.
pub fn register_functions(context: &SessionContext) {
    SCALARS.iter().for_each(|function| context.register_udf(ScalarUDF::clone(function)));
    AGGREGATES.iter().for_each(|function| context.register_udaf(AggregateUDF::clone(function)));
}
