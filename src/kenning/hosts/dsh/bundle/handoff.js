// `/handoff` and `/relay`: begin a conversation with another's card, and keep the card there through compactions.

import { contextUse, threshold } from './compaction.js'
import { beforeStep, isRequest, message, survey, textOf, warn } from './messages.js'
import { briefing, cardMessage, Relay } from './relay.js'
import { isOn } from './settings.js'

const NEARLY = 0.9 // Of the point where it would be compacted.
const TYPED = /^\/(handoff|relay)(?:\s+|$)(.*)$/s
const FULL =
  'The context is nearly full. At the end of your reply, tell the user once that /handoff continues this work in a ' +
  'fresh conversation, and that otherwise it will be compacted.'

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 * @param {() => Promise<unknown>} delivered settles once what has been said so far is sent
 */
export function handoff(ctx, server, delivered) {
  const relay = new Relay(ctx, server, delivered)
  /** @type {WeakMap<object, string>} The card that each conversation was last given, or an empty text. */
  const cards = new WeakMap()

  /** @type {Parameters<typeof beforeStep>[2]} */
  async function additions(agent, input) {
    if (agent.session.header.origin === 'subagent' || !isOn(server.home, 'handoff')) return []
    const [{ session }, said] = [agent, input.findLast(isRequest)]
    const [, command, words] = (said && textOf(said).trim().match(TYPED)) || []
    if (command) return runTyped(relay, agent, command, words)
    if (!cards.has(session))
      cards.set(session, textOf(session.snapshotEvents().findLast(isCard)?.data ?? { content: [] }))
    const [card, use] = [cards.get(session), said && (await contextUse(ctx, session))]
    const isFull = use && use.tokens >= (NEARLY * threshold(server.home) * use.window) / 100
    if (!card && !isFull) return []
    const parts = new Set([...survey(session).parts, ...input.map((one) => one.source?.part)])
    return [
      ...(card && !parts.has('handoff') ? [cardMessage(card)] : []),
      ...(isFull && !parts.has('full') ? [message(FULL, 'full', 'The context is nearly full: try /handoff')] : []),
    ]
  }

  ctx.on('session/event', (session, event) => void (isCard(event) && cards.set(session, textOf(event.data))))
  // Switched off, it leaves the names free for another plugin.
  ctx.inject(['commands'], (scope) => void (isOn(server.home, 'handoff') && registerCommands(scope, relay)))
  ctx.inject(['connection', 'sessionController'], (scope) => registerRoutes(scope, relay))
  beforeStep(ctx, 'handoff', additions)
}

/**
 * Headless DSH and its SDK run no commands, so there the words arrive as a prompt.
 * @param {Relay} relay
 * @param {any} agent
 * @param {string} command
 * @param {string} words
 * @returns {Promise<object[]>}
 */
async function runTyped(relay, agent, command, words) {
  const tell = (text) => {
    warn(text)
    return [message(`Kenning has run /${command}. Pass this on to the user, and do nothing else:\n${text}`, 'note')]
  }
  try {
    if (command === 'relay' && !words) return tell(listing(await relay.list(agent)))
    const asked = command === 'relay' ? await relay.resolve(agent, words) : {}
    const card = await relay.card(agent, asked)
    if (command === 'relay') return [cardMessage(card.text), ...(asked.next ? [] : [briefing()])]
    return tell(`To continue this in a fresh conversation, begin one with: /relay ${card.session} ${words}`.trim())
  } catch (error) {
    return tell(`It failed: ${error.message}`)
  }
}

/**
 * @param {any} ctx
 * @param {Relay} relay
 */
function registerCommands(ctx, relay) {
  const begun = ({ sessionId, title }) => `Continued in “${title}” (conversation ${sessionId}).`
  const register = (name, description, hint, run) =>
    ctx.commands.register({
      name,
      description,
      input: { hint },
      handler: ({ agent, rawInput }) =>
        run(agent, rawInput.trim()).then(
          (text) => ({ kind: 'success', text }),
          (error) => ({ kind: 'error', text: error.message }),
        ),
    })
  register('handoff', 'Continue in a fresh conversation · 在新对话中继续', '[what to do next]', async (agent, next) =>
    begun(await relay.begin(agent, { next })),
  )
  register('relay', "Continue another agent's session · 接续其他智能体的会话", '[session]', async (agent, words) =>
    words ? begun(await relay.begin(agent, await relay.resolve(agent, words))) : listing(await relay.list(agent)),
  )
}

/**
 * What the web client calls. DSH guards these with its own cookie and origin check.
 * @param {any} ctx
 * @param {Relay} relay
 */
function registerRoutes(ctx, relay) {
  const routes = {
    relay: (agent) => relay.list(agent),
    handoff: (agent, { from, card }) => relay.begin(agent, { from, card }),
  }
  for (const [name, run] of Object.entries(routes)) {
    const fetch = async (request) => {
      try {
        const asked = await request.json()
        const { agent, error } = await ctx.sessionController.resolveAgent(String(asked.sessionId))
        if (error) throw error
        return Response.json(await run(agent, asked))
      } catch (error) {
        return Response.json({ error: error.message }, { status: 400 })
      }
    }
    ctx.connection.fetch.register({ path: `/api/kenning/${name}`, methods: ['POST'], requestBody: 'buffered', fetch })
  }
}

/**
 * @param {{on: boolean, sessions: any[], cards: any[], problems: string[]}} found
 * @returns {string}
 */
function listing({ on, sessions, cards, problems }) {
  if (!on) return 'Handoff is switched off, or memory is off for this project.'
  const lines = [...cards, ...sessions].map(({ id, label, machine, title }) =>
    `${id} · ${label}${machine ? ` on ${machine}` : ''} · ${title}`.replace(/\s+/g, ' '),
  )
  const none = 'No other agent has a session in this project. `kenning import` reads their histories.'
  return [lines.length ? 'Continue one of these with /relay and its id:' : none, ...lines, ...problems].join('\n')
}

/** @param {any} event */
const isCard = (event) => event.type === 'user/message' && event.data.source?.part === 'handoff'
