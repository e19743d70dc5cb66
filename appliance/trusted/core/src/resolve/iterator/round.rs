//! One question to the known addresses of a zone, best first.
//!
//! A server that is late is not given up: the next is asked as well, and the first to give a
//! sound response wins.

use alloc::vec::Vec;
use core::{net::SocketAddr, time::Duration};

use pdot_records::{ExtendedErrorCode, Name, Rtype};

use super::verdict::{Verdict, judge};
use crate::{
    model::{
        delegation::{Delegation, NameServer},
        failure::Failure,
        referral::Round,
    },
    resolve::context::Context,
    runtime::executor::Race,
    upstream::{Fault, Upstream},
};

/// Sendings of one datagram to one address.
const UDP_TRIES: u8 = 3;

/// One question in this many goes to a server at random, to keep measuring those not in use.
const EXPLORE: usize = 256;

const LAME: Failure = Failure::new(
    ExtendedErrorCode::NO_REACHABLE_AUTHORITY,
    "no server for the zone answers for it",
);

struct Candidate<'a> {
    server: &'a NameServer,
    tries: u8,
    is_spent: bool,
}

/// `waits` says that no other address can be found without these servers, so late ones are awaited.
pub(super) async fn run(
    context: &Context,
    zone: &Delegation,
    (name, rtype): (&Name, Rtype),
    servers: &[NameServer],
    waits: bool,
) -> Round {
    let (upstream, executor) = (context.upstream(), context.executor());
    let failure = Fault::Silent.into();
    let mut round =
        Round { sound: None, doubtful: None, failure, was_answered: false, spent: Vec::new() };
    let mut candidates: Vec<_> =
        servers.iter().map(|server| Candidate { server, tries: 0, is_spent: false }).collect();
    let mut race = Race::new();
    loop {
        let finished = if let Some((candidate, address)) = choose(context, &mut candidates) {
            if let Err(failure) = context.spend_question() {
                round.failure = failure;
                break;
            }
            candidate.tries = candidate.tries.saturating_add(1);
            candidate.is_spent = !Upstream::is_lossy(address) || candidate.tries >= UDP_TRIES;
            let (asked, host) = (executor.now(), &candidate.server.host);
            let rto = upstream.health.rto(address, upstream.is_ready(address));
            race.enter(async move {
                (address.ip(), upstream.ask_authority(host, address, name, rtype).await)
            });
            let Some(finished) = race.next_until(executor, asked.after(rto)).await else {
                upstream.health.late(address, asked);
                continue;
            };
            finished
        } else if waits && let Some(finished) = race.next().await {
            finished
        } else {
            break;
        };

        let (ip, result) = finished;
        candidates
            .iter_mut()
            .filter(|other| other.server.address == ip && other.tries > 0)
            .for_each(|done| done.is_spent = true);
        round.spent.push(ip);
        let response = match result {
            Ok(response) => response,
            Err(fault) => {
                round.failure = if round.was_answered { round.failure } else { fault.into() };
                continue;
            }
        };
        context.count_response(&response);
        (round.was_answered, round.failure) = (true, LAME);
        match judge(response, zone, name, rtype, context.now()) {
            Verdict::Sound(outcome) => {
                round.sound = Some((outcome, ip));
                break;
            }
            Verdict::Doubtful(outcome) => round.doubtful = round.doubtful.or(Some((outcome, ip))),
            Verdict::Lame => {}
        }
    }
    round
}

/// The server to ask next: the cheapest of those asked least often.
fn choose<'c, 's>(
    context: &Context,
    candidates: &'c mut [Candidate<'s>],
) -> Option<(&'c mut Candidate<'s>, SocketAddr)> {
    let upstream = context.upstream();
    let explores = candidates.len() > 1 && upstream.random.below(EXPLORE) == 0;
    // Starting anywhere in the list settles ties at random.
    let (before, after) =
        candidates.split_at_mut_checked(upstream.random.below(candidates.len()))?;
    let open = after.iter_mut().chain(before).filter(|candidate| !candidate.is_spent);
    let addressed =
        open.map(|candidate| (upstream.address_of(candidate.server.address), candidate));
    let (address, best) = addressed
        .filter(|&(address, _)| !upstream.health.is_hopeless(address))
        .min_by_key(|(address, candidate)| {
        let cost = if explores && !upstream.health.is_backed_off(*address) {
            Duration::ZERO
        } else {
            upstream.health.cost(*address, upstream.is_ready(*address))
        };
        // Between equals, a handshake that is under way serves this question too.
        let is_closed = !upstream.has_stream(*address);
        (candidate.tries, context.bogus_replies_from(address.ip()), cost, is_closed)
    })?;
    Some((best, address))
}
