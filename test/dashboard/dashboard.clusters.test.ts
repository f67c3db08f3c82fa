// One walk through the dashboard. The files beside this one go into each part.
import { expect, onTestFinished, test } from 'vitest';
import { Sandbox, TOKEN } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { CHROMIUM, linkTo, MARKUP, openTab, startBrowser } from './browser.ts';

describeWith([CHROMIUM], 'the dashboard', () => {
  test('signs in, shows markup as text, and flexes real processes', async () => {
    const box = new Sandbox();
    onTestFinished(() => box.close());
    const [{ url, client }, browser] = await Promise.all([box.serve(), startBrowser()]);
    onTestFinished(() => browser.close());
    const say = (then) => ['sh', '-c', `echo "$0" >&2; ${then}`, MARKUP];
    await client.apply({
      name: 'shop',
      roles: {
        web: { command: say('exec sleep 600') },
        bad: { command: say('exit 3'), failures: { backoff: '5m' } },
      },
    });

    const { page, sees, press, injected, faults, requests } = await openTab(browser, linkTo(url));
    await page.getByRole('link', { name: 'shop' }).click();
    expect(page.url()).toBe(`${url}/#app=shop`);
    await sees('bad-0: backing off', 'Reasons');
    await sees(MARKUP, 'Reasons');
    await sees(MARKUP, 'Timeline');
    expect(await page.getByRole('status').innerText()).toBe('Delayed');

    await press('Flex web');
    await page.getByRole('spinbutton', { name: 'Instances' }).fill('2');
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: 'web-1: ready' }).click();
    await sees(MARKUP, 'Logs');
    await sees(MARKUP, 'Command');

    expect((await client.status('shop')).roles.web.running).toBe(2);
    expect([await injected(), faults]).toEqual([false, []]);
    expect(requests.map((request) => request.url().split('#')[0]).join()).not.toContain(TOKEN);
  });
});
