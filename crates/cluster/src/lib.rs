//! Runs a Tablegate project on an Apache DataFusion Ballista cluster.
//!
//! A cluster is one [`Scheduler`] and any number of [`Executor`]s, all of this version. A run that
//! is given a [`Cluster`] is their driver: it plans, merges counts and commits, while executors
//! read, judge and write the rows. Use it through the `tablegate` crate and its feature `cluster`.
//!
//! Ballista has no authentication and no encryption. Whoever can reach its ports can read and write
//! what the executors can.

mod address;
mod codec;
mod driver;
mod errors;
mod executor;
mod faithful;
mod gate;
mod job;
mod read;
mod request;
mod scheduler;
mod session;
mod stages;

pub use driver::Cluster;
pub use executor::Executor;
pub use scheduler::Scheduler;
