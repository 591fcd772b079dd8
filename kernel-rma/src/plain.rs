//! The types that can travel between nodes as bytes.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Data that any bytes are a valid value of, and that has no hidden padding: numbers, arrays of
/// them, and structs declared with [`plain!`](crate::plain!).
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static> Plain for T {}

/// Declares structs that are [`Plain`], with their fields in the order written.
///
/// ```
/// kernel_rma::plain! {
///     #[derive(Debug, PartialEq)]
///     pub struct Particle { position: [f32; 3], id: u32 }
/// }
/// fn travels<T: kernel_rma::Plain>() {}
/// travels::<Particle>();
/// ```
///
/// A struct with padding, or with a field such as a `bool` or a reference, does not compile. Fill a
/// gap with a field of your own.
///
/// ```compile_fail,E0277
/// kernel_rma::plain! { struct Padded { tag: u8, value: u32 } }
/// ```
///
/// It derives `Clone`, `Copy` and [`zerocopy`]'s `FromBytes`, `IntoBytes` and `Immutable`. A type for
/// which you derive those yourself is `Plain` too.
#[macro_export]
macro_rules! plain {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy)]
        #[derive($crate::zerocopy::FromBytes, $crate::zerocopy::IntoBytes, $crate::zerocopy::Immutable)]
        #[zerocopy(crate = "kernel_rma::zerocopy")]
        #[repr(C)]
        $item
    )*};
}
