// Other people's text, made easier to read. It becomes text nodes, never markup.

/** Text with some of its parts highlighted. */
export function Marked({ text, matches = [] }: { text: string; matches?: string[] }) {
  const escaped = matches.filter(Boolean).map((match) => match.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (!escaped.length) return <>{text}</>;
  return (
    <>
      {text
        .split(new RegExp(`(${escaped.join("|")})`, "i"))
        .map((part, i) => (i % 2 ? <mark key={i}>{part}</mark> : part))}
    </>
  );
}

/** An agent's Markdown with its code, bold text and headings set off. All else stays as written. */
export function Prose({ text, matches }: { text: string; matches?: string[] }) {
  const marked = (part: string) => <Marked text={part} matches={matches} />;
  const inline = (part: string, i: number) => {
    if (i % 2 === 0) return marked(part);
    return part[0] === "`" ? (
      <code key={i}>{marked(part.slice(1, -1))}</code>
    ) : (
      <b key={i}>{marked(part.replace(/^#+ |^\*\*|\*\*$/g, ""))}</b>
    );
  };
  return (
    <>
      {text.split(/^```[\w-]*$\n?/m).map((block, i) =>
        i % 2 ? (
          <pre key={i}>{marked(block.trimEnd())}</pre>
        ) : (
          <p key={i}>
            {block
              .trim()
              .split(/(`[^`\n]{1,300}`|\*\*[^*\n]{1,300}\*\*|^#{1,6} .+)/m)
              .map(inline)}
          </p>
        ),
      )}
    </>
  );
}
