// Before each step: append the policy and the profile if the conversation lacks them, recall for new user input,
// and what was said about the files that the last step touched first.

import { beforeStep, isRequest, message, survey, textOf, warn } from './messages.js'
import { unavailable } from './server.js'

const DEADLINE_MS = 1000
const PROMPT_END = 20_000
const PARTS = ['policy', 'profile', 'recall', 'files']
const PATH_ARGUMENT = new Map([
  ['read', 'file_path'],
  ['edit', 'file_path'],
  ['write', 'file_path'],
  ['str_replace_editor', 'path'],
])

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function recall(ctx, server) {
  /** @type {WeakSet<object>} Sessions that had the policy at their last step. */
  const briefed = new WeakSet()
  /** @type {WeakSet<object>} Sessions whose last call failed. */
  const troubled = new WeakSet()
  /** @type {WeakMap<object, {seen: Set<string>, fresh: string[]}>} */
  const touched = new WeakMap()

  ctx.on('tools/post-execute', (call, _, next) => {
    const [session, path] = [call.agent?.session, call.arguments?.[PATH_ARGUMENT.get(call.name)]]
    if (session && typeof path === 'string') {
      if (!touched.has(session)) touched.set(session, { seen: new Set(), fresh: [] })
      const { seen, fresh } = touched.get(session)
      if (!seen.has(path)) fresh.push(path)
      seen.add(path)
    }
    return next()
  })

  /** @type {Parameters<typeof beforeStep>[2]} */
  async function additions({ session }, input, entering) {
    const said = input.filter(isRequest).map(textOf).join('\n')
    const { context, parts } = survey(session, entering)
    // A compaction in the middle of a turn takes the policy away, and the next step has no user input.
    const compacted = briefed.delete(session) && !context.has_policy
    if (context.has_policy) briefed.add(session)
    const fresh = touched.get(session)?.fresh.splice(0) ?? []
    const files = troubled.has(session) ? [] : fresh // A silent server costs one wait for each prompt, not each step.
    if (compacted) touched.delete(session)
    if (!said && !compacted && !files.length) return []
    const prompt = said.length > 2 * PROMPT_END ? `${said.slice(0, PROMPT_END)}\n${said.slice(-PROMPT_END)}` : said
    try {
      const answer = await server.askIn(session, 'step', { prompt, files, context, lends_model: true }, DEADLINE_MS)
      troubled.delete(session)
      if (answer.policy) briefed.add(session)
      const added = PARTS.filter((part) => answer[part]).map((part) => message(answer[part], part))
      return answer.notice && said && session.header.origin !== 'subagent' ? [...added, announce(answer.notice)] : added
    } catch (error) {
      troubled.add(session)
      if (parts.has('trouble')) return []
      const trouble = unavailable(error)
      warn(`${trouble} \`kenning doctor\` says more.`)
      const advice = 'This is a failure, not a lack of matches. Tell the user briefly, once, and carry on without it.'
      return [message(`${trouble} ${advice}`, 'trouble', 'Memory is unavailable')]
    }
  }

  /**
   * @param {string} notice
   * @returns {object}
   */
  function announce(notice) {
    warn(notice)
    server.tell('distil/told', {}, AbortSignal.timeout(10 * DEADLINE_MS)).catch(() => {}) // Else it is told again.
    return message(`${notice} Tell the user this, once and briefly.`, 'note', 'Kenning will borrow this model')
  }

  beforeStep(ctx, 'recall', additions)
}
