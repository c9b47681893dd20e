//! Parquet's encodings of small integers: runs, packed bits and deltas.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

/// Runs are looked for in whole groups of values, which costs no branch for each value.
const GROUP: usize = 32;
const DELTA_BLOCK: usize = 256;
const DELTA_MINIBLOCK: usize = 64;
/// Parquet allows wider deltas, and fastparquet reads them as other numbers.
const WIDEST_DELTA: u32 = 28;

pub(super) fn width(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

/// `PLAIN` for booleans.
pub(super) fn booleans(out: &mut Vec<u8>, values: &BooleanBuffer) {
    let bytes = values.bit_chunks().iter_padded().flat_map(u64::to_le_bytes);
    out.extend(bytes.take(values.len().div_ceil(8)));
}

/// `RLE` for definition levels, which has its length in front.
pub(super) fn flags(out: &mut Vec<u8>, flags: &BooleanBuffer) {
    let words = flags.bit_chunks().iter_padded().flat_map(|it| [it as u32, (it >> 32) as u32]);
    let words: Vec<_> = words.take(flags.len().div_ceil(GROUP)).collect();
    let same = words.iter().map(|&word| matches!(word, 0 | u32::MAX).then_some(word & 1));
    let start = out.len();
    out.extend([0; 4]);
    hybrid(out, &same.collect::<Vec<_>>(), flags.len(), 1, |out, rows| {
        let bytes = words[rows.start / GROUP..].iter().flat_map(|word| word.to_le_bytes());
        out.extend(bytes.take(rows.len().div_ceil(8)));
    });
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// `RLE_DICTIONARY`, for a dictionary of this many entries.
pub(super) fn indices(out: &mut Vec<u8>, indices: &[u32], entries: usize) {
    let width = width(entries.saturating_sub(1) as u64).max(1);
    let same = indices.chunks(GROUP).map(|group| {
        (group.iter().fold(0, |differ, index| differ | index ^ group[0]) == 0).then_some(group[0])
    });
    out.push(width as u8);
    hybrid(out, &same.collect::<Vec<_>>(), indices.len(), width, |out, rows| {
        let padded = rows.len().next_multiple_of(8);
        pack(out, indices[rows].iter().map(|&index| index.into()), padded, width);
    });
}

/// `same` has the value of each group that holds only one. `packed` writes the other rows.
fn hybrid(
    out: &mut Vec<u8>,
    same: &[Option<u32>],
    count: usize,
    width: u32,
    packed: impl Fn(&mut Vec<u8>, Range<usize>),
) {
    let mut start = 0;
    for run in same.chunk_by(PartialEq::eq) {
        let rows = start..count.min(start + run.len() * GROUP);
        start = rows.end;
        if let Some(value) = run[0] {
            varint(out, (rows.len() as u64) << 1);
            out.extend(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
        } else {
            varint(out, (rows.len().div_ceil(8) as u64) << 1 | 1);
            packed(out, rows);
        }
    }
}

/// `DELTA_BINARY_PACKED`. Differences wrap at the physical type's `bits`, as readers expect.
///
/// Gives `false` and writes nothing if there is no difference to pack, or one is too wide.
pub(super) fn deltas(out: &mut Vec<u8>, values: &[i64], bits: u32) -> bool {
    const MINIBLOCKS: usize = DELTA_BLOCK / DELTA_MINIBLOCK;
    let [first, later @ ..] = values else { return false };
    if later.is_empty() {
        return false;
    }
    let start = out.len();
    [DELTA_BLOCK, MINIBLOCKS, values.len()].into_iter().for_each(|it| varint(out, it as u64));
    zigzag(out, *first);
    let unused = i64::BITS - bits;
    let mut buffer = [0; DELTA_BLOCK];
    for (after, before) in later.chunks(DELTA_BLOCK).zip(values.chunks(DELTA_BLOCK)) {
        let (block, mut least) = (&mut buffer[..after.len()], i64::MAX);
        for ((delta, after), before) in block.iter_mut().zip(after).zip(before) {
            *delta = after.wrapping_sub(*before) << unused >> unused;
            least = least.min(*delta);
        }
        zigzag(out, least);
        let widths = out.len();
        out.extend([0; MINIBLOCKS]);
        for (at, miniblock) in block.chunks(DELTA_MINIBLOCK).enumerate() {
            let above = miniblock.iter().map(|delta| delta.wrapping_sub(least) as u64);
            let width = width(above.clone().fold(0, |all, value| all | value));
            if width > WIDEST_DELTA {
                out.truncate(start);
                return false;
            }
            out[widths + at] = width as u8;
            pack(out, above, DELTA_MINIBLOCK, width);
        }
    }
    true
}

/// Packs values of `width` bits, which is at most 32, and zeros after them up to `count`, a multiple of eight.
#[inline]
fn pack(out: &mut Vec<u8>, values: impl Iterator<Item = u64>, count: usize, width: u32) {
    let start = out.len();
    let end = start + count / 8 * width as usize;
    out.resize(end + 8, 0);
    let (bytes, mut at, mut word, mut used) = (&mut out[start..], 0, 0_u64, 0);
    // Whole words are stored each time, so that there is no branch on whether one is full.
    values.for_each(|value| {
        word |= value << used;
        used += width;
        bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (at, word, used) = (at + used as usize / 8, word >> (used & !7), used & 7);
    });
    out.truncate(end);
}

fn zigzag(out: &mut Vec<u8>, value: i64) {
    varint(out, (value << 1 ^ value >> 63) as u64);
}

fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
