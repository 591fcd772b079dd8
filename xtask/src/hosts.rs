//! What jobs on two test hosts need.

use anyhow::Result;
use qemu_test_runner::Hosts;

use crate::install::{self, Tool};

/// Found by a program that Open MPI lacks.
pub(crate) const MPICH: Tool =
    Tool { program: "mpiexec.hydra", debian: &["mpich", "libmpich-dev"], conda: &["mpich", "ucx"] };
/// Found by a program that MPICH lacks.
pub(crate) const OPEN_MPI: Tool = Tool {
    program: "ompi_info",
    debian: &["openmpi-bin", "libopenmpi-dev"],
    conda: &["openmpi", "ucx"],
};
pub(crate) const IP: Tool = Tool { program: "ip", debian: &["iproute2"], conda: &[] };

/// Installs libfabric, `mpiexec` and `ip` if need be.
pub(crate) fn prepare() -> Result<Hosts> {
    install::libfabric()?;
    Ok(Hosts::new(MPICH.ensure()?, IP.ensure()?))
}
