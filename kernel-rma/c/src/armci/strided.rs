//! Transfers of patches: rows in up to eight nested loops.
#![expect(unsafe_code, reason = "exports names, and copies the program's memory")]

use kernel_rma::global::Strip;

use super::contiguous::put_value;
use super::directory;
use super::prelude::*;
use super::request::Family;
use super::transfer::When::{Later, Now};
use super::transfer::{Opcode, Transfer, scaled_sum};

const MAX_LEVELS: usize = 8;

type Bytes = Pointer<u8>;
type Ints = Pointer<c_int>;

/// One loop, as the program gives it.
type Level = (c_int, c_int, c_int);

/// A patch that is not empty: a strip, into which the inner loops are merged, and the loops round it.
struct Patch<'a> {
    strip: Strip,
    /// Counts, local strides and remote strides, the innermost first. None is negative.
    outer: [&'a [c_int]; 3],
    /// From the first remote byte to past the last.
    extent: usize,
}

impl<'a> Patch<'a> {
    #[inline(always)]
    fn new(
        opcode: Opcode<'_>,
        [local, remote]: [Ints; 2],
        count: Ints,
        levels: c_int,
    ) -> Result<Option<Self>> {
        let depth = natural(levels, "the number of stride levels")?;
        require!(depth <= MAX_LEVELS, "{depth} stride levels are more than {MAX_LEVELS}");
        let count = count.slice(depth + 1, "the array of counts")?;
        let (len, counts) = (opcode.row(count[0])?, &count[1..]);
        let local = local.slice(depth, "the array of local strides")?;
        let remote = remote.slice(depth, "the array of remote strides")?;
        let (mut strip, mut merged, mut extent, mut empty) =
            (Strip::contiguous(len), 0, len, len == 0);
        for index in 0..depth {
            let level = Self::level((counts[index], local[index], remote[index]))?;
            empty |= level.count == 0;
            extent = extent
                .saturating_add(level.count.saturating_sub(1).saturating_mul(level.remote_stride));
            if let Some(wider) = Self::merge(strip, level).filter(|_| merged == index) {
                (strip, merged) = (wider, index + 1);
            }
        }
        let outer = [counts, local, remote].map(|values| &values[merged..]);
        Ok((!empty).then_some(Self { strip, outer, extent }))
    }

    /// The stride of a loop of one round is never used, so it may be anything.
    #[inline(always)]
    fn level((count, local, remote): Level) -> Result<Strip> {
        let count = natural(count, "a count")?;
        let stride = |stride| if count > 1 { natural(stride, "a stride") } else { Ok(0) };
        Ok(Strip { len: 0, count, local_stride: stride(local)?, remote_stride: stride(remote)? })
    }

    /// `strip` in the loop `level`, if that is again a strip.
    #[inline(always)]
    fn merge(strip: Strip, level: Strip) -> Option<Strip> {
        let follows = |rows: usize, local: usize, remote: usize| {
            (rows.checked_mul(local), rows.checked_mul(remote))
                == (Some(level.local_stride), Some(level.remote_stride))
        };
        match strip.count {
            _ if level.count <= 1 => Some(strip),
            1 if follows(1, strip.len, strip.len) => {
                strip.len.checked_mul(level.count).map(Strip::contiguous)
            }
            1 => Some(Strip { len: strip.len, ..level }),
            rows if follows(rows, strip.local_stride, strip.remote_stride) => {
                Some(Strip { count: rows.checked_mul(level.count)?, ..strip })
            }
            _ => None,
        }
    }

    /// Calls `each` with the local and the remote offset of every strip.
    #[inline(always)]
    fn walk(&self, mut each: impl FnMut(usize, usize) -> Result) -> Result {
        if self.outer[0].is_empty() { each(0, 0) } else { nest(self.outer, (0, 0), &mut each) }
    }
}

fn nest(
    loops: [&[c_int]; 3],
    (local, remote): (usize, usize),
    each: &mut dyn FnMut(usize, usize) -> Result,
) -> Result {
    let Some(last) = loops[0].len().checked_sub(1) else { return each(local, remote) };
    let [count, local_stride, remote_stride] = loops.map(|values| values[last] as usize);
    let inner = loops.map(|values| &values[..last]);
    (0..count)
        .try_for_each(|i| nest(inner, (local + i * local_stride, remote + i * remote_stride), each))
}

#[inline(always)]
fn strided(
    transfer: Transfer<'_>,
    src: (Bytes, Ints),
    dst: (Bytes, Ints),
    count: Ints,
    levels: c_int,
) -> Result<c_int> {
    let (local, remote) = transfer.opcode.local_and_remote(src, dst);
    let Some(patch) = Patch::new(transfer.opcode, [local.1, remote.1], count, levels)? else {
        return Ok(0);
    };
    let local = local.0.get("the local address")?.as_ptr();
    let address = remote.0.get("the remote address")?.addr().get();
    let (part, offset) = directory::find(transfer.peer, address, patch.extent)?;
    let strip = patch.strip;
    match part.shortcut() {
        #[cfg(not(target_os = "none"))]
        Some(direct) if patch.outer[0].is_empty() => {
            transfer.directly(direct, local, offset, strip)
        }
        Some(direct) => patch.walk(|here, there| {
            transfer.directly(direct, local.wrapping_add(here), offset + there, strip)
        }),
        None => transfer.send(move |batch| {
            patch.walk(|here, there| {
                batch.strip(part, local.wrapping_add(here), offset + there, strip)
            })
        }),
    }?;
    Ok(0)
}

/// Calls `copy` with each row of a local patch, that row's place in a packed buffer, and its length.
fn pair_rows(
    (patch, strides): (Bytes, Ints),
    (count, levels): (Ints, c_int),
    buffer: Bytes,
    copy: impl Fn(*mut u8, *mut u8, usize),
) -> Result {
    let Some(shape) = Patch::new(Opcode::Put, [strides; 2], count, levels)? else { return Ok(()) };
    let (patch, mut packed) =
        (patch.get("the patch")?.as_ptr(), buffer.get("the buffer")?.as_ptr());
    let Strip { len, count, local_stride, .. } = shape.strip;
    shape.walk(|offset, _| {
        for row in 0..count {
            copy(patch.wrapping_add(offset + row * local_stride), packed, len);
            packed = packed.wrapping_add(len);
        }
        Ok(())
    })
}

calls!(
    fn ARMCI_PutS(
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
    ) -> c_int {
        let transfer = Transfer::new(Opcode::Put, proc, Now)?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }

    fn ARMCI_GetS(
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
    ) -> c_int {
        let transfer = Transfer::new(Opcode::Get, proc, Now)?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }

    fn ARMCI_AccS(
        ty: c_int,
        scale: Bytes,
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
    ) -> c_int {
        let how = scaled_sum(ty, scale)?;
        let transfer = Transfer::new(Opcode::Accumulate(&how), proc, Now)?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }

    fn ARMCI_NbPutS(
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        let transfer = Transfer::new(Opcode::Put, proc, Later(handle))?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }

    fn ARMCI_NbGetS(
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        let transfer = Transfer::new(Opcode::Get, proc, Later(handle))?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }

    fn ARMCI_NbAccS(
        ty: c_int,
        scale: Bytes,
        src: Bytes,
        src_strides: Ints,
        dst: Bytes,
        dst_strides: Ints,
        count: Ints,
        levels: c_int,
        proc: c_int,
        handle: Pointer<Family>,
    ) -> c_int {
        let how = scaled_sum(ty, scale)?;
        let transfer = Transfer::new(Opcode::Accumulate(&how), proc, Later(handle))?;
        strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?
    }
);

macro_rules! flagged {
    ($($name:ident)*) => {$(
        calls!(
            fn $name(
                src: Bytes, src_strides: Ints, dst: Bytes, dst_strides: Ints, count: Ints,
                levels: c_int, flag: Bytes, value: c_int, proc: c_int,
            ) -> c_int {
                let transfer = Transfer::new(Opcode::Put, proc, Now)?;
                strided(transfer, (src, src_strides), (dst, dst_strides), count, levels)?;
                crate::runtime::as_flag(|| put_value(value, flag, proc))?
            }
        );
    )*};
}

flagged!(ARMCI_PutS_flag ARMCI_PutS_flag_dir);

lower_calls!(
    fn armci_write_strided(patch: Bytes, levels: c_int, strides: Ints, count: Ints, buffer: Bytes) {
        let pack = |row: *mut u8, packed: *mut u8, len| {
            note!(crate::runtime::race::buffers::copy(packed, row, len));
            // SAFETY: the program says that the patch and the buffer have these rows.
            unsafe { packed.copy_from(row, len) }
        };
        pair_rows((patch, strides), (count, levels), buffer, pack)?
    }

    fn armci_read_strided(patch: Bytes, levels: c_int, strides: Ints, count: Ints, buffer: Bytes) {
        let unpack = |row: *mut u8, packed: *mut u8, len| {
            note!(crate::runtime::race::buffers::copy(row, packed, len));
            // SAFETY: the program says that the patch and the buffer have these rows.
            unsafe { row.copy_from(packed, len) }
        };
        pair_rows((patch, strides), (count, levels), buffer, unpack)?
    }
);
