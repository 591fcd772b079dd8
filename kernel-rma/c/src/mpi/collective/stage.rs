//! A collective's buffer as contiguous bytes, with a range for each rank's block.

use alloc::vec;
use core::ops::Range;

use kernel_rma::collective::Blocks;

use crate::mpi::datatype::{Data, Datatype};
use crate::mpi::error::natural;
use crate::mpi::prelude::*;
use crate::mpi::store::{Scratch, collect};

/// An array with a count or a displacement for each rank.
#[derive(Clone, Copy)]
pub(super) enum Numbers {
    Int(In<c_int>),
    Aint(In<MPI_Aint>),
    Count(In<MPI_Count>),
}

macro_rules! numbers {
    ($($variant:ident($type:ty)),*) => {
        $(impl From<In<$type>> for Numbers {
            fn from(array: In<$type>) -> Self {
                Self::$variant(array)
            }
        })*

        impl Numbers {
            pub(super) fn read(self, ranks: c_int, name: &str) -> Result<Vec<i64>> {
                match self {
                    $(Self::$variant(array) => {
                        collect(array.slice(ranks, name)?.iter().map(|n| Ok(n.wide())))
                    })*
                }
            }

            /// The number for `rank`, unless the array is a null pointer.
            #[cfg(not(target_os = "none"))]
            #[inline(always)]
            pub(super) fn get(self, rank: c_int) -> Option<i64> {
                match self {
                    $(Self::$variant(array) => {
                        Some(array.slice(rank + 1, "").ok()?.last()?.wide())
                    })*
                }
            }
        }
    };
}

numbers!(Int(c_int), Aint(MPI_Aint), Count(MPI_Count));

/// How many copies of the datatype a buffer has, and whose they are.
#[derive(Clone, Copy)]
pub(super) enum Partition {
    One(i64),
    /// One block, of this rank's count.
    Own(Numbers),
    /// So many for each rank.
    Even(i64),
    /// A count for each rank, one block after the other.
    Consecutive(Numbers),
    /// Counts, and displacements in extents.
    Varied(Numbers, Numbers),
    /// Counts, displacements in bytes, and datatypes.
    Typed(Numbers, Numbers, In<MPI_Datatype>),
}

#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) address: Address,
    pub(super) partition: Partition,
    pub(super) datatype: MPI_Datatype,
}

impl Side {
    /// Whether the blocks may differ, which all ranks know from the call's name.
    pub(super) fn is_ranged(&self) -> bool {
        matches!(
            self.partition,
            Partition::Consecutive(_) | Partition::Varied(..) | Partition::Typed(..)
        )
    }
}

/// What a stage is made for.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) ranks: c_int,
    pub(super) rank: c_int,
    /// The pair type whose padding the bytes must have, for a reduction's sake.
    pub(super) padded: Option<&'a Arc<Datatype>>,
    /// Whether to copy even what is contiguous already.
    pub(super) apart: bool,
}

impl Setting<'_> {
    /// How many bytes the stage has for `len` of the program's.
    fn staged(&self, len: usize) -> usize {
        self.padded
            .map_or(len, |pair| (len / pair.size() as usize).saturating_mul(pair.extent() as usize))
    }
}

pub(super) struct Stage {
    pub(super) bytes: Data,
    ranges: Vec<Range<usize>>,
    /// How many equal blocks there are, if there are no ranges.
    even: usize,
    /// Each piece of the program's memory that is not used where it is, and its copy.
    copies: Vec<(Data, Data)>,
    _scratch: Option<Scratch>,
}

impl Stage {
    pub(super) const EMPTY: Self = Self::direct(Data::EMPTY);

    const fn direct(bytes: Data) -> Self {
        Self { bytes, ranges: Vec::new(), even: 1, copies: Vec::new(), _scratch: None }
    }

    /// Bytes of its own, which stand for none of the program's.
    pub(super) fn blank(len: usize) -> Result<Self> {
        let scratch = Scratch::new(len)?;
        let bytes = Data::block(scratch.address(), len);
        Ok(Self { _scratch: Some(scratch), ..Self::direct(bytes) })
    }

    pub(super) fn new(
        &Side { address, partition, datatype }: &Side,
        setting: Setting<'_>,
    ) -> Result<Self> {
        let ranks = setting.ranks;
        let whole = |count: i64| Self::whole(Data::new(address, count, datatype)?, setting);
        let too_many = || fail!(MPI_ERR_COUNT, "the counts of all ranks together overflow");
        match partition {
            Partition::One(count) => whole(count),
            Partition::Own(counts) => whole(counts.read(ranks, "counts")?[setting.rank as usize]),
            Partition::Even(count) => {
                let all = natural(count, "count")?.cast_signed().checked_mul(ranks.wide());
                Ok(Self { even: ranks as usize, ..whole(all.ok_or_else(too_many)?)? })
            }
            Partition::Consecutive(counts) => {
                let (size, mut all) = (Datatype::get(datatype)?.size() as usize, 0i64);
                let offset = |count: i64| setting.staged((count as usize).saturating_mul(size));
                let ranges = collect(counts.read(ranks, "counts")?.into_iter().map(|count| {
                    let start = offset(all);
                    all = all
                        .checked_add_unsigned(natural(count, "a count")?)
                        .ok_or_else(too_many)?;
                    Ok(start..offset(all))
                }))?;
                Ok(Self { ranges, ..whole(all)? })
            }
            Partition::Varied(counts, displacements) => {
                let extent = Datatype::get(datatype)?.extent();
                Self::listed(address, [counts, displacements], Some(extent), |_| datatype, setting)
            }
            Partition::Typed(counts, displacements, datatypes) => {
                let datatypes = datatypes.slice(ranks, "datatypes")?;
                Self::listed(
                    address,
                    [counts, displacements],
                    None,
                    |rank| datatypes[rank],
                    setting,
                )
            }
        }
    }

    fn whole(data: Data, setting: Setting<'_>) -> Result<Self> {
        if data.start().is_some() && setting.padded.is_none() && !setting.apart {
            return Ok(Self::direct(data));
        }
        Ok(Self { ranges: Vec::new(), ..Self::copied(vec![data], setting)? })
    }

    /// Displacements count in `extent`. With none they are bytes, and may be addresses.
    fn listed(
        address: Address,
        [counts, displacements]: [Numbers; 2],
        extent: Option<i64>,
        datatype: impl Fn(usize) -> MPI_Datatype,
        setting: Setting<'_>,
    ) -> Result<Self> {
        let counts = counts.read(setting.ranks, "counts")?;
        let places = counts.into_iter().zip(displacements.read(setting.ranks, "displacements")?);
        let pieces = collect(places.enumerate().map(|(rank, (count, at))| {
            if count == 0 {
                return Ok(Data::EMPTY);
            }
            // A displacement would hide a bad buffer.
            if address == Address::IN_PLACE || address == Address::NULL && extent.is_some() {
                Data::new(address, count, datatype(rank))?;
            }
            Data::new(address.offset(at.wrapping_mul(extent.unwrap_or(1))), count, datatype(rank))
        }))?;
        let extents = pieces
            .iter()
            .map(|piece| piece.start().map(|start| start.0..start.0.wrapping_add(piece.len())));
        let Some(mut ranges) = extents.collect::<Option<Vec<_>>>().filter(|_| !setting.apart)
        else {
            return Self::copied(pieces, setting);
        };
        let start = ranges
            .iter()
            .filter(|range| !range.is_empty())
            .map(|range| range.start)
            .min()
            .unwrap_or(0);
        for range in &mut ranges {
            *range = range.start.saturating_sub(start)..range.end.saturating_sub(start);
        }
        let len = ranges.iter().map(|range| range.end).max().unwrap_or(0);
        Ok(Self { ranges, ..Self::direct(Data::block(Address(start), len)) })
    }

    fn copied(pieces: Vec<Data>, setting: Setting<'_>) -> Result<Self> {
        let lens = pieces.iter().map(|piece| setting.staged(piece.len()));
        let mut stage = Self::blank(lens.fold(0, usize::saturating_add))?;
        let mut start = 0;
        for piece in pieces {
            let range = start..start + setting.staged(piece.len());
            let bytes = stage.part(range.clone());
            let copy = match (setting.padded, bytes.start()) {
                (Some(pair), Some(at)) => Data::of(at, piece.len() as u64 / pair.size(), pair)?,
                _ => bytes,
            };
            start = range.end;
            stage.ranges.push(range);
            stage.copies.push((piece, copy));
        }
        Ok(stage)
    }

    /// Fills the copies from the program's memory.
    pub(super) fn loaded(self) -> Self {
        self.copies.iter().for_each(|(piece, copy)| copy.copy_from(piece));
        self
    }

    /// The program's memory that has copies, and that the core therefore does not see.
    #[cfg(all(feature = "check", not(target_os = "none")))]
    pub(super) fn originals(&self) -> Option<kernel_rma_check::event::Bytes> {
        crate::mpi::race::bytes(self.copies.iter().map(|(piece, _)| piece))
    }

    /// Writes the copies back.
    pub(super) fn store(&self) {
        self.copies.iter().for_each(|(piece, copy)| piece.copy_from(copy));
    }

    pub(super) fn part(&self, range: Range<usize>) -> Data {
        let start = self.bytes.start().unwrap_or(Address::NULL);
        Data::block(start.offset(range.start as i64), range.len())
    }

    /// The block of `rank`, or the whole if there is only one.
    pub(super) fn range(&self, rank: usize) -> Range<usize> {
        let (len, index) = (self.bytes.len() / self.even, rank % self.even);
        self.ranges.get(rank).cloned().unwrap_or(index * len..(index + 1) * len)
    }

    /// A range for each rank, unless the blocks are even.
    #[cfg(not(target_os = "none"))]
    pub(super) fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub(super) fn blocks(&self, ranged: bool) -> Blocks<'_> {
        if ranged { Blocks::of::<u8>(&self.ranges) } else { Blocks::EVEN }
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let extent = |stage: &Self| {
            stage.bytes.start().map_or(0..0, |at| at.0..at.0.saturating_add(stage.bytes.len()))
        };
        let (this, other) = (extent(self), extent(other));
        this.start.max(other.start) < this.end.min(other.end)
    }
}
