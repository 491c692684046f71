// Starts `PROGRAM mcp`, makes the calls, and prints what came back.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main([command, calls]) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const call of JSON.parse(calls)) results.push(await client.callTool(call));
  console.log(JSON.stringify({ tools, results }));
  await client.close();
}

main(process.argv.slice(1));
