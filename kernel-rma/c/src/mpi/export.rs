//! How a function is exported: under both its names, with the checks that all calls share.

/// Exports functions that return an error code.
///
/// ```text
/// fn MPI_Send | MPI_Send_c (buf: Source, count: Count, comm: MPI_Comm) on comm { ... }
/// ```
///
/// - The body runs only between `MPI_Init` and `MPI_Finalize`, unless `anytime` comes before `fn`,
///   and only if no [`Out`](super::pointer::Out) is null. It leaves with `?`.
/// - An error goes to the handler of the object after `on`, or else to that of no object.
/// - With `, fast { ... } else` before the body, that block runs first, with no check before it. If
///   it gives `Some(true)` the call is done; otherwise it has done nothing. The body is then a
///   function apart, so the fast path pays for none of its registers or errors.
/// - A second name is the large-count form, which has the same body and other types:
///
/// | | `Count` | `Displacement` | `Bytes` |
/// |---|---|---|---|
/// | first name | `int` | `int` | `MPI_Aint` |
/// | second name | `MPI_Count` | `MPI_Aint` | `MPI_Count` |
macro_rules! calls {
    () => {};
    (anytime fn $name:ident $parameters:tt $body:block $($rest:tt)*) => {
        calls!(@form [$name] false false $parameters [] [] $body);
        calls!($($rest)*);
    };
    (
        fn $name:ident $(| $large:ident)? ($($parameters:tt)*) $(on $object:ident)?
        $(, fast $fast:block else)? $body:block $($rest:tt)*
    ) => {
        calls!(@form [$name] false true ($($parameters)*) [$($object)?] [$($fast)?] $body);
        calls!(@form [$($large)?] true true ($($parameters)*) [$($object)?] [$($fast)?] $body);
        calls!($($rest)*);
    };
    (@form [] $($unused:tt)*) => {};
    (
        @form [$name:ident] $large:tt $running:tt ($($parameter:ident: $type:ty),* $(,)?)
        $object:tt [$fast:block] $body:block
    ) => {
        function!($name $large ($($parameter: $type),*) -> c_int {
            #[inline(never)]
            extern "C" fn general($($parameter: $type),*) -> c_int {
                calls!(@checked $name $running ($($parameter),*) $object $body)
            }
            match $crate::mpi::export::attempt(#[inline(always)] || $fast) {
                Some(true) => MPI_SUCCESS,
                _ => {
                    core::hint::cold_path();
                    general($($parameter),*)
                }
            }
        });
    };
    (
        @form [$name:ident] $large:tt $running:tt ($($parameter:ident: $type:ty),* $(,)?)
        $object:tt [] $body:block
    ) => {
        function!($name $large ($($parameter: $type),*) -> c_int {
            calls!(@checked $name $running ($($parameter),*) $object $body)
        });
    };
    (@checked $name:ident $running:tt ($($parameter:ident),*) [$($object:ident)?] $body:block) => {
        {
            let outcome = $crate::runtime::calling(&stringify!($name), #[inline(always)] || -> $crate::mpi::error::Result {
                if $running {
                    $crate::mpi::life::check()?;
                }
                $(if $parameter.is_missing() {
                    return Err($crate::mpi::pointer::null(stringify!($parameter)));
                })*
                let () = $body;
                Ok(())
            });
            match outcome {
                Ok(()) => MPI_SUCCESS,
                Err(error) => error.raise(stringify!($name), calls!(@blame $($object)?)),
            }
        }
    };
    (@blame) => { $crate::mpi::errhandler::Blame::NOBODY };
    (@blame $object:ident) => { $object.into() };
}

/// Exports one function as it stands, and lists it for the header.
macro_rules! function {
    ($name:ident $large:tt ($($parameter:ident: $type:ty),*) -> $result:ty $body:block) => {
        #[allow(unsafe_code, reason = "exports a name")]
        #[allow(clippy::useless_conversion, reason = "the other form may need it")]
        mod $name {
            #[allow(unused_imports, reason = "not every body needs its file's names")]
            use super::*;

            function!(@types $large);
            profiled!(extern "C" fn $name($($parameter: $type),*) -> $result $body);

            #[cfg(test)]
            inventory::submit!($crate::mpi::header::Function {
                module: module_path!(),
                name: stringify!($name),
                large: $large,
                result: stringify!($result),
                parameters: &[$((stringify!($parameter), stringify!($type))),*],
            });
        }
    };
    (@types false) => { function!(@types c_int, c_int, MPI_Aint); };
    (@types true) => { function!(@types MPI_Count, MPI_Aint, MPI_Count); };
    (@types $count:ty, $displacement:ty, $bytes:ty) => {
        #[allow(dead_code, reason = "few functions have such a parameter")]
        type Count = $count;
        #[allow(dead_code, reason = "few functions have such a parameter")]
        type Displacement = $displacement;
        #[allow(dead_code, reason = "few functions have such a parameter")]
        type Bytes = $bytes;
    };
}

/// Exports the conversions between a kind of handle and the integer that other languages know it by:
/// under the standard ABI's names, and under the earlier ones. `$table` has the two methods.
macro_rules! conversions {
    ($type:ident in $table:expr; $($to:ident $from:ident),*) => {$(
        function!($to false (handle: $type) -> c_int { $table.to_integer(handle.0) });
        function!($from false (integer: c_int) -> $type { $type($table.to_handle(integer)) });
    )*};
}

/// Gives `?` in a body somewhere to go.
#[inline(always)]
pub(super) fn attempt<R>(body: impl FnOnce() -> R) -> R {
    body()
}
