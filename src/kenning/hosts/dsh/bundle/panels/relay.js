// Handing off: the Relay chip, which continues another agent's session here, and following `/handoff` to its heir.

import { post, useAction, useSettings } from './api.js'
import { ctx, h, React, t } from './dsh.js'
import { ago, counted, dotted } from './format.js'
import { Badge, Icon, Note, Popover, Trouble } from './parts.js'

/**
 * @param {string} route one of `../handoff.js`'s
 * @param {object} body
 * @returns {Promise<any>}
 */
async function ask(route, body) {
  const answer = await post(`../api/kenning/${route}`, body)
  if (answer.error) throw new Error(answer.error)
  return answer
}

/**
 * @param {string} sessionId the conversation that the user is in
 * @param {{from?: string, card?: string}} [source] what to continue, if not that conversation
 */
export async function handOff(sessionId, source) {
  const heir = await ask('handoff', { sessionId, ...source })
  ctx.get('uiWorkspace').openSession(heir.sessionId)
}

/** Only the tab in which the command was typed hears of it. */
export function followCommands() {
  ctx.on('command/executed', (_, name, { kind, text }) => {
    const heir = ['handoff', 'relay'].includes(name) && kind === 'success' && /\(conversation (\S+)\)\.$/.exec(text)
    if (heir) ctx.get('uiWorkspace').openSession(heir[1])
  })
}

/** @param {any} props DSH's, for a conversation */
export function Relay({ sessionId }) {
  if (!useSettings().handoff) return null
  const label = [h(Icon, { key: 'icon', name: 'relay' }), t('relay')]
  return h(Popover, { label, title: t('relay.title') }, (close) => h(Sessions, { sessionId, close }))
}

/** @param {{sessionId: string, close: () => void}} props */
function Sessions({ sessionId, close }) {
  const [found, setFound] = React.useState()
  const [listing, relaying] = [useAction(), useAction()]
  React.useEffect(() => void listing.run(() => ask('relay', { sessionId }).then(setFound)), [sessionId])
  const row = ({ id, label, title }, about, source) =>
    h(
      'li',
      { key: id },
      h(
        'button',
        {
          className: 'kn-item',
          disabled: relaying.busy,
          onClick: () => relaying.run(() => handOff(sessionId, source).then(close)),
        },
        h('span', { className: 'kn-text kn-clamp' }, title || id),
        h('span', { className: 'kn-row kn-note' }, h(Badge, null, label), about),
      ),
    )
  const { sessions = [], cards = [], problems = [] } = found ?? {}
  const rows = [
    ...cards.map((one) => row(one, dotted(t('relay.card', one), ago(one.time)), { card: one.id })),
    ...sessions.map((one) => row(one, dotted(ago(one.time), counted('messages', one.messages)), { from: one.id })),
  ]
  return h(
    'section',
    null,
    h('strong', null, t('relay.title')),
    h(Trouble, { error: relaying.error ?? listing.error }),
    !listing.error &&
      h(Note, null, t(!found ? 'loading' : !found.on ? 'relay.off' : rows.length ? 'relay.how' : 'relay.none')),
    h('ul', { className: 'kn-items' }, rows),
    problems.map((problem) => h('p', { key: problem, className: 'kn-failure' }, problem)),
  )
}
