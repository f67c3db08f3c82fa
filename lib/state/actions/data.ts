// Where an instance's data is. One that starts without it says so, in history and in status.
import { hasDataOnHost } from '../../spec/schema/kubernetes.ts';
import type { Draft } from '../model/draft.ts';
import { asBound } from '../model/invariants.ts';
import { nameOf } from '../model/names.ts';
import type { Container, Instance } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { volumeIn } from '../queries/data.ts';
import type { Demand } from '../queries/demand.ts';

/**
 * The most hosts with data left behind that an instance remembers. The earliest are kept, as they
 * are the likeliest to hold what matters.
 */
const NAMED_HOSTS = 5;

/**
 * Tells of data that a launch on `host` leaves behind. Where the instance should find its data, it
 * returns the host that it had it on, so that the driver can say if the folder is empty after all.
 */
export function accountForData(
  draft: Draft,
  instance: Instance,
  { app, spec }: Demand,
  host: string,
): string | undefined {
  const { dataHost, dataLeftOn = [] } = instance;
  if (!spec.data || dataHost === undefined) return undefined;
  const name = nameOf(instance);
  if (instance.dataVolume !== volumeIn(app, instance.role)) {
    const place = instance.dataVolume ? 'the volume that it had before' : dataHost;
    draft.patch('instances', name, { dataLeftOn: [place] });
    draft.noteOn('data', name, `starts on another volume without its data, which is on ${place}`);
    return undefined;
  }
  if (!hasDataOnHost(app, spec)) return dataHost;
  const left = [...new Set([...dataLeftOn, dataHost])].filter((each) => each !== host);
  draft.patch('instances', name, {
    dataLeftOn: left.length > 0 ? left.slice(0, NAMED_HOSTS) : undefined,
  });
  if (dataHost === host) return dataHost;
  draft.noteOn('data', name, `starts on ${host} without its data, which is on ${dataHost}`);
  return undefined;
}

/** Takes the RM's word that a container found nothing in a folder that should have held data. */
export function onDataMissing(draft: Draft, { id, instance, host, launch }: Container): void {
  if (!instance || !launch?.dataHost || !draft.get('instances', instance)) return;
  const { dataHost, ...rest } = launch;
  // Without the host, a repeat of the event finds nothing to do.
  draft.patch('containers', id, { launch: rest });
  draft.patch('instances', instance, { dataLostOn: dataHost });
  const words = `started on ${host} with an empty data folder. The data that it had on ${dataHost} is not there`;
  draft.noteOn('data', instance, words);
}

/**
 * Where the instance has data once this container of it has ended, if the container changes that.
 */
export function dataAfter(state: State, container: Container): Partial<Instance> {
  const { role, launch, host, cause } = asBound(container);
  if (!launch || cause === 'start-failed' || cause === 'port-taken') return {};
  const spec = state.get('specs', String(launch.revision)) ?? state.spec;
  return spec.roles[role]?.data ? { dataHost: host, dataVolume: volumeIn(spec, role) } : {};
}

/**
 * Takes missing data off status. Only a user's restart does that, as an update may be automatic.
 */
export function acceptData(draft: Draft, instance: Instance): void {
  draft.patch('instances', nameOf(instance), { dataLeftOn: undefined, dataLostOn: undefined });
}
