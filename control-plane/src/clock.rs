//! Times as the store keeps them and as people write and read them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error};

/// The present, to the millisecond that the store keeps.
pub fn now() -> Timestamp {
    from_millis(Timestamp::now().as_millisecond())
}

pub fn from_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

/// Stops at the year 9999, so that any duration will do.
pub fn after(duration: Duration) -> Timestamp {
    now().checked_add(duration).unwrap_or(from_millis(Timestamp::MAX.as_second() * 1000))
}

pub fn ago(duration: Duration) -> Timestamp {
    now().checked_sub(duration).unwrap_or_default()
}

/// `2027-01-02 12:30:00 UTC`
pub fn show(time: Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}

/// Reads `2h`, meaning that long ago, a UTC date, or an RFC 3339 time.
pub fn parse_moment(text: &str) -> Result<Timestamp, String> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
    humantime::parse_duration(text)
        .map(ago)
        .or_else(|_| text.parse())
        .or_else(|_| in_utc())
        .map_err(|_| format!("{text:?} is not a time such as 2h, 2027-01-02 or 2027-01-02T12:00Z"))
}

/// Deserializes a duration such as `90d`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    humantime::parse_duration(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_an_age_a_date_or_a_time() {
        assert!(parse_moment("2h").unwrap() < ago(Duration::from_mins(119)));
        assert_eq!(show(parse_moment("2027-01-02").unwrap()), "2027-01-02 00:00:00 UTC");
        assert_eq!(show(parse_moment("2027-01-02T12:00+01").unwrap()), "2027-01-02 11:00:00 UTC");
        assert!(parse_moment("yesterday").is_err());
    }
}
