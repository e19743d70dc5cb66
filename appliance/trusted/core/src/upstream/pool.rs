//! The open links to servers: one stream for each address, and a socket for each datagram.

use alloc::{rc::Rc, vec::Vec};
use core::{cell::RefCell, mem, net::SocketAddr, time::Duration};

use hashbrown::HashMap;
use rustls::pki_types::{Ipv4Addr, ServerName};

use super::{
    Fault, Health,
    connection::{Connection, Endpoint, Shared, Transport},
};
use crate::{
    boundary::batch::Link,
    runtime::{
        admission::Admission,
        executor::{Executor, Lane},
        memory::Memory,
        meter::Meter,
    },
    transport::{channel::Channel, tls::Connector},
};

/// After this long without a byte that it owes us, a connection is dead (RFC 9539 section 4.3).
const SILENCE: Duration = Duration::from_secs(4);

/// How long an unused connection stays open, if the server lets it.
const IDLE: Duration = Duration::from_secs(120);

pub(crate) struct Pool {
    executor: Rc<Executor>,
    health: Rc<Health>,
    connector: Connector,
    buffers: Meter,
    admission: Admission,
    max_streams: usize,
    next_link: Link,
    links: HashMap<Link, Shared>,
    streams: HashMap<Endpoint, Shared>,
    to_flush: Vec<Shared>,
    to_close: Vec<Shared>,
}

impl Pool {
    pub(super) fn new(
        executor: Rc<Executor>,
        health: Rc<Health>,
        connector: Connector,
        memory: &Memory,
    ) -> Self {
        Self {
            executor,
            health,
            connector,
            buffers: memory.upstream_buffers.clone(),
            admission: memory.admission.clone(),
            max_streams: memory.max_connections,
            next_link: Link::FIRST_UPSTREAM,
            links: HashMap::new(),
            streams: HashMap::new(),
            to_flush: Vec::new(),
            to_close: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    pub(super) fn is_established(&self, address: SocketAddr) -> bool {
        self.stream(address).is_some_and(|stream| stream.borrow().channel.is_established())
    }

    pub(super) fn stream(&self, address: SocketAddr) -> Option<&Shared> {
        self.streams.get(&Endpoint { address, transport: Transport::Tls })
    }

    /// The connection to `endpoint`, which is started if there is none.
    pub(super) fn connect(
        &mut self,
        endpoint: Endpoint,
        host: Option<&ServerName<'static>>,
    ) -> Result<Shared, Fault> {
        // One that is worn out stays among the links until it has had its responses.
        if let Some(stream) = self.streams.get(&endpoint).filter(|it| !it.borrow().is_worn_out()) {
            return Ok(Rc::clone(stream));
        }
        let is_stream = endpoint.transport != Transport::Udp;
        if is_stream && self.streams.len() >= self.max_streams {
            self.make_room()?;
        }
        let tls = (endpoint.transport == Transport::Tls).then(|| {
            // The name is only for SNI, which is never sent for an address.
            let name = host.cloned().unwrap_or(ServerName::from(Ipv4Addr::from([0; 4])));
            self.connector.connect(name).ok_or(Fault::Busy)
        });
        let link = self.next_link;
        self.next_link = Link(link.0.wrapping_add(1));
        let (tls, proof) = tls.transpose()?.unzip();
        let channel = Channel::new(link, tls, self.buffers.lease());
        let connection = Connection::new(endpoint, channel, proof, self.executor.now());
        let shared = Rc::new(RefCell::new(connection));
        self.links.insert(link, Rc::clone(&shared));
        if is_stream {
            self.streams.insert(endpoint, Rc::clone(&shared));
        }
        self.queue(&shared);
        Ok(shared)
    }

    /// Closes the stream that has been idle longest. If all are in use, a lookup in the light lane
    /// takes the place of the one that has been silent longest, or a client could hold them all.
    fn make_room(&mut self) -> Result<(), Fault> {
        let may_displace = self.executor.lane() == Lane::Light;
        let ranked = self.streams.values().map(|stream| stream.borrow()).filter_map(|stream| {
            let is_busy = !stream.is_idle();
            let since = if is_busy {
                stream.silent_since.filter(|_| may_displace)?
            } else {
                stream.last_used
            };
            Some((is_busy, since, stream.channel.link))
        });
        let (.., link) = ranked.min().ok_or(Fault::Busy)?;
        self.retire(link, Fault::Busy);
        Ok(())
    }

    /// Has the connection flushed at the end of the batch, so that its questions share a write.
    pub(super) fn queue(&mut self, shared: &Shared) {
        if !mem::replace(&mut shared.borrow_mut().is_queued, true) {
            self.to_flush.push(Rc::clone(shared));
        }
    }

    pub fn flush(&mut self, actions: &mut Vec<u8>) {
        for shared in mem::take(&mut self.to_flush) {
            let mut connection = shared.borrow_mut();
            let link = connection.channel.link;
            connection.is_queued = false;
            if self.links.contains_key(&link) && connection.flush(actions).is_none() {
                drop(connection);
                self.lose(link, Fault::Unauthenticated);
            }
        }
        self.to_close.drain(..).for_each(|shared| shared.borrow_mut().channel.close(actions));
    }

    pub fn receive(&mut self, link: Link, bytes: &[u8], actions: &mut Vec<u8>) {
        let Some(shared) = self.links.get(&link).cloned() else { return };
        let mut connection = shared.borrow_mut();
        let was_established = connection.channel.is_established();
        let is_sound =
            connection.receive(bytes, &self.executor, &self.admission, actions).is_some();
        if is_sound && !was_established && connection.channel.is_established() {
            let took = self.executor.now().since(connection.last_used);
            self.health.connected(connection.endpoint.address, took);
        }
        drop(connection);
        if !is_sound {
            return self.lose(
                link,
                if was_established { Fault::Unreachable } else { Fault::Unauthenticated },
            );
        }
        while self.links.contains_key(&link) && !shared.borrow_mut().channel.settle() {
            let links = self.links.iter();
            let greediest = links.max_by_key(|(_, other)| other.borrow().channel.buffered());
            self.retire(greediest.map_or(link, |(&link, _)| link), Fault::Busy);
        }
    }

    /// Ends a link that the server or the network broke. That is no fault in one that has worked.
    pub fn lose(&mut self, link: Link, fault: Fault) {
        let Some(connection) = self.links.get(&link).map(|shared| shared.borrow()) else { return };
        let was_fine =
            connection.has_worked || connection.channel.is_established() && connection.is_idle();
        let fault = if was_fine && fault != Fault::Silent { Fault::Dropped } else { fault };
        if fault != Fault::Dropped {
            self.health.failed(connection.endpoint.address);
        }
        drop(connection);
        self.retire(link, fault);
    }

    pub(super) fn retire(&mut self, link: Link, fault: Fault) {
        let Some(shared) = self.links.remove(&link) else { return };
        let endpoint = shared.borrow().endpoint;
        if self.streams.get(&endpoint).is_some_and(|current| Rc::ptr_eq(current, &shared)) {
            self.streams.remove(&endpoint);
        }
        shared.borrow_mut().fail(fault, &self.executor);
        self.to_close.push(shared);
    }

    /// Closes the connections that are dead or unused, or whose handshake no longer counts.
    ///
    /// However far the clock jumps, this runs before any lookup sees the new time.
    pub fn sweep(&mut self) {
        let now = self.executor.now();
        let streams =
            self.links.values().filter(|it| it.borrow().endpoint.transport != Transport::Udp);
        for shared in streams.cloned().collect::<Vec<_>>() {
            let connection = shared.borrow();
            let is_dead = connection.silent_since.is_some_and(|since| now.since(since) >= SILENCE);
            let is_unused = connection.is_idle()
                && (connection.is_worn_out() || now.since(connection.last_used) >= IDLE);
            let is_lapsing =
                connection.proof.as_ref().is_some_and(|it| it.is_lapsing(now.seconds()));
            let link = connection.channel.link;
            drop(connection);
            if is_dead {
                self.lose(link, Fault::Silent);
            } else if is_unused || is_lapsing {
                self.retire(link, Fault::Dropped);
            }
        }
    }
}
