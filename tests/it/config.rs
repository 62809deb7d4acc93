//! The serialized format of `Policy`. The `policy-v1` fixtures must never change.

use std::time::Duration;

use retry_with_backoff::{Jitter, Policy, Schedule};

use crate::support::*;

const FIXTURE_POLICY: Policy = Policy::new()
    .retries(6)
    .backoff(ms(250))
    .factor(1.5)
    .schedule(Schedule::Fibonacci)
    .max_delay(secs(90))
    .jitter(Jitter::Full)
    .max_retry_after(secs(120))
    .deadline(Duration::from_mins(10))
    .total_retries(20);

struct Format {
    fixture: &'static str,
    deserialize: fn(&str) -> Result<Policy, String>,
    serialize: fn(&Policy) -> String,
}

const TOML: Format = Format {
    fixture: include_str!("../fixtures/policy-v1.toml"),
    deserialize: |input| toml::from_str(input).map_err(|error| error.message().to_owned()),
    serialize: |policy| toml::to_string(policy).unwrap(),
};
const JSON: Format = Format {
    fixture: include_str!("../fixtures/policy-v1.json"),
    deserialize: |input| serde_json::from_str(input).map_err(|error| error.to_string()),
    serialize: |policy| serde_json::to_string_pretty(policy).unwrap(),
};
const YAML: Format = Format {
    fixture: include_str!("../fixtures/policy-v1.yaml"),
    deserialize: |input| serde_norway::from_str(input).map_err(|error| error.to_string()),
    serialize: |policy| serde_norway::to_string(policy).unwrap(),
};

#[test]
fn v1_fixtures_round_trip() {
    for Format { fixture, deserialize, serialize } in [TOML, JSON, YAML] {
        assert_eq!(deserialize(fixture), Ok(FIXTURE_POLICY));
        assert!(serialize(&FIXTURE_POLICY).lines().eq(fixture.lines()));
    }
}

#[test]
fn worker_fixture_round_trips() {
    let fixture = include_str!("../fixtures/policy-v1-worker.toml");
    let policy =
        FIXTURE_POLICY.unlimited_retries().reset_after(secs(60)).retry_for(Duration::from_mins(15));
    assert_eq!((TOML.deserialize)(fixture), Ok(policy));
    assert!((TOML.serialize)(&policy).lines().eq(fixture.lines()));

    // Every field of `Policy` must have a key in the serialized format.
    let fields = format!("{policy:#?}");
    let fields =
        fields.lines().filter_map(|line| Some(line.strip_prefix("    ")?.split_once(':')?.0));
    let serialized = (TOML.serialize)(&policy.isolated(true));
    assert!(fields.eq(serialized.lines().map(|line| line.split(' ').next().unwrap())));
}

#[test]
fn parsing_ignores_case_and_line_endings() {
    for Format { fixture, deserialize, .. } in [TOML, JSON, YAML] {
        let long_units =
            fixture.replace("1m ", "1min ").replace("2m", "2min").replace("10m", "10min");
        assert_eq!(
            deserialize(&long_units.to_uppercase().replace('\n', "\r\n")),
            Ok(FIXTURE_POLICY)
        );
    }
}

#[test]
fn boundary_policies_round_trip() {
    let month = Duration::from_hours(30 * 24);
    let nanosecond = Duration::from_nanos(1);
    let durations = [
        Duration::ZERO,
        nanosecond,
        Duration::new(86_399, 999_999_999),
        month,
        month + nanosecond,
        Duration::MAX,
    ];

    let default = Policy::new();
    let policies =
        [default, default.unlimited_retries(), default.retries(u32::MAX), default.factor(f64::MAX)]
            .into_iter()
            .chain(durations.map(|duration| {
                default
                    .backoff(duration)
                    .max_delay(duration)
                    .max_retry_after(duration)
                    .deadline(duration)
            }))
            .chain(JITTERS.map(|jitter| default.jitter(jitter)))
            .chain(SCHEDULES.map(|schedule| default.schedule(schedule)));
    for policy in policies {
        for Format { deserialize, serialize, .. } in [TOML, JSON, YAML] {
            assert_eq!(deserialize(&serialize(&policy)), Ok(policy));
        }
    }
}

#[test]
fn lenient_value_syntax_is_accepted() {
    let default = Policy::new();
    let cases = [
        ("", default),
        ("retries = ' 3 '", default.retries(3)),
        ("retries = 3.0", default.retries(3)),
        ("retries = 'Unlimited'", default.unlimited_retries()),
        ("backoff = 2", default.backoff(secs(2))),
        ("backoff = 0.1", default.backoff(ms(100))),
        ("backoff = '0.1'", default.backoff(ms(100))),
        ("backoff = '.5'", default.backoff(ms(500))),
        ("backoff = '1e1'", default.backoff(secs(10))),
        ("backoff = '1.5 Seconds'", default.backoff(ms(1500))),
        ("backoff = '1 min30 s 5µs'", default.backoff(secs(90) + Duration::from_micros(5))),
        ("factor = '3'", default.factor(3.0)),
        ("maxDelay = '5m'", default.max_delay(Duration::from_mins(5))),
        ("' Max-Delay ' = 5", default.max_delay(secs(5))),
        ("jitter = ' None '", NO_JITTER),
    ];
    for (input, policy) in cases {
        assert_eq!((TOML.deserialize)(input), Ok(policy), "{input}");
    }
}

#[test]
fn environment_variables_parse_as_strings() {
    let variables = [
        ("RETRY_RETRIES", "3"),
        ("RETRY_BACKOFF", "0.25"),
        ("RETRY_MAX_DELAY", "5S"),
        ("RETRY_FACTOR", "1.5"),
        ("RETRY_JITTER", "NONE"),
        ("HOME", "/"),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let expected = NO_JITTER.retries(3).backoff(ms(250)).max_delay(secs(5)).factor(1.5);
    assert_eq!(envy::prefixed("RETRY_").from_iter(variables), Ok(expected));
}

#[test]
fn invalid_value_error_names_key_and_syntax() {
    let cases = [
        (
            "retries",
            &["-1", "1.5", "4294967296", "many", "true", "[1]", "''", "null", ".inf"][..],
            "\"unlimited\"",
        ),
        ("total_retries", &["unlimited", "-1"], "integer"),
        (
            "backoff",
            &[
                "-1",
                "1 parsec",
                "5M",
                "0.5M",
                "1M 30S",
                "31d",
                "'1,5'",
                "1:30",
                ".nan",
                "1e30",
                "1 30s",
                "1. 5s",
                "1h 1 000ms",
                "18446744073709551615s 1000ms",
                "18446744073709551614s 1s 999ms 1ms",
                "{a: 1}",
                "~",
            ],
            "\"250ms\"",
        ),
        ("deadline", &["none", ""], "\"250ms\""),
        ("factor", &[".nan", "0", "-2", ".inf", "'inf'", "2x"], "at least 1"),
        ("jitter", &["half", "false", "0"], "\"decorrelated\""),
        ("schedule", &["quadratic"], "\"fibonacci\""),
    ];
    for (key, values, expected_syntax) in cases {
        for value in values {
            let error = (YAML.deserialize)(&format!("{key}: {value}")).unwrap_err();
            assert!(
                error.contains(&format!("`{key}`")) && error.contains(expected_syntax),
                "{error}"
            );
        }
    }
}

#[test]
fn unknown_and_duplicate_keys_are_rejected() {
    let error = (JSON.deserialize)(r#"{"retrys\n": 3}"#).unwrap_err();
    assert!(error.starts_with(r#"unknown key "retrys\n": use one of retries, backoff"#), "{error}");
    let error = (JSON.deserialize)(r#"{"retries": 3, "Retries": 4}"#).unwrap_err();
    assert!(
        error.starts_with(r#"`retries` is set twice, as "retries" and as "Retries""#),
        "{error}"
    );
    assert!((JSON.deserialize)("[3]").unwrap_err().contains("a table of retry settings"));
}

#[test]
fn isolated_parses_leniently_and_serializes_only_if_true() {
    for (input, isolated) in
        [("true", true), ("\" TRUE \"", true), ("false", false), ("\"False\"", false)]
    {
        assert_eq!(
            (TOML.deserialize)(&format!("Isolated = {input}")),
            Ok(Policy::new().isolated(isolated))
        );
    }
    for invalid in ["isolated = 1", "isolated = \"yes\"", "retries = true", "backoff = true"] {
        assert!(
            (TOML.deserialize)(invalid)
                .unwrap_err()
                .contains(&format!("`{}` cannot be", invalid.split(' ').next().unwrap()))
        );
    }
    for format in [TOML, JSON, YAML] {
        assert!(!(format.serialize)(&FIXTURE_POLICY).contains("isolated"));
        assert_eq!(
            (format.deserialize)(&(format.serialize)(&FIXTURE_POLICY.isolated(true))),
            Ok(FIXTURE_POLICY.isolated(true))
        );
    }
}

#[test]
fn overlay_preserves_omitted_fields() {
    let apply_overlay =
        |input| FIXTURE_POLICY.isolated(true).overlay(toml::Deserializer::parse(input).unwrap());
    assert_eq!(apply_overlay(""), Ok(FIXTURE_POLICY.isolated(true)));
    assert_eq!(apply_overlay("RETRIES = ' 1 '\nisolated = false"), Ok(FIXTURE_POLICY.retries(1)));
    assert!(apply_overlay("retrys = 1").unwrap_err().to_string().contains("retrys"));
}
