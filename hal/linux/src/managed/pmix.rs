//! A client of PMIx, which Open MPI's `mpirun` and Slurm's `srun --mpi=pmix` serve. Its wire format
//! is private, so the system's library is loaded, when a job needs it.
//!
//! Invariant: the library is never unloaded, and the types here are laid out as in `pmix_common.h`
//! of `libpmix.so.2`, which is PMIx 2 and later.
#![expect(unsafe_code, reason = "loads and calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::RawFd;
use std::{io, mem, ptr};

use kernel_rma_hal::Rank;

use super::pmi::{Pmi, Protocol, from_hex, to_hex};

const LIBRARY: &CStr = c"libpmix.so.2";

const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
/// The scope of a value that every rank can get.
const GLOBAL: u8 = 3;
/// The rank under which facts about the whole job lie.
const WILDCARD: u32 = u32::MAX - 1;

/// `pmix_proc_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    namespace: [c_char; 256],
    rank: u32,
}

/// `pmix_value_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[derive(Clone, Copy)]
#[repr(C)]
union Data {
    flag: bool,
    string: *const c_char,
    uint32: u32,
    /// The size of the largest member, `pmix_envar_t`.
    whole: [usize; 3],
}

/// `pmix_info_t`
#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

struct Client {
    own: Process,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    get:
        unsafe extern "C" fn(&Process, *const c_char, *const Info, usize, &mut *mut Value) -> c_int,
    commit: extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *mut Process, usize) -> c_int,
    describe: extern "C" fn(c_int) -> *const c_char,
}

pub(super) fn connect() -> io::Result<Pmi> {
    let (mut client, init) = load().map_err(|why| {
        io::Error::other(format!(
            "the launcher speaks PMIx, whose library cannot be loaded: {why}. Install it (libpmix2 \
             on Debian), or add the launcher's own lib directory to LD_LIBRARY_PATH"
        ))
    })?;
    let status = init(&mut client.own, ptr::null_mut(), 0);
    client.checked("PMIx_Init", status)?;
    // SAFETY: a value of that kind holds that member.
    let ranks = client.read(WILDCARD, c"pmix.job.size", UINT32, |data| unsafe { data.uint32 })?;
    let rank = Rank(client.own.rank);
    Ok(Pmi::new(client, rank, ranks))
}

/// `PMIx_Init`, which is given no attributes here.
type Init = extern "C" fn(&mut Process, *mut Info, usize) -> c_int;

fn load() -> Result<(Client, Init), String> {
    // SAFETY: the names are C strings, a failed call leaves a message, the library is never unloaded,
    // and each function gets the type that `pmix.h` declares for it.
    unsafe {
        let why = || CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned();
        let found = |at: *mut c_void| if at.is_null() { Err(why()) } else { Ok(at) };
        // Global, since the plug-ins of older versions find the library's names that way.
        let handle = found(libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL))?;
        let find = |name: &CStr| found(libc::dlsym(handle, name.as_ptr()));
        let client = Client {
            own: Process { namespace: [0; 256], rank: 0 },
            put: mem::transmute_copy(&find(c"PMIx_Put")?),
            get: mem::transmute_copy(&find(c"PMIx_Get")?),
            commit: mem::transmute_copy(&find(c"PMIx_Commit")?),
            fence: mem::transmute_copy(&find(c"PMIx_Fence")?),
            finalize: mem::transmute_copy(&find(c"PMIx_Finalize")?),
            abort: mem::transmute_copy(&find(c"PMIx_Abort")?),
            describe: mem::transmute_copy(&find(c"PMIx_Error_string")?),
        };
        Ok((client, mem::transmute_copy(&find(c"PMIx_Init")?)))
    }
}

impl Client {
    fn checked(&self, call: &str, status: c_int) -> io::Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: every status has a text, which lasts.
        let cause = unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        Err(io::Error::other(format!("the process manager has failed {call}: {cause}")))
    }

    /// Gets a value that must be of `kind`, which is a string or a number, and has `copy` read it.
    fn read<T>(&self, rank: u32, key: &CStr, kind: u16, copy: impl Fn(Data) -> T) -> io::Result<T> {
        let (author, mut found) = (Process { rank, ..self.own }, ptr::null_mut());
        // SAFETY: the key is a C string. After a success the value and its string are from `malloc`,
        // and are ours.
        unsafe {
            self.checked(
                "PMIx_Get",
                (self.get)(&author, key.as_ptr(), ptr::null(), 0, &mut found),
            )?;
            let value = found.read();
            let copied = (value.kind == kind).then(|| copy(value.data));
            if value.kind == STRING {
                libc::free(value.data.string.cast_mut().cast());
            }
            libc::free(found.cast());
            copied.ok_or_else(|| io::Error::other(format!("PMIx has another type for {key:?}")))
        }
    }
}

impl Protocol for Client {
    /// The server itself ends a job whose rank leaves without finalising.
    fn descriptor(&self) -> Option<RawFd> {
        None
    }

    fn put(&self, key: &str, value: &[u8]) -> io::Result<()> {
        let (key, digits) = (CString::new(key)?, CString::new(to_hex(value))?);
        let mut value = Value { kind: STRING, data: Data { string: digits.as_ptr() } };
        // SAFETY: both are C strings, which the call copies.
        self.checked("PMIx_Put", unsafe { (self.put)(GLOBAL, key.as_ptr(), &raw mut value) })
    }

    fn get(&self, author: Rank, key: &str) -> io::Result<Vec<u8>> {
        // SAFETY: a value of that kind holds a C string, as `put` has given it.
        let decode = |data: Data| from_hex(unsafe { CStr::from_ptr(data.string) }.to_str().ok()?);
        let value = self.read(author.0, &CString::new(key)?, STRING, decode)?;
        value.ok_or_else(super::exchange::foreign)
    }

    /// It collects the values, since a server may answer a later get from what it has fetched before.
    fn barrier(&self) -> io::Result<()> {
        const COLLECT: &[u8] = b"pmix.collect";
        self.checked("PMIx_Commit", (self.commit)())?;
        let value = Value { kind: BOOL, data: Data { flag: true } };
        let mut info = Info { key: [0; 512], flags: 0, value };
        info.key[..COLLECT.len()].copy_from_slice(COLLECT);
        // SAFETY: no processes mean the whole job, and there is one attribute.
        self.checked("PMIx_Fence", unsafe { (self.fence)(ptr::null(), 0, &raw const info, 1) })
    }

    fn finalize(&self) -> io::Result<()> {
        // SAFETY: there are no attributes.
        self.checked("PMIx_Finalize", unsafe { (self.finalize)(ptr::null(), 0) })
    }

    fn abort(&self, status: u8) -> io::Result<()> {
        let message = c"a rank has failed".as_ptr();
        // SAFETY: the message is a C string, and no processes mean the whole job.
        self.checked("PMIx_Abort", unsafe {
            (self.abort)(status.into(), message, ptr::null_mut(), 0)
        })
    }
}
