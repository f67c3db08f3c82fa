/** Runs a shell command as an application's master, by REST alone. Gives the application's id. */
export async function submit(web, command, fields = {}) {
  const post = async (path, body) => {
    const response = await fetch(`${web}/ws/v1/cluster/${path}?user.name=tester`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', accept: 'application/json' },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
    return response;
  };
  const created = await (await post('apps/new-application')).json();
  const id = created['application-id'];
  await post('apps', {
    'application-id': id,
    'application-name': 'probe',
    'am-container-spec': { commands: { command } },
    'max-app-attempts': 1,
    resource: { memory: 128, vCores: 1 },
    ...fields,
  });
  return id;
}
