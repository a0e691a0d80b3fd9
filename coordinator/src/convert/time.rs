//! Dates and times from ISO 8601 or SQL text. A value with no offset counts as UTC.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

const YEARS: RangeInclusive<i32> = -99_999..=99_999;
const MICRO_DIGITS: usize = 6;
const DAY_MICROS: i64 = 86_400_000_000;
const MAX_OFFSET_SECONDS: u32 = 18 * 3600;

#[derive(Debug, PartialEq)]
pub struct Micros {
    pub count: i64,
    /// Finer digits were cut off.
    pub cut: bool,
}

/// Days since 1970-01-01. A time of day must be midnight.
pub fn date(text: &str) -> Option<i32> {
    let micros = moment(text).filter(|micros| !micros.cut && micros.count % DAY_MICROS == 0)?;
    (micros.count / DAY_MICROS).try_into().ok()
}

/// Since midnight.
pub fn time_of_day(text: &str) -> Option<Micros> {
    let mut rest = Rest(text);
    let (time, cut) = rest.time()?;
    let seconds = i64::from(time.num_seconds_from_midnight());
    let count = seconds * 1_000_000 + i64::from(time.nanosecond() / 1000);
    rest.0.is_empty().then_some(Micros { count, cut })
}

/// Since 1970-01-01 00:00.
pub fn moment(text: &str) -> Option<Micros> {
    let mut rest = Rest(text);
    let date = rest.date()?;
    let ((time, cut), offset) = if rest.skip("T") || rest.skip(" ") {
        (rest.time()?, rest.offset()?)
    } else {
        ((NaiveTime::MIN, false), TimeDelta::zero())
    };
    let utc = NaiveDateTime::new(date, time) - offset;
    let count = utc.and_utc().timestamp_micros();
    (rest.0.is_empty() && YEARS.contains(&utc.year())).then_some(Micros { count, cut })
}

/// What is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn date(&mut self) -> Option<NaiveDate> {
        let sign = self.sign().unwrap_or(1);
        let year = Some(self.digits()).filter(|year| matches!(year.len(), 4 | 5))?;
        let year = sign * year.parse::<i32>().ok()?;
        NaiveDate::from_ymd_opt(year, self.after("-")?, self.after("-")?)
    }

    fn time(&mut self) -> Option<(NaiveTime, bool)> {
        let (hour, minute) = (self.pair()?, self.after(":")?);
        let (mut second, mut fraction) = (0, "0");
        if self.skip(":") {
            second = self.pair()?;
            if self.skip(".") {
                fraction = self.digits();
            }
        }
        let (kept, finer) = fraction.split_at(fraction.len().min(MICRO_DIGITS));
        let micro = kept.parse::<u32>().ok()? * 10_u32.pow((MICRO_DIGITS - kept.len()) as u32);
        let time = NaiveTime::from_hms_micro_opt(hour, minute, second, micro)?;
        Some((time, finer.bytes().any(|digit| digit != b'0')))
    }

    fn offset(&mut self) -> Option<TimeDelta> {
        if self.0.is_empty() {
            return Some(TimeDelta::zero());
        }
        self.skip(" ");
        if self.skip("Z") || self.skip("UTC") {
            return Some(TimeDelta::zero());
        }
        let sign = self.sign()?;
        let mut seconds = self.pair()? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.skip(":");
                seconds += unit * self.pair().filter(|count| *count < 60)?;
            }
        }
        let offset = TimeDelta::seconds(seconds.into()) * sign;
        (seconds <= MAX_OFFSET_SECONDS).then_some(offset)
    }

    fn sign(&mut self) -> Option<i32> {
        if self.skip("-") {
            return Some(-1);
        }
        self.skip("+").then_some(1)
    }

    fn after(&mut self, separator: &str) -> Option<u32> {
        self.skip(separator).then(|| self.pair())?
    }

    fn pair(&mut self) -> Option<u32> {
        let (pair, rest) = self.0.split_at_checked(2)?;
        self.0 = rest;
        pair.parse().ok().filter(|_| !pair.starts_with('+'))
    }

    fn digits(&mut self) -> &'a str {
        let count = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    fn skip(&mut self, expected: &str) -> bool {
        let rest = self.0.strip_prefix(expected);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn micros(count: i64, cut: bool) -> Option<Micros> {
        Some(Micros { count, cut })
    }

    #[test]
    fn dates_are_proleptic_and_may_be_before_the_common_era() {
        assert_eq!(date("0001-01-01"), Some(-719_162));
        assert_eq!(date("-0001-12-31"), Some(-719_162 - 367));
        assert_eq!(date("+10000-01-01"), Some(2_932_897));
        assert_eq!(date("1970-01-02T00:00:00Z"), Some(1));
        assert_eq!(date("1970-01-02T00:00:00.0000001"), None);
    }

    #[test]
    fn every_spelling_of_an_offset_gives_the_same_instant() {
        for time in [
            "T12:00+02",
            " 12:00:00.000 +02:00",
            "T12:00:00+0200",
            "T09:29:30-00:30:30",
            "T10:00:00Z",
            " 10:00:00.0 UTC",
            " 10:00:00",
        ] {
            let text = format!("1970-01-01{time}");
            assert_eq!(moment(&text), micros(36_000_000_000, false), "{text}");
        }
    }

    #[test]
    fn finer_digits_are_cut_toward_the_past() {
        assert_eq!(moment("1969-12-31T23:59:59.9999999"), micros(-1, true));
        assert_eq!(time_of_day("00:00:00.000001000"), micros(1, false));
        assert_eq!(time_of_day("00:00:00.000001000001"), micros(1, true));
    }

    #[test]
    fn impossible_values_do_not_fit() {
        for text in [
            "infinity",
            "0000-00-00",
            "2023-02-29",
            "+100000-01-01",
            "2020-01-01T23:59:60",
            "2020-01-01T00:00:00.",
            "2020-01-01T00:00+19",
            "2020-01-01 ",
            "2020-+1-01",
        ] {
            assert_eq!(moment(text), None, "{text}");
        }
        for text in ["24:00:00", "-01:00:00", "838:59:59", "12:00:00+02"] {
            assert_eq!(time_of_day(text), None, "{text}");
        }
    }
}
