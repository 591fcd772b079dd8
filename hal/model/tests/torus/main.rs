//! The torus driver against the model of its unit.
#![expect(unsafe_code, reason = "registers memory, and plays faulty drivers and units")]

mod bounce;
mod buffers;
mod conformance;
mod control;
mod defects;
mod faults;
mod hostile;
mod jobs;
mod journal;
mod machine;
mod network;
mod node;
mod plans;
mod regions;
mod simulator;
mod start_up;
mod surveys;
