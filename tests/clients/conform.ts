// Runs one scenario of the official conformance suite, which cannot send a token by itself.
//
// usage: node conform.ts SCENARIO REVISION FOLDER    with FLOWLINK_URL and FLOWLINK_TOKEN set

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";

const [scenario, revision, folder] = process.argv.slice(2);
const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, authorization: `Bearer ${process.env.FLOWLINK_TOKEN}` };
  const onward = request(`${process.env.FLOWLINK_URL}`, { method: incoming.method, headers }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
  });
  incoming.pipe(onward.on("error", () => outgoing.destroy()));
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

const url = `http://localhost:${(proxy.address() as AddressInfo).port}/mcp`;
const suite = `${import.meta.dirname}/node_modules/.bin/conformance`;
const flags = ["--url", url, "--scenario", scenario, "--spec-version", revision, "--output-dir", folder];
await once(spawn(process.execPath, [suite, "server", ...flags], { stdio: "inherit" }), "exit");
process.exit(0);
