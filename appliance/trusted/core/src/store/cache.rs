//! Caches: answers for clients, and what lookups learn on the way to them.
//!
//! The host sets the memory and opens connections, so it can steer a private cache's size, and it
//! sees whether a query is a hit. Were items charged by the byte, it could weigh them, and so tell
//! the length of a name. A private cache is therefore sized and charged in slots, and the slots of
//! an answer follow from its padded size, which the host sees anyway.

mod accounts;

use alloc::rc::{Rc, Weak};
use core::{cell::RefCell, hash::BuildHasher};

use foldhash::fast::FixedState;
use pdot_dnssec::{Memo, Recent};
use pdot_records::{Name, Rtype};

use self::accounts::{Accounts, SLOT};
use super::{
    copies::Copies,
    entry::{Entry, Kind, Value},
    table::{Item, Key, Table},
};
use crate::{model::answer::Answer, runtime::time::Instant};

/// How many answers are fetched from memory at once.
pub(crate) const PRELOADED: usize = 32;

/// A cache with fewer items stays in the processor's own.
const NEAR_ITEMS: usize = 512;

/// Keys and denials with their signatures are charged in steps of this many slots. The first step
/// holds those of nearly every zone, whatever its algorithm.
const SIGNED_SLOTS: usize = 2;

/// The memory behind all of a worker's caches.
#[derive(Clone)]
pub(crate) struct Caches(Rc<RefCell<Accounts>>);

impl Caches {
    /// Reserves `bytes`. They are divided equally among `shared` caches and, if there are any, the
    /// private ones as a whole.
    pub fn new(bytes: usize, shared: usize, has_private: bool) -> Self {
        let parts = shared.saturating_add(has_private.into());
        let table = Table::new(if parts == 0 { 0 } else { bytes });
        Self(Rc::new(RefCell::new(Accounts::new(table, parts))))
    }

    /// A cache for one client. `seed` is secret, so that nobody can choose names that collide;
    /// without one, the cache keeps nothing.
    pub fn private(&self, seed: Option<u64>) -> Cache {
        self.open(seed, true)
    }

    /// One of the shared caches that room was left for.
    pub(super) fn shared(&self, seed: Option<u64>) -> Cache {
        self.open(seed, false)
    }

    /// Takes the host's time, by which clients count as busy or quiet.
    pub fn sweep(&self, now: Instant) {
        self.0.borrow_mut().sweep(now);
    }

    fn open(&self, seed: Option<u64>, is_private: bool) -> Cache {
        let open = |seed| {
            let number = self.0.borrow_mut().open(is_private);
            let (hasher, copies) = (FixedState::with_seed(seed), RefCell::default());
            Open { caches: self.clone(), number, hasher, copies }
        };
        Cache { open: seed.map(open), is_private }
    }
}

/// Names are in wire form, in any letter case, and times in seconds since 1970.
pub(crate) struct Cache {
    open: Option<Open>,
    is_private: bool,
}

struct Open {
    caches: Caches,
    number: u32,
    hasher: FixedState,
    copies: RefCell<Weak<Copies>>,
}

impl Cache {
    /// A cache that keeps nothing.
    pub const NONE: Self = Self { open: None, is_private: true };

    /// Whether it serves one client alone.
    pub fn is_private(&self) -> bool {
        self.is_private
    }

    pub fn keeps_nothing(&self) -> bool {
        self.open.is_none()
    }

    /// Hands `take` the answer to a client's query, if there is one. Each call counts as a query.
    #[inline]
    pub fn with_answer<T>(
        &self,
        kind: Kind,
        name: &[u8],
        now: u64,
        take: impl FnOnce(Answer<&[u8]>) -> T,
    ) -> Option<T> {
        let open = self.open.as_ref()?;
        let mut accounts = open.caches.0.try_borrow_mut().ok()?;
        if self.is_private {
            accounts.count_query(open.number);
        }
        match open.get(&mut accounts.table, kind, name, now)? {
            (&Value::Answer(summary), bodies) => Some(take(Answer { summary, bodies })),
            _ => None,
        }
    }

    /// Speeds up the calls to [`with_answer`](Self::with_answer) that follow, for the first few of
    /// `names`.
    #[inline]
    pub fn preload<'a>(&self, names: impl Iterator<Item = (Kind, &'a [u8])>) {
        let Some(open) = &self.open else { return };
        let accounts = open.caches.0.borrow();
        if accounts.items(open.number) > NEAR_ITEMS {
            let (mut hashes, mut buffer) = ([0; PRELOADED], [0; KEY_LEN]);
            let all =
                names.filter_map(|(kind, name)| Some(open.key(kind, name, &mut buffer)?.hash));
            let count = hashes.iter_mut().zip(all).map(|(slot, hash)| *slot = hash).count();
            accounts.table.preload(hashes.get(..count).unwrap_or_default());
        }
    }

    /// For a lookup to hold while it runs. An idle cache thus has none.
    pub fn copies(&self) -> Option<Rc<Copies>> {
        let mut copies = self.open.as_ref()?.copies.borrow_mut();
        let held = copies.upgrade().unwrap_or_default();
        *copies = Rc::downgrade(&held);
        Some(held)
    }

    /// A copy of the entry, which the caller has to charge to its own memory.
    pub fn entry(&self, kind: Kind, name: &Name, now: u64) -> Option<Entry> {
        self.read(kind, name, now, |hash, value, bytes| {
            let copies = self.open.as_ref()?.copies.borrow();
            let Some(copies) = (copies.strong_count() > 1).then(|| copies.upgrade()).flatten()
            else {
                return Entry::decode(name, value, bytes);
            };
            let decode = || Entry::decode(name, value, bytes).inspect(|it| copies.put(hash, it));
            copies.get(hash).or_else(decode)
        })
    }

    pub fn insert_answer(&self, kind: Kind, name: &[u8], answer: &Answer) {
        let slots = answer.borrowed().padding_blocks(name.len());
        self.write(
            kind,
            name,
            Value::Answer(answer.summary),
            &answer.bodies,
            answer.expires(),
            slots,
        );
    }

    pub fn insert(&self, kind: Kind, name: &[u8], entry: &Entry, expires: u64) {
        if !self.keeps_nothing()
            && let Some((value, bytes)) = entry.encode()
        {
            let is_signed = matches!(value, Value::Secure { .. } | Value::Reply);
            self.write(
                kind,
                name,
                value,
                &bytes,
                expires,
                if is_signed { SIGNED_SLOTS } else { 1 },
            );
        }
    }

    /// Hands `take` an item, after the hash of its key.
    fn read<T>(
        &self,
        kind: Kind,
        name: &Name,
        now: u64,
        take: impl FnOnce(u64, &Value, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let (open, mut buffer) = (self.open.as_ref()?, [0; KEY_LEN]);
        let key = open.key(kind, name.as_wire(), &mut buffer)?;
        let table = &mut open.caches.0.borrow_mut().table;
        let (value, bytes) = table.get(key, now)?;
        take(key.hash, value, bytes)
    }

    /// A private cache is charged `slots`, or the least multiple of them that holds the item.
    fn write(
        &self,
        kind: Kind,
        name: &[u8],
        value: Value,
        bytes: &[u8],
        expires: u64,
        slots: usize,
    ) {
        let mut buffer = [0; KEY_LEN];
        let Some(open) = &self.open else { return };
        let Some(key) = open.key(kind, name, &mut buffer) else { return };
        let step = if self.is_private { slots.saturating_mul(SLOT) } else { 1 };
        let blocks = Table::blocks_for(key.bytes.len().saturating_add(bytes.len()));
        let charge = blocks.checked_next_multiple_of(step).unwrap_or(usize::MAX);
        if let Some(copies) = open.copies.borrow().upgrade() {
            copies.forget(key.hash);
        }
        open.caches.0.borrow_mut().insert(key, Item { value, bytes, expires, charge });
    }
}

/// A memo is as private as the cache that holds it, so the time that it saves tells nobody else.
impl Memo for Cache {
    fn recall(&self, zone: &Name) -> Option<Recent> {
        self.read(Kind::Signatures, zone, 0, |_, _, bytes| bytes.as_chunks().0.try_into().ok())
    }

    fn remember(&self, zone: &Name, recent: &Recent) {
        let (kind, value) = (Kind::Signatures, Value::Signatures);
        self.write(kind, zone.as_wire(), value, recent.as_flattened(), u64::MAX, 1);
    }
}

const KEY_LEN: usize = 4 + 255;

impl Open {
    // Kept apart, so that the linked program can be searched for a path from here to a panic.
    #[inline(never)]
    fn get<'a>(
        &self,
        table: &'a mut Table,
        kind: Kind,
        name: &[u8],
        now: u64,
    ) -> Option<(&'a Value, &'a [u8])> {
        table.get(self.key(kind, name, &mut [0; KEY_LEN])?, now)
    }

    /// The key starts with the name's length, so that none is the start of another.
    #[inline]
    fn key<'a>(&self, kind: Kind, name: &[u8], buffer: &'a mut [u8; KEY_LEN]) -> Option<Key<'a>> {
        let (tag, rtype) = match kind {
            Kind::Answer(rtype) => (0, rtype),
            Kind::UncheckedAnswer(rtype) => (1, rtype),
            Kind::Reply(rtype) => (2, rtype),
            Kind::Proof => (3, Rtype::DS),
            Kind::Delegation => (4, Rtype::NS),
            Kind::Trust => (5, Rtype::DNSKEY),
            Kind::Signatures => (6, Rtype::RRSIG),
        };
        let [high, low] = rtype.to_int().to_be_bytes();
        let bytes = buffer.get_mut(..name.len().checked_add(4)?)?;
        let (prefix, rest) = bytes.split_first_chunk_mut()?;
        *prefix = [name.len() as u8, tag, high, low];
        rest.iter_mut().zip(name).for_each(|(to, from)| *to = from.to_ascii_lowercase());
        Some(Key { cache: self.number, hash: self.hasher.hash_one(&*bytes), bytes })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.caches.0.borrow_mut().close(self.number);
    }
}

#[cfg(test)]
#[path = "../../../../testing/unit/core/store/cache.rs"]
mod tests;
