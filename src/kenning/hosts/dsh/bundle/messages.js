// The messages that Kenning appends to a conversation, and what it can read back from one.

import { randomUUID } from 'node:crypto'

const KIND = 'plugin:kenning'
const ENTRY = /^\[(?:\d{4}-\d\d-\d\d|undated) (viking:\/\/[^\s\]]+)/gm
const MOST_REPORTED = 20_000

/**
 * @param {string} text
 * @param {'policy' | 'profile' | 'recall' | 'files' | 'index' | 'words' | 'trouble' | 'note'} part
 * @param {string} [summary] makes it a notice, under this title
 * @returns {object}
 */
export function message(text, part, summary) {
  const form = summary ? { form: 'notice', summary } : { form: part === 'policy' ? 'instructions' : 'recall' }
  return { id: randomUUID(), role: 'user', content: [{ type: 'text', text }], source: { kind: KIND, ...form, part } }
}

/**
 * @param {any} one a message
 * @returns {string}
 */
export function textOf(one) {
  return one.content
    .filter((block) => block.type === 'text')
    .map((block) => block.text)
    .join('\n')
}

/** @type {(one: any) => boolean} Whether the user wrote a message. */
export const isRequest = (one) => one.source?.kind === 'user'

/**
 * Append messages to each step that goes ahead. A failure costs only those messages.
 * @param {any} ctx
 * @param {string} what
 * @param {(agent: any, input: any[], entering: any[]) => Promise<object[]>} additions is given the messages that enter
 *   with the step, and those with what has been added to them
 */
export function beforeStep(ctx, what, additions) {
  const listener = async ({ agent, messages }, next) => {
    const decision = await next()
    if (decision.kind !== 'enter') return decision
    try {
      return { ...decision, messages: [...decision.messages, ...(await additions(agent, messages, decision.messages))] }
    } catch (error) {
      warn(`${what} was skipped, because this version of DSH is not understood (${error.message}).`)
      return decision
    }
  }
  ctx.on('agent/pre-step', listener, { prepend: true })
}

/**
 * What the model can see now. It is read from the conversation each time, so it is right after a compaction, a resume
 * or a fork with no state to keep.
 * @param {any} session
 * @param {any[]} [entering] our own messages that are about to join it
 * @returns {{context: object, parts: Set<string>}} the server's `Context`, and which of our parts are there
 */
export function survey(session, entering = []) {
  const [ids, addresses, parts, ourCalls] = [[], [], new Set(), new Set()]
  for (const one of [...session.deriveMessages(), ...entering.filter((one) => one.source?.kind === KIND)]) {
    for (const block of one.content) {
      if (block.type === 'tool-call' && block.name.startsWith('memory_')) ourCalls.add(block.id)
    }
    if (one.source?.kind === KIND) parts.add(one.source.part)
    if (one.source?.kind === KIND || ourCalls.has(one.toolCallId)) {
      for (const [, address] of textOf(one).matchAll(ENTRY)) addresses.push(address)
    } else if (one.id) {
      ids.push(one.id)
    }
  }
  const recent = { message_ids: ids.slice(-MOST_REPORTED), addresses: addresses.slice(-MOST_REPORTED) }
  const about = { host: 'dsh', session: session.header.id, has_policy: parts.has('policy'), lists_skills: true }
  return { context: { ...about, ...recent }, parts }
}

/** @param {string} text told to the user, on DSH's terminal */
export function warn(text) {
  console.error(`kenning: ${text}`)
}
