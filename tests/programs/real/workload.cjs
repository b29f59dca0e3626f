// Compiled code, collections, exceptions, WebAssembly, a worker, a child process and a server.
const { execFileSync } = require("child_process");
const crypto = require("crypto");
const http = require("http");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

function churn(turn) {
  const rows = Array.from({ length: 2000 }, (_, i) => ({ id: i, name: `row ${(i * turn) % 977}` }));
  rows.sort((a, b) => a.name.localeCompare(b.name) || a.id - b.id);
  try {
    JSON.parse(JSON.stringify(rows).slice(0, turn % 2 ? -1 : undefined));
  } catch (error) {
    return error.name;
  }
  return rows.filter((row) => /^row \d*7$/.test(row.name)).length;
}

function overflow(depth) {
  return overflow(depth + 1) + 1;
}

const results = Array.from({ length: 40 }, (_, turn) => churn(turn)).join();
const text = zlib.gunzipSync(zlib.gzipSync(results));
console.log(crypto.createHash("sha256").update(text).digest("hex"));
try {
  overflow(0);
} catch (error) {
  console.log(error.name);
}

// (func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add)
const add = "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b";
console.log(new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(add, "hex"))).exports.add(2, 3));
console.log(execFileSync("/bin/echo", ["child"], { encoding: "utf8" }).trim());

const worker = new Worker("require('worker_threads').parentPort.postMessage(6 * 7)", { eval: true });
worker.on("message", (answer) => {
  const server = http.createServer((_, response) => response.end(`answer ${answer}`));
  server.listen(0, "127.0.0.1", () => {
    http.get({ host: "127.0.0.1", port: server.address().port, agent: false }, (response) => {
      response.on("data", (body) => console.log(`${body}`)).on("end", () => server.close());
    });
  });
});
