//! The distinct values of a column chunk, numbered in order of arrival.

use std::hint::black_box;

use super::STEP_ROWS;
use super::bounds::Bounds;
use super::cell::Cell;

const MOST_ENTRIES: usize = 16 * 1024;
const MOST_BYTES: usize = 256 * 1024;

/// With this many entries, it shows whether values repeat. The verdict may come a step later, and
/// beyond 4,096 the tables would grow first.
const TRIAL_ENTRIES: usize = 4096 - STEP_ROWS;

/// A table grows to this size at a collision, since one of a few values is missed in many rows.
const ROOMY_SLOTS: usize = 1024;

const FREE: u16 = u16::MAX;
const _: () = assert!(MOST_ENTRIES + STEP_ROWS < FREE as usize);

pub(super) struct Dictionary {
    /// A hash table of entry numbers, probed linearly and at most a quarter full. It is this
    /// small because hundreds of them take turns in the cache. Empty once closed.
    slots: Vec<u16>,
    keys: Vec<u128>,
    /// Where each entry starts in `page`.
    starts: Vec<u32>,
    /// The entries, plainly encoded.
    page: Vec<u8>,
    len: usize,
    uses: usize,
}

impl Dictionary {
    pub fn new() -> Self {
        Self {
            slots: vec![FREE; 256],
            keys: Vec::new(),
            starts: Vec::new(),
            page: Vec::new(),
            len: 0,
            uses: 0,
        }
    }

    /// Appends the index of each row's value.
    ///
    /// A first pass takes the values that lie in their own slot, which is most. It has no branch that
    /// hangs on a value, so the processor works on many rows at once.
    #[inline(always)]
    pub fn look_up<C: Cell>(
        &mut self,
        rows: &[usize],
        cell: impl Fn(usize) -> C,
        indices: &mut Vec<u16>,
        bounds: &mut Bounds,
    ) {
        let start = indices.len();
        indices.resize(start + rows.len(), 0);
        let indices = &mut indices[start..];
        if let Some(&first) = rows.first().filter(|_| self.len == 0) {
            self.index_of(cell(first), bounds);
        }
        let (slots, keys) = (&self.slots[..], &self.keys[..]);
        // Other columns have had the cache since. Reading in order fetches far faster than at random.
        if keys.len() <= 4 * rows.len() {
            black_box(slots.iter().step_by(32).fold(0, |all, slot| all ^ slot));
            black_box(keys.iter().step_by(4).fold(0, |all, key| all ^ key));
        }
        let (mask, last) = (slots.len() - 1, keys.len().saturating_sub(1));
        let (mut missed, mut misses) = ([0u16; STEP_ROWS], 0);
        for (at, (row, index)) in rows.iter().zip(&mut *indices).enumerate() {
            let key = cell(*row).whole_key();
            // For a free slot this compares another value's key, or finds this one's anyway.
            let entry = usize::from(slots[hash(key) & mask]).min(last);
            *index = entry as u16;
            missed[misses % STEP_ROWS] = at as u16;
            misses += usize::from(keys[entry] != key);
        }
        for at in missed[..misses].iter().map(|at| usize::from(*at)) {
            indices[at] = self.index_of(cell(rows[at]), bounds);
        }
        self.uses += rows.len();
    }

    /// Adds the value if it is new, and only then widens `bounds`.
    #[inline(always)]
    fn index_of(&mut self, cell: impl Cell, bounds: &mut Bounds) -> u16 {
        let key = cell.key();
        let mut slot = hash(key);
        loop {
            slot &= self.slots.len() - 1;
            let index = self.slots[slot];
            let Some(known) = self.keys.get(usize::from(index)) else {
                return self.add(cell, key, slot, bounds);
            };
            if *known == key && cell.is(|| &self.page[self.starts[usize::from(index)] as usize..]) {
                return index;
            }
            slot += 1;
        }
    }

    /// False once it is too large, or nearly every value has been new.
    pub fn pays(&self) -> bool {
        let repeats = self.len < TRIAL_ENTRIES || self.uses > self.len + self.len / 8;
        repeats && self.len < MOST_ENTRIES && self.page.len() < MOST_BYTES
    }

    /// Keeps only the page, for the indices that were already written.
    pub fn close(&mut self) {
        (self.slots, self.keys, self.starts) = Default::default();
        self.page.shrink_to_fit();
    }

    pub fn is_open(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn page(&self) -> &[u8] {
        &self.page
    }

    pub fn memory(&self) -> usize {
        2 * self.slots.len() + 20 * self.keys.capacity() + self.page.capacity()
    }

    #[inline(never)]
    fn add(&mut self, cell: impl Cell, key: u128, slot: usize, bounds: &mut Bounds) -> u16 {
        let index = self.len as u16;
        self.len += 1;
        self.slots[slot] = index;
        self.keys.push(key);
        self.starts.push(self.page.len() as u32);
        cell.write_plain(&mut self.page);
        cell.widen(bounds);
        let is_displaced = slot != hash(key) & (self.slots.len() - 1);
        if 4 * self.len > self.slots.len() || is_displaced && self.slots.len() < ROOMY_SLOTS {
            self.grow();
        }
        index
    }

    fn grow(&mut self) {
        self.slots = vec![FREE; 4 * self.slots.len()];
        let mask = self.slots.len() - 1;
        for (index, key) in self.keys.iter().enumerate() {
            let mut slot = hash(*key) & mask;
            while self.slots[slot] != FREE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = index as u16;
        }
    }
}

/// Two rounds of multiply-and-fold, since codes and dates differ in only a few bits.
#[inline(always)]
fn hash(key: u128) -> usize {
    let fold = |word: u64| {
        let product = u128::from(word) * 0x9E37_79B9_7F4A_7C15;
        product as u64 ^ (product >> 64) as u64
    };
    fold(fold(key as u64) ^ (key >> 64) as u64) as usize
}
