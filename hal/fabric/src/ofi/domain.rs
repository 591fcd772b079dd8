//! Opens a provider's objects: one reliable-datagram endpoint, with one completion queue.
//!
//! Invariant: the objects are open, and are dropped children first. A [`Registration`] does not
//! outlive them.
#![expect(unsafe_code, reason = "calls through libfabric's tables")]

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::{io, mem};

use kernel_rma_hal::Rights;

use super::abi::*;
use super::library::{checked, library};
use super::memory::{Registration, Window};
use super::object::Object;
use super::provider::{Choice, Requirements};
use crate::Settings;
use crate::random::random;

/// A peer, as the provider knows it.
#[derive(Clone, Copy)]
pub(crate) struct Address(pub(super) u64);

pub(crate) struct Domain {
    pub(super) endpoint: Object<fid_ep>,
    pub(super) queue: Object<fid_cq>,
    peers: Object<fid_av>,
    domain: Object<fid_domain>,
    _fabric: Object<fid_fabric>,
    choice: Choice,
    pub(super) requirements: Requirements,
}

impl Domain {
    pub(super) fn open(settings: &Settings, ranks: usize) -> io::Result<Self> {
        let choice = Choice::choose(settings)?;
        let (names, requirements) = (choice.names.clone(), choice.requirements(settings.plain));
        Self::build(choice, requirements, ranks).map_err(|error| {
            let (provider, interface) = (names.provider, names.interface);
            io::Error::other(format!("cannot open {interface} with {provider}: {error}"))
        })
    }

    fn build(choice: Choice, requirements: Requirements, ranks: usize) -> io::Result<Self> {
        let (library, info, none) = (library()?, choice.info, null_mut());
        // SAFETY: each call gets its open parent and what its manual page asks for. All zero is the
        // default of every attribute.
        unsafe {
            let attributes = (*info).fabric_attr;
            let fabric = Object::open("fi_fabric", |it| (library.fabric)(attributes, it, none))?;
            let open_domain = (*(*fabric.raw()).ops).domain;
            let domain = Object::open("fi_domain", |it| open_domain(fabric.raw(), info, it, none))?;
            let (parent, calls) = (domain.raw(), &*(*domain.raw()).ops);

            let r#type = (*(*info).domain_attr).av_type;
            let mut table = fi_av_attr { r#type, count: ranks, ..mem::zeroed() };
            let peers =
                Object::open("fi_av_open", |it| (calls.av_open)(parent, &raw mut table, it, none))?;

            let mut format = fi_cq_attr { format: FI_CQ_FORMAT_MSG, ..mem::zeroed() };
            let queue = Object::open("fi_cq_open", |it| {
                (calls.cq_open)(parent, &raw mut format, it, none)
            })?;

            let endpoint =
                Object::open("fi_endpoint", |it| (calls.endpoint)(parent, info, it, none))?;
            endpoint.bind(&peers, 0)?;
            endpoint.bind(&queue, FI_SEND | FI_RECV)?;
            endpoint.enable()?;
            Ok(Self { endpoint, queue, peers, domain, _fabric: fabric, choice, requirements })
        }
    }

    pub(crate) fn provider(&self) -> &str {
        &self.choice.names.provider
    }

    /// Whether a registration pins its pages, as it does for a device that moves bytes by itself.
    pub(crate) fn pins_memory(&self) -> bool {
        self.requirements.pinned
    }

    /// What a peer gives to [`insert`](Self::insert).
    pub(crate) fn name(&self) -> io::Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0; LONGEST_NAME], LONGEST_NAME);
        // SAFETY: the call writes at most `len` bytes.
        let result = unsafe {
            let getname = (*(*self.endpoint.raw()).cm).getname;
            getname(self.endpoint.fid(), name.as_mut_ptr(), &raw mut len)
        };
        checked("fi_getname", result as isize)?;
        name.truncate(len);
        Ok(name)
    }

    pub(crate) fn insert(&mut self, name: &[u8]) -> io::Result<Address> {
        // The provider reads as many bytes as its own format has.
        let (mut whole, mut address) = (name.to_vec(), FI_ADDR_UNSPEC);
        whole.resize(LONGEST_NAME + 1, 0);
        // SAFETY: no name is longer, and there is room for one address.
        let result = unsafe {
            let insert = (*(*self.peers.raw()).ops).insert;
            insert(self.peers.raw(), whole.as_ptr(), 1, &raw mut address, 0, null_mut())
        };
        match checked("fi_av_insert", result as isize)? {
            1 => Ok(Address(address)),
            _ => Err(io::Error::other("fi_av_insert: the address is not of this provider")),
        }
    }

    /// Lets peers read and write `memory` as `rights` allow, under a random key unless the provider picks its own.
    ///
    /// # Safety
    ///
    /// The memory stays valid until the registration is dropped.
    pub(crate) unsafe fn expose(
        &mut self,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> io::Result<(Registration, Window)> {
        let allowed = |right, access| if rights.contains(right) { access } else { 0 };
        let access =
            allowed(Rights::READ, FI_REMOTE_READ) | allowed(Rights::WRITE, FI_REMOTE_WRITE);
        // SAFETY: the caller keeps the memory valid until it drops the registration.
        let registration = unsafe { self.register(memory, access) }?;
        // SAFETY: it is open and enabled.
        let key = unsafe { (*registration.0.raw()).key };
        let address =
            if self.requirements.virtual_addresses { memory.addr().get() as u64 } else { 0 };
        Ok((registration, Window { address, key }))
    }

    /// The descriptor of a local buffer, which is registered in `slot` for `access` if it has to be.
    ///
    /// # Safety
    ///
    /// `slot` is for this memory alone, which stays valid until `slot` is dropped.
    #[inline]
    pub(super) unsafe fn describe(
        &mut self,
        memory: NonNull<[u8]>,
        access: u64,
        slot: &mut Option<Registration>,
    ) -> io::Result<*mut c_void> {
        // SAFETY: the memory outlives `slot`, and a registration in it is open.
        unsafe {
            if self.requirements.local && slot.is_none() {
                *slot = Some(self.register(memory, access)?);
            }
            Ok(slot.as_ref().map_or(null_mut(), |it| (*it.0.raw()).mem_desc))
        }
    }

    /// # Safety
    ///
    /// As for [`expose`](Self::expose).
    unsafe fn register(&mut self, memory: NonNull<[u8]>, access: u64) -> io::Result<Registration> {
        let (start, len, mut tries) = (memory.as_ptr().cast(), memory.len(), 0);
        let region = loop {
            let key = random()? & self.requirements.key_mask;
            // SAFETY: the domain is open, and the caller keeps the memory valid while it is registered.
            let region = unsafe {
                let (reg, domain) = ((*(*self.domain.raw()).mr).reg, self.domain.fid());
                Object::open("fi_mr_reg", |it| {
                    reg(domain, start, len, access, 0, key, 0, it, null_mut())
                })
            };
            tries += 1;
            // A short key may be taken.
            if region.is_ok() || tries == 4 {
                break region?;
            }
        };
        if self.requirements.bound {
            region.bind(&self.endpoint, 0)?;
            region.enable()?;
        }
        Ok(Registration(region))
    }
}

const LONGEST_NAME: usize = 256;
