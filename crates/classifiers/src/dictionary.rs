//! Judges a dictionary's entries once, and its rows by their keys.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use arrow::array::{AnyDictionaryArray, Array, ArrayData, downcast_integer_array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use parking_lot::Mutex;
use tablegate_core::verdict::{NAN, NULL};
use tablegate_core::{Error, Result};

use crate::verdicts::{Form, WRONG};
use crate::{Verdicts, bits};

/// Each thread is part way through one dictionary. The rest is room for those just finished.
static CAPACITY: LazyLock<usize> =
    LazyLock::new(|| 2 * std::thread::available_parallelism().map_or(1, NonZero::get));

/// The dictionaries of one column that were used last, the latest first.
#[derive(Default)]
pub(crate) struct Dictionaries(Mutex<Vec<Arc<Judged>>>);

struct Judged {
    /// Held so that no other dictionary can come to have the same addresses.
    entries: ArrayData,
    codes: ScalarBuffer<u8>,
    shape: Shape,
}

enum Shape {
    Bins,
    /// All entries have this boolean verdict, so the keys need not be read.
    Uniform(u8),
    /// The codes that occur besides pass and fail.
    Mixed(Vec<u8>),
}

impl Dictionaries {
    pub(crate) fn judge(
        &self,
        dictionary: &dyn AnyDictionaryArray,
        null_code: u8,
        judge_entries: impl FnOnce(&dyn Array) -> Result<Verdicts>,
    ) -> Result<Verdicts> {
        let entries = dictionary.values().to_data();
        let judged = match self.recall(&entries) {
            Some(judged) => judged,
            None => self.remember(Judged::new(entries, &judge_entries(dictionary.values())?)),
        };
        let keys = dictionary.keys();
        let nulls = bits::nulls(keys);
        Ok(match &judged.shape {
            Shape::Uniform(code) => Verdicts::uniform(*code, keys.len()).mark(null_code, nulls),
            Shape::Mixed(others) => {
                Verdicts::decode(&gather(keys, &judged.codes)?, others).mark(null_code, nulls)
            }
            Shape::Bins => {
                let mut codes = gather(keys, &judged.codes)?;
                nulls.iter().flat_map(|rows| rows.set_indices()).for_each(|row| codes[row] = NULL);
                Verdicts::bins(codes)
            }
        })
    }

    fn recall(&self, entries: &ArrayData) -> Option<Arc<Judged>> {
        let mut recent = self.0.lock();
        let at = recent.iter().position(|judged| judged.entries.ptr_eq(entries))?;
        recent[..=at].rotate_right(1);
        recent.first().cloned()
    }

    fn remember(&self, judged: Judged) -> Arc<Judged> {
        let judged = Arc::new(judged);
        let mut recent = self.0.lock();
        recent.truncate(*CAPACITY - 1);
        recent.insert(0, Arc::clone(&judged));
        judged
    }
}

impl Judged {
    fn new(entries: ArrayData, verdicts: &Verdicts) -> Self {
        let codes = verdicts.coded(WRONG);
        let shape = match (&verdicts.0, codes.first()) {
            (Form::Bins(..), _) => Shape::Bins,
            (_, Some(&first)) if codes.iter().all(|&code| code == first) => Shape::Uniform(first),
            _ => {
                Shape::Mixed([NULL, NAN, WRONG].into_iter().filter(|c| codes.contains(c)).collect())
            }
        };
        Self { entries, codes, shape }
    }
}

/// The code of each key's entry. The slot of a null key may hold any number.
fn gather(keys: &dyn Array, codes: &[u8]) -> Result<Vec<u8>> {
    let code = |at: usize| codes.get(at).copied().unwrap_or(NULL);
    downcast_integer_array!(
        keys => Ok(keys.values().iter().map(|key| code(key.as_usize())).collect()),
        other => Err(Error::compute(format!("a dictionary cannot have keys of type {other}")))
    )
}
