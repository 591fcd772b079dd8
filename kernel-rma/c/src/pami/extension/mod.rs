//! Extensions, which are found by name.
//!
//! Invariant: a name is a C string, and no thread uses an extension while another closes it.
#![expect(unsafe_code, reason = "exports names, and reads the program's strings")]

mod progress;
mod torus;

use core::ffi::{CStr, c_char};
use core::ptr;

pub(super) use progress::Background;

use super::status::{Fault, NO_MEMORY, Result, Status, answer, given, require};
use super::{client, kind};
use crate::runtime::Handles;

/// Finds an extension's function.
type Symbols = fn(&[u8]) -> Option<*const ()>;

static OPEN: Handles<Symbols, { kind::EXTENSION }> = Handles::new();

const NOT_OPEN: Fault = Fault::Invalid("the extension is null, closed or no extension");

/// # Safety
///
/// The module's invariant.
unsafe fn text<'a>(name: *const c_char) -> Result<&'a [u8]> {
    require(!name.is_null(), "the name is null")?;
    // SAFETY: it is not null, so by this function's contract it is a C string.
    Ok(unsafe { CStr::from_ptr(name) }.to_bytes())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Extension_open(
    client: usize,
    name: *const c_char,
    extension: Option<&mut usize>,
) -> Status {
    answer("PAMI_Extension_open", || {
        if client != 0 {
            client::find(client)?;
        }
        // SAFETY: PAMI has the program name an extension with a C string.
        let symbols: Symbols = match unsafe { text(name) }? {
            b"EXT_async_progress" => progress::symbol,
            b"EXT_torus_network" => torus::symbol,
            _ => return Err(Fault::Unimplemented("there is no such extension")),
        };
        let extension = given(extension)?;
        OPEN.insert(symbols).map(|handle| *extension = handle).or(Err(NO_MEMORY))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Extension_close(extension: usize) -> Status {
    // SAFETY: PAMI forbids using an extension while it is closed, so nothing borrows its entry.
    answer("PAMI_Extension_close", || unsafe { OPEN.remove(extension) }.map(drop).ok_or(NOT_OPEN))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Extension_symbol(extension: usize, name: *const c_char) -> *const () {
    let mut symbol = ptr::null();
    answer("PAMI_Extension_symbol", || {
        // SAFETY: PAMI has the program name a symbol with a C string.
        let found = OPEN.get(extension).ok_or(NOT_OPEN)?(unsafe { text(name) }?);
        symbol = found.ok_or(Fault::Unimplemented("the extension has no such symbol"))?;
        Ok(())
    });
    symbol
}
