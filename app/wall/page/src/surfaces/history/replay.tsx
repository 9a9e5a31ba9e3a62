import { Download, Pause, Play } from "icons";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { mountScreen } from "../../terminal/mount";
import { Screen } from "../../terminal/screen";
import { type Failure, stream } from "../../trusted/rpc";
import { IconButton, Select } from "../../ui/controls";
import { Failed } from "../../ui/query";
import { Player } from "./player";

const minutes = (seconds: number) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function download(name: string, parts: string[]): void {
  const href = URL.createObjectURL(new Blob(parts));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** A conversation's recorded terminal. It opens at its end. */
export function Replay({ id }: { id: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [loaded, setLoaded] = useState<{ player: Player; parts: string[] }>();
  const [error, setError] = useState<Failure>();
  const [position, setPosition] = useState(0);
  const [playing, setPlaying] = useState(false);
  const [speed, setSpeed] = useState("1×");
  const player = loaded?.player;
  const seek = (time: number) => {
    player?.seek(time);
    setPosition(player?.position ?? 0);
  };

  useLayoutEffect(() => {
    const screen = new Screen(canvas.current as HTMLCanvasElement);
    const unmount = mountScreen(screen);
    const reading = new AbortController();
    const next = { player: new Player(screen), parts: [] as string[] };
    const onItem = ({ lines }: { lines: string }) => {
      next.parts.push(lines);
      next.player.append(lines);
    };
    stream("history.replay", { id }, { onItem, signal: reading.signal }).then(() => {
      next.player.seek(next.player.duration);
      setPosition(next.player.position);
      setLoaded(next);
    }, setError);
    return () => {
      reading.abort();
      unmount();
      screen.clear();
    };
  }, [id]);

  useEffect(() => {
    if (!playing || !player) return;
    let before = performance.now();
    let frame = requestAnimationFrame(function advance() {
      const now = performance.now();
      seek(player.position + (Math.min(now - before, 250) / 1000) * Number.parseInt(speed, 10));
      before = now;
      if (player.nextChange === undefined) setPlaying(false);
      else frame = requestAnimationFrame(advance);
    });
    return () => cancelAnimationFrame(frame);
  }, [playing, player, speed]);

  if (error) return <Failed error={error} />;
  const toggle = () => {
    if (!playing && player?.nextChange === undefined) seek(0);
    setPlaying(!playing);
  };
  return (
    <>
      <div class="terminal">
        <canvas ref={canvas} role="img" aria-label="Recorded terminal" />
      </div>
      <div class="dialog-foot transport">
        <IconButton
          icon={playing ? Pause : Play}
          label={playing ? "Pause" : "Play"}
          disabled={!player}
          onClick={toggle}
        />
        <input
          class="grow"
          type="range"
          aria-label="Position"
          aria-valuetext={minutes(position)}
          min={0}
          max={player?.duration ?? 0}
          step="any"
          value={position}
          onInput={(event) => seek(event.currentTarget.valueAsNumber)}
        />
        <span class="figures">{player ? `${minutes(position)} / ${minutes(player.duration)}` : "Loading…"}</span>
        <Select label="Speed" options={["1×", "2×", "4×", "16×"]} value={speed} onChange={setSpeed} />
        <IconButton
          icon={Download}
          label="Save as asciicast"
          disabled={!loaded}
          onClick={() => download(`${id}.cast`, loaded?.parts ?? [])}
        />
      </div>
    </>
  );
}
