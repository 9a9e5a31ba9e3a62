// Hesper's plugin for one OpenCode process. `launch` is defined above.
// dialect.go reads what it reports and writes the commands that it obeys.
import { spawn } from "node:child_process"
import { readFileSync, rmSync, writeFileSync } from "node:fs"

let client, directory
let conversation = launch.conversation
let turn = {} // how the current turn is going: message, parts, finish, error
let ended = "" // the last message of the turn before; ids grow with time
let sent // the last prompt from Hesper: id of its session, text, choice, messageID
let busy = false
let serving = false
const roots = new Map() // session id → whether it is a conversation, not a subagent
const pending = new Map() // request id → the call that refuses it
const answering = new Map() // request id → promise of whether our answer won

function run(argv, input) {
  return new Promise((resolve) => {
    const child = spawn(argv[0], argv.slice(1), { cwd: directory })
    const out = [], err = []
    child.stdout.on("data", (chunk) => out.push(chunk))
    child.stderr.on("data", (chunk) => err.push(chunk))
    child.on("error", (error) => resolve({ code: -1, out: "", err: String(error) }))
    child.on("close", (code) => resolve({ code, out: Buffer.concat(out).toString(), err: Buffer.concat(err).toString() }))
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(input))
  })
}

// Events are handled, and so reported, strictly one after the other.
let last = Promise.resolve()
const inTurn = (work) => (last = last.then(work).catch(() => {}))
const report = (event) => run([launch.keeper, "hook"], event)

async function call(method, url, body) {
  const result = await client._client[method]({ url, body, headers: { "content-type": "application/json" } })
  if (!result.response?.ok) throw new Error(result.error?.data?.message ?? `OpenCode answered ${result.response?.status}`)
  return result.data
}

async function isRoot(id) {
  if (!roots.has(id)) roots.set(id, !(await call("get", `/session/${id}`)).parentID)
  return roots.get(id)
}

async function enter(id) {
  if (id === conversation) return
  conversation = id
  busy = false
  await report({ type: "conversation", id })
  serveMailbox()
}

async function onStatus({ sessionID, status }) {
  if (sessionID !== conversation) return report({ type: "job", id: sessionID, running: status.type !== "idle" })
  if (status.type === "retry") {
    busy = "retry"
    return report({ type: "retry", text: status.message, until: status.next })
  }
  if (status.type === "busy") {
    if (busy === true) return
    busy = true
    return report({ type: "busy" })
  }
  const { error, finish, parts, message, completed, answers } = turn
  // After an error OpenCode says idle before it is, and then again.
  if (error && message && !completed && !turn.overdue) {
    const waiting = turn
    setTimeout(() => inTurn(() => turn === waiting && (turn.overdue = true) && onStatus({ sessionID, status })), 2000)
    return
  }
  const wasBusy = busy
  ended = message ?? ended
  turn = {}
  busy = false
  // A prompt that comes just as a turn ends is stored, but starts nothing.
  if (wasBusy && !error && finish === "stop" && sent?.id === sessionID && sent.messageID > answers && !sent.repeated) {
    sent.repeated = busy = true
    return call("post", `/session/${sessionID}/prompt_async`, { ...sent.choice, messageID: sent.messageID, parts: [] })
  }
  if (error && error.name !== "MessageAbortedError") return report({ type: "error", text: error.data?.message ?? error.name })
  if (!wasBusy) return
  // A turn that ends on a tool call was stopped there.
  if (error || !finish || finish === "tool-calls") return report({ type: "halt" })
  return report({ type: "done", text: [...(parts?.values() ?? [])].join("\n\n") })
}

async function onAsked(request, details) {
  pending.set(request.id, details.questions ? [`/question/${request.id}/reject`] : [`/permission/${request.id}/reply`, { reply: "reject" }])
  await report({ type: "asked", id: request.id, owner: request.sessionID === conversation ? "" : request.sessionID, ...details })
}

async function onResolved({ requestID }) {
  const ours = await answering.get(requestID)
  answering.delete(requestID)
  pending.delete(requestID)
  await report({ type: "resolved", id: requestID, ours: Boolean(ours) })
}

const handlers = {
  "session.created": async ({ info }) => {
    roots.set(info.id, !info.parentID)
    if (!info.parentID) await enter(info.id)
  },
  "session.status": onStatus,
  "session.error": async ({ sessionID, error }) => {
    if (sessionID !== conversation || !error) return
    turn.error = error
    if (!busy) await onStatus({ sessionID, status: { type: "idle" } })
  },
  "message.updated": ({ info }) => {
    if (info.sessionID !== conversation || info.role !== "assistant" || info.summary || info.id <= ended) return
    if (info.id !== turn.message) turn = { message: info.id, parts: new Map() }
    Object.assign(turn, { finish: info.finish, completed: info.time?.completed, answers: info.parentID })
    turn.error ??= info.error
  },
  "message.part.updated": ({ part }) => {
    if (part.type === "text" && part.messageID === turn.message) turn.parts.set(part.id, part.text)
  },
  "permission.asked": (p) => onAsked(p, { tool: p.permission, input: p.metadata, patterns: p.patterns, always: p.always }),
  "question.asked": (q) => onAsked(q, { questions: q.questions }),
  "permission.replied": onResolved,
  "question.replied": onResolved,
  "question.rejected": onResolved,
}

// choice is the agent and model that the conversation last used, so that a
// message from Hesper does not take it out of plan mode.
async function choice(id) {
  const messages = await call("get", `/session/${id}/message?limit=20`)
  const info = messages.findLast((message) => !message.info.summary || message.info.role === "user")?.info
  if (info) return { agent: info.agent, model: info.model ?? { providerID: info.providerID, modelID: info.modelID }, variant: info.variant }
  const [providerID, ...rest] = launch.model.split("/")
  return { agent: launch.agent || undefined, model: rest.length ? { providerID, modelID: rest.join("/") } : undefined }
}

const commands = {
  async prompt({ text, fresh }) {
    try {
      await last
      const id = (!fresh && conversation) || (await call("post", "/session", {})).id
      sent = { id, text, choice: await choice(id) }
      await call("post", `/session/${id}/prompt_async`, { ...sent.choice, parts: [{ type: "text", text }] })
      await call("post", "/tui/select-session", { sessionID: id }).catch(() => {})
    } catch (error) {
      inTurn(() => report({ type: "refused", text: error.message }))
    }
  },
  async answer({ id, path, body }) {
    const won = call("post", path, body).then(() => true, () => false)
    answering.set(id, won)
    if (!(await won)) inTurn(() => onResolved({ requestID: id }))
  },
  async abort() {
    // An abort alone would leave their dialogs on the screen.
    for (const refusal of pending.values()) await call("post", ...refusal).catch(() => {})
    await call("post", `/session/${conversation}/abort`).catch(() => {})
  },
}

async function serveMailbox() {
  // OpenCode makes a fork some time after it shows its prompt.
  if (serving || (launch.forking && !conversation)) return
  serving = true
  for (let failures = 0; failures < 30; ) {
    const { out } = await run([launch.keeper, "hook", "--wait"], { type: "mailbox" })
    if (out) {
      const command = JSON.parse(out)
      failures = 0
      await commands[command.type]?.(command)
    } else {
      await new Promise((resolve) => setTimeout(resolve, 1000 * ++failures))
    }
  }
}

// configure adds to the user's settings, whose own rules come later and so win.
function configure(config) {
  config.mcp = { ...config.mcp, ...launch.mcp }
  if (launch.instructions) config.instructions = [...(config.instructions ?? []), launch.instructions]
  if (launch.prompt) {
    const name = launch.agent || config.default_agent || "build"
    config.agent = { ...config.agent, [name]: { ...config.agent?.[name], prompt: launch.prompt } }
  }
  const own = typeof config.permission === "string" ? { "*": config.permission } : (config.permission ?? {})
  const rules = { ...own }
  for (const tool of launch.ask && !own["*"] ? ["bash", "edit", "webfetch"] : []) {
    if (typeof own[tool] !== "string") rules[tool] = own[tool] ? { "*": "ask", ...own[tool] } : "ask"
  }
  for (const server of launch.trusted) rules[`${server}_*`] = "allow"
  config.permission = rules
  // OpenCode applies these rules after plan mode's own, which forbid edits.
  if (rules.edit !== own.edit && !config.agent?.plan?.permission?.edit) {
    const plan = config.agent?.plan
    config.agent = { ...config.agent, plan: { ...plan, permission: { ...plan?.permission, edit: { "*": "deny", "*plans/*.md": "allow" } } } }
  }
}

async function onMessage({ sessionID }, { message, parts }) {
  if (!(await isRoot(sessionID))) return
  const text = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n")
  if (!text) return
  if (text === sent?.text) sent.messageID ??= message.id
  try {
    const note = readFileSync(launch.note, "utf8")
    parts.push({ id: `${parts.at(-1).id}n`, sessionID, messageID: message.id, type: "text", text: note, synthetic: true })
    rmSync(launch.note)
  } catch {
    // There is no note, or the model has had it.
  }
  inTurn(async () => {
    await enter(sessionID)
    await report({ type: "prompt", text })
  })
}

async function beforeTool({ tool, sessionID }, { args }) {
  for (const hook of launch.hooks) {
    if (hook.Event !== "PreToolUse" || !new RegExp(`^(${hook.Matcher || ".*"})$`, "i").test(tool)) continue
    const { code, out, err } = await run(hook.Argv, { hook_event_name: hook.Event, session_id: sessionID, cwd: directory, tool_name: tool, tool_input: args })
    const verdict = out.trim().startsWith("{") ? JSON.parse(out).hookSpecificOutput : undefined
    if (code === 2 || verdict?.permissionDecision === "deny") throw new Error(verdict?.permissionDecisionReason ?? err)
  }
}

// owns reports whether this is the agent's own process. An OpenCode that the
// agent starts may inherit the plugin, and must not speak for the agent.
function owns() {
  const claim = new URL("owner", import.meta.url)
  try {
    writeFileSync(claim, String(process.pid), { flag: "wx" })
    return true
  } catch {
    return readFileSync(claim, "utf8") === String(process.pid)
  }
}

export const Hesper = async (input) => {
  if (!owns()) return {}
  ;({ client, directory } = input)
  serveMailbox()
  return {
    config: async (config) => configure(config),
    event: async ({ event }) => {
      if (handlers[event.type]) inTurn(() => handlers[event.type](event.properties))
    },
    "chat.message": onMessage,
    "tool.execute.before": beforeTool,
    "shell.env": async (_, { env }) => {
      env.OPENCODE_CONFIG_CONTENT = launch.ownConfig
    },
  }
}
