//! What running programs call: decimals, editing, text, files and sorting. Never knows the compiler.
//!
//! Every service is a row of [`ENTRIES`]. An entry takes integers and (pointer, length) buffers, keeps no pointer,
//! never calls back and always returns. `ACCEPT` and `STOP RUN` are not here: generated code calls the program's
//! own C library for them. DISPLAY and files use that library's standard streams, and so stay in order with `printf`.
//!
//! The public modules define the descriptions that the compiler passes to the entries.

pub mod calendar;
mod entry;
pub mod file;
pub mod inspect;
pub mod library;
mod lock;
pub mod machine_libc;
mod measure;
pub mod number;
pub mod process;
mod scan;
mod signals;
pub mod sort;
mod stdio;
mod table;
pub mod text;

pub use entry::{Entry, MAX_WORDS, Parameter, address_of, entry};
pub(crate) use process::State;
pub use process::{enable_rollback, mark_failed, publish_files, set_arguments};
pub use signals::salvage_files;
pub use table::ENTRIES;

/// Declares an enum that travels between generated code and the runtime as a small integer.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        /// The variant whose code is 0.
        impl Default for $name {
            fn default() -> Self {
                Self::from_code(0)
            }
        }

        impl $name {
            /// Only the low byte counts.
            #[inline]
            pub fn from_code(code: i64) -> Self {
                const ALL: &[$name] = &[$($name::$variant,)*];
                ALL[usize::from(code as u8).min(ALL.len() - 1)]
            }
        }
    };
}
pub(crate) use coded;
