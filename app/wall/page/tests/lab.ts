// The machines of a walltest.Stage, as a script sees them.
import type { Agent } from "../src/api";

/** How long to wait for anything, in ms. */
export const patience = Number(process.env.PATIENCE) || 60_000;

class Machine {
  constructor(readonly name: string) {}

  async do(
    action: "run" | "path" | "write" | "project" | "pair" | "kill" | "start" | "cut" | "heal",
    ...args: string[]
  ): Promise<string> {
    const response = await fetch(process.env.LAB ?? "", {
      method: "POST",
      body: JSON.stringify({ machine: this.name, do: action, args }),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  }

  ctl(...args: string[]): Promise<string> {
    return this.do("run", "hesperctl", ...args);
  }

  async json<T = Agent>(command: string, ...args: string[]): Promise<T> {
    return JSON.parse(await this.ctl("--json", command, ...args));
  }

  /** Starts an agent in a project, by default "api". */
  async start(kind: string, name: string, task: string, ...flags: string[]): Promise<Agent> {
    const project = flags.includes("--project") ? [] : ["--project", await this.do("path", "projects/api")];
    const unechoed = kind === "shell" ? `printf '\\033[H\\033[2J'; ${task}` : task;
    return this.json("new", "--kind", kind, "--name", name, ...project, ...flags, "--", unechoed);
  }

  all(): Promise<Agent[]> {
    return this.json<Agent[]>("ls");
  }

  async removeAll(): Promise<void> {
    await Promise.all((await this.all()).map(({ id }) => this.ctl("rm", "--force", id)));
  }
}

export const laptop = new Machine("laptop");
export const studio = new Machine("studio");

/** Starts a shell that says "ready" and waits at its prompt. */
export const shell = async (name: string, project = "api", machine = laptop): Promise<Agent> =>
  machine.start("shell", name, "echo ready; exec sh", "--project", await machine.do("path", `projects/${project}`));

/** The part of a prompt that makes the scripted model call a tool. */
export const tool = (name: string, input: object): string => `@tool ${name} ${JSON.stringify(input)}`;

/** Waits until `check` stops throwing, and fails with its last error. */
export async function eventually<T>(check: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + patience; ; await new Promise((resolve) => setTimeout(resolve, 40))) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Pairs the two machines, unless they are paired. */
export async function paired(): Promise<void> {
  if ((await laptop.json<unknown[]>("machines")).length < 2) await laptop.do("pair");
}
