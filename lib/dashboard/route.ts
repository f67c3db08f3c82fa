// What is on the screen lives in the URL's fragment, which a browser never sends.

export interface Route {
  app?: string;
  instance?: string;
}

const fragment = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));

export function currentRoute(): Route {
  // Names go into the paths of calls.
  const name = (key: keyof Route): string | undefined =>
    /^[\w-]+$/.exec(fragment().get(key) ?? '')?.[0];
  return { app: name('app'), instance: name('instance') };
}

export function linkTo(route: Route): string {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

/** The token of a link from `herdwick dashboard`, which then leaves the address bar. */
export function takeToken(): string | null {
  const token = fragment().get('token');
  if (token !== null) history.replaceState(null, '', linkTo(currentRoute()));
  return token;
}
