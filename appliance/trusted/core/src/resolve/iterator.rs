//! Recursion from the root: follows referrals down to the zone that holds a name.

mod round;
mod verdict;
mod zone;

use alloc::rc::Rc;
use core::time::Duration;

use pdot_records::{Name, Rtype};

use self::zone::HostSearch;
use crate::{
    model::{
        delegation::Delegation,
        failure::Failure,
        referral::{Outcome, Referral},
        reply::{Finding, Reply, home},
    },
    resolve::context::Context,
    store::entry::{Entry, Kind},
};

/// The limits of RFC 9156 section 2.3: this many minimised questions to a name, of which the first
/// few add one label each.
const MAX_MINIMISED: usize = 10;
const ONE_LABEL_STEPS: usize = 4;

/// How long a minimised question may go unanswered before the whole name is asked.
const MINIMISED_TIMEOUT: Duration = Duration::from_millis(1500);

/// The reply of the servers that are authoritative for `name`.
///
/// `search` is for the name server whose address this is, if it is one. `on_proof` is given what
/// each referral on the way says about its zone's DS set.
pub(crate) async fn fetch(
    context: &Context,
    name: &Name,
    rtype: Rtype,
    search: Option<&HostSearch<'_>>,
    on_proof: &dyn Fn(&Reply),
) -> Result<Rc<Reply>, Failure> {
    let mut delegation = context.cache().closest_delegation(&home(name, rtype));
    // A parent that left out the glue may still give the address if it is asked for that.
    if search.is_some()
        && delegation.lacks_needed_glue()
        && let Some(above) = delegation.zone.parent()
    {
        delegation = context.cache().closest_delegation(&above);
    }
    let mut minimise = context.settings().qname_minimisation;
    let mut shown = delegation.zone.label_count();
    for step in 0_usize.. {
        let partial = minimise.then(|| minimised(name, shown, step)).flatten();
        if let Some(partial) = &partial {
            shown = partial.label_count();
            let known = context.cache().reply(Kind::Reply(Rtype::A), partial);
            if known.is_some_and(|reply| reply.finding != Finding::NoName) {
                continue;
            }
        }
        let question = partial.as_ref().map_or((name, rtype), |partial| (partial, Rtype::A));
        // The root and the registries drop no question, and delaying them must not show them a name.
        let may_be_dropped = partial.is_some() && delegation.zone.label_count() > 1;
        let timeout = may_be_dropped.then_some(MINIMISED_TIMEOUT);
        match (zone::ask(context, &delegation, question, search, timeout).await, partial) {
            (Ok(Outcome::Referral(referral)), _) => {
                delegation = follow(context, referral, on_proof)?;
                shown = delegation.zone.label_count();
            }
            (Ok(Outcome::Reply(reply)), None) => return Ok(reply),
            (Ok(Outcome::Reply(reply)), Some(_)) if reply.finding != Finding::NoName => {
                context.cache().keep_reply(Kind::Reply(Rtype::A), &reply)?;
            }
            (Ok(Outcome::Reply(reply)), Some(_)) if denies_all_below(&reply, &delegation.zone) => {
                return Ok(Rc::new(Reply { name: name.clone(), rtype, ..Reply::clone(&reply) }));
            }
            // Some servers deny, reject or ignore a name that only has names below it.
            (Ok(Outcome::Reply(_)), Some(_)) => minimise = false,
            (Err(error), Some(_)) if error.was_answered => minimise = false,
            (Err(error), Some(_)) if error.failure == Failure::TIMED_OUT => minimise = false,
            (Err(error), _) => return Err(error.failure),
        }
    }
    Err(Failure::TOO_MUCH_WORK)
}

/// The part of `name` to show next to a zone that has seen `shown` labels; `None` for all of it.
fn minimised(name: &Name, shown: usize, step: usize) -> Option<Name> {
    let hidden = name.label_count().checked_sub(shown)?;
    let more = if step < ONE_LABEL_STEPS {
        1
    } else {
        hidden.checked_div(MAX_MINIMISED.checked_sub(step)?)?.max(1)
    };
    (more < hidden).then(|| name.suffix(shown.saturating_add(more)))
}

/// Whether to believe that nothing exists below a name that does not (RFC 8020), which keeps the
/// rest of a mistyped or internal name from the root and the registries. Their signed denials
/// cover the whole name. Further down, too many servers are wrong about empty non-terminals.
fn denies_all_below(reply: &Reply, zone: &Name) -> bool {
    let is_signed =
        reply.authority.iter().any(|set| set.rtype != Rtype::SOA && !set.signatures.is_empty());
    zone.label_count() <= 1 && is_signed && reply.soa().is_some_and(|soa| soa.owner == *zone)
}

fn follow(
    context: &Context,
    referral: Referral,
    on_proof: &dyn Fn(&Reply),
) -> Result<Rc<Delegation>, Failure> {
    let Referral { delegation, proof } = referral;
    let zone = &delegation.zone;
    context.cache().keep(
        Kind::Delegation,
        zone,
        Entry::Delegation(Rc::clone(&delegation)),
        delegation.expires,
    )?;
    if let Some(proof) = proof {
        let ttl = proof.answer.iter().chain(&proof.authority).map(|set| set.ttl).min().unwrap_or(0);
        let expires = proof.received.saturating_add(ttl.into());
        context.cache().keep(Kind::Proof, zone, Entry::Reply(Rc::clone(&proof)), expires)?;
        on_proof(&proof);
    }
    Ok(delegation)
}
