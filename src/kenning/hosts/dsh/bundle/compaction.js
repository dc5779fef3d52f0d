// Compaction that loses nothing. After DSH's summary comes the server's index of what was shadowed; or, if the user
// chooses, the index is the summary. Whatever goes wrong here, DSH compacts as it would have.

import { isRequest, message, textOf, warn } from './messages.js'
import { within } from './server.js'
import { amount, setting } from './settings.js'

const DEADLINE_MS = 3000
const OPENING = '<memory-index>'
const DSH_PERCENT = 80
const LEAST_PERCENT = 10
const KEPT = 0.2 // Of the threshold: the newest messages that a compaction leaves, as in DSH's own.
const SUMMARY_FRAME = 200 // Tokens that DSH puts around a summary, and some to spare.

/**
 * How full the model's context is, by DSH's own meter.
 * @param {any} ctx
 * @param {any} session
 * @returns {Promise<{tokens: number, window: number, nodes: {seq: number, tokens: number}[]} | undefined>}
 */
export async function contextUse(ctx, session) {
  const [route, meter] = [session.requestHeader()?.config, ctx.get('tokenMeter')]
  const window = route && (await ctx.get('llm')?.resolveModelInfo(route.provider, route.model))?.context?.contextWindow
  if (!(window && meter)) return undefined
  const { totalTokens, nodes } = meter.measure(session)
  return { tokens: totalTokens, window, nodes }
}

/**
 * @param {string} home
 * @returns {number} the percentage of the context window at which a conversation is compacted, at the latest
 */
export function threshold(home) {
  const percent = setting(home, 'compaction', 'both') === 'off' ? DSH_PERCENT : amount(home, 'compact_at', DSH_PERCENT)
  return percent >= LEAST_PERCENT && percent < DSH_PERCENT ? percent : DSH_PERCENT
}

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 * @param {() => Promise<unknown>} delivered settles once what has been said so far is sent
 */
export function compaction(ctx, server, delivered) {
  /** @type {WeakMap<object, {generation: number, again: boolean}>} The surface that was last seen to. */
  const seen = new WeakMap()
  /** @type {WeakMap<object, number>} Tokens that the last early compaction left. */
  const left = new WeakMap()
  const mode = () => setting(server.home, 'compaction', 'both')

  /**
   * @param {any} session
   * @returns {Promise<number>} a small window cannot spare the whole budget
   */
  async function room(session) {
    const window = (await contextUse(ctx, session))?.window ?? Infinity
    return Math.floor(Math.min(amount(server.home, 'index_tokens', 6000), (window * threshold(server.home)) / 800))
  }

  /**
   * @param {any} session
   * @param {any[]} gone
   * @param {number} tokens
   * @returns {Promise<{text: string, whole: boolean}>}
   */
  async function askIndex(session, gone, tokens) {
    const ids = (wanted) => gone.filter((one) => isRequest(one) === wanted).map((one) => one.id)
    const shadowed = { host: 'dsh', requests: ids(true), others: ids(false) }
    await within(delivered(), AbortSignal.timeout(DEADLINE_MS / 3)).catch(() => {})
    return server.askIn(session, 'compaction', { shadowed, tokens }, DEADLINE_MS)
  }

  /**
   * What a compacted conversation lacks. That is read from the conversation, so it is made good after a restart too.
   * @param {any} session
   * @param {boolean} prompted a silent server costs one wait for each prompt, not each step
   * @returns {Promise<object[]>}
   */
  async function additions(session, prompted) {
    const [last, generation] = [seen.get(session), session.surface.replaceGeneration]
    if (last?.generation === generation && !(last.again && prompted)) return []
    seen.set(session, { generation, again: false })
    const visible = session.deriveMessages()
    const checkpoint = visible.findLast((one) => one.source?.kind === 'compact-checkpoint')
    if (!checkpoint || summaryIsIndex(session)) return []
    const has = (part) => visible.some((one) => one.source?.part === part && one.source.after === checkpoint.id)
    if (has('index')) return []
    const [gone, tokens] = [shadowed(session, visible), await room(session)]
    const after = (one) => ({ ...one, source: { ...one.source, after: checkpoint.id } })
    try {
      const { text } = await askIndex(session, gone, tokens)
      return text ? [after(message(text, 'index'))] : []
    } catch {
      seen.set(session, { generation, again: true }) // Recall meets the same trouble, and reports it.
      return has('words') || !gone.some(isRequest) ? [] : [after(message(ownWords(gone, tokens), 'words'))]
    }
  }

  /**
   * DSH compacts at 80%. Do it sooner if the user wants that, but not again until there is something new to shadow.
   * @param {any} agent
   * @param {AbortSignal} signal
   */
  async function compactEarly(agent, signal) {
    const [{ session }, percent] = [agent, threshold(server.home)]
    const use = percent < DSH_PERCENT && (await contextUse(ctx, session))
    const limit = use && (use.window * percent) / 100
    if (!use || use.tokens < Math.max(limit, (left.get(session) ?? 0) + 2 * KEPT * limit)) return
    const [{ nodes }, type] = [use, (at) => session.eventAt(use.nodes[at].seq).type]
    const first = type(0) === 'system/message' ? 1 : 0
    let kept = nodes.length - 1
    for (let tokens = nodes[kept].tokens; kept > first && (tokens < KEPT * limit || type(kept) === 'tool/result');) {
      tokens += nodes[--kept].tokens
    }
    // On the web each preset has its own engine, or none.
    const engine = ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction')
    if (kept <= first || !engine) return
    try {
      await engine.compactRegion(nodes[first].seq, nodes[kept - 1].seq, agent, signal)
    } finally {
      left.set(session, (await contextUse(ctx, session)).tokens)
    }
  }

  ctx.on(
    'agent/pre-step',
    async ({ agent, messages, signal }, next) => {
      if (mode() === 'off') return next()
      await compactEarly(agent, signal).catch((error) => signal.aborted || warn(`could not compact: ${error.message}`))
      const decision = await next()
      if (decision.kind !== 'enter') return decision
      const added = await additions(agent.session, messages.some(isRequest)).catch((error) => {
        warn(`the index was skipped, because this version of DSH is not understood (${error.message}).`)
        return []
      })
      return { ...decision, messages: [...added, ...decision.messages] }
    },
    { prepend: true },
  )

  /**
   * @param {any} session
   * @param {any[]} region the messages that are to be summarised
   * @returns {Promise<string>} empty unless the server holds all that the user said in them
   */
  async function indexAsSummary(session, region) {
    const going = new Set(region.map((one) => one.id))
    const staying = session.deriveMessages().filter((one) => !going.has(one.id))
    // DSH refuses a summary that is no smaller than what it replaces.
    const size = region
      .slice(0, -1)
      .reduce((sum, one) => sum + (one.role === 'system' ? 0 : ctx.get('tokenMeter').estimateMessage(one)), 0)
    const tokens = Math.max(Math.min(await room(session), size - SUMMARY_FRAME), 0)
    const { text, whole } = await askIndex(session, shadowed(session, staying), tokens)
    return whole ? text : ''
  }

  /**
   * @param {any} options of the request for a summary
   * @param {() => AsyncIterable<object>} next
   */
  async function* summarise(options, next) {
    const session = ctx.get('sessions').get(options.sessionId)
    const chosen = ctx.get('sessionProjections')?.stateOf(session, 'modelSelection')?.pending
    const text = mode() === 'index' && (await indexAsSummary(session, options.messages).catch(() => ''))
    if (text) {
      yield { type: 'block-start', index: 0, blockType: 'text' }
      yield { type: 'text-delta', index: 0, text }
      yield { type: 'block-end', index: 0, block: { type: 'text', text } }
      yield { type: 'finish', reason: { kind: 'stop' } }
    } else if (chosen && !sameRoute(chosen, options) && sameRoute(session.requestHeader()?.config, options)) {
      // DSH would use the model that last answered, though the user has since selected another.
      yield* ctx.get('llm').stream({ ...options, provider: chosen.provider, model: chosen.model })
    } else {
      yield* next()
    }
  }

  ctx.on('llm/stream', (options, next) => {
    const isWanted = options.purpose === 'compaction' && ctx.get('sessions')?.get(options.sessionId) && mode() !== 'off'
    return isWanted ? summarise(options, next) : next()
  })
}

const sameRoute = (one, other) => one?.provider === other.provider && one?.model === other.model

/**
 * A model that has seen an index may copy it into its summary. Only one that cost no tokens is the server's own.
 * @param {any} session
 * @returns {boolean} whether the latest summary is an index
 */
function summaryIsIndex(session) {
  const { summary, usage } =
    session.snapshotEvents().findLast((event) => event.type === 'compaction/summary')?.data ?? {}
  return !usage && Boolean(summary?.[0].text.startsWith(OPENING))
}

/**
 * @param {any} session
 * @param {any[]} visible
 * @returns {any[]} the other messages of its log, oldest first
 */
function shadowed(session, visible) {
  const ids = new Set(visible.map((one) => one.id))
  return session
    .snapshotEvents()
    .filter((event) => event.surfaceOp === 'append')
    .map(({ data }) => data.message ?? data)
    .filter((one) => one.id && !ids.has(one.id))
}

/**
 * With no server, the user's words come from DSH's own log: from both ends inward, as many as fit.
 * @param {any[]} gone
 * @param {number} tokens
 * @returns {string}
 */
function ownWords(gone, tokens) {
  const said = gone.filter(isRequest).map((one) => textOf(one).replace(/<(?=\s{0,3}\/?\s{0,3}memory)/gi, '<\\'))
  const kept = []
  let room = 3 * tokens // Bytes, which are near enough to a third of a token in any script.
  for (let n = 0; n < said.length; n++) {
    const at = n % 2 ? said.length - (n + 1) / 2 : n / 2
    const text = said[at].length > tokens / 2 ? `${said[at].slice(0, tokens / 2).toWellFormed()}…` : said[at]
    if (Buffer.byteLength(text) + 7 > room) continue
    room -= Buffer.byteLength((kept[at] = `user: ${text}`)) + 1
  }
  const about = 'What the user said in the turns that were compacted. It still holds, unless later words changed it.'
  return [OPENING, about, ...kept.filter(Boolean), '</memory-index>'].join('\n')
}
