//! SHARING, record locks and ROLLBACK. The expected statuses are those of ISO 2002 9.1.13 and 9.1.14.

use crate::{ENGINES, TestDirectory, format_records, list_records, write_program};

const ORGANIZATIONS: [&str; 3] = ["'data'", "'data' ORGANIZATION RELATIVE", "'data' INDEXED"];
const LOAD: &str = "OPEN OUTPUT F PERFORM VARYING N FROM 1 BY 1 UNTIL N > 3
    MOVE N TO F-KEY MOVE 'text' TO F-TEXT WRITE F-RECORD END-PERFORM CLOSE F\n";

#[test]
fn sharing_modes_conflict_alike_within_a_process_and_between_two() {
    let sharings = ["NO OTHER", "READ ONLY", "ALL OTHER"];
    let opens: Vec<_> = sharings.iter().flat_map(|&sharing| ["INPUT", "I-O"].map(|mode| (mode, sharing))).collect();
    let admits = |(_, sharing): (&str, &str), (mode, _): (&str, &str)| {
        sharing == "ALL OTHER" || sharing == "READ ONLY" && mode == "INPUT"
    };
    let (mut try_each, mut holder, mut expected) = (String::new(), String::new(), String::new());
    for (mode, sharing) in opens.iter().chain(&[("OUTPUT", "ALL OTHER")]) {
        try_each += &format!("OPEN {mode} SHARING WITH {sharing} G DISPLAY FS CLOSE G\n");
    }
    for &held in &opens {
        holder += &format!("OPEN {} SHARING {} F {try_each} CALL 'SYSTEM' USING './other' CLOSE F\n", held.0, held.1);
        let statuses = opens.iter().map(|&new| if admits(held, new) && admits(new, held) { "00\n" } else { "61\n" });
        expected += &(statuses.collect::<String>() + "61\n").repeat(2);
    }
    for clauses in ORGANIZATIONS {
        let directory = TestDirectory::new(&[]);
        write_program(&directory, "other.cob", &[("G", clauses)], &try_each);
        write_program(&directory, "holder.cob", &[("F", clauses), ("G", clauses)], &format!("{LOAD}{holder}"));
        assert_eq!(directory.run_successfully("mycc other.cob -o other; mycc holder.cob"), expected, "{clauses}");
    }
}

#[test]
fn a_writer_keeps_its_file_through_other_opens_of_it() {
    let directory = TestDirectory::new(&[]);
    write_program(&directory, "other.cob", &[("F", "'data'")], "OPEN EXTEND F DISPLAY FS");
    let statements = "OPEN OUTPUT F WRITE F-RECORD FROM '0001text' CALL 'CBL_COPY_FILE' USING 'data' 'copy'
        OPEN INPUT G READ G DISPLAY G-RECORD CLOSE G CALL 'SYSTEM' USING './other' CLOSE F CALL 'SYSTEM' USING './other'";
    write_program(&directory, "holder.cob", &[("F", "'data'"), ("G", "'./data'")], statements);
    assert_eq!(directory.run_successfully("mycc other.cob -o other; mycc holder.cob"), "0001text  \n61\n00\n");
    assert_eq!(directory.read("copy"), b"0001text  ");
}

#[test]
fn two_selects_see_each_others_changes() {
    for clauses in ORGANIZATIONS {
        let directory = TestDirectory::new(&[]);
        let statements = format!(
            "{LOAD} OPEN INPUT G I-O F READ G NEXT READ F NEXT READ F NEXT MOVE 'new' TO F-TEXT REWRITE F-RECORD
            READ G NEXT DISPLAY G-RECORD"
        );
        write_program(&directory, "both.cob", &[("F", clauses), ("G", clauses)], &statements);
        assert_eq!(directory.run_successfully("mycc both.cob"), "0002new   \n", "{clauses}");
    }
}

#[test]
fn a_locked_record_can_be_ignored_skipped_or_waited_for() {
    for clauses in ORGANIZATIONS.map(|clauses| format!("{clauses} LOCK MODE IS AUTOMATIC")) {
        let directory = TestDirectory::new(&[]);
        let other = "OPEN I-O G READ G NEXT DISPLAY FS READ G NEXT RETRY 2 TIMES DISPLAY FS
            READ G NEXT RETRY FOR 0.02 SECONDS DISPLAY FS READ G NEXT IGNORING LOCK DISPLAY G-KEY CLOSE G
            OPEN INPUT G READ G NEXT ADVANCING ON LOCK DISPLAY G-KEY CLOSE G OPEN I-O G";
        let wait = "CALL 'CBL_CREATE_DIR' USING 'waiting' READ G NEXT RETRY FOREVER DISPLAY FS ' ' G-KEY";
        write_program(&directory, "other.cob", &[("G", &clauses)], &format!("{other} {wait}"));
        // The lock dies with its process.
        let holder = format!(
            "{LOAD} OPEN I-O F READ F NEXT {other} READ G NEXT WITH WAIT DISPLAY FS
            CALL 'SYSTEM' USING './other & until test -d waiting; do sleep 0.01; done; kill -9 $PPID'"
        );
        write_program(&directory, "holder.cob", &[("F", &clauses), ("G", &clauses)], &holder);
        let output = directory.run("mycc other.cob -o other; mycc holder.cob").stdout;
        let statuses = "51\n51\n51\n0001\n0002\n";
        assert_eq!(String::from_utf8_lossy(&output), format!("{statuses}52\n{statuses}00 0001\n"), "{clauses}");
    }
}

#[test]
fn processes_that_lock_a_counter_lose_no_update() {
    for clauses in ORGANIZATIONS[1..].iter().map(|clauses| format!("{clauses} SHARING ALL OTHER LOCK MODE MANUAL")) {
        let directory = TestDirectory::new(&[]);
        let statements = "OPEN I-O F MOVE 1 TO N F-KEY
            IF ACTION = 'CREATE' CLOSE F OPEN OUTPUT F WRITE F-RECORD FROM '00010000' STOP RUN END-IF
            PERFORM 1500 TIMES
                READ F WITH LOCK RETRY FOREVER
                COMPUTE N = FUNCTION NUMVAL (F-TEXT) + 1 MOVE N TO F-TEXT MOVE 1 TO N REWRITE F-RECORD
                IF FUNCTION RANDOM < 0.01 CLOSE F OPEN I-O F END-IF
            END-PERFORM";
        write_program(&directory, "count.cob", &[("F", &clauses)], statements);
        directory.run_successfully("mycc count.cob -o count; ./count CREATE; ./count & ./count & ./count; wait");
        assert_eq!(list_records(&directory, &clauses), "00014500  \n10\n", "{clauses}");
    }
}

#[test]
fn rollback_restores_the_last_commit_but_keeps_a_log() {
    let directory = TestDirectory::new(&[]);
    let files = [("I", "'i' INDEXED"), ("R", "'r' ORGANIZATION RELATIVE"), ("S", "'s' WITH ROLLBACK"), ("L", "'l'")];
    let write = |key: usize| {
        let writes = files.map(|(file, _)| format!("WRITE {file}-RECORD FROM '000{key}text'\n"));
        format!("MOVE {key} TO N {}", writes.concat())
    };
    let statements = format!(
        "OPEN OUTPUT I R S L CLOSE I R OPEN I-O I R {} {} COMMIT {}
        MOVE 1 TO N I-KEY DELETE I DELETE R MOVE 2 TO N REWRITE I-RECORD FROM '0002new' REWRITE R-RECORD FROM '0002new'
        ROLLBACK {}",
        write(1),
        write(2),
        write(5),
        write(3)
    );
    write_program(&directory, "undo.cob", &files, &statements);
    for engine in ENGINES {
        directory.run_successfully(&format!("mycc undo.cob --engine {engine}"));
        for (file, clauses) in files {
            let expected = if file == "L" { format_records([1, 2, 5, 3]) } else { format_records(1..=3) };
            assert_eq!(list_records(&directory, clauses), expected + "10\n", "{clauses} on {engine}");
        }
    }
}

#[test]
fn a_run_that_fails_rolls_back_the_files_of_apply_commit() {
    for (clauses, ending) in ORGANIZATIONS
        .iter()
        .flat_map(|clauses| ["DIVIDE RESULT INTO N", "CALL 'abort'"].map(|ending| (clauses, ending)))
    {
        let directory = TestDirectory::new(&[]);
        let statements = format!(
            "OPEN OUTPUT F L MOVE 1 TO N WRITE F-RECORD FROM '0001text' COMMIT
            MOVE 2 TO N WRITE F-RECORD FROM '0002text' WRITE L-RECORD FROM '0002text' {ending}"
        );
        let log = format!("{clauses}. I-O-CONTROL. APPLY COMMIT ON F");
        write_program(&directory, "fail.cob", &[("L", "'log'"), ("F", &log)], &statements);
        assert!(!directory.run("ulimit -c 0; mycc fail.cob").status.success());
        assert_eq!(list_records(&directory, clauses), format_records([1]) + "10\n", "{clauses}: {ending}");
        assert_eq!(directory.read("log"), b"0002text  ");
    }
}
