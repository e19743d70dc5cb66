use alloc::{format, vec, vec::Vec};
use core::time::Duration;

use pdot_dnssec_lab::{name, set};
use pdot_records::{Rcode, Rdatas};
use proptest::prelude::*;

use super::*;
use crate::model::{
    answer::Draft,
    failure::Failure,
    trust::{Status, Trust},
};

const A: Kind = Kind::Answer(Rtype::A);

fn has(cache: &Cache, kind: Kind, name: &[u8], now: u64) -> bool {
    cache.with_answer(kind, name, now, |_| ()).is_some()
}

/// An answer with `records` records of `len` bytes, and a signature of that many if it is not 0.
fn answer(owner: &Name, records: u8, len: usize, signature: usize) -> Answer {
    let mut set = set(owner, Rtype::NULL, &[]);
    set.data = (0..records).map(|number| vec![number; len]).collect();
    set.signatures = Rdatas::from_iter((signature > 0).then(|| vec![0; signature]));
    Answer::new(owner, Draft { answer: vec![set], ttl: 9, ..Draft::new(Rcode::NOERROR) }, 0)
}

/// Has a client ask for a new name, and says whether its answer was then kept.
fn look_up(cache: &Cache, owner: &Name, answer: &Answer) -> bool {
    has(cache, A, owner.as_wire(), 0);
    cache.insert_answer(A, owner.as_wire(), answer);
    cache.read(A, owner, 0, |_, _, _| Some(())).is_some()
}

#[test]
fn an_answer_is_found_in_any_case_until_it_expires_and_only_in_its_cache() {
    let caches = Caches::new(1 << 20, 0, true);
    let [cache, other] = [(); 2].map(|()| caches.private(Some(1)));
    assert!(look_up(&cache, &name("a"), &Answer::failure(Failure::TIMED_OUT, 8)));
    assert!(has(&cache, A, b"\x01A\0", 9));
    assert!(!has(&cache, A, b"\x01a\0", 10));
    assert!(!has(&cache, Kind::UncheckedAnswer(Rtype::A), b"\x01a\0", 9));
    assert!(!has(&other, A, b"\x01a\0", 9));
    drop(cache);
    assert!(!has(&caches.private(Some(1)), A, b"\x01a\0", 9), "its number is used again");
}

#[test]
fn lookups_of_one_cache_share_a_copy_only_while_its_entry_stands() {
    let caches = Caches::new(1 << 20, 0, true);
    let [cache, other] = [(); 2].map(|()| caches.private(Some(1)));
    let _lookups = [&cache, &cache, &other, &other].map(Cache::copies);
    let zone = name("a");
    let keep = |cache: &Cache, expires| {
        let entry = Entry::Trust(Rc::new(Trust::new(Status::NoCut, expires)));
        cache.with_answer(A, zone.as_wire(), 0, |_| ());
        cache.insert(Kind::Trust, zone.as_wire(), &entry, expires);
    };
    let read = |cache: &Cache, now| match cache.entry(Kind::Trust, &zone, now)? {
        Entry::Trust(trust) => Some(trust),
        _ => None,
    };
    keep(&cache, 10);
    keep(&other, 10);
    let held = read(&cache, 0).unwrap();
    assert!(Rc::ptr_eq(&held, &read(&cache, 0).unwrap()));
    assert!(!Rc::ptr_eq(&held, &read(&other, 0).unwrap()));
    assert!(read(&cache, 10).is_none());
    keep(&cache, 20);
    assert_eq!(read(&cache, 0).unwrap().expires(), 20);
}

#[test]
fn without_a_secret_seed_nothing_is_kept() {
    let cache = Caches::new(1 << 20, 0, true).private(None);
    assert!(!look_up(&cache, &name("a"), &answer(&name("a"), 1, 4, 0)));
}

#[test]
fn the_client_that_has_been_quiet_longest_gives_way() {
    let (caches, owner) = (Caches::new(1 << 20, 0, true), name("a"));
    let clients: Vec<_> = (0..30).map(|seed| caches.private(Some(seed))).collect();
    assert!(clients.iter().all(|cache| look_up(cache, &owner, &answer(&owner, 1, 4, 0))));
    let kept = clients.iter().map(|cache| cache.read(A, &owner, 0, |_, _, _| Some(())).is_some());
    let kept: Vec<_> = kept.collect();
    assert!(kept.is_sorted() && kept.contains(&false) && kept.contains(&true), "{kept:?}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    /// Or the slots would tell more than the padded size does.
    #[test]
    fn an_answer_fits_in_a_slot_for_each_468_bytes_on_the_wire(
        (label, labels) in (1..60_usize, 1..5_usize),
        (records, len) in prop_oneof![(1..90_u8, Just(4_usize)), (1..4_u8, 4..900_usize)],
        signature in prop_oneof![Just(0_usize), 83..600_usize],
    ) {
        let owner = name(&vec!["x".repeat(label); labels].join("."));
        let (answer, len) = (answer(&owner, records, len, signature), owner.as_wire().len());
        let blocks = Table::blocks_for([4, len, answer.bodies.len()].iter().sum());
        prop_assert!(blocks <= answer.borrowed().padding_blocks(len).saturating_mul(SLOT));
    }

    #[test]
    fn no_order_of_clients_and_sizes_leaves_a_cache_short_of_its_quota(
        steps in prop::collection::vec((0..12_usize, 0..40_u8, 0..2000_usize), 0..150),
    ) {
        let caches = Caches::new(460_000, 1, true);
        let mut clients: Vec<_> = (1..12).map(|seed| caches.private(Some(seed))).collect();
        clients.push(caches.shared(Some(0)));
        let mut now = Instant::default();
        for (step, (client, chance, len)) in steps.into_iter().enumerate() {
            let owner = name(&format!("n{step}"));
            match chance {
                0 if client < 11 => clients[client] = caches.private(Some(0)),
                1 => now = now.after(Duration::from_secs(20)),
                _ => prop_assert!(look_up(&clients[client], &owner, &answer(&owner, 1, len, 0))),
            }
            caches.sweep(now);
        }
    }
}
