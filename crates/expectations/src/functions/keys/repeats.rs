//! Finds the repeats among keys that are in buckets.

use std::hash::Hash;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::buffer::Buffer;
use foldhash::HashSet;
use tablegate_runtime::parallel;

use super::buckets::{BUCKETS, byte_keys, integers};
use super::encoding::hash;
use crate::functions::offenders::Smallest;

/// Fewer keys than this do not pay for a thread.
pub(super) const KEYS_PER_THREAD: usize = 1 << 14;
/// With this many bits of the sieve for each key, about one key in as many is a suspect.
const SIEVE_BITS: usize = 16;

/// How many distinct keys there are, and the smallest of those that repeat.
#[derive(Debug, Default)]
pub(super) struct Repeats {
    pub(super) distinct: u64,
    pub(super) integers: Smallest<u64>,
    pub(super) bytes: Smallest<Vec<u8>>,
}

impl Repeats {
    /// Examines buckets that hold about `keys` keys in all, on at most so many threads.
    pub(super) fn find(
        buckets: &[Vec<Buffer>],
        keys: usize,
        integer: bool,
        threads: usize,
    ) -> Self {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut found, mut sieve) = (Self::default(), Sieve::new(keys / BUCKETS));
            while let Some(chunks) = buckets.get(next.fetch_add(1, Ordering::Relaxed)) {
                found.distinct += match integer {
                    true => sieve.distinct(|| integers(chunks), |key| found.integers.offer(&key)),
                    false => sieve.distinct(|| byte_keys(chunks), |key| found.bytes.offer(key)),
                };
            }
            found
        };
        let threads = threads.min(keys / KEYS_PER_THREAD).max(1);
        let mut all = Self::default();
        for found in parallel::map(0..threads, threads, |_| work()) {
            all.distinct += found.distinct;
            found.integers.0.iter().for_each(|key| all.integers.offer(key));
            found.bytes.0.iter().for_each(|key| all.bytes.offer(&key[..]));
        }
        all
    }
}

/// Two bits for each of many hashes: whether a key has it, and whether another has it too. A key
/// that is alone with its hash cannot repeat, so only the few others need a hash table.
pub(super) struct Sieve(Vec<[u64; 2]>);

impl Sieve {
    pub(super) fn new(keys: usize) -> Self {
        Self(vec![[0; 2]; (keys * SIEVE_BITS / 64).next_power_of_two()])
    }

    /// How many distinct keys there are. `repeated` is given each key that an earlier one equals.
    pub(super) fn distinct<I: Iterator<Item: Copy + Eq + Hash>>(
        &mut self,
        keys: impl Fn() -> I,
        mut repeated: impl FnMut(I::Item),
    ) -> u64 {
        let words = &mut self.0[..];
        let last = words.len() - 1;
        let place = |key: I::Item| {
            let hash = hash(key);
            ((hash / 64) as usize & last, 1 << (hash % 64))
        };
        words.fill([0; 2]);
        keys().map(place).for_each(|(word, bit)| {
            let [once, twice] = &mut words[word];
            *twice |= *once & bit;
            *once |= bit;
        });
        let (mut suspects, mut alone) = (HashSet::default(), 0);
        keys().for_each(|key| {
            let (word, bit) = place(key);
            if words[word][1] & bit == 0 {
                alone += 1;
            } else if !suspects.insert(key) {
                repeated(key);
            }
        });
        alone + suspects.len() as u64
    }
}
