//! What the compiler knows about the C library's functions without a header.
//!
//! It gives `__builtin_strlen` and an undeclared `malloc` their real types, and tells the optimiser what calls can do.

use mycc_ir::Effects;

use super::globals::Format;
use super::types::{CONST, FunctionType, Integer, Type, TypeKind, Types};

/// A signature is the result and then the parameters, a letter each: `v`oid, `i`nt, `l`ong, `q` long long, `z` size_t,
/// `p` void *, `k` const void *, `s` char *, `c` const char *, `n` int *, `r` a real and `x` a complex of the precision
/// that the name's suffix gives, `a` a pointer to that real; and `.` for `...`.
#[rustfmt::skip]
fn entry(name: &str) -> Option<(&'static str, Effects)> {
    use Effects::{Any, Leaf, ReadOnly};
    Some(match name {
        "memcpy" | "memmove" | "mempcpy" => ("ppkz", Leaf),
        "memset" => ("ppiz", Leaf),
        "memcmp" | "bcmp" => ("ikkz", ReadOnly),
        "memchr" => ("pkiz", ReadOnly),
        "bzero" => ("vpz", Leaf),
        "bcopy" => ("vkpz", Leaf),
        "strlen" => ("zc", ReadOnly),
        "strnlen" => ("zcz", ReadOnly),
        "strcmp" | "strcasecmp" => ("icc", ReadOnly),
        "strncmp" | "strncasecmp" => ("iccz", ReadOnly),
        "strchr" | "strrchr" | "index" | "rindex" => ("sci", ReadOnly),
        "strstr" | "strpbrk" => ("scc", ReadOnly),
        "strspn" | "strcspn" => ("zcc", ReadOnly),
        "strcpy" | "strcat" | "stpcpy" => ("ssc", Leaf),
        "strncpy" | "strncat" | "stpncpy" => ("sscz", Leaf),
        "strdup" => ("sc", Any),
        "strndup" => ("scz", Any),
        "malloc" | "alloca" => ("pz", Any),
        "calloc" | "aligned_alloc" => ("pzz", Any),
        "realloc" => ("ppz", Any),
        "free" => ("vp", Any),
        "abort" => ("v", Any),
        "exit" | "_exit" | "_Exit" => ("vi", Any),
        "abs" | "ffs" => ("ii", Effects::None),
        "labs" | "imaxabs" => ("ll", Effects::None),
        "llabs" => ("qq", Effects::None),
        "isalnum" | "isalpha" | "isdigit" | "islower" | "isprint" | "ispunct" | "isspace" | "isupper" | "isxdigit"
        | "tolower" | "toupper" => ("ii", ReadOnly),
        "putchar" => ("ii", Any),
        "puts" => ("ic", Any),
        "fputc" | "putc" => ("iip", Any),
        "fputs" => ("icp", Any),
        "fwrite" => ("zkzzp", Any),
        "printf" | "scanf" => ("ic.", Any),
        "fprintf" | "fscanf" => ("ipc.", Any),
        "sprintf" => ("isc.", Any),
        "sscanf" => ("icc.", Any),
        "snprintf" => ("iszc.", Any),
        "dprintf" => ("iic.", Any),
        "vprintf" => ("icp", Any),
        "vfprintf" => ("ipcp", Any),
        "vsprintf" => ("iscp", Any),
        "vsnprintf" => ("iszcp", Any),
        _ => return None,
    })
}

#[rustfmt::skip]
fn mathematical_entry(name: &str) -> Option<(&'static str, Effects)> {
    use Effects::Leaf;
    Some(match name {
        "fabs" | "floor" | "ceil" | "trunc" | "round" => ("rr", Effects::None),
        "copysign" | "fmin" | "fmax" => ("rrr", Effects::None),
        "sqrt" | "cbrt" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "asinh"
        | "acosh" | "atanh" | "exp" | "exp2" | "expm1" | "log" | "log2" | "log10" | "log1p" | "logb" | "rint"
        | "nearbyint" | "erf" | "erfc" | "tgamma" | "lgamma" => ("rr", Leaf),
        "pow" | "atan2" | "fmod" | "hypot" | "remainder" | "fdim" | "nextafter" => ("rrr", Leaf),
        "fma" => ("rrrr", Leaf),
        "ldexp" | "scalbn" => ("rri", Leaf),
        "frexp" => ("rrn", Leaf),
        "modf" => ("rra", Leaf),
        "ilogb" => ("ir", Leaf),
        "lrint" | "lround" => ("lr", Leaf),
        "llrint" | "llround" => ("qr", Leaf),
        "creal" | "cimag" | "cabs" | "carg" => ("rx", Leaf),
        "conj" | "cproj" | "csqrt" | "cexp" | "clog" | "csin" | "ccos" => ("xx", Leaf),
        "cpow" => ("xxx", Leaf),
        _ => return None,
    })
}

/// A mathematical function's name without its `f` or `l`, and the type that the suffix stands for.
pub fn split_precision(name: &str) -> Option<(&str, Type)> {
    let suffixes = [("", Type::DOUBLE), ("f", Type::FLOAT), ("l", Type::LONG_DOUBLE)];
    let mut readings = suffixes.into_iter().filter_map(|(suffix, ty)| Some((name.strip_suffix(suffix)?, ty)));
    readings.find(|(stem, _)| mathematical_entry(stem).is_some())
}

fn lookup(name: &str) -> Option<(&'static str, Effects, Type)> {
    if let Some((signature, effects)) = entry(name) {
        return Some((signature, effects, Type::DOUBLE));
    }
    let (stem, real) = split_precision(name)?;
    mathematical_entry(stem).map(|(signature, effects)| (signature, effects, real))
}

pub fn function_type(types: &mut Types, name: &str) -> Option<Type> {
    let (signature, _, real) = lookup(name)?;
    let mut decode = |letter| {
        let (target, qualifiers) = match letter {
            'v' => return Type::VOID,
            'i' => return Type::INT,
            'l' => return Type::LONG,
            'q' => return Integer::LongLong.ty(),
            'z' => return Type::ULONG,
            'r' => return real,
            'x' => return types.add(TypeKind::Complex(real)),
            'p' => (Type::VOID, 0),
            'k' => (Type::VOID, CONST),
            's' => (Type::CHAR, 0),
            'c' => (Type::CHAR, CONST),
            'n' => (Type::INT, 0),
            _ => (real, 0),
        };
        let target = types.qualified(target, qualifiers);
        types.pointer_to(target)
    };
    let mut parameters: Vec<_> = signature.trim_end_matches('.').chars().map(&mut decode).collect();
    let result = parameters.remove(0);
    Some(types.function(FunctionType { result, parameters, variadic: signature.ends_with('.'), prototyped: true }))
}

pub fn effects(name: &str) -> Effects {
    match name {
        // Each thread's address is fixed, but a call must not move to another thread's code, so these are not pure.
        "__errno_location" | "__ctype_b_loc" | "__ctype_tolower_loc" | "__ctype_toupper_loc" => Effects::ReadOnly,
        _ => lookup(name).map_or(Effects::Any, |(_, effects, _)| effects),
    }
}

pub fn never_returns(name: &str) -> bool {
    matches!(name, "abort" | "exit" | "_exit" | "_Exit")
}

pub fn returns_twice(name: &str) -> bool {
    matches!(name.trim_start_matches('_'), "setjmp" | "sigsetjmp" | "vfork" | "getcontext")
}

pub fn format(name: &str) -> Option<Format> {
    let (signature, _) = entry(name).filter(|(signature, _)| signature.ends_with('.'))?;
    let first_argument = signature.len() - 2;
    Some(Format { scans: name.ends_with("scanf"), string: first_argument - 1, first_argument })
}

pub fn is_known(name: &str) -> bool {
    lookup(name).is_some()
}
