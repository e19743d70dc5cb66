//! What it costs to meet a zone's servers for the first time.

use pdot_records::Rtype;
use pdot_world::{Asked, Conduct, HOST, Question, World, query};

fn key_questions(world: &World) -> Vec<String> {
    let for_keys = world.asked.iter().filter(|asked| asked.is_for_keys());
    for_keys.map(|asked| format!("{} {}", asked.name, asked.rtype)).collect()
}

#[test]
fn a_signed_zone_takes_no_longer_than_a_lookup_without_validation() {
    for mode in ["strict", "opportunistic"] {
        let [checked, unchecked] = [false, true].map(|checking_disabled| {
            let mut world = World::new(&format!("upstream = '{mode}'"));
            let (client, start) = (world.connect(), world.millis());
            let question = Question::new("www.secure.com", Rtype::A);
            let answer = world.put(client, &Question { checking_disabled, ..question });
            assert_eq!(answer.is_secure(), !checking_disabled);
            answer.at - start
        });
        assert_eq!(checked, unchecked, "{mode}");
    }
}

#[test]
fn only_the_keys_that_validation_needs_are_asked_for_and_each_once() {
    for (name, checking_disabled, keys) in [
        ("www.secure.com", false, &[". DNSKEY", "com. DNSKEY", "secure.com. DNSKEY"][..]),
        ("www.example.com", false, &[". DNSKEY", "com. DNSKEY"]),
        ("www.island.aq", false, &[". DNSKEY"]),
        ("www.secure.com", true, &[]),
    ] {
        let mut world = World::strict();
        let client = world.connect();
        let both = [Rtype::A, Rtype::AAAA]
            .map(|rtype| Question { checking_disabled, ..Question::new(name, rtype) }.framed());
        world.send(client, &both.concat());
        world.collect(client, 2);
        assert_eq!(key_questions(&world), keys, "{name}");
    }
}

#[test]
fn keys_that_come_late_are_awaited_and_not_asked_for_again() {
    let mut world = World::strict();
    let delay = |asked: &Asked| Conduct::Delay(if asked.is_for_keys() { 100 } else { 0 });
    world.server(HOST).behave(delay);
    assert!(world.resolve("www.secure.com").is_secure());
    assert_eq!(key_questions(&world), [". DNSKEY", "com. DNSKEY", "secure.com. DNSKEY"]);
}

#[test]
fn two_questions_to_a_new_zone_share_one_handshake() {
    // Which of the zone's two servers comes first is drawn at random.
    for _ in 0..20 {
        let mut world = World::strict();
        let client = world.connect();
        world.send(client, &["a.twice.com", "b.twice.com"].map(|it| query(it, Rtype::A)).concat());
        world.collect(client, 2);
        let [.., first, second] = &world.asked[..] else { panic!("too few questions") };
        assert_eq!((first.name.label_count(), first.link), (3, second.link));
    }
}
