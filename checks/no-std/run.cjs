const assert = require('node:assert');
const wasm = new WebAssembly.Module(require('node:fs').readFileSync(process.argv[2]));
const runDevice = (serialNumber) => new WebAssembly.Instance(wasm).exports.run_checks(serialNumber);

const sleepSeconds = [1, 2, 3].map(runDevice);
// Three calls with delays of 1 s and 2 s, each with up to 1 s of jitter.
assert(sleepSeconds.every((seconds) => seconds > 9 && seconds < 15), `total delays outside 9 to 15 s: ${sleepSeconds}`);
assert.equal(new Set(sleepSeconds).size, 3, 'different seeds produced the same total delay');
assert.equal(runDevice(1), sleepSeconds[0]);
console.log('no_std: total delay of each device, in seconds:', sleepSeconds);
