//! Structs of sizes, which a program starts from their defaults and changes one by one.

/// Declares such a struct, its `new`, and for each `setting = default;` a field and a method that
/// changes it.
macro_rules! settings {
    (
        $(#[$attribute:meta])* pub struct $name:ident;
        $(#[$new:meta])* new;
        $($(#[$doc:meta])* $setting:ident = $default:literal;)*
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name {
            $(pub(crate) $setting: usize,)*
        }

        impl $name {
            $(#[$new])*
            pub const fn new() -> Self {
                Self { $($setting: $default,)* }
            }

            $(
                $(#[$doc])*
                pub const fn $setting(self, $setting: usize) -> Self {
                    Self { $setting, ..self }
                }
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

pub(crate) use settings;
