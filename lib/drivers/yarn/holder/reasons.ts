// What the RM's diagnostics say about a holder.
import { sentence } from '../../kit/sentence.ts';
import { launchFaultIn, stderrIn, yarnsWords } from '../node/diagnostics.ts';
import { OWN_WORDS } from './script.ts';

const MAX_LENGTH = 500;

/**
 * Returns why a holder has no container yet. The time and the figures are left out, as each change
 * of them would cost a commit.
 */
export function waitReasonIn(diagnostics: string): string | undefined {
  const words = diagnostics.replace(/^\[.*?\]|(Details ?:|\(?Resource request:).*/gs, '').trim();
  if (!words) return undefined;
  const limit = /AM resource/i.test(words);
  const advice = " See the queue's maximum-am-resource-percent, or its maxAMShare.";
  return `YARN says: ${sentence(words.slice(0, MAX_LENGTH))}${limit ? advice : ''}`;
}

/** Returns why a holder ended, without the sealed token that its stderr holds. */
export function failureIn(diagnostics: string): string {
  const own = diagnostics.replace(/For more detailed output.*/s, '');
  const stderr = stderrIn(own)?.toString().replace(OWN_WORDS, '').trim();
  const words = stderr || launchFaultIn(own) || yarnsWords(own) || 'YARN gives no reason';
  return sentence(words.replace(OWN_WORDS, '').slice(0, MAX_LENGTH));
}
