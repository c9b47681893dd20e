use crate::functions::offenders::Smallest;

/// The keys of a section take 256 KiB, which stays in a core's own cache.
const SECTION_KEYS: u64 = 1 << 21;
/// So many keys use each cache line of a section several times over.
const BURST_KEYS: usize = 1 << 15;

/// A set of integers that lie close together.
#[derive(Debug, Default)]
pub(super) struct Bitmap {
    /// The key of the first bit: a multiple of 64.
    pub(super) base: u64,
    pub(super) words: Vec<u64>,
}

/// The word of a key in a bitmap, and its bit there. Keys below the base are past any end.
#[inline]
pub(super) fn position(base: u64, key: u64) -> (usize, u64) {
    ((key.wrapping_sub(base) / 64) as usize, 1 << (key % 64))
}

fn keys_of(first: u64, mut word: u64) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let key = (word != 0).then(|| first + u64::from(word.trailing_zeros()));
        word &= word.wrapping_sub(1);
        key
    })
}

impl Bitmap {
    pub(super) fn covering(low: u64, high: u64) -> Self {
        let base = low - low % 64;
        Self { base, words: vec![0; position(base, high).0 + 1] }
    }

    /// The lowest and the highest key that it has room for.
    pub(super) fn range(&self) -> Option<(u64, u64)> {
        (self.words.len() as u64 * 64).checked_sub(1).map(|last| (self.base, self.base + last))
    }

    /// Returns the keys that it has no room for.
    pub(super) fn insert(
        &mut self,
        keys: impl IntoIterator<Item = u64>,
        repeated: &mut Smallest<u64>,
    ) -> Vec<u64> {
        let (base, words, mut outside) = (self.base, &mut self.words[..], Vec::new());
        for key in keys {
            let (word, bit) = position(base, key);
            match words.get_mut(word) {
                Some(word) if *word & bit == 0 => *word |= bit,
                Some(_) => repeated.offer(&key),
                None => outside.push(key),
            }
        }
        outside
    }

    /// As [`insert`](Self::insert), but keys wait until their section has enough of them.
    pub(super) fn insert_soon(
        &mut self,
        keys: &[u64],
        waiting: &mut Vec<Vec<u32>>,
        repeated: &mut Smallest<u64>,
    ) -> Vec<u64> {
        let (room, mut outside) = (self.words.len() as u64 * 64, Vec::new());
        waiting.resize_with(room.div_ceil(SECTION_KEYS) as usize, Vec::new);
        for &key in keys {
            match key.wrapping_sub(self.base) {
                at if at < room => {
                    waiting[(at / SECTION_KEYS) as usize].push((at % SECTION_KEYS) as u32)
                }
                _ => outside.push(key),
            }
        }
        for (section, keys) in waiting.iter_mut().enumerate() {
            if keys.len() >= BURST_KEYS {
                self.insert_section(section, keys, repeated);
            }
        }
        outside
    }

    /// Takes the keys that wait for one section.
    pub(super) fn insert_section(
        &mut self,
        section: usize,
        keys: &mut Vec<u32>,
        repeated: &mut Smallest<u64>,
    ) {
        let first = self.base + section as u64 * SECTION_KEYS;
        self.insert(keys.drain(..).map(|at| first + u64::from(at)), repeated);
    }

    /// Takes the keys of a bitmap whose range lies within this one's.
    pub(super) fn absorb(&mut self, other: &Self, repeated: &mut Smallest<u64>) {
        let words = self.words.iter_mut().skip(position(self.base, other.base).0);
        for (at, (word, theirs)) in words.zip(&other.words).enumerate() {
            keys_of(other.base + at as u64 * 64, *word & theirs)
                .for_each(|key| repeated.offer(&key));
            *word |= theirs;
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = u64> {
        self.words
            .iter()
            .enumerate()
            .flat_map(|(at, word)| keys_of(self.base + at as u64 * 64, *word))
    }

    pub(super) fn len(&self) -> u64 {
        self.words.iter().map(|word| u64::from(word.count_ones())).sum()
    }
}
