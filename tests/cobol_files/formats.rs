//! Files that are truncated, of another organisation, or saved as editors save them.

use crate::{ENGINES, TestDirectory, format_records, list_records, write_program};

/// Each status from OPEN on, with the record area after each READ.
fn read_file(contents: &[u8], clauses: &str, record_clause: &str) -> String {
    let directory = TestDirectory::new(&[]);
    let statements = "OPEN INPUT F DISPLAY FS PERFORM UNTIL FS > '09' READ F NEXT
        IF FS < '10' DISPLAY FS F-RECORD '|' ELSE DISPLAY FS END-IF END-PERFORM";
    write_program(&directory, "read.cob", &[("F", &format!("'data' {clauses}"))], statements);
    let source =
        String::from_utf8(directory.read("read.cob")).unwrap().replace("FD F.", &format!("FD F {record_clause}."));
    directory.write("read.cob", source);
    directory.write("data", contents);
    directory.run_successfully("mycc read.cob").replace('\n', ",")
}

#[test]
fn a_truncated_record_has_its_status_and_none_of_the_previous_bytes() {
    assert_eq!(read_file(b"AAAAAAAAAABBBB", "", ""), "00,00AAAAAAAAAA|,04BBBB      |,10,");
    let read_varying =
        |contents: &[u8]| read_file(&[b"\0\x0a\0\0AAAAAAAAAA", contents].concat(), "", "RECORD VARYING 1 TO 10");
    assert_eq!(read_varying(b"\0\x08\0\0BB"), "00,00AAAAAAAAAA|,04BB        |,10,");
    assert_eq!(read_varying(b"\0\x08"), "00,00AAAAAAAAAA|,30,");
    assert_eq!(read_varying(b"some text"), "00,00AAAAAAAAAA|,30,");
    for truncated in [&b"\x0a\0\0"[..], b"\x0a\0\0\0\0\0\0\0BBBB"] {
        let contents = [b"\x0a\0\0\0\0\0\0\0AAAAAAAAAA", truncated].concat();
        assert_eq!(read_file(&contents, "ORGANIZATION RELATIVE", ""), "00,00AAAAAAAAAA|,30,");
    }
}

#[test]
fn a_file_of_another_organisation_does_not_open() {
    let text = b"Copenhagen\nLisbon\n";
    assert_eq!(read_file(text, "", "RECORD VARYING 1 TO 10"), "39,");
    assert_eq!(read_file(text, "ORGANIZATION RELATIVE", ""), "39,");
    assert_eq!(read_file(text, "INDEXED", ""), "39,");
    assert_eq!(read_file(b"\xff\xfeO\0s\0l\0o\0\n\0", "LINE SEQUENTIAL", ""), "39,");
    for clauses in ["", "LINE SEQUENTIAL", "ORGANIZATION RELATIVE"] {
        assert_eq!(read_file(include_bytes!("../released/0.1.0/parts.dat"), clauses, ""), "39,", "{clauses}");
    }
}

#[test]
fn padding_and_line_ends_make_no_difference_to_lines() {
    let expected = "00,00Oslo      |,00Copenhagen|,00          |,06Frankfurt |,06          |,00 am Main  |,10,";
    for terminator in ["\n", "\r\n", "\r"] {
        for width in [0, 10, 11, 35, 5000] {
            let lines = ["Oslo", "Copenhagen", "", "Frankfurt            am Main"].map(|line| format!("{line:width$}"));
            for ending in ["", terminator, "\x1a"].into_iter().filter(|_| width < 4096 || terminator != "\r") {
                let contents = lines.join(terminator) + ending;
                assert_eq!(
                    read_file(contents.as_bytes(), "LINE SEQUENTIAL", ""),
                    expected,
                    "{terminator:?} {width} {ending:?}"
                );
            }
        }
    }
}

#[test]
fn extending_a_text_file_ends_its_last_line_first() {
    let directory = TestDirectory::new(&[]);
    write_program(&directory, "add.cob", &[("F", "'data' LINE SEQUENTIAL")], "OPEN EXTEND F WRITE F-RECORD FROM 'new'");
    directory.write("data", "old");
    assert_eq!(directory.run_successfully("mycc add.cob; mycc add.cob; cat data"), "old\nnew\nnew\n");
}

#[test]
fn accept_and_a_keyboard_file_take_turns() {
    let directory = TestDirectory::new(&[]);
    let statements = "OPEN INPUT K OUTPUT D
        PERFORM 2 TIMES ACCEPT ACTION DISPLAY ACTION READ K WRITE D-RECORD FROM K-RECORD END-PERFORM";
    write_program(&directory, "echo.cob", &[("K", "KEYBOARD"), ("D", "DISPLAY")], statements);
    for engine in ENGINES {
        let output = directory.run_successfully(&format!("seq 4 | mycc echo.cob --engine {engine}"));
        assert_eq!(output, "1       \n2\n3       \n4\n", "{engine}");
    }
}

#[test]
fn open_output_keeps_the_mode_and_the_links() {
    let directory = TestDirectory::new(&[]);
    for clauses in ["'data'", "'data' ORGANIZATION RELATIVE", "'data' INDEXED"] {
        write_program(
            &directory,
            "write.cob",
            &[("F", clauses)],
            "OPEN OUTPUT F MOVE 1 TO N WRITE F-RECORD FROM '0001text'",
        );
        let script = "rm -f data real other; seq 999 > real; chmod 604 real; ln real other; ln -s real data
            mycc write.cob; mycc write.cob; test -L data; stat -c '%a %h' other";
        assert_eq!(directory.run_successfully(script), "604 2\n", "{clauses}");
        assert_eq!(list_records(&directory, &clauses.replace("data", "other")), format_records([1]) + "10\n");
    }
}
