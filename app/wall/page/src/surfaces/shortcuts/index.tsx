import { useState } from "preact/hooks";
import { type Command, chordLabel, defaultChord, refusal } from "../../commands/chords";
import { bindingKey, bindings, commands, handlerOf } from "../../commands/registry";
import { platform } from "../../state/host";
import { call } from "../../trusted/rpc";
import { Button } from "../../ui/controls";
import { Dialog } from "../../ui/dialog";
import { List, SearchField, useCursor } from "../../ui/list";
import { matching } from "../../ui/match";
import { type MenuItem, openMenu } from "../../ui/menu";
import { attempt } from "../../ui/toasts";
import type { Surface, SurfaceProps } from "../surface";
import { Recorder } from "./recorder";

const scopes: Record<string, string> = { tile: "on a selected tile", terminal: "while typing", draft: "in a draft" };

function View({ params }: SurfaceProps) {
  const [query, setQuery] = useState(params.query ?? "");
  const [recording, setRecording] = useState<Command>();
  const [refused, setRefused] = useState("");
  const labelOf = (command: Command) => chordLabel(bindings.value.get(command) ?? "", platform);
  const known = commands.filter((command) => !command.id.startsWith("open.") || handlerOf(command.id));
  const cursor = useCursor(
    matching(known, query, (c) => `${c.title} ${labelOf(c)} ${c.menu}`),
    (command) => command.id,
  );
  const { current } = cursor;

  const bind = (command: Command, chord: string) => {
    const reason = chord && refusal(command, chord, platform, bindings.value);
    setRefused(reason);
    if (reason) return;
    setRecording(undefined);
    void attempt(
      call("desk.set", { values: { [bindingKey(command)]: chord === defaultChord(command, platform) ? null : chord } }),
    );
  };
  const record = (command: Command) => {
    setRefused(command.fixed ? `“${command.title}” keeps its key.` : "");
    if (!command.fixed) setRecording(command);
  };
  const cancel = () => {
    setRecording(undefined);
    setRefused("");
  };
  const changesTo = (command: Command): MenuItem[] => {
    const [now, shipped] = [bindings.value.get(command), defaultChord(command, platform)];
    return [
      { title: "Change the key…", run: () => record(command) },
      ...(now && !command.fixed ? [{ title: "Remove the key", run: () => bind(command, "") }] : []),
      ...(now !== shipped ? [{ title: "Reset", chord: shipped, run: () => bind(command, shipped) }] : []),
    ];
  };

  return (
    <Dialog label="Keyboard shortcuts" class="picker">
      <SearchField label="Search shortcuts" value={query} cursor={cursor} onInput={setQuery} onEnter={record} />
      <List
        label="Shortcuts"
        cursor={cursor}
        empty="Nothing matches."
        groupOf={(command) => (query ? undefined : command.menu)}
        onPick={record}
        onMenu={(command, event) => openMenu(event, command.title, changesTo(command))}
      >
        {(command) => (
          <>
            <span class="clip">{command.title}</span>
            <span class="clip muted grow">{scopes[command.scope ?? ""]}</span>
            {labelOf(command) && <kbd class="cap">{labelOf(command)}</kbd>}
          </>
        )}
      </List>
      <div class="dialog-foot">
        <span class="grow" role="status">
          {(!recording && refused) || "Choose a command to change its key."}
        </span>
        {current && !recording && bindings.value.get(current) !== defaultChord(current, platform) && (
          <Button onClick={() => bind(current, defaultChord(current, platform))}>Reset</Button>
        )}
      </div>
      {recording && (
        <Recorder command={recording} refused={refused} onChord={(chord) => bind(recording, chord)} onClose={cancel} />
      )}
    </Dialog>
  );
}

export const shortcuts: Surface = { id: "shortcuts", kind: "dialog", View };
