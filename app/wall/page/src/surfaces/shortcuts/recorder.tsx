import { useState } from "preact/hooks";
import { type Command, chordFrom, chordLabel, chordOf, keyNames, modifiers } from "../../commands/chords";
import { bindings } from "../../commands/registry";
import { platform } from "../../state/host";
import { Button, Select } from "../../ui/controls";
import { Dialog } from "../../ui/dialog";

interface Props {
  command: Command;
  /** Why the last chord was not taken, or "". */
  refused: string;
  /** An empty chord removes the key. */
  onChord(chord: string): void;
  onClose(): void;
}

const labelOf = (part: string) => chordLabel(part, platform);

/** Asks for a command's new chord, which is pressed, or put together with the pointer. */
export function Recorder({ command, refused, onChord, onClose }: Props) {
  const now = (bindings.value.get(command) || (platform === "linux" ? "ctrl+shift+a" : "cmd+a")).split("+");
  const [held, setHeld] = useState(now.slice(0, -1));
  const [key, setKey] = useState(now[now.length - 1]);
  const keys = new Map([...keyNames, key].map((name) => [labelOf(name), name]));
  const chosen = chordFrom(held, key);
  const onKeyDown = (event: KeyboardEvent) => {
    const chord = chordOf(event);
    if (chord === "Tab" || chord === "shift+Tab") return;
    event.preventDefault();
    if (chord === "Escape") onClose();
    else if (chord) onChord(chord === "Backspace" ? "" : chord);
  };
  return (
    <Dialog label="New shortcut" class="prompt" onClose={onClose}>
      <div>
        <h2>{command.title}</h2>
        <input
          class="field"
          data-keys="recording"
          aria-label="Press the new keys"
          placeholder="Press the new keys"
          readOnly
          onKeyDown={onKeyDown}
        />
        <div class="chord-parts">
          <span class="muted grow">Or choose them</span>
          <fieldset class="tabs" aria-label="Modifiers">
            {modifiers.map((name) => (
              <button
                key={name}
                type="button"
                aria-pressed={held.includes(name)}
                onClick={() => setHeld(held.includes(name) ? held.filter((other) => other !== name) : [...held, name])}
              >
                {labelOf(name)}
              </button>
            ))}
          </fieldset>
          <Select
            label="Key"
            options={[...keys.keys()]}
            value={labelOf(key)}
            onChange={(label) => setKey(keys.get(label) ?? key)}
          />
        </div>
        <p class={refused ? "danger-text" : "muted"} role="alert">
          {refused || "Backspace removes the key. Esc cancels."}
        </p>
        <div class="actions">
          <Button onClick={onClose}>Cancel</Button>
          <Button kind="primary" onClick={() => onChord(chosen)}>
            Use {labelOf(chosen)}
          </Button>
        </div>
      </div>
    </Dialog>
  );
}
