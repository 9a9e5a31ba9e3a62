import { signal } from "@preact/signals";
import { Button } from "./controls";
import { Dialog } from "./dialog";

interface Question {
  title: string;
  text?: string;
  /** The name of the text field; without it there is none. */
  label?: string;
  value?: string;
  action: string;
  danger?: boolean;
}

const current = signal<(Question & { settle(answer: string | null): void }) | null>(null);

/** Asks for text. Gives null if the person cancels. */
export function ask(question: Question): Promise<string | null> {
  current.peek()?.settle(null);
  return new Promise((resolve) => {
    const settle = (answer: string | null) => {
      current.value = null;
      resolve(answer);
    };
    current.value = { ...question, settle };
  });
}

export const confirm = async (question: Omit<Question, "label" | "value">): Promise<boolean> =>
  (await ask(question)) !== null;

export function Prompt() {
  if (!current.value) return null;
  const { title, text, label, value, action, danger, settle } = current.value;
  return (
    <Dialog key={title} label={title} class="prompt" onClose={() => settle(null)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          settle(String(new FormData(event.currentTarget).get("text") ?? ""));
        }}
      >
        <h2>{title}</h2>
        {text && <p class="muted">{text}</p>}
        {label && (
          <input
            class="field"
            name="text"
            aria-label={label}
            placeholder={label}
            defaultValue={value}
            autocomplete="off"
            onFocus={(event) => event.currentTarget.select()}
          />
        )}
        <div class="actions">
          <Button onClick={() => settle(null)}>Cancel</Button>
          <Button type="submit" kind={danger ? "danger" : "primary"} autofocus={!label && !danger}>
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
