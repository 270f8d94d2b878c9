//! COBOL source as people really save it, and source that is too deep, too long or damaged.

use std::process::Command;

const HEAD: &str =
    "PROGRAM-ID. T.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n01 N PIC 9(9) VALUE 1.\nPROCEDURE DIVISION.\n";

/// Standard output, standard error, and the exit status.
fn mycc(command: &[&str], files: &[(&str, &[u8])]) -> (Vec<u8>, String, Option<i32>) {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
    let output = Command::new(env!("CARGO_BIN_EXE_mycc"))
        .args(command)
        .arg(files[0].0)
        .current_dir(&directory)
        .output()
        .unwrap();
    (output.stdout, String::from_utf8_lossy(&output.stderr).into_owned(), output.status.code())
}

fn refusal(files: &[(&str, &[u8])]) -> String {
    let (_, errors, status) = mycc(&["check", "--error-format=short"], files);
    assert_eq!(status, Some(1), "{errors}");
    errors
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_result() {
    let clean = "       IDENTIFICATION DIVISION.\n       PROGRAM-ID. T.\n      * COMMENT\n       PROCEDURE DIVISION.\n        COPY Greeting.\n";
    let variants = [
        clean.into(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        (clean.trim_end().replace('\n', "\r") + "\n").into_bytes(),
        clean.replace("      * ", "*> ").replace("       ", "").replace('\n', "\r").into_bytes(),
        clean.replace(" COPY", "\x0bCOPY").into_bytes(),
        clean.lines().map(|line| format!("{line:72}PROGRAM\n")).collect::<String>().into_bytes(),
        format!("CBL LIB,RENT\n{clean}").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace("        ", "\t").into_bytes(),
        clean.trim_end().into(),
        format!("{clean}\x1a").into_bytes(),
        clean.to_lowercase().into_bytes(),
        clean.split("COMMENT").map(str::as_bytes).collect::<Vec<_>>().join(&b"\x83\x5c caf\xe9 '"[..]),
        clean.replace("      * ", "*> ").replace("       ", "").into_bytes(),
    ];
    for source in variants {
        let (output, errors, _) =
            mycc(&[], &[("pay röll.CBL", &source), ("GREETING.CPY", b"           DISPLAY '\x83\x5c\xe9'.")]);
        assert_eq!((&output[..], &errors[..]), (&b"\x83\x5c\xe9\n"[..], ""), "{}", source.escape_ascii());
    }
}

#[test]
fn a_data_file_from_another_system_reads_like_a_clean_one() {
    let source = b"PROGRAM-ID. T.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT F ASSIGN 'in' LINE SEQUENTIAL.\n\
        DATA DIVISION. FILE SECTION. FD F. 01 R PIC XX.\n\
        PROCEDURE DIVISION. OPEN INPUT F PERFORM FOREVER READ F END STOP RUN END-READ DISPLAY R '|' END-PERFORM.";
    for data in [&b"ab\nc\n"[..], b"ab\r\nc\r\n", b"ab\nc", b"\xef\xbb\xbfab\nc\n", b"ab\r\nc\r\n\x1a", b"ab\nc\x1a"] {
        assert_eq!(mycc(&[], &[("t.cob", source), ("in", data)]).0, b"ab|\nc |\n", "{}", data.escape_ascii());
    }
}

/// A program with `lines` from line 6 on. Nothing else in it shows its format.
fn make_indented_program(lines: &str) -> String {
    HEAD.lines().map(|line| format!("       {line}\n")).collect::<String>() + lines + "\n           DISPLAY N.\n"
}

#[test]
fn program_text_outside_the_fixed_format_margins_is_reported() {
    let past_margin = |kept: &str, ignored: &str| (format!("           {kept:61}{ignored}"), "is past column 72");
    for (line, location) in [
        past_margin("COMPUTE N = 2", " + N"),
        past_margin("ADD 2 TO N", "N"),
        past_margin("IF N = 2 CONTINUE", "END-IF"),
        past_margin("DISPLAY 1", "2"),
        past_margin("", "GOBACK"),
        past_margin(&format!("{:>61}", "COMPUTE N = 1"), "00000000"),
        ("GOBACK".into(), "starts before column 7"),
        ("  ELSE".into(), "starts before column 7"),
        ("     .".into(), "starts before column 7"),
    ] {
        let source = make_indented_program(&line);
        let errors = refusal(&[("t.cob", source.as_bytes())]);
        assert!(errors.starts_with("t.cob:6:") && errors.contains(location), "{line}\n{errors}");
        let (_, errors, status) = mycc(&["-fixed"], &[("t.cob", source.as_bytes())]);
        assert!(status == Some(0) && errors.starts_with("warning") && errors.contains(location), "{line}\n{errors}");
    }
}

#[test]
fn change_tags_and_debugging_lines_are_ignored_silently() {
    let tagged = |tag: &str| format!("           {:61}{tag}", "CONTINUE");
    let lines = ["00001000", "CHG0012", "  *> MOVE 2 TO N."].map(tagged).join("\n");
    let source = make_indented_program(&(lines + "\nAB0012     CONTINUE\n      DDISPLAY 2\n      D    DISPLAY 3"));
    assert_eq!(mycc(&[], &[("t.cob", source.as_bytes())]), (b"000000001\n".into(), String::new(), Some(0)));
}

#[test]
fn a_word_that_starts_in_column_7_is_reported() {
    for line in ["      DISPLAY 2", "      divide 2 into N"] {
        let (_, errors, _) = mycc(&["--error-format=short"], &[("t.cob", make_indented_program(line).as_bytes())]);
        assert!(errors.starts_with("t.cob:6:7: warning") && errors.contains("debugging line"), "{errors}");
    }
}

#[test]
fn a_comment_entry_never_takes_in_statements() {
    for source in [
        "       PROGRAM-ID. T.\n       AUTHOR. X.\n           PROCEDURE DIVISION\n           . DISPLAY 1.",
        "       PROGRAM-ID. T. PROCEDURE DIVISION.\n       SECURITY.\n           DISPLAY 1.",
    ] {
        assert_eq!(mycc(&[], &[("t.cob", source.as_bytes())]).0, b"1\n", "{source}");
    }
}

#[test]
fn an_option_in_the_source_is_honoured_or_refused_by_name() {
    let program = "       PROGRAM-ID. T. DATA DIVISION. WORKING-STORAGE SECTION.\n       \
        01 N PIC 9(4) COMP VALUE 9999. 01 R. 05 E PIC X OCCURS 2.\n       \
        PROCEDURE DIVISION. ADD 3 TO N DISPLAY N.\n";
    for (line, expected) in [
        ("CBL TRUNC(BIN)", "10002\n"),
        ("000100 process xref trunc (bin).", "10002\n"),
        ("      $SET SOURCEFORMAT\"FIXED\" NOTRUNC", "10002\n"),
        ("       CBL TRUNC(BIN)\n       CBL TRUNC(STD),ARITH(EXTEND),NOOPT", "0002\n"),
    ] {
        let (output, errors, _) = mycc(&[], &[("t.cob", format!("{line}\n{program}").as_bytes())]);
        assert_eq!((&output[..], &errors[..]), (expected.as_bytes(), ""), "{line}");
    }
    for option in ["INTDATE(LILIAN)", "NOZWB", "NOADV", "CURRENCY('E')", "NUMCHECK", "TRUNC(BNI)", "MISSPELT"] {
        let errors = refusal(&[("t.cob", format!("       CBL LIB,{option}\n{program}").as_bytes())]);
        assert!(errors.contains(&format!("`{option}` is not supported")), "{errors}");
    }
    assert!(refusal(&[("t.cob", format!("      $SET SIGN\"EBCDIC\"\n{program}").as_bytes())]).contains("`SIGN`"));
    let source = format!("       CBL SSRANGE\n{program}           DISPLAY E(N + 1).");
    assert!(mycc(&["--unchecked"], &[("t.cob", source.as_bytes())]).1.contains("subscript of `E` is 3"));
}

#[test]
fn overpunched_signs_are_read_without_run_time_checks_too() {
    let files: [(_, &[u8]); 2] = [
        ("main.cob", include_bytes!("programs/cobol/overpunched_signs/main.cob")),
        ("read-amounts.cpy", include_bytes!("programs/cobol/overpunched_signs/read-amounts.cpy")),
    ];
    assert_eq!(mycc(&["--unchecked"], &files).0, include_bytes!("programs/cobol/overpunched_signs.stdout"));
}

#[test]
fn a_stray_character_is_named() {
    for (line, cause) in
        [("      .", "column 7"), ("\u{a0}      STOP RUN", "U+00A0"), ("       STOP\u{a0}RUN", "U+00A0")]
    {
        let errors = refusal(&[("t.cob", format!("      * FIXED\n{}", make_indented_program(line)).as_bytes())]);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn utf_16_is_named() {
    let source: Vec<u8> = format!("\u{feff}{HEAD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(refusal(&[("t.cob", &source)]).contains("UTF-16"));
}

#[test]
fn long_flat_input_works() {
    let sum = format!("{HEAD}COMPUTE N = N{} DISPLAY N.", " + N\n".repeat(49_999));
    let ladder: String = (2..10_000).rev().map(|value| format!("IF N = {value} DISPLAY 'no' ELSE\n")).collect();
    for (source, expected) in [(sum, "000050000\n"), (format!("{HEAD}{ladder}DISPLAY 'last'."), "last\n")] {
        assert_eq!(mycc(&[], &[("t.cob", source.as_bytes())]).0, expected.as_bytes());
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = 100_000;
    for body in [
        format!("COMPUTE N = {}1{}.", "(".repeat(deep), ")".repeat(deep)),
        format!("IF {}N = 1 CONTINUE.", "NOT ".repeat(deep)),
        "IF N = 1\n".repeat(deep) + ".",
    ] {
        assert!(refusal(&[("t.cob", format!("{HEAD}{body}").as_bytes())]).contains("nested"));
    }
    let mut files: Vec<(String, String)> =
        (0..40).map(|level| (format!("B{level}"), format!("COPY B{0}. COPY B{0}.", level + 1))).collect();
    files.splice(..0, [("t.cob".into(), format!("{HEAD}COPY B0.")), ("B40".into(), "CONTINUE ".repeat(20_000))]);
    assert!(
        refusal(&files.iter().map(|(name, text)| (&name[..], text.as_bytes())).collect::<Vec<_>>())
            .contains("too much text")
    );
}

/// `MYCC_SEEDS` asks for more rounds than the usual ten.
#[test]
fn damaged_programs_get_errors_and_never_a_panic() {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/cobol");
    let mut random = fastrand::Rng::with_seed(11);
    for name in ["observed", "flow", "strings", "files", "indexed", "calls", "report", "defaults"] {
        let text = std::fs::read_to_string(directory.join(name).with_extension("cob")).unwrap();
        for _ in 0..std::env::var("MYCC_SEEDS").map_or(10, |count| count.parse().unwrap()) {
            let mut words: Vec<&str> = text.split_inclusive([' ', '\n']).collect();
            let [from, to] = [(); 2].map(|()| random.usize(..words.len()));
            words[to] = if random.bool() { words[from] } else { "" };
            let source = words.concat();
            let (_, errors, status) = mycc(&["check"], &[("t.cob", source.as_bytes())]);
            assert!(matches!(status, Some(0 | 1)) && !errors.contains("panicked"), "{errors}\n{source}");
        }
    }
}
