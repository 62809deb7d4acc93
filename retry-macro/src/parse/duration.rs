//! Parses duration strings such as `"250ms"` and `"1h 30min"`.

use std::time::Duration;

/// A longer duration almost certainly has the wrong unit. Deserialized policies have the same limit.
const MAX_DURATION: Duration = Duration::from_hours(30 * 24);

pub enum DurationError {
    Malformed,
    /// `M`, which `humantime` reads as months, and which is easily written for minutes.
    MonthUnit,
    /// A number without a unit precedes another number.
    MissingUnit,
    /// Above [`MAX_DURATION`].
    TooLong,
}

/// Parses a number of seconds, or a sum of terms that each have a unit.
pub fn parse_duration_string(string: &str) -> Result<Duration, DurationError> {
    if string.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(DurationError::MonthUnit);
    }
    if let Ok(seconds) = string.parse() {
        return Duration::try_from_secs_f64(seconds).map_err(|_| DurationError::Malformed);
    }
    // Each term is parsed separately: `humantime` reads "1 30s" as 130 s, and panics when a sum overflows.
    let characters: Vec<_> = string.to_lowercase().chars().collect();
    let terms = characters.chunk_by(|left, right| !left.is_alphabetic() || right.is_alphabetic());
    let mut sum = None;
    for term in terms.map(String::from_iter) {
        if term.trim_end_matches(char::is_alphabetic).trim().contains(char::is_whitespace) {
            return Err(DurationError::MissingUnit);
        }
        let duration = humantime::parse_duration(&term).map_err(|_| DurationError::Malformed)?;
        sum = Some(duration.saturating_add(sum.unwrap_or_default()));
    }
    match sum {
        None => Err(DurationError::Malformed),
        Some(sum) if sum > MAX_DURATION => Err(DurationError::TooLong),
        Some(sum) => Ok(sum),
    }
}
