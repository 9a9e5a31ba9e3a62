import { CircleAlert } from "icons";
import { useEffect, useState } from "preact/hooks";
import type { Calls } from "../api";
import { call, connection, type Failure } from "../trusted/rpc";
import { Empty } from "./controls";
import { sentence } from "./toasts";

export interface Query<T> {
  /** The last answer; it stays while a newer one is on its way. */
  data?: T;
  error?: Failure;
  reload(): void;
}

/** Calls `op` whenever its parameters or `revision` change or the daemon is back. Null parameters ask nothing. */
export function useQuery<Op extends keyof Calls>(
  op: Op,
  params: Calls[Op]["params"] | null,
  revision: unknown = 0,
): Query<Calls[Op]["result"]> {
  const [state, setState] = useState<Omit<Query<Calls[Op]["result"]>, "reload">>({});
  const [reloads, setReloads] = useState(0);
  const isOpen = connection.value === "open";
  useEffect(() => {
    if (!params) return setState({});
    if (!isOpen) return;
    const current = new AbortController();
    call(op, params, { signal: current.signal }).then(
      (data) => setState({ data }),
      (error: Failure) => current.signal.aborted || setState({ error }),
    );
    return () => current.abort();
  }, [op, JSON.stringify(params), revision, reloads, isOpen]);
  return { ...state, reload: () => setReloads((n) => n + 1) };
}

export function Failed({ error }: { error: Failure }) {
  return (
    <Empty icon={CircleAlert} title={sentence(error.message)}>
      {error.hint && <p>{sentence(error.hint)}</p>}
    </Empty>
  );
}
