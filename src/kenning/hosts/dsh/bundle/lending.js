// Lend DSH's model to the server, which writes each prompt and checks each answer.

import { randomUUID } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'

const CALL_MS = 30_000
const EXIT_MS = 700
const NAP_SECONDS = 60
const SETTLE_SECONDS = 0.3 // For a turn's last records to arrive.

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function lendModel(ctx, server) {
  const closing = new AbortController()
  let nap = new AbortController()
  /** @type {Promise<void> | undefined} */
  let running

  /**
   * @param {any} job
   * @returns {Promise<object>} the server's `Outcome`
   */
  async function ask(job) {
    const signal = AbortSignal.any([closing.signal, AbortSignal.timeout(1000 * job.seconds)])
    const outcome = { answer: '' }
    try {
      const { provider, model } = job.model ? JSON.parse(job.model) : ctx.get('agentDefaultModel').currentSelection()
      const efforts = (await ctx.llm.resolveModelInfo(provider, model)).reasoning?.efforts ?? []
      const stream = ctx.llm.stream({
        ...{ provider, model, signal, system: job.system, maxTokens: job.max_tokens },
        ...(efforts.some(({ id }) => id === 'off') && { reasoningEffort: 'off' }),
        messages: [{ id: randomUUID(), role: 'user', content: [{ type: 'text', text: job.prompt }] }],
      })
      for await (const chunk of stream) {
        if (chunk.type === 'text-delta') outcome.answer += chunk.text
        if (chunk.type === 'usage') outcome.tokens = tokensOf(chunk.usage)
        if (chunk.type === 'finish' && chunk.reason.failure) Object.assign(outcome, failed(chunk.reason.failure))
      }
    } catch (error) {
      Object.assign(outcome, failed(error))
    }
    if (closing.signal.aborted) return { interrupted: true }
    return signal.aborted ? { failure: 'the model did not answer in time' } : outcome
  }

  /** @returns {Promise<number>} seconds until it is worth asking again */
  async function takeOne() {
    const { job, again } = await server.tell('distil/lease', {}, AbortSignal.timeout(CALL_MS))
    if (!job) return again
    const outcome = closing.signal.aborted ? { interrupted: true } : await ask(job)
    const answer = { commit: job.commit, token: job.token, ...outcome }
    await server.tell('distil/answer', answer, AbortSignal.timeout(CALL_MS))
    return 0
  }

  async function run() {
    while (!closing.signal.aborted) {
      const woken = (nap = new AbortController()).signal
      const seconds = await takeOne().catch(() => NAP_SECONDS) // Recall meets the same trouble, and reports it.
      const signal = AbortSignal.any([closing.signal, woken])
      await setTimeout(1000 * seconds, undefined, { signal, ref: false }).catch(() => {})
      if (woken.aborted) await setTimeout(1000 * SETTLE_SECONDS, undefined, { signal: closing.signal }).catch(() => {})
    }
  }

  // By its first message a conversation has started the server.
  ctx.on('session/event', (_, { type }) => {
    if (type === 'user/message') running ??= run()
    if (type === 'turn/end') nap.abort()
  })
  ctx.on('kenning/queued', () => {
    running ??= run()
    nap.abort()
  })

  ctx.effect(() => async () => {
    closing.abort()
    await Promise.race([running, setTimeout(EXIT_MS, undefined, { ref: false })])
  })
}

/**
 * @param {Record<string, number>} usage
 * @returns {number}
 */
function tokensOf({ inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 }) {
  return inputTokens + outputTokens + cacheReadTokens + cacheWriteTokens
}

/**
 * The provider's own words are left out: they may repeat the conversation.
 * @param {any} failure
 * @returns {object}
 */
function failed({ code, name, status, providerRetryAfterMs }) {
  return {
    failure: `DSH's model failed (${[code ?? name, status && `HTTP status ${status}`].filter(Boolean).join(', ')})`,
    refused: status > 400,
    retry_after: providerRetryAfterMs && providerRetryAfterMs / 1000,
  }
}
