//! Endpoints: a task in the low 24 bits, and a context offset above it.
#![expect(unsafe_code, reason = "exports names")]

use kernel_rma::Rank;

use super::client::{self, CONTEXTS};
use super::status::{Result, Status, answer, given, require};
use crate::runtime::World;

const TASK_BITS: u32 = 24;

/// `pami_endpoint_t`
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(super) struct Endpoint(u32);

#[unsafe(no_mangle)]
static PAMI_ENDPOINT_NULL: Endpoint = Endpoint(u32::MAX);

impl Endpoint {
    #[inline]
    pub(super) fn new(task: Rank, offset: u8) -> Self {
        Self(task.0 | u32::from(offset) << TASK_BITS)
    }

    #[inline]
    pub(super) fn task(self) -> Rank {
        Rank(self.0 % (1 << TASK_BITS))
    }

    #[inline]
    pub(super) fn offset(self) -> u8 {
        (self.0 >> TASK_BITS) as u8
    }

    #[inline]
    pub(super) fn check(self, world: &World) -> Result {
        check(world, self.task().0, self.offset().into())
    }
}

#[inline]
pub(super) fn check(world: &World, task: u32, offset: usize) -> Result {
    require(task < world.nodes(), "the task is past the last one")?;
    require(offset < CONTEXTS.into(), "the context offset is past PAMI_CLIENT_NUM_CONTEXTS")
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Endpoint_create(
    client: usize,
    task: u32,
    offset: usize,
    endpoint: Option<&mut Endpoint>,
) -> Status {
    answer("PAMI_Endpoint_create", || {
        check(client::find(client)?.world, task, offset)?;
        *given(endpoint)? = Endpoint::new(Rank(task), offset as u8);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Endpoint_query(
    endpoint: Endpoint,
    task: Option<&mut u32>,
    offset: Option<&mut usize>,
) -> Status {
    answer("PAMI_Endpoint_query", || {
        endpoint.check(client::world()?)?;
        let (task, offset) = (given(task)?, given(offset)?);
        (*task, *offset) = (endpoint.task().0, endpoint.offset().into());
        Ok(())
    })
}
