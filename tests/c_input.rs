//! C source as it really arrives: saved by any editor, generated at great length, past a limit, or mangled.

use std::path::Path;
use std::process::{Command, Output};

use mycc_sema::c::{self, Options};
use mycc_source::{Colour, Diagnostics, SourceMap, Span};

/// Runs mycc in a new directory that holds `files`.
fn mycc(files: &[(&str, &[u8])], arguments: &[&str]) -> (Output, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    (Command::new(env!("CARGO_BIN_EXE_mycc")).args(arguments).current_dir(&directory).output().unwrap(), directory)
}

#[track_caller]
fn prints(source: impl AsRef<[u8]>, options: &[&str]) -> Vec<u8> {
    let (output, _) = mycc(&[("t.c", source.as_ref())], &[options, &["t.c"]].concat());
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
fn is_refused(source: impl AsRef<[u8]>, options: &[&str], reason: &str) {
    let (output, _) = mycc(&[("t.c", source.as_ref())], &[&["check", "t.c"], options].concat());
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && errors.contains(reason) && errors.len() < 2000, "{errors}");
}

fn printing(statements: &str) -> String {
    format!(
        "int printf(const char *, ...);\nvolatile int x = 1;\nint main(void) {{ int n = 0; {statements} printf(\"%d\", n); }}\n"
    )
}

#[test]
fn files_as_editors_save_them() {
    let clean = "#include <stdio.h>\n#define TEXT \"a\\\nb\" \\\n  \"c\"\n// note\nint main(void) {\n  printf(TEXT \"%d\", __LINE__);\n}\n";
    let saved = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("{clean}\x1a"),
        format!("{}\x1a\r\n", clean.trim_end()),
        format!("{clean}// no final line end"),
        clean.replace(' ', "\t").replace("//", "\x0c//"),
        clean.replace("\" \\\n", "\" \\  \n"),
    ];
    for source in saved {
        assert_eq!(prints(&source, &[]), b"abc7", "{source:?}");
    }
}

#[test]
fn text_that_is_not_utf8_keeps_its_bytes() {
    let source = b"int puts(const char *); /* caf\xe9 */\n#define S(x) #x\nint main(void) { puts(\"\xe9\x93\xfa\" S(\"\xff\")); } // \x96\x7b\n";
    assert_eq!(prints(source, &[]), b"\xe9\x93\xfa\"\xff\"\n");
}

#[test]
fn utf16_is_named() {
    for source in ["\u{feff}int x;", "int x;"] {
        is_refused(source.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[], "UTF-16");
        is_refused(source.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &[], "UTF-16");
    }
}

#[test]
fn long_flat_input_works() {
    assert_eq!(prints(printing(&format!("int y = x; n = y{};", " + y".repeat(49_999))), &[]), b"50000");
    let chain: String = (2..10_000).map(|case| format!("else if (y == {case}) n = -{case};\n")).collect();
    assert_eq!(prints(printing(&format!("int y = x * 9999; if (!y) n = 1; {chain}")), &[]), b"-9999");
    assert_eq!(prints(printing(&format!("n = {}x{};", "(1 + ".repeat(5000), ")".repeat(5000))), &[]), b"5001");
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let doubling: String = (0..40).map(|level| format!("#define m{} m{level} m{level}\n", level + 1)).collect();
    is_refused(format!("int x = {};", nested("(", ")")), &[], "nest at most");
    is_refused(format!("#if {}\n#endif", nested("(", ")")), &[], "nest at most");
    is_refused(format!("#define f(x) x\nint x = {};", nested("f(", ")")), &[], "at most");
    is_refused(format!("int {}p;", "*".repeat(100_000)), &[], "nest at most");
    is_refused(doubling + "m40", &[], "may expand to at most");
    is_refused(
        format!("#define c(x) x ## x\n#define d(x) c(x)\n{}a{}", "d(".repeat(40), ")".repeat(40)),
        &[],
        "a token of at most",
    );
    is_refused("#include \"t.c\"\n", &[], "nest at most");
    is_refused("char a[1L << 60];", &[], "too large");
    is_refused("void f(void) { char a[1L << 60] = { 0 }; }", &[], "too large");
    is_refused("int a[1L << 40][1L << 40];", &[], "too large");
    is_refused("char a[] = { [1L << 40] = 1 };", &[], "too large");
    let huge = "struct B { char a[(1L << 32) + 128]; };";
    is_refused(format!("{huge} void f(struct B); void g(struct B *p) {{ f(*p); }}"), &[], "at most 64 MiB");
    is_refused(format!("{huge} int f(struct B b, long double x) {{ return x; }}"), &[], "at most 64 MiB");
    is_refused("char a[1 << 30] = { [0 ... (1 << 30) - 1] = 1 };", &[], "at most");
}

#[test]
fn types_that_double_at_each_level_are_no_burden() {
    let levels = |declare: fn(u32, u32) -> String| (1..60).map(|level| declare(level, level - 1)).collect::<String>();
    let unions = levels(|this, inner| format!("union u{this} {{ union u{inner} a, b; }};"));
    let functions =
        levels(|this, inner| format!("typedef void a{this}(a{inner} *, a{inner} *), b{this}(b{inner} *, b{inner} *);"));
    prints(format!("union u0 {{ int a; }}; {unions} void f(union u59 u) {{}}"), &["-fsyntax-only"]);
    prints(format!("typedef void a0(int), b0(int); {functions} a59 f; b59 f;"), &["-fsyntax-only"]);
}

#[test]
fn options_change_the_language() {
    let source =
        printing("n = (char)-1 + sizeof(enum { A }) * 1000 + TWICE(2) * 10000;\n#ifdef GONE\n#error\n#endif\n");
    assert_eq!(prints(&source, &["-DTWICE(x)=2*x", "-DGONE", "-UGONE"]), b"43999");
    assert_eq!(prints(&source, &["-D", "TWICE=", "-funsigned-char", "-fshort-enums"]), b"21255");
    assert_eq!(
        prints(printing("int asm = 6 ??' 3, typeof = __STDC_VERSION__; n = asm + typeof;"), &["-std=c99"]),
        b"199906"
    );
    let loose = "int *f(long *p) { return p; }";
    is_refused(loose, &[], "-fpermissive");
    for forgiving in [["check", "-fpermissive"], ["check", "-w"], ["cc", "-c"]] {
        assert!(mycc(&[("t.c", loose.as_bytes())], &[&forgiving[..], &["t.c"]].concat()).0.status.success());
    }
    let extended = "#include <stdio.h>\n#include <stdlib.h>\nint n = sizeof(void);";
    prints(extended, &["-fsyntax-only"]);
    is_refused(extended, &["-pedantic-errors"], "have no size");
}

#[test]
fn preprocessed_text_is_the_same_program() {
    let source = format!(
        "#define M -\n#define E\n#pragma pack(1)\n{}",
        printing("n = -M 1 +E+ sizeof(struct { char a; int b; }) * __LINE__;")
    );
    let text = prints(&source, &["-E"]);
    assert_eq!([prints(&source, &[]), prints(text, &[])], [b"31", b"31"]);
    assert!(String::from_utf8(prints(&source, &["-E", "-dM"])).unwrap().contains("#define M -\n"));
}

#[test]
fn headers_are_searched_in_order_and_listed_for_make() {
    let files: [(&str, &[u8]); 4] = [
        ("my prog/é.c", b"#include <errno.h>\n#include <a.h>\nint main(void) { return A + B + C; }"),
        ("one/a.h", b"#define A 1\n#include_next <a.h>"),
        ("two #/a.h", b"#define B 2"),
        ("forced.h", b"#define C 4"),
    ];
    let options = ["-Ione", "-Itwo #", "-include", "forced.h", "my prog/é.c"];
    assert_eq!(mycc(&files, &options).0.status.code(), Some(7));
    let (_, directory) = mycc(&files, &[&options[..], &["-c", "-MMD", "-MP", "-o", "out.o"]].concat());
    let rule =
        "out.o: my\\ prog/é.c \\\n forced.h \\\n one/a.h \\\n two\\ \\#/a.h\nforced.h:\none/a.h:\ntwo\\ \\#/a.h:\n";
    assert_eq!(std::fs::read_to_string(directory.path().join("out.d")).unwrap(), rule);
    let listed = String::from_utf8(mycc(&files, &[&options[..], &["-M", "-MT", "goal"]].concat()).0.stdout).unwrap();
    assert!(listed.starts_with("goal: ") && listed.contains("/usr/include/errno.h"), "{listed}");
}

/// Whatever a mangled program turns into, it gets either an error or valid IR. `MYCC_MUTATIONS` asks for more rounds.
#[test]
fn mangled_programs_get_an_error_or_valid_ir() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/c");
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    paths.sort();
    let texts: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let split =
        |text: &str| text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)).map(<[u8]>::to_vec).collect::<Vec<_>>();
    let programs: Vec<_> = texts.iter().map(|text| split(text)).collect();
    for seed in 0..std::env::var("MYCC_MUTATIONS").map_or(500, |rounds| rounds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pieces = programs[random.usize(..programs.len())].clone();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..pieces.len());
            let donor = if random.bool() { &pieces } else { &programs[random.usize(..programs.len())] };
            // Like for like mostly still parses, and so reaches the checker.
            let like: Vec<_> = donor.iter().filter(|piece| is_word(&piece[0]) == is_word(&pieces[place][0])).collect();
            let piece = like[random.usize(..like.len())].clone();
            match random.u8(..6) {
                0 => _ = pieces.remove(place),
                1 => pieces.insert(place, piece),
                _ => pieces[place] = piece,
            }
        }
        let text = pieces.concat();
        let is_sound = std::panic::catch_unwind(|| {
            let (mut sources, mut diagnostics) = (SourceMap::default(), Diagnostics::default());
            let file = sources.add("t.c", &text[..], Span::NONE).unwrap();
            let options = Options { permissive: seed % 2 == 0, ..Options::default() };
            let module =
                c::compile(&mut sources, file, std::slice::from_ref(&(0..text.len())), &options, &mut diagnostics);
            assert!(
                diagnostics.iter().all(|diagnostic| !diagnostic.render(&sources, Colour::Plain).contains("<error>"))
            );
            module.map_or(diagnostics.has_errors(), |module| mycc_ir::verify(&module).is_empty())
        });
        assert!(is_sound.unwrap_or(false), "seed {seed}:\n{}", String::from_utf8_lossy(&text));
    }
}
