//! The files that hold a job's segment.
//!
//! There is one, unless `ulimit -f` forbids so long a file: the segment then continues from each
//! file into the next. They have no names, so they go away with the last process that has them open
//! or mapped. Their sizes are sealed, so no access to a mapping is past a file's end.
#![expect(unsafe_code, reason = "maps memory that other processes share")]

use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::{io, iter};

use kernel_rma_hal::shared::{Plan, Segment};

use super::size;
use crate::{checked, context};

const SEALS: libc::c_int = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
/// Every rank keeps them all open, and a process usually has 1,024 descriptors.
const MOST_FILES: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Files {
    files: Arc<[File]>,
    /// The length of every file but the last, which may be shorter.
    file_bytes: usize,
    bytes: usize,
}

impl Files {
    /// The longest segment that this process can create.
    pub(super) fn most_bytes() -> usize {
        Self::longest().saturating_mul(MOST_FILES)
    }

    fn longest() -> usize {
        size::file_limit() / size::page() * size::page()
    }

    /// Makes `bytes` of memory, whose pages cost nothing until they are touched.
    pub(crate) fn create(bytes: usize) -> io::Result<Self> {
        if bytes > Self::most_bytes() {
            return Err(io::Error::other(format!(
                "cannot share {bytes} bytes: raise `ulimit -f`, or lower `rma-run --memory`"
            )));
        }
        let file_bytes = Self::longest().min(bytes);
        let create = |start: usize| {
            let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            // SAFETY: the name is a C string, and nothing else owns the new descriptor.
            let file = unsafe {
                File::from_raw_fd(checked(libc::memfd_create(c"kernel-rma".as_ptr(), flags))?)
            };
            file.set_len(file_bytes.min(bytes - start) as u64)?;
            // SAFETY: the call touches no memory.
            checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, SEALS) })?;
            Ok(file)
        };
        let files = (0..bytes).step_by(file_bytes).map(create).collect::<io::Result<_>>();
        let files = files.map_err(context(format!("cannot share {bytes} bytes")))?;
        Ok(Self { files, file_bytes, bytes })
    }

    /// Takes the files that this process has inherited, and keeps them from its children.
    pub(crate) fn inherit(descriptors: &[RawFd]) -> io::Result<Self> {
        let duplicate = |&descriptor: &RawFd| {
            check_seals(descriptor)?;
            // SAFETY: the calls touch no memory, and nothing else owns the new descriptor.
            unsafe {
                checked(libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC))?;
                Ok(File::from_raw_fd(checked(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3))?))
            }
        };
        Self::of(descriptors.iter().map(duplicate).collect::<io::Result<_>>()?)
    }

    /// Opens the files that another process of this user has open.
    pub(crate) fn open(process: u32, descriptors: &[RawFd]) -> io::Result<Self> {
        let open = |descriptor: &RawFd| {
            let path = format!("/proc/{process}/fd/{descriptor}");
            let file = File::options().read(true).write(true).open(&path);
            file.and_then(|file| check_seals(file.as_raw_fd()).map(|()| file))
                .map_err(context(path))
        };
        Self::of(descriptors.iter().map(open).collect::<io::Result<_>>()?)
    }

    fn of(files: Arc<[File]>) -> io::Result<Self> {
        let length = |file: &File| file.metadata()?.len().try_into().map_err(io::Error::other);
        let lengths: Vec<usize> = files.iter().map(length).collect::<io::Result<_>>()?;
        let file_bytes = *lengths.first().ok_or(io::ErrorKind::NotFound)?;
        Ok(Self { files, file_bytes, bytes: lengths.iter().sum() })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn descriptors(&self) -> Vec<RawFd> {
        self.files.iter().map(File::as_raw_fd).collect()
    }

    /// Lets the command's process, and no other, inherit the files.
    pub(crate) fn share_with(&self, command: &mut Command) {
        let files = Arc::clone(&self.files);
        // SAFETY: `fcntl` touches no memory.
        let share = |file: &File| unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        let share_all = move || files.iter().try_for_each(|file| checked(share(file)).map(drop));
        // SAFETY: the closure only makes system calls, which is safe between `fork` and `exec`.
        unsafe { command.pre_exec(share_all) };
    }

    /// Splits a range of the segment by file. Each piece comes with the offset at which its file starts.
    fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (&File, usize, Range<usize>)> {
        let files = self.files.iter().zip((0..).step_by(self.file_bytes));
        let piece =
            move |first: usize| range.start.max(first)..range.end.min(first + self.file_bytes);
        files.map(move |(file, first)| (file, first, piece(first))).filter(|it| !it.2.is_empty())
    }

    /// Maps a range of the segment, so that offset zero would lie at `base`. After an error none of
    /// the range is newly mapped.
    ///
    /// # Safety
    ///
    /// With `MAP_FIXED` among the flags, the caller owns what is mapped there now.
    pub(super) unsafe fn map(
        &self,
        base: usize,
        range: Range<usize>,
        flags: libc::c_int,
    ) -> io::Result<()> {
        for (file, first, piece) in self.pieces(range.clone()) {
            let (at, offset) =
                (ptr::with_exposed_provenance_mut(base + piece.start), piece.start - first);
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_NORESERVE);
            // SAFETY: the kernel replaces a mapping only with `MAP_FIXED`, and then the caller's.
            let start = unsafe {
                libc::mmap(at, piece.len(), access, flags, file.as_raw_fd(), offset as _)
            };
            if start != at {
                let mut error = io::Error::last_os_error();
                if start != libc::MAP_FAILED {
                    // Kernels before 4.17 take `MAP_FIXED_NOREPLACE` for a hint.
                    error = io::ErrorKind::AddrInUse.into();
                    // SAFETY: this call has just mapped it.
                    unsafe { libc::munmap(start, piece.len()) };
                }
                // SAFETY: this call has mapped the earlier pieces, which nobody uses yet.
                unsafe { unmap(base + range.start..base + piece.start) };
                return Err(error);
            }
            // A core dump would fill in every page. Huge pages come where the system allows them.
            for advice in [libc::MADV_DONTDUMP, libc::MADV_HUGEPAGE] {
                // SAFETY: neither advice changes the contents, and a refusal does no harm.
                unsafe { libc::madvise(start, piece.len(), advice) };
            }
        }
        Ok(())
    }

    /// The parts of a range that have pages. The rest reads as zero.
    pub(super) fn filled(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.pieces(range).flat_map(|(file, first, mut left)| {
            let seek = move |from: usize, what| {
                // SAFETY: the call touches no memory, and nothing depends on the file's position.
                let found = unsafe { libc::lseek(file.as_raw_fd(), (from - first) as _, what) };
                usize::try_from(found).ok().map(|found| first + found)
            };
            iter::from_fn(move || {
                let start = seek(left.start, libc::SEEK_DATA).filter(|&start| start < left.end)?;
                left.start = seek(start, libc::SEEK_HOLE)?.min(left.end);
                Some(start..left.start)
            })
        })
    }

    /// Fills `buffer` from the segment's bytes at `offset`.
    pub(super) fn read(&self, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        self.pieces(offset..offset + buffer.len()).try_for_each(|(file, first, piece)| {
            let part = &mut buffer[piece.start - offset..piece.end - offset];
            file.read_exact_at(part, (piece.start - first) as u64)
        })
    }
}

fn check_seals(descriptor: RawFd) -> io::Result<()> {
    // SAFETY: the call only asks about the descriptor, whatever it is.
    let seals = checked(unsafe { libc::fcntl(descriptor, libc::F_GET_SEALS) })?;
    if seals & SEALS == SEALS { Ok(()) } else { Err(io::Error::other("it is not a job's memory")) }
}

/// # Safety
///
/// The caller owns what is mapped at these addresses, and nothing uses it again.
pub(super) unsafe fn unmap(addresses: Range<usize>) {
    if !addresses.is_empty() {
        // SAFETY: nothing uses the pages again, as the caller promises.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(addresses.start), addresses.len()) };
    }
}

/// Sets `bytes` of addresses aside, wherever the kernel likes.
pub(super) fn reserve(bytes: usize) -> io::Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the kernel picks addresses that are free.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        Err(io::Error::last_os_error())
    } else {
        Ok(start.expose_provenance())
    }
}

/// The segment's header and the nodes' records, mapped without the arenas.
#[derive(Debug)]
pub(crate) struct Head {
    addresses: Range<usize>,
    /// No node joins through it, and no copy of it outlives the mapping.
    segment: Segment,
}

impl Head {
    /// Lays a segment out in new files.
    pub(crate) fn format(files: &Files, plan: Plan) -> io::Result<Self> {
        let records = plan.arena(0).map_or(files.bytes, |arena| arena.start);
        // SAFETY: the files are new, and the records stay mapped while the `Head` lives.
        Self::map(files, records, |memory| unsafe { Segment::format(memory, plan) })
    }

    /// What the segment in `files` was made for.
    pub(super) fn plan(files: &Files) -> io::Result<Plan> {
        // SAFETY: the launcher is trusted, and only the header is read, while it is mapped.
        let head = Self::map(files, size::page(), |memory| unsafe { Segment::attach(memory) })?;
        Ok(*head.segment.plan())
    }

    fn map(
        files: &Files,
        bytes: usize,
        open: impl FnOnce(NonNull<[u8]>) -> Result<Segment, kernel_rma_hal::OpenError>,
    ) -> io::Result<Self> {
        let base = reserve(bytes).map_err(context(format!("cannot map {bytes} bytes")))?;
        // SAFETY: the addresses have just been reserved.
        unsafe { files.map(base, 0..bytes, libc::MAP_SHARED | libc::MAP_FIXED) }?;
        let segment = open(slice_at(base..base + files.bytes));
        // SAFETY: without a segment nothing uses the mapping.
        let segment = segment.inspect_err(|_| unsafe { unmap(base..base + bytes) });
        Ok(Self { addresses: base..base + bytes, segment: segment.map_err(io::Error::other)? })
    }

    pub(crate) fn segment(&self) -> &Segment {
        &self.segment
    }
}

impl Drop for Head {
    fn drop(&mut self) {
        // SAFETY: the segment, which alone uses the mapping, ends here.
        unsafe { unmap(self.addresses.clone()) };
    }
}

pub(super) fn slice_at(addresses: Range<usize>) -> NonNull<[u8]> {
    let start = NonNull::new(ptr::with_exposed_provenance_mut(addresses.start));
    NonNull::slice_from_raw_parts(
        start.expect("nothing is mapped at address zero"),
        addresses.len(),
    )
}
