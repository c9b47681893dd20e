//! The accumulator behind `tg_repeats` and `tg_key_set`.

use std::mem::take;
use std::sync::Arc;
use std::thread::available_parallelism;

use datafusion::arrow::array::{ArrayRef, AsArray, UInt64Array};
use datafusion::arrow::datatypes::{DataType, UInt64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Accumulator;

use super::SPARSEST;
use super::bitmap::Bitmap;
use super::buckets::{Buckets, integers};
use super::encoding::{Encoding, Keys, nulls};
use super::repeats::Repeats;
use super::set::KeySet;
use crate::functions::Offenders;
use crate::functions::aggregate::{list, partials};
use crate::functions::offenders::Smallest;

/// The counters and the bitmap's base; its words; and the buckets' two arrays.
pub(super) const STATE: &[DataType] =
    &[DataType::UInt64, DataType::UInt64, DataType::UInt8, DataType::BinaryView];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Repeats,
    Set,
}

/// Keys go to buckets as they come. Integers move to a bitmap once that is the smaller, so the
/// choice follows the keys themselves and needs no statistics.
#[derive(Debug)]
pub(super) struct Gatherer {
    goal: Goal,
    encoding: Encoding,
    /// The rows that had a key.
    rows: u64,
    /// These enclose every integer key and every bitmap.
    low: u64,
    high: u64,
    bitmap: Bitmap,
    /// Keys within the bitmap that are not in it yet, by its sections.
    waiting: Vec<Vec<u32>>,
    /// The bitmaps of partial states.
    others: Vec<Bitmap>,
    /// How many states were merged. The threads that made them are idle by the end.
    partials: usize,
    buckets: Buckets,
    repeated: Smallest<u64>,
}

impl Gatherer {
    pub(super) fn new(types: &[DataType], goal: Goal) -> Result<Self> {
        Ok(Self {
            goal,
            encoding: Encoding::new(types)?,
            rows: 0,
            low: u64::MAX,
            high: 0,
            bitmap: Bitmap::default(),
            waiting: Vec::new(),
            others: Vec::new(),
            partials: 0,
            buckets: Buckets::default(),
            repeated: Smallest::default(),
        })
    }

    fn enclose(&mut self, low: u64, high: u64) {
        (self.low, self.high) = (self.low.min(low), self.high.max(high));
    }

    fn is_dense(&self) -> bool {
        self.low <= self.high && (self.high - self.low) / SPARSEST <= self.rows
    }

    fn add_integers(&mut self, keys: &[u64]) {
        let outside;
        let mut keys = keys;
        if !self.bitmap.words.is_empty() {
            outside = self.bitmap.insert_soon(keys, &mut self.waiting, &mut self.repeated);
            keys = &outside;
        }
        for &key in keys {
            self.enclose(key, key);
            self.buckets.push_integer(key);
        }
    }

    fn catch_up(&mut self) {
        for (section, mut keys) in take(&mut self.waiting).into_iter().enumerate() {
            self.bitmap.insert_section(section, &mut keys, &mut self.repeated);
        }
    }

    /// Moves every key to one bitmap, with room for so many more on each side.
    fn consolidate(&mut self, margin: u64) {
        self.catch_up();
        let mut all =
            Bitmap::covering(self.low.saturating_sub(margin), self.high.saturating_add(margin));
        for bitmap in take(&mut self.others).iter().chain([&self.bitmap]) {
            all.absorb(bitmap, &mut self.repeated);
        }
        for chunks in self.buckets.drain() {
            all.insert(integers(&chunks), &mut self.repeated);
        }
        (self.low, self.high) = all.range().unwrap_or_default();
        self.bitmap = all;
    }

    /// Leaves the keys all in the bitmap or all in the buckets.
    fn settle(&mut self) {
        self.catch_up();
        if self.is_dense() {
            return self.consolidate(0);
        }
        for bitmap in take(&mut self.others).into_iter().chain([take(&mut self.bitmap)]) {
            bitmap.keys().for_each(|key| self.buckets.push_integer(key));
        }
    }

    fn repeats(&mut self) -> Result<Offenders> {
        let buckets: Vec<_> = self.buckets.drain().collect();
        let threads = available_parallelism().map_or(1, usize::from).min(self.partials);
        let in_buckets = if self.bitmap.words.is_empty() { self.rows as usize } else { 0 };
        let found = Repeats::find(&buckets, in_buckets, self.encoding.is_integer(), threads);
        found.integers.0.iter().for_each(|key| self.repeated.offer(key));
        let examples = self.encoding.show(&self.repeated.0, &found.bytes.0)?;
        Ok(Offenders { rows: self.rows - self.bitmap.len() - found.distinct, examples })
    }
}

impl Accumulator for Gatherer {
    fn update_batch(&mut self, parts: &[ArrayRef]) -> Result<()> {
        let keys = self.encoding.encode(parts)?;
        let runs =
            nulls(parts).map_or(vec![(0, parts[0].len())], |nulls| nulls.valid_slices().collect());
        for (from, to) in runs {
            self.rows += (to - from) as u64;
            match &keys {
                Keys::Integers(keys) => self.add_integers(&keys[from..to]),
                Keys::Bytes(keys) => {
                    (from..to).for_each(|row| self.buckets.push_bytes(keys.value(row)))
                }
            }
        }
        if self.buckets.bytes > 0 && self.is_dense() {
            // With a margin, keys that come in order move only now and then.
            self.consolidate((self.high - self.low) / 4);
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.catch_up();
        // A repeated key is in the bitmap too, so whoever merges will find it twice again.
        take(&mut self.repeated).0.into_iter().for_each(|key| self.buckets.push_integer(key));
        let Bitmap { base, words } = take(&mut self.bitmap);
        let numbers = [vec![self.rows, self.low, self.high, base], words];
        let numbers = numbers.map(|numbers| Arc::new(UInt64Array::from(numbers)) as ArrayRef);
        Ok(numbers.into_iter().chain(self.buckets.export()?).map(list).collect())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for [counters, words, buckets, chunks] in partials(states)? {
            if let [rows, low, high, base] = counters.as_primitive::<UInt64Type>().values()[..] {
                self.rows += rows;
                self.partials += 1;
                self.enclose(low, high);
                self.others.push(Bitmap {
                    base,
                    words: words.as_primitive::<UInt64Type>().values().to_vec(),
                });
                self.buckets.import(&buckets, &chunks);
            }
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.settle();
        Ok(match self.goal {
            Goal::Repeats => self.repeats()?.into_scalar(),
            Goal::Set => {
                let (bitmap, integer) = (take(&mut self.bitmap), self.encoding.is_integer());
                KeySet::build(bitmap, &mut self.buckets, self.rows as usize, integer)
            }
        })
    }

    /// Includes what `evaluate` will need, since the pool is not asked again then.
    fn size(&self) -> usize {
        let words: usize = self.others.iter().chain([&self.bitmap]).map(|b| b.words.len()).sum();
        let finishing = match self.goal {
            _ if self.is_dense() => (self.high - self.low) as usize / 8,
            Goal::Set => self.rows as usize * 32,
            Goal::Repeats if words > 0 => self.rows as usize * 8,
            Goal::Repeats => 0,
        };
        let waiting: usize = self.waiting.iter().map(|keys| keys.capacity() * 4).sum();
        size_of::<Self>() + words * 8 + waiting + self.buckets.bytes + finishing
    }
}
