//! COBOL's day numbers, which start from 1 January 1601, the first day of a 400-year cycle.

const YEARS: std::ops::RangeInclusive<i64> = 1601..=9999;

fn days_before_year(year: i64) -> i64 {
    let past = year - YEARS.start();
    past * 365 + past / 4 - past / 100 + past / 400
}

/// Month 13 gives the length of the year.
fn days_before_month(year: i64, month: i64) -> i64 {
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    (367 * month - 362) / 12 - if month > 2 { 2 - i64::from(leap) } else { 0 }
}

/// YYYYDDD.
pub fn day_of_integer(day: i64) -> Option<i64> {
    (1..=days_before_year(YEARS.end() + 1)).contains(&day).then(|| {
        let guess = YEARS.start() + (day - 1) * 400 / 146_097;
        let year = guess + i64::from(day > days_before_year(guess + 1));
        year * 1000 + day - days_before_year(year)
    })
}

/// YYYYMMDD.
pub fn date_of_integer(day: i64) -> Option<i64> {
    let (year, day) = day_of_integer(day).map(|date| (date / 1000, date % 1000))?;
    let month = day / 32 + 1 + i64::from(day > days_before_month(year, day / 32 + 2));
    Some(year * 10_000 + month * 100 + day - days_before_month(year, month))
}

pub fn integer_of_day(date: i64) -> Option<i64> {
    let (year, day) = (date / 1000, date % 1000);
    (YEARS.contains(&year) && (1..=days_before_month(year, 13)).contains(&day)).then(|| days_before_year(year) + day)
}

pub fn integer_of_date(date: i64) -> Option<i64> {
    let (year, month, day) = (date / 10_000, date / 100 % 100, date % 100);
    let [start, end] = [month, month + 1].map(|month| days_before_month(year, month));
    ((1..=12).contains(&month) && (1..=end - start).contains(&day))
        .then(|| integer_of_day(year * 1000 + start + day))?
}

pub(crate) fn local_time(seconds_since_1970: i64) -> libc::tm {
    // SAFETY: `tm` is integers and one pointer, for all of which zero is valid.
    let mut time: libc::tm = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the right types.
    unsafe { libc::localtime_r(&seconds_since_1970, &mut time) };
    time
}

/// CURRENT-DATE's 21 characters, then YYYYDDD and the day of the week.
///
/// `fixed` is the value of `COB_CURRENT_DATE`, whose digits replace those of the date and time from the left.
pub fn now(fixed: &[u8]) -> Vec<u8> {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let time = local_time(since_epoch.as_secs() as i64);
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, tm_gmtoff, .. } = time;
    let (hundredths, offset) = (since_epoch.subsec_millis() as i32 / 10, tm_gmtoff.abs() as i32 / 60);
    let mut text = Vec::with_capacity(29);
    push_digits(&mut text, (tm_year + 1900).into(), 4);
    for field in [tm_mon + 1, tm_mday, tm_hour, tm_min, tm_sec, hundredths] {
        push_digits(&mut text, field.into(), 2);
    }
    text.push(if tm_gmtoff < 0 { b'-' } else { b'+' });
    push_digits(&mut text, (offset / 60 * 100 + offset % 60).into(), 4);
    text[..16].iter_mut().zip(fixed.iter().filter(|byte| byte.is_ascii_digit())).for_each(|(old, &new)| *old = new);
    let date = text[..8].iter().fold(0, |date, digit| date * 10 + i64::from(digit - b'0'));
    let day = integer_of_date(date).unwrap_or(1);
    push_digits(&mut text, day_of_integer(day).unwrap_or(0) * 10 + (day - 1) % 7 + 1, 8);
    text
}

/// Programs stamp every record with the time, and `format!` would be most of the cost.
#[inline]
fn push_digits(text: &mut Vec<u8>, value: i64, count: u32) {
    text.extend((0..count).rev().map(|place| b'0' + (value / 10_i64.pow(place) % 10) as u8));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_agrees_with_the_c_library() {
        const DAY_OF_1970: i64 = 134_775;
        for day in 1..=3_067_671 {
            // SAFETY: zero is a valid `tm`, and both pointers are to live values of the right types.
            let time = unsafe { *libc::gmtime_r(&((day - DAY_OF_1970) * 86_400), &mut std::mem::zeroed()) };
            let year = i64::from(time.tm_year + 1900);
            let (date, ordinal) = (
                year * 10_000 + i64::from((time.tm_mon + 1) * 100 + time.tm_mday),
                year * 1000 + i64::from(time.tm_yday + 1),
            );
            assert_eq!(
                [date_of_integer(day), day_of_integer(day), integer_of_date(date), integer_of_day(ordinal)],
                [date, ordinal, day, day].map(Some)
            );
        }
        assert_eq!([integer_of_date(19_000_229), integer_of_day(2_023_366), date_of_integer(3_067_672)], [None; 3]);
    }
}
