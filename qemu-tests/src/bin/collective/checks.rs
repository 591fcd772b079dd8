//! Each form of each collective, against a plain loop.

use core::ops::Range;
use core::ptr::NonNull;

use kernel_rma::collective::{Blocks, Call};
use kernel_rma::hal::Device;
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::*;

use crate::rig::*;

type Ranges = heapless::Vec<Range<usize>, 32>;

/// Two buffers, each with room for a block from every member.
pub(crate) struct Checker {
    a: &'static mut [u64],
    b: &'static mut [u64],
}

/// Blocks of these lengths in descending order with gaps between, and the length of their buffer.
fn scattered(size: u32, len: impl Fn(u32) -> usize) -> (Ranges, usize) {
    let mut end = 1;
    let mut ranges: Ranges = (0..size)
        .rev()
        .map(|rank| {
            end += len(rank) + 1;
            end - len(rank) - 1..end - 1
        })
        .collect();
    ranges.reverse();
    (ranges, end)
}

/// Element `i` of a buffer whose blocks hold `element(rank, index)`.
fn laid_out(blocks: &[Range<usize>], i: usize, element: impl Fn(u32, usize) -> u64) -> u64 {
    let block = blocks.iter().zip(0..).find(|(block, _)| block.contains(&i));
    block.map_or(UNTOUCHED, |(block, rank)| element(rank, i - block.start))
}

fn in_place<D: Device>(group: Group<D>, call: Call<'_>, data: &mut [u64]) -> Result {
    // SAFETY: the slice is borrowed until the call returns.
    #[expect(unsafe_code, reason = "tests the raw form")]
    let span = unsafe { Span::from_raw(NonNull::from(data)) };
    group.run(&call, None, span.as_bytes())
}

impl Checker {
    pub(crate) fn new(arena: &mut Arena, size: u32, longest: usize) -> Result<Self> {
        let len = size as usize * (longest + 1) + 1;
        Ok(Self { a: arena.slice(len, |_| 0)?, b: arena.slice(len, |_| 0)? })
    }

    /// Every form once for each length, with a root that moves on.
    pub(crate) fn all<D: Device>(&mut self, group: Group<D>, lengths: &[usize]) -> Result {
        for (&len, turn) in lengths.iter().zip(0..) {
            let root = Rank(turn % group.size());
            self.reductions(group, len, root, Reduction::of::<u64>(Op::Sum)?, u64::wrapping_add)?;
            self.reductions(group, len, root, composition(), compose)?;
            self.even_moves(group, len, root)?;
            self.uneven_moves(group, len, root)?;
        }
        Ok(())
    }

    fn reductions<D: Device>(
        &mut self,
        group: Group<D>,
        len: usize,
        root: Rank,
        op: Reduction,
        combine: fn(u64, u64) -> u64,
    ) -> Result {
        let (me, size, is_root) = (group.rank().0, group.size(), group.rank() == root);
        let (own, total) = (|i| value(me, i), |i| folded(size, i, combine));
        let (a, b) = (&mut self.a[..len], &mut self.b[..len]);
        group.allreduce(fill(a, own), op)?;
        assert_each(a, total);
        group.allreduce_into(fill(a, own), fill(b, |_| UNTOUCHED), op)?;
        assert_each(a, own);
        assert_each(b, total);
        group.reduce(root, a, op)?;
        assert_each(a, |i| if is_root { total(i) } else { own(i) });
        group.reduce_into(root, fill(a, own), fill(b, |_| UNTOUCHED), op)?;
        assert_each(b, |i| if is_root { total(i) } else { UNTOUCHED });
        group.scan(a, op)?;
        assert_each(a, |i| folded(me + 1, i, combine));
        group.exclusive_scan(fill(a, own), op)?;
        assert_each(a, |i| if me == 0 { own(i) } else { folded(me, i, combine) });

        let all = &mut self.a[..len * size as usize];
        group.reduce_scatter(fill(all, own), fill(b, |_| UNTOUCHED), op)?;
        assert_each(b, |i| total(me as usize * len + i));
        in_place(group, Call::ReduceScatter(op, Blocks::EVEN), all)?;
        assert_each(all, |i| if i < len { total(me as usize * len + i) } else { own(i) });

        let (blocks, end) = scattered(size, |rank| len * ((rank as usize + 1) % 3) / 2);
        let (mine, all) = (&blocks[me as usize], fill(&mut self.a[..end], own));
        group.reduce_scatterv(all, &blocks, &mut b[..mine.len()], op)?;
        assert_each(&b[..mine.len()], |i| total(mine.start + i));
        in_place(group, Call::ReduceScatter(op, Blocks::of::<u64>(&blocks)), all)?;
        assert_each(all, |i| if i < mine.len() { total(mine.start + i) } else { own(i) });
        Ok(())
    }

    fn even_moves<D: Device>(&mut self, group: Group<D>, len: usize, root: Rank) -> Result {
        let (me, is_root) = (group.rank().0, group.rank() == root);
        let (total, start) = (len * group.size() as usize, len * me as usize);
        let (own, gathered) = (|i| value(me, i), |i| value((i / len) as u32, i % len));
        let (a, b) = (&mut self.a[..total], &mut self.b[..total]);
        let held = if is_root { total } else { len };

        group.broadcast(root, fill(&mut a[..len], own))?;
        assert_each(&a[..len], |i| value(root.0, i));
        group.gather(root, fill(&mut a[..len], own), fill(b, |_| UNTOUCHED))?;
        assert_each(b, |i| if is_root { gathered(i) } else { UNTOUCHED });
        group.scatter(root, b, fill(&mut a[..len], |_| UNTOUCHED))?;
        assert_each(&a[..len], own);
        group.allgather(&a[..len], fill(b, |_| UNTOUCHED))?;
        assert_each(b, gathered);

        let own_block = |i| if (start..start + len).contains(&i) { gathered(i) } else { UNTOUCHED };
        group.allgather_in_place(fill(b, own_block))?;
        assert_each(b, gathered);
        let data = fill(&mut b[..held], |i| if is_root { own_block(i) } else { own(i) });
        in_place(group, Call::Gather(root, Blocks::EVEN), data)?;
        assert_each(data, |i| if is_root { gathered(i) } else { own(i) });
        let dealt = fill(data, |i| if is_root { gathered(i) } else { UNTOUCHED });
        in_place(group, Call::Scatter(root, Blocks::EVEN), dealt)?;
        assert_each(data, |i| if is_root { gathered(i) } else { own(i) });

        let exchanged = |i| value((i / len) as u32, start + i % len);
        group.alltoall(fill(a, own), fill(b, |_| UNTOUCHED))?;
        assert_each(b, exchanged);
        group.alltoall_in_place(a)?;
        assert_each(a, exchanged);
        Ok(())
    }

    fn uneven_moves<D: Device>(&mut self, group: Group<D>, len: usize, root: Rank) -> Result {
        let (me, size, is_root) = (group.rank().0, group.size(), group.rank() == root);
        let length = |number: u32| len * ((number as usize + 2) % 3) / 2;
        let (blocks, end) = scattered(size, length);
        let (own, all) = (fill(&mut self.a[..length(me)], |i| value(me, i)), &mut self.b[..end]);
        let roots = if is_root { &blocks[..] } else { &[] };

        group.gatherv(root, own, fill(all, |_| UNTOUCHED), roots)?;
        assert_each(all, |i| laid_out(roots, i, value));
        group.scatterv(root, all, roots, fill(own, |_| UNTOUCHED))?;
        assert_each(own, |i| value(me, i));
        group.allgatherv(own, fill(all, |_| UNTOUCHED), &blocks)?;
        assert_each(all, |i| laid_out(&blocks, i, value));
        fill(all, |i| laid_out(&blocks, i, |rank, i| if rank == me { value(me, i) } else { 0 }));
        in_place(group, Call::Allgather(Blocks::of::<u64>(&blocks)), all)?;
        assert_each(all, |i| laid_out(&blocks, i, value));

        let (outgoing, incoming) =
            (|to, i| value(me * size + to, i), |from, i| value(from * size + me, i));
        let (sent, input) = scattered(size, |to| length(2 * me + to));
        let (received, output) = scattered(size, |from| length(2 * from + me));
        let input = fill(&mut self.a[..input], |i| laid_out(&sent, i, outgoing));
        let output = fill(&mut self.b[..output], |_| UNTOUCHED);
        group.alltoallv(input, &sent, output, &received)?;
        assert_each(output, |i| laid_out(&received, i, incoming));

        let (swapped, end) = scattered(size, |peer| length(me + peer));
        let data = fill(&mut self.a[..end], |i| laid_out(&swapped, i, outgoing));
        let blocks = Blocks::of::<u64>(&swapped);
        in_place(group, Call::Alltoall { input: blocks, output: blocks }, data)?;
        assert_each(data, |i| laid_out(&swapped, i, incoming));
        Ok(())
    }
}
