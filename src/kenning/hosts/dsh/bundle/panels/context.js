// How full the model's context is, where it will be compacted, and the suggestion to hand off before that.

import { call, useAction, useSettings } from './api.js'
import { command, h, React, t } from './dsh.js'
import { tokens } from './format.js'
import { Button, Card, Link, Meter, Trouble, useDismissal } from './parts.js'
import { handOff } from './relay.js'

const [LOWEST, DSH_COMPACTS_AT] = [10, 80]
const NEARLY = 0.9 // Of the threshold, as in `../handoff.js`.

/** @typedef {{used: number, window: number, percent: number, threshold: number, nearly: boolean, handoff: boolean}} Use */

/**
 * @param {any} props DSH's, for a conversation
 * @returns {Use | undefined} nothing before the first request
 */
export function useContextUse({ useProjection }) {
  const {
    pressureTokens,
    projectedTokens: used = pressureTokens,
    contextWindow,
  } = useProjection?.('contextPressure') ?? {}
  const { compaction, compact_at, handoff } = useSettings()
  if (used === undefined || !contextWindow) return undefined
  const [exactly, threshold] = [(100 * used) / contextWindow, (compaction !== 'off' && compact_at) || DSH_COMPACTS_AT]
  const percent = Math.min(Math.round(exactly), 100)
  return { used, window: contextWindow, percent, threshold, nearly: exactly >= NEARLY * threshold, handoff }
}

/** @param {{sessionId: string, use: Use, close: () => void}} props */
export function ContextUse({ sessionId, use, close }) {
  const [action, isOff] = [useAction(), useSettings().compaction === 'off']
  const act = (work) => ({ disabled: action.busy, onClick: () => action.run(() => work().then(close)) })
  const steps = Array.from({ length: 1 + (DSH_COMPACTS_AT - LOWEST) / 5 }, (_, step) => LOWEST + 5 * step)
  const choices = [...new Set([...steps, use.threshold])].sort((one, other) => other - one)
  const choose = ({ target }) => {
    const percent = Number(target.value)
    action.run(() => call('settings', { values: { compact_at: percent === DSH_COMPACTS_AT ? null : percent } }))
  }
  return h(
    'section',
    null,
    h(
      'div',
      { className: 'kn-row' },
      h('strong', { className: 'kn-grow' }, t('context')),
      `${tokens(use.used)} / ${tokens(use.window)}`,
    ),
    h(Meter, { share: use.percent / 100, mark: use.threshold / 100, label: t('context'), tone: use.nearly && 'warn' }),
    h(
      'div',
      { className: 'kn-row' },
      h(
        'label',
        { className: 'kn-row kn-grow kn-note' },
        t('set.compact_at'),
        h(
          'select',
          { value: use.threshold, disabled: isOff, onChange: choose },
          choices.map((value) => h('option', { key: value, value }, `${value}%`)),
        ),
      ),
      h(
        Link,
        act(() => command(sessionId, '/compact')),
        t('compact'),
      ),
      use.handoff &&
        h(
          Link,
          act(() => handOff(sessionId)),
          t('handoff'),
        ),
    ),
    h(Trouble, { error: action.error }),
  )
}

/** @param {any} props DSH's, for a conversation */
export function NearlyFull(props) {
  const { sessionId, session } = props
  const [use, action] = [useContextUse(props), useAction()]
  const [dismissed, setDismissed] = useDismissal(`full ${sessionId}`)
  // A compaction makes room, and then it is worth saying again.
  React.useEffect(() => void (use?.handoff && !use.nearly && setDismissed(false)), [use?.nearly])
  if (!use?.nearly || !use.handoff || dismissed || session.running || session.subagent) return null
  const onClick = () => action.run(() => handOff(sessionId).then(() => setDismissed(true)))
  return h(
    Card,
    { title: t('full'), onClose: () => setDismissed(true) },
    h(
      'div',
      { className: 'kn-row' },
      h('p', { className: 'kn-grow' }, t('full.why', use)),
      h(Button, { variant: 'primary', disabled: action.busy, onClick }, t('handoff')),
    ),
    h(Trouble, { error: action.error }),
  )
}
