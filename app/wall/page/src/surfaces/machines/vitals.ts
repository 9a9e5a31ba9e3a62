import type { Machine } from "../../api";

export const gigabytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(bytes < 10 * 2 ** 30 ? 1 : 0)} GB`;

/** One line on how much room a machine has. */
export function vitals({ cpus, load = 0, freeMemory = 0, battery }: Machine): string {
  if (!cpus) return "";
  const parts = [
    `${Math.round((load / cpus) * 100)}% load`,
    `${gigabytes(freeMemory)} free`,
    battery?.onBattery && `battery ${battery.percent}%`,
  ];
  return parts.filter(Boolean).join(" · ");
}
