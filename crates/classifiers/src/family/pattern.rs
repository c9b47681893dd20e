//! Whether a regular expression is found in a text.

use std::array::from_fn;

use arrow::datatypes::DataType;
use regex_automata::Input;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::pool::Pool;
use tablegate_core::Result;

use super::Family;
use crate::bits::pack_texts;
use crate::builder::{builder, settings};
use crate::classifier::invalid;
use crate::kernel::Kernel;
use crate::{Columns, Registry, Verdicts};

builder! {
    /// Passes text in which a pattern is found.
    Matches { key: "matches", settings: Pattern }
}
builder! {
    /// Fails text in which a pattern is found.
    DoesNotMatch { key: "does_not_match", settings: Pattern, negated: true }
}

macro_rules! constructors {
    ($($name:ident),*) => {$(
        impl $name {
            /// Searches these columns for a pattern in the syntax of the `regex` crate.
            pub fn new(columns: impl Into<Columns>, pattern: impl Into<String>) -> Self {
                Self::of(columns, Pattern { pattern: pattern.into() })
            }
        }
    )*};
}
constructors!(Matches, DoesNotMatch);

const MAX_PATTERN_BYTES: usize = 64 << 10;

settings! {
    Pattern {
        /// A regular expression, searched for anywhere in the value: anchor it with `^` and `$`.
        pattern: String,
    }
}

impl Pattern {
    fn compile(&self) -> Result<Regex> {
        if self.pattern.len() > MAX_PATTERN_BYTES {
            return Err(invalid("pattern", "is longer than 64 KiB"));
        }
        Regex::new(&self.pattern).map_err(|error| {
            // The parser draws the pattern over several lines, and ends with the cause.
            let why =
                error.syntax_error().map_or_else(|| "it is too large".into(), ToString::to_string);
            let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
            invalid(
                "pattern",
                format_args!("`{}` is not a regular expression: {why}", self.pattern),
            )
        })
    }
}

impl Family for Pattern {
    fn validate(&self) -> Result<()> {
        self.compile().map(drop)
    }

    fn describe(&self) -> String {
        self.pattern.clone()
    }

    fn kernel(&self, data_type: &DataType, _: &Registry) -> Result<Option<Kernel>> {
        if !data_type.is_string() {
            return Ok(data_type.is_null().then(Kernel::all_null));
        }
        let (regex, table) = (self.compile()?, Table::new(&self.pattern));
        let template = regex.clone();
        let caches: Pool<Cache, _> = Pool::new(move || template.create_cache());
        Ok(Some(Kernel::new(move |array| {
            // Threads meet here once for a batch, where `Regex::is_match` would for each row.
            let mut cache = caches.get();
            let pass = pack_texts(array, |cells: [&str; LANES]| {
                let found = table.as_ref().map_or([None; LANES], |table| table.finds(cells));
                from_fn(|lane| {
                    found[lane].unwrap_or_else(|| {
                        let input = Input::new(cells[lane]).earliest(true);
                        regex.search_half_with(&mut cache, &input).is_some()
                    })
                })
            });
            Verdicts::of(array, pass)
        })))
    }

    fn takes(&self) -> &'static str {
        "text"
    }
}

/// Each step of an automaton waits for the one before, so this many cells are read side by side.
const LANES: usize = 4;

/// The pattern's automaton for ASCII, laid flat. Most cells are so short that starting a general
/// search costs more than reading them to the end with no branch.
struct Table {
    /// A row for every state that a byte could name, so that no step needs a check of its bounds.
    next: Box<[[u8; 256]; 256]>,
    /// What it means to end in each state; `None` leaves the cell to the general search.
    outcome: Vec<Option<bool>>,
}

impl Table {
    /// In longer text, the general search gains more by skipping ahead and stopping early.
    const LONGEST: usize = 64;
    /// After so many bytes it looks whether all the cells are decided, as they soon are by a prefix.
    const STRIDE: usize = 8;
    /// No UTF-8 has this byte. It leaves each state as it is.
    const PADDING: u8 = 0xff;
    const UNKNOWN: u8 = 0;
    const FOUND: u8 = 1;
    const NEVER: u8 = 2;
    const START: u8 = 3;

    /// `None` if the automaton's states cannot be numbered with a byte.
    fn new(pattern: &str) -> Option<Self> {
        let config = DFA::config().unicode_word_boundary(true).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config).build(pattern).ok()?;
        let mut cache = dfa.create_cache();
        let mut next = vec![[Self::UNKNOWN; 256], [Self::FOUND; 256], [Self::NEVER; 256]];
        let mut outcome = vec![None, Some(true), Some(false)];
        let mut states = vec![dfa.start_state_forward(&mut cache, &Input::new("")).ok()?];
        while let Some(&state) = states.get(next.len() - usize::from(Self::START)) {
            let mut row = [Self::UNKNOWN; 256];
            for byte in 0..=0x7f_u8 {
                row[usize::from(byte)] = match dfa.next_state(&mut cache, state, byte).ok()? {
                    next if next.is_match() => Self::FOUND,
                    next if next.is_dead() => Self::NEVER,
                    next => {
                        let at =
                            states.iter().position(|&known| known == next).unwrap_or_else(|| {
                                states.push(next);
                                states.len() - 1
                            });
                        u8::try_from(at).ok()?.checked_add(Self::START)?
                    }
                };
            }
            row[usize::from(Self::PADDING)] = u8::try_from(next.len()).ok()?;
            next.push(row);
            outcome.push(Some(dfa.next_eoi_state(&mut cache, state).ok()?.is_match()));
        }
        next.resize(256, [Self::UNKNOWN; 256]);
        Some(Self { next: next.try_into().ok()?, outcome })
    }

    #[inline]
    fn finds(&self, cells: [&str; LANES]) -> [Option<bool>; LANES] {
        let fits = cells.map(|cell| cell.len() <= Self::LONGEST);
        let (mut padded, mut longest) = ([[Self::PADDING; Self::LONGEST]; LANES], 0);
        for (padded, cell) in padded.iter_mut().zip(cells) {
            if let Some(start) = padded.get_mut(..cell.len()) {
                start.copy_from_slice(cell.as_bytes());
                longest = longest.max(cell.len());
            }
        }
        let mut states = fits.map(|fits| if fits { Self::START } else { Self::UNKNOWN });
        for start in (0..longest).step_by(Self::STRIDE) {
            for at in (0..Self::STRIDE).map(|step| (start + step) % Self::LONGEST) {
                states = from_fn(|lane| {
                    self.next[usize::from(states[lane])][usize::from(padded[lane][at])]
                });
            }
            if states.iter().all(|&state| state < Self::START) {
                break;
            }
        }
        states.map(|state| self.outcome[usize::from(state)])
    }
}
