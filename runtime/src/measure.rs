//! `--profile` and `--coverage`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use crate::State;

/// The time between two marks is charged to the first one's region: a paragraph or a C function.
#[derive(Default)]
pub(crate) struct Profile {
    places: BTreeMap<Vec<u8>, usize>,
    /// How often each region was entered, and the time spent in it.
    totals: Vec<(u64, Duration)>,
    current: Option<(usize, Instant)>,
}

/// Control has entered the named region, or with an `entered` of 0 has come back to it from a call.
pub(crate) fn mark(state: &mut State, name: &[u8], entered: i64) {
    let profile = &mut state.profile;
    profile.stop();
    let place = profile.places.get(name).copied().unwrap_or_else(|| {
        profile.totals.push(Default::default());
        *profile.places.entry(name.to_vec()).or_insert(profile.totals.len() - 1)
    });
    profile.totals[place].0 += entered as u64;
    profile.current = Some((place, Instant::now()));
}

impl Profile {
    fn stop(&mut self) {
        if let Some((place, since)) = self.current.take() {
            self.totals[place].1 += since.elapsed();
        }
    }
}

/// Prints the profile, the dearest region first.
pub(crate) fn report_profile(state: &mut State) {
    let mut profile = std::mem::take(&mut state.profile);
    profile.stop();
    let mut rows: Vec<_> = profile.places.iter().map(|(name, &place)| (profile.totals[place], name)).collect();
    rows.sort_by_key(|&((_, time), _)| std::cmp::Reverse(time));
    let whole = profile.totals.iter().map(|(_, time)| time.as_secs_f64()).sum::<f64>().max(1e-9);
    let mut table = format!("{:>12} {:>11} {:>6}  paragraph or function\n", "entries", "own ms", "share");
    for ((entries, time), name) in &rows {
        let (time, name) = (time.as_secs_f64(), String::from_utf8_lossy(name));
        let _ = writeln!(table, "{entries:>12} {:>11.3} {:>5.1}%  {name}", 1000.0 * time, 100.0 * time / whole);
    }
    if !rows.is_empty() {
        crate::process::write_error(table.as_bytes());
    }
}

/// Adds one module's counts to the lcov file that `MYCC_COVERAGE` names, or `coverage.info`.
///
/// `layout` is the text of the records, with a NUL where each count belongs. `order` says, in `u32`s, which that is.
pub(crate) fn write_coverage(state: &mut State, layout: &[u8], order: &[u8], counts: &[u8]) {
    let count =
        |&index: &[u8; 4]| u64::from_le_bytes(counts.as_chunks().0[u32::from_le_bytes(index) as usize]).to_string();
    let counts = order.as_chunks().0.iter().map(count);
    let parts = layout.split(|&byte| byte == 0).zip(counts.chain([String::new()]));
    let text: Vec<u8> = parts.flat_map(|(part, count)| [part, count.as_bytes()].concat()).collect();
    let path = state.variable(b"MYCC_COVERAGE").unwrap_or_else(|| b"coverage.info".to_vec());
    let path = std::path::PathBuf::from(std::ffi::OsString::from_vec(path));
    let first = !std::mem::replace(&mut state.wrote_coverage, true);
    let file = std::fs::File::options().create(true).write(true).truncate(first).append(!first).open(&path);
    if let Err(error) = file.and_then(|mut file| std::io::Write::write_all(&mut file, &text)) {
        crate::process::write_error(format!("error: cannot write {}: {error}\n", path.display()).as_bytes());
    }
}
