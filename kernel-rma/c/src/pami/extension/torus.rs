//! `EXT_torus_network`: the job's topology.
//!
//! Invariant: an array of coordinates has one for each dimension.
#![expect(unsafe_code, reason = "reads and fills the program's arrays")]

use alloc::vec::Vec;

use kernel_rma::Rank;
use spin::Once;

use crate::pami::buffer::{items, items_mut};
use crate::pami::status::{Fault, Status, answer, given};
use crate::pami::{client, endpoint};

/// `pami_extension_torus_information_t`
#[repr(C)]
struct Information {
    dimensions: usize,
    coordinates: &'static usize,
    lengths: &'static usize,
    wraps: &'static usize,
}

pub(super) fn symbol(name: &[u8]) -> Option<*const ()> {
    match name {
        b"information" => Some(information as _),
        b"task2torus" => Some(to_coordinates as _),
        b"torus2task" => Some(to_task as _),
        _ => None,
    }
}

/// Null while there is no client.
extern "C" fn information() -> Option<&'static Information> {
    static INFORMATION: Once<Information> = Once::new();
    let world = client::world().ok()?;
    let topology = world.node().topology();
    let dimensions = topology.lengths().len();
    let array = |value: &dyn Fn(usize) -> u32| {
        &(0..dimensions).map(|dimension| value(dimension) as usize).collect::<Vec<_>>().leak()[0]
    };
    Some(INFORMATION.call_once(|| Information {
        dimensions,
        coordinates: array(&|dimension| topology.coordinates(world.rank())[dimension]),
        lengths: array(&|dimension| topology.lengths()[dimension]),
        wraps: array(&|dimension| topology.wraps(dimension).into()),
    }))
}

unsafe extern "C" fn to_coordinates(task: u32, coordinates: *mut usize) -> Status {
    answer("EXT_torus_network task2torus", || {
        let world = client::world()?;
        endpoint::check(world, task, 0)?;
        let topology = world.node().topology();
        // SAFETY: the extension has the program pass room for one coordinate in each dimension.
        let out = unsafe { items_mut(coordinates, topology.lengths().len()) }?;
        out.iter_mut()
            .zip(topology.coordinates(Rank(task)))
            .for_each(|(out, at)| *out = at as usize);
        Ok(())
    })
}

unsafe extern "C" fn to_task(coordinates: *const usize, task: Option<&mut u32>) -> Status {
    answer("EXT_torus_network torus2task", || {
        let topology = client::world()?.node().topology();
        // SAFETY: the extension has the program pass one coordinate for each dimension.
        let wide = unsafe { items(coordinates, topology.lengths().len()) }?;
        let narrow: Vec<u32> = wide.iter().map(|&at| at.try_into().unwrap_or(u32::MAX)).collect();
        let rank = topology
            .rank(&narrow)
            .ok_or(Fault::Invalid("the coordinates are outside the torus"))?;
        given(task).map(|task| *task = rank.0)
    })
}
