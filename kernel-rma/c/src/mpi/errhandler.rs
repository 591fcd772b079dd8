//! Error handlers, and which of them hears of an error.

use super::object::{Handle, Objects, kind};
use super::prelude::*;
use super::{comm, error_code, life};
use crate::runtime;

/// The program's function. Its first parameter leads to the handle of a communicator or a window.
type Function = extern "C" fn(&mut usize, &mut c_int, ...);

pub(super) type MPI_Comm_errhandler_function = Option<Function>;
pub(super) type MPI_Win_errhandler_function = Option<Function>;

/// The kinds of object that have error handlers or attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Communicator,
    Datatype,
    Window,
}

pub(super) struct Custom {
    owner: Owner,
    function: Function,
    handle: Handle,
    /// A Fortran program's handler, which `function` gets as a further argument and calls.
    #[cfg(not(target_os = "none"))]
    fortran: Address,
}

#[derive(Clone)]
pub(super) enum Errhandler {
    Predefined(MPI_Errhandler),
    Custom(Arc<Custom>),
}

static CUSTOM: Objects<Custom, { kind::ERRHANDLER }> =
    Objects::new("error handler", MPI_ERR_ERRHANDLER, MPI_ERRHANDLER_NULL.0);

impl Errhandler {
    pub(super) const FATAL: Self = Self::Predefined(MPI_ERRORS_ARE_FATAL);

    pub(super) fn create(owner: Owner, function: Option<Function>) -> Result<MPI_Errhandler> {
        let function = function.ok_or_else(|| null("the function"))?;
        let custom = Custom {
            owner,
            function,
            handle: Handle::new(),
            #[cfg(not(target_os = "none"))]
            fortran: Address::NULL,
        };
        Self::Custom(Arc::new(custom)).publish()
    }

    fn find(handle: MPI_Errhandler) -> Result<Self> {
        Ok(match handle {
            MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN => Self::Predefined(handle),
            _ => Self::Custom(CUSTOM.get(handle.0)?.clone()),
        })
    }

    /// The handler, if it suits this kind of object.
    pub(super) fn get(handle: MPI_Errhandler, owner: Owner) -> Result<Self> {
        let found = Self::find(handle)?;
        let suits = !matches!(&found, Self::Custom(custom) if custom.owner != owner);
        require!(suits, MPI_ERR_ERRHANDLER, "the error handler is for another kind of object");
        Ok(found)
    }

    /// A handle for the program, which frees it.
    pub(super) fn publish(&self) -> Result<MPI_Errhandler> {
        match self {
            Self::Predefined(handle) => Ok(*handle),
            Self::Custom(custom) => CUSTOM.share(custom, &custom.handle).map(MPI_Errhandler),
        }
    }
}

/// The object whose handler hears of an error.
#[derive(Clone, Copy)]
pub(super) struct Blame {
    handle: usize,
    errhandler: fn(usize) -> Option<Errhandler>,
}

impl Blame {
    pub(super) const NOBODY: Self = Self::new(0, |_| None);

    /// `errhandler` finds the handler from the handle, unless that is bad.
    #[inline]
    pub(super) const fn new(handle: usize, errhandler: fn(usize) -> Option<Errhandler>) -> Self {
        Self { handle, errhandler }
    }

    /// Runs the handler, which may end the job.
    pub(super) fn handle(self, call: &str, mut code: c_int, cause: &str) {
        let find = |blame: Self| Some((blame.handle, (blame.errhandler)(blame.handle)?));
        // The program's handlers end with `MPI_Finalize`.
        let found = find(self).or_else(|| find(comm::of_no_object().into()));
        match found.filter(|_| life::is_running()) {
            Some((mut handle, Errhandler::Custom(custom))) => {
                #[cfg(not(target_os = "none"))]
                (custom.function)(&mut handle, &mut code, custom.fortran.pointer());
                #[cfg(target_os = "none")]
                (custom.function)(&mut handle, &mut code);
            }
            Some((_, Errhandler::Predefined(MPI_ERRORS_RETURN))) => {}
            _ => runtime::abort(call, format_args!("{}: {cause}", error_code::name(code))),
        }
    }

    /// Runs the handler because the program asks for it.
    pub(super) fn call(self, call: &str, code: c_int) {
        self.handle(call, code, "the program has called the error handler");
    }
}

/// `MPI_Comm_create_errhandler` or `MPI_Win_create_errhandler` for the Fortran bindings.
#[cfg(not(target_os = "none"))]
#[expect(unsafe_code, reason = "exports a name")]
#[unsafe(no_mangle)]
extern "C" fn rma_fortran_create_errhandler(
    for_window: bool,
    function: Function,
    fortran: Address,
    errhandler: Out<MPI_Errhandler>,
) -> c_int {
    let (owner, call) = match for_window {
        true => (Owner::Window, "MPI_Win_create_errhandler"),
        false => (Owner::Communicator, "MPI_Comm_create_errhandler"),
    };
    let custom = Arc::new(Custom { owner, function, handle: Handle::new(), fortran });
    super::error::conclude(
        call,
        Errhandler::Custom(custom).publish().map(|new| errhandler.set(new)),
    )
}

calls! {
    anytime fn MPI_Errhandler_free(errhandler: Out<MPI_Errhandler>) {
        if let Errhandler::Custom(custom) = Errhandler::find(errhandler.get())? {
            CUSTOM.unshare(&custom.handle);
        }
        errhandler.set(MPI_ERRHANDLER_NULL);
    }
}

conversions!(MPI_Errhandler in CUSTOM; MPI_Errhandler_toint MPI_Errhandler_fromint, MPI_Errhandler_c2f MPI_Errhandler_f2c);
