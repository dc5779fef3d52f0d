// Before each step: append the policy and the profile if the conversation lacks them, and recall for new user input.

import { folderOf } from './folder.js'
import { message, survey, textOf, warn } from './messages.js'

const DEADLINE_MS = 1000
const PROMPT_END = 20_000

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function recall(ctx, server) {
  /** @type {WeakSet<object>} Sessions that had the policy at their last step. */
  const briefed = new WeakSet()

  /**
   * @param {any} session
   * @param {any[]} input the messages that enter with this step
   * @returns {Promise<object[]>}
   */
  async function additions(session, input) {
    const said = input.filter((one) => one.source?.kind === 'user').map(textOf).join('\n')
    const { context, parts } = survey(session)
    // A compaction in the middle of a turn takes the policy away, and the next step has no user input.
    const compacted = briefed.delete(session) && !context.has_policy
    if (context.has_policy) briefed.add(session)
    if (!said && !compacted) return []
    const prompt = said.length > 2 * PROMPT_END ? `${said.slice(0, PROMPT_END)}\n${said.slice(-PROMPT_END)}` : said
    try {
      const answer = await server.ask('step', folderOf(session).then((folder) => ({ folder, prompt, context })), DEADLINE_MS)
      if (answer.policy) briefed.add(session)
      return ['policy', 'profile', 'recall'].filter((part) => answer[part]).map((part) => message(answer[part], part))
    } catch (error) {
      if (parts.has('trouble')) return []
      const trouble = `Memory is unavailable: ${error.message.replace(/\.$/, '')}.`
      warn(`${trouble} \`kenning doctor\` says more.`)
      const advice = 'This is a failure, not a lack of matches. Tell the user briefly, once, and carry on without it.'
      return [message(`${trouble} ${advice}`, 'trouble', 'Memory is unavailable')]
    }
  }

  ctx.on(
    'agent/pre-step',
    async ({ agent, messages }, next) => {
      const decision = await next()
      if (decision.kind !== 'enter') return decision
      try {
        return { ...decision, messages: [...decision.messages, ...(await additions(agent.session, messages))] }
      } catch (error) {
        warn(`recall was skipped, because this version of DSH is not understood (${error.message}).`)
        return decision
      }
    },
    { prepend: true },
  )
}
