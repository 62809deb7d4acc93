//! Serialization of `Policy`, in the format of `docs/configuration.md`. Every later release must parse whatever an
//! earlier one wrote or accepted, with the same meaning.

mod value;

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess};
use serde::ser::{Serialize, SerializeMap, Serializer};
use value::{Value, format_duration};

use super::{Jitter, Policy, Schedule};

const SCHEDULES: [(&str, Schedule); 4] = [
    ("exponential", Schedule::Exponential),
    ("linear", Schedule::Linear),
    ("fibonacci", Schedule::Fibonacci),
    ("constant", Schedule::Constant),
];

const JITTERS: [(&str, Jitter); 5] = [
    ("additive", Jitter::Additive),
    ("full", Jitter::Full),
    ("equal", Jitter::Equal),
    ("decorrelated", Jitter::Decorrelated),
    ("none", Jitter::None),
];

const EXPECTED_DURATION: &str = "a number of seconds, or a string such as \"250ms\", \"5min\" or \"1h 30min\" \
    of at most 30 days, with a unit after each number (an uppercase M would mean months)";

struct ConfigKey {
    name: &'static str,
    expected: &'static str,
    read: fn(Policy, &Value) -> Option<Policy>,
    /// Returns `None` to omit the key.
    write: fn(&Policy) -> Option<Value>,
}

/// Default values are serialized too, so that changing a default does not change a stored policy.
const KEYS: [ConfigKey; 12] = [
    ConfigKey {
        name: "retries",
        expected: "an integer from 0 to 4294967295, or \"unlimited\"",
        read: |policy, value| {
            if value.is_keyword("unlimited") {
                Some(policy.unlimited_retries())
            } else {
                Some(policy.retries(value.to_u32()?))
            }
        },
        write: |policy| Some(policy.retries.map_or("unlimited".into(), Value::from)),
    },
    ConfigKey {
        name: "backoff",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.backoff(value.to_duration()?)),
        write: |policy| Some(format_duration(policy.backoff)),
    },
    ConfigKey {
        name: "factor",
        expected: "a finite number of at least 1",
        read: |policy, value| policy.try_factor(value.to_f64()?).ok(),
        write: |policy| Some(Value::Float(policy.factor)),
    },
    ConfigKey {
        name: "schedule",
        expected: "\"exponential\", \"linear\", \"fibonacci\" or \"constant\"",
        read: |policy, value| Some(policy.schedule(value.to_variant(&SCHEDULES)?)),
        write: |policy| format_variant(policy.schedule, &SCHEDULES),
    },
    ConfigKey {
        name: "max_delay",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.max_delay(value.to_duration()?)),
        write: |policy| policy.max_delay.map(format_duration),
    },
    ConfigKey {
        name: "jitter",
        expected: "\"additive\", \"full\", \"equal\", \"decorrelated\" or \"none\"",
        read: |policy, value| Some(policy.jitter(value.to_variant(&JITTERS)?)),
        write: |policy| format_variant(policy.jitter, &JITTERS),
    },
    ConfigKey {
        name: "max_retry_after",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.max_retry_after(value.to_duration()?)),
        write: |policy| Some(format_duration(policy.max_retry_after)),
    },
    ConfigKey {
        name: "deadline",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.deadline(value.to_duration()?)),
        write: |policy| policy.deadline.map(format_duration),
    },
    ConfigKey {
        name: "total_retries",
        expected: "an integer from 0 to 4294967295",
        read: |policy, value| Some(policy.total_retries(value.to_u32()?)),
        write: |policy| policy.total_retries.map(Value::from),
    },
    ConfigKey {
        name: "reset_after",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.reset_after(value.to_duration()?)),
        write: |policy| policy.reset_after.map(format_duration),
    },
    ConfigKey {
        name: "retry_for",
        expected: EXPECTED_DURATION,
        read: |policy, value| Some(policy.retry_for(value.to_duration()?)),
        write: |policy| policy.retry_for.map(format_duration),
    },
    ConfigKey {
        name: "isolated",
        expected: "true or false",
        read: |policy, value| Some(policy.isolated(value.to_bool()?)),
        write: |policy| policy.isolated.then_some(Value::Bool(true)),
    },
];

fn format_variant<T: PartialEq>(variant: T, variants: &[(&str, T)]) -> Option<Value> {
    variants.iter().find(|(_, candidate)| *candidate == variant).map(|(name, _)| (*name).into())
}

/// Ignores case and separators, so that `max_delay`, `MAX_DELAY`, `max-delay` and `maxDelay` are the same key.
fn normalize_key(key: &str) -> impl Iterator<Item = char> {
    key.chars()
        .filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace())
        .map(|c| c.to_ascii_lowercase())
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries: Vec<_> =
            KEYS.iter().filter_map(|key| Some((key.name, (key.write)(self)?))).collect();
        let mut map = serializer.serialize_map(Some(entries.len()))?;
        for (name, value) in &entries {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new().overlay(deserializer)
    }
}

impl Policy {
    /// Deserializes a policy with `self` as the defaults: an omitted key keeps its value from `self`.
    ///
    /// # Errors
    /// Fails on an unknown key, a duplicate key or an invalid value, as `Deserialize` does.
    ///
    /// ```
    /// # use retry_with_backoff::{Jitter, Policy};
    /// const DEFAULTS: Policy = Policy::new().retries(10).jitter(Jitter::Full);
    /// let policy = DEFAULTS.overlay(serde_json::json!({ "retries": 3 })).unwrap();
    /// assert_eq!(policy, DEFAULTS.retries(3));
    /// ```
    pub fn overlay<'de, D: Deserializer<'de>>(self, deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(PolicyVisitor(self))
    }
}

struct PolicyVisitor(Policy);

impl<'de> de::Visitor<'de> for PolicyVisitor {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of retry settings, such as `retries` and `backoff`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        let Self(mut policy) = self;
        let mut seen_keys: Vec<(&str, String)> = Vec::new();
        while let Some(input_key) = map.next_key::<String>()? {
            let Some(key) =
                KEYS.iter().find(|key| normalize_key(key.name).eq(normalize_key(&input_key)))
            else {
                let valid_keys = KEYS.map(|key| key.name).join(", ");
                return Err(de::Error::custom(format!(
                    "unknown key {input_key:?}: use one of {valid_keys}"
                )));
            };
            if let Some((name, previous_key)) = seen_keys.iter().find(|(name, _)| *name == key.name)
            {
                return Err(de::Error::custom(format!(
                    "`{name}` is set twice, as {previous_key:?} and as {input_key:?}: remove one"
                )));
            }
            seen_keys.push((key.name, input_key));
            policy = map.next_value_seed(ValueVisitor { key, policy })?;
        }
        Ok(policy)
    }
}

/// Deserializes the value of `key`. Rejecting it inside the visitor lets the format add the line number to the error.
struct ValueVisitor {
    key: &'static ConfigKey,
    policy: Policy,
}

impl ValueVisitor {
    fn apply<E: de::Error>(self, value: Value) -> Result<Policy, E> {
        let ConfigKey { name, expected, read, .. } = self.key;
        read(self.policy, &value)
            .ok_or_else(|| E::custom(format!("`{name}` cannot be {value}: write {expected}")))
    }
}

impl<'de> de::DeserializeSeed<'de> for ValueVisitor {
    type Value = Policy;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Policy, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for ValueVisitor {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` to be {}", self.key.name, self.key.expected)
    }

    fn visit_bool<E: de::Error>(self, boolean: bool) -> Result<Policy, E> {
        self.apply(Value::Bool(boolean))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Policy, E> {
        self.apply(Value::Integer(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Policy, E> {
        self.apply(number.try_into().map_or(Value::Float(number as f64), Value::Integer))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Policy, E> {
        self.apply(Value::Float(number))
    }

    fn visit_str<E: de::Error>(self, string: &str) -> Result<Policy, E> {
        self.apply(string.trim().into())
    }

    /// serde_json passes a number as a one-entry map if any crate enables its `arbitrary_precision` feature.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        if map.next_key::<String>()?.as_deref() != Some("$serde_json::private::Number") {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        self.visit_f64(map.next_value::<String>()?.parse().map_err(de::Error::custom)?)
    }

    /// Rejects null, which is ambiguous between "the default" and "no limit".
    fn visit_unit<E: de::Error>(self) -> Result<Policy, E> {
        let ConfigKey { name, expected, .. } = self.key;
        Err(E::custom(format!("`{name}` is empty: omit the key, or write {expected}")))
    }
}
