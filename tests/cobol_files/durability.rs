//! What becomes of COBOL files when processes die, meet each other, or find damage; and `mycc indexed`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

const MYCC: &str = env!("CARGO_BIN_EXE_mycc");

/// WRITE adds records for ever and prints how many are safe; HOLD keeps the file open; CHECK counts by both keys.
const LEDGER: &str = "
PROGRAM-ID. LEDGER.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT OPTIONAL BOOK ASSIGN 'book' INDEXED ACCESS DYNAMIC
    RECORD KEY SERIAL ALTERNATE RECORD KEY BRANCH WITH DUPLICATES FILE STATUS OUTCOME.
DATA DIVISION. FILE SECTION. FD BOOK.
01 ENTRY-RECORD. 05 SERIAL PIC 9(9). 05 BRANCH PIC 99. 05 REST PIC X(89).
WORKING-STORAGE SECTION.
01 OUTCOME PIC XX. 01 ACTION PIC X(5). 01 SEEN PIC 9(9). 01 BY-BRANCH PIC 9(9).
PROCEDURE DIVISION.
    ACCEPT ACTION FROM COMMAND-LINE
    IF ACTION = 'CHECK' OPEN INPUT BOOK ELSE OPEN I-O BOOK END-IF
    IF OUTCOME > '09' DISPLAY 'status ' OUTCOME STOP RUN END-IF
    PERFORM UNTIL EXIT
        READ BOOK NEXT
        IF OUTCOME > '09' EXIT PERFORM END-IF
        ADD 1 TO SEEN
        IF SERIAL NOT = SEEN DISPLAY 'gap at ' SEEN STOP RUN END-IF
    END-PERFORM
    IF OUTCOME NOT = '10' DISPLAY 'status ' OUTCOME STOP RUN END-IF
    EVALUATE ACTION
    WHEN 'HOLD' DISPLAY 'open' UPON SYSERR ACCEPT ACTION
    WHEN 'CHECK'
        MOVE 0 TO BRANCH
        START BOOK KEY >= BRANCH
        PERFORM UNTIL OUTCOME > '09'
            READ BOOK NEXT NOT AT END IF BRANCH = FUNCTION MOD(SERIAL, 97) ADD 1 TO BY-BRANCH END-IF END-READ
        END-PERFORM
        DISPLAY SEEN ' ' BY-BRANCH
    WHEN OTHER PERFORM UNTIL ACTION = 'FILL' AND SEEN >= 2000
        PERFORM 100 TIMES
            ADD 1 TO SEEN
            MOVE SEEN TO SERIAL MOVE FUNCTION MOD(SEEN, 97) TO BRANCH MOVE 'text' TO REST
            WRITE ENTRY-RECORD
        END-PERFORM
        IF FUNCTION MOD(SEEN, 300) = 0 CLOSE BOOK OPEN I-O BOOK ELSE COMMIT END-IF
        DISPLAY SEEN UPON SYSERR
    END-PERFORM.
";

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new(source: &str) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        std::fs::write(scratch.path().join("p.cob"), source).unwrap();
        scratch
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(MYCC);
        command.args(arguments.split(' ')).current_dir(self.path());
        command
    }

    fn run(&self, arguments: &str) -> (String, String, bool) {
        let Output { stdout, stderr, status } = self.command(arguments).output().unwrap();
        (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap(), status.success())
    }

    fn filled() -> Self {
        let scratch = Self::new(LEDGER);
        assert!(scratch.run("p.cob -- FILL").2);
        scratch
    }
}

#[test]
fn an_indexed_file_keeps_what_was_committed_when_its_writer_is_killed() {
    let (scratch, mut random, mut safe) = (Scratch::new(LEDGER), fastrand::Rng::with_seed(3), 0);
    for round in 0..40 {
        let mut writer = scratch.command("p.cob -- WRITE").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines =
            BufReader::new(writer.stderr.take().unwrap()).lines().map_while(|line| line.ok()?.parse::<u32>().ok());
        // Most deaths come while it is writing, and some while it starts or recovers.
        safe = lines.by_ref().take(usize::from(round % 4 > 0)).fold(safe, u32::max);
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        safe = lines.fold(safe, u32::max);
        let (counts, errors, _) = scratch.run("p.cob -- CHECK");
        let counts: Vec<u32> = counts.split_whitespace().map(|count| count.parse().expect(&errors)).collect();
        assert!(counts[0] == counts[1] && counts[0] >= safe, "{counts:?} records after {safe} were safe");
    }
    assert!(safe >= 3000);
}

/// Writes for ever, having said so once it is under way, or with an argument crashes after ten records.
const JOURNAL: &str = "
PROGRAM-ID. JOURNAL.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT BOOK ASSIGN 'book'. SELECT COPIES ASSIGN 'copies'.
DATA DIVISION. FILE SECTION. FD BOOK. 01 SERIAL PIC 9(9). FD COPIES. 01 SAME-SERIAL PIC 9(9).
WORKING-STORAGE SECTION. 01 SEEN PIC 9(9). 01 ACTION PIC X(5). 01 NOWHERE PIC X BASED. 01 WILD POINTER.
PROCEDURE DIVISION.
    ACCEPT ACTION FROM COMMAND-LINE
    OPEN OUTPUT BOOK COPIES
    PERFORM UNTIL EXIT
        ADD 1 TO SEEN
        WRITE SERIAL FROM SEEN
        IF SEEN < 10 WRITE SAME-SERIAL FROM SEEN END-IF
        IF SEEN = 10 DISPLAY 'started' UPON SYSERR END-IF
        IF SEEN = 10 AND ACTION = 'CRASH'
            SET WILD UP BY 8 SET ADDRESS OF NOWHERE TO WILD MOVE 'x' TO NOWHERE
        END-IF
    END-PERFORM.
";

#[test]
fn records_that_were_written_outlast_a_signal() {
    let scratch = Scratch::new(JOURNAL);
    assert!(scratch.run("p.cob -o journal").2);
    let native = || Command::new(scratch.path().join("journal"));
    let counts_up = |name: &str, least: usize| {
        let bytes = std::fs::read(scratch.path().join(name)).unwrap();
        let in_order = bytes.chunks(9).zip(1..).all(|(record, serial)| record == format!("{serial:09}").as_bytes());
        assert!(bytes.len() >= least * 9 && in_order, "{name} has {} bytes", bytes.len());
    };
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGSEGV] {
        for mut command in [native(), scratch.command("p.cob --")] {
            command.arg(if signal == libc::SIGSEGV { "CRASH" } else { "RUN" });
            let mut writer = command.current_dir(scratch.path()).stderr(Stdio::piped()).spawn().unwrap();
            assert_eq!(BufReader::new(writer.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "started");
            if signal != libc::SIGSEGV {
                // SAFETY: the process is a child that has not been waited for.
                unsafe { libc::kill(writer.id() as i32, signal) };
            }
            assert_eq!(writer.wait().unwrap().signal(), Some(signal));
            counts_up("book", 10);
            counts_up("copies", 9);
        }
    }
}

#[test]
fn a_second_process_gets_a_sharing_status() {
    let scratch = Scratch::filled();
    let mut holder = scratch.command("p.cob -- HOLD").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(holder.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "open");
    assert_eq!(scratch.run("p.cob -- FILL").0, "status 61\n");
    assert_eq!(scratch.run("p.cob -- CHECK").0, "status 61\n");
    assert!(holder.wait().unwrap().success());
    assert_eq!(scratch.run("p.cob -- CHECK").0, "000002000 000002000\n");
}

#[test]
fn damage_gives_a_status_and_a_message() {
    let (scratch, mut random, mut noticed) = (Scratch::filled(), fastrand::Rng::with_seed(5), 0);
    let (book, good) = (scratch.path().join("book"), std::fs::read(scratch.path().join("book")).unwrap());
    for round in 0..24 {
        let (mut bytes, at) = (good.clone(), if round < 4 { round * 9 } else { random.usize(..good.len()) });
        if round % 3 == 2 {
            bytes.truncate(at)
        } else {
            bytes[at..].iter_mut().take(30_000).for_each(|byte| *byte ^= 0x55)
        }
        std::fs::write(&book, bytes).unwrap();
        let (output, errors, _) = scratch.run("p.cob -- CHECK");
        // Damage to a page that is free does no harm.
        assert!(output == "000002000 000002000\n" || errors.starts_with("warning: file `BOOK`"), "{output}{errors}");
        noticed += usize::from(output.starts_with("status 3"));
    }
    assert!(noticed >= 8);
}

#[test]
fn a_program_with_other_keys_is_refused() {
    let scratch = Scratch::filled();
    std::fs::write(scratch.path().join("p.cob"), LEDGER.replace("9(9). 05 BRANCH PIC 99", "9(8). 05 BRANCH PIC 999"))
        .unwrap();
    let (output, errors, _) = scratch.run("p.cob -- CHECK");
    assert_eq!(output, "status 39\n");
    assert!(errors.contains("keys at 1:9, 10:2 with duplicates, but the program has"), "{errors}");
}

#[test]
fn unloading_and_loading_keep_every_record() {
    let scratch = Scratch::filled();
    let options = scratch.run("indexed describe book").0;
    assert_eq!(options, "--record 100 --key 1:9 --duplicates 10:2\n");
    for form in ["", " --lines"] {
        assert_eq!(scratch.run(&format!("indexed unload book flat{form}")).0, "2000 records unloaded\n");
        std::fs::remove_file(scratch.path().join("book")).unwrap();
        assert_eq!(scratch.run(&format!("indexed load flat book {}{form}", options.trim())).0, "2000 records loaded\n");
        assert_eq!(scratch.run("p.cob -- CHECK").0, "000002000 000002000\n");
    }
    let (_, errors, succeeded) = scratch.run("indexed load flat book --record 100 --key 10:2 --lines");
    assert!(!succeeded && errors.contains("record 98 of flat: a record with this key exists"), "{errors}");
    assert_eq!(scratch.run("p.cob -- CHECK").0, "000002000 000002000\n");
}

fn writer(file: &str, organization: &str, ending: &str) -> Scratch {
    Scratch::new(&format!(
        "PROGRAM-ID. W.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT F ASSIGN '{file}' {organization}.\n\
         DATA DIVISION. FILE SECTION. FD F. 01 R PIC X(3). WORKING-STORAGE SECTION. 01 N PIC 9.\n\
         PROCEDURE DIVISION. OPEN OUTPUT F WRITE R FROM 'ab' WRITE R FROM 'c' {ending}."
    ))
}

#[test]
fn records_reach_their_file_however_the_run_ends() {
    for ending in ["STOP RUN", "GOBACK", "DIVIDE N INTO N", "CALL 'exit' USING BY VALUE 0"] {
        for engine in ["jit", "native", "machine"] {
            let scratch = writer("out", "LINE SEQUENTIAL", ending);
            scratch.run(&format!("p.cob --engine {engine}"));
            assert_eq!(std::fs::read(scratch.path().join("out")).unwrap(), b"ab\nc\n", "{ending} on {engine}");
        }
    }
}

#[test]
fn a_relative_file_has_the_layout_of_gnucobol() {
    let scratch = writer("out", "ORGANIZATION RELATIVE", "CLOSE F");
    scratch.run("p.cob");
    assert_eq!(std::fs::read(scratch.path().join("out")).unwrap(), b"\x03\0\0\0\0\0\0\0ab \x03\0\0\0\0\0\0\0c  ");
}

#[test]
fn an_update_that_fits_only_as_a_log_is_committed() {
    let directory = crate::TestDirectory::new(&[]);
    if !directory.run("mkdir volume; unshare -rm mount -t tmpfs tmpfs volume").status.success() {
        // Not `eprintln!`, which the test harness would swallow.
        return std::io::Write::write_all(&mut std::io::stderr(), b"skipped: cannot mount a small file system\n")
            .unwrap();
    }
    let statements = "IF ACTION = 'LOAD' OPEN OUTPUT F ELSE OPEN I-O F END-IF MOVE ACTION TO F-TEXT
        PERFORM VARYING N FROM 1 BY 1 UNTIL N > 9000 MOVE N TO F-KEY
            IF ACTION = 'LOAD' WRITE F-RECORD ELSE IF N <= 3500 REWRITE F-RECORD END-IF END-IF
        END-PERFORM CLOSE F DISPLAY FS OPEN INPUT F READ F NEXT DISPLAY F-RECORD";
    crate::write_program(&directory, "update.cob", &[("F", "'volume/data' INDEXED")], statements);
    // The space that is left takes the changes, but no second copy of the file.
    let script = "mycc update.cob -o update; unshare -rm sh -ec 'mount -t tmpfs -o size=2m tmpfs volume; ./update LOAD
        head -c 2M /dev/zero > volume/padding || true; truncate -s -130K volume/padding; ./update CHANGE'";
    assert_eq!(directory.run_successfully(script), "00\n0001LOAD  \n00\n0001CHANGE\n");
}

#[test]
fn a_full_disk_is_never_silent() {
    for ending in ["CLOSE F", "STOP RUN", "CALL 'exit' USING BY VALUE 0"] {
        let (_, errors, succeeded) = writer("/dev/full", "", ending).run("p.cob");
        assert!(!succeeded && errors.contains("No space left on device (status 34)"), "{ending}: {errors}");
    }
    let full = std::fs::File::create("/dev/full").unwrap();
    assert!(!writer("out", "", "DISPLAY 'lost'").command("p.cob").stdout(full).output().unwrap().status.success());
}
