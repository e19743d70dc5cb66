//! One question to a zone: finds addresses for its name servers until one of them answers.

use alloc::{boxed::Box, rc::Rc, vec::Vec};
use core::{iter, net::IpAddr, pin::pin, time::Duration};

use pdot_records::{ExtendedErrorCode, Name, Rrset, Rtype};

use super::round;
use crate::{
    model::{
        delegation::{Delegation, MAX_ADDRESSES, NameServer},
        failure::Failure,
        referral::Outcome,
        reply::{Finding, Reply},
    },
    resolve::context::Context,
    store::entry::Kind,
};

/// How deeply searches for addresses may nest.
const MAX_NESTING: usize = 6;

/// Searches for one zone's servers that may come up empty.
const MAX_EMPTY_SEARCHES: usize = 10;

/// Aliases followed from a name server's name. RFC 2181 section 10.3 forbids any, but some have one.
const MAX_HOST_ALIASES: usize = 3;

const NO_ADDRESS: Failure = Failure::new(
    ExtendedErrorCode::NO_REACHABLE_AUTHORITY,
    "no server for the zone has a usable address",
);

/// A search for a name server's address, within the searches that led to it.
pub(crate) struct HostSearch<'a> {
    host: &'a Name,
    outer: Option<&'a HostSearch<'a>>,
}

pub(super) struct Unanswered {
    pub failure: Failure,
    /// Whether some server responded, though not usefully.
    pub was_answered: bool,
}

const TIMED_OUT: Unanswered = Unanswered { failure: Failure::TIMED_OUT, was_answered: false };

/// `timeout` counts from when the question first leaves.
pub(super) async fn ask(
    context: &Context,
    delegation: &Delegation,
    question: (&Name, Rtype),
    search: Option<&HostSearch<'_>>,
    timeout: Option<Duration>,
) -> Result<Outcome, Unanswered> {
    let (executor, mut deadline) = (context.executor(), None);
    let mut list = ServerList::new(context, delegation, search);
    let mut error = Unanswered { failure: NO_ADDRESS, was_answered: false };
    let mut doubtful = None;
    let (outcome, server) = loop {
        let is_last = list.unsought.is_empty() && list.glue_elsewhere().is_empty();
        let is_bogus = |server: &NameServer| context.bogus_replies_from(server.address) > 0;
        if !list.servers.is_empty() && (is_last || !list.servers.iter().all(is_bogus)) {
            let waits = is_last || list.leads_only_back();
            let run =
                async || round::run(context, delegation, question, &list.servers, waits).await;
            let key = (delegation.zone.clone(), question.0.clone(), question.1);
            deadline = deadline.or(timeout.map(|timeout| executor.now().after(timeout)));
            let round = {
                let round = pin!(context.scope().rounds.share(executor, key, run));
                match deadline {
                    Some(deadline) => executor.until(deadline, round).await.ok_or(TIMED_OUT)?,
                    None => round.await,
                }
            };
            if let Some(sound) = round.sound {
                break sound;
            }
            list.remove(&round.spent);
            doubtful = doubtful.or(round.doubtful);
            if round.was_answered || !error.was_answered {
                error = Unanswered { failure: round.failure, was_answered: round.was_answered };
            }
        }
        if is_last {
            break doubtful.ok_or(error)?;
        }
        if let Err(failure) = list.seek_more().await
            && error.failure == NO_ADDRESS
        {
            error.failure = failure;
        }
    };
    if matches!(outcome, Outcome::Reply(_)) {
        let has_sibling = delegation.hosts.len() > 1 || list.servers.len() > 1;
        context.note_reply_from(server, has_sibling);
    }
    Ok(outcome)
}

/// The addresses of a zone's servers that are left to ask, and the ways to find more.
struct ServerList<'a> {
    context: &'a Context,
    delegation: &'a Delegation,
    search: Option<&'a HostSearch<'a>>,
    servers: Vec<NameServer>,
    spent: Vec<IpAddr>,
    /// The next search is last.
    unsought: Vec<(&'a Name, Rtype)>,
    empty_searches: usize,
}

impl<'a> ServerList<'a> {
    fn new(
        context: &'a Context,
        delegation: &'a Delegation,
        search: Option<&'a HostSearch<'a>>,
    ) -> Self {
        let mut list = Self {
            context,
            delegation,
            search,
            servers: Vec::new(),
            spent: Vec::new(),
            unsought: Vec::new(),
            empty_searches: 0,
        };
        delegation.glue.iter().for_each(|server| list.add(server.clone()));
        let under_way = || iter::successors(search, |it| it.outer);
        if under_way().count() >= MAX_NESTING {
            return list;
        }
        let first = context.upstream().random.below(delegation.hosts.len());
        let hosts = delegation.hosts.iter().cycle().skip(first).take(delegation.hosts.len());
        // A host with glue is looked up only after the others, in case its glue is out of date.
        let mut after_glue = 0_usize;
        for rtype in [Rtype::AAAA, Rtype::A] {
            for host in hosts.clone().filter(|&host| under_way().all(|it| it.host != host)) {
                let has_glue = delegation.glue.iter().any(|server| server.host == *host);
                if has_glue {
                    list.unsought.insert(after_glue, (host, rtype));
                    after_glue = after_glue.saturating_add(1);
                } else if let Some(known) = list.known(host, rtype) {
                    list.add_from(host, &known);
                } else {
                    list.unsought.push((host, rtype));
                }
            }
        }
        list
    }

    fn known(&self, host: &Name, rtype: Rtype) -> Option<Rc<Reply>> {
        let reply = self.context.cache().reply(Kind::Reply(rtype), host)?;
        (!matches!(reply.finding, Finding::Alias(_))).then_some(reply)
    }

    fn add(&mut self, server: NameServer) {
        if self.is_new(&server) {
            self.servers.push(NameServer { address: server.address.to_canonical(), ..server });
        }
    }

    fn is_new(&self, server: &NameServer) -> bool {
        let address = server.address.to_canonical();
        let is_listed =
            self.servers.iter().any(|other| other.address == address && other.host == server.host);
        self.context.services().root.permits(address)
            && !is_listed
            && !self.spent.contains(&address)
    }

    /// Whether every search that is left would be put to this zone's own servers.
    fn leads_only_back(&self) -> bool {
        let Delegation { zone, glue, .. } = self.delegation;
        let is_own = |host: &Name| host.is_within(zone) && glue.iter().any(|it| it.host == *host);
        self.unsought.iter().all(|(host, _)| is_own(host)) && self.glue_elsewhere().is_empty()
    }

    /// Untried glue for the hosts from the delegations of their own zones. It is the last resort,
    /// for when such a zone gives a wrong address and its parent the right one.
    fn glue_elsewhere(&self) -> Vec<NameServer> {
        let closest = |name: &Name| self.context.cache().closest_delegation(name);
        let mut glue = Vec::new();
        for host in &self.delegation.hosts {
            let above = |child: &Rc<Delegation>| child.zone.parent().map(|name| closest(&name));
            for zone in iter::successors(Some(closest(host)), above) {
                glue.extend(
                    zone.glue.iter().filter(|s| s.host == *host && self.is_new(s)).cloned(),
                );
            }
        }
        glue
    }

    fn add_from(&mut self, host: &Name, reply: &Reply) {
        for address in reply.answer.iter().flat_map(Rrset::addresses).take(MAX_ADDRESSES) {
            self.add(NameServer { host: host.clone(), address });
        }
    }

    fn remove(&mut self, spent: &[IpAddr]) {
        self.servers.retain(|server| !spent.contains(&server.address));
        self.spent.extend_from_slice(spent);
    }

    /// Looks up hosts until one has a new address, or none is left.
    async fn seek_more(&mut self) -> Result<(), Failure> {
        if self.unsought.is_empty() {
            self.glue_elsewhere().into_iter().for_each(|server| self.add(server));
        }
        let (before, mut result) = (self.servers.len(), Ok(()));
        while self.servers.len() == before
            && let Some((host, rtype)) = self.unsought.pop()
        {
            match self.seek(host, rtype).await {
                Ok(reply) => self.add_from(host, &reply),
                Err(failure) => result = Err(failure),
            }
            self.empty_searches =
                self.empty_searches.saturating_add(usize::from(self.servers.len() == before));
            if self.empty_searches >= MAX_EMPTY_SEARCHES {
                self.unsought.clear();
            }
        }
        result
    }

    /// The addresses are not validated: a false one can deny service, but no more than the wire can.
    async fn seek(&self, host: &Name, rtype: Rtype) -> Result<Rc<Reply>, Failure> {
        let Self { context, search: outer, .. } = *self;
        let (search, mut name) = (HostSearch { host, outer }, host.clone());
        for _ in 0..=MAX_HOST_ALIASES {
            let reply = match context.cache().reply(Kind::Reply(rtype), &name) {
                Some(reply) => reply,
                None => {
                    context.spend_host_search()?;
                    let reply =
                        Box::pin(super::fetch(context, &name, rtype, Some(&search), &|_| ()))
                            .await?;
                    context.cache().keep_reply(Kind::Reply(rtype), &reply)?;
                    reply
                }
            };
            let Finding::Alias(target) = &reply.finding else { return Ok(reply) };
            name = target.clone();
        }
        Err(Failure::TOO_MUCH_WORK)
    }
}
