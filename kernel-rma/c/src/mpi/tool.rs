//! The tool interface. There are no variables, events, sources or categories, so no index, name or
//! handle is valid. Its calls return their errors, and call no error handler.
#![allow(unused_variables, reason = "most arguments describe what does not exist")]

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicUsize;

use super::object::{Objects, kind};
use super::prelude::*;

type MPI_T_cb_safety = c_int;
type MPI_T_source_order = c_int;
type MPI_T_event_cb_function = Address;
type MPI_T_event_dropped_cb_function = Address;
type MPI_T_event_free_cb_function = Address;

/// How often it has been initialised and not finalised. Relaxed: it guards no data.
static USES: AtomicUsize = AtomicUsize::new(0);
static SESSIONS: Objects<(), { kind::TOOL_SESSION }> =
    Objects::new("session", MPI_T_ERR_INVALID_SESSION, MPI_T_PVAR_SESSION_NULL.0);

/// Runs `body` if the interface is initialised.
fn answer(body: impl FnOnce() -> c_int) -> c_int {
    if USES.load(Relaxed) == 0 { MPI_T_ERR_NOT_INITIALIZED } else { body() }
}

fn give<T: Copy>(place: Out<T>, value: T) -> c_int {
    if place.is_missing() {
        return MPI_T_ERR_INVALID;
    }
    place.set(value);
    MPI_SUCCESS
}

fn in_session(session: MPI_T_pvar_session, code: c_int) -> c_int {
    SESSIONS.find(session.0).map_or(MPI_T_ERR_INVALID_SESSION, |_| code)
}

/// To start, stop or reset all of a session's variables is to do nothing.
fn on_all(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle) -> c_int {
    let code =
        if handle == MPI_T_PVAR_ALL_HANDLES { MPI_SUCCESS } else { MPI_T_ERR_INVALID_HANDLE };
    in_session(session, code)
}

function!(MPI_T_init_thread false (required: c_int, provided: Out<c_int>) -> c_int {
    let code = give(provided, required);
    USES.fetch_add((code == MPI_SUCCESS).into(), Relaxed);
    code
});
function!(MPI_T_finalize false () -> c_int {
    let counted = USES.fetch_update(Relaxed, Relaxed, |uses| uses.checked_sub(1));
    counted.map_or(MPI_T_ERR_NOT_INITIALIZED, |_| MPI_SUCCESS)
});

/// Each group of signatures comes after the answer that they share.
macro_rules! answers {
    ($($code:expr => { $($name:ident($($parameter:ident: $type:ty),* $(,)?);)* })*) => {$($(
        function!($name false ($($parameter: $type),*) -> c_int { answer(|| $code) });
    )*)*};
}

answers! {
    give(count, 0) => {
        MPI_T_category_changed(count: Out<c_int>);
        MPI_T_category_get_num(count: Out<c_int>);
        MPI_T_cvar_get_num(count: Out<c_int>);
        MPI_T_event_get_num(count: Out<c_int>);
        MPI_T_pvar_get_num(count: Out<c_int>);
        MPI_T_source_get_num(count: Out<c_int>);
    }
    match SESSIONS.insert(()) {
        Ok(handle) => give(session, MPI_T_pvar_session(handle)),
        Err(_) => MPI_T_ERR_OUT_OF_SESSIONS,
    } => {
        MPI_T_pvar_session_create(session: Out<MPI_T_pvar_session>);
    }
    match !session.is_missing() && SESSIONS.remove(session.get().0).is_ok() {
        true => give(session, MPI_T_PVAR_SESSION_NULL),
        false => MPI_T_ERR_INVALID_SESSION,
    } => {
        MPI_T_pvar_session_free(session: Out<MPI_T_pvar_session>);
    }
    on_all(session, handle) => {
        MPI_T_pvar_reset(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle);
        MPI_T_pvar_start(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle);
        MPI_T_pvar_stop(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle);
    }
    in_session(session, MPI_T_ERR_INVALID_HANDLE) => {
        MPI_T_pvar_handle_free(session: MPI_T_pvar_session, handle: Out<MPI_T_pvar_handle>);
        MPI_T_pvar_read(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: Target);
        MPI_T_pvar_readreset(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: Target);
        MPI_T_pvar_write(session: MPI_T_pvar_session, handle: MPI_T_pvar_handle, buf: Source);
    }
    in_session(session, MPI_T_ERR_INVALID_INDEX) => {
        MPI_T_pvar_handle_alloc(
            session: MPI_T_pvar_session, pvar_index: c_int, obj_handle: Target,
            handle: Out<MPI_T_pvar_handle>, count: Out<c_int>,
        );
    }
    MPI_T_ERR_INVALID_NAME => {
        MPI_T_category_get_index(name: In<c_char>, cat_index: Out<c_int>);
        MPI_T_cvar_get_index(name: In<c_char>, cvar_index: Out<c_int>);
        MPI_T_event_get_index(name: In<c_char>, event_index: Out<c_int>);
        MPI_T_pvar_get_index(name: In<c_char>, var_class: c_int, pvar_index: Out<c_int>);
    }
    MPI_T_ERR_INVALID_INDEX => {
        MPI_T_category_get_categories(cat_index: c_int, len: c_int, indices: Array<c_int>);
        MPI_T_category_get_cvars(cat_index: c_int, len: c_int, indices: Array<c_int>);
        MPI_T_category_get_events(cat_index: c_int, len: c_int, indices: Array<c_int>);
        MPI_T_category_get_info(
            cat_index: c_int, name: Array<c_char>, name_len: Out<c_int>, desc: Array<c_char>,
            desc_len: Out<c_int>, num_cvars: Out<c_int>, num_pvars: Out<c_int>,
            num_categories: Out<c_int>,
        );
        MPI_T_category_get_num_events(cat_index: c_int, num_events: Out<c_int>);
        MPI_T_category_get_pvars(cat_index: c_int, len: c_int, indices: Array<c_int>);
        MPI_T_cvar_get_info(
            cvar_index: c_int, name: Array<c_char>, name_len: Out<c_int>, verbosity: Out<c_int>,
            datatype: Out<MPI_Datatype>, enumtype: Out<MPI_T_enum>, desc: Array<c_char>,
            desc_len: Out<c_int>, bind: Out<c_int>, scope: Out<c_int>,
        );
        MPI_T_cvar_handle_alloc(
            cvar_index: c_int, obj_handle: Target, handle: Out<MPI_T_cvar_handle>, count: Out<c_int>,
        );
        MPI_T_event_get_info(
            event_index: c_int, name: Array<c_char>, name_len: Out<c_int>, verbosity: Out<c_int>,
            datatypes: Array<MPI_Datatype>, displacements: Array<MPI_Aint>, num_elements: Out<c_int>,
            enumtype: Out<MPI_T_enum>, info: Out<MPI_Info>, desc: Array<c_char>, desc_len: Out<c_int>,
            bind: Out<c_int>,
        );
        MPI_T_event_handle_alloc(
            event_index: c_int, obj_handle: Target, info: MPI_Info,
            event_registration: Out<MPI_T_event_registration>,
        );
        MPI_T_pvar_get_info(
            pvar_index: c_int, name: Array<c_char>, name_len: Out<c_int>, verbosity: Out<c_int>,
            var_class: Out<c_int>, datatype: Out<MPI_Datatype>, enumtype: Out<MPI_T_enum>,
            desc: Array<c_char>, desc_len: Out<c_int>, bind: Out<c_int>, readonly: Out<c_int>,
            continuous: Out<c_int>, atomic: Out<c_int>,
        );
        MPI_T_source_get_info(
            source_index: c_int, name: Array<c_char>, name_len: Out<c_int>, desc: Array<c_char>,
            desc_len: Out<c_int>, ordering: Out<MPI_T_source_order>, ticks_per_second: Out<MPI_Count>,
            max_ticks: Out<MPI_Count>, info: Out<MPI_Info>,
        );
        MPI_T_source_get_timestamp(source_index: c_int, timestamp: Out<MPI_Count>);
    }
    MPI_T_ERR_INVALID_HANDLE => {
        MPI_T_cvar_handle_free(handle: Out<MPI_T_cvar_handle>);
        MPI_T_cvar_read(handle: MPI_T_cvar_handle, buf: Target);
        MPI_T_cvar_write(handle: MPI_T_cvar_handle, buf: Source);
        MPI_T_enum_get_info(
            enumtype: MPI_T_enum, num: Out<c_int>, name: Array<c_char>, name_len: Out<c_int>,
        );
        MPI_T_enum_get_item(
            enumtype: MPI_T_enum, index: c_int, value: Out<c_int>, name: Array<c_char>,
            name_len: Out<c_int>,
        );
        MPI_T_event_callback_get_info(
            event_registration: MPI_T_event_registration, cb_safety: MPI_T_cb_safety,
            info_used: Out<MPI_Info>,
        );
        MPI_T_event_callback_set_info(
            event_registration: MPI_T_event_registration, cb_safety: MPI_T_cb_safety, info: MPI_Info,
        );
        MPI_T_event_copy(event_instance: MPI_T_event_instance, buffer: Target);
        MPI_T_event_get_source(event_instance: MPI_T_event_instance, source_index: Out<c_int>);
        MPI_T_event_get_timestamp(
            event_instance: MPI_T_event_instance, event_timestamp: Out<MPI_Count>,
        );
        MPI_T_event_handle_free(
            event_registration: MPI_T_event_registration, user_data: Target,
            free_cb_function: MPI_T_event_free_cb_function,
        );
        MPI_T_event_handle_get_info(
            event_registration: MPI_T_event_registration, info_used: Out<MPI_Info>,
        );
        MPI_T_event_handle_set_info(event_registration: MPI_T_event_registration, info: MPI_Info);
        MPI_T_event_read(event_instance: MPI_T_event_instance, element_index: c_int, buffer: Target);
        MPI_T_event_register_callback(
            event_registration: MPI_T_event_registration, cb_safety: MPI_T_cb_safety, info: MPI_Info,
            user_data: Target, event_cb_function: MPI_T_event_cb_function,
        );
        MPI_T_event_set_dropped_handler(
            event_registration: MPI_T_event_registration,
            dropped_cb_function: MPI_T_event_dropped_cb_function,
        );
    }
}
