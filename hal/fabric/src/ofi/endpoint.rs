//! Sends, receives and reads.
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
/// The longest read of [`Settings::plain`].
const PLAIN_READ: usize = 1000;

/// What is left of a read from a peer's window.
pub(crate) struct Read {
    pub(crate) peer: Rank,
    /// Comes back in its completion.
    pub(crate) id: u32,
    window: Window,
    memory: NonNull<[u8]>,
    done: usize,
    registration: Option<Registration>,
}

// SAFETY: the memory is tied to no thread.
unsafe impl Send for Read {}

impl Read {
    /// # Safety
    ///
    /// `memory` stays valid until the read has completed, and no reference covers it.
    pub(crate) unsafe fn new(peer: Rank, id: u32, window: Window, memory: NonNull<[u8]>) -> Self {
        Self { peer, id, window, memory, done: 0, registration: None }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.done == self.memory.len()
    }
}

pub(crate) enum Completion {
    Received(Frame),
    /// A part of a read has landed.
    Read(Read),
}

enum Work {
    Receive(Frame),
    Send(Frame, Rank),
    /// With the length of this part.
    Read(Read, usize),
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
    longest_read: usize,
    /// Last, since the frames' registrations are its children.
    pub(crate) domain: Domain,
}

impl Endpoint {
    pub(crate) fn open(settings: &Settings, ranks: usize) -> io::Result<Self> {
        let domain = Domain::open(settings, ranks)?;
        let longest_read = if settings.plain { PLAIN_READ } else { domain.requirements.longest };
        Ok(Self { spare: Vec::new(), receives: 0, longest_read, domain })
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

    /// Starts the next part of a read, or gives it back if the provider is busy.
    pub(crate) fn read(&mut self, read: Read, from: Address) -> io::Result<Option<Read>> {
        let part = self.longest_read.min(read.memory.len() - read.done);
        let refused = self.post(Work::Read(read, part), from)?;
        Ok(if let Some(Work::Read(read, _)) = refused { Some(read) } else { None })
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
        // SAFETY: a frame owns its blocks, and `Read::new` vouches for a read's memory.
        let (call, result) = unsafe {
            let mut describe = |frame: &mut Frame| {
                let memory = NonNull::from(frame.blocks.as_mut_bytes());
                let descriptor = self.domain.describe(memory, &mut frame.registration)?;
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
                Work::Read(Read { window, memory, done, registration, .. }, part) => {
                    let local = self.domain.describe(*memory, registration)?;
                    let start = memory.as_ptr().cast::<u8>().add(*done);
                    let (from, key) = (window.address.wrapping_add(*done as u64), window.key);
                    let read = (*(*endpoint).rma).read;
                    ("fi_read", read(endpoint, start, *part, local, peer, from, key, context))
                }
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
                Work::Read(mut read, part) => {
                    read.done += part;
                    completions.push(Completion::Read(read));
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
        Some(Work::Read(read, _)) => Some(Loss::of(read.peer, failure("fi_read", code))),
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
