// Changes to who is in the pool and who may do what. Each says what follows, and asks.
import type { Machine } from "../api";
import { confirm } from "../ui/prompts";
import { call } from "./rpc";

export async function setControl({ id, name }: Machine, allow: boolean): Promise<void> {
  const text = `${name} could then see, start, type into and answer agents here, and so run code on this machine.`;
  if (
    allow &&
    !(await confirm({ title: `Let ${name} control this machine?`, text, action: "Allow control", danger: true }))
  )
    return;
  await call("machines.control", { who: id, allow });
}

export async function revoke({ id, name }: Machine): Promise<void> {
  const { dropped, lostControl } = await call("machines.revoke", { name: id, dryRun: true });
  const text = [
    "This is final: it can come back only with a new key.",
    dropped?.length && `These leave with it: ${dropped.join(", ")}.`,
    lostControl?.length && `These lose control that it gave them: ${lostControl.join(", ")}.`,
  ];
  if (
    await confirm({
      title: `Remove ${name} from the pool?`,
      text: text.filter(Boolean).join(" "),
      action: "Remove",
      danger: true,
    })
  ) {
    await call("machines.revoke", { name: id });
  }
}
