//! The values of a serialized policy. Every type also parses from a string, for environment variables.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// A longer duration string probably has the wrong unit. The attribute applies the same limit.
const MAX_DURATION_WITH_UNITS: Duration = Duration::from_hours(30 * 24);

pub(super) enum Value {
    Bool(bool),
    Integer(u64),
    Float(f64),
    String(String),
}

impl Value {
    pub fn is_keyword(&self, keyword: &str) -> bool {
        matches!(self, Self::String(string) if string.eq_ignore_ascii_case(keyword))
    }

    pub fn to_variant<T: Copy>(&self, variants: &[(&str, T)]) -> Option<T> {
        variants.iter().find(|(name, _)| self.is_keyword(name)).map(|(_, variant)| *variant)
    }

    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(boolean) => Some(*boolean),
            _ => self.to_variant(&[("true", true), ("false", false)]),
        }
    }

    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Bool(_) => None,
            Self::Integer(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            Self::String(string) => string.parse().ok(),
        }
    }

    pub fn to_u32(&self) -> Option<u32> {
        let number = self.to_f64()?;
        let integer = number as u32;
        (f64::from(integer) == number).then_some(integer)
    }

    pub fn to_duration(&self) -> Option<Duration> {
        let parse_seconds = || Duration::try_from_secs_f64(self.to_f64()?).ok();
        match self {
            Self::Integer(seconds) => Some(Duration::from_secs(*seconds)),
            Self::Bool(_) | Self::Float(_) => parse_seconds(),
            // An `f64` would lose precision on the long durations that `format_duration` writes in seconds.
            Self::String(seconds) if self.to_f64().is_some() => {
                humantime::parse_duration(&format!("{seconds}s")).ok().or_else(parse_seconds)
            }
            Self::String(string) => parse_duration_with_units(string),
        }
    }
}

fn parse_duration_with_units(string: &str) -> Option<Duration> {
    // `M` is ambiguous: minutes in an uppercase string, but months to `humantime`.
    if string.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return None;
    }
    // Parses each term separately: `humantime` reads "1 30s" as 130 s, and panics when a sum overflows.
    let characters: Vec<_> = string.to_lowercase().chars().collect();
    let terms = characters.chunk_by(|left, right| !left.is_alphabetic() || right.is_alphabetic());
    let mut total = None;
    for term in terms.map(String::from_iter) {
        let number = term.trim_end_matches(char::is_alphabetic).trim();
        if number.contains(char::is_whitespace) {
            return None;
        }
        let duration = humantime::parse_duration(&term).ok()?;
        total = Some(duration.checked_add(total.unwrap_or_default())?);
    }
    total.filter(|total| *total <= MAX_DURATION_WITH_UNITS)
}

pub(super) fn format_duration(duration: Duration) -> Value {
    Value::String(if duration <= MAX_DURATION_WITH_UNITS {
        humantime::format_duration(duration).to_string()
    } else {
        format!("{}.{:09}", duration.as_secs(), duration.subsec_nanos())
    })
}

impl From<u32> for Value {
    fn from(count: u32) -> Self {
        Self::Integer(count.into())
    }
}

impl From<&str> for Value {
    fn from(string: &str) -> Self {
        Self::String(string.to_owned())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(boolean) => boolean.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::String(string) => write!(f, "{string:?}"),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool(boolean) => boolean.serialize(serializer),
            Self::Integer(number) => number.serialize(serializer),
            Self::Float(number) => number.serialize(serializer),
            Self::String(string) => string.serialize(serializer),
        }
    }
}
