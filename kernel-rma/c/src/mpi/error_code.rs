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

/// As [`standard`], with the tool interface's codes, which reach no error handler.
fn predefined(code: c_int) -> Option<(&'static str, &'static str)> {
    let index = usize::try_from(code.wide() - MPI_T_ERR_CANNOT_INIT.wide());
    standard(code).or_else(|| TOOL_CLASSES.get(index.ok()?).copied())
}

fn class_of(code: c_int) -> Result<c_int> {
    if predefined(code).is_some() { Ok(code) } else { with_added(code, |added| added.class) }
}

fn text_of(code: c_int) -> Result<Vec<u8>> {
    let Some((name, meaning)) = predefined(code) else {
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

/// Removes a class that has no codes left, or a code, if it has no string.
fn remove(code: c_int, is_class: bool) -> Result {
    let (class, has_text) = with_added(code, |added| (added.class, !added.text.is_empty()))?;
    let noun = if is_class { "class" } else { "code" };
    require!((class == code) == is_class, MPI_ERR_ARG, "{code} is not an error {noun}");
    require!(!has_text, MPI_ERR_ARG, "error {noun} {code} still has a string");
    let mut added = ADDED.lock();
    let has_codes = added.iter().any(|(&other, added)| other != code && added.class == code);
    require!(!has_codes, MPI_ERR_ARG, "error class {code} still has codes");
    added.remove(&code);
    LAST_USED.store(added.keys().next_back().copied().unwrap_or(MPI_ERR_LASTCODE), Relaxed);
    Ok(())
}

calls! {
    anytime fn MPI_Remove_error_class(errorclass: c_int) {
        remove(errorclass, true)?;
    }
    anytime fn MPI_Remove_error_code(errorcode: c_int) {
        remove(errorcode, false)?;
    }
    anytime fn MPI_Remove_error_string(errorcode: c_int) {
        let text = with_added(errorcode, |added| core::mem::take(&mut added.text))?;
        require!(!text.is_empty(), MPI_ERR_ARG, "error code {errorcode} has no string");
    }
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
