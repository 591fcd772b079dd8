//! Picks a provider and an interface, and reads what they ask of their user.
//!
//! Invariant: a [`List`] owns a chain of `fi_info`, each of which has all its attributes.
#![expect(unsafe_code, reason = "reads libfabric's descriptions")]

use std::{io, iter, ptr};

use super::abi::*;
use super::library::{Library, checked, library, text};
use super::memory::{Block, Frame};
use crate::Settings;

const LAYERED_TCP: &str = "tcp;ofi_rxm";
/// This fabric sends at most its device's MTU, about 8 KiB, and its `max_msg_size` is that of a read.
/// Its provider lists it before the fabric `efa`, which has no such limit. See `fi_efa(7)`.
const EFA_DIRECT: &str = "efa-direct";

/// What the provider needs and offers.
#[derive(Clone, Copy)]
pub(super) struct Requirements {
    /// Local buffers are registered too.
    pub(super) local: bool,
    /// A peer names registered memory by its address, and not from zero.
    pub(super) virtual_addresses: bool,
    /// A registration pins pages, since a device reaches them by itself.
    pub(super) pinned: bool,
    /// A registration is bound to the endpoint, and then enabled.
    pub(super) bound: bool,
    /// The bits that a requested key may have.
    pub(super) key_mask: u64,
    /// The longest message that needs no completion.
    pub(super) inject: usize,
    /// The longest message, write or read.
    pub(super) longest: usize,
}

struct List(*mut fi_info, &'static Library);

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: the chain is ours.
        unsafe { (self.1.freeinfo)(self.0) };
    }
}

/// The names of a provider and one of its interfaces, which libfabric calls a domain.
#[derive(Clone)]
pub(super) struct Names {
    pub(super) provider: String,
    pub(super) interface: String,
}

/// The chosen description, and the list that holds it.
pub(super) struct Choice {
    pub(super) info: *mut fi_info,
    pub(super) names: Names,
    _list: List,
}

// SAFETY: it is plain memory, which nothing else uses.
unsafe impl Send for Choice {}

impl Choice {
    pub(super) fn choose(settings: &Settings) -> io::Result<Self> {
        let list = suitable(library()?, settings.plain)?;
        let linked = |info: *mut fi_info| Some(info).filter(|info| !info.is_null());
        // SAFETY: `list` owns the chain, and libfabric gives each description all its attributes.
        let (infos, names): (Vec<_>, Vec<_>) = unsafe {
            let describe = |info: *mut fi_info| Names {
                provider: text((*(*info).fabric_attr).prov_name),
                interface: text((*(*info).domain_attr).name),
            };
            let infos = iter::successors(linked(list.0), |&info| linked((*info).next));
            let usable = infos.filter(|&info| {
                carries_frames(&text((*(*info).fabric_attr).name), (*(*info).ep_attr).max_msg_size)
            });
            usable.map(|info| (info, describe(info))).unzip()
        };
        let index = pick(&names, settings).map_err(io::Error::other)?;
        let info: *mut fi_info = infos[index];
        // Only writes ask for delivery. As the endpoint's default it would have each message acknowledged.
        // SAFETY: `list` owns the description, which has all its attributes.
        unsafe { (*(*info).tx_attr).op_flags &= !FI_DELIVERY_COMPLETE };
        Ok(Self { info, names: names[index].clone(), _list: list })
    }

    pub(super) fn requirements(&self, plain: bool) -> Requirements {
        // SAFETY: the offer's list owns the description, which has all its attributes.
        let (domain, endpoint, transmit) =
            unsafe { (&*(*self.info).domain_attr, &*(*self.info).ep_attr, &*(*self.info).tx_attr) };
        let needs = |modes| domain.mr_mode & modes != 0;
        Requirements {
            local: needs(FI_MR_LOCAL | FI_MR_BASIC),
            virtual_addresses: needs(FI_MR_VIRT_ADDR | FI_MR_BASIC),
            pinned: needs(FI_MR_ALLOCATED | FI_MR_BASIC),
            bound: needs(FI_MR_ENDPOINT),
            // All ones means no key.
            key_mask: (u64::MAX >> 1) >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
            inject: if plain { 0 } else { transmit.inject_size },
            longest: endpoint.max_msg_size,
        }
    }
}

/// Whether a fabric with this name and `max_msg_size` can send a full frame.
fn carries_frames(fabric: &str, longest: usize) -> bool {
    fabric != EFA_DIRECT && longest >= Frame::CAPACITY * Block::BYTES
}

/// All that has reliable datagrams, reads and delivered writes, between hosts and within one: ranks of one host that
/// are in different namespaces share no memory. No order is asked for.
fn suitable(library: &'static Library, plain: bool) -> io::Result<List> {
    // SAFETY: a copy of nothing is a description whose attributes are all there, and zero.
    unsafe {
        let hints = List((library.dupinfo)(ptr::null()), library);
        let info = hints.0.as_mut().ok_or(io::ErrorKind::OutOfMemory)?;
        info.caps = FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ;
        info.caps |= FI_WRITE | FI_REMOTE_WRITE | FI_LOCAL_COMM | FI_REMOTE_COMM;
        (*info.tx_attr).op_flags = FI_DELIVERY_COMPLETE;
        info.mode = FI_CONTEXT | FI_CONTEXT2;
        (*info.ep_attr).r#type = FI_EP_RDM;
        let domain = &mut *info.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        domain.data_progress = FI_PROGRESS_MANUAL;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = if plain {
            FI_MR_BASIC
        } else {
            FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT
        };
        let (mut list, none) = (List(ptr::null_mut(), library), ptr::null());
        let result = (library.getinfo)(VERSION, none, none, 0, hints.0, &raw mut list.0) as isize;
        if result != -FI_ENODATA {
            checked("fi_getinfo", result)?;
        }
        Ok(list)
    }
}

/// The first that has the names asked for, in libfabric's order. Loopback comes after the rest,
/// and the deprecated `sockets` after that.
fn pick(offers: &[Names], settings: &Settings) -> Result<usize, String> {
    let all = || offers.iter().enumerate();
    let of_provider = || {
        let wanted = settings.provider.as_deref();
        // A layered provider, such as `verbs;ofi_rxm`, also goes by its first name.
        let is = move |name: &str| wanted.is_none_or(|wanted| name == wanted);
        let whole = all().filter(move |(_, it)| is(&it.provider));
        whole.chain(all().filter(move |(_, it)| it.provider.split(';').next().is_some_and(is)))
    };
    if of_provider().next().is_none() {
        let known = listed(offers.iter().map(|it| &*it.provider));
        return Err(match &settings.provider {
            Some(name) => format!("there is no provider {name:?} here; libfabric has: {known}"),
            None => "libfabric has no provider with long reliable datagrams and RMA here".into(),
        });
    }
    let wanted = settings.interface.as_deref();
    let fitting = of_provider().filter(|(_, it)| wanted.is_none_or(|name| it.interface == name));
    let first = fitting.min_by_key(|(_, it)| (it.provider == "sockets", it.interface == "lo"));
    let (index, first) = first.ok_or_else(|| {
        let known = listed(of_provider().map(|(_, it)| &*it.interface));
        let owner = settings.provider.as_deref().unwrap_or("libfabric");
        format!("there is no interface {:?} here; {owner} has: {known}", wanted.unwrap_or_default())
    })?;
    // TCP has a faster provider with no layer, which is `net` in 1.17 and `tcp` later.
    let layered =
        first.provider == LAYERED_TCP && settings.provider.as_deref() != Some(LAYERED_TCP);
    let native =
        |it: &Names| matches!(&*it.provider, "net" | "tcp") && it.interface == first.interface;
    Ok(offers.iter().position(native).filter(|_| layered).unwrap_or(index))
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(provider: Option<&str>, interface: Option<&str>) -> Result<usize, String> {
        let offers = [
            "a;rxm lo",
            "a;rxm ib0",
            "a;rxm eth0",
            "a eth0",
            "b lo",
            "tcp;ofi_rxm e1",
            "net e0",
            "net e1",
        ]
        .map(|text| {
            let (provider, interface) = text.split_once(' ').unwrap();
            Names { provider: provider.into(), interface: interface.into() }
        });
        let mut settings = Settings::new();
        (settings.provider, settings.interface) =
            (provider.map(Into::into), interface.map(Into::into));
        pick(&offers, &settings)
    }

    #[test]
    fn a_whole_name_comes_before_a_first_name_and_loopback_comes_last() {
        assert_eq!(picked(None, None), Ok(1));
        assert_eq!(picked(None, Some("eth0")), Ok(2));
        assert_eq!(picked(Some("a"), None), Ok(3));
        assert_eq!(picked(Some("a"), Some("ib0")), Ok(1));
        assert_eq!(picked(Some("b"), None), Ok(4));
    }

    #[test]
    fn a_fabric_whose_sends_are_too_short_is_passed_over() {
        assert!(carries_frames("efa", usize::MAX));
        assert!(!carries_frames("efa-direct", 1 << 30));
        assert!(!carries_frames("other", 8 << 10));
    }

    #[test]
    fn the_chosen_endpoint_reaches_its_own_host_and_others() {
        let choice = Choice::choose(&Settings::new()).unwrap();
        // SAFETY: the offer keeps its description.
        let capabilities = unsafe { (*choice.info).caps };
        assert_eq!(!capabilities & (FI_LOCAL_COMM | FI_REMOTE_COMM), 0);
    }

    #[test]
    fn tcp_has_no_layer_unless_that_is_asked_for() {
        assert_eq!(picked(Some("tcp"), None), Ok(7));
        assert_eq!(picked(None, Some("e1")), Ok(7));
        assert_eq!(picked(Some(LAYERED_TCP), None), Ok(5));
    }

    #[test]
    fn an_unknown_name_is_given_with_those_that_exist() {
        let provider =
            "there is no provider \"c\" here; libfabric has: a, a;rxm, b, net, tcp;ofi_rxm";
        assert_eq!(picked(Some("c"), None).unwrap_err(), provider);
        let interface = "there is no interface \"eth0\" here; b has: lo";
        assert_eq!(picked(Some("b"), Some("eth0")).unwrap_err(), interface);
    }
}
