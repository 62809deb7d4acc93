//! Copies the Rust code under each heading of the recipe pages into a file named after that
//! heading, so that the tests run the exact code in the manual.

use std::{env, fs, path::Path};

const RECIPE_PAGES: [&str; 8] = [
    "README",
    "docs/clients",
    "docs/databases",
    "docs/downloads",
    "docs/http",
    "docs/idempotency",
    "docs/retry_after",
    "docs/throttle_recipes",
];

fn main() {
    for page in RECIPE_PAGES {
        let path = format!("../../{page}.md");
        println!("cargo::rerun-if-changed={path}");
        for section in fs::read_to_string(path).unwrap().split("\n## ").skip(1) {
            let name = section.lines().next().unwrap().to_lowercase().replace([' ', '-'], "_");
            let blocks = section.split("```rust\n").skip(1);
            let code: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
            // A top-level assertion compiles only in a doctest.
            let lines = code.split_inclusive('\n').filter(|line| !line.starts_with("assert"));
            let code: String = lines.collect();
            fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join(name + ".rs"), code).unwrap();
        }
    }
}
