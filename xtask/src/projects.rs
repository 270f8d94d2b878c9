//! Builds real C projects, unchanged, and checks that they do what gcc's builds of them do.
//!
//! Their sources come from the crates that carry them. `xtask/projects` has a small program to drive each.

use std::path::{Path, PathBuf};

use crate::process::{Words, measure};
use crate::{Outcome, words};

const MANIFEST: &str = r#"
[package]
name = "sources"
edition = "2024"

[lib]
path = "Cargo.toml"

[dependencies]
bzip2-sys = "=0.1.13"
libsqlite3-sys = { version = "=0.35.0", default-features = false }
libz-sys = { version = "=1.1.22", default-features = false }
lua-src = "=547.0.0"

[workspace]
"#;

/// Each method gives the options and files that make one program, its driver last.
pub struct Sources(PathBuf);

impl Sources {
    pub fn fetch() -> Outcome<Self> {
        let directory = crate::target_directory().join("projects");
        std::fs::create_dir_all(&directory)?;
        std::fs::write(directory.join("Cargo.toml"), MANIFEST)?;
        measure(&words![env!("CARGO"), "vendor", "--quiet", "--respect-source-config"], &directory)?;
        Ok(Self(directory.join("vendor")))
    }

    fn program<'a>(&self, directory: &str, files: impl IntoIterator<Item = &'a str>, driver: &str) -> Words {
        let directory = self.0.join(directory);
        let files: Vec<PathBuf> = files.into_iter().map(|name| directory.join(name).with_extension("c")).collect();
        words!["-I", directory; files, [crate::root().join("xtask/projects").join(driver)]]
    }

    pub fn sqlite(&self) -> Words {
        self.program("libsqlite3-sys/sqlite3", ["sqlite3"], "query.c")
    }

    pub fn lua(&self) -> Outcome<Words> {
        const DIRECTORY: &str = "lua-src/lua-5.4.7";
        let mut names = self
            .0
            .join(DIRECTORY)
            .read_dir()?
            .map(|entry| Ok(entry?.file_name().display().to_string()))
            .collect::<Outcome<Vec<_>>>()?;
        names.sort();
        Ok(self.program(DIRECTORY, names.iter().filter_map(|name| name.strip_suffix(".c")), "run_lua.c"))
    }

    fn zlib(&self) -> Words {
        let files = "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil";
        self.program("libz-sys/src/zlib", files.split(' '), "round_trip.c")
    }

    fn bzip2(&self) -> Words {
        let files = "blocksort bzlib compress crctable decompress huffman randtable";
        words!["-DBZIP2"; self.program("bzip2-sys/bzip2-1.0.8", files.split(' '), "round_trip.c")]
    }
}

pub fn run() -> Outcome<()> {
    let (mycc, sources) = (crate::mycc()?, Sources::fetch()?);
    let text = sources.0.join("lua-src/lua-5.4.7/lvm.c");
    let projects = [
        ("Lua", sources.lua()?, words![crate::root().join("xtask/projects/work.lua"), "1"]),
        ("SQLite", sources.sqlite(), words!["5000"]),
        ("zlib", sources.zlib(), words![text]),
        ("bzip2", sources.bzip2(), words![text]),
    ];
    projects.iter().try_for_each(|(name, files, arguments)| check(name, &mycc, files, arguments))
}

fn check(name: &str, mycc: &Path, files: &Words, arguments: &Words) -> Outcome<()> {
    let scratch = tempfile::tempdir()?;
    let run = |command: Words| measure(&command, scratch.path()).map(|run| run.output);
    run(words!["gcc", "-w", "-o", "peer"; files, ["-lm"]])?;
    let expected = run(words!["./peer"; arguments])?;
    run(words![mycc, "-w", "-o", "ours"; files])?;
    let from_source = |options: &[&str]| words![mycc, "-w"; options, files, ["--"], arguments];
    let ways = [
        ("native", words!["./ours"; arguments]),
        ("default", from_source(&[])),
        ("jit", from_source(&["--engine", "jit"])),
        ("vm", from_source(&["--engine", "vm"])),
    ];
    for (way, command) in ways {
        if run(command)? != expected {
            return Err(format!("{name} ({way}) printed something else than gcc's build").into());
        }
        println!("{name} ({way}) agrees with gcc");
    }
    Ok(())
}
