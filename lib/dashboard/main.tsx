import { render, type VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Scope } from '../protocol/access.ts';
import { Api } from './api.ts';
import { AppList } from './app-list.tsx';
import { AppPage } from './app-page.tsx';
import { forEver, useLive } from './live.ts';
import { Outage } from './parts.tsx';
import { currentRoute, linkTo, takeToken, type Route } from './route.ts';
import { SignIn } from './sign-in.tsx';

/** In session storage, which is the tab's own. Servers may share an origin under prefixes. */
const TOKEN_KEY = `herdwick ${location.pathname}`;

interface Visit {
  token?: string;
  /** Why there is no token. */
  reason?: string;
}

function signIn(given: string): Visit {
  const token = given.trim();
  // No header could carry it, which would look like an outage.
  if (!/^[ -~]+$/.test(token)) return signOut('A token is one line of printable ASCII characters.');
  sessionStorage.setItem(TOKEN_KEY, token);
  return { token };
}

function signOut(reason?: string): Visit {
  sessionStorage.removeItem(TOKEN_KEY);
  return { reason };
}

function arrive(): Visit {
  const token = takeToken() ?? sessionStorage.getItem(TOKEN_KEY);
  return token === null ? {} : signIn(token);
}

function Dashboard(): VNode {
  const [{ token, reason }, setVisit] = useState(arrive);
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    addEventListener('hashchange', () => {
      setVisit(arrive());
      setRoute(currentRoute());
      scrollTo(0, 0);
    });
  }, []);
  useEffect(() => {
    document.title = [route.instance, route.app, 'Herdwick'].filter(Boolean).join(' · ');
  }, [route]);

  if (!token) return <SignIn reason={reason} onToken={(given) => setVisit(signIn(given))} />;
  return <SignedIn key={token} {...{ token, route }} onLeave={(why) => setVisit(signOut(why))} />;
}

function SignedIn(props: { token: string; route: Route; onLeave(reason?: string): void }): VNode {
  const { token, route, onLeave } = props;
  const { app, instance } = route;
  const api = useMemo(() => new Api(token, onLeave), []);
  const live = useLive<Scope>([], (_, signal) => api.get('token', {}, signal), forEver);
  const scope = live.data;
  return (
    <>
      <header class="top">
        <nav aria-label="Breadcrumbs">
          <a class="brand" href="#">
            Herdwick
          </a>
          {app && <a href={linkTo({ app })}>{app}</a>}
          {app && instance && <a href={linkTo(route)}>{instance}</a>}
        </nav>
        {scope && (
          <span class="muted">
            {scope.name}
            {scope.access === 'read' && ' (read-only)'}
          </span>
        )}
        <button class="quiet" onClick={() => onLeave()}>
          Sign out
        </button>
      </header>
      <main>
        <Outage live={live} />
        {scope && !app && <AppList api={api} />}
        {scope && app && <AppPage key={app} {...{ api, scope, app, instance }} />}
      </main>
    </>
  );
}

render(<Dashboard />, document.body.appendChild(document.createElement('div')));
