//! `bindgen WASM_PATH OUTPUT_DIRECTORY` generates the Node.js bindings. Unlike an installed `wasm-bindgen`, it shares
//! a lock file with the `wasm` crate, so their versions match.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm_path, output_directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bindgen WASM_PATH OUTPUT_DIRECTORY".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    Ok(bindgen.input_path(wasm_path).nodejs(true)?.generate(output_directory)?)
}
