// Keeps what is on the screen current, and asks for nothing while the tab is hidden.
import { useEffect, useRef, useState } from 'preact/hooks';
import { pause, systemClock } from '../base/clock.ts';
import { now } from './time.ts';

const MAX_REST_MS = 8_000;

/** A call that is slow is made less often, which spares a server that is busy or an app that is huge. */
const REST_PER_WORK = 4;

export interface Live<T> {
  /** Stays through an error, and until a new key's first reading comes. */
  data?: T;
  error?: Error;
  failingSince?: number;
}

/** `last` is the reading before, under the same key. */
type Read<T> = (last: T | undefined, signal: AbortSignal) => Promise<T>;

/** Reads, waits until `rest` says that there may be more, and so on. A new key starts over. */
export function useLive<T>(
  key: unknown[],
  read: Read<T>,
  rest: (last: T, signal: AbortSignal) => Promise<unknown>,
): Live<T> {
  const [live, setLive] = useState<Live<T>>({});

  useEffect(() => {
    let last: T | undefined;
    let spell = new AbortController();

    async function follow(signal: AbortSignal): Promise<void> {
      for (let retryMs = 500; !signal.aborted;) {
        try {
          const data = await read(last, signal);
          signal.throwIfAborted();
          setLive({ data: (last = data) });
          retryMs = 500;
          await rest(data, signal);
        } catch (error) {
          if (signal.aborted) return;
          setLive((was) => ({ failingSince: now(), ...was, error: error as Error }));
          await pause(systemClock, (retryMs = Math.min(2 * retryMs, MAX_REST_MS)), signal);
        }
      }
    }

    function restart(): void {
      spell.abort();
      spell = new AbortController();
      if (!document.hidden) void follow(spell.signal);
    }

    restart();
    document.addEventListener('visibilitychange', restart);
    return () => {
      spell.abort();
      document.removeEventListener('visibilitychange', restart);
    };
  }, key);

  return live;
}

/** Reads again once the version has changed. One read ends before the next begins. */
export function useVersioned<T>(key: unknown[], version: number, read: Read<T>): Live<T> {
  const { current: versions } = useRef({ read: version, latest: version, readAt: 0, wake() {} });
  useEffect(() => {
    versions.latest = version;
    versions.wake();
  }, [version]);

  return useLive<T>(
    key,
    (last, signal) => {
      versions.read = versions.latest;
      versions.readAt = performance.now();
      return read(last, signal);
    },
    async (_, signal) => {
      const tookMs = performance.now() - versions.readAt;
      await pause(systemClock, Math.min(MAX_REST_MS, REST_PER_WORK * tookMs), signal);
      while (!signal.aborted && versions.read === versions.latest) {
        await new Promise<void>((wake) => (versions.wake = wake));
      }
    },
  );
}

/** A `rest` for what is read only once. */
export const forEver = (): Promise<never> => new Promise(() => {});
