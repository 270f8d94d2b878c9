//! The shape of an entry point, and how machine words become its Rust arguments.

mod aliasing;

pub(crate) use self::aliasing::BufferLayout;
use crate::ENTRIES;

/// No entry takes more machine words than this, so all of them travel in registers.
pub const MAX_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// One word.
    Integer,
    /// Two words, a pointer and a length, naming bytes that are only read. With length 0 the pointer is ignored.
    Read,
    /// Likewise, for bytes that may be read and written.
    Write,
}

pub type NativeFunction = unsafe extern "C" fn(i64, i64, i64, i64, i64, i64) -> i64;

/// One service. To C it is `int64_t name(int64_t, ...)`, with one argument for each word.
pub struct Entry {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    /// Works on this process's own [`State`](crate::State). Each buffer must be valid for its length. Buffers may
    /// overlap: the entry then reads its inputs as they were at the call. Unused words are ignored.
    pub native: NativeFunction,
}

impl Entry {
    pub fn words(&self) -> usize {
        self.parameters.iter().map(|&parameter| if parameter == Parameter::Integer { 1 } else { 2 }).sum()
    }
}

pub fn entry(name: &str) -> Option<&'static Entry> {
    name.starts_with("mycc_").then(|| ENTRIES.iter().find(|entry| entry.name == name))?
}

pub fn address_of(name: &str) -> Option<usize> {
    entry(name).map(|entry| entry.native as usize)
}

pub(crate) type Words = std::array::IntoIter<i64, MAX_WORDS>;

/// Takes one parameter of the given kind from the words of a call.
macro_rules! argument {
    (Integer, $words:ident) => {
        $words.next().unwrap_or(0)
    };
    ($buffer:ident, $words:ident) => {{
        let (pointer, length) = $crate::entry::buffer($words);
        // SAFETY: the caller of an entry vouches for each buffer, none outlives the call, and `entry_point` has checked
        // that no writable buffer overlaps another.
        unsafe { $crate::entry::slice!($buffer, pointer, length) }
    }};
}

macro_rules! slice {
    (Read, $pointer:ident, $length:ident) => {
        std::slice::from_raw_parts($pointer, $length)
    };
    (Write, $pointer:ident, $length:ident) => {
        std::slice::from_raw_parts_mut($pointer, $length)
    };
}

#[inline(always)]
pub(crate) fn buffer(words: &mut Words) -> (*mut u8, usize) {
    match (words.next(), words.next()) {
        (Some(pointer), Some(length @ 1..)) => (pointer as *mut u8, length as usize),
        _ => (std::ptr::dangling_mut(), 0),
    }
}

/// What an entry's Rust function may return.
pub(crate) trait Answer {
    fn word(self) -> i64;
}

impl Answer for () {
    fn word(self) -> i64 {
        0
    }
}

macro_rules! answers {
    ($($type:ty),*) => {$(
        impl Answer for $type {
            fn word(self) -> i64 {
                self as i64
            }
        }
    )*};
}
answers!(i64, usize, bool, std::cmp::Ordering);

/// Defines an entry's C function. It is the only code that makes slices from a caller's pointers.
macro_rules! entry_point {
    ($name:ident($($kind:ident),*) = $function:path $(, $state:expr)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64) -> i64 {
            const PARAMETERS: &[Parameter] = &[$(Parameter::$kind),*];
            const BUFFERS: $crate::entry::BufferLayout = $crate::entry::BufferLayout::new(PARAMETERS);
            if BUFFERS.has_aliasing([a, b, c, d, e, f]) {
                // SAFETY: the caller vouches for the buffers.
                return unsafe { BUFFERS.call_with_copies($name, [a, b, c, d, e, f]) };
            }
            let _words = &mut [a, b, c, d, e, f].into_iter();
            $function($($state,)? $(argument!($kind, _words)),*).word()
        }
    };
}

/// Declares [`ENTRIES`]. The functions under `stateful` take the process's state as their first argument.
macro_rules! entries {
    (
        pure { $($pure:ident($($pure_kind:ident),*) = $pure_function:path;)* }
        stateful { $($name:ident($($kind:ident),*) = $function:path;)* }
    ) => {
        $($crate::entry::entry_point!($pure($($pure_kind),*) = $pure_function);)*
        $($crate::entry::entry_point!($name($($kind),*) = $function, &mut $crate::process::own_state());)*
        pub static ENTRIES: &[Entry] = &[
            $(Entry { name: stringify!($pure), parameters: &[$(Parameter::$pure_kind),*], native: $pure },)*
            $(Entry { name: stringify!($name), parameters: &[$(Parameter::$kind),*], native: $name },)*
        ];
    };
}

pub(crate) use {argument, entries, entry_point, slice};
