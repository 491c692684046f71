//! When a provider says that its limit lifts.

use std::time::Duration;

use crewbook_folder::pattern;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::http::{items, text};

/// From a header if there is one, or else from the error's fields or its `words`.
pub(crate) fn requested_wait(
    headers: &HeaderMap,
    error: &Value,
    words: &str,
    status: u16,
) -> Option<Duration> {
    let now = Timestamp::now();
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |count: f64| Duration::try_from_secs_f64(count).ok();
    let until = |end: Timestamp| end.duration_since(now).try_into().unwrap_or_default();
    let at_second = |second: i64| Timestamp::from_second(second).ok().map(until);
    let dated = |date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok();
    // This header comes with every answer, and matters only when the limit is the cause.
    let window = header("anthropic-ratelimit-unified-reset").filter(|_| status == 429);
    None.or_else(|| seconds(header("retry-after-ms")?.parse::<f64>().ok()? / 1000.0))
        .or_else(|| seconds(header("retry-after")?.parse().ok()?))
        .or_else(|| dated(header("retry-after")?).map(until))
        .or_else(|| at_second(window?.parse().ok()?))
        .or_else(|| at_second(error["resets_at"].as_i64()?))
        .or_else(|| seconds(error["resets_in_seconds"].as_f64()?))
        .or_else(|| items(&error["details"]).iter().find_map(|it| span(text(&it["retryDelay"]))))
        .or_else(|| lifts_at(words, now).map(until))
}

/// The moment that words such as "try again in 2m" or "resets 3pm (UTC)" name.
pub fn lifts_at(words: &str, now: Timestamp) -> Option<Timestamp> {
    let lead =
        pattern!(r"(?i)\b(?:try again|retry|resets?|regain access)\b(?: (in|after)\b)?(.{1,80})");
    let found = lead.captures(words)?;
    match found.get(1) {
        Some(_) => now.checked_add(span(&found[2])?).ok(),
        None => moment(&found[2], now),
    }
}

fn span(words: &str) -> Option<Duration> {
    let spelt = pattern!(r"^ ?(?:[\d.]+ ?(?:(?:hour|minute|second)s?|ms|[hms]) ?)+").find(words)?;
    spelt.as_str().trim().parse::<SignedDuration>().ok()?.try_into().ok()
}

/// With no zone it is the owner's, and with no date it is the next such time.
fn moment(words: &str, now: Timestamp) -> Option<Timestamp> {
    let clock =
        pattern!(r"(?i)\b(\d\d?)(?::(\d\d))? ?([ap])m\b|\b(\d\d?):(\d\d)").captures(words)?;
    let part = |group| clock.get(group).and_then(|found| found.as_str().parse::<i8>().ok());
    let hour = match clock.get(3) {
        Some(half) => part(1)? % 12 + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 },
        None => part(4)?,
    };
    let time = Time::new(hour, part(2).or(part(5)).unwrap_or(0), 0, 0).ok()?;
    let named = pattern!(r"\bUTC\b|\b[A-Z]\w+/[\w/-]+").find(words);
    let zone = named.and_then(|name| TimeZone::get(name.as_str()).ok());
    let zone = zone.unwrap_or_else(TimeZone::system);
    let today = zone.to_datetime(now).date();
    let days = match date(words, today) {
        Some(date) => vec![date],
        None => vec![today, today.tomorrow().ok()?],
    };
    let mut moments =
        days.into_iter().filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
    // The seconds are cut off, so the limit may last to the end of that minute.
    let minute = SignedDuration::from_mins(1);
    moments.find_map(|moment| moment.checked_add(minute).ok().filter(|end| *end > now))
}

fn date(words: &str, today: Date) -> Option<Date> {
    if let Some(numeric) = pattern!(r"\d{4}-\d\d-\d\d").find(words) {
        return numeric.as_str().parse().ok();
    }
    let spelt = pattern!(r"\b([A-Z][a-z]{2})[a-z]* (\d\d?)(?:st|nd|rd|th)?\b").captures(words)?;
    let in_year =
        |year| Date::strptime("%Y %b %d", format!("{year} {} {}", &spelt[1], &spelt[2])).ok();
    [today.year(), today.year() + 1].into_iter().filter_map(in_year).find(|date| *date >= today)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_limit_is_read_from_its_words() {
        let now = "2026-12-29T16:00:00Z".parse().unwrap();
        for (words, end) in [
            ("Please try again in 1m30.5s. Need more?", "2026-12-29T16:01:30.5Z"),
            ("Please retry after 20 seconds.", "2026-12-29T16:00:20Z"),
            ("You will regain access on 2027-01-01 at 00:00 UTC.", "2027-01-01T00:01:00Z"),
            ("You've hit your limit · resets 3pm (UTC)", "2026-12-30T15:01:00Z"),
            ("Upgrade, or try again at Jan 2nd, 2027 12:05 AM UTC.", "2027-01-02T00:06:00Z"),
        ] {
            assert_eq!(lifts_at(words, now), end.parse().ok(), "{words}");
        }
        assert_eq!(lifts_at("Overloaded. Please try again later.", now), None);
    }
}
