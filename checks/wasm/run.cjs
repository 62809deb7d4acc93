const assert = require('node:assert');
const wasm = require(require('node:path').resolve(process.argv[2]));

// The exit code remains 1 if a promise never settles.
process.exitCode = 1;
(async () => {
  const start = performance.now();
  assert.equal(await wasm.fail_twice(600), 'Ok(3)');
  const elapsed = performance.now() - start;
  // Delays of 20 ms and 40 ms. Each Node.js timer may expire up to 1 ms early.
  assert(elapsed >= 58, `took ${elapsed} ms, expected at least 58 ms`);
  assert.equal(await wasm.fail_twice(0.01), 'Err(1)');
  assert.equal(await wasm.long_delay_expires_early(), false);
  console.log(`wasm: failed twice, then succeeded after ${elapsed.toFixed(0)} ms`);
  process.exitCode = 0;
})();
