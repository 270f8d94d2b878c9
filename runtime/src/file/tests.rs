//! Fault injection: each write, truncation and sync of a run on an indexed file fails in turn, or is where the process
//! is killed or the power is cut. The limits that cause spills and checkpoints are tiny in this build.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::rc::Rc;

use super::descriptor::Operation;
use super::{Closing, Description, Key, Mode, Organization, Reading, Relation, transaction};
use crate::State;

type Hook = Box<dyn FnMut(&File, Operation) -> Option<io::Result<usize>>>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
}

/// Returns the result that replaces the operation's own. Syncs are only simulated.
pub(super) fn inject_fault(file: &File, operation: Operation) -> Option<io::Result<usize>> {
    let injected = HOOK.with_borrow_mut(|hook| hook.as_mut()?(file, operation));
    injected.or(matches!(operation, Operation::Sync).then_some(Ok(0)))
}

const RECORD_LENGTH: usize = 200;
const SECTOR_LENGTH: usize = 512;

/// By prime key, each record and when its alternate key was set.
type Model = BTreeMap<u16, (Vec<u8>, usize)>;

/// The records in the order of the prime key, then in that of the alternate key.
type Listing = Vec<Vec<u8>>;

fn list_model(model: &Model) -> Listing {
    let mut by_alternate: Vec<_> = model.values().collect();
    by_alternate.sort_by_key(|(record, time)| (record[2], *time));
    model.values().chain(by_alternate).map(|(record, _)| record.clone()).collect()
}

struct Run<'a> {
    state: State,
    path: &'a [u8],
}

impl<'a> Run<'a> {
    fn new(path: &'a Path) -> Self {
        let keys = vec![Key { offset: 0, size: 2, duplicates: false }, Key { offset: 2, size: 1, duplicates: true }];
        let (organization, min_length, max_length) = (Organization::Indexed, RECORD_LENGTH, RECORD_LENGTH);
        let (sequential_access, optional, ebcdic) = (false, true, false);
        let description =
            Description { organization, sequential_access, optional, ebcdic, min_length, max_length, keys };
        let mut state = State::new(Vec::new());
        super::define(&mut state, b"TEST-FILE", &description.to_bytes());
        Self { state, path: path.as_os_str().as_encoded_bytes() }
    }

    fn open(&mut self, mode: Mode) -> bool {
        super::open(&mut self.state, 1, mode as i64, self.path) < 10
    }

    fn close(&mut self) -> bool {
        super::close(&mut self.state, 1, Closing::Normal as i64) == 0
    }

    fn list(&mut self) -> Listing {
        let (mut listing, mut record) = (Vec::new(), [0; RECORD_LENGTH]);
        for key in 0..2 {
            let mut status = super::start(&mut self.state, 1, &record, Relation::First as i64, key, 0) as u8;
            while status < 10 {
                status = super::read(&mut self.state, 1, &mut record, Reading::Next as i64, 0) as u8;
                listing.extend((status < 10).then(|| record.to_vec()));
            }
            assert!(matches!(status, 10 | 23), "status {status}");
        }
        listing
    }
}

/// Checks that a reader finds one of `acceptable` and changes nothing, and that a writer can go on from there.
fn check_file(path: &Path, acceptable: &[Listing], context: &str) {
    let (mut run, bytes) = (Run::new(path), fs::read(path).ok());
    assert!(run.open(Mode::Input), "{context}");
    let listing = run.list();
    assert!(acceptable.contains(&listing), "{context}: {} records", listing.len() / 2);
    assert!(run.close() && fs::read(path).ok() == bytes, "{context}");
    assert!(run.open(Mode::InputOutput), "{context}");
    assert_eq!(super::write(&mut run.state, 1, &[0xff; RECORD_LENGTH], 0), 0, "{context}");
    assert!(run.close() && run.open(Mode::Input), "{context}");
    let mut updated = run.list();
    assert_eq!(updated.len(), listing.len() + 2, "{context}");
    updated.retain(|record| record[0] != 0xff);
    assert!(updated == listing && run.close(), "{context}");
}

/// Runs statements until an OPEN or a CLOSE fails. At all times `acceptable` is what a crash may leave.
fn run_statements(path: &Path, seed: u64, acceptable: &RefCell<Vec<Listing>>) {
    let (mut run, mut random, mut model) = (Run::new(path), fastrand::Rng::with_seed(seed), Model::new());
    let mut time = 0;
    let end_transaction = |model: &Model, end: &mut dyn FnMut() -> bool| {
        acceptable.borrow_mut().push(list_model(model));
        end().then(|| acceptable.replace(vec![list_model(model)])).is_some()
    };
    let update = Mode::InputOutput;
    for (mode, counts) in
        [(update, &[3, 2][..]), (update, &[60, 1, 2, 1, 1]), (Mode::Output, &[50]), (update, &[2, 70, 9])]
    {
        if mode == Mode::Output {
            model.clear();
        }
        if !end_transaction(&model, &mut || run.open(mode)) {
            return;
        }
        for (index, &count) in counts.iter().enumerate() {
            for _ in 0..count {
                let (key, mut record) = (random.u16(..150), vec![random.u8(..); RECORD_LENGTH]);
                record[..3].copy_from_slice(&[0, key as u8, random.u8(..20)]);
                time += 1;
                let (status, new) = match model.get(&key) {
                    None => (super::write(&mut run.state, 1, &record, 0), Some(time)),
                    Some(_) if mode == Mode::Output => continue,
                    Some(_) if random.bool() => (super::delete(&mut run.state, 1, &record, 0), None),
                    Some((old, old_time)) => {
                        let time = if old[2] == record[2] { *old_time } else { time };
                        (super::rewrite(&mut run.state, 1, &record, 0), Some(time))
                    }
                };
                assert!(matches!(status, 0 | 2 | 30 | 34), "status {status}");
                match new {
                    _ if status >= 10 => None,
                    Some(time) => model.insert(key, (record, time)),
                    None => model.remove(&key),
                };
            }
            if index + 1 < counts.len() {
                end_transaction(&model, &mut || transaction::commit(&mut run.state));
            }
        }
        if !end_transaction(&model, &mut || run.close()) {
            return;
        }
    }
}

fn apply(image: &mut Vec<u8>, offset: usize, bytes: Option<&[u8]>) {
    let end = offset + bytes.map_or(0, <[u8]>::len);
    image.resize(if bytes.is_some() { image.len().max(end) } else { end }, 0);
    image[offset..end].copy_from_slice(bytes.unwrap_or_default());
}

#[test]
fn a_kill_or_a_power_cut_at_any_write_leaves_a_commit() {
    for seed in 0..2 {
        let directory = tempfile::tempdir().unwrap();
        let (path, acceptable) = (directory.path().join("file"), Rc::new(RefCell::new(vec![Listing::new()])));
        let crashes = Rc::new(RefCell::new(Vec::new()));
        // What the disk has for certain, and each sector or truncation that it may have.
        let (mut durable, mut unsynced) = (None::<Vec<u8>>, Vec::<(usize, Option<Vec<u8>>)>::new());
        let mut random = fastrand::Rng::with_seed(seed);
        let hook = {
            let (path, acceptable, crashes) = (path.clone(), acceptable.clone(), crashes.clone());
            move |file: &File, operation: Operation| {
                (path.metadata().ok()?.ino() == file.metadata().unwrap().ino()).then_some(())?;
                let (mut killed, first_new) = (fs::read(&path).unwrap(), unsynced.len());
                let durable = durable.get_or_insert_with(|| killed.clone());
                match operation {
                    Operation::Write { offset, bytes } => {
                        let first_length = bytes.len().min(SECTOR_LENGTH - offset as usize % SECTOR_LENGTH);
                        let (first, rest) = bytes.split_at(first_length);
                        let mut offset = offset as usize;
                        for sector in [first].into_iter().chain(rest.chunks(SECTOR_LENGTH)) {
                            unsynced.push((offset, Some(sector.to_vec())));
                            offset += sector.len();
                        }
                    }
                    Operation::Truncate(length) => unsynced.push((length as usize, None)),
                    Operation::Append(_) | Operation::Sync => {}
                }
                let mut cut = durable.clone();
                let kept_percent = [30, 70, 95][random.usize(..3)];
                for (offset, bytes) in unsynced.iter().filter(|_| random.u8(..100) < kept_percent) {
                    apply(&mut cut, *offset, bytes.as_deref());
                }
                for (offset, bytes) in &unsynced[first_new..random.usize(first_new..=unsynced.len())] {
                    apply(&mut killed, *offset, bytes.as_deref());
                }
                if matches!(operation, Operation::Sync) {
                    unsynced.clear();
                    durable.clone_from(&killed);
                }
                crashes.borrow_mut().extend([killed, cut].map(|image| (image, acceptable.borrow().clone())));
                None
            }
        };
        HOOK.set(Some(Box::new(hook)));
        run_statements(&path, seed, &acceptable);
        HOOK.set(None);
        assert!(crashes.borrow().len() > 200 && acceptable.borrow()[0].len() > 100);
        for (index, (image, acceptable)) in crashes.take().into_iter().enumerate() {
            fs::write(&path, image).unwrap();
            check_file(&path, &acceptable, &format!("seed {seed}, crash {index}"));
        }
    }
}

#[test]
fn a_failure_of_any_write_or_sync_loses_no_commit() {
    for is_lasting in [false, true] {
        for failing_index in 0.. {
            let directory = tempfile::tempdir().unwrap();
            let (path, acceptable) = (directory.path().join("file"), RefCell::new(vec![Listing::new()]));
            let count = Rc::new(std::cell::Cell::new(0));
            let hook_count = count.clone();
            HOOK.set(Some(Box::new(move |file, operation| {
                let index = hook_count.replace(hook_count.get() + 1);
                (index == failing_index || is_lasting && index > failing_index).then_some(())?;
                if let Operation::Write { offset, bytes } = operation {
                    let length = bytes.len() / 2 / SECTOR_LENGTH * SECTOR_LENGTH;
                    file.write_all_at(&bytes[..length], offset).unwrap();
                }
                let is_sync = matches!(operation, Operation::Sync);
                Some(Err(io::Error::from_raw_os_error(if is_sync { libc::EIO } else { libc::ENOSPC })))
            })));
            run_statements(&path, 7, &acceptable);
            HOOK.set(None);
            check_file(&path, &acceptable.take(), &format!("operation {failing_index}, lasting: {is_lasting}"));
            assert_eq!(directory.path().read_dir().unwrap().count(), 1);
            if count.get() <= failing_index {
                assert!(failing_index > 100);
                break;
            }
        }
    }
}
