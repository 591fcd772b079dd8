//! A node's table of regions.
#![expect(unsafe_code, reason = "opens and closes entries, as a node does")]

#[allow(dead_code, unused_imports, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/region/exposed.rs"]
mod exposed;
#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/region/generations.rs"]
mod generations;
#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/region/slots.rs"]
mod slots;
#[allow(dead_code, reason = "it is the runtime's file")]
#[path = "../../../kernel-rma/src/region/table.rs"]
mod table;

use core::model;

use exposed::Exposed;
pub(crate) use exposed::Target;
use table::Table;

use crate::Rights;
use crate::rig::{nodes, spawn};

/// One context uses a region while another closes it and gives its entry to a new one.
pub fn a_pinned_region_is_not_closed() {
    let [(device, mut member)] = nodes();
    let table = Table::new(device, member.arena()).unwrap();
    let table = &*member.arena().place(table).unwrap();
    let [first, second] = [(); 2].map(|()| &raw mut *member.arena().place(0u8).unwrap());
    let open = |memory| {
        let entry @ (_, key) = table.claim_any().unwrap();
        // SAFETY: the byte is the region's for the whole execution.
        let slot = unsafe { table.open(device, entry, Exposed::new(memory, 1), Rights::FULL) };
        (key, slot.ok())
    };
    let (key, mut slot) = open(first);
    model::start();
    let user = spawn(move || {
        let pinned = table.pin(key).ok()?;
        model::writes(pinned.memory().as_ptr());
        Some(pinned.memory().as_ptr().addr())
    });
    // SAFETY: the table is this device's.
    if unsafe { table.close(device, key, &mut slot) }.is_ok() {
        model::writes(first);
        assert!(open(second).1.is_some());
    }
    assert!(user.join().unwrap().is_none_or(|address| address == first.addr()));
}
