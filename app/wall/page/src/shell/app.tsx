import { CircleAlert, Sparkle, WifiOff } from "icons";
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { loaded, problems, queue } from "../state/pool";
import { dialog, page, type Route, showWall, view } from "../state/view";
import { Preview } from "../trusted/preview";
import { connection } from "../trusted/rpc";
import { Button, Empty } from "../ui/controls";
import { PageToasts } from "../ui/dialog";
import { Menu } from "../ui/menu";
import { Prompt } from "../ui/prompts";
import { Wall } from "../wall/wall";
import { Header } from "./header";
import { surfaceOf } from "./routes";
import { Sidebar } from "./sidebar";
import "./shell.css";

export function App() {
  if (connection.value === "refused") return <Locked />;
  const isLost = connection.value === "lost";
  const newest = queue.value.at(-1);
  return (
    <div class={isLost ? "app lost" : "app"}>
      <Header />
      {view.value.sidebar && <Sidebar />}
      <main>
        {problems.value.map((problem) => (
          <p key={problem} class="banner" role="alert">
            <CircleAlert size={14} class="danger-text" /> {problem}
          </p>
        ))}
        {loaded.value && <Wall hidden={!!surfaceOf(page.value?.surface)} />}
        <Routed route={page.value} />
        {isLost && (
          <p class="banner floating" role="alert">
            <WifiOff size={14} /> The daemon is not answering, so this is stale. Agents keep running, and the wall
            reconnects by itself.
          </p>
        )}
        <div class="unseen" aria-live="polite">
          {newest && `${newest.name} needs you: ${newest.attention?.title ?? newest.state}`}
        </div>
      </main>
      <Routed route={dialog.value} />
      <Prompt />
      <Menu />
      <Preview />
      <PageToasts />
    </div>
  );
}

function Routed({ route }: { route: Route | null }) {
  const View = surfaceOf(route?.surface)?.View;
  return route && View ? (
    <Contained key={JSON.stringify(route)}>
      <View params={route.params} />
    </Contained>
  ) : null;
}

/** A surface that throws takes nothing else with it. */
function Contained({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((error) => console.error(error));
  if (!error) return <>{children}</>;
  return (
    <Empty icon={CircleAlert} title="This view failed">
      <p>{String(error)}</p>
      <Button onClick={showWall}>Show the wall</Button>
    </Empty>
  );
}

function Locked() {
  return (
    <main class="locked">
      <h1 class="unseen">Hesper</h1>
      <Empty icon={Sparkle} title="This browser is not signed in">
        <p>An address opens the wall only once. Get a new one in a terminal:</p>
        <p>
          <code>hesperctl open</code>
        </p>
      </Empty>
    </main>
  );
}
