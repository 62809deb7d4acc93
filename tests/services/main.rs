//! Integration tests against nginx and PostgreSQL. `.ci/services` starts both servers and runs the tests.

mod nginx;
mod outage;
mod postgres;

fn read_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `bash .ci/services`"))
}
