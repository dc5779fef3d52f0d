// Get a handoff card, and begin a conversation with it.

import { randomUUID } from 'node:crypto'
import { message } from './messages.js'
import { isOn, setting } from './settings.js'

const CARD_MS = 20_000
const BEGIN =
  'The user has begun this conversation from the handoff card. Say in a few lines where the work stands and what you ' +
  'would do next, in the language of their words on it. Then wait for them.'

/** @typedef {{session: string, title: string, next_title: string, text: string}} Card */

/** @param {string} text */
export const cardMessage = (text) => message(text, 'handoff', 'Handoff card')

export const briefing = () => message(BEGIN, 'note')

export class Relay {
  #ctx
  #server
  #delivered

  /**
   * @param {any} ctx
   * @param {import('./server.js').Server} server
   * @param {() => Promise<unknown>} delivered settles once what has been said so far is sent
   */
  constructor(ctx, server, delivered) {
    this.#ctx = ctx
    this.#server = server
    this.#delivered = delivered
  }

  /**
   * Other agents' sessions in this project, and the cards that wait for it in the inbox.
   * @param {any} agent
   * @returns {Promise<{on: boolean, sessions: any[], cards: any[], problems: string[]}>}
   */
  async list({ session }) {
    const { home } = this.#server
    if (!isOn(home, 'handoff')) return { on: false, sessions: [], cards: [], problems: [] }
    const inbox =
      setting(home, 'inbox', '?') !== '?' ? this.#inbox(session) : Promise.resolve({ cards: [], problems: [] })
    const [stored, { cards, problems }] = await Promise.all([
      this.#server.askIn(session, 'relay', { host: 'dsh' }, CARD_MS),
      inbox.catch((error) => ({ cards: [], problems: [error.message] })),
    ])
    return { ...stored, cards: stored.on ? cards.filter((one) => one.fits_here) : [], problems }
  }

  /**
   * Continue a stored session, a card from the inbox, or with neither the agent's own conversation.
   * @param {any} agent
   * @param {{from?: string, card?: string, next?: string}} asked `next` is what the user wants done first
   * @returns {Promise<{sessionId: string, title: string}>}
   */
  async begin(agent, asked) {
    const isOwn = !asked.from && !asked.card
    if (isOwn && agent.status === 'running') throw new Error('Wait for this turn to end, or stop it.')
    const card = await this.card(agent, asked)
    const isBlank = !isOwn && !agent.session.snapshotEvents().some((event) => event.type === 'turn/start')
    const heir = isBlank ? agent : await this.#create(agent, isOwn)
    this.#ctx.get('sessionTitle')?.rename(heir.session, card.next_title)
    const [quiet, waking] = asked.next
      ? [cardMessage(card.text), { ...message(asked.next, 'note'), source: { kind: 'user' } }]
      : [briefing(), cardMessage(card.text)]
    heir.inject(quiet)
    heir.followup(waking)
    return { sessionId: heir.session.header.id, title: card.next_title }
  }

  /**
   * @param {any} agent
   * @param {string} words a session or a card, and then what the user wants done first
   * @returns {Promise<{from?: string, card?: string, next: string}>}
   */
  async resolve(agent, words) {
    const [, name, next] = words.trim().match(/^(\S+)\s*(.*)$/s)
    const { cards } = name.length < 4 ? { cards: [] } : await this.list(agent)
    return cards.some(({ id }) => id.startsWith(name)) ? { card: name, next } : { from: name, next }
  }

  /**
   * @param {any} agent
   * @param {{from?: string, card?: string}} asked
   * @returns {Promise<Card>}
   */
  async card({ session }, { from, card }) {
    if (card && !/^[0-9a-f]{4,12}$/.test(card)) throw new Error('That is not the id of a card.')
    if (card) return this.#inbox(session, ['take'], card)
    if (from) return this.#server.askIn(session, 'handoff', { session: from }, CARD_MS)
    await this.#delivered()
    const title = this.#ctx.get('sessionTitle')?.get(session)?.title ?? ''
    return this.#server.askIn(
      session,
      'handoff',
      { session: `dsh-${encodeURIComponent(session.header.id)}`, title },
      CARD_MS,
    )
  }

  /**
   * A conversation in the same folder, with the same preset and model. Only its own heir gets its permissions.
   * @param {any} agent
   * @param {boolean} isOwn
   * @returns {Promise<any>} its agent
   */
  async #create({ session }, isOwn) {
    const service = (name) => this.#ctx.get(name)
    const [{ cwd }, usual] = [session.header, service('agentDefaultModel')?.currentSelection()]
    const { provider, model, reasoningEffort } = session.requestHeader()?.config ?? usual
    let heir
    if (service('sessionController')) {
      const workspace = await service('workspaceRegistry').resolveByPath(cwd)
      const { sessionId } = await service('sessionController').create({
        ...(workspace ? { workspaceId: workspace.id } : { cwd }),
        agentPreset: service('sessionProjections').stateOf(session, 'agentPreset') ?? undefined,
      })
      if (provider !== usual.provider || model !== usual.model) {
        await service('sessionController').selectModel({ sessionId, provider, model, reasoningEffort })
        await service('agentDefaultModel').saveSelection(usual) // Selecting one makes it the default, too.
      }
      heir = service('agents').get(sessionId)
    } else {
      const sessionId = `session-${randomUUID()}`
      heir = (await service('agents').create({ sessionId, meta: { cwd }, agentOptions: { provider, model } })).agent
    }
    const permissions = service('permissionPresets')
    const allowed = isOwn && permissions?.current(session)
    if (allowed && permissions.names.includes(allowed)) permissions.set(heir.session, allowed)
    return heir
  }

  /**
   * The inbox is on this machine, and the server may not be, so the command deals with it.
   * @param {any} session
   * @param {string[]} [verb]
   * @param {...string} names
   */
  async #inbox(session, verb = [], ...names) {
    const words = ['inbox', ...verb, '--json', `--folder=${session.header.cwd}`, ...names]
    return JSON.parse(await this.#server.command(words, CARD_MS))
  }
}
