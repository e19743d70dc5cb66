//! The way out: to relays, or to name servers over whichever transport the settings call for.

mod connection;
mod health;
mod pool;
pub(crate) mod relays;

use alloc::{rc::Rc, vec::Vec};
use core::{
    cell::RefCell,
    net::{IpAddr, SocketAddr},
};

use pdot_records::{ExtendedErrorCode, Name, QueryStyle, Rcode, Response, Rtype};
use rustls::pki_types::{DnsName, ServerName};

use self::connection::{Endpoint, Question, Transport};
use self::{health::Health, pool::Pool, relays::Relays};
use crate::{
    boundary::{batch::Link, relay_report::RelayState},
    model::failure::Failure,
    runtime::{
        budget::Limits,
        executor::Executor,
        memory::Memory,
        random::Random,
        time::{Clock, Instant},
    },
    settings::{Settings, UpstreamMode},
    transport::tls::Connector,
};

const DNS_PORT: u16 = 53;
const DOT_PORT: u16 = 853;

/// Why an exchange brought no response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The connection could not be made.
    Unreachable,
    /// The handshake failed, or the certificate is for another name.
    Unauthenticated,
    /// The same, where the handshake must also show an attested authority.
    Unattested,
    /// The server closed a connection that had been working, as it may when it is idle.
    Dropped,
    /// The server said nothing.
    Silent,
    /// The response could not be read.
    Garbled,
    /// The worker has no connection or memory to spare.
    Busy,
    /// Every relay has failed its probes; the best of them in this way.
    NoRelay(RelayState),
    /// The relay did not answer, however often it was asked.
    RelaySilent,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let unreachable = |text| Self::new(ExtendedErrorCode::NO_REACHABLE_AUTHORITY, text);
        // Clients know an outage by this code and the words "no relay", and may serve stale data.
        let outage = |text| Self::new(ExtendedErrorCode::NETWORK_ERROR, text);
        match fault {
            Fault::Unreachable => unreachable("no server takes a connection"),
            Fault::Unauthenticated => unreachable("no server proves its name over TLS 1.3"),
            Fault::Unattested => unreachable("no server proves both its name and its enclave"),
            Fault::Silent => unreachable("no server answers"),
            Fault::Dropped => Self::new(ExtendedErrorCode::NETWORK_ERROR, "the server hung up"),
            Fault::Garbled => {
                Self::new(ExtendedErrorCode::INVALID_DATA, "the response is malformed")
            }
            Fault::Busy => Self::OVERLOADED,
            Fault::RelaySilent => outage("no relay answered in time"),
            Fault::NoRelay(RelayState::Unauthenticated) => {
                outage("no relay proves its name over TLS 1.3")
            }
            Fault::NoRelay(RelayState::NotResolving) => outage("no relay resolves new names"),
            Fault::NoRelay(RelayState::NotValidating) => outage("no relay validates"),
            Fault::NoRelay(RelayState::NotPadding) => outage("no relay pads its responses"),
            Fault::NoRelay(_) => outage("no relay can be reached"),
        }
    }
}

/// A worker's way out. It is keyed by address alone, so all clients can share it.
pub(crate) struct Upstream {
    pub executor: Rc<Executor>,
    pub relays: Relays,
    pool: RefCell<Pool>,
    pub health: Rc<Health>,
    pub random: Random,
    mode: UpstreamMode,
    attests: bool,
}

impl Upstream {
    pub fn new(clock: &Clock, settings: &Settings, limits: &Limits, memory: &Memory) -> Self {
        let executor = Rc::new(Executor::default());
        let health = Rc::new(Health::new(Rc::clone(&executor), memory.max_servers));
        let connector = || Connector::new(clock, settings);
        let relays = Relays::new(Rc::clone(&executor), connector(), settings, limits, memory);
        let pool = Pool::new(Rc::clone(&executor), Rc::clone(&health), connector(), memory);
        Self {
            executor,
            relays,
            pool: RefCell::new(pool),
            health,
            random: Random::default(),
            mode: settings.upstream,
            attests: settings.authority_policy.is_some(),
        }
    }

    pub fn receive(&self, link: Link, bytes: &[u8], actions: &mut Vec<u8>) {
        match self.mode == UpstreamMode::Relay {
            true => self.relays.receive(link, bytes, actions),
            false => self.pool.borrow_mut().receive(link, bytes, actions),
        }
    }

    /// Ends a link that the server or the network broke.
    pub fn lose(&self, link: Link) {
        match self.mode == UpstreamMode::Relay {
            true => self.relays.lose(link),
            false => self.pool.borrow_mut().lose(link, Fault::Unreachable),
        }
    }

    /// Acts on the time, before any question is sent in this batch.
    pub fn tick(&self, is_sweep_due: bool) {
        if is_sweep_due {
            self.pool.borrow_mut().sweep();
        }
        self.relays.tick();
    }

    /// Sends the questions that have gathered.
    pub fn flush(&self, actions: &mut Vec<u8>) {
        self.pool.borrow_mut().flush(actions);
        self.relays.flush(actions);
    }

    /// When it next has something to do.
    pub fn next_due(&self, next_sweep: Instant) -> Option<Instant> {
        self.relays.next_due().or_else(|| (!self.pool.borrow().is_empty()).then_some(next_sweep))
    }

    /// Where the next question to the name server at `ip` would go.
    pub fn address_of(&self, ip: IpAddr) -> SocketAddr {
        let encrypted = SocketAddr::new(ip, DOT_PORT);
        if self.mode != UpstreamMode::Opportunistic || self.health.speaks_tls(encrypted) {
            encrypted
        } else {
            SocketAddr::new(ip, DNS_PORT)
        }
    }

    /// Whether a question to `address` can be lost on the way, and so is worth repeating.
    pub fn is_lossy(address: SocketAddr) -> bool {
        address.port() == DNS_PORT
    }

    /// Whether a question to `address` can leave without a handshake.
    pub fn is_ready(&self, address: SocketAddr) -> bool {
        self.pool.borrow().is_established(address)
            || self.mode == UpstreamMode::Opportunistic && Self::is_lossy(address)
    }

    /// Whether a TLS connection to `address` is open or being opened.
    pub fn has_stream(&self, address: SocketAddr) -> bool {
        self.pool.borrow().stream(address).is_some()
    }

    /// Asks the name server called `host`, at an address from [`Self::address_of`].
    pub async fn ask_authority(
        &self,
        host: &Name,
        address: SocketAddr,
        name: &Name,
        rtype: Rtype,
    ) -> Result<Response, Fault> {
        let encrypted = Endpoint {
            address: SocketAddr::new(address.ip(), DOT_PORT),
            transport: Transport::Tls,
        };
        let question = Question { name, rtype, style: QueryStyle::Encrypted };
        if self.mode != UpstreamMode::Opportunistic {
            let host = host_name(host).ok_or(Fault::Unauthenticated)?;
            return match self.exchange(encrypted, Some(&host), question).await {
                Err(Fault::Unauthenticated) if self.attests => Err(Fault::Unattested),
                result => result,
            };
        }
        if address == encrypted.address {
            if let Ok(response) = self.exchange(encrypted, None, question).await {
                return Ok(response);
            }
        } else if self.health.claim_probe(encrypted.address) {
            // The question does not wait for the handshake (RFC 9539 section 4.6.3).
            self.pool.borrow_mut().connect(encrypted, None).ok();
        }
        self.ask_in_clear(SocketAddr::new(address.ip(), DNS_PORT), name, rtype).await
    }

    async fn ask_in_clear(
        &self,
        address: SocketAddr,
        name: &Name,
        rtype: Rtype,
    ) -> Result<Response, Fault> {
        let mut endpoint = Endpoint { address, transport: Transport::Udp };
        let mut question = Question { name, rtype, style: QueryStyle::Clear };
        loop {
            let response = self.exchange(endpoint, None, question).await?;
            let rejects_edns =
                !response.edns && matches!(response.rcode, Rcode::FORMERR | Rcode::NOTIMP);
            if response.header.tc() && endpoint.transport == Transport::Udp {
                endpoint.transport = Transport::Tcp;
            } else if rejects_edns && question.style == QueryStyle::Clear {
                question.style = QueryStyle::Legacy;
            } else {
                return Ok(response);
            }
        }
    }

    /// Sends the question once the server has proved that it is `host`, if one is given.
    async fn exchange(
        &self,
        endpoint: Endpoint,
        host: Option<&ServerName<'static>>,
        question: Question<'_>,
    ) -> Result<Response, Fault> {
        // A server may close a connection just as a question leaves (RFC 7766 section 6.2.4).
        for _ in 0..3 {
            let connection = self.pool.borrow_mut().connect(endpoint, host)?;
            match connection::exchange(self, &connection, host, question).await {
                Err(Fault::Dropped) => {}
                result => return result,
            }
        }
        Err(Fault::Dropped)
    }
}

/// The name as a certificate would hold it, if one could.
fn host_name(name: &Name) -> Option<ServerName<'static>> {
    let labels: Vec<&[u8]> = name.labels().collect();
    if labels.iter().any(|label| label.contains(&b'.')) {
        return None;
    }
    DnsName::try_from(labels.join(&b'.').as_slice()).ok().map(|name| name.to_owned().into())
}
