//! Cartesian topologies. Ranks count through the grid in row-major order, and are never reordered.

use super::Comm;
use crate::mpi::prelude::*;

#[derive(Clone, Copy)]
struct Dimension {
    len: c_int,
    periodic: bool,
    /// The distance in ranks between neighbours.
    stride: c_int,
}

pub(super) struct Grid(Vec<Dimension>);

impl Dimension {
    fn coordinate(self, rank: c_int) -> c_int {
        rank / self.stride % self.len
    }

    /// The rank that lies `step` further than `rank`, or `MPI_PROC_NULL`.
    fn shifted(self, rank: c_int, step: i64) -> c_int {
        let own = self.coordinate(rank);
        self.wrapped(own.wide() + step).map_or(MPI_PROC_NULL, |to| rank + (to - own) * self.stride)
    }

    /// The coordinate inside the grid, unless it falls off an end.
    fn wrapped(self, coordinate: i64) -> Option<c_int> {
        let inside = self.periodic || (0..self.len.wide()).contains(&coordinate);
        inside.then(|| coordinate.rem_euclid(self.len.wide()) as c_int)
    }
}

impl Grid {
    /// For each dimension, the rank before `rank` and the one after it.
    pub(super) fn neighbours(&self, rank: c_int) -> impl Iterator<Item = c_int> {
        self.0.iter().flat_map(move |along| [-1, 1].map(|step| along.shifted(rank, step)))
    }

    /// A grid of at most `room` ranks, and their number.
    fn new(
        sides: impl DoubleEndedIterator<Item = (c_int, bool)>,
        room: c_int,
    ) -> Result<(Self, c_int)> {
        let (mut dimensions, mut size) = (Vec::new(), 1 as c_int);
        for (len, periodic) in sides.rev() {
            // With none the grid is empty, and no rank gets it.
            require!(len >= 0, MPI_ERR_DIMS, "a dimension cannot have {len} ranks");
            dimensions.push(Dimension { len, periodic, stride: size });
            let larger = size.checked_mul(len).filter(|&larger| larger <= room);
            size =
                larger.ok_or_else(|| fail!(MPI_ERR_ARG, "the grid has more than {room} ranks"))?;
        }
        dimensions.reverse();
        Ok((Self(dimensions), size))
    }

    fn from_arguments(
        comm: &Comm,
        ndims: c_int,
        dims: In<c_int>,
        periods: In<c_int>,
    ) -> Result<(Self, c_int)> {
        require!(ndims >= 0, MPI_ERR_DIMS, "ndims is negative: {ndims}");
        let sides = dims.slice(ndims, "dims")?.iter().zip(periods.slice(ndims, "periods")?);
        Self::new(sides.map(|(&len, &periodic)| (len, periodic != 0)), comm.local.size())
    }
}

impl Comm {
    fn dimensions(&self) -> Result<&[Dimension]> {
        Ok(&self.topology::<Grid>("Cartesian")?.0)
    }
}

/// A search for so many factors in falling order, with the least gap from the first to the last. Of
/// equal gaps, that between larger numbers is the lesser ratio.
struct Balance {
    count: usize,
    /// In rising order.
    divisors: Vec<c_int>,
    chosen: Vec<c_int>,
    best: Option<Vec<c_int>>,
}

impl Balance {
    /// The least last factor that beats the best so far, after this first one.
    fn needed(&self, first: c_int) -> c_int {
        self.best.as_ref().map_or(1, |best| {
            (first - best[0] + best[self.count - 1] + c_int::from(first == best[0])).max(1)
        })
    }

    fn search(&mut self, product: c_int) {
        let left = (self.count - self.chosen.len()) as u32;
        if product == 1 {
            let mut factors = self.chosen.clone();
            factors.resize(self.count, 1);
            let ends = factors.first().zip(factors.last());
            if ends.is_none_or(|(&first, &last)| last >= self.needed(first)) {
                self.best = Some(factors);
            }
            return;
        }
        for index in 0..self.divisors.len() {
            let next = self.divisors[index];
            if product % next != 0 || next.checked_pow(left).is_some_and(|power| power < product) {
                continue;
            }
            // A larger one would fail both tests too.
            let least = self.needed(self.chosen.first().copied().unwrap_or(next));
            let leaves_enough =
                least.checked_pow(left - 1).is_some_and(|power| power <= product / next);
            if !leaves_enough || self.chosen.last().is_some_and(|&last| next > last) {
                break;
            }
            self.chosen.push(next);
            self.search(product / next);
            self.chosen.pop();
        }
    }
}

fn fill_dimensions(nnodes: c_int, dims: &[core::cell::Cell<c_int>]) -> Result {
    require!(nnodes > 0, MPI_ERR_ARG, "a grid cannot have {nnodes} ranks");
    let mut product = nnodes;
    for len in dims.iter().map(|len| len.get()).filter(|&len| len != 0) {
        let divides = len > 0 && product % len == 0;
        require!(divides, MPI_ERR_DIMS, "a dimension of {len} does not fit {nnodes} ranks");
        product /= len;
    }
    let small = (1..=product.isqrt()).filter(|divisor| product % divisor == 0);
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let free: Vec<_> = dims.iter().filter(|len| len.get() == 0).collect();
    let mut balance = Balance { count: free.len(), divisors, chosen: Vec::new(), best: None };
    balance.search(product);
    let factors = balance.best;
    let factors =
        factors.ok_or_else(|| fail!(MPI_ERR_DIMS, "the grid has fewer than {nnodes} ranks"))?;
    free.into_iter().zip(factors).for_each(|(len, factor)| len.set(factor));
    Ok(())
}

calls! {
    fn MPI_Dims_create(nnodes: c_int, ndims: c_int, dims: Array<c_int>) {
        require!(ndims >= 0, MPI_ERR_DIMS, "ndims is negative: {ndims}");
        fill_dimensions(nnodes, dims.cells(ndims, "dims")?)?;
    }
    fn MPI_Cart_create(
        comm: MPI_Comm, ndims: c_int, dims: In<c_int>, periods: In<c_int>, _reorder: c_int,
        comm_cart: Out<MPI_Comm>,
    ) on comm {
        let comm = Comm::intra(comm)?;
        let (grid, size) = Grid::from_arguments(comm, ndims, dims, periods)?;
        comm_cart.set(comm.first_into(size, grid)?);
    }
    fn MPI_Cart_map(
        comm: MPI_Comm, ndims: c_int, dims: In<c_int>, periods: In<c_int>, newrank: Out<c_int>,
    ) on comm {
        let comm = Comm::intra(comm)?;
        let (_, size) = Grid::from_arguments(comm, ndims, dims, periods)?;
        newrank.set(if comm.rank < size { comm.rank } else { MPI_UNDEFINED });
    }
    fn MPI_Cart_sub(comm: MPI_Comm, remain_dims: In<c_int>, newcomm: Out<MPI_Comm>) on comm {
        let comm = Comm::get(comm)?;
        let all = comm.dimensions()?;
        let remain = remain_dims.slice(all.len() as i64, "remain_dims")?;
        let those = |kept| all.iter().zip(remain).filter(move |pair| (*pair.1 != 0) == kept);
        let (grid, _) = Grid::new(those(true).map(|(d, _)| (d.len, d.periodic)), c_int::MAX)?;
        let corner: c_int = those(false).map(|(d, _)| d.coordinate(comm.rank) * d.stride).sum();
        newcomm.set(comm.split_into(Some(corner as u32), grid)?);
    }
    fn MPI_Cartdim_get(comm: MPI_Comm, ndims: Out<c_int>) on comm {
        ndims.set(Comm::get(comm)?.dimensions()?.len() as c_int);
    }
    fn MPI_Cart_get(
        comm: MPI_Comm, maxdims: c_int, dims: Array<c_int>, periods: Array<c_int>,
        coords: Array<c_int>,
    ) on comm {
        let comm = Comm::get(comm)?;
        let all = comm.dimensions()?;
        dims.fill(maxdims, "dims", all.iter().map(|d| d.len))?;
        periods.fill(maxdims, "periods", all.iter().map(|d| d.periodic.into()))?;
        coords.fill(maxdims, "coords", all.iter().map(|d| d.coordinate(comm.rank)))?;
    }
    fn MPI_Cart_coords(comm: MPI_Comm, rank: c_int, maxdims: c_int, coords: Array<c_int>) on comm {
        let comm = Comm::get(comm)?;
        comm.local.node(rank)?;
        coords.fill(maxdims, "coords", comm.dimensions()?.iter().map(|d| d.coordinate(rank)))?;
    }
    fn MPI_Cart_rank(comm: MPI_Comm, coords: In<c_int>, rank: Out<c_int>) on comm {
        let all = Comm::get(comm)?.dimensions()?;
        let terms = all.iter().zip(coords.slice(all.len() as i64, "coords")?).map(|(d, &at)| {
            let outside = || fail!(MPI_ERR_ARG, "coordinate {at} is not within {}", d.len);
            Ok(d.wrapped(at.wide()).ok_or_else(outside)? * d.stride)
        });
        rank.set(terms.sum::<Result<c_int>>()?);
    }
    fn MPI_Cart_shift(
        comm: MPI_Comm, direction: c_int, disp: c_int, rank_source: Out<c_int>,
        rank_dest: Out<c_int>,
    ) on comm {
        let comm = Comm::get(comm)?;
        let along = comm.dimensions()?.get(direction as usize);
        let along = along.ok_or_else(|| fail!(MPI_ERR_DIMS, "there is no dimension {direction}"))?;
        rank_source.set(along.shifted(comm.rank, -disp.wide()));
        rank_dest.set(along.shifted(comm.rank, disp.wide()));
    }
}
