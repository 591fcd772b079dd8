//! Algorithms. Each collective has one, whose handle names the collective and a geometry.
//!
//! Invariant: no thread names an algorithm while another destroys its geometry.
#![expect(unsafe_code, reason = "exports names, and removes handles")]

use crate::Arc;
use core::ffi::{CStr, c_char, c_uint};

use super::active_protocol;
use super::geometry::{self, Geometry};
use crate::pami::kind;
use crate::pami::status::{Fault, NO_MEMORY, Result, Status, answer, given};
use crate::runtime::{Handles, Lock};

macro_rules! collectives {
    ($($name:ident)*) => {
        /// `pami_xfer_type_t`
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Xfer { $($name,)* }

        const ALL: &[(Xfer, &str)] = &[$((Xfer::$name, concat!("kernel-rma:", stringify!($name), "\0")),)*];
    };
}

collectives! {
    Broadcast Allreduce Reduce Allgather Allgatherv AllgathervInt Scatter Scatterv ScattervInt Gather
    Gatherv GathervInt Barrier Alltoall Alltoallv AlltoallvInt Scan ReduceScatter AmBroadcast AmScatter
    AmGather AmReduce
}

impl Xfer {
    pub(super) fn from_code(code: usize) -> Result<Self> {
        ALL.get(code).map(|entry| entry.0).ok_or(Fault::Invalid("there is no such collective"))
    }

    /// What it is, if one member starts it.
    pub(super) fn active_kind(self) -> Option<active_protocol::Kind> {
        Some(match self {
            Self::AmBroadcast => active_protocol::Kind::Broadcast,
            Self::AmScatter => active_protocol::Kind::Scatter,
            Self::AmGather => active_protocol::Kind::Gather,
            Self::AmReduce => active_protocol::Kind::Reduce,
            _ => return None,
        })
    }

    fn name(self) -> &'static CStr {
        CStr::from_bytes_until_nul(ALL[self as usize].1.as_bytes()).unwrap_or_default()
    }
}

/// `pami_metadata_t`
#[repr(C)]
struct Metadata {
    name: *const c_char,
    version: c_uint,
    check: usize,
    range: [usize; 2],
    alignments: [c_uint; 2],
    correctness: c_uint,
    performance: c_uint,
    best_range: [usize; 2],
    best_alignment: c_uint,
}

impl Metadata {
    /// The bit-fields `alldtop` and `inplace`.
    const CORRECTNESS: c_uint = {
        let fields: c_uint = 1 << 5 | 1 << 11;
        if cfg!(target_endian = "big") { fields.reverse_bits() } else { fields }
    };

    fn of(xfer: Xfer) -> Self {
        Self {
            name: xfer.name().as_ptr(),
            version: 1,
            check: 0,
            range: [0, usize::MAX],
            alignments: [1, 1],
            correctness: Self::CORRECTNESS,
            performance: 0,
            best_range: [0, usize::MAX],
            best_alignment: 1,
        }
    }
}

/// A geometry's handle, and a collective.
static ALGORITHMS: Handles<(usize, Xfer), { kind::ALGORITHM }> = Handles::new();

#[unsafe(no_mangle)]
static PAMI_ALGORITHM_NULL: usize = 0;

/// The handles that a geometry has given out, or zeros.
#[derive(Default)]
pub(super) struct Algorithms(Lock<[usize; ALL.len()]>);

impl Algorithms {
    fn handle(&self, geometry: usize, xfer: Xfer) -> Result<usize> {
        let handle = &mut self.0.lock()[xfer as usize];
        if *handle == 0 {
            *handle = ALGORITHMS.insert((geometry, xfer)).or(Err(NO_MEMORY))?;
        }
        Ok(*handle)
    }

    pub(super) fn withdraw(&self) {
        for &handle in self.0.lock().iter() {
            // SAFETY: PAMI forbids naming an algorithm while its geometry is destroyed, so nothing
            // borrows its entry.
            unsafe { ALGORITHMS.remove(handle) };
        }
    }
}

pub(super) fn find(handle: usize) -> Result<(Arc<Geometry>, Xfer)> {
    let cause =
        Fault::Invalid("the algorithm is null or no algorithm, or its geometry is destroyed");
    let (geometry, xfer) = *ALGORITHMS.get(handle).ok_or(cause)?;
    Ok((geometry::find(geometry)?, xfer))
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Geometry_algorithms_num(
    geometry: usize,
    xfer: c_uint,
    lengths: Option<&mut [usize; 2]>,
) -> Status {
    answer("PAMI_Geometry_algorithms_num", || {
        geometry::find(geometry).and(Xfer::from_code(xfer as usize))?;
        given(lengths).map(|lengths| *lengths = [1, 0])
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Geometry_algorithms_query(
    handle: usize,
    xfer: c_uint,
    algorithm: *mut usize,
    metadata: *mut Metadata,
    room: usize,
    _conditional: *mut usize,
    _their_metadata: *mut Metadata,
    _their_room: usize,
) -> Status {
    answer("PAMI_Geometry_algorithms_query", || {
        let (geometry, xfer) = (geometry::find(handle)?, Xfer::from_code(xfer as usize)?);
        if room > 0 && !algorithm.is_null() {
            // SAFETY: the program's array has room.
            unsafe { algorithm.write(geometry.algorithms.handle(handle, xfer)?) };
        }
        if room > 0 && !metadata.is_null() {
            // SAFETY: the program's array has room.
            unsafe { metadata.write(Metadata::of(xfer)) };
        }
        Ok(())
    })
}
