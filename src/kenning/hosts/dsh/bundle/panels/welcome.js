// The card that greets a user who comes back to an idle conversation.

import { useAction, useRoute } from './api.js'
import { command, h, nameOf, React, t } from './dsh.js'
import { ago, dotted } from './format.js'
import { Button, Card, Facts, Trouble, useDismissal } from './parts.js'
import { Verdict } from './receipts.js'

const POLL_SECONDS = 60
const SHOWN = 3

/** @param {any} props DSH's, for a conversation */
export function Welcome({ sessionId, session }) {
  const route = session.blank || session.subagent ? null : 'sessions/welcome'
  const { data } = useRoute(route, { body: { id: nameOf(sessionId) }, seconds: POLL_SECONDS, watch: session.running })
  const [dismissed, setDismissed] = useDismissal(`welcome ${sessionId} ${data?.time}`)
  const action = useAction()
  React.useEffect(() => void (data && session.running && setDismissed(true)), [data, session.running])
  if (!data || dismissed || session.running) return null
  const { kind, idle, goal, request, reply, todos, edited, turn, can_continue } = data
  const line = (one) => one && h('span', { className: 'kn-clamp' }, one.text)
  const some = (texts) =>
    texts.length > 0 &&
    dotted(...texts.slice(0, SHOWN), texts.length > SHOWN && t('more', { count: texts.length - SHOWN }))
  const facts = {
    goal: goal?.text !== request?.text && line(goal),
    'welcome.request': line(request),
    'welcome.reply': line(reply),
    'welcome.todos': some(todos.map((todo) => todo.text)),
    edited: some(edited.map((path) => path.split(/[\\/]/).pop())),
  }
  const about = dotted(kind !== 'other' && t(`kind.${kind}`), ago(Date.now() - idle))
  const onClick = () => action.run(() => command(sessionId, '/continue'))
  return h(
    Card,
    { title: t('welcome'), about, onClose: () => setDismissed(true) },
    h(Facts, { facts }),
    (can_continue || turn?.tool_calls > 0) &&
      h(
        'div',
        { className: 'kn-row' },
        turn ? h(Verdict, turn) : h('span', { className: 'kn-grow' }),
        can_continue && h(Button, { variant: 'primary', disabled: action.busy, onClick }, t('continue')),
      ),
    h(Trouble, { error: action.error }),
  )
}
