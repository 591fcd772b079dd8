//! Graph topologies: the kind that every rank knows whole, and the distributed kind.

use alloc::vec;
use core::ops::Range;

use super::Comm;
use crate::mpi::error::natural;
use crate::mpi::info::Hints;
use crate::mpi::prelude::*;

const UNWEIGHTED: Address = Address(10);
const WEIGHTS_EMPTY: Address = Address(11);

pub(super) struct Graph {
    /// Where each node's neighbours end in `edges`.
    index: Vec<c_int>,
    edges: Vec<c_int>,
}

/// One rank's part of a distributed graph.
#[derive(Default)]
pub(super) struct Adjacency {
    pub(super) sources: Edges,
    pub(super) destinations: Edges,
    weighted: bool,
}

/// The other end of each edge, and its weight, which is 1 in a graph that has none.
#[derive(Default)]
pub(super) struct Edges {
    pub(super) ranks: Vec<c_int>,
    weights: Vec<c_int>,
}

impl Graph {
    fn new(comm: &Comm, nnodes: c_int, index: In<c_int>, edges: In<c_int>) -> Result<Self> {
        let size = comm.local.size();
        let fits = (0..=size).contains(&nnodes);
        require!(fits, MPI_ERR_ARG, "a graph of {nnodes} nodes does not fit {size} ranks");
        let index = index.slice(nnodes, "index")?;
        let rises = [0].iter().chain(index).is_sorted();
        require!(rises, MPI_ERR_ARG, "index has a negative or falling entry");
        let edges = edges.slice(index.last().copied().unwrap_or(0), "edges")?;
        if let Some(&node) = edges.iter().find(|node| !(0..nnodes).contains(node)) {
            return Err(fail!(MPI_ERR_TOPOLOGY, "an edge leads to node {node} of {nnodes}"));
        }
        Ok(Self { index: index.into(), edges: edges.into() })
    }

    fn of(comm: MPI_Comm) -> Result<&'static Self> {
        Comm::get(comm)?.topology("a graph")
    }

    pub(super) fn neighbours(&self, rank: c_int) -> Result<&[c_int]> {
        let (node, nodes) = (rank as usize, self.index.len());
        require!(node < nodes, MPI_ERR_RANK, "there is no rank {rank} among {nodes}");
        let start = node.checked_sub(1).map_or(0, |before| self.index[before]);
        Ok(&self.edges[start as usize..self.index[node] as usize])
    }
}

impl Edges {
    fn new(comm: &Comm, count: i64, ranks: In<c_int>, weights: In<c_int>) -> Result<Self> {
        let ranks = ranks.slice(count, "the ranks of the edges")?;
        ranks.iter().try_for_each(|&rank| comm.local.node(rank).map(drop))?;
        let is_missing = weights.address() == WEIGHTS_EMPTY && count != 0;
        require!(!is_missing, MPI_ERR_ARG, "the weights of {count} edges are MPI_WEIGHTS_EMPTY");
        let weights = match weights.address() {
            UNWEIGHTED => vec![1; ranks.len()],
            _ => weights.slice(count, "weights")?.into(),
        };
        require!(weights.iter().all(|&weight| weight >= 0), MPI_ERR_ARG, "a weight is negative");
        Ok(Self { ranks: ranks.into(), weights })
    }

    fn write(&self, room: c_int, ranks: Array<c_int>, weights: Option<Array<c_int>>) -> Result {
        write_first(&self.ranks, room, ranks)?;
        let wanted = weights.filter(|it| !matches!(it.address(), UNWEIGHTED | WEIGHTS_EMPTY));
        wanted.map_or(Ok(()), |weights| write_first(&self.weights, room, weights))
    }
}

/// Gives as many of `values` as the program has room for.
fn write_first(values: &[c_int], room: c_int, to: Array<c_int>) -> Result {
    let len = natural(room, "the length of an array")?.min(values.len() as u64);
    to.fill(room, "an array", values[..len as usize].iter().copied())
}

/// The ranges of blocks with these lengths, one after the other.
fn consecutive(lengths: &[u64]) -> Vec<Range<usize>> {
    let next = |end: &mut usize, &len: &u64| {
        *end += len as usize;
        Some(*end - len as usize..*end)
    };
    lengths.iter().scan(0, next).collect()
}

impl Adjacency {
    fn of(comm: MPI_Comm) -> Result<&'static Self> {
        Comm::get(comm)?.topology("a distributed graph")
    }

    /// Tells both ends of each of `edges`, which start at `sources`, and hears of this rank's own.
    fn distribute(comm: &Comm, sources: impl Iterator<Item = c_int>, edges: Edges) -> Result<Self> {
        // For each rank: whether the edge leaves it, the other end, and the weight.
        let mut news = vec![Vec::new(); comm.local.size() as usize];
        for ((from, to), weight) in sources.zip(edges.ranks).zip(edges.weights) {
            news[from as usize].push([1, to, weight]);
            news[to as usize].push([0, from, weight]);
        }
        let told: Vec<_> = news.iter().map(|list| list.len() as u64).collect();
        let mut heard = vec![0; told.len()];
        comm.team_for_call().alltoall(&told, &mut heard)?;
        let mut own = vec![[0; 3]; heard.iter().sum::<u64>() as usize];
        comm.team.alltoallv(&news.concat(), &consecutive(&told), &mut own, &consecutive(&heard))?;
        let mut new = Self::default();
        for [leaves, rank, weight] in own {
            let edges = if leaves == 1 { &mut new.destinations } else { &mut new.sources };
            edges.ranks.push(rank);
            edges.weights.push(weight);
        }
        Ok(new)
    }
}

calls! {
    fn MPI_Graph_create(
        comm: MPI_Comm, nnodes: c_int, index: In<c_int>, edges: In<c_int>, _reorder: c_int,
        comm_graph: Out<MPI_Comm>,
    ) on comm {
        let comm = Comm::intra(comm)?;
        let graph = Graph::new(comm, nnodes, index, edges)?;
        comm_graph.set(comm.first_into(nnodes, graph)?);
    }
    fn MPI_Graph_map(
        comm: MPI_Comm, nnodes: c_int, index: In<c_int>, edges: In<c_int>, newrank: Out<c_int>,
    ) on comm {
        let comm = Comm::intra(comm)?;
        Graph::new(comm, nnodes, index, edges)?;
        newrank.set(if comm.rank < nnodes { comm.rank } else { MPI_UNDEFINED });
    }
    fn MPI_Graphdims_get(comm: MPI_Comm, nnodes: Out<c_int>, nedges: Out<c_int>) on comm {
        let graph = Graph::of(comm)?;
        nnodes.set(graph.index.len() as c_int);
        nedges.set(graph.edges.len() as c_int);
    }
    fn MPI_Graph_get(
        comm: MPI_Comm, maxindex: c_int, maxedges: c_int, index: Array<c_int>, edges: Array<c_int>,
    ) on comm {
        let graph = Graph::of(comm)?;
        write_first(&graph.index, maxindex, index)?;
        write_first(&graph.edges, maxedges, edges)?;
    }
    fn MPI_Graph_neighbors_count(comm: MPI_Comm, rank: c_int, nneighbors: Out<c_int>) on comm {
        nneighbors.set(Graph::of(comm)?.neighbours(rank)?.len() as c_int);
    }
    fn MPI_Graph_neighbors(
        comm: MPI_Comm, rank: c_int, maxneighbors: c_int, neighbors: Array<c_int>,
    ) on comm {
        write_first(Graph::of(comm)?.neighbours(rank)?, maxneighbors, neighbors)?;
    }
    fn MPI_Dist_graph_create_adjacent(
        comm: MPI_Comm, indegree: c_int, sources: In<c_int>, sourceweights: In<c_int>,
        outdegree: c_int, destinations: In<c_int>, destweights: In<c_int>, info: MPI_Info,
        _reorder: c_int, comm_dist_graph: Out<MPI_Comm>,
    ) on comm {
        let comm = Hints::of(info).and(Comm::intra(comm))?;
        let adjacency = Adjacency {
            sources: Edges::new(comm, indegree.wide(), sources, sourceweights)?,
            destinations: Edges::new(comm, outdegree.wide(), destinations, destweights)?,
            weighted: sourceweights.address() != UNWEIGHTED || destweights.address() != UNWEIGHTED,
        };
        comm_dist_graph.set(comm.first_into(c_int::MAX, adjacency)?);
    }
    fn MPI_Dist_graph_create(
        comm: MPI_Comm, n: c_int, sources: In<c_int>, degrees: In<c_int>, destinations: In<c_int>,
        weights: In<c_int>, info: MPI_Info, _reorder: c_int, comm_dist_graph: Out<MPI_Comm>,
    ) on comm {
        let comm = Hints::of(info).and(Comm::intra(comm))?;
        let (sources, degrees) = (sources.slice(n, "sources")?, degrees.slice(n, "degrees")?);
        sources.iter().try_for_each(|&rank| comm.local.node(rank).map(drop))?;
        let count = degrees.iter().map(|&degree| natural(degree, "a degree")).sum::<Result<u64>>()?;
        let edges = Edges::new(comm, count.cast_signed(), destinations, weights)?;
        let starts = sources.iter().zip(degrees);
        let starts = starts.flat_map(|(&rank, &degree)| core::iter::repeat_n(rank, degree as usize));
        let weighted = weights.address() != UNWEIGHTED;
        let adjacency = Adjacency { weighted, ..Adjacency::distribute(comm, starts, edges)? };
        comm_dist_graph.set(comm.first_into(c_int::MAX, adjacency)?);
    }
    fn MPI_Dist_graph_neighbors_count(
        comm: MPI_Comm, indegree: Out<c_int>, outdegree: Out<c_int>, weighted: Out<c_int>,
    ) on comm {
        let adjacency = Adjacency::of(comm)?;
        indegree.set(adjacency.sources.ranks.len() as c_int);
        outdegree.set(adjacency.destinations.ranks.len() as c_int);
        weighted.set(adjacency.weighted.into());
    }
    fn MPI_Dist_graph_neighbors(
        comm: MPI_Comm, maxindegree: c_int, sources: Array<c_int>, sourceweights: Array<c_int>,
        maxoutdegree: c_int, destinations: Array<c_int>, destweights: Array<c_int>,
    ) on comm {
        let Adjacency { sources: from, destinations: to, weighted } = Adjacency::of(comm)?;
        from.write(maxindegree, sources, weighted.then_some(sourceweights))?;
        to.write(maxoutdegree, destinations, weighted.then_some(destweights))?;
    }
}
