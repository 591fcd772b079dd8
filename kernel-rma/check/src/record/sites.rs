//! Where in the program a call or an access is.

#![expect(unsafe_code, reason = "asks the C library for the loaded files, and compares stacks")]

use std::collections::VecDeque;
use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::Location;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::stack::Stack;
use crate::event::{Event, Site, SiteNumber};
use crate::stream;

/// How many stacks are remembered for one depth.
const STACKS: usize = 16;

/// A site as the running process knows it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Caller {
    /// The return address of an instrumented load or store.
    Code(usize),
    /// The address to which a function with a buffer in its frame has returned.
    Return(usize),
    Line(&'static Location<'static>),
    Stack(Box<[usize]>),
}

impl Caller {
    fn site(&self) -> Site {
        match self {
            Self::Code(address) => Site::Stack(locate(*address).into_iter().collect()),
            Self::Return(address) => Site::Return(locate(*address)),
            Self::Line(location) => Site::Line(location.file().into(), location.line()),
            Self::Stack(frames) => Site::Stack(frames.iter().copied().map_while(locate).collect()),
        }
    }
}

#[derive(Default)]
pub(super) struct Sites {
    numbers: FxHashMap<Caller, SiteNumber>,
    /// The latest stacks, by the place of [`Sites::here`]'s frame.
    stacks: FxHashMap<usize, VecDeque<(Stack, SiteNumber)>>,
}

impl Sites {
    /// The calling thread's stack, and the number of the site that it is at.
    #[inline(never)]
    pub(super) fn here(&mut self, batch: &mut Vec<u8>) -> (&Stack, SiteNumber) {
        let mark = 0u8;
        let depth = std::hint::black_box(&raw const mark).addr();
        let mut known = self.stacks.get(&depth).into_iter().flatten();
        // SAFETY: this function has unwound those stacks, when `mark` had the address that it has now.
        let found = known.position(|(stack, _)| unsafe { stack.is_current() });
        if found.is_none() {
            let stack = Stack::unwind();
            let number = self.number(Caller::Stack(stack.addresses()), batch);
            let known = self.stacks.entry(depth).or_default();
            known.truncate(STACKS - 1);
            known.push_front((stack, number));
        }
        let (stack, number) = &self.stacks[&depth][found.unwrap_or(0)];
        (stack, *number)
    }

    /// The number of a site. A new one is announced in `batch`.
    pub(super) fn number(&mut self, caller: Caller, batch: &mut Vec<u8>) -> SiteNumber {
        let next = self.numbers.len() as SiteNumber;
        *self.numbers.entry(caller).or_insert_with_key(|caller| {
            stream::encode(&Event::Site(caller.site()), batch);
            next
        })
    }
}

/// Whether the code at `address` is in the file that has the recorder.
pub(super) fn is_runtime(address: usize) -> bool {
    static START: LazyLock<Option<u64>> =
        LazyLock::new(|| load_address((locate as *const ()).addr()));
    load_address(address) == *START
}

fn load_address(address: usize) -> Option<u64> {
    find(address).map(|(_, own)| (address as u64).wrapping_sub(own))
}

/// The file that has the code at `address`, and that file's own address for it.
fn locate(address: usize) -> Option<(PathBuf, u64)> {
    let (name, own) = find(address)?;
    // The program itself has no name in the C library's list.
    let path = if name.is_empty() { std::env::current_exe() } else { std::path::absolute(name) };
    Some((path.ok()?, own))
}

/// As [`locate`], with the name that the C library has for the file.
fn find(address: usize) -> Option<(OsString, u64)> {
    type Search = (u64, Option<(OsString, u64)>);
    unsafe extern "C" fn visit(
        file: *mut libc::dl_phdr_info,
        _: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: the C library describes a loaded file, with its name and that many segments, and
        // passes on the pointer to the search.
        let (file, name, segments, (address, found)) = unsafe {
            let file = &*file;
            let segments = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
            (file, CStr::from_ptr(file.dlpi_name), segments, &mut *data.cast::<Search>())
        };
        let own = address.wrapping_sub(file.dlpi_addr as _);
        let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        if loaded.any(|it| own.wrapping_sub(it.p_vaddr as _) < it.p_memsz as _) {
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), own));
        }
        found.is_some().into()
    }
    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` takes its pointer for a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
