//! A pipe in shared memory, from all ranks to the checker. Writing to it takes no system call.
//!
//! Writers take turns under a lock, and count the bytes that they have written. The reader counts
//! those that it has read, and polls. A writer that finds the ring full waits.
//!
//! Invariant: only the lock's holder touches the bytes that are free, and only the reader the others.

#![expect(unsafe_code, reason = "shares memory between processes")]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;
use std::{hint, ptr, thread};

use memmap2::{MmapOptions, MmapRaw};

/// How many bytes it holds.
pub(crate) const CAPACITY: usize = 1 << 20;
const FILE_BYTES: usize = size_of::<Header>() + CAPACITY;
/// For how long a reader that has caught up, or a writer that finds no room, leaves its core to others.
const PAUSE: Duration = Duration::from_millis(1);
/// How often a writer tries the lock before it lets the holder have its core.
const SPINS: u32 = 100;

/// All zero is an empty ring. The counts wrap.
#[repr(C, align(128))]
struct Header {
    is_locked: AtomicBool,
    /// Whether the job has ended, or the reader has.
    is_closed: AtomicBool,
    written: AtomicUsize,
    read: AtomicUsize,
}

/// One process's mapping of the ring.
#[derive(Debug)]
pub struct Ring(MmapRaw);

impl Ring {
    /// Makes an empty one, and gives the file through which the ranks map it.
    ///
    /// # Errors
    ///
    /// The process has no descriptor or memory left.
    pub fn create() -> io::Result<(Self, File)> {
        // SAFETY: the name ends in a zero byte, and nothing else owns a new descriptor.
        let file = unsafe {
            match libc::memfd_create(c"race checker".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(FILE_BYTES as u64)?;
        Ok((Self::map(file.as_raw_fd())?, file))
    }

    /// Maps the file of [`create`](Self::create).
    pub(crate) fn map(descriptor: i32) -> io::Result<Self> {
        // A wrapper may have given the number to another file.
        let map = MmapOptions::new().map_raw(descriptor)?;
        (map.len() == FILE_BYTES).then_some(Self(map)).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping starts at a page and is longer than a header, for which any bytes that
        // this module stores are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// Calls `copy` with the start of each piece of the `len` bytes from count `from`, with its
    /// distance from the first byte, and with its length.
    fn pieces(&self, from: usize, len: usize, mut copy: impl FnMut(*mut u8, usize, usize)) {
        assert!(len <= CAPACITY);
        let (data, start) =
            (self.0.as_mut_ptr().wrapping_add(size_of::<Header>()), from % CAPACITY);
        let first = len.min(CAPACITY - start);
        copy(data.wrapping_add(start), 0, first);
        copy(data, first, len - first);
    }

    /// Writes `parts` with nothing between them, unless the ring is closed. They must fit into it.
    pub(crate) fn write(&self, parts: [&[u8]; 2]) {
        let Header { is_locked, is_closed, written, read } = self.header();
        let mut spins = 0;
        // Acquire: pairs with the last holder's release. Relaxed: closing publishes nothing to writers.
        while is_locked.swap(true, Acquire) {
            if is_closed.load(Relaxed) {
                return;
            }
            spins += 1;
            if spins < SPINS { hint::spin_loop() } else { give_way(PAUSE / 64) }
        }
        let (mut end, len) = (written.load(Relaxed), parts[0].len() + parts[1].len());
        // Acquire: pairs with the reader's store, which follows its copy.
        let has_room = |end: usize| end.wrapping_sub(read.load(Acquire)) <= CAPACITY - len;
        while !has_room(end) && !is_closed.load(Relaxed) {
            give_way(PAUSE);
        }
        if has_room(end) {
            for part in parts {
                // SAFETY: the pieces lie in the mapping and are free, and `part` has as many bytes.
                self.pieces(end, part.len(), |to, done, len| unsafe {
                    ptr::copy_nonoverlapping(part[done..].as_ptr(), to, len);
                });
                end = end.wrapping_add(part.len());
            }
            // Release: pairs with the reader's load.
            written.store(end, Release);
        }
        is_locked.store(false, Release);
    }

    /// Lets the reader end once it has read all, and keeps writers from waiting for it.
    pub fn close(&self) {
        // Release: pairs with the reader's load, so that it then sees all that was written.
        self.header().is_closed.store(true, Release);
    }

    /// The ring's one reader. Dropping it closes the ring.
    pub fn reader(&self) -> Reader<'_> {
        Reader { ring: self, has_caught_up: false }
    }
}

/// Sleeps in real time. In the simulator, the C library's functions would take virtual time.
fn give_way(time: Duration) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos() as _ };
    // SAFETY: the call only reads `time`.
    unsafe {
        libc::syscall(libc::SYS_nanosleep, &raw const time, ptr::null_mut::<libc::timespec>())
    };
}

/// Reads a [`Ring`] until that is closed and empty.
#[derive(Debug)]
pub struct Reader<'a> {
    ring: &'a Ring,
    has_caught_up: bool,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Header { is_closed, written, read, .. } = self.ring.header();
        loop {
            // Acquire, twice: pairs with `close`, and with the store in `write`.
            let is_over = is_closed.load(Acquire);
            if self.has_caught_up && !is_over {
                thread::sleep(PAUSE);
            }
            let start = read.load(Relaxed);
            let waiting = written.load(Acquire).wrapping_sub(start).min(CAPACITY);
            self.has_caught_up = waiting <= buffer.len();
            if waiting > 0 || is_over {
                let len = waiting.min(buffer.len());
                // SAFETY: the pieces lie in the mapping and are written, and `buffer` has room.
                self.ring.pieces(start, len, |from, done, len| unsafe {
                    ptr::copy_nonoverlapping(from, buffer[done..].as_mut_ptr(), len);
                });
                // Release: pairs with the load in `write`.
                read.store(start.wrapping_add(len), Release);
                return Ok(len);
            }
        }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.ring.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_that_fill_the_ring_many_times_lose_and_mix_nothing() {
        const LEN: usize = 9973;
        let (ring, file) = Ring::create().unwrap();
        let mut all = Vec::new();
        thread::scope(|scope| {
            scope.spawn(|| ring.reader().read_to_end(&mut all).unwrap());
            let writer = |id: u8| {
                let own = Ring::map(file.as_raw_fd()).unwrap();
                scope.spawn(move || (0..200).for_each(|n| own.write([&[n], &[id; LEN - 1]])))
            };
            [0, 1, 2].map(writer).into_iter().for_each(|writer| writer.join().unwrap());
            ring.close();
        });
        let mut next = [0; 3];
        for record in all.chunks(LEN) {
            let id = record[1];
            assert_eq!((record[0], &record[1..]), (next[id as usize], &[id; LEN - 1][..]));
            next[id as usize] += 1;
        }
        assert_eq!(next, [200; 3]);
    }

    #[test]
    fn a_writer_does_not_wait_for_a_reader_that_has_ended() {
        let (ring, _file) = Ring::create().unwrap();
        drop(ring.reader());
        (0..3).for_each(|_| ring.write([&[], &vec![1; CAPACITY / 2]]));
        assert_eq!(ring.reader().read_to_end(&mut Vec::new()).unwrap(), CAPACITY);
    }
}
