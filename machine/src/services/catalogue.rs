//! The functions of the host's C library that guests may call, each with what its arguments are.
//!
//! | Word | Argument | Result |
//! |---|---|---|
//! | `int` `long` | any integer | an integer of that width |
//! | `real` `complex` | a number; the names also stand for their `f` and `l` versions | the same |
//! | `float` `double` `extended` | a number | the same |
//! | `text` `wide` | a string; with `?`, or null | the host's own string, which is copied |
//! | `text:N` `wide:N` | a string of which argument N says how much is read at most | |
//! | `in:SIZE` `out:SIZE` | a buffer; SIZE is a product of numbers and arguments (`@N`); with `?`, or null | |
//! | `end` | where to put a pointer into the first argument, or null | |
//! | `pointer` | | a pointer into an argument, or null |
//! | `stream` `descriptor` | a `FILE *`, a file descriptor | |
//! | `time` `time!` | a `struct tm` that is read, or also written | |
//!
//! Soundness rests on this table: a function must follow no pointer beyond what its line says.

/// The library member, the signature, and the names that have it.
const CATALOGUE: &[(&str, &str, &str)] = &[
    ("math", "real real", "acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1"),
    ("math", "real real", "log log10 log1p log2 logb cbrt fabs sqrt erf erfc lgamma tgamma j0 j1 y0 y1"),
    ("math", "real real", "ceil floor nearbyint rint round roundeven trunc significand"),
    ("math", "real real real", "atan2 hypot pow fmod remainder drem copysign nextafter fdim fmax fmin"),
    ("math", "real real real real", "fma"),
    ("math", "real real int", "ldexp scalbn scalbln"),
    ("math", "real int real", "jn yn"),
    ("math", "real real extended", "nexttoward"),
    ("math", "real real out:4", "frexp"),
    ("math", "real real real out:4", "remquo"),
    ("math", "real real out:real", "modf"),
    ("math", "void real out:real out:real", "sincos"),
    ("math", "real text", "nan"),
    ("math", "int real", "ilogb isinf isnan finite __isinf __isnan __finite __fpclassify __signbit __issignaling"),
    ("math", "long real", "lrint llrint lround llround"),
    ("complex", "real complex", "cabs carg creal cimag"),
    ("complex", "complex complex", "cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh"),
    ("complex", "complex complex", "cexp clog csqrt conj cproj"),
    ("complex", "complex complex complex", "cpow"),
    ("number", "long text end int", "strtol strtoul strtoll strtoull strtoimax strtoumax"),
    ("number", "long wide end int", "wcstol wcstoul wcstoll wcstoull wcstoimax wcstoumax"),
    ("number", "float text end", "strtof"),
    ("number", "double text end", "strtod"),
    ("number", "extended text end", "strtold"),
    ("number", "float wide end", "wcstof"),
    ("number", "double wide end", "wcstod"),
    ("number", "extended wide end", "wcstold"),
    ("number", "int text", "atoi"),
    ("number", "long text", "atol atoll"),
    ("number", "double text", "atof"),
    ("number", "int int", "abs ffs ffsl ffsll"),
    ("number", "long int", "labs llabs imaxabs"),
    ("random", "int", "rand"),
    ("random", "long", "random lrand48 mrand48"),
    ("random", "double", "drand48"),
    ("random", "void int", "srand srandom srand48"),
    ("random", "int out:4", "rand_r"),
    ("text", "int text text", "strcmp strcoll strcasecmp strverscmp"),
    ("text", "int text:2 text:2 int", "strncmp strncasecmp"),
    ("text", "long text text", "strspn strcspn"),
    ("text", "pointer text int", "strchr strrchr strchrnul index rindex"),
    ("text", "pointer text text", "strstr strcasestr strpbrk"),
    ("text", "pointer in:@2 int int", "memrchr"),
    ("text", "pointer in:@1 int in:@3 int", "memmem"),
    ("text", "long out:@2 text int", "strxfrm"),
    ("text", "text int", "strerror strsignal"),
    ("ctype", "int int", "toascii isascii towlower towupper btowc wctob wcwidth"),
    ("ctype", "int int", "iswalnum iswalpha iswblank iswcntrl iswdigit iswgraph iswlower iswprint iswpunct"),
    ("ctype", "int int", "iswspace iswupper iswxdigit"),
    ("ctype", "text int text?", "setlocale"),
    ("ctype", "long", "__ctype_get_mb_cur_max"),
    ("wide", "long wide", "wcslen"),
    ("wide", "int wide wide", "wcscmp wcscoll wcscasecmp"),
    ("wide", "int wide:2 wide:2 int", "wcsncmp wcsncasecmp"),
    ("wide", "long wide wide", "wcsspn wcscspn"),
    ("wide", "pointer wide int", "wcschr wcsrchr"),
    ("wide", "pointer wide wide", "wcsstr wcspbrk"),
    ("wide", "pointer out:@2*4 wide:2 int", "wcsncpy"),
    ("wide", "pointer out:@2*4 in:@2*4 int", "wmemcpy wmemmove"),
    ("wide", "pointer out:@2*4 int int", "wmemset"),
    ("wide", "pointer in:@2*4 int int", "wmemchr"),
    ("wide", "int in:@2*4 in:@2*4 int", "wmemcmp"),
    ("wide", "long out?:@2*4 wide int", "wcsxfrm"),
    ("wide", "long out?:@2*4 text int", "mbstowcs"),
    ("wide", "long out?:@2 wide int", "wcstombs"),
    ("wide", "int text?:1 int", "mblen"),
    ("wide", "int out?:4 text?:2 int", "mbtowc"),
    ("wide", "int out?:6 int", "wctomb"),
    ("stdio", "int stream", "fgetc getc feof ferror fileno fgetwc getwc"),
    ("stdio", "int int stream", "fputc putc ungetc fputwc putwc ungetwc"),
    ("stdio", "int text stream", "fputs"),
    ("stdio", "int wide stream", "fputws"),
    ("stdio", "pointer out:@1 int stream", "fgets"),
    ("stdio", "pointer out:@1*4 int stream", "fgetws"),
    ("stdio", "long out:@1*@2 int int stream", "fread"),
    ("stdio", "long in:@1*@2 int int stream", "fwrite"),
    ("stdio", "int stream int int", "fseek fseeko fseeko64"),
    ("stdio", "int stream int", "fwide"),
    ("stdio", "long stream", "ftell ftello ftello64"),
    ("stdio", "void stream", "rewind clearerr"),
    ("stdio", "void text?", "perror"),
    ("stdio", "int text", "remove"),
    ("stdio", "int text text", "rename"),
    ("stdio", "pointer out:20", "tmpnam_r"),
    ("stdio", "int descriptor", "isatty"),
    ("system", "text text", "getenv secure_getenv"),
    ("system", "int text text int", "setenv"),
    ("system", "int text", "unsetenv"),
    ("system", "int text?", "system"),
    ("system", "pointer text out:4096", "__mycc_realpath"),
    ("time", "long out?:8", "time"),
    ("time", "long", "clock"),
    ("time", "void", "tzset"),
    ("time", "double int int", "difftime"),
    ("time", "long time!", "mktime timegm"),
    ("time", "pointer in:8 time!", "localtime_r gmtime_r"),
    ("time", "long out:@1 int text time", "strftime"),
    ("time", "long out:@1*4 int wide time", "wcsftime"),
    ("time", "pointer text text time!", "strptime"),
];

pub struct Listed<'a> {
    pub member: &'static str,
    /// The result, then the arguments.
    pub signature: &'static str,
    /// What `real` stands for.
    pub real: &'static str,
    pub host_name: &'a str,
    /// Private if it has a `long double`, which on the machine is not RV64's.
    pub name: &'a str,
}

pub fn for_each(mut visit: impl FnMut(&Listed)) {
    const PRIVATE: &str = "__mycc_";
    let mut buffer = String::from(PRIVATE);
    for &(member, signature, names) in CATALOGUE {
        let is_family = signature.contains("real") || signature.contains("complex");
        let has_extended = signature.contains("extended");
        let versions = [("", "double"), ("f", "float"), ("l", "extended")];
        for &(suffix, real) in &versions[..if is_family { 3 } else { 1 }] {
            for stem in names.split(' ') {
                buffer.truncate(PRIVATE.len());
                buffer.extend([stem, suffix]);
                let name = &buffer[if has_extended || suffix == "l" { 0 } else { PRIVATE.len() }..];
                let host_name = name.trim_start_matches(PRIVATE);
                visit(&Listed { member, signature, real, host_name, name });
            }
        }
    }
}

/// Turns the first listed function whose name is wanted into something else.
pub fn find<T>(is_wanted: impl Fn(&str) -> bool, convert: impl Fn(&Listed) -> T) -> Option<T> {
    let mut found = None;
    for_each(|listed| {
        if found.is_none() && is_wanted(listed.name) {
            found = Some(convert(listed));
        }
    });
    found
}
