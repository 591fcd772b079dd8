//! Functions that a profiler can wrap.

/// Exports each function under its profiling name, which is `P` and its own, and under its own name
/// as a weak alias. A profiler defines the second and calls the first. A leading `"p";` gives another
/// prefix.
///
/// It is used at the top level of a module, which puts alias and function into one object file.
/// Calls from Rust reach the function itself, never a profiler's. With round brackets, `rustfmt`
/// formats what is inside.
#[allow(unused_macros, reason = "not every interface has profiling names")]
macro_rules! profiled {
    ($prefix:literal; $(
        $(#[$attribute:meta])*
        $visibility:vis $(unsafe $(@$never:tt)?)? extern "C" fn $name:ident
        ($($parameters:tt)*) $(-> $result:ty)? $body:block
    )*) => {$(
        $(#[$attribute])*
        #[unsafe(export_name = concat!($prefix, stringify!($name)))]
        $visibility $(unsafe $($never)?)? extern "C" fn $name($($parameters)*) $(-> $result)? $body

        ::core::arch::global_asm!(
            concat!(".weak ", stringify!($name)),
            concat!(".set ", stringify!($name), ", {}"),
            sym $name,
        );
    )*};
    ($($functions:tt)*) => { profiled!("P"; $($functions)*); };
}

#[cfg(test)]
#[expect(unsafe_code, reason = "links to the names that it exports")]
mod tests {
    profiled!(
        extern "C" fn TEST_Double(value: i32) -> i32 {
            2 * value
        }
    );

    unsafe extern "C" {
        #[link_name = "TEST_Double"]
        safe fn public(value: i32) -> i32;
        #[link_name = "PTEST_Double"]
        safe fn profiling(value: i32) -> i32;
    }

    #[test]
    fn both_names_reach_the_function() {
        assert_eq!((public(3), profiling(4)), (6, 8));
    }
}
