//! One client's question, followed through its aliases and validated link by link.

use alloc::{boxed::Box, rc::Rc, vec::Vec};
use core::{
    cell::{Cell, RefCell},
    iter,
};

use pdot_records::{ExtendedErrorCode, Name, Rcode, Rrset, Rtype};

use crate::{
    boundary::diagnostics::Counter,
    model::{
        answer::Draft,
        failure::Failure,
        reply::{Finding, MAX_ALIASES, Reply, home},
        trust::Trust,
    },
    resolve::{
        context::Context,
        iterator, relay,
        validator::{self, Source, Validated, WorkLimit, prefetch},
    },
    runtime::executor::TaskId,
    settings::UpstreamMode,
    store::entry::{Entry, Kind},
};

/// Tries at one link, when it is bogus and there are other servers to ask.
const MAX_TRIES: usize = 4;

/// How often a link is started anew because the relay has left out a signature or a denial.
/// Public relays do that now and then, in their first response to a question.
const RELAY_RETRIES: u8 = 2;

/// DS and DNSKEY sets asked for ahead of need: enough for a dozen aliases in unknown zones.
const MAX_PREFETCHES: usize = 48;

/// About how long one of the executor's polls takes.
const MICROS_PER_POLL: usize = 4;

const ALIAS_LOOP: Failure =
    Failure::new(ExtendedErrorCode::OTHER, "the aliases form a loop or too long a chain");
const SENTINEL: Failure = Failure::new(ExtendedErrorCode::OTHER, "root key sentinel");

pub(crate) struct Lookup {
    context: Context,
    prefetches: RefCell<Vec<(Name, Rtype, TaskId)>>,
    /// What is left of [`RELAY_RETRIES`] for the current link.
    relay_retries: Cell<u8>,
}

/// Cancels a lookup's prefetches when it ends or is given up. They count towards no client's share,
/// so they must not outlast the lookup that does.
struct Prefetching<'a>(&'a Lookup);

impl Drop for Prefetching<'_> {
    fn drop(&mut self) {
        self.0.cancel_prefetches();
    }
}

impl Lookup {
    pub fn new(context: Context) -> Rc<Self> {
        Rc::new(Self { context, prefetches: RefCell::default(), relay_retries: Cell::new(0) })
    }

    pub async fn resolve(
        self: &Rc<Self>,
        name: &Name,
        rtype: Rtype,
        checked: bool,
    ) -> Result<Draft, Failure> {
        let _prefetching = Prefetching(self);
        let mut draft = Draft { secure: true, ttl: u32::MAX, ..Draft::new(Rcode::NOERROR) };
        let mut budget = WorkLimit::new(self.context.cache().memo());
        let mut current = name.clone();
        for link in 0..=MAX_ALIASES {
            if let Some(local) = self.context.services().special.answer(&current, rtype) {
                draft.answer.extend(local.answer);
                draft.authority.extend(local.authority);
                return Ok(Draft {
                    rcode: local.rcode,
                    secure: false,
                    ttl: draft.ttl.min(local.ttl),
                    ..draft
                });
            }
            let (reply, validated) =
                self.link(&current, rtype, checked.then_some(&mut budget), link == 0).await?;
            // The first link is kept as part of the answer. The others may serve other aliases.
            if link > 0 {
                self.context.cache().keep_reply(Kind::Reply(rtype), &reply)?;
            }
            let name_exists = validated.name_exists;
            self.add_link(&mut draft, &reply, validated);
            draft.rcode = match &reply.finding {
                Finding::Alias(target) if follows_aliases(rtype) => {
                    if draft.answer.iter().any(|set| set.is(target, Rtype::CNAME)) {
                        break;
                    }
                    current = target.clone();
                    continue;
                }
                Finding::Alias(_) | Finding::Data | Finding::NoData => Rcode::NOERROR,
                Finding::NoName if name_exists => Rcode::NOERROR,
                Finding::NoName => Rcode::NXDOMAIN,
                Finding::AliasTooLong => Rcode::YXDOMAIN,
            };
            // AD vouches for an answer or its absence, and YXDOMAIN is neither.
            draft.secure &= draft.rcode != Rcode::YXDOMAIN;
            let fails = draft.secure && validator::sentinel_fails(self.anchors(), name, rtype);
            return if fails { Err(SENTINEL) } else { Ok(draft) };
        }
        Err(ALIAS_LOOP)
    }

    /// One reply, validated if there is a budget for that.
    async fn link(
        self: &Rc<Self>,
        name: &Name,
        rtype: Rtype,
        budget: Option<&mut WorkLimit>,
        is_first: bool,
    ) -> Result<(Rc<Reply>, Validated), Failure> {
        let validates = budget.is_some();
        let looks_ahead = validates && self.is_relayed();
        if looks_ahead {
            prefetch::for_name(self, &home(name, rtype));
        }
        // A zone's keys then travel beside the question, and not a round trip after it.
        let on_proof = |proof: &Reply| {
            if validates {
                for zone in prefetch::keys_for_referral(self, proof) {
                    self.fetch_ahead(&zone, Rtype::DNSKEY);
                }
            }
        };
        let mut reply = self.ask_watching(name, rtype, &on_proof).await?;
        let Some(budget) = budget else {
            let authority = reply.authority.clone();
            return Ok((reply, Validated { secure: false, authority, ..Validated::new() }));
        };
        if looks_ahead && is_first {
            self.prefetch_for_targets(&reply);
        }
        self.relay_retries.set(RELAY_RETRIES);
        let mut bogus = None;
        for tries in 1..=MAX_TRIES {
            let failure = match validator::validate(self, budget, &reply).await {
                Ok(validated) => return Ok((reply, validated)),
                Err(failure) if failure.bogus => failure,
                Err(failure) => return Err(bogus.unwrap_or(failure)),
            };
            bogus = bogus.or(Some(failure));
            if tries == MAX_TRIES
                || !(self.context.distrust_replies() || self.retries_relay(failure))
            {
                break;
            }
            self.cancel_prefetches();
            let Ok(another) = self.ask(name, rtype).await else { break };
            reply = another;
        }
        Err(bogus.unwrap_or(Failure::TOO_MUCH_WORK))
    }

    /// Spends a retry, if the relay may do better. What is there and wrong, it would only repeat.
    fn retries_relay(&self, failure: Failure) -> bool {
        let is_omission = matches!(
            failure.code,
            ExtendedErrorCode::RRSIGS_MISSING | ExtendedErrorCode::NSEC_MISSING
        );
        let left = self.relay_retries.get().checked_sub(1);
        let Some(left) = left.filter(|_| is_omission && self.is_relayed()) else { return false };
        self.relay_retries.set(left);
        true
    }

    /// A relay's response holds the whole chain, so the keys of all links can come together.
    fn prefetch_for_targets(self: &Rc<Self>, first: &Reply) {
        let next = |reply: &Reply| match &reply.finding {
            Finding::Alias(target) if follows_aliases(reply.rtype) => {
                let is_public = self.context.services().special.around(target).is_none();
                is_public.then(|| self.context.cache().reply(Kind::Reply(reply.rtype), target))?
            }
            _ => None,
        };
        for reply in iter::successors(next(first), |reply| next(reply)).take(MAX_ALIASES) {
            prefetch::for_reply(self, &reply);
        }
    }

    /// Starts a task that asks a question whose reply the validator will need.
    fn fetch_ahead(self: &Rc<Self>, name: &Name, rtype: Rtype) {
        let (context, mut prefetches) = (&self.context, self.prefetches.borrow_mut());
        if prefetches.len() < MAX_PREFETCHES
            && !prefetches.iter().any(|asked| asked.0 == *name && asked.1 == rtype)
            && let Some(memory) = context.services().admission.admit_optional()
        {
            let (lookup, owner) = (Rc::clone(self), name.clone());
            let task = context.executor().spawn(context.executor().lane(), async move {
                // The reply is noted. After a failure, the validator asks for itself.
                lookup.ask(&owner, rtype).await.ok();
                drop(memory);
            });
            prefetches.push((name.clone(), rtype, task));
        }
    }

    fn cancel_prefetches(&self) {
        for (.., task) in self.prefetches.take() {
            self.context.executor().cancel(task);
        }
    }

    /// Adds a link's records, with the TTLs that they have left within the settings' limits.
    fn add_link(&self, draft: &mut Draft, reply: &Reply, validated: Validated) {
        let age = self.context.now().saturating_sub(reply.received).try_into().unwrap_or(u32::MAX);
        let ttl = self.context.cache().limit_ttl(reply).min(validated.ttl).saturating_sub(age);
        let add = |section: &mut Vec<Rrset>, set: Rrset| {
            // A parent and its child each have an NSEC set at their cut, and both may be needed.
            let is_same = |other: &Rrset| {
                other.is(&set.owner, set.rtype)
                    && (set.rtype != Rtype::NSEC || other.data == set.data)
            };
            if !section.iter().any(is_same) {
                section.push(Rrset { ttl, ..set });
            }
        };
        reply.answer.iter().for_each(|set| add(&mut draft.answer, set.clone()));
        validated.authority.into_iter().for_each(|set| add(&mut draft.authority, set));
        draft.ttl = draft.ttl.min(ttl);
        draft.secure &= validated.secure;
        draft.caveat = draft.caveat.or(validated.caveat);
    }

    /// What a referral said about the DS set of `name`, if that is the question.
    fn proof(&self, name: &Name, rtype: Rtype) -> Option<Rc<Reply>> {
        (rtype == Rtype::DS).then(|| self.context.cache().reply(Kind::Proof, name)).flatten()
    }

    async fn ask(&self, name: &Name, rtype: Rtype) -> Result<Rc<Reply>, Failure> {
        self.ask_watching(name, rtype, &|_| ()).await
    }

    /// `on_proof` is as in [`iterator::fetch`].
    async fn ask_watching(
        &self,
        name: &Name,
        rtype: Rtype,
        on_proof: &dyn Fn(&Reply),
    ) -> Result<Rc<Reply>, Failure> {
        let (context, cache) = (&self.context, self.context.cache());
        // A referral's denial of a DS set will not do for a client: it has no SOA.
        let from_referral = || self.proof(name, rtype).filter(|proof| !proof.is_denial());
        if let Some(reply) = cache.reply(Kind::Reply(rtype), name).or_else(from_referral) {
            return Ok(reply);
        }
        // Boxed, so that a lookup takes the memory of only the path that it is on.
        if self.is_relayed() {
            return Box::pin(relay::fetch(context, name, rtype)).await;
        }
        let reply = Box::pin(iterator::fetch(context, name, rtype, None, on_proof)).await?;
        cache.note(Kind::Reply(rtype), name, Entry::Reply(Rc::clone(&reply)))?;
        Ok(reply)
    }

    fn is_relayed(&self) -> bool {
        self.context.settings().upstream == UpstreamMode::Relay
    }
}

fn follows_aliases(rtype: Rtype) -> bool {
    !matches!(rtype, Rtype::CNAME | Rtype::ANY)
}

impl Source for Rc<Lookup> {
    fn now(&self) -> u64 {
        self.context.now()
    }

    fn anchors(&self) -> &[Rrset] {
        &self.context.settings().trust_anchors
    }

    async fn fetch(&self, name: &Name, rtype: Rtype) -> Result<Rc<Reply>, Failure> {
        if let Some(proof) = self.proof(name, rtype) {
            return Ok(proof);
        }
        let reply = self.ask(name, rtype).await?;
        if rtype != Rtype::DS || !reply.is_unsigned_alias() || !self.is_relayed() {
            return Ok(reply);
        }
        let reply = Box::pin(relay::insist_on_ds(&self.context, name)).await?;
        if reply.is_unsigned_alias() {
            self.relay_retries.set(0);
        }
        Ok(reply)
    }

    fn prefetch(&self, name: &Name, rtype: Rtype) {
        if self.is_relayed() && !relay::has_asked(&self.context, name, rtype) {
            self.fetch_ahead(name, rtype);
        }
    }

    fn recall(&self, name: &Name) -> Option<Rc<Trust>> {
        self.context.cache().trust(name)
    }

    fn remember(&self, name: &Name, trust: Rc<Trust>) {
        self.context.cache().keep_trust(name, trust);
    }

    fn charge(&self, signatures: u32, effort: usize) {
        self.context.services().count(Counter::SignaturesChecked, signatures as usize);
        self.context.executor().charge(effort / MICROS_PER_POLL);
    }

    async fn pause(&self) {
        self.context.executor().pause().await;
    }
}
