//! Names that C and GNU C give a meaning: attributes, builtins, and what each standard header declares.
//!
//! They live here because the preprocessor answers `__has_attribute` and `__has_builtin`.

/// What an attribute does to the behaviour of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeClass {
    /// The checker acts on it.
    Implemented,
    /// A hint or a request for warnings: a program means the same without it.
    Harmless,
    /// It would change behaviour and is not implemented, so it is refused.
    Unsupported,
    Unknown,
}

/// `__name__` and `name` are one attribute.
pub fn attribute_name(written: &str) -> &str {
    written.strip_circumfix("__", "__").unwrap_or(written)
}

#[rustfmt::skip]
pub fn classify_attribute(written: &str) -> AttributeClass {
    match attribute_name(written) {
        "alias" | "aligned" | "always_inline" | "cleanup" | "common" | "constructor" | "destructor" | "format"
        | "gnu_inline" | "may_alias" | "mode" | "nocommon" | "noinline" | "noipa" | "noreturn" | "_Noreturn" | "packed"
        | "returns_twice" | "transparent_union" | "used" | "vector_size" | "visibility" | "weak"
        | "weakref" => AttributeClass::Implemented,
        "access" | "alloc_align" | "alloc_size" | "artificial" | "assume" | "assume_aligned" | "cdecl" | "cold"
        | "const" | "counted_by" | "deprecated" | "designated_init" | "error" | "externally_visible" | "fallthrough"
        | "fastcall" | "flatten" | "force_align_arg_pointer" | "format_arg" | "gcc_struct" | "hot" | "leaf" | "malloc"
        | "maybe_unused" | "no_icf" | "no_instrument_function" | "no_profile_instrument_function" | "no_reorder"
        | "no_sanitize" | "no_sanitize_address" | "no_sanitize_thread" | "no_sanitize_undefined" | "no_split_stack"
        | "no_stack_protector" | "noclone" | "nodiscard" | "nonnull" | "nonstring" | "noplt" | "nothrow" | "optimize"
        | "pure" | "regparm" | "reproducible" | "retain" | "returns_nonnull" | "sentinel" | "simd" | "stdcall"
        | "sysv_abi" | "target" | "target_clones" | "tls_model" | "unavailable" | "unsequenced" | "unused" | "fd_arg"
        | "fd_arg_read" | "fd_arg_write" | "nocf_check" | "null_terminated_string_arg" | "stack_protect"
        | "strict_flex_array" | "uninitialized" | "warn_if_not_aligned" | "warn_unused_result"
        | "warning" => AttributeClass::Harmless,
        "copy" | "ext_vector_type" | "ifunc" | "interrupt" | "ms_abi" | "ms_struct" | "naked" | "overloadable"
        | "scalar_storage_order" | "section" | "symver" => AttributeClass::Unsupported,
        _ => AttributeClass::Unknown,
    }
}

pub(super) fn has_attribute(written: &str) -> bool {
    matches!(classify_attribute(written), AttributeClass::Implemented | AttributeClass::Harmless)
}

pub(super) fn is_standard_attribute(written: &str) -> bool {
    const STANDARD: &str = "deprecated fallthrough maybe_unused nodiscard noreturn _Noreturn reproducible unsequenced";
    STANDARD.split(' ').any(|known| known == attribute_name(written))
}

/// The builtins that `__has_builtin` admits to, less their `__builtin_`.
const BUILTINS: &str = "add_overflow alloca alloca_with_align assume_aligned bswap16 bswap32 bswap64 choose_expr classify_type clrsb \
    clrsbl clrsbll clz clzl clzll complex constant_p convertvector ctz ctzl ctzll expect expect_with_probability ffs \
    ffsl ffsll fpclassify huge_val huge_valf huge_vall inf inff infl isfinite isinf isinf_sign isnan isnormal memcmp \
    memcpy memmove memset mul_overflow nan nanf nanl object_size offsetof parity parityl parityll popcount popcountl \
    popcountll prefetch shuffle shufflevector signbit strlen sub_overflow trap types_compatible_p unreachable va_arg \
    va_copy va_end va_start";

pub fn has_builtin(name: &str) -> bool {
    name.strip_prefix("__builtin_").is_some_and(|name| BUILTINS.split(' ').any(|known| known == name))
}

/// Everyday names by the header that declares them.
#[rustfmt::skip]
const HEADERS: &[(&str, &str)] = &[
    ("assert.h", "assert"),
    ("complex.h", "cabs carg cexp cimag conj cpow creal csqrt CMPLX"),
    ("ctype.h", "isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit \
        tolower toupper"),
    ("errno.h", "errno EDOM ERANGE EINVAL ENOMEM ENOENT EINTR EAGAIN EEXIST"),
    ("fcntl.h", "open fcntl O_RDONLY O_WRONLY O_RDWR O_CREAT O_TRUNC O_APPEND"),
    ("float.h", "DBL_EPSILON DBL_MAX DBL_MIN FLT_EPSILON FLT_MAX FLT_MIN LDBL_MAX"),
    ("inttypes.h", "PRId32 PRId64 PRIu32 PRIu64 PRIx32 PRIx64 strtoimax strtoumax"),
    ("limits.h", "CHAR_BIT CHAR_MAX CHAR_MIN INT_MAX INT_MIN LLONG_MAX LLONG_MIN LONG_MAX LONG_MIN PATH_MAX SHRT_MAX \
        SHRT_MIN UCHAR_MAX UINT_MAX ULLONG_MAX ULONG_MAX USHRT_MAX"),
    ("locale.h", "setlocale localeconv LC_ALL"),
    ("math.h", "acos asin atan atan2 cbrt ceil cos cosf cosh exp expf fabs fabsf floor fmax fmin fmod frexp hypot \
        isinf isnan ldexp log log10 log2 logf lround modf pow powf round sin sinf sinh sqrt sqrtf tan tanh trunc \
        HUGE_VAL INFINITY M_E M_PI NAN"),
    ("pthread.h", "pthread_create pthread_join pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock pthread_t \
        pthread_mutex_t pthread_cond_t PTHREAD_MUTEX_INITIALIZER"),
    ("setjmp.h", "jmp_buf longjmp setjmp"),
    ("signal.h", "raise signal sigaction sig_atomic_t SIGABRT SIGINT SIGSEGV SIGTERM SIG_DFL SIG_IGN"),
    ("stdalign.h", "alignas alignof"),
    ("stdarg.h", "va_arg va_copy va_end va_list va_start"),
    ("stdatomic.h", "atomic_bool atomic_fetch_add atomic_flag atomic_int atomic_load atomic_long atomic_store"),
    ("stdbool.h", "bool false true"),
    ("stddef.h", "max_align_t NULL offsetof ptrdiff_t size_t wchar_t"),
    ("stdint.h", "int16_t int32_t int64_t int8_t intmax_t intptr_t uint16_t uint32_t uint64_t uint8_t uintmax_t \
        uintptr_t INT32_MAX INT32_MIN INT64_C INT64_MAX INT64_MIN SIZE_MAX UINT16_MAX UINT32_MAX UINT64_C UINT64_MAX \
        UINT8_MAX"),
    ("stdio.h", "fclose feof ferror fflush fgetc fgets fopen fprintf fputc fputs fread fscanf fseek ftell fwrite getc \
        getchar getline perror printf putc putchar puts remove rename rewind scanf setvbuf snprintf sprintf sscanf \
        stderr stdin stdout ungetc vfprintf vprintf vsnprintf vsprintf BUFSIZ EOF FILE SEEK_CUR SEEK_END SEEK_SET"),
    ("stdlib.h", "abort abs aligned_alloc atexit atof atoi atol atoll bsearch calloc exit free getenv labs llabs \
        malloc qsort rand realloc srand strtod strtof strtol strtoll strtoul strtoull system EXIT_FAILURE \
        EXIT_SUCCESS RAND_MAX"),
    ("string.h", "memchr memcmp memcpy memmove memset strcat strchr strcmp strcpy strcspn strdup strerror strlen \
        strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn strstr strtok"),
    ("strings.h", "strcasecmp strncasecmp"),
    ("time.h", "clock clock_gettime clock_t ctime difftime gmtime localtime mktime nanosleep strftime time time_t \
        CLOCKS_PER_SEC"),
    ("unistd.h", "close dup2 fork getopt getpid isatty lseek pid_t pipe read sleep ssize_t unlink usleep write \
        STDERR_FILENO STDIN_FILENO STDOUT_FILENO"),
    ("wchar.h", "wcscmp wcscpy wcslen wint_t wprintf"),
];

pub(super) fn standard_headers() -> impl Iterator<Item = &'static str> {
    HEADERS.iter().map(|&(header, _)| header)
}

pub fn header_declaring(name: &str) -> Option<&'static str> {
    HEADERS.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|&(header, _)| header)
}

/// The candidate that `written` is most plausibly a misspelling of. Of equally good ones, the first.
pub fn closest<'a>(written: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let most_edits = (written.len() / 3).min(3);
    let distance = |candidate: &str| match candidate.eq_ignore_ascii_case(written) {
        true => usize::from(candidate != written).min(most_edits),
        false => strsim::osa_distance(written, candidate),
    };
    let near =
        candidates.filter(|candidate| candidate.len().abs_diff(written.len()) <= most_edits && written.len() < 100);
    let scored = near.map(|candidate| (distance(candidate), candidate)).filter(|&(edits, _)| edits <= most_edits);
    scored.min_by_key(|&(edits, _)| edits).map(|(_, candidate)| candidate)
}
