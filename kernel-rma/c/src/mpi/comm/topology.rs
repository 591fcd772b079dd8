//! What Cartesian, graph and distributed graph topologies have in common. None reorders ranks.

use core::any::Any;

use super::Comm;
use super::cartesian::Grid;
use super::graph::{Adjacency, Graph};
use crate::mpi::prelude::*;

/// One end of an edge of a topology.
#[derive(Clone, Copy)]
pub(in crate::mpi) struct Neighbour {
    /// It may be `MPI_PROC_NULL`.
    pub(in crate::mpi) rank: c_int,
    /// Both ends give an edge the same number. Edges between two ranks that share one match in order.
    pub(in crate::mpi) edge: u32,
}

impl Comm {
    fn find<T: Any>(&self) -> Option<&T> {
        self.extras().topology.get()?.downcast_ref()
    }

    /// Its topology, if that is of the kind which `adjective` names.
    pub(super) fn topology<T: Any>(&self, adjective: &str) -> Result<&T> {
        self.find().ok_or_else(|| fail!(MPI_ERR_TOPOLOGY, "the communicator is not {adjective}"))
    }

    /// A communicator with `topology` for the ranks of each colour, in their present order.
    pub(super) fn split_into(
        &self,
        colour: Option<u32>,
        topology: impl Any + Send + Sync,
    ) -> Result<MPI_Comm> {
        Self::publish_with(self.split(colour, self.rank)?, topology)
    }

    /// A communicator with `topology` for the first `size` ranks. If those are all, it takes
    /// log N packets a rank, where a split takes N.
    pub(super) fn first_into(
        &self,
        size: c_int,
        topology: impl Any + Send + Sync,
    ) -> Result<MPI_Comm> {
        if size.cast_unsigned() < self.team.members().size() {
            return self.split_into((self.rank < size).then_some(0), topology);
        }
        Self::publish_with(Some(self.child(self.team_for_call().duplicate()?)?), topology)
    }

    fn publish_with(new: Option<Self>, topology: impl Any + Send + Sync) -> Result<MPI_Comm> {
        if let Some(new) = &new {
            new.extras().topology.call_once(|| Arc::new(topology));
        }
        Self::publish(new)
    }

    /// Those that this rank receives from, and those that it sends to, in the standard's order.
    pub(in crate::mpi) fn neighbours(&self) -> Result<[Vec<Neighbour>; 2]> {
        let listed =
            |ranks: &[c_int]| ranks.iter().map(|&rank| Neighbour { rank, edge: 0 }).collect();
        if let Some(grid) = self.find::<Grid>() {
            // What a rank sends forwards comes from behind, even where one rank lies on both sides.
            let ends = |turn| {
                let ranks = grid.neighbours(self.rank).zip(0u32..);
                ranks.map(|(rank, direction)| Neighbour { rank, edge: direction ^ turn }).collect()
            };
            Ok([ends(1), ends(0)])
        } else if let Some(graph) = self.find::<Graph>() {
            Ok([graph.neighbours(self.rank)?; 2].map(listed))
        } else {
            let Adjacency { sources, destinations, .. } = self.topology("a grid or a graph")?;
            Ok([&sources.ranks[..], &destinations.ranks].map(listed))
        }
    }
}

calls! {
    fn MPI_Topo_test(comm: MPI_Comm, status: Out<c_int>) on comm {
        let comm = Comm::get(comm)?;
        let kind = comm.find::<Grid>().and(Some(MPI_CART)).or(comm.find::<Graph>().and(Some(MPI_GRAPH)));
        status.set(kind.or(comm.find::<Adjacency>().and(Some(MPI_DIST_GRAPH))).unwrap_or(MPI_UNDEFINED));
    }
}
