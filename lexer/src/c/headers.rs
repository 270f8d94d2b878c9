//! The headers that belong to a compiler rather than to the C library, embedded so that nothing is installed.

/// The directory in which they appear to lie.
pub(super) const DIRECTORY: &str = "<mycc>";

pub(super) const PREDEFINED: &str = include_str!("predefined.h");

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_bytes!(concat!("include/", $name)))),*] };
}

const HEADERS: &[(&str, &[u8])] = embedded! {
    "complex.h" "float.h" "iso646.h" "limits.h" "stdalign.h" "stdarg.h" "stdatomic.h" "stdbool.h" "stdckdint.h"
    "stddef.h" "stdnoreturn.h" "tgmath.h"
};

pub(super) fn find(name: &[u8]) -> Option<&'static [u8]> {
    HEADERS.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, text)| text)
}
