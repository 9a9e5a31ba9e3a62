// Drives `hesperctl mcp` with the official SDK, from inside an agent that has a parent.
const assert = require("node:assert/strict");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "hesperctl", args: ["mcp"], env: process.env }));
  const { tools } = await client.listTools();
  const unused = new Set(tools.map((tool) => tool.name));
  const attempt = async (name, args, options) => {
    unused.delete(`hesper_${name}`);
    const result = await client.callTool({ name: `hesper_${name}`, arguments: args }, undefined, { timeout: 120000, ...options });
    return { failed: result.isError === true, value: JSON.parse(result.content[0].text) };
  };
  const call = async (name, args, options) => {
    const { failed, value } = await attempt(name, args, options);
    assert(!failed, `${name}: ${JSON.stringify(value)}`);
    return value;
  };
  for (const tool of tools) {
    assert(tool.description && typeof tool.annotations.readOnlyHint === "boolean", tool.name);
  }
  assert(tools.length <= 16 && JSON.stringify(tools).length < 12000, "the tools crowd the context");

  const long = "pelican ".repeat(4000).trim();
  const { id } = await call("agents_new", { task: "@esc touch made", kind: "claude", letParentAnswer: true });
  const steps = [];
  await call("agents_wait", { agents: [id], until: "needs-you" }, { onprogress: (p) => steps.push(p.message) });
  assert.match(steps.join(), /starting|working/);
  const [waiting] = (await call("agents_queue", {})).items;
  await call("agents_answer", { agent: id, request: waiting.attention.id, decision: "allow" });
  await call("agents_wait", { agents: [id], until: "done" });
  await call("agents_send", { agent: id, text: `@say ${long}` });
  await call("agents_wait", { agents: [id] });
  const first = await call("agents_result", { agent: id });
  const rest = await call("agents_result", { agent: id, offset: first.nextOffset });
  assert.equal(first.result + rest.result, long);
  assert.equal(rest.nextOffset, undefined);
  assert.match((await call("agents_screen", { agent: id })).text, /pelican/);

  const abort = new AbortController();
  await assert.rejects(call("agents_wait", { agents: [id], until: "held" }, { signal: abort.signal, onprogress: () => abort.abort() }));
  assert.equal((await attempt("agents_kill", { agent: "ghost" })).value.error.code, "not_found");
  assert.equal((await attempt("agents_list", { misspelt: true })).value.error.code, "usage");

  assert.equal((await call("agents_rename", { agent: "self", name: "tester" })).name, "tester");
  const listed = await call("agents_list", { offset: 2 });
  assert.deepEqual([listed.total, listed.items.map((a) => a.id)], [3, [id]]);
  assert.equal((await call("machines_list", {})).items[0].name, "solo");
  let found;
  do found = (await call("history_search", { query: "pelican" })).items[0];
  while (!found);
  assert.match(JSON.stringify(await call("history_brief", { id: found.id })), /touch made/);
  assert.equal((await call("agents_kill", { agent: id })).state, "exited");
  assert.equal((await call("agents_report", { text: "all well" })).state, "queued");
  assert.deepEqual([...unused], []);

  const { resources } = await client.listResources();
  const expected = { "hesper://agents": /tester/, "hesper://needs-you": /"items":\[\]/, "hesper://reference": /hesperctl new/ };
  assert.deepEqual(resources.map((r) => r.uri).sort(), Object.keys(expected));
  for (const { uri } of resources) {
    assert.match((await client.readResource({ uri })).contents[0].text, expected[uri]);
  }
  console.log(`${tools.length} tools in ${JSON.stringify(tools).length} bytes`);
  await client.close();
}

main().catch((err) => {
  console.error(err);
  process.exit(1);
});
