//! What a classifier says of each row of one array.

use arrow::array::{Array, BooleanArray, UInt8Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use tablegate_core::verdict::{FAIL, NAN, NULL, PASS};

use crate::bits::{self, filled, pack, without};

/// Stands for a cell that could not be evaluated, inside this crate. It is stored as [`NULL`].
pub(crate) const WRONG: u8 = 251;

/// The verdict on one row. Collect these to make [`Verdicts`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
pub enum Verdict {
    /// The row breaks the rule.
    Fail = FAIL,
    /// The row keeps the rule.
    Pass = PASS,
    /// The row cannot be evaluated. Its verdict is null, and `on_wrong_value` says what follows.
    WrongValue = WRONG,
    /// A NaN keeps the rule from deciding.
    Nan = NAN,
    /// A null keeps the rule from deciding.
    Null = NULL,
}

impl From<bool> for Verdict {
    fn from(passes: bool) -> Self {
        if passes { Self::Pass } else { Self::Fail }
    }
}

impl FromIterator<Verdict> for Verdicts {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        Self::from_codes(&Vec::from_iter(verdicts.into_iter().map(|verdict| verdict as u8)))
    }
}

/// `true` passes, `false` fails, and null is a null verdict.
impl From<BooleanArray> for Verdicts {
    fn from(pass: BooleanArray) -> Self {
        Self::of(&pass, pass.values().clone())
    }
}

/// The verdict on each row of one array.
#[derive(Debug, Clone)]
pub struct Verdicts(pub(crate) Form);

#[derive(Debug, Clone)]
pub(crate) enum Form {
    Boolean(Bitmaps),
    /// The codes, and which of their nulls could not be evaluated.
    Bins(ScalarBuffer<u8>, Option<BooleanBuffer>),
}

/// No row is in two of `pass`, `nulls` and `nans`; `wrong` lies within `nulls`. A bitmap with no
/// bit set is `None`.
#[derive(Debug, Clone)]
pub(crate) struct Bitmaps {
    pub(crate) pass: BooleanBuffer,
    pub(crate) nulls: Option<BooleanBuffer>,
    pub(crate) nans: Option<BooleanBuffer>,
    pub(crate) wrong: Option<BooleanBuffer>,
}

impl Verdicts {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Boolean(bitmaps) => bitmaps.pass.len(),
            Form::Bins(codes, _) => codes.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows that pass, with the null and NaN verdicts on request. A categorizer fails no row.
    pub fn ok(&self, none_is_ok: bool, nan_is_ok: bool) -> BooleanBuffer {
        let Form::Boolean(Bitmaps { pass, nulls, nans, .. }) = &self.0 else {
            return filled(true, self.len());
        };
        let excused = [nulls.as_ref().filter(|_| none_is_ok), nans.as_ref().filter(|_| nan_is_ok)];
        excused.into_iter().flatten().fold(pass.clone(), |ok, excused| &ok | excused)
    }

    /// The verdicts as they are stored: see [`tablegate_core::verdict`].
    pub fn codes(&self) -> UInt8Array {
        UInt8Array::new(self.coded(NULL), None)
    }

    /// The stored verdicts of these rows alone.
    ///
    /// # Panics
    /// If a row is not below [`len`](Self::len).
    pub fn codes_at(&self, rows: &[u32]) -> UInt8Array {
        let rows = rows.iter().map(|&row| row as usize);
        match &self.0 {
            Form::Bins(codes, _) => UInt8Array::from_iter_values(rows.map(|row| codes[row])),
            Form::Boolean(Bitmaps { pass, nulls, nans, .. }) => {
                UInt8Array::from_iter_values(rows.map(|row| match (nulls, nans) {
                    (Some(nulls), _) if nulls.value(row) => NULL,
                    (_, Some(nans)) if nans.value(row) => NAN,
                    _ => pass.value(row).into(),
                }))
            }
        }
    }

    /// The cells that could not be evaluated, if there are any. Their verdict is null.
    pub fn wrong_values(&self) -> Option<&BooleanBuffer> {
        match &self.0 {
            Form::Boolean(bitmaps) => bitmaps.wrong.as_ref(),
            Form::Bins(_, wrong) => wrong.as_ref(),
        }
    }

    /// Passes the rows of `pass`, but gives the array's nulls a null verdict.
    pub(crate) fn of(array: &dyn Array, pass: BooleanBuffer) -> Self {
        Self::passing(pass).mark(NULL, bits::nulls(array))
    }

    pub(crate) fn passing(pass: BooleanBuffer) -> Self {
        Self(Form::Boolean(Bitmaps { pass, nulls: None, nans: None, wrong: None }))
    }

    pub(crate) fn bins(codes: Vec<u8>) -> Self {
        Self(Form::Bins(codes.into(), None))
    }

    /// One boolean verdict for all rows.
    pub(crate) fn uniform(code: u8, len: usize) -> Self {
        let verdicts = Self::passing(filled(code == PASS, len));
        if code <= PASS { verdicts } else { verdicts.mark(code, Some(filled(true, len))) }
    }

    /// Boolean verdicts from any of their codes.
    pub(crate) fn from_codes(codes: &[u8]) -> Self {
        let are_plain = codes.iter().fold(0, |all, code| all | code) <= PASS;
        Self::decode(codes, if are_plain { &[] } else { &[NULL, NAN, WRONG] })
    }

    /// Boolean verdicts from their codes, among which no code above [`PASS`] is outside `others`.
    pub(crate) fn decode(codes: &[u8], others: &[u8]) -> Self {
        let rows = |wanted: u8| pack(codes, |code| code == wanted);
        let verdicts = Self::passing(rows(PASS));
        others.iter().fold(verdicts, |verdicts, &code| verdicts.mark(code, Some(rows(code))))
    }

    /// Gives a boolean verdict's rows another code, whatever they had.
    pub(crate) fn mark(self, code: u8, rows: Option<BooleanBuffer>) -> Self {
        let Some(rows) = rows.filter(BooleanBuffer::has_true) else { return self };
        let update = |bits: Option<BooleanBuffer>, joins: bool| match (bits, joins) {
            (None, _) => joins.then(|| rows.clone()),
            (Some(bits), true) => Some(&bits | &rows),
            (Some(bits), false) => Some(without(&bits, &rows)).filter(BooleanBuffer::has_true),
        };
        self.map(|Bitmaps { pass, nulls, nans, wrong }| Bitmaps {
            pass: if code == PASS { &pass | &rows } else { without(&pass, &rows) },
            nulls: update(nulls, code == NULL || code == WRONG),
            nans: update(nans, code == NAN),
            wrong: update(wrong, code == WRONG),
        })
    }

    /// Says that these rows, which the kernel was given as nulls, could not be evaluated.
    pub(crate) fn mark_wrong(self, rows: BooleanBuffer) -> Self {
        match self.0 {
            Form::Bins(codes, _) => {
                Self(Form::Bins(codes, Some(rows).filter(BooleanBuffer::has_true)))
            }
            boolean @ Form::Boolean(_) => Self(boolean).mark(WRONG, Some(rows)),
        }
    }

    pub(crate) fn decide_nulls(self, pass: bool) -> Self {
        let Form::Boolean(Bitmaps { nulls: Some(nulls), wrong, .. }) = &self.0 else { return self };
        let rows = wrong.as_ref().map_or_else(|| nulls.clone(), |wrong| without(nulls, wrong));
        self.mark(pass.into(), Some(rows))
    }

    pub(crate) fn decide_nans(self, pass: bool) -> Self {
        let Form::Boolean(Bitmaps { nans, .. }) = &self.0 else { return self };
        let rows = nans.clone();
        self.mark(pass.into(), rows)
    }

    pub(crate) fn negate(self) -> Self {
        let pass = !&self.ok(true, true);
        self.map(|bitmaps| Bitmaps { pass, ..bitmaps })
    }

    /// A code for each row, with `wrong_code` for the cells that could not be evaluated.
    pub(crate) fn coded(&self, wrong_code: u8) -> ScalarBuffer<u8> {
        let Bitmaps { pass, nulls, nans, wrong } = match &self.0 {
            Form::Bins(codes, _) => return codes.clone(),
            Form::Boolean(bitmaps) => bitmaps,
        };
        let mut codes = Vec::with_capacity(pass.len() + 64);
        for word in pass.bit_chunks().iter_padded() {
            codes.extend_from_slice(word.to_le_bytes().map(spread).as_flattened());
        }
        codes.truncate(pass.len());
        for (rows, code) in [(nulls, NULL), (nans, NAN), (wrong, wrong_code)] {
            rows.iter().flat_map(BooleanBuffer::set_indices).for_each(|row| codes[row] = code);
        }
        codes.into()
    }

    fn map(self, change: impl FnOnce(Bitmaps) -> Bitmaps) -> Self {
        match self.0 {
            Form::Boolean(bitmaps) => Self(Form::Boolean(change(bitmaps))),
            bins => Self(bins),
        }
    }
}

/// A byte of 0 or 1 for each bit.
fn spread(bits: u8) -> [u8; 8] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let own_bits = (u64::from(bits) * ONES) & 0x8040_2010_0804_0201;
    (((own_bits + 0x7f * ONES) >> 7) & ONES).to_le_bytes()
}

/// The code that the negated rule gives.
pub(crate) fn opposite(code: u8) -> u8 {
    match code {
        PASS => FAIL,
        FAIL => PASS,
        other => other,
    }
}
