//! A set of keys as one Arrow value, in which keys are looked up without unpacking it.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, StructArray, UInt8Array, UInt64Array,
};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Fields, UInt8Type, UInt64Type};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::bitmap::{Bitmap, position};
use super::buckets::{Buckets, append_key, byte_keys, integers, split_key};
use super::encoding::{Encoding, Keys, hash, nulls};
use crate::functions::aggregate::{list_array, list_type};
use crate::functions::scalar::per_entry;

/// In the slot of a key of bytes, these bits hold one more than its place in the heap. The others
/// hold some of its hash.
const PLACE: u64 = (1 << 40) - 1;

/// A bitmap, and a hash table with linear probing in which 0 is an empty slot.
pub(super) struct KeySet {
    base: u64,
    words: ScalarBuffer<u64>,
    slots: ScalarBuffer<u64>,
    heap: ScalarBuffer<u8>,
}

/// The hash's high bits choose the slot as they chose the bucket, so a bucket's slots lie together.
#[inline]
fn home(hash: u64, slots: &[u64]) -> usize {
    ((u128::from(hash) * slots.len() as u128) >> 64) as usize
}

/// The slot that holds the key, or else the empty one where it belongs.
#[inline]
fn find(slots: &[u64], hash: u64, holds: impl Fn(u64) -> bool) -> usize {
    let mut at = home(hash, slots);
    while slots[at] != 0 && !holds(slots[at]) {
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    }
    at
}

#[inline]
fn tag(hash: u64) -> u64 {
    hash << 40
}

#[inline]
fn stored(heap: &[u8], slot: u64) -> Option<&[u8]> {
    Some(split_key(heap.get(((slot & PLACE) as usize).checked_sub(1)?..)?)?.0)
}

#[inline]
fn find_bytes(slots: &[u64], heap: &[u8], hash: u64, key: &[u8]) -> usize {
    find(slots, hash, |slot| slot & !PLACE == tag(hash) && stored(heap, slot) == Some(key))
}

impl KeySet {
    fn fields() -> Fields {
        let list = |name, item| Field::new(name, list_type(item), false);
        let [base, words, slots] =
            ["base", "words", "slots"].map(|name| list(name, DataType::UInt64));
        vec![base, words, slots, list("heap", DataType::UInt8)].into()
    }

    pub(super) fn data_type() -> DataType {
        DataType::Struct(Self::fields())
    }

    /// One of the bitmap and the buckets is empty.
    pub(super) fn build(
        mut bitmap: Bitmap,
        buckets: &mut Buckets,
        rows: usize,
        integer: bool,
    ) -> ScalarValue {
        let mut slots = vec![0; if buckets.bytes == 0 { 0 } else { rows * 3 + 1 }];
        let mut heap = Vec::with_capacity(if integer { 0 } else { buckets.bytes });
        for chunks in buckets.drain() {
            if integer {
                for key in integers(&chunks) {
                    let at = find(&slots, hash(key), |slot| slot == key);
                    slots[at] = key;
                    if key == 0 {
                        bitmap = Bitmap { base: 0, words: vec![1] };
                    }
                }
            } else {
                for key in byte_keys(&chunks) {
                    let hash = hash(key);
                    let at = find_bytes(&slots, &heap, hash, key);
                    if slots[at] == 0 {
                        slots[at] = tag(hash) | (heap.len() as u64 + 1);
                        append_key(&mut heap, key);
                    }
                }
            }
        }
        let numbers = [vec![bitmap.base], bitmap.words, slots]
            .map(|n| Arc::new(UInt64Array::from(n)) as ArrayRef);
        let lists = numbers.into_iter().chain([Arc::new(UInt8Array::from(heap)) as ArrayRef]);
        let lists = lists.map(|items| Arc::new(list_array(items)) as ArrayRef).collect();
        ScalarValue::Struct(Arc::new(StructArray::new(Self::fields(), lists, None)))
    }

    fn read(set: &ColumnarValue) -> Option<Self> {
        let ColumnarValue::Scalar(ScalarValue::Struct(set)) = set else { return None };
        let list = |at: usize| Some(set.columns().get(at)?.as_list_opt::<i64>()?.value(0));
        let numbers = |at| Some(list(at)?.as_primitive_opt::<UInt64Type>()?.values().clone());
        let heap = list(3)?.as_primitive_opt::<UInt8Type>()?.values().clone();
        Some(Self { base: *numbers(0)?.first()?, words: numbers(1)?, slots: numbers(2)?, heap })
    }

    // The table is larger than the cache. Reading every key's first slot in a loop with no branch
    // lets the processor wait for many at once.
    fn lacks_integers(&self, keys: &[u64]) -> BooleanBuffer {
        let (base, words, slots) = (self.base, &self.words[..], &self.slots[..]);
        let not_in_bitmap = |key| {
            let (word, bit) = position(base, key);
            words.get(word).is_none_or(|word| word & bit == 0)
        };
        if slots.is_empty() {
            let word = |keys: &[u64]| {
                keys.iter().rfold(0, |bits, key| bits << 1 | u64::from(not_in_bitmap(*key)))
            };
            return BooleanBuffer::new(
                keys.chunks(64).map(word).collect::<Vec<u64>>().into(),
                0,
                keys.len(),
            );
        }
        let first: Vec<u64> = keys.iter().map(|key| slots[home(hash(*key), slots)]).collect();
        BooleanBuffer::collect_bool(keys.len(), |row| match keys[row] {
            0 => not_in_bitmap(0),
            key => first[row] != key && slots[find(slots, hash(key), |slot| slot == key)] == 0,
        })
    }

    fn lacks_bytes(&self, keys: &BinaryViewArray) -> BooleanBuffer {
        let (slots, heap) = (&self.slots[..], &self.heap[..]);
        if slots.is_empty() {
            return BooleanBuffer::new_set(keys.len());
        }
        let hashes: Vec<u64> = keys.bytes_iter().map(hash).collect();
        let first: Vec<u64> = hashes.iter().map(|hash| slots[home(*hash, slots)]).collect();
        let first: Vec<Option<&[u8]>> = first.iter().map(|slot| stored(heap, *slot)).collect();
        BooleanBuffer::collect_bool(keys.len(), |row| {
            let key = keys.value(row);
            first[row] != Some(key) && slots[find_bytes(slots, heap, hashes[row], key)] == 0
        })
    }

    fn lacks(&self, parts: &[ArrayRef]) -> Result<ArrayRef> {
        let types: Vec<DataType> = parts.iter().map(|part| part.data_type().clone()).collect();
        let lacks = match Encoding::new(&types)?.encode(parts)? {
            Keys::Integers(keys) => self.lacks_integers(&keys),
            Keys::Bytes(keys) => self.lacks_bytes(&keys),
        };
        Ok(Arc::new(BooleanArray::new(lacks, nulls(parts))))
    }
}

pub(in crate::functions) fn lacks() -> ScalarUDF {
    Lacks(Signature::variadic_any(Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Lacks(Signature);

impl ScalarUDFImpl for Lacks {
    fn name(&self) -> &str {
        "tg_lacks"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        match types {
            [set, _, ..] if *set == KeySet::data_type() => Ok(DataType::Boolean),
            _ => plan_err!("tg_lacks takes the result of tg_key_set, and a key"),
        }
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let set = KeySet::read(&call.args[0])
            .ok_or_else(|| exec_datafusion_err!("tg_lacks needs one set for all rows"))?;
        let parts = call.args[1..].iter().map(|part| part.to_array(call.number_rows));
        Ok(ColumnarValue::Array(match &parts.collect::<Result<Vec<_>>>()?[..] {
            [one] => per_entry(one, |keys| set.lacks(std::slice::from_ref(keys)))?,
            parts => set.lacks(parts)?,
        }))
    }
}
