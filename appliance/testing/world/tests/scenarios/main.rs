//! What a worker does in the fake world.

mod attested_authorities;
mod blind;
mod broken_world;
mod cache_room;
mod caching;
mod client_clock;
mod clients;
mod delegations;
mod domains;
mod first_contact;
mod floods;
mod hostile_host;
mod iteration;
mod memory;
mod opportunistic;
mod relay_admission;
mod relay_chaos;
mod relay_faults;
mod relay_window;
mod relayed_validation;
mod relaying;
mod tampered_batches;
mod validation;
