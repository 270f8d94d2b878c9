//! The ordered map against a `BTreeMap`, through spills, merges, checkpoints and snapshots.

use std::collections::BTreeMap;
use std::ops::Bound::Unbounded;
use std::sync::Arc;

use super::Database;
use super::entry::{Entry, Seek};
use super::hash_index::hash_key;
use crate::file::Content;
use crate::file::descriptor::Descriptor;

fn create_database(directory: &std::path::Path) -> (Arc<Descriptor>, Database) {
    let descriptor = Arc::new(Descriptor::new(tempfile::tempfile_in(directory).unwrap(), false));
    let mut database = Database::new(descriptor.clone(), directory);
    database.clear().unwrap();
    (descriptor, database)
}

fn put(database: &mut Database, entry: Entry) {
    database.load().unwrap();
    database.map.changes.reserve().unwrap();
    database.put(entry, None);
    database.map.changes.end_statement();
}

/// Pairs of prime keys that have one hash.
fn find_collisions() -> Vec<Vec<u8>> {
    let mut seen = rustc_hash::FxHashMap::default();
    let keys = (0..400_000_u32).map(|number| [&[0][..], &number.to_be_bytes()].concat());
    let pairs = keys.filter_map(|key| Some([seen.insert(hash_key(&key), key.clone())?, key]));
    pairs.flatten().collect()
}

#[test]
fn the_map_agrees_with_an_ordered_map() {
    let directory = tempfile::tempdir().unwrap();
    let (descriptor, mut database) = create_database(directory.path());
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), BTreeMap::<Vec<u8>, Vec<u8>>::new());
    let collisions = find_collisions();
    assert!(collisions.len() >= 4);
    // Long runs of statements without a scan reach the limit on sorted runs.
    for (step_count, scan_percent) in [(6000, 30), (30, 30), (300, 30), (15000, 0), (60, 50), (3000, 5), (9000, 40)] {
        for step in 0..step_count {
            let mut key = vec![0; random.usize(..4) * 7];
            key.extend((0..random.usize(1..5)).map(|_| random.u8(..4)));
            let has_serial = random.u8(..4) == 0;
            if has_serial {
                key = [&[9, random.u8(..30)][..], &random.u64(..4).to_be_bytes()].concat();
            } else if random.u8(..8) == 0 {
                key = collisions[random.usize(..4)].clone();
            }
            database.load().unwrap();
            if random.u8(..100) < scan_percent {
                let (seek, mut found) =
                    (Seek { key: &key, is_inclusive: random.bool(), is_forward: random.bool() }, Vec::new());
                let visit = |key: &[u8], value: &[u8]| {
                    found.extend((key[0] != 0xff).then(|| (key.to_vec(), value.to_vec())));
                    found.len() < 5
                };
                database.map.scan(seek, visit).unwrap();
                let expected: Vec<_> = match seek.is_forward {
                    true => model.range::<[u8], _>((seek.to_bound(), Unbounded)).take(5).collect(),
                    false => model.range::<[u8], _>((Unbounded, seek.to_bound())).rev().take(5).collect(),
                };
                assert!(found.iter().map(|(key, value)| (key, value)).eq(expected), "{seek:?}");
                let is_expected = model.keys().any(|other| other.starts_with(&[9, step as u8 % 30]));
                assert_eq!(database.map.has_group(&[9, step as u8 % 30]).unwrap(), is_expected);
            } else if random.u8(..4) > 0 {
                let value = random.bool().then(|| vec![random.u8(..); random.usize(..40)]);
                put(&mut database, Entry { key: &key, value: value.as_deref(), has_serial });
                _ = if let Some(value) = value { model.insert(key, value) } else { model.remove(&key) };
            } else if !has_serial {
                assert_eq!(database.map.get(&key, <[u8]>::to_vec).unwrap().as_ref(), model.get(&key));
            }
            if step == 2500 || step == 2520 {
                database.commit().unwrap();
            }
        }
        database.close().unwrap();
        database = Database::new(descriptor.clone(), directory.path());
        database.load().unwrap();
        let mut stored = BTreeMap::new();
        let keep = |key: &[u8], value: &[u8]| key[0] != 0xff && stored.insert(key.to_vec(), value.to_vec()).is_none();
        database.map.scan(Seek::ALL, keep).unwrap();
        assert!(stored == model);
    }
}

#[test]
fn rewriting_a_tenth_of_the_records_hardly_grows_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let (descriptor, mut database) = create_database(directory.path());
    let mut rewrite = |step: usize, byte: u8| {
        for number in (0..40_000_u32).step_by(step) {
            put(&mut database, Entry::new(&number.to_be_bytes(), Some(&[byte; 120])));
        }
        database.close().unwrap();
        descriptor.get_length().unwrap()
    };
    let loaded_length = rewrite(1, 0);
    assert!(loaded_length < 40_000 * 150, "{loaded_length}");
    for byte in 1..4 {
        let length = rewrite(10, byte);
        assert!(length <= loaded_length + loaded_length / 5, "{loaded_length} bytes grew to {length}");
    }
}
