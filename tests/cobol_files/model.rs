//! Random statements from two SELECTs in each of two processes, against a model of one file and its locks.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::{TestDirectory, write_program};

/// `F` stands for the file.
const STATEMENTS: [(&str, &str); 14] = [
    ("input", "OPEN INPUT F"),
    ("i-o", "OPEN I-O F"),
    ("close", "CLOSE F"),
    ("write", "WRITE F-RECORD"),
    ("change", "REWRITE F-RECORD"),
    ("delete", "DELETE F"),
    ("read", "READ F"),
    ("lock", "READ F WITH LOCK"),
    ("next", "READ F NEXT"),
    ("start", "START F KEY >= KEY"),
    ("unlock", "UNLOCK F"),
    ("commit", "COMMIT MOVE '00' TO FS"),
    ("undo", "ROLLBACK MOVE '00' TO FS"),
    ("write", "WRITE F-RECORD"),
];

#[derive(Clone, Copy, Default)]
struct Connector {
    /// Whether it is open for I-O, if it is open.
    writes: Option<bool>,
    /// The least key that READ NEXT may deliver; `None` after a failure.
    position: Option<u16>,
}

/// A connector's process is its index divided by 2. Those with an even index lock several records.
#[derive(Default)]
struct Model {
    is_shared: bool,
    records: BTreeMap<u16, String>,
    connectors: [Connector; 4],
    /// By key, the connector that has the lock.
    locks: BTreeMap<u16, usize>,
    /// By process, each key that it has changed, with what it held.
    undo: [Vec<(u16, Option<String>)>; 2],
}

impl Model {
    fn is_locked(&self, key: u16, index: usize) -> bool {
        let is_uncommitted = self.undo[1 - index / 2].iter().any(|&(changed, _)| changed == key);
        is_uncommitted || self.locks.get(&key).is_some_and(|&holder| holder != index)
    }

    fn release(&mut self, index: usize) {
        self.locks.retain(|_, holder| *holder != index);
    }

    /// Returns the status, and for a READ that succeeds the record.
    fn execute(&mut self, index: usize, verb: &str, key: u16, text: &str) -> String {
        let (process, Connector { writes, position }) = (index / 2, self.connectors[index]);
        let status = match (verb, writes) {
            ("commit" | "undo", _) => {
                for (key, old) in std::mem::take(&mut self.undo[process]).into_iter().rev().filter(|_| verb == "undo") {
                    _ = if let Some(old) = old { self.records.insert(key, old) } else { self.records.remove(&key) };
                }
                self.locks.retain(|_, holder| *holder / 2 != process);
                "00"
            }
            ("input" | "i-o", Some(_)) => "41",
            ("input" | "i-o", None) => {
                let mut others = self.connectors[2 - 2 * process..][..2].iter().filter_map(|other| other.writes);
                if !self.is_shared && others.any(|other_writes| other_writes || verb == "i-o") {
                    return "61".into();
                }
                self.connectors[index] = Connector { writes: Some(verb == "i-o"), position: Some(0) };
                "00"
            }
            ("close", None) => "42",
            ("close", Some(writes)) => {
                self.connectors[index] = Connector::default();
                self.undo[process].retain(|_| !writes);
                self.release(index);
                "00"
            }
            ("unlock", _) => {
                self.release(index);
                "00"
            }
            ("write", None | Some(false)) => "48",
            ("change" | "delete", None | Some(false)) => "49",
            (_, None) => "47",
            ("next", _) if position.is_none() => "46",
            ("start", _) => {
                self.connectors[index].position = self.records.range(key..).next().map(|(&key, _)| key);
                if self.connectors[index].position.is_some() { "00" } else { "23" }
            }
            _ => return self.access_record(index, verb, key, text),
        };
        status.into()
    }

    fn access_record(&mut self, index: usize, verb: &str, key: u16, text: &str) -> String {
        let Connector { writes, position } = self.connectors[index];
        let key = if verb == "next" {
            self.records.range(position.unwrap()..).next().map(|(&key, _)| key)
        } else {
            Some(key)
        };
        let is_locked = key.is_some_and(|key| self.is_locked(key, index));
        if index % 2 == 1 {
            self.release(index);
        }
        let old = key.and_then(|key| self.records.get(&key).cloned());
        let (Some(key), false) = (key, is_locked) else {
            self.connectors[index].position = position.filter(|_| is_locked);
            return if is_locked { "51" } else { "10" }.into();
        };
        if matches!(verb, "read" | "lock" | "next") {
            self.connectors[index].position = old.as_ref().map(|_| key + 1);
            if verb == "lock" && old.is_some() && writes == Some(true) && self.is_shared {
                self.locks.insert(key, index);
            }
            return old.map_or("23".into(), |text| format!("00{key:04}{text}"));
        }
        match (verb, &old) {
            ("write", Some(_)) => return "22".into(),
            ("change" | "delete", None) => return "23".into(),
            ("delete", _) => _ = (self.records.remove(&key), self.locks.remove(&key)),
            _ => _ = self.records.insert(key, text.to_owned()),
        }
        self.undo[index / 2].push((key, old));
        "00".into()
    }
}

/// Each line of input is a file's name, a verb and a record. The answer is the status and the record area.
fn write_interpreter(directory: &TestDirectory, organization: &str, is_shared: bool) {
    let mut cases = BTreeSet::new();
    for (file, (verb, statement)) in ["A", "B"].into_iter().flat_map(|file| STATEMENTS.map(|entry| (file, entry))) {
        let key = if organization == "INDEXED" { format!("{file}-KEY") } else { "N".to_owned() };
        let statement = statement.replace(" F-", &format!(" {file}-")).replace(">= KEY", &format!(">= {key}"));
        let words: Vec<&str> = statement.split(' ').map(|word| if word == "F" { file } else { word }).collect();
        let statement = words.join(" ");
        cases.insert(format!(
            "WHEN '{file}{verb}' MOVE K-RECORD TO {file}-RECORD {statement} DISPLAY FS {file}-RECORD\n"
        ));
    }
    let statements = format!(
        "OPEN OUTPUT A CLOSE A DISPLAY 'ready' OPEN INPUT K
        PERFORM UNTIL EXIT READ K AT END STOP RUN END-READ MOVE K-RECORD TO ACTION READ K MOVE K-KEY TO N
        EVALUATE ACTION {} END-EVALUATE END-PERFORM",
        cases.into_iter().collect::<String>()
    );
    let sharing = |locking: &str| format!("'data' {organization} {}", if is_shared { locking } else { "" });
    let (multiple, single) = (sharing("LOCK MODE MANUAL WITH LOCK ON MULTIPLE RECORDS"), sharing("SHARING ALL OTHER"));
    write_program(directory, "interpreter.cob", &[("A", &multiple), ("B", &single), ("K", "KEYBOARD")], &statements);
}

struct Interpreter(Child, BufReader<ChildStdout>);

impl Interpreter {
    fn start(directory: &TestDirectory, engine: &str) -> Self {
        let mut command = directory.create_command(&format!("exec mycc interpreter.cob --engine {engine}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut interpreter = Self(child, output);
        assert_eq!(interpreter.exchange(""), "ready\n");
        interpreter
    }

    fn exchange(&mut self, request: &str) -> String {
        let mut answer = String::new();
        self.0.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        self.1.read_line(&mut answer).unwrap();
        answer
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

#[test]
fn random_statements_agree_with_the_model() {
    for (organization, is_shared) in
        ["INDEXED", "ORGANIZATION RELATIVE"].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let directory = TestDirectory::new(&[]);
        write_interpreter(&directory, organization, is_shared);
        let mut processes = ["jit", "machine"].map(|engine| Interpreter::start(&directory, engine));
        let (mut model, mut random) = (Model { is_shared, ..Model::default() }, fastrand::Rng::with_seed(13));
        let mut statuses = BTreeSet::new();
        for step in 0..6000 {
            let (index, (verb, _)) = (random.usize(..4), STATEMENTS[random.usize(..STATEMENTS.len())]);
            // Transactions and opens last long enough to meet each other.
            if matches!(verb, "close" | "commit" | "undo" | "input") && random.u8(..3) > 0 {
                continue;
            }
            let (key, text) = (random.u16(1..if step < 3000 { 8 } else { 40 }), format!("{step:06}"));
            let answer = processes[index / 2].exchange(&format!("{}{verb}\n{key:04}{text}\n", ["A", "B"][index % 2]));
            let expected = model.execute(index, verb, key, &text);
            let context = format!("{organization}, shared: {is_shared}, step {step}: connector {index} {verb} {key}");
            assert_eq!(answer.get(..expected.len()), Some(&*expected), "{context}");
            statuses.insert(expected[..2].to_owned());
        }
        assert!(
            ["10", "22", "23", if is_shared { "51" } else { "61" }].iter().all(|&status| statuses.contains(status))
        );
    }
}
