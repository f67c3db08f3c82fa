import { SpecError } from '../../lib/spec/spec-error.ts';

export function refusal(read: () => unknown): SpecError {
  try {
    read();
  } catch (error) {
    if (error instanceof SpecError) return error;
    throw error;
  }
  throw new Error('The input was accepted');
}

/** A document whose role `web` has these keys. */
export function app(web: object = {}, others: object = {}): Record<string, unknown> {
  return { name: 'shop', roles: { web: { command: 'serve', ...web }, ...others } };
}
