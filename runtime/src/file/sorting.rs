//! The entries for a sort file.

use super::status::{self, Failure};
use super::{get_connector, operate};
use crate::State;
use crate::sort::{DEFAULT_BUDGET, Keys, Sorter};

/// `COB_SORT_MEMORY` sets the memory budget, in bytes or with K, M or G.
pub(crate) fn begin_sort(state: &mut State, handle: i64, keys: &[u8]) {
    let setting = String::from_utf8(state.variable(b"COB_SORT_MEMORY").unwrap_or_default()).unwrap_or_default();
    let shift = ["K", "M", "G"].iter().position(|unit| setting.ends_with(unit)).map_or(0, |index| 10 * (index + 1));
    let budget = setting
        .trim_end_matches(['K', 'M', 'G'])
        .parse::<u32>()
        .map_or(DEFAULT_BUDGET, |count| (count as usize) << shift);
    if let Some(connector) = get_connector(state, handle) {
        connector.sorter = Some(Sorter::new(Keys::from_bytes(keys), budget));
    }
}

fn describe_scratch_error(error: std::io::Error) -> Failure {
    status::PERMANENT_ERROR.because(format!("cannot use a work file in {}: {error}", std::env::temp_dir().display()))
}

pub(crate) fn release(state: &mut State, handle: i64, record: &[u8]) -> i64 {
    operate(state, handle, |connector, _, _| {
        let sorter = connector.sorter.as_mut().filter(|sorter| !sorter.is_returning());
        let sorter = sorter.ok_or_else(|| status::NOT_FOR_OUTPUT.because("RELEASE outside an input procedure"))?;
        sorter.release(record).map(|()| (status::SUCCESS, 0)).map_err(describe_scratch_error)
    })
}

pub(crate) fn return_record(state: &mut State, handle: i64, out: &mut [u8]) -> i64 {
    operate(state, handle, |connector, _, _| {
        let sorter = connector.sorter.as_mut();
        let sorter = sorter.ok_or_else(|| status::NOT_FOR_INPUT.because("RETURN outside an output procedure"))?;
        let length = sorter.next(out).map_err(describe_scratch_error)?.ok_or(status::END_OF_FILE)?;
        out[length..].fill(b' ');
        Ok((status::SUCCESS, length))
    })
}
