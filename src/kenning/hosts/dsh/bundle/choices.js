// Hold a conversation to its project's choice of skills and MCP servers. No tool definition changes: a denied skill
// leaves the catalogue, which DSH appends anew, and a denied server's tools are refused when they are called.

import { isDeepStrictEqual } from 'node:util'
import { isRequest, warn } from './messages.js'

const PROVIDER = 'kenning-denied'
const RESOURCE_TOOLS = ['list_mcp_resources', 'list_mcp_resource_templates', 'read_mcp_resource']

/**
 * @param {import('./offers.js').Rule | undefined} rule
 * @param {(name: string) => boolean} isNamed
 * @returns {boolean}
 */
const denies = (rule, isNamed) => Boolean(rule) && rule.names.some(isNamed) !== rule.only

/**
 * @param {string} what
 * @returns {string}
 */
const refusal = (what) =>
  `The user has switched ${what} off in this project. Do without it. They can change that with \`kenning use\`.`

/**
 * @param {any} ctx
 * @param {import('./offers.js').Offers} offers
 */
export function enforceChoices(ctx, offers) {
  /** @type {WeakMap<object, {names: string[], invalidate: () => void}>} */
  const covers = new WeakMap()

  /**
   * @param {any} agent
   * @param {import('./offers.js').Rule | undefined} rule
   * @param {AbortSignal} signal
   */
  async function hideSkills(agent, rule, signal) {
    const skills = (rule || covers.has(agent)) && agent.ctx.get('skills')
    if (!skills) return
    if (!covers.has(agent)) covers.set(agent, cover(skills))
    const cwd = (await ctx.get('workingDirectory')?.ensure(agent, signal)) ?? agent.session.header.cwd
    const all = await skills.list({ cwd, signal, scope: agent })
    const names = all.map(({ name }) => name).filter((name) => denies(rule, (one) => one === name))
    if (isDeepStrictEqual(names, covers.get(agent).names)) return
    covers.get(agent).names = names
    covers.get(agent).invalidate()
  }

  ctx.on(
    'agent/pre-step',
    async ({ agent, messages, signal }, next) => {
      try {
        // The folder that it began in, so that changing directory does not change what is allowed.
        const { cwd } = agent.session.header
        const prompted = messages.some(isRequest)
        const { choices } = await (prompted ? offers.refresh(cwd) : offers.at(cwd))
        await hideSkills(agent, choices.skills, signal)
      } catch (error) {
        if (!signal?.aborted) warn(`denied skills may still be listed (${error.message}).`)
      }
      return next()
    },
    { prepend: true },
  )

  ctx.on('tools/pre-execute', async (call, next) => {
    const isResource = RESOURCE_TOOLS.includes(call.name)
    if (!call.agent || !(isResource || call.name === 'skill' || call.name.startsWith('mcp__'))) return next()
    const { choices } = await offers.at(call.agent.session.header.cwd)
    const [rule, what, isNamed] =
      call.name === 'skill'
        ? [choices.skills, 'this skill', (name) => name === call.arguments?.name]
        : [
            choices.servers,
            'this MCP server',
            (name) => (isResource ? name === call.arguments?.server : call.name.startsWith(`mcp__${name}__`)),
          ]
    return denies(rule, isNamed) ? { kind: 'deny', reason: refusal(what) } : next()
  })
}

/**
 * DSH cannot remove a skill for one agent, but an agent's own skill hides any other of its name.
 * @param {any} skills the registry, as one agent sees it
 * @returns {{names: string[], invalidate: () => void}}
 */
function cover(skills) {
  const state = { names: [], invalidate: () => {} }
  const blank = (name, userInvocable) => ({
    name,
    description: 'Switched off in this project.',
    invocation: { modelInvocable: false, userInvocable },
    source: 'runtime',
    provider: PROVIDER,
  })
  skills.registerProvider((control) => {
    state.invalidate = control.invalidate
    return {
      name: PROVIDER,
      list: async () => state.names.map((name) => ({ ...blank(name, false), rank: 0 })),
      // A user who types its name gets the reason, and not silence.
      get: async ({ name }) => ({ ...blank(name, true), content: refusal('this skill') }),
    }
  })
  return state
}
