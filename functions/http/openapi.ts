// Generates the OpenAPI document from the routes' own schemas, so that the two cannot disagree.
import { z } from 'zod';
import { ProblemBody } from '../../lib/protocol/problem.ts';
import { CLUSTER_HEADER } from '../../lib/protocol/signing.ts';
import manifest from '../../package.json' with { type: 'json' };
import { accessFor } from '../access/scope.ts';
import type { Route } from './route.ts';

const content = (schema: object, mediaType = 'application/json'): object => ({
  [mediaType]: { schema },
});

/** Converts a Zod schema to JSON Schema, in a form that can be embedded in the document. */
export function schemaOf(schema: z.ZodType, io: 'input' | 'output' = 'input'): object {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return rest;
}

function operationOf(route: Route): object {
  const { id, path, summary, access, headers = {}, query, body, bodySchema, reply } = route;
  const text = { type: 'string' };
  const parameters = [
    ...[...path.matchAll(/{(\w+)}/g)].map(([, name]) => ({
      name,
      in: 'path',
      required: true,
      schema: text,
    })),
    ...Object.entries<z.ZodType>(query?.shape ?? {}).map(([name, schema]) => ({
      name,
      in: 'query',
      schema: schemaOf(schema, 'output'),
    })),
    ...Object.entries(headers).map(([name, description]) => ({
      name,
      in: 'header',
      description,
      schema: text,
    })),
  ];
  const problem = {
    'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } },
  };
  return {
    operationId: id,
    summary,
    security: access === 'open' ? [] : [access ? { signature: [] } : { token: [accessFor(route)] }],
    parameters,
    requestBody: body && {
      required: !body.safeParse({}).success || route.method === 'put',
      content: content(bodySchema?.() ?? schemaOf(body)),
    },
    responses: {
      // A reply is described by its input schema, because that leaves objects open to the fields
      // that later versions add.
      ...(reply
        ? { '2XX': { description: 'Done', content: content(schemaOf(reply), route.mediaType) } }
        : { 204: { description: 'Done' } }),
      default: { description: 'A problem, as RFC 9457 describes', content: problem },
    },
  };
}

/** Returns the OpenAPI 3.1 document that describes `routes`. */
export function openApi(routes: Route[]): Record<string, unknown> {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    paths[route.path] = { ...paths[route.path], [route.method]: operationOf(route) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Herdwick',
      version: manifest.version,
      license: { name: 'Apache-2.0', identifier: 'Apache-2.0' },
    },
    servers: [{ url: '/' }],
    paths,
    components: {
      schemas: { Problem: schemaOf(ProblemBody) },
      securitySchemes: {
        token: { type: 'http', scheme: 'bearer' },
        signature: {
          type: 'apiKey',
          in: 'header',
          name: 'webhook-signature',
          description: `With webhook-id and webhook-timestamp, as Standard Webhooks specifies. A cluster's own secret also needs the cluster's name in ${CLUSTER_HEADER}`,
        },
      },
    },
  };
}
