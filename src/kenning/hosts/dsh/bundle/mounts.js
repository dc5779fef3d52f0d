// Start the MCP servers that the user imported, for each conversation, with DSH's own MCP client.
//
// The `kenning` command reads their declarations at that moment and hands them over through a pipe. So their secrets
// are in no file of DSH's or Kenning's, and never reach Kenning's server, which need not be running.

import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { warn } from './messages.js'
import { within } from './server.js'

const RESOLVE_MS = 10_000

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function mountServers(ctx, server) {
  const told = new Set()
  /** @param {string} text */
  const tell = (text) => told.has(text) || (told.add(text), warn(text))

  // DSH awaits this, so the tools are there from the first request on, and the provider's cache holds.
  ctx.on('agent/created', async ({ agent }) => {
    if (!existsSync(join(server.home, 'mounts.json'))) return
    try {
      const [client, printed] = await Promise.all([
        import('@deepseek-ai/dsh-mcp-client'),
        server.command(['mcp', 'resolve', '--', agent.session.header.cwd ?? homedir()], RESOLVE_MS),
      ])
      const { servers, remarks } = parse(printed)
      remarks.forEach(tell)
      await Promise.all(servers.map((one) => mount(agent, client, one).then((trouble) => trouble && tell(trouble))))
    } catch (error) {
      tell(`the imported MCP servers were not started: ${error.message}.`)
    }
  })
}

/**
 * @param {string} printed
 * @returns {{servers: any[], remarks: string[]}}
 */
function parse(printed) {
  try {
    return JSON.parse(printed)
  } catch {
    throw new Error('the kenning command gave an unknown answer') // The parser's own complaint quotes the text.
  }
}

/**
 * @param {any} agent
 * @param {any} client the module of DSH's MCP client
 * @param {{config: any, startMs: number, only: string[] | null, without: string[]}} launch
 * @returns {Promise<string | undefined>} what went wrong. It never quotes an error, which might hold a secret.
 */
async function mount(agent, client, { config, startMs, only, without }) {
  const { promise: started, resolve, reject } = Promise.withResolvers()
  const deadline = AbortSignal.timeout(startMs)
  const fiber = agent.ctx.plugin({
    name: 'kenning-mcp',
    inject: client.inject,
    apply(scope) {
      // A tool that DSH already has under this name is the user's own, and is not hidden.
      const wanted = (name) => (only?.includes(name) ?? true) && !without.includes(name) && !scope.tools.get(name)
      const tools = { register: (tool) => (wanted(tool.name) ? scope.tools.register(tool) : () => {}) }
      client
        .apply(scope.extend({ tools }), client.Config({ ...config, failOnStartupError: true }))
        .then(resolve, reject)
    },
  })
  try {
    await within(started, deadline)
  } catch {
    // It is not tried again: tools that came late would change the definitions in the middle of the conversation.
    Promise.resolve(fiber.dispose()).catch(() => {})
    const cause = deadline.aborted ? `did not answer within ${startMs / 1000} s` : 'could not be started or reached'
    return `the MCP server ${config.serverName} ${cause}, so this conversation goes on without it.`
  }
}
