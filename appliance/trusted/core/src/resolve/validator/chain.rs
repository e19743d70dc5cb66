//! The chain of trust, from an anchor down to a name.
//!
//! Each step fetches all that it needs, then looks whether another lookup has taken the step
//! meanwhile, and only then checks signatures, without waiting again. So however many lookups are
//! in flight, a zone's keys are authenticated once.

use alloc::rc::Rc;

use pdot_dnssec::{Bogus, Claim, EntryPoints, Keys, Unsupported, signers};
use pdot_records::{ExtendedErrorCode, Name, Rrset, Rtype};

use super::{Source, Validated, Validator, prefetch, signed_part};
use crate::model::{
    failure::Failure,
    reply::{Finding, Reply},
    trust::{Status, Trust, expiry},
};

/// The way from an anchor down to the zone that holds a name.
pub(super) struct Path<'a> {
    pub anchor: &'a Name,
    /// The zone's apex if a signature names it, or else the name.
    pub target: Name,
    pub is_signer: bool,
    /// The closest zone on the way whose standing is known.
    pub known: Option<(Name, Rc<Trust>)>,
}

impl<'a> Path<'a> {
    /// `None` if no anchor is above `name`.
    ///
    /// Signers are only hints at where its zone begins. One who forges a hint gains nothing: if
    /// the signer is insecure then so is all below it, and if not, its keys must verify the set.
    pub fn to(
        source: &'a impl Source,
        name: &Name,
        signers: impl Iterator<Item = Name>,
    ) -> Option<Self> {
        let anchors = source.anchors().iter().map(|anchor| &anchor.owner);
        let anchor = deepest(anchors.filter(|anchor| name.is_within(anchor)))?;
        let signer = deepest(signers.filter(|zone| zone.is_within(anchor) && name.is_within(zone)));
        let (is_signer, target) = (signer.is_some(), signer.unwrap_or_else(|| name.clone()));
        let known = target.ancestors().take_while(|name| name.is_within(anchor)).find_map(|name| {
            let trust = source.recall(&name)?;
            (!matches!(trust.status(), Status::NoCut)).then_some((name, trust))
        });
        Some(Self { anchor, target, is_signer, known })
    }
}

impl<S: Source> Validator<'_, S> {
    /// The standing of the zone that holds `name`; `None` if no anchor is above it.
    pub(super) async fn trust_for(
        &mut self,
        name: &Name,
        signers: impl Iterator<Item = Name>,
    ) -> Result<Option<Rc<Trust>>, Failure> {
        let Some(path) = Path::to(self.source, name, signers) else { return Ok(None) };
        prefetch::along(self.source, &path);
        let trust = self.descend(&path).await?;
        self.budget.take_turns(self.source).await;
        Ok(Some(trust))
    }

    /// Walks from the closest known zone to the target, or to the first insecure name on the way.
    async fn descend(&mut self, path: &Path<'_>) -> Result<Rc<Trust>, Failure> {
        let Path { anchor, ref target, is_signer, ref known } = *path;
        let (mut at, mut zone) = match known {
            Some(known) => known.clone(),
            None => (anchor.clone(), self.prime(anchor).await?),
        };
        while let Status::Secure(keys) = zone.status()
            && at != *target
        {
            self.budget.take_turns(self.source).await;
            let next = target.suffix(at.label_count().saturating_add(1));
            at = if is_signer && at != *keys.zone() {
                self.next_cut(keys.zone(), &next, target).await.unwrap_or(next)
            } else {
                next
            };
            let trust = self.step(keys, &at).await?;
            if !matches!(trust.status(), Status::NoCut) {
                zone = trust;
            }
        }
        Ok(zone)
    }

    /// Skips the names between `zone` and its child on the way to `target`, by following the
    /// signers of DS sets upwards. A reverse zone can lie twenty labels below its parent.
    async fn next_cut(&mut self, zone: &Name, next: &Name, target: &Name) -> Option<Name> {
        let mut cut = target.clone();
        while cut.is_below(next) {
            let reply = self.fetch(&cut, Rtype::DS).await.ok()?;
            let parent = deepest(signers(data(&reply)?))?;
            if parent == *zone {
                return Some(cut);
            }
            cut = parent;
        }
        None
    }

    /// Authenticates the keys at a trust anchor (RFC 4035 section 5).
    async fn prime(&mut self, anchor: &Name) -> Result<Rc<Trust>, Failure> {
        let source = self.source;
        let trust = match EntryPoints::new(source.anchors().iter().filter(|s| s.owner == *anchor)) {
            Ok(entry_points) => {
                let keys = self.fetch(anchor, Rtype::DNSKEY).await?;
                if let Some(trust) = source.recall(anchor) {
                    return Ok(trust);
                }
                self.enter(&keys, &entry_points, u64::MAX)?
            }
            Err(unsupported) => Trust::new(insecure(unsupported), expiry(source.now(), u32::MAX)),
        };
        Ok(self.keep(anchor, trust))
    }

    /// Learns from the zone with the keys `parent` what stands at `name` (RFC 4035 section 5.2).
    async fn step(&mut self, parent: &Keys, name: &Name) -> Result<Rc<Trust>, Failure> {
        if let Some(trust) = self.source.recall(name) {
            return Ok(trust);
        }
        let reply = self.fetch(name, Rtype::DS).await?;
        if let Some(trust) = self.source.recall(name) {
            return Ok(trust);
        }
        let Some(ds) = data(&reply) else {
            let trust = self.without_ds(parent, &reply)?;
            return Ok(self.keep(name, trust));
        };
        let child = match EntryPoints::new([ds]) {
            Ok(entry_points) => Ok((entry_points, self.fetch(name, Rtype::DNSKEY).await?)),
            Err(unsupported) => Err(unsupported),
        };
        if let Some(trust) = self.source.recall(name) {
            return Ok(trust);
        }
        let ttl = parent.verify_literal(ds, self.source.now(), &mut self.budget.work)?;
        let expires = expiry(reply.received, ttl);
        let trust = match child {
            Ok((entry_points, keys)) => self.enter(&keys, &entry_points, expires)?,
            Err(unsupported) => Trust::new(insecure(unsupported), expires),
        };
        Ok(self.keep(name, trust))
    }

    /// Tells an unsigned delegation from a name that is none.
    ///
    /// The records decide, not the response code: some servers say that an empty non-terminal
    /// does not exist.
    fn without_ds(&mut self, parent: &Keys, reply: &Reply) -> Result<Trust, Bogus> {
        let mut validated = Validated::new();
        match signed_part(reply).next() {
            Some(alias) => self.check_set(parent, alias, reply, &mut validated),
            None => {
                self.check_claim(parent, Claim::NoSignedChild, &reply.name, reply, &mut validated)
            }
        }?;
        validated.cap(reply.authority.iter().find_map(Rrset::negative_ttl).unwrap_or(u32::MAX));
        let status =
            if validated.secure { Status::NoCut } else { Status::Insecure(validated.caveat) };
        Ok(Trust::new(status, expiry(reply.received, validated.ttl)))
    }

    /// Authenticates a zone's keys, for no longer than `limit`.
    fn enter(
        &mut self,
        reply: &Reply,
        entry_points: &EntryPoints<'_>,
        limit: u64,
    ) -> Result<Trust, Bogus> {
        let set = data(reply).ok_or(Bogus::NoEntryKey)?;
        let now = self.source.now();
        let (keys, ttl) = Keys::authenticate(set, entry_points, now, &mut self.budget.work)?;
        Ok(Trust::new(Status::Secure(keys.into()), expiry(reply.received, ttl).min(limit)))
    }

    async fn fetch(&mut self, name: &Name, rtype: Rtype) -> Result<Rc<Reply>, Failure> {
        self.budget.spend_lookup()?;
        self.source.fetch(name, rtype).await
    }

    fn keep(&self, name: &Name, trust: Trust) -> Rc<Trust> {
        let trust = Rc::new(trust);
        self.source.remember(name, Rc::clone(&trust));
        trust
    }
}

/// The set that was asked for.
pub(super) fn data(reply: &Reply) -> Option<&Rrset> {
    let set = reply.answer.iter().find(|set| set.is(&reply.name, reply.rtype));
    set.filter(|_| reply.finding == Finding::Data)
}

/// The longest of some ancestors of one name.
fn deepest<N: core::borrow::Borrow<Name>>(names: impl Iterator<Item = N>) -> Option<N> {
    names.max_by_key(|name| name.borrow().as_wire().len())
}

fn insecure(unsupported: Unsupported) -> Status {
    Status::Insecure(Some(match unsupported {
        Unsupported::Algorithm => Failure::new(
            ExtendedErrorCode::UNSUPPORTED_DNSKEY_ALGORITHM,
            "the zone is signed with an unknown algorithm",
        ),
        Unsupported::Digest => Failure::new(
            ExtendedErrorCode::UNSUPPORTED_DS_DIGEST_TYPE,
            "the zone's DS records use an unknown digest",
        ),
    }))
}
