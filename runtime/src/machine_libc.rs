//! The source of the emulated machine's C library, which mycc compiles the first time it is needed.

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../libc/", $name)))),*]
    };
}

/// The header that every member includes.
pub const HEADER: &str = include_str!("../libc/internal.h");

/// Each is one member of the archive.
pub const MEMBERS: &[(&str, &str)] = files!(
    "classes.c" "clock.c" "exit.c" "fenv.c" "files.c" "getopt.c" "lock.c" "printf.c" "scanf.c" "signal.c" "sort.c"
    "start.c" "stdlib.c" "streams.c" "strings.c" "thread.c" "threads.c" "wchar.c"
);
