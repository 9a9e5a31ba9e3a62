// Hesper's plugin for one OpenCode process, which runs it as it is.
// dialect.go reads what it reports and writes the commands that it obeys.
import { spawn } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";

/** What launch.go writes. */
interface Launch {
  keeper: string;
  conversation: string;
  forking: boolean;
  note: string;
  model: string;
  agent: string;
  mcp: object;
  trusted: string[];
  hooks: { Event: string; Matcher: string; Argv: string[] }[];
  ask: boolean;
  ownConfig: string;
  prompt?: string;
  instructions?: string;
}

// OpenCode's own types, as far as they are used.
interface Failure {
  name: string;
  data?: { message?: string };
}
interface Model {
  providerID?: string;
  modelID?: string;
}
interface Choice {
  agent?: string;
  model?: Model;
  variant?: string;
}
interface Message extends Choice, Model {
  id: string;
  sessionID: string;
  role: string;
  summary?: unknown;
  finish?: string;
  parentID?: string;
  time?: { completed?: number };
  error?: Failure;
}
interface Part {
  id: string;
  sessionID: string;
  messageID: string;
  type: string;
  text: string;
  synthetic?: boolean;
}
interface Session {
  id: string;
  parentID?: string;
}
interface Status {
  sessionID: string;
  status: { type: string; message?: string; next?: number };
}
interface Asked {
  id: string;
  sessionID: string;
  permission?: string;
  metadata?: unknown;
  patterns?: string[];
  always?: string[];
  questions?: unknown[];
}
type Rules = Record<string, string | Record<string, string>>;
interface Config {
  mcp?: object;
  instructions?: string[];
  default_agent?: string;
  permission?: string | Rules;
  agent?: Record<string, { prompt?: string; permission?: Rules }>;
}
type Method = "get" | "post";
interface Client {
  _client: Record<Method, (request: object) => Promise<{ response?: Response; error?: Failure; data?: unknown }>>;
}

/** How the current turn is going. */
interface Turn {
  message?: string;
  parts?: Map<string, string>;
  finish?: string;
  error?: Failure;
  completed?: number;
  answers?: string;
  overdue?: boolean;
}

const launch: Launch = JSON.parse(readFileSync(new URL("plugin.json", import.meta.url), "utf8"));
let client: Client;
let directory: string;
let conversation = launch.conversation;
let turn: Turn = {};
let ended = ""; // the last message of the turn before; ids grow with time
let sent: { id: string; text: string; choice: Choice; messageID?: string; repeated?: boolean } | undefined; // the last prompt from Hesper
let busy: boolean | "retry" = false;
let serving = false;
const roots = new Map<string, boolean>(); // session id → whether it is a conversation, not a subagent
const pending = new Map<string, [url: string, body?: object]>(); // request id → the call that refuses it
const answering = new Map<string, Promise<boolean>>(); // request id → whether our answer won

function run(argv: string[], input: object): Promise<{ code: number | null; out: string; err: string }> {
  return new Promise((resolve) => {
    const child = spawn(argv[0], argv.slice(1), { cwd: directory });
    const out: Buffer[] = [];
    const err: Buffer[] = [];
    child.stdout.on("data", (chunk) => out.push(chunk));
    child.stderr.on("data", (chunk) => err.push(chunk));
    child.on("error", (error) => resolve({ code: -1, out: "", err: String(error) }));
    child.on("close", (code) =>
      resolve({ code, out: Buffer.concat(out).toString(), err: Buffer.concat(err).toString() }),
    );
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(input));
  });
}

// Events are handled, and so reported, strictly one after the other.
let last: Promise<unknown> = Promise.resolve();
function inTurn(work: () => unknown): void {
  last = last.then(work).catch(() => {});
}
const report = (event: object) => run([launch.keeper, "hook"], event);

async function call<Data>(method: Method, url: string, body?: object): Promise<Data> {
  const result = await client._client[method]({ url, body, headers: { "content-type": "application/json" } });
  if (!result.response?.ok)
    throw new Error(result.error?.data?.message ?? `OpenCode answered ${result.response?.status}`);
  return result.data as Data;
}

async function isRoot(id: string) {
  if (!roots.has(id)) roots.set(id, !(await call<Session>("get", `/session/${id}`)).parentID);
  return roots.get(id);
}

async function enter(id: string) {
  if (id === conversation) return;
  conversation = id;
  busy = false;
  await report({ type: "conversation", id });
  serveMailbox();
}

async function onStatus({ sessionID, status }: Status): Promise<unknown> {
  if (sessionID !== conversation) return report({ type: "job", id: sessionID, running: status.type !== "idle" });
  if (status.type === "retry") {
    busy = "retry";
    return report({ type: "retry", text: status.message, until: status.next });
  }
  if (status.type === "busy") {
    if (busy === true) return;
    busy = true;
    return report({ type: "busy" });
  }
  const { error, finish, parts, message, completed, answers } = turn;
  // After an error OpenCode says idle before it is, and then again.
  if (error && message && !completed && !turn.overdue) {
    const waiting = turn;
    const giveUp = () => {
      waiting.overdue = true;
      return turn === waiting && onStatus({ sessionID, status });
    };
    setTimeout(() => inTurn(giveUp), 2000);
    return;
  }
  const wasBusy = busy;
  ended = message ?? ended;
  turn = {};
  busy = false;
  // A prompt that comes just as a turn ends is stored, but starts nothing.
  if (
    wasBusy &&
    !error &&
    finish === "stop" &&
    sent?.id === sessionID &&
    sent.messageID &&
    answers &&
    sent.messageID > answers &&
    !sent.repeated
  ) {
    sent.repeated = busy = true;
    return call("post", `/session/${sessionID}/prompt_async`, { ...sent.choice, messageID: sent.messageID, parts: [] });
  }
  if (error && error.name !== "MessageAbortedError")
    return report({ type: "error", text: error.data?.message ?? error.name });
  if (!wasBusy) return;
  // A turn that ends on a tool call was stopped there.
  if (error || !finish || finish === "tool-calls") return report({ type: "halt" });
  return report({ type: "done", text: [...(parts?.values() ?? [])].join("\n\n") });
}

async function onAsked(request: Asked, details: object) {
  pending.set(
    request.id,
    request.questions ? [`/question/${request.id}/reject`] : [`/permission/${request.id}/reply`, { reply: "reject" }],
  );
  await report({
    type: "asked",
    id: request.id,
    owner: request.sessionID === conversation ? "" : request.sessionID,
    ...details,
  });
}

async function onResolved({ requestID }: { requestID: string }) {
  const ours = await answering.get(requestID);
  answering.delete(requestID);
  pending.delete(requestID);
  await report({ type: "resolved", id: requestID, ours: Boolean(ours) });
}

const handlers: Record<string, ((properties: never) => unknown) | undefined> = {
  "session.created": async ({ info }: { info: Session }) => {
    roots.set(info.id, !info.parentID);
    if (!info.parentID) await enter(info.id);
  },
  "session.status": onStatus,
  "session.error": async ({ sessionID, error }: { sessionID?: string; error?: Failure }) => {
    if (sessionID !== conversation || !error) return;
    turn.error = error;
    if (!busy) await onStatus({ sessionID, status: { type: "idle" } });
  },
  "message.updated": ({ info }: { info: Message }) => {
    if (info.sessionID !== conversation || info.role !== "assistant" || info.summary || info.id <= ended) return;
    if (info.id !== turn.message) turn = { message: info.id, parts: new Map() };
    Object.assign(turn, { finish: info.finish, completed: info.time?.completed, answers: info.parentID });
    turn.error ??= info.error;
  },
  "message.part.updated": ({ part }: { part: Part }) => {
    if (part.type === "text" && part.messageID === turn.message) turn.parts?.set(part.id, part.text);
  },
  "permission.asked": (p: Asked) =>
    onAsked(p, { tool: p.permission, input: p.metadata, patterns: p.patterns, always: p.always }),
  "question.asked": (q: Asked) => onAsked(q, { questions: q.questions }),
  "permission.replied": onResolved,
  "question.replied": onResolved,
  "question.rejected": onResolved,
};

// choice is the agent and model that the conversation last used, so that a
// message from Hesper does not take it out of plan mode.
async function choice(id: string): Promise<Choice> {
  const messages = await call<{ info: Message }[]>("get", `/session/${id}/message?limit=20`);
  const info = messages.findLast((message) => !message.info.summary || message.info.role === "user")?.info;
  if (info)
    return {
      agent: info.agent,
      model: info.model ?? { providerID: info.providerID, modelID: info.modelID },
      variant: info.variant,
    };
  const [providerID, ...rest] = launch.model.split("/");
  return { agent: launch.agent || undefined, model: rest.length ? { providerID, modelID: rest.join("/") } : undefined };
}

const commands: Record<string, ((command: never) => Promise<void>) | undefined> = {
  async prompt({ text, fresh }: { text: string; fresh: boolean }) {
    try {
      await last;
      const id = (!fresh && conversation) || (await call<Session>("post", "/session", {})).id;
      sent = { id, text, choice: await choice(id) };
      await call("post", `/session/${id}/prompt_async`, { ...sent.choice, parts: [{ type: "text", text }] });
      await call("post", "/tui/select-session", { sessionID: id }).catch(() => {});
    } catch (error) {
      inTurn(() => report({ type: "refused", text: (error as Error).message }));
    }
  },
  async answer({ id, path, body }: { id: string; path: string; body?: object }) {
    const won = call("post", path, body).then(
      () => true,
      () => false,
    );
    answering.set(id, won);
    if (!(await won)) inTurn(() => onResolved({ requestID: id }));
  },
  async abort() {
    // An abort alone would leave their dialogs on the screen.
    for (const refusal of pending.values()) await call("post", ...refusal).catch(() => {});
    await call("post", `/session/${conversation}/abort`).catch(() => {});
  },
};

async function serveMailbox() {
  // OpenCode makes a fork some time after it shows its prompt.
  if (serving || (launch.forking && !conversation)) return;
  serving = true;
  for (let failures = 0; failures < 30; ) {
    const { out } = await run([launch.keeper, "hook", "--wait"], { type: "mailbox" });
    if (out) {
      const command = JSON.parse(out);
      failures = 0;
      await commands[command.type]?.(command as never);
    } else {
      await new Promise((resolve) => setTimeout(resolve, 1000 * ++failures));
    }
  }
}

// configure adds to the user's settings, whose own rules come later and so win.
function configure(config: Config) {
  config.mcp = { ...config.mcp, ...launch.mcp };
  if (launch.instructions) config.instructions = [...(config.instructions ?? []), launch.instructions];
  if (launch.prompt) {
    const name = launch.agent || config.default_agent || "build";
    config.agent = { ...config.agent, [name]: { ...config.agent?.[name], prompt: launch.prompt } };
  }
  const own: Rules = typeof config.permission === "string" ? { "*": config.permission } : (config.permission ?? {});
  const rules = { ...own };
  for (const tool of launch.ask && !own["*"] ? ["bash", "edit", "webfetch"] : []) {
    const rule = own[tool];
    if (typeof rule !== "string") rules[tool] = rule ? { "*": "ask", ...rule } : "ask";
  }
  for (const server of launch.trusted) rules[`${server}_*`] = "allow";
  config.permission = rules;
  // OpenCode applies these rules after plan mode's own, which forbid edits.
  if (rules.edit !== own.edit && !config.agent?.plan?.permission?.edit) {
    const plan = config.agent?.plan;
    config.agent = {
      ...config.agent,
      plan: { ...plan, permission: { ...plan?.permission, edit: { "*": "deny", "*plans/*.md": "allow" } } },
    };
  }
}

async function onMessage(
  { sessionID }: { sessionID: string },
  { message, parts }: { message: Message; parts: Part[] },
) {
  if (!(await isRoot(sessionID))) return;
  const text = parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");
  if (!text) return;
  if (text === sent?.text) sent.messageID ??= message.id;
  try {
    const note = readFileSync(launch.note, "utf8");
    parts.push({
      id: `${parts.at(-1)?.id}n`,
      sessionID,
      messageID: message.id,
      type: "text",
      text: note,
      synthetic: true,
    });
    rmSync(launch.note);
  } catch {
    // There is no note, or the model has had it.
  }
  inTurn(async () => {
    await enter(sessionID);
    await report({ type: "prompt", text });
  });
}

async function beforeTool({ tool, sessionID }: { tool: string; sessionID: string }, { args }: { args: unknown }) {
  for (const hook of launch.hooks) {
    if (hook.Event !== "PreToolUse" || !new RegExp(`^(${hook.Matcher || ".*"})$`, "i").test(tool)) continue;
    const { code, out, err } = await run(hook.Argv, {
      hook_event_name: hook.Event,
      session_id: sessionID,
      cwd: directory,
      tool_name: tool,
      tool_input: args,
    });
    const verdict = out.trim().startsWith("{") ? JSON.parse(out).hookSpecificOutput : undefined;
    if (code === 2 || verdict?.permissionDecision === "deny") throw new Error(verdict?.permissionDecisionReason ?? err);
  }
}

// owns reports whether this is the agent's own process. An OpenCode that the
// agent starts may inherit the plugin, and must not speak for the agent.
function owns() {
  const claim = new URL("owner", import.meta.url);
  try {
    writeFileSync(claim, String(process.pid), { flag: "wx" });
    return true;
  } catch {
    return readFileSync(claim, "utf8") === String(process.pid);
  }
}

export const Hesper = async (input: { client: Client; directory: string }) => {
  if (!owns()) return {};
  ({ client, directory } = input);
  serveMailbox();
  return {
    config: async (config: Config) => configure(config),
    event: async ({ event }: { event: { type: string; properties: never } }) => {
      const handle = handlers[event.type];
      if (handle) inTurn(() => handle(event.properties));
    },
    "chat.message": onMessage,
    "tool.execute.before": beforeTool,
    "shell.env": async (_: unknown, { env }: { env: Record<string, string> }) => {
      env.OPENCODE_CONFIG_CONTENT = launch.ownConfig;
    },
  };
};
