//! Put, get and the accumulates. Each has a fast path for contiguous elements of a predefined type.
//!
//! Invariant: the program keeps its buffers as the standard demands, and the window keeps the
//! datatypes whose layouts a queued operation borrows.
#![expect(unsafe_code, reason = "starts operations on the program's buffers")]

use core::ptr::NonNull;

use kernel_rma::Notify;
use kernel_rma::layout::Layout;
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::Operation;

use super::side::{LocalBuffer, Shape, TargetBuffer};
use super::{Window, fast};
use crate::mpi::datatype::Element;
use crate::mpi::prelude::*;
use crate::mpi::{op, request};

/// How many derived datatypes a window keeps before it completes their operations and lets them go.
const KEPT: usize = 64;

impl Window {
    #[inline(always)]
    fn put(&self, origin: LocalBuffer, to: TargetBuffer, notify: Notify) -> Result {
        let Some((bytes, (rank, at))) = origin.contiguous_for(to).zip(to.natural()) else {
            return self.put_any(origin, to, notify);
        };
        // SAFETY: MPI has the program keep the origin buffer valid and unchanged until the put completes.
        Ok(unsafe { self.raw().put(bytes, rank, at, notify) }?)
    }

    #[inline(always)]
    fn fetch(&self, sink: LocalBuffer, from: TargetBuffer, notify: Notify) -> Result {
        let Some((bytes, (rank, at))) = sink.contiguous_for(from).zip(from.natural()) else {
            return self.fetch_any(sink, from, notify);
        };
        // SAFETY: MPI has the program keep the origin buffer valid and untouched until the get completes.
        Ok(unsafe { self.raw().get(bytes, rank, at, notify) }?)
    }

    /// With a `result` it fetches, and may be a no-op, which ignores `origin`.
    #[inline(always)]
    fn accumulate(
        &self,
        origin: LocalBuffer,
        result: Option<LocalBuffer>,
        to: TargetBuffer,
        op: MPI_Op,
        notify: Notify,
    ) -> Result {
        let Some((how, operands, (rank, at))) = op::plain(op, to.datatype).and_then(|how| {
            Some((how, origin.operands_for(result, to, how.is_no_op())?, to.natural()?))
        }) else {
            #[cfg(not(target_os = "none"))]
            if result.is_none() && fast::accumulate_pairs(self.raw(), origin, to, op) == Some(true)
            {
                return Ok(());
            }
            return self.accumulate_any(origin, result, to, op, notify);
        };
        // SAFETY: MPI has the program keep the origin and result buffers until the call completes.
        Ok(unsafe { self.raw().accumulate(how, operands, rank, at, notify) }?)
    }

    #[inline(never)]
    fn put_any(&self, origin: LocalBuffer, to: TargetBuffer, notify: Notify) -> Result {
        if fast::put_derived(self.raw(), origin, to).is_some() {
            return Ok(());
        }
        let shapes =
            [Shape::bytes(origin.count, origin.datatype)?, Shape::bytes(to.count, to.datatype)?];
        if to.rank == MPI_PROC_NULL {
            return Ok(());
        }
        #[cfg(not(target_os = "none"))]
        if let Some(fields) = self.fields(shapes[0], shapes[1], to) {
            return fields.into_iter().try_for_each(|field| {
                let remote = to.with_layout(false, field.remote)?;
                self.start_any(Operation::put(origin.origin(field.local)?, remote), &[], notify)
            });
        }
        let layout = shapes[0].layout()?;
        let remote = to.with_layout(self.is_dynamic(), shapes[1].filled_by(layout.size())?)?;
        self.start_any(Operation::put(origin.origin(layout)?, remote), &shapes, notify)
    }

    #[inline(never)]
    fn fetch_any(&self, sink: LocalBuffer, from: TargetBuffer, notify: Notify) -> Result {
        if fast::get_derived(self.raw(), sink, from).is_some() {
            return Ok(());
        }
        let shapes =
            [Shape::bytes(sink.count, sink.datatype)?, Shape::bytes(from.count, from.datatype)?];
        if from.rank == MPI_PROC_NULL {
            return Ok(());
        }
        #[cfg(not(target_os = "none"))]
        if let Some(fields) = self.fields(shapes[0], shapes[1], from) {
            return fields.into_iter().try_for_each(|field| {
                let remote = from.with_layout(false, field.remote)?;
                self.start_any(Operation::get(sink.sink(field.local)?, remote), &[], notify)
            });
        }
        let layout = shapes[1].layout()?;
        let sink = sink.sink(shapes[0].filled_by(layout.size())?)?;
        self.start_any(
            Operation::get(sink, from.with_layout(self.is_dynamic(), layout)?),
            &shapes,
            notify,
        )
    }

    #[inline(never)]
    fn accumulate_any(
        &self,
        origin: LocalBuffer,
        result: Option<LocalBuffer>,
        to: TargetBuffer,
        op: MPI_Op,
        notify: Notify,
    ) -> Result {
        if result.is_none() && fast::accumulate_derived(self.raw(), origin, to, op).is_some() {
            return Ok(());
        }
        let op = op::predefined(op).filter(|&op| result.is_some() || op != Op::NoOp);
        let op =
            op.ok_or_else(|| fail!(MPI_ERR_OP, "this call takes only a predefined operation"))?;
        let target = Shape::elements(to.count, to.datatype)?;
        let shape = |local: Option<LocalBuffer>| {
            local.map_or(Ok(target), |local| Shape::elements(local.count, local.datatype))
        };
        let shapes @ [sent, _, fetched] =
            [shape((op != Op::NoOp).then_some(origin))?, target, shape(result)?];
        if to.rank == MPI_PROC_NULL {
            return Ok(());
        }
        let (dynamic, nothing) = (self.is_dynamic(), Layout::contiguous(0)?);
        let layout = sent.layout()?;
        let remote = to.with_layout(dynamic, target.filled_by(layout.size())?)?;
        if sent.is_empty() {
            return self.start_any(Operation::put(origin.origin(nothing)?, remote), &[], notify);
        }
        let how = common_reduction(op, &shapes)?;
        #[cfg(not(target_os = "none"))]
        if result.is_none()
            && let Some(fields) = self.fields(sent, target, to)
        {
            return fields.into_iter().try_for_each(|field| {
                let remote = to.with_layout(false, field.remote)?;
                self.start_any(
                    Operation::accumulate(origin.origin(field.local)?, remote, how),
                    &[],
                    notify,
                )
            });
        }
        let source = origin.origin(if op == Op::NoOp { nothing } else { layout })?;
        let operation = match result {
            None => Operation::accumulate(source, remote, how),
            Some(result) => Operation::get_accumulate(
                source,
                result.sink(fetched.filled_by(layout.size())?)?,
                remote,
                how,
            ),
        };
        self.start_any(operation, &shapes, notify)
    }

    #[inline]
    fn compare_and_swap(&self, [new, expected, old]: [Address; 3], at: TargetBuffer) -> Result {
        let element = Element::find(at.datatype).filter(|element| element.is_comparable());
        let element =
            element.ok_or_else(|| fail!(MPI_ERR_TYPE, "the datatype is no predefined integer"))?;
        if at.rank == MPI_PROC_NULL {
            return Ok(());
        }
        let bytes = |address: Address| {
            let start = NonNull::new(address.pointer()).filter(|_| address != Address::IN_PLACE);
            let start =
                start.ok_or_else(|| fail!(MPI_ERR_BUFFER, "a buffer is null or MPI_IN_PLACE"));
            start.map(|start| NonNull::slice_from_raw_parts(start, element.extent.into()))
        };
        let how = op::plain(MPI_REPLACE, at.datatype)
            .map_or_else(|| element.kernel(Op::Replace), |how| Ok(*how))?;
        let operands = [bytes(expected)?, bytes(new)?, bytes(old)?];
        // SAFETY: MPI has the program keep these three elements until the call completes.
        Ok(unsafe { self.raw().compare_swap(&how, operands, at.remote(self.is_dynamic())?) }?)
    }

    pub(super) fn is_dynamic(&self) -> bool {
        self.predefined.flavor == MPI_WIN_FLAVOR_DYNAMIC
    }

    #[inline]
    fn start_any(&self, operation: Operation<'_>, shapes: &[Shape], notify: Notify) -> Result {
        // SAFETY: the program keeps its buffers until the operation completes, as MPI requires, and
        // the rest of this function keeps the datatypes whose layouts it borrows.
        unsafe { self.raw().start_operation(operation, notify) }?;
        let mut kept = self.datatypes.lock();
        for Shape { datatype, .. } in
            shapes.iter().filter(|shape| shape.datatype.predefined().is_none())
        {
            if !kept.iter().rev().any(|other| Arc::ptr_eq(other, datatype)) {
                kept.push(Arc::clone(datatype));
            }
        }
        if kept.len() > KEPT {
            let older = core::mem::take(&mut *kept);
            drop(kept);
            self.raw()
                .world()
                .flush_local_all()
                .inspect_err(|_| self.datatypes.lock().extend(older))?;
        }
        Ok(())
    }
}

/// The reduction for sides that must all consist of one predefined type.
fn common_reduction(op: Op, shapes: &[Shape; 3]) -> Result<Reduction> {
    let element = shapes[1].datatype.element()?;
    for other in shapes {
        let (name, other) = (element.name, other.datatype.element()?);
        let other_name = other.name;
        require!(
            other.handle == element.handle,
            MPI_ERR_TYPE,
            "the target has {name}, and a buffer {other_name}"
        );
    }
    op::reduction(op, element)
}

/// A request that ends when the buffers of what `start` starts are free or filled.
fn requested(win: MPI_Win, start: impl FnOnce(&Window, Notify) -> Result) -> Result<MPI_Request> {
    let window = Window::get(win)?;
    request::start(win, || {
        request::counted((), |(), handle| start(window, Notify::local(handle)), |()| Ok(()))
    })
}

calls! {
    fn MPI_Put | MPI_Put_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype,
        win: MPI_Win,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::put(win, origin, target)
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        Window::get(win)?.put(origin, target, Notify::NONE)?;
    }
    fn MPI_Rput | MPI_Rput_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype,
        win: MPI_Win, request: Out<MPI_Request>,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::requested(request, || fast::put(win, origin, target))
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        request.set(requested(win, |window, notify| {
            window.put(origin, target, notify)
        })?);
    }
    fn MPI_Get | MPI_Get_c(
        origin_addr: Target, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype,
        win: MPI_Win,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::get(win, origin, target)
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        Window::get(win)?.fetch(origin, target, Notify::NONE)?;
    }
    fn MPI_Rget | MPI_Rget_c(
        origin_addr: Target, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype,
        win: MPI_Win, request: Out<MPI_Request>,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::requested(request, || fast::get(win, origin, target))
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        request.set(requested(win, |window, notify| {
            window.fetch(origin, target, notify)
        })?);
    }
    fn MPI_Accumulate | MPI_Accumulate_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype, op: MPI_Op,
        win: MPI_Win,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::accumulate(win, origin, None, target, op)
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        Window::get(win)?.accumulate(origin, None, target, op, Notify::NONE)?;
    }
    fn MPI_Raccumulate | MPI_Raccumulate_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype, op: MPI_Op,
        win: MPI_Win, request: Out<MPI_Request>,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        fast::requested(request, || fast::accumulate(win, origin, None, target, op))
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        request.set(requested(win, |window, notify| {
            window.accumulate(origin, None, target, op, notify)
        })?);
    }
    fn MPI_Get_accumulate | MPI_Get_accumulate_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype,
        result_addr: Target, result_count: Count, result_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype, op: MPI_Op,
        win: MPI_Win,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        let result = LocalBuffer::new(result_addr, result_count, result_datatype);
        fast::accumulate(win, origin, Some(result), target, op)
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let result = LocalBuffer::new(result_addr, result_count, result_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        Window::get(win)?.accumulate(origin, Some(result), target, op, Notify::NONE)?;
    }
    fn MPI_Rget_accumulate | MPI_Rget_accumulate_c(
        origin_addr: Source, origin_count: Count, origin_datatype: MPI_Datatype,
        result_addr: Target, result_count: Count, result_datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, target_count: Count, target_datatype: MPI_Datatype, op: MPI_Op,
        win: MPI_Win, request: Out<MPI_Request>,
    ) on win, fast {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        let result = LocalBuffer::new(result_addr, result_count, result_datatype);
        fast::requested(request, || fast::accumulate(win, origin, Some(result), target, op))
    } else {
        let origin = LocalBuffer::new(origin_addr, origin_count, origin_datatype);
        let result = LocalBuffer::new(result_addr, result_count, result_datatype);
        let target = TargetBuffer::new(target_rank, target_disp, target_count, target_datatype);
        request.set(requested(win, |window, notify| {
            window.accumulate(origin, Some(result), target, op, notify)
        })?);
    }
    fn MPI_Fetch_and_op(
        origin_addr: Source, result_addr: Target, datatype: MPI_Datatype, target_rank: c_int,
        target_disp: MPI_Aint, op: MPI_Op, win: MPI_Win,
    ) on win, fast {
        let one = |address| LocalBuffer::new(address, 1 as c_int, datatype);
        let target = TargetBuffer::new(target_rank, target_disp, 1 as c_int, datatype);
        fast::accumulate(win, one(origin_addr), Some(one(result_addr)), target, op)
    } else {
        let window = Window::get(win)?;
        require!(Element::find(datatype).is_some(), MPI_ERR_TYPE, "the datatype is not predefined");
        let one = |address| LocalBuffer::new(address, 1 as c_int, datatype);
        let target = TargetBuffer::new(target_rank, target_disp, 1 as c_int, datatype);
        window.accumulate(one(origin_addr), Some(one(result_addr)), target, op, Notify::NONE)?;
    }
    fn MPI_Compare_and_swap(
        origin_addr: Source, compare_addr: Source, result_addr: Target, datatype: MPI_Datatype,
        target_rank: c_int, target_disp: MPI_Aint, win: MPI_Win,
    ) on win, fast {
        let target = TargetBuffer::new(target_rank, target_disp, 1 as c_int, datatype);
        fast::compare_and_swap(win, [compare_addr, origin_addr, result_addr], target)
    } else {
        let target = TargetBuffer::new(target_rank, target_disp, 1 as c_int, datatype);
        Window::get(win)?.compare_and_swap([origin_addr, compare_addr, result_addr], target)?;
    }
}
