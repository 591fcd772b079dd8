//! The back end for jobs on several machines, over libfabric.
//!
//! A [`FabricDevice`] wraps the device that reaches this node's own machine, and sends all else
//! through one reliable-datagram endpoint. Each node opens a [`Port`], gives its
//! [address](Port::address) to the others by any means, and [connects](Port::connect) to get the
//! [`Network`] that [joins](Network::join) each of its jobs. `kernel-rma-linux` does that over PMI.
//!
//! libfabric is loaded by the first [`Port::open`]. Nothing else needs it, to build or to run.
//! `docs/fabric.md` describes the protocols.

mod device;
mod engine;
mod links;
mod loss;
mod net_queue;
mod network;
mod ofi;
mod progress_thread;
mod queue;
mod random;
mod sequence;
mod settings;
mod shared_engine;
mod wire;

pub use device::FabricDevice;
pub use loss::Loss;
pub use network::{Network, Peer, Port};
pub use queue::FabricQueue;
pub use settings::Settings;
