// Makes tool calls through the official TypeScript SDK, and prints what it saw as JSON.
//
// usage: node client.ts CALLS [BRIDGE]    with FLOWLINK_URL and FLOWLINK_TOKEN set

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { TextContent } from "@modelcontextprotocol/sdk/types.js";

function transport(bridge: string | undefined): Transport {
  const env = process.env as Record<string, string>;
  if (bridge) {
    return new StdioClientTransport({ command: bridge, args: ["mcp"], env });
  }
  const headers = { Authorization: `Bearer ${env.FLOWLINK_TOKEN}` };
  return new StreamableHTTPClientTransport(new URL(env.FLOWLINK_URL), { requestInit: { headers } });
}

const [calls, bridge] = process.argv.slice(2);
const client = new Client({ name: "flowlink-tests", version: "1" });
await client.connect(transport(bridge));

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results: { isError: unknown; text: string }[] = [];
let progress = 0;
for (const call of JSON.parse(calls)) {
  const result = await client.callTool(call, undefined, { onprogress: () => progress++ });
  results.push({ isError: result.isError, text: (result.content as TextContent[])[0].text });
}
await client.close();
console.log(JSON.stringify({ tools, results, progress }));
