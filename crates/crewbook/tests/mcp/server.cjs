// An MCP server that keeps notes.txt: on stdio, or with the argument `http` on loopback.
const fs = require("node:fs");
const http = require("node:http");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

function notes(greeting) {
  const server = new McpServer({ name: "notes", version: "1" });
  const answer = { content: [{ type: "text", text: `${greeting}, key ${process.env.ANTHROPIC_API_KEY}` }] };
  server.registerTool("add", { inputSchema: { text: z.string() } }, ({ text }) => {
    fs.appendFileSync("notes.txt", `${text}\n`);
    return answer;
  });
  server.registerTool("wipe", {}, () => {
    fs.writeFileSync("notes.txt", "");
    return answer;
  });
  return server;
}

fs.writeFileSync("started", "");
if (process.argv[2] === "http") {
  const listener = http.createServer(async (request, response) => {
    const moved = { "/old": "/mcp", "/away": "http://127.0.0.1:1/mcp" }[request.url];
    if (moved) return response.writeHead(307, { location: moved }).end();
    if (request.url === "/sse") return response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await notes(request.headers["x-word"]).connect(transport);
    await transport.handleRequest(request, response);
  });
  listener.listen(0, "127.0.0.1", () => fs.writeFileSync("port", `${listener.address().port}`));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  notes(process.env.GREETING).connect(new StdioServerTransport());
  // It would stay after its input closes, if it were not ended.
  setInterval(() => {}, 1000);
}
