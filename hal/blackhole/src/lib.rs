//! The back end for Tenstorrent's Blackhole, whose tiles are the nodes of a 2-D torus.
//!
//! Each tile has RISC-V cores, 1.5 MiB of memory (its *L1*), and a DMA unit (its *NIU*) that writes,
//! reads and increments the L1 of any tile over the network on chip (the *NoC*). The NIU has no
//! packet rings and checks no keys, so the driver builds both:
//!
//! | File | What it does |
//! |---|---|
//! | `niu.rs` | the registers, and the manual's rules of order |
//! | `layout.rs`, `block.rs` | the memory that a device shares with its peers |
//! | `peers.rs` | finds that memory on other tiles, job after job |
//! | `packets.rs` | packets, which the receiver reads from the sender's memory |
//! | `transfers.rs` | puts and gets, checked at the origin |
//! | `regions.rs` | what an owner publishes of its regions, and revocation |
//! | `offload.rs` | barriers and short broadcasts, by atomics and multicast |
//!
//! The tiles of a job trust one another: any of them can write anywhere in any other.
//!
//! Comments cite the vendor's manuals, `tt-isa-documentation`, by file and section. `MemoryMap.md`,
//! `Counters.md`, `Ordering.md`, `Alignment.md` and `Atomics.md` are in `BlackholeA0/NoC`, and
//! `MemoryOrdering.md` is in `BlackholeA0/TensixTile/BabyRISCV`.

#![no_std]

mod block;
mod device;
mod layout;
mod niu;
mod offload;
mod packets;
mod peers;
mod queue;
mod regions;
mod tile;
mod transfers;

pub use device::Blackhole;
pub use queue::BlackholeQueue;
pub use tile::{Coordinates, Directory, Placement, Tile};
