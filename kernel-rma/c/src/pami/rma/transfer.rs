//! The eight calls that put and get: by address or by region, with types or without.
//!
//! Invariant: the local bytes of a transfer are valid until its local completion.
#![expect(unsafe_code, reason = "exports names, and lends the program's buffers to the core")]

use core::ffi::c_uint;

use kernel_rma::{Remote, Span};

use super::region::Memregion;
use super::scattered::{Direction, Origin, Scattered};
use crate::pami::buffer::Buffer;
use crate::pami::context::{self, Request, Work};
use crate::pami::datatype;
use crate::pami::endpoint::Endpoint;
use crate::pami::status::{Callback, Event, Fault, Result, Status, answer, given, require};
use crate::runtime::{World, space};

/// Any of the parameter structures: `pami_rma_t`, the places, the types, and `pami_rma_put_t`.
#[repr(C)]
struct Parameters<P, T, R> {
    dest: Endpoint,
    hints: c_uint,
    bytes: usize,
    cookie: usize,
    done: Callback,
    places: P,
    types: T,
    remote_done: R,
}

/// `pami_rma_addr_t`
#[repr(C)]
struct Addresses {
    local: usize,
    remote: usize,
}

/// `pami_rdma_t`
#[repr(C)]
struct Regions<'a> {
    local: Option<&'a Memregion>,
    local_offset: usize,
    remote: Option<&'a Memregion>,
    remote_offset: usize,
}

/// `pami_rma_typed_t`
type Types = [usize; 2];

/// Where the two sides start.
struct Ends {
    origin: Origin,
    target: Remote,
    /// The offset of `target` in its region and the region's length, if those are known.
    within: Option<(usize, usize)>,
}

trait Places {
    fn ends(&self, world: &World, to: kernel_rma::Endpoint) -> Result<Ends>;
}

impl Places for Addresses {
    fn ends(&self, _: &World, to: kernel_rma::Endpoint) -> Result<Ends> {
        require(self.local != 0 && self.remote != 0, "the local or the remote address is null")?;
        Ok(Ends {
            origin: Origin::Address(self.local),
            target: space::remote(to, self.remote)?,
            within: None,
        })
    }
}

impl Places for Regions<'_> {
    fn ends(&self, world: &World, to: kernel_rma::Endpoint) -> Result<Ends> {
        let (span, (target, len)) =
            (given(self.local)?.origin(world)?, given(self.remote)?.target(to)?);
        let origin = Origin::Region(span, self.local_offset);
        Ok(Ends {
            origin,
            target: target.at(self.remote_offset as u64),
            within: Some((self.remote_offset, len)),
        })
    }
}

const OUTSIDE: [Fault; 2] = [
    Fault::Invalid("the transfer reaches outside the local memory region"),
    Fault::Invalid("the transfer reaches outside the remote memory region"),
];

fn contiguous(
    direction: Direction,
    Ends { origin, target, within }: Ends,
    bytes: usize,
) -> Result<Work> {
    if within.is_some_and(|(offset, len)| offset.saturating_add(bytes) > len) {
        return Err(OUTSIDE[1]);
    }
    let origin = match origin {
        // SAFETY: PAMI has the program keep a transfer's local bytes valid until local completion.
        Origin::Address(address) => unsafe { Buffer::lent(address, bytes)?.span() },
        Origin::Region(span, offset) => {
            span.slice(offset..offset.saturating_add(bytes)).or(Err(OUTSIDE[0]))?
        }
    };
    Ok(if direction == Direction::Put {
        Work::Put(origin, target)
    } else {
        Work::Get(origin, target)
    })
}

fn scattered(
    direction: Direction,
    Ends { origin, target, within }: Ends,
    types: [crate::Arc<datatype::Type>; 2],
) -> Result<Work> {
    let local =
        if let Origin::Region(span, offset) = origin { Some((offset, span.len())) } else { None };
    for ((within, ty), outside) in [local, within].into_iter().zip(&types).zip(OUTSIDE) {
        if let Some((offset, len)) = within {
            ty.layout().check_within(offset as u64, len as u64).or(Err(outside))?;
        }
    }
    Ok(Work::Scattered(Scattered { direction, origin, target, types }))
}

impl<P: Places, T, R> Parameters<P, T, R> {
    fn transfer(
        &self,
        context: usize,
        direction: Direction,
        types: Option<Types>,
        remote: Callback,
    ) -> Result {
        let context = context::find(context)?;
        let (to, world, bytes) = (context.peer(self.dest)?, context.world, self.bytes);
        let types = match types {
            Some([local, remote]) => Some([datatype::find(local)?, datatype::find(remote)?]),
            None => None,
        };
        let work = match types.filter(|types| !types.iter().all(|ty| ty.is_dense())) {
            _ if bytes == 0 => Work::Put(Span::EMPTY, Remote::new(to, kernel_rma::Key::NONE)),
            None => contiguous(direction, self.places.ends(world, to)?, bytes)?,
            Some([local, remote]) => {
                let types = [local.prefix(bytes)?, remote.prefix(bytes)?];
                scattered(direction, self.places.ends(world, to.rank.into())?, types)?
            }
        };
        let (local, remote) = (Event(self.done, self.cookie), Event(remote, self.cookie));
        context.submit(Request { to, work, local, remote })
    }
}

macro_rules! calls {
    ($($name:ident: $direction:ident, $parameters:ty, |$p:ident| $types:expr, $remote:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(context: usize, parameters: Option<&$parameters>) -> Status {
            answer(stringify!($name), || {
                let $p = given(parameters)?;
                $p.transfer(context, Direction::$direction, $types, $remote)
            })
        }
    )*};
}

calls! {
    PAMI_Put: Put, Parameters<Addresses, (), Callback>, |p| None, p.remote_done;
    PAMI_Put_typed: Put, Parameters<Addresses, Types, Callback>, |p| Some(p.types), p.remote_done;
    PAMI_Get: Get, Parameters<Addresses, (), ()>, |p| None, None;
    PAMI_Get_typed: Get, Parameters<Addresses, Types, ()>, |p| Some(p.types), None;
    PAMI_Rput: Put, Parameters<Regions<'_>, (), Callback>, |p| None, p.remote_done;
    PAMI_Rput_typed: Put, Parameters<Regions<'_>, Types, Callback>, |p| Some(p.types), p.remote_done;
    PAMI_Rget: Get, Parameters<Regions<'_>, (), ()>, |p| None, None;
    PAMI_Rget_typed: Get, Parameters<Regions<'_>, Types, ()>, |p| Some(p.types), None;
}
