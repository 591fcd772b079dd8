//! Error classes and codes, the program's own among them, and their texts.
//!
//! The library's codes are its classes, so a program may compare them directly. The text of a class
//! ends with the call and the cause of its latest error.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicI32;

use super::prelude::*;

/// The standard's classes, by number.
pub(super) const CLASSES: [(&str, &str); 63] = [
    ("MPI_SUCCESS", "no error"),
    ("MPI_ERR_BUFFER", "bad buffer"),
    ("MPI_ERR_COUNT", "bad count"),
    ("MPI_ERR_TYPE", "bad datatype"),
    ("MPI_ERR_TAG", "bad tag"),
    ("MPI_ERR_COMM", "bad communicator"),
    ("MPI_ERR_RANK", "bad rank"),
    ("MPI_ERR_REQUEST", "bad request"),
    ("MPI_ERR_ROOT", "bad root"),
    ("MPI_ERR_GROUP", "bad group"),
    ("MPI_ERR_OP", "bad operation"),
    ("MPI_ERR_TOPOLOGY", "bad topology"),
    ("MPI_ERR_DIMS", "bad dimensions"),
    ("MPI_ERR_ARG", "bad argument"),
    ("MPI_ERR_UNKNOWN", "error of no known kind"),
    ("MPI_ERR_TRUNCATE", "the data does not fit its buffer"),
    ("MPI_ERR_OTHER", "error of no other class"),
    ("MPI_ERR_INTERN", "fault in the library"),
    ("MPI_ERR_PENDING", "the request has not ended"),
    ("MPI_ERR_IN_STATUS", "the statuses hold the errors"),
    ("MPI_ERR_ACCESS", "access refused"),
    ("MPI_ERR_AMODE", "bad access mode"),
    ("MPI_ERR_ASSERT", "bad assertion"),
    ("MPI_ERR_BAD_FILE", "bad file name"),
    ("MPI_ERR_BASE", "bad base address"),
    ("MPI_ERR_CONVERSION", "a conversion function has failed"),
    ("MPI_ERR_DISP", "bad displacement"),
    ("MPI_ERR_DUP_DATAREP", "the data representation exists"),
    ("MPI_ERR_FILE_EXISTS", "the file exists"),
    ("MPI_ERR_FILE_IN_USE", "the file is open"),
    ("MPI_ERR_FILE", "bad file handle"),
    ("MPI_ERR_INFO_KEY", "bad info key"),
    ("MPI_ERR_INFO_NOKEY", "no such info key"),
    ("MPI_ERR_INFO_VALUE", "bad info value"),
    ("MPI_ERR_INFO", "bad info object"),
    ("MPI_ERR_IO", "input or output has failed"),
    ("MPI_ERR_KEYVAL", "bad attribute key"),
    ("MPI_ERR_LOCKTYPE", "bad lock type"),
    ("MPI_ERR_NAME", "no such service name"),
    ("MPI_ERR_NO_MEM", "out of memory"),
    ("MPI_ERR_NOT_SAME", "the ranks disagree on a collective call"),
    ("MPI_ERR_NO_SPACE", "out of space"),
    ("MPI_ERR_NO_SUCH_FILE", "no such file"),
    ("MPI_ERR_PORT", "bad port name"),
    ("MPI_ERR_QUOTA", "over quota"),
    ("MPI_ERR_READ_ONLY", "the file is read-only"),
    ("MPI_ERR_RMA_ATTACH", "the memory cannot be attached"),
    ("MPI_ERR_RMA_CONFLICT", "accesses to a window conflict"),
    ("MPI_ERR_RMA_RANGE", "the access is outside the window"),
    ("MPI_ERR_RMA_SHARED", "the memory cannot be shared"),
    ("MPI_ERR_RMA_SYNC", "the call does not fit the window's epoch"),
    ("MPI_ERR_SERVICE", "bad service name"),
    ("MPI_ERR_SIZE", "bad size"),
    ("MPI_ERR_SPAWN", "processes cannot be started"),
    ("MPI_ERR_UNSUPPORTED_DATAREP", "no such data representation"),
    ("MPI_ERR_UNSUPPORTED_OPERATION", "no such operation"),
    ("MPI_ERR_WIN", "bad window"),
    ("MPI_ERR_RMA_FLAVOR", "the window is of another flavour"),
    ("MPI_ERR_PROC_ABORTED", "a peer has left the job"),
    ("MPI_ERR_VALUE_TOO_LARGE", "the value does not fit its type"),
    ("MPI_ERR_SESSION", "bad session"),
    ("MPI_ERR_ERRHANDLER", "bad error handler"),
    ("MPI_ERR_ABI", "the ABIs differ"),
];

struct Added {
    class: c_int,
    text: Vec<u8>,
}

static ADDED: Lock<BTreeMap<c_int, Added>> = Lock::new(BTreeMap::new());
static LATEST: Lock<BTreeMap<c_int, String>> = Lock::new(BTreeMap::new());
/// What `MPI_LASTUSEDCODE` points to. Relaxed: it changes only under `ADDED`'s lock.
pub(super) static LAST_USED: AtomicI32 = AtomicI32::new(MPI_ERR_LASTCODE);

fn standard(code: c_int) -> Option<(&'static str, &'static str)> {
    CLASSES.get(usize::try_from(code).ok()?).copied()
}

/// The name of a code, for the last words of a job.
pub(super) fn name(code: c_int) -> String {
    standard(code).map_or_else(|| format!("error code {code}"), |(name, _)| name.into())
}

pub(super) fn remember(code: c_int, call: &str, cause: &str) {
    if standard(code).is_some() {
        LATEST.lock().insert(code, format!("; latest in {call}: {cause}"));
    }
}

fn with_added<R>(code: c_int, access: impl FnOnce(&mut Added) -> R) -> Result<R> {
    let found = ADDED.lock().get_mut(&code).map(access);
    found.ok_or_else(|| fail!(MPI_ERR_ARG, "{code} is no error code that the program has added"))
}

fn class_of(code: c_int) -> Result<c_int> {
    if standard(code).is_some() { Ok(code) } else { with_added(code, |added| added.class) }
}

fn text_of(code: c_int) -> Result<Vec<u8>> {
    let Some((name, meaning)) = standard(code) else {
        return with_added(code, |added| added.text.clone());
    };
    let latest = LATEST.lock().get(&code).cloned().unwrap_or_default();
    Ok(format!("{name}: {meaning}{latest}").into_bytes())
}

/// A new code of `class`, or a new class.
fn add(class: Option<c_int>) -> c_int {
    let mut added = ADDED.lock();
    let code = LAST_USED.fetch_add(1, Relaxed) + 1;
    added.insert(code, Added { class: class.unwrap_or(code), text: Vec::new() });
    code
}

calls! {
    anytime fn MPI_Error_class(errorcode: c_int, errorclass: Out<c_int>) {
        errorclass.set(class_of(errorcode)?);
    }
    anytime fn MPI_Error_string(errorcode: c_int, string: Out<c_char>, resultlen: Out<c_int>) {
        resultlen.set(string.set_text(&text_of(errorcode)?, MPI_MAX_ERROR_STRING));
    }
    anytime fn MPI_Add_error_class(errorclass: Out<c_int>) {
        errorclass.set(add(None));
    }
    anytime fn MPI_Add_error_code(errorclass: c_int, errorcode: Out<c_int>) {
        require!(class_of(errorclass)? == errorclass, MPI_ERR_ARG, "{errorclass} is not a class");
        errorcode.set(add(Some(errorclass)));
    }
    anytime fn MPI_Add_error_string(errorcode: c_int, string: In<c_char>) {
        let text = string.text("string")?;
        let fits = text.len() < MPI_MAX_ERROR_STRING as usize;
        require!(fits, MPI_ERR_ARG, "the string does not fit MPI_MAX_ERROR_STRING");
        with_added(errorcode, |added| added.text = text.into())?;
    }
}
