//! Where a chain of trust will lead, so that its keys can be asked for before they are needed.

use alloc::{rc::Rc, vec, vec::Vec};
use core::iter;

use pdot_dnssec::{EntryPoints, signers};
use pdot_records::{Name, Rtype};

use super::{
    Source,
    chain::{Path, data},
    denial_signers, signed_part,
};
use crate::model::{
    reply::{Reply, home},
    trust::{Status, Trust},
};

/// How many labels ahead to ask for. Few names have more zone cuts.
const MAX_LABELS: usize = 4;

/// Asks for the DS set of the registered domain around `name`, before the reply that will need it
/// is there. That saves a round trip for every new domain under a signed TLD.
pub(crate) fn for_name(source: &impl Source, name: &Name) {
    let (tld, domain) = (name.suffix(1), name.suffix(2));
    let is_signed = |trust: Rc<Trust>| matches!(trust.status(), Status::Secure(_));
    if source.recall(&domain).is_none() && source.recall(&tld).is_some_and(is_signed) {
        source.prefetch(&domain, Rtype::DS);
    }
}

/// The zones whose DNSKEY sets will be needed below a referral that has brought `proof`.
///
/// Name servers are asked only what the validator would ask them later: a guess could show them
/// more of a name than they need.
pub(crate) fn keys_for_referral(source: &impl Source, proof: &Reply) -> Vec<Name> {
    let zone = &proof.name;
    let is_signed =
        data(proof).is_some_and(|ds| !ds.signatures.is_empty() && EntryPoints::new([ds]).is_ok());
    let Some(path) = is_signed.then(|| Path::to(source, zone, iter::empty())).flatten() else {
        return Vec::new();
    };
    match &path.known {
        None => vec![path.anchor.clone(), zone.clone()],
        Some((known, trust)) if known != zone && matches!(trust.status(), Status::Secure(_)) => {
            vec![zone.clone()]
        }
        Some(_) => Vec::new(),
    }
}

/// Asks for what validating `reply` will take, while other replies are validated.
pub(crate) fn for_reply(source: &impl Source, reply: &Reply) {
    let path = match signed_part(reply).next() {
        Some(set) => Path::to(source, &home(&set.owner, set.rtype), signers(set)),
        None => Path::to(source, &home(&reply.name, reply.rtype), denial_signers(reply)),
    };
    if let Some(path) = path {
        along(source, &path);
    }
}

/// Asks for the DS and DNSKEY sets between what is known and the end of `path`.
pub(super) fn along(source: &impl Source, path: &Path<'_>) {
    let known = match &path.known {
        Some((known, trust)) if matches!(trust.status(), Status::Secure(_)) => known,
        Some(_) => return,
        None => {
            source.prefetch(path.anchor, Rtype::DNSKEY);
            path.anchor
        }
    };
    let (first, last) = (known.label_count().saturating_add(1), path.target.label_count());
    // An unsigned name is seldom a cut itself if one of its ancestors could be.
    let last = if path.is_signer || last <= first.max(2) { last } else { last.saturating_sub(1) };
    for labels in (first..=last).take(MAX_LABELS) {
        let name = path.target.suffix(labels);
        if source.recall(&name).is_none() {
            source.prefetch(&name, Rtype::DS);
            if path.is_signer || labels < last {
                source.prefetch(&name, Rtype::DNSKEY);
            }
        }
    }
}
