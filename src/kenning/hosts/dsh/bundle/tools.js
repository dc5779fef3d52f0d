// The model's memory tools. `tools.json` is generated from `kenning/memory/tools.py`, which also runs them.

import { readFileSync } from 'node:fs'
import { survey } from './messages.js'
import { Refusal, unavailable } from './server.js'

const DEADLINE_MS = 5000

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function registerTools(ctx, server) {
  for (const definition of JSON.parse(readFileSync(new URL('tools.json', import.meta.url), 'utf8'))) {
    ctx.tools.register({
      ...definition,
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      async execute(given, { agent }) {
        const { context } = survey(agent.session)
        try {
          return await server.askIn(
            agent.session,
            `tools/${definition.name}`,
            { context, arguments: given },
            DEADLINE_MS,
          )
        } catch (error) {
          if (error instanceof Refusal) throw error
          throw new Error(`${unavailable(error)} This is a failure, not an empty result.`)
        }
      },
    })
  }
}
