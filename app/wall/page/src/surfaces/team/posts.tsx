import { MessageSquare } from "icons";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Post, Team } from "../../api";
import { queue } from "../../state/pool";
import { parseRoute } from "../../state/view";
import { copy } from "../../terminal/clipboard";
import { AnswerButtons, useSettled } from "../../trusted/answer";
import { call, type Failure, follow } from "../../trusted/rpc";
import { when } from "../../ui/agent";
import { Button, IconButton } from "../../ui/controls";
import { isOnText, openMenu } from "../../ui/menu";
import { Failed } from "../../ui/query";
import { Prose } from "../../ui/text";
import { attempt, sentence, toast } from "../../ui/toasts";
import { nameOf } from "./teams";

interface Place {
  team: Team;
  channel: string;
  thread?: string;
}

const merged = (...lists: Post[][]): Post[] =>
  [...new Map(lists.flat().map((post) => [post.id, post])).values()].sort(
    (a, b) => a.order - b.order || (a.id < b.id ? -1 : 1),
  );

interface PostsProps extends Place {
  onThread?(post: Post): void;
}

/** A channel or a thread as it grows, above the field that adds to it. Give it a key. */
export function Posts({ team, channel, thread, onThread }: PostsProps) {
  const [{ posts, more }, setShown] = useState<{ posts?: Post[]; more?: boolean }>({});
  const [error, setError] = useState<Failure>();
  const params = { project: team.id, channel, thread };
  useEffect(
    () =>
      follow(
        "team.follow",
        params,
        ({ items, more }) =>
          // After a lost connection the newest page may not reach back to what is shown.
          setShown((old) => ({ posts: merged((more ? null : old.posts) ?? [], items ?? []), more: more || old.more })),
        setError,
      ),
    [],
  );
  const older = async () => {
    const page = await attempt(call("team.read", { ...params, before: posts?.[0].id, limit: 200 }));
    if (page) setShown((old) => ({ posts: merged(page.items ?? [], old.posts ?? []), more: page.more }));
  };
  if (error) return <Failed error={error} />;
  return (
    <>
      <div class="team-posts" role="log" aria-label={thread ? "Thread" : `Posts of ${channel}`} tabIndex={0}>
        <div>
          {more && <Button onClick={older}>Show older posts</Button>}
          {posts?.length === 0 && <p class="muted">Nothing has been posted here.</p>}
          {posts?.map((post) => (
            <Entry key={post.id} post={post} channel={channel} onThread={onThread} />
          ))}
        </div>
      </div>
      <Composer team={team} channel={channel} thread={thread} />
    </>
  );
}

function Entry({ post, channel, onThread }: { post: Post } & Pick<PostsProps, "channel" | "onThread">) {
  // A question that is still open has an entry in the queue, which leads to its thread.
  const asking = queue.value.find(({ labels }) => parseRoute(labels?.link ?? "").params.thread === post.id);
  const settled = useSettled(asking?.attention?.id ?? "");
  const items = [
    ...(onThread ? [{ title: "Open the thread", run: () => onThread(post) }] : []),
    { title: "Copy the text", run: () => copy(post.text) },
  ];
  return (
    <article
      class={`team-post is-${post.kind}${onThread && post.thread ? " is-reply" : ""}`}
      onContextMenu={(event) => isOnText(event) || openMenu(event, "Post", items)}
    >
      <header>
        <b>{nameOf(post.from)}</b>
        {post.to && <span class="muted">to {nameOf(post.to)}</span>}
        {post.kind !== "message" && <span class={asking ? "badge needs-you" : "badge"}>{post.kind}</span>}
        {post.channel !== channel && <span class="muted">in #{post.channel}</span>}
        <span class="muted figures">{when(post.time)}</span>
        {onThread && <IconButton icon={MessageSquare} label="Open the thread" onClick={() => onThread(post)} />}
      </header>
      <div class="team-text prose">
        <Prose text={post.text} />
      </div>
      {asking ? (
        <AnswerButtons agent={asking} settled={settled} />
      ) : (
        post.choices && <p class="muted">Choices: {post.choices.join(" · ")}</p>
      )}
      {post.problem && <p class="danger-text">Not acted on: {post.problem}</p>}
    </article>
  );
}

function Composer({ team, channel, thread }: Place) {
  const slot = `post/${team.id}/${channel}/${thread ?? ""}`;
  const [text, setText] = useState(sessionStorage.getItem(slot) ?? "");
  const [sending, setSending] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  // On a touch screen the keyboard would cover the posts.
  useLayoutEffect(() => (matchMedia("(pointer: coarse)").matches ? undefined : field.current?.focus()), []);
  const write = (next: string) => {
    setText(next);
    if (next) sessionStorage.setItem(slot, next);
    else sessionStorage.removeItem(slot);
  };
  const send = async () => {
    if (sending || !text.trim()) return;
    setSending(true);
    const post = await attempt(call("team.post", { project: team.id, channel, thread, text }));
    setSending(false);
    if (post) write("");
    if (post?.note) toast({ text: sentence(post.note) });
  };
  const begun = /(?:^|\s)@([a-z0-9-]*)$/i.exec(text)?.[1].toLowerCase();
  const offered = (team.members ?? []).filter(({ name }) => begun !== undefined && name.startsWith(begun));
  const complete = (name: string) => write(text.replace(/@[^@]*$/, `@${name} `));
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || event.shiftKey) return;
    if (event.key === "Tab" && offered.length) complete(offered[0].name);
    else if (event.key === "Enter") send();
    else return;
    event.preventDefault();
  };
  const label = thread ? "Reply in the thread" : `Post in #${channel}`;
  return (
    <div class="team-composer">
      {offered.length > 0 && (
        <div class="team-offers">
          {offered.map(({ name, title }) => (
            <Button key={name} title={title} onMouseDown={(e) => e.preventDefault()} onClick={() => complete(name)}>
              @{name}
            </Button>
          ))}
        </div>
      )}
      <textarea
        ref={field}
        class="field"
        aria-label={label}
        placeholder={`${label} · @ picks who wakes`}
        rows={Math.min(8, text.split("\n").length)}
        value={text}
        readOnly={sending}
        onInput={(event) => write(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <Button kind="primary" disabled={sending || !text.trim()} onClick={send}>
        Post
      </Button>
    </div>
  );
}
