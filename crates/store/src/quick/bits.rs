//! Parquet's encodings of small integers: runs, packed bits and deltas.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use bitpacking::{BitPacker, BitPacker1x};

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

/// `RLE` for the definition levels of a top-level column.
pub(super) fn flags(out: &mut Vec<u8>, flags: &BooleanBuffer) {
    let words = flags.bit_chunks().iter_padded().flat_map(|it| [it as u32, (it >> 32) as u32]);
    let words: Vec<_> = words.take(flags.len().div_ceil(GROUP)).collect();
    let same = words.iter().map(|&word| matches!(word, 0 | u32::MAX).then_some(word & 1));
    after_its_length(out, |out| {
        hybrid(out, &same.collect::<Vec<_>>(), flags.len(), 1, |out, rows| {
            let bytes = words[rows.start / GROUP..].iter().flat_map(|word| word.to_le_bytes());
            out.extend(bytes.take(rows.len().div_ceil(8)));
        });
    });
}

/// `RLE` for levels up to `greatest`. Those that can only be 0 are not written.
pub(super) fn levels(out: &mut Vec<u8>, levels: &[u32], greatest: i16) {
    if greatest > 0 {
        after_its_length(out, |out| runs(out, levels, width(greatest as u64)));
    }
}

fn after_its_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// `RLE_DICTIONARY`, for a dictionary of this many entries.
pub(super) fn indices(out: &mut Vec<u8>, indices: &[u32], entries: usize) {
    let width = width(entries.saturating_sub(1) as u64).max(1);
    out.push(width as u8);
    runs(out, indices, width);
}

fn runs(out: &mut Vec<u8>, values: &[u32], width: u32) {
    let same = values.chunks(GROUP).map(|group| {
        (group.iter().fold(0, |differ, value| differ | value ^ group[0]) == 0).then_some(group[0])
    });
    hybrid(out, &same.collect::<Vec<_>>(), values.len(), width, |out, rows| {
        let padded = rows.len().next_multiple_of(8);
        pack(out, &values[rows], padded, width);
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
            let (mut above, mut all) = ([0; DELTA_MINIBLOCK], 0);
            for (above, delta) in above.iter_mut().zip(miniblock) {
                let value = delta.wrapping_sub(least) as u64;
                (*above, all) = (value as u32, all | value);
            }
            if width(all) > WIDEST_DELTA {
                out.truncate(start);
                return false;
            }
            out[widths + at] = width(all) as u8;
            pack(out, &above, DELTA_MINIBLOCK, width(all));
        }
    }
    true
}

/// Packs values of `width` bits, and zeros after them up to `count`, which is a multiple of eight.
fn pack(out: &mut Vec<u8>, values: &[u32], count: usize, width: u32) {
    const BLOCK: usize = BitPacker1x::BLOCK_LEN;
    let (start, bytes) = (out.len(), |count: usize| count / 8 * width as usize);
    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    out.resize(start + bytes(count.next_multiple_of(BLOCK)), 0);
    for (at, block) in blocks.iter().chain([&last]).take(count.div_ceil(BLOCK)).enumerate() {
        BitPacker1x.compress(block, &mut out[start + bytes(at * BLOCK)..], width as u8);
    }
    out.truncate(start + bytes(count));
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
