//! What the command line says about how to read C.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `-I`
    pub include_dirs: Vec<PathBuf>,
    /// `-iquote`
    pub quote_dirs: Vec<PathBuf>,
    /// `-isystem`
    pub system_dirs: Vec<PathBuf>,
    /// `-idirafter`
    pub after_dirs: Vec<PathBuf>,
    /// `-include`
    pub forced_includes: Vec<PathBuf>,
    /// `-D` and `-U`, in the order given.
    pub macros: Vec<MacroOption>,
    /// `-nostdinc`
    pub no_standard_includes: bool,
    pub standard: Standard,
    /// `-std=c17` rather than `-std=gnu17`: trigraphs are read, and `asm`, `typeof` and `linux` are ordinary names.
    pub strict: bool,
    /// `-pedantic-errors`: every broken constraint is an error, and so are some extensions.
    pub pedantic_errors: bool,
    /// `-fpermissive`: broken constraints that old programs get away with are warnings, even in a modern one.
    pub permissive: bool,
    /// The result may be linked with code that passes vectors of 32 bytes or more in AVX registers.
    pub meets_avx_code: bool,
    /// `-frounding-math` and `-fsignaling-nans`: as if under `#pragma STDC FENV_ACCESS ON`.
    pub accesses_float_environment: bool,
    /// `-g`
    pub describes_variables: bool,
    /// `-fno-common`
    pub no_common: bool,
    /// `-funsigned-char`
    pub unsigned_char: bool,
    /// `-fshort-enums`
    pub short_enums: bool,
    /// `-fgnu89-inline`
    pub gnu89_inline: bool,
    /// `-fvisibility=hidden`
    pub hidden_by_default: bool,
    /// `-fno-builtin` and `-ffreestanding`: a function named as in the C library may be something else.
    pub no_builtins: bool,
    /// `-P`: `-E` writes no line markers.
    pub no_line_markers: bool,
    /// `-dM`: `-E` writes the macros instead of the text.
    pub list_macros: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// `NAME`, `NAME=BODY` or `NAME(PARAMETERS)=BODY`.
    Define(String),
    Undefine(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standard {
    C89,
    C99,
    C11,
    #[default]
    C17,
    C23,
}

impl Options {
    /// Applies an option of one word, such as `-std=c11` or `-funsigned-char`. False if it is not about C.
    pub fn accept_flag(&mut self, flag: &str) -> bool {
        match flag {
            "-ansi" => return self.select_standard("c89"),
            "-nostdinc" => self.no_standard_includes = true,
            "-pedantic-errors" => self.pedantic_errors = true,
            "-fpermissive" | "-Wno-error=incompatible-pointer-types" | "-Wno-incompatible-pointer-types" => {
                self.permissive = true
            }
            "-Wno-error=int-conversion" | "-Wno-int-conversion" => self.permissive = true,
            "-fcommon" | "-fno-common" => self.no_common = flag == "-fno-common",
            "-funsigned-char" | "-fno-signed-char" => self.unsigned_char = true,
            "-fsigned-char" | "-fno-unsigned-char" => self.unsigned_char = false,
            "-fshort-enums" | "-fno-short-enums" => self.short_enums = flag == "-fshort-enums",
            "-fgnu89-inline" | "-fno-gnu89-inline" => self.gnu89_inline = flag == "-fgnu89-inline",
            "-fvisibility=hidden" | "-fvisibility=internal" => self.hidden_by_default = true,
            "-fvisibility=default" => self.hidden_by_default = false,
            "-fno-builtin" | "-ffreestanding" => self.no_builtins = true,
            "-frounding-math" | "-fsignaling-nans" => self.accesses_float_environment = true,
            "-fno-rounding-math" => self.accesses_float_environment = false,
            "-P" => self.no_line_markers = true,
            "-dM" => self.list_macros = true,
            _ if flag.starts_with("-fno-builtin-") => self.no_builtins = true,
            _ => return flag.strip_prefix("-std=").is_some_and(|name| self.select_standard(name)),
        }
        true
    }

    fn select_standard(&mut self, name: &str) -> bool {
        let Some(year) = ["gnu", "c", "iso9899:"].iter().find_map(|dialect| name.strip_prefix(dialect)) else {
            return false;
        };
        self.standard = match year {
            "89" | "90" | "1990" | "199409" => Standard::C89,
            "99" | "9x" | "1999" => Standard::C99,
            "11" | "1x" | "2011" => Standard::C11,
            "17" | "18" | "2017" | "2018" => Standard::C17,
            "23" | "2x" | "2024" => Standard::C23,
            _ => return false,
        };
        self.strict = !name.starts_with("gnu");
        true
    }

    /// Where the system's headers are, in the order searched.
    pub(super) fn system_directories(&self) -> impl Iterator<Item = &Path> {
        const STANDARD: [&str; 4] =
            [super::headers::DIRECTORY, "/usr/local/include", "/usr/include/x86_64-linux-gnu", "/usr/include"];
        let standard = STANDARD.iter().filter(|_| !self.no_standard_includes).map(Path::new);
        self.system_dirs
            .iter()
            .map(PathBuf::as_path)
            .chain(standard)
            .chain(self.after_dirs.iter().map(PathBuf::as_path))
    }

    pub fn is_system_header(&self, path: &Path) -> bool {
        self.system_directories().any(|directory| path.starts_with(directory))
    }

    /// Whether `inline` means what it did in GNU C89 rather than in C99.
    pub fn has_gnu_inline(&self) -> bool {
        self.gnu89_inline || self.standard == Standard::C89
    }
}
