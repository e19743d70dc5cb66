//! Recursion from the root over authenticated TLS.

use std::collections::{BTreeMap, BTreeSet};

use pdot_core::boundary::batch::Action;
use pdot_records::{ExtendedErrorCode, Rcode, Rtype};
use pdot_world::{
    Conduct, HOST, ROOT, SECOND_HOST, TLD, World,
    pki::{CA, new_ca},
    queries,
};

#[test]
fn each_server_sees_only_the_labels_that_it_needs() {
    let mut world = World::strict();
    assert_eq!(world.resolve("a.b.c.example.com").addresses(), ["198.51.100.4"]);
    assert!(world.asked.iter().all(|it| it.is_encrypted && it.message.len() % 128 == 0));
    let expected = [
        "root com. A",
        "root . DNSKEY",
        "ns.tld.com example.com. A",
        "ns.tld.com com. DNSKEY",
        "ns1.example.com c.example.com. A",
        "ns1.example.com b.c.example.com. A",
        "ns1.example.com a.b.c.example.com. A",
    ];
    assert_eq!(world.questions(), expected);
}

#[test]
fn without_minimisation_the_root_sees_the_whole_name() {
    let mut world = World::new("upstream = 'strict'\nqname_minimisation = false");
    world.resolve("www.example.com");
    assert_eq!(world.questions()[0], "root www.example.com. A");
}

#[test]
fn a_name_of_many_labels_takes_few_questions() {
    let mut world = World::unvalidated("upstream = 'strict'");
    let answer = world.resolve(&("x.".repeat(100) + "wild.example.com"));
    assert_eq!(answer.addresses(), ["198.51.100.5"]);
    assert!(world.asked.len() <= 11, "{:?}", world.questions());
}

#[test]
fn a_server_that_denies_empty_non_terminals_is_asked_the_whole_name() {
    let mut world = World::strict();
    world.server(HOST).behave(|asked| match asked.name.label_count() {
        5 => Conduct::Answer,
        _ => Conduct::Say(Rcode::NXDOMAIN, ["", "example.com SOA a b 1 1 1 1 1", ""]),
    });
    assert_eq!(world.resolve("a.b.c.example.com").addresses(), ["198.51.100.4"]);
}

#[test]
fn no_name_is_in_clear_text_and_only_port_853_is_used() {
    let mut world = World::strict();
    assert_eq!(world.resolve("alias.example.com").addresses(), ["198.51.100.7"]);
    let everything = world.actions.concat();
    for label in [&b"example"[..], b"glueless", b"alias", b"tld.com"] {
        assert!(!everything.windows(label.len()).any(|window| window == label));
    }
    assert!(world.all_actions().all(|action| match action {
        Action::Connect(_, address) => address.port() == 853,
        other => !matches!(other, Action::ConnectUdp(..) | Action::Log(_)),
    }));
}

#[test]
fn aliases_are_followed_across_zones() {
    let mut world = World::strict();
    assert_eq!(world.resolve("alias.example.com").types(), [Rtype::CNAME, Rtype::A]);
    assert_eq!(
        world.resolve("www.tree.example.com").types(),
        [Rtype::DNAME, Rtype::CNAME, Rtype::A]
    );
    let dangling = world.resolve("dangling.example.com");
    assert_eq!((dangling.response.rcode, dangling.types()), (Rcode::NXDOMAIN, vec![Rtype::CNAME]));
    assert_eq!(dangling.response.authority[0].owner.to_string(), "glueless.net.");

    let client = world.connect();
    assert_eq!(world.ask(client, "alias.example.com", Rtype::CNAME).types(), [Rtype::CNAME]);
}

#[test]
fn a_record_of_an_unknown_type_passes_through() {
    let mut world = World::strict();
    let client = world.connect();
    let answer = world.ask(client, "www.example.com", Rtype::from_int(65_280));
    assert_eq!(answer.response.answer[0].data.iter().collect::<Vec<_>>(), [[0xbe, 0xef]]);
}

#[test]
fn a_server_is_not_believed_about_other_zones() {
    let mut world = World::strict();
    world.server(HOST).behave(|asked| match asked.name.to_string().as_str() {
        "alias.example.com." => Conduct::Say(
            Rcode::NOERROR,
            ["alias.example.com CNAME www.glueless.net\nwww.glueless.net A 203.0.113.6", "", ""],
        ),
        "sub.example.com." => Conduct::Say(
            Rcode::NOERROR,
            ["", "sub.example.com NS ns.evil.net", "ns.evil.net A 203.0.113.6"],
        ),
        _ => Conduct::Answer,
    });
    assert_eq!(world.resolve("alias.example.com").addresses(), ["198.51.100.7"]);
    world.resolve("www.sub.example.com").failure();
    assert!(
        !world
            .all_actions()
            .any(|it| matches!(it, Action::Connect(_, to) if to.ip().to_string() == "203.0.113.6"))
    );
}

#[test]
fn a_referral_to_loopback_is_not_followed() {
    let mut world = World::strict();
    let glue =
        "ns.com A 127.0.0.1\nns.com A 0.0.0.0\nns.com AAAA ::1\nns.com AAAA ::ffff:127.0.0.1";
    world.server(ROOT).behave(move |_| Conduct::Say(Rcode::NOERROR, ["", "com NS ns.com", glue]));
    world.resolve("www.example.com").failure();
    assert_eq!(
        world.all_actions().filter(|action| matches!(action, Action::Connect(..))).count(),
        1
    );
}

#[test]
fn a_server_that_cannot_prove_its_name_hears_no_question() {
    let impostors: [fn(&mut World); 3] = [
        |world| world.server(HOST).certify("other.example.com", &CA),
        |world| world.server(HOST).certify("ns1.example.com", &new_ca()),
        |world| world.server(HOST).tls = None,
    ];
    for impostor in impostors {
        let mut world = World::strict();
        impostor(&mut world);
        assert_eq!(
            world.resolve("www.example.com").failure(),
            ExtendedErrorCode::NO_REACHABLE_AUTHORITY
        );
        assert!(world.asked.iter().all(|asked| asked.server != "ns1.example.com"));
    }
}

#[test]
fn a_referral_with_a_false_name_does_not_spoil_a_server_for_others() {
    let mut world = World::strict();
    world.server(TLD).behave(|asked| match asked.name.to_string().as_str() {
        "evil.com." => {
            Conduct::Say(Rcode::NOERROR, ["", "evil.com NS ns.evil.com", "ns.evil.com A 192.0.2.3"])
        }
        _ => Conduct::Answer,
    });
    world.resolve("www.evil.com").failure();
    assert_eq!(world.resolve("www.example.com").addresses(), ["198.51.100.1"]);
}

#[test]
fn questions_are_pipelined_on_one_connection_to_each_server() {
    let mut world = World::strict();
    let client = world.connect();
    world.send(client, &queries("wild.example.com", 100));
    assert!(world.collect(client, 100).iter().all(|answer| answer.addresses() == ["198.51.100.5"]));
    assert_eq!(
        world.all_actions().filter(|action| matches!(action, Action::Connect(..))).count(),
        3
    );
    assert_eq!(world.asked.len(), 5 + 100);
    assert!(world.millis() < 100);
}

#[test]
fn no_id_is_used_twice_on_a_connection_to_a_name_server() {
    let mut world = World::unvalidated("upstream = 'strict'\nqname_minimisation = false");
    let client = world.connect_attesting(&["dot"]);
    let (mut seen, mut uses) = (BTreeSet::new(), BTreeMap::new());
    for burst in 0..1400 {
        world.send(client, &queries(&format!("b{burst}.wild.example.com"), 100));
        world.collect(client, 100);
        world.actions.clear();
        for asked in world.asked.drain(..) {
            assert!(seen.insert((asked.link, asked.message[..2].to_vec())));
            *uses.entry(asked.link).or_insert(0) += 1;
        }
        if uses.values().any(|&count| count == 65_535) && uses.values().sum::<u32>() > 66_000 {
            return;
        }
    }
    panic!("no connection used up its IDs");
}

#[test]
fn the_faster_server_gets_nearly_all_questions() {
    for (slow, fast) in [(HOST, "ns2.twice.com"), (SECOND_HOST, "ns1.example.com")] {
        let mut world = World::strict();
        world.server(slow).rtt = 120;
        let client = world.connect();
        (0..100)
            .for_each(|index| drop(world.ask(client, &format!("n{index}.twice.com"), Rtype::A)));
        assert!(world.asked.iter().filter(|asked| asked.server == fast).count() >= 90);
    }
}

#[test]
fn special_use_names_stay_in_the_enclave() {
    let mut world = World::strict();
    assert_eq!(world.resolve("app.localhost").addresses(), ["127.0.0.1"]);
    for name in ["secret.onion", "printer.local", "nas.home.arpa", "1.0.168.192.in-addr.arpa"] {
        assert_eq!(world.resolve(name).response.rcode, Rcode::NXDOMAIN);
    }
    let (client, loopback) = (world.connect(), format!("1.{}ip6.arpa", "0.".repeat(31)));
    assert_eq!(world.ask(client, &loopback, Rtype::SOA).types(), [Rtype::SOA]);
    assert!(world.asked.is_empty());
}
