//! Sends, receives, writes and reads.
//!
//! Invariant: from its posting to its completion an [`Operation`] is a leaked box, whose address is
//! its context and whose memory only the provider touches.
#![expect(unsafe_code, reason = "lends buffers to libfabric")]

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::{io, mem};

use kernel_rma_hal::Rank;
use zerocopy::IntoBytes;

use super::abi::*;
use super::domain::{Address, Domain};
use super::library::{checked, failure};
use super::memory::{Block, Frame, Registration, Window};
use crate::{Loss, Settings};

/// Receives that are kept posted. The provider holds back what finds none.
const RECEIVES: usize = 8;
const SPARE_FRAMES: usize = 64;
const BATCH: usize = 16;
/// The longest part of a write or read. Messages can pass between two, so no peer seems silent.
const LONGEST_PART: usize = 64 << 20;
/// The same under [`Settings::plain`].
const PLAIN_PART: usize = 1000;

/// What a transfer does to the peer's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Write,
    Read,
}

/// What is left of a write to a peer's window, or of a read from it.
pub(crate) struct Rma {
    pub(crate) peer: Rank,
    /// Comes back in its completion.
    pub(crate) id: u32,
    direction: Direction,
    window: Window,
    memory: NonNull<[u8]>,
    descriptor: *mut c_void,
    done: usize,
    _registration: Option<Registration>,
}

// SAFETY: the memory and its descriptor are tied to no thread.
unsafe impl Send for Rma {}

impl Rma {
    pub(crate) fn len(&self) -> usize {
        self.memory.len()
    }

    pub(crate) fn is_done(&self) -> bool {
        self.done == self.len()
    }

    fn call(&self) -> &'static str {
        if self.direction == Direction::Write { "fi_writemsg" } else { "fi_read" }
    }

    /// Posts the next `len` bytes.
    ///
    /// # Safety
    ///
    /// `endpoint` is the one that prepared it, and `context` is the operation that holds it.
    unsafe fn post(
        &mut self,
        endpoint: *mut fid_ep,
        len: usize,
        peer: u64,
        context: *mut c_void,
    ) -> isize {
        let start = self.memory.as_ptr().cast::<u8>().wrapping_add(self.done);
        let (addr, key) = (self.window.address.wrapping_add(self.done as u64), self.window.key);
        let local = libc::iovec { iov_base: start.cast(), iov_len: len };
        let remote = fi_rma_iov { addr, len, key };
        let write = fi_msg_rma {
            msg_iov: &raw const local,
            desc: &raw mut self.descriptor,
            iov_count: 1,
            addr: peer,
            rma_iov: &raw const remote,
            rma_iov_count: 1,
            context,
            data: 0,
        };
        // SAFETY: the caller of `prepare` vouches for the memory, and a provider copies the lists.
        unsafe {
            let calls = &*(*endpoint).rma;
            match self.direction {
                Direction::Write => (calls.writemsg)(
                    endpoint,
                    &raw const write,
                    FI_COMPLETION | FI_DELIVERY_COMPLETE,
                ),
                Direction::Read => {
                    (calls.read)(endpoint, start, len, self.descriptor, peer, addr, key, context)
                }
            }
        }
    }
}

pub(crate) enum Completion {
    Received(Frame),
    /// A part of a write or read has landed.
    Rma(Rma),
}

enum Work {
    Receive(Frame),
    Send(Frame, Rank),
    /// With the length of this part.
    Rma(Rma, usize),
}

#[repr(C)]
struct Operation {
    /// A `struct fi_context2`, for the provider's own use.
    scratch: [MaybeUninit<usize>; 8],
    work: Work,
}

pub(crate) struct Endpoint {
    spare: Vec<Frame>,
    /// How many receives are posted.
    receives: usize,
    longest_part: usize,
    /// Last, since the frames' registrations are its children.
    pub(crate) domain: Domain,
}

impl Endpoint {
    pub(crate) fn open(settings: &Settings, ranks: usize) -> io::Result<Self> {
        let domain = Domain::open(settings, ranks)?;
        let longest_part = if settings.plain { PLAIN_PART } else { LONGEST_PART };
        let longest_part = longest_part.min(domain.requirements.longest);
        Ok(Self { spare: Vec::new(), receives: 0, longest_part, domain })
    }

    /// An empty frame.
    #[inline]
    pub(crate) fn frame(&mut self) -> Frame {
        self.spare.pop().unwrap_or_else(Frame::new)
    }

    #[inline]
    pub(crate) fn recycle(&mut self, mut frame: Frame) {
        if self.spare.len() < SPARE_FRAMES {
            frame.len = 0;
            self.spare.push(frame);
        }
    }

    /// Sends a frame, or gives it back if the provider is busy.
    pub(crate) fn send(
        &mut self,
        frame: Frame,
        peer: Rank,
        to: Address,
    ) -> io::Result<Option<Frame>> {
        let (endpoint, message) = (self.domain.endpoint.raw(), frame.message().as_bytes());
        if message.len() > self.domain.requirements.inject {
            let refused = self.post(Work::Send(frame, peer), to)?;
            return Ok(if let Some(Work::Send(frame, _)) = refused { Some(frame) } else { None });
        }
        // SAFETY: the call is done with the message when it returns.
        let result =
            unsafe { ((*(*endpoint).msg).inject)(endpoint, message.as_ptr(), message.len(), to.0) };
        if result == -FI_EAGAIN {
            return Ok(Some(frame));
        }
        self.recycle(frame);
        checked("fi_inject", result).map(|_| None)
    }

    /// A write or read between `memory` and `window`, unless the provider will not register `memory`.
    ///
    /// # Safety
    ///
    /// `memory` stays valid until the result has completed. Nothing else uses what a read writes.
    pub(crate) unsafe fn prepare(
        &mut self,
        direction: Direction,
        (peer, id): (Rank, u32),
        window: Window,
        memory: NonNull<[u8]>,
    ) -> io::Result<Rma> {
        let access = if direction == Direction::Write { FI_WRITE } else { FI_READ };
        let mut registration = None;
        // SAFETY: the registration is dropped as the result completes.
        let descriptor = unsafe { self.domain.describe(memory, access, &mut registration) }?;
        Ok(Rma {
            peer,
            id,
            direction,
            window,
            memory,
            descriptor,
            done: 0,
            _registration: registration,
        })
    }

    /// Starts the next part of a write or read, or gives it back if the provider is busy.
    pub(crate) fn start_rma(&mut self, rma: Rma, peer: Address) -> io::Result<Option<Rma>> {
        let part = self.longest_part.min(rma.len() - rma.done);
        let refused = self.post(Work::Rma(rma, part), peer)?;
        Ok(if let Some(Work::Rma(rma, _)) = refused { Some(rma) } else { None })
    }

    fn post(&mut self, work: Work, Address(peer): Address) -> io::Result<Option<Work>> {
        let scratch = [MaybeUninit::uninit(); 8];
        let operation = Box::into_raw(Box::new(Operation { scratch, work }));
        // SAFETY: the box stays leaked, as the work's context, until its completion. It is ours again
        // if it was not posted.
        unsafe {
            let result = self.start(&mut (*operation).work, peer, operation.cast());
            if let Ok(true) = result {
                return Ok(None);
            }
            let work = Box::from_raw(operation).work;
            result.map(|_| Some(work))
        }
    }

    /// Says whether the provider has taken the work.
    ///
    /// # Safety
    ///
    /// `context` is the operation that holds `work`.
    unsafe fn start(
        &mut self,
        work: &mut Work,
        peer: u64,
        context: *mut c_void,
    ) -> io::Result<bool> {
        let endpoint = self.domain.endpoint.raw();
        // SAFETY: a frame owns its blocks, and this endpoint has prepared each write and read.
        let (call, result) = unsafe {
            let mut describe = |frame: &mut Frame| {
                let memory = NonNull::from(frame.blocks.as_mut_bytes());
                let descriptor =
                    self.domain.describe(memory, FI_SEND | FI_RECV, &mut frame.registration)?;
                io::Result::Ok((memory.as_ptr().cast::<u8>(), descriptor))
            };
            let messages = &*(*endpoint).msg;
            match work {
                Work::Receive(frame) => {
                    let ((start, local), len) = (describe(frame)?, Frame::CAPACITY * Block::BYTES);
                    ("fi_recv", (messages.recv)(endpoint, start, len, local, peer, context))
                }
                Work::Send(frame, _) => {
                    let ((start, local), len) = (describe(frame)?, frame.len * Block::BYTES);
                    ("fi_send", (messages.send)(endpoint, start, len, local, peer, context))
                }
                Work::Rma(rma, part) => (rma.call(), rma.post(endpoint, *part, peer, context)),
            }
        };
        if result == -FI_EAGAIN { Ok(false) } else { checked(call, result).map(|_| true) }
    }

    /// Lets the provider make progress, adds to `completions`, and says whether anything ended.
    pub(crate) fn poll(&mut self, completions: &mut Vec<Completion>) -> Result<bool, Loss> {
        while self.receives < RECEIVES {
            let receive = Work::Receive(self.frame());
            match self.post(receive, Address(FI_ADDR_UNSPEC)).map_err(Loss::own)? {
                Some(_) => break,
                None => self.receives += 1,
            }
        }
        let queue = self.domain.queue.raw();
        let mut entries = [const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH];
        // SAFETY: there is room for a batch, in the queue's format.
        let result = unsafe { ((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), BATCH) };
        let count = match -result {
            FI_EAGAIN => return Ok(false),
            FI_EAVAIL => return self.take_error().map(|()| true),
            _ => checked("fi_cq_read", result).map_err(Loss::own)?,
        };
        for entry in &entries[..count] {
            // SAFETY: the entry has been written, and ends the operation that is its context.
            let (len, operation) = unsafe {
                let entry = entry.assume_init_ref();
                (entry.len, Box::from_raw(entry.op_context.cast::<Operation>()))
            };
            match operation.work {
                Work::Send(frame, _) => self.recycle(frame),
                Work::Receive(mut frame) => {
                    self.receives -= 1;
                    frame.len = (len / Block::BYTES).min(Frame::CAPACITY);
                    completions.push(Completion::Received(frame));
                }
                Work::Rma(mut rma, part) => {
                    rma.done += part;
                    completions.push(Completion::Rma(rma));
                }
            }
        }
        Ok(true)
    }

    #[cold]
    fn take_error(&mut self) -> Result<(), Loss> {
        let queue = self.domain.queue.raw();
        // SAFETY: all zero is an entry, and the second is room for the fields of later versions.
        // The context is null or an operation, which is left to the provider.
        let (work, code) = unsafe {
            let mut entry: [fi_cq_err_entry; 2] = mem::zeroed();
            let result = ((*(*queue).ops).readerr)(queue, entry.as_mut_ptr(), 0);
            if result == -FI_EAGAIN {
                return Ok(());
            }
            checked("fi_cq_readerr", result).map_err(Loss::own)?;
            (entry[0].op_context.cast::<Operation>().as_ref().map(|it| &it.work), entry[0].err)
        };
        if let Some(Work::Receive(_)) = work {
            self.receives = self.receives.saturating_sub(1);
        }
        loss_of(work, code).map_or(Ok(()), Err)
    }
}

/// What it means for the job that `work` has failed.
fn loss_of(work: Option<&Work>, code: c_int) -> Option<Loss> {
    match work {
        Some(Work::Send(_, peer)) => Some(Loss::of(*peer, failure("fi_send", code))),
        Some(Work::Rma(rma, _)) => Some(Loss::of(rma.peer, failure(rma.call(), code))),
        // It does not name its sender, which is found by its silence.
        Some(Work::Receive(_)) => None,
        // An injected send has no context, so its peer is not known. See `fi_cq(3)`.
        None => Some(Loss::own(failure("fi_inject", code))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_completion_without_a_context_is_a_loss() {
        let loss = loss_of(None, libc::EHOSTUNREACH).unwrap();
        assert_eq!(loss.to_string(), "the network has failed: fi_inject: No route to host");
    }
}
